//! The site's restrictions on the command lines of a type. They are private properties, which no job can set.

use regex_lite::{Regex, RegexBuilder};

use crate::properties::Values;

const WHITELIST: &str = "command.whitelist.regex";
const BLACKLIST: &str = "command.blacklist.regex";

#[derive(Clone, Debug)]
pub(in crate::job) struct Filter {
    allowed: Option<Regex>,
    forbidden: Option<Regex>,
}

impl Filter {
    /// `None` if the site restricts nothing.
    pub(super) fn from_private(private: &Values) -> Result<Option<Self>, String> {
        let compile = |key: &str, across_lines| {
            let whole_line = |pattern: &String| {
                // Alone first: `a)|(b` is valid only once it is wrapped, and would then escape the anchors.
                Regex::new(pattern)?;
                RegexBuilder::new(&format!(r"\A(?:{pattern})\z")).dot_matches_new_line(across_lines).build()
            };
            let compiled = private.get(key).map(whole_line).transpose();
            compiled.map_err(|error| format!("`{key}` is not a regular expression that Weir can use: {error}"))
        };
        // A line break must not hide a command from the blacklist.
        let (allowed, forbidden) = (compile(WHITELIST, false)?, compile(BLACKLIST, true)?);
        Ok((allowed.is_some() || forbidden.is_some()).then_some(Self { allowed, forbidden }))
    }

    /// An error continues a sentence whose subject is the command's key.
    pub fn admit(&self, line: &str, arguments: &[String]) -> Result<(), String> {
        let refuse = |key| Err(format!("is refused by the site's `{key}`; change the command, or ask an admin"));
        if self.allowed.as_ref().is_some_and(|allowed| !allowed.is_match(line)) {
            return refuse(WHITELIST);
        }
        // The split form too, or `r"m"` would pass where `rm` does not.
        if self.forbidden.as_ref().is_some_and(|list| list.is_match(line) || list.is_match(&arguments.join(" "))) {
            return refuse(BLACKLIST);
        }
        Ok(())
    }
}
