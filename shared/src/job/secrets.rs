//! What logs, alerts and errors leave out: a project's secrets, and the values of keys that probably hold a password.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::listing::escaped_value;
use super::stand_ins::holds_stand_in;
use super::{Masker, Resolver};
use crate::properties::{Origin, Values};
use crate::secret::{LONGEST_VALUE, REFERENCE_START};

pub const MASK: &str = "********";
/// A shorter value would be found all over ordinary text.
pub(crate) const SHORTEST_MASKED: usize = 4;
const SHORTEST_MASKED_IN_BASE64: usize = 8;
/// The searcher takes some 40 bytes for each that it looks for. So this bounds a job's secrets, and its passwords too.
pub(super) const MOST_MASKED_BYTES: usize = 1 << 20;
/// Past this much, values are sought only as they are written.
const MOST_RESPELLED_BYTES: usize = 128 << 10;

/// Telling wherever they appear in a key.
const FRAGMENTS: &[&str] =
    &["password", "passwd", "passphrase", "secret", "token", "credential", "apikey", "accesskey", "privatekey"];
/// Telling only as whole words: `bypass` and `author` are harmless.
const WORDS: &[&str] = &["pass", "pwd", "pw", "auth"];
/// A key that ends in one of these is about a password and holds none, as `auth.type` and `PASSWORD_FILE` are.
const HARMLESS_ENDINGS: &[&str] =
    &["dir", "enabled", "file", "method", "mode", "name", "path", "provider", "tokenizer", "type", "user"];
const HARMLESS_VALUES: &[&str] = &["true", "false", "none", "null"];

/// Whether a key ends in `_X`, which is Azkaban's mark for a secret, or is named like a password.
pub fn is_secret_key(key: &str) -> bool {
    let contains = |fragment: &&str| {
        (0..key.len()).any(|start| {
            // Skipping separators makes `api.key`, `API_KEY` and `apiKey` one name.
            let mut letters = key.as_bytes()[start..].iter().filter(|byte| !matches!(byte, b'.' | b'_' | b'-'));
            key.as_bytes()[start].eq_ignore_ascii_case(&fragment.as_bytes()[0])
                && fragment.bytes().all(|wanted| letters.next().is_some_and(|byte| byte.eq_ignore_ascii_case(&wanted)))
        })
    };
    key.ends_with("_X")
        || key.split(['.', '_', '-']).any(|word| WORDS.iter().any(|known| word.eq_ignore_ascii_case(known)))
        || FRAGMENTS.iter().any(contains)
}

/// Whether a value carries a password whatever its key is: `user:password@host` in a URL, or `password=`.
pub(crate) fn looks_secret(value: &str) -> bool {
    let login_in_url = value.split("://").skip(1).any(|rest| {
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        authority.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
    });
    let is_name_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    let names_a_secret = |before: &str| before.rsplit(|c| !is_name_part(c)).next().is_some_and(is_secret_key);
    login_in_url
        || value.rsplit('=').skip(1).any(names_a_secret)
        || value.split(' ').any(|word| word.starts_with("--") && is_secret_key(word))
}

/// A value is masked line by line, since a text may hold only a part of it, or other line breaks.
pub(crate) fn maskable_lines(value: &str) -> impl Iterator<Item = &str> {
    value.split(['\n', '\r']).map(str::trim).filter(|line| line.len() >= SHORTEST_MASKED)
}

/// Whether a key's value is worth masking wherever it turns up, at the price of garbling text that happens to match.
fn holds_a_password(key: &str) -> bool {
    let ending = key.rsplit(['.', '_', '-']).next().unwrap_or_default();
    is_secret_key(key) && !HARMLESS_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

/// The passwords within a value: in a URL's login, after `password=`, and after `--password`.
fn embedded_passwords(value: &str) -> impl Iterator<Item = &str> {
    let authorities = value.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ']).next());
    let in_logins = authorities.filter_map(|authority| Some(authority.rsplit_once('@')?.0.split_once(':')?.1));
    let words = || value.split([' ', '&', ';', '?', '"', '\'']).filter(|word| !word.is_empty());
    let assigned = words().filter_map(|word| word.split_once('='));
    let after_options = words()
        .zip(words().skip(1))
        .filter(|(option, next)| option.starts_with("--") && !option.contains('=') && !next.starts_with('-'));
    let named = assigned.chain(after_options).filter(|(name, _)| holds_a_password(name)).map(|(_, password)| password);
    // A shell's variable is not the password.
    in_logins.chain(named).filter(|password| !password.starts_with('$') && !holds_stand_in(password))
}

/// How tools commonly print a line: from `$JOB_PROP_FILE`, in JSON, in a URL, and in a shell's trace.
fn spellings(line: &str) -> [String; 6] {
    let json = serde_json::Value::from(line).to_string();
    let in_form: String = form_urlencoded::byte_serialize(line.as_bytes()).collect();
    let in_url = in_form.replace('+', "%20");
    [line.into(), escaped_value(line), json[1..json.len() - 1].into(), in_form, in_url, line.replace('\'', r"'\''")]
}

/// The characters that a value alone decides, at each of the three places where it can start in encoded data.
fn in_base64(value: &str) -> impl Iterator<Item = String> {
    (0..3_usize).map(move |offset| {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
        encoded.get((offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3).unwrap_or_default().to_owned()
    })
}

/// Values to keep out of text that leaves Weir.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets {
    patterns: BTreeSet<String>,
    /// Of the values that were added.
    bytes: usize,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(MASK)
    }
}

impl<'a> FromIterator<&'a str> for Secrets {
    fn from_iter<I: IntoIterator<Item = &'a str>>(values: I) -> Self {
        let mut secrets = Self::default();
        values.into_iter().for_each(|value| secrets.add(value));
        secrets
    }
}

impl Secrets {
    fn add(&mut self, value: &str) {
        self.bytes += value.len();
        if self.bytes > MOST_RESPELLED_BYTES {
            return self.patterns.extend(maskable_lines(value).map(Into::into));
        }
        self.patterns.extend(maskable_lines(value).flat_map(spellings));
        self.patterns.extend(in_base64(value).filter(|encoded| encoded.len() >= SHORTEST_MASKED_IN_BASE64));
    }

    /// Adds the values of keys that are named like passwords, and the passwords within other values.
    pub(crate) fn learn(&mut self, resolver: &mut Resolver<'_>) {
        let given = resolver.properties().iter().filter(|property| property.origin != Origin::BuiltIn);
        for property in given {
            if !holds_a_password(&property.key) {
                if looks_secret(&property.value) {
                    let value = resolver.get(&property.key).ok().flatten().unwrap_or_else(|| property.value.clone());
                    embedded_passwords(&value).for_each(|password| self.add_password(password));
                }
                continue;
            }
            // One that cannot be resolved only for want of a project's secret says nothing but that secret's name.
            let as_written = || (!property.value.contains(REFERENCE_START)).then(|| property.value.clone());
            let value = resolver.get(&property.key).ok().flatten().or_else(as_written);
            value.iter().filter(|value| !holds_stand_in(value)).for_each(|value| self.add_password(value));
        }
    }

    /// The same for properties that are not resolved.
    pub(super) fn learn_plain(&mut self, values: &Values) {
        values.iter().filter(|(key, _)| holds_a_password(key)).for_each(|(_, value)| self.add_password(value));
    }

    fn add_password(&mut self, value: &str) {
        let is_harmless = HARMLESS_VALUES.iter().any(|known| value.trim().eq_ignore_ascii_case(known));
        if !is_harmless && value.len() <= LONGEST_VALUE && self.bytes < 2 * MOST_MASKED_BYTES {
            self.add(value);
        }
    }

    /// `None` if there is nothing to mask.
    pub fn masker(&self) -> Option<Masker> {
        Masker::new(&self.patterns)
    }

    /// Masks the known values, and any word that carries a password by the look of it.
    pub fn conceal(&self, text: &str) -> String {
        let text = self.masker().map_or_else(|| text.to_owned(), |masker| masker.mask(text));
        let mut follows_option = false;
        let conceal = |piece: &str| {
            let word = piece.trim_end();
            if word.is_empty() {
                return piece.to_owned();
            }
            let is_option = word.starts_with("--") && !word.contains('=');
            let is_secret = std::mem::replace(&mut follows_option, is_option && is_secret_key(word));
            if is_secret || !is_option && looks_secret(word) { piece.replace(word, MASK) } else { piece.to_owned() }
        };
        text.split_inclusive(char::is_whitespace).map(conceal).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_named_like_passwords_are_secret() {
        for key in ["db_X", "db.password", "env.MYSQL_PWD", "fs.s3a.access.key", "apiKey", "env.GH_TOKEN", "db.pass"] {
            assert!(is_secret_key(key), "{key}");
        }
        for key in ["command", "bypass.cache", "author", "partition.key", "max_x", "密码", ""] {
            assert!(!is_secret_key(key), "{key}");
        }
    }

    #[test]
    fn known_values_and_words_that_carry_passwords_are_concealed() {
        let secrets = Secrets::from_iter(["open", "opensesame"]);
        let text = "said opensesame\nsqoop --password  pw --table t postgres://me:pw@db/x token=1 end";
        assert_eq!(secrets.conceal(text).replace(MASK, "*"), "said *\nsqoop --password  * --table t * * end");
    }

    #[test]
    fn a_value_is_masked_in_the_forms_that_tools_print_it_in() {
        let value = r#"it's a:"päss"/word"#;
        let masker = Secrets::from_iter([value]).masker().unwrap();
        for printed in [
            r#"it's a\:"p\u00E4ss"/word"#,
            r#"it's a:\"päss\"/word"#,
            "it%27s+a%3A%22p%C3%A4ss%22%2Fword",
            "it%27s%20a%3A%22p%C3%A4ss%22%2Fword",
            r#"it'\''s a:"päss"/word"#,
        ] {
            assert_eq!(masker.mask(printed), MASK, "{printed}");
        }
        for login in ["me:", "you:", "them:"] {
            let shown = masker.mask(&BASE64_STANDARD_NO_PAD.encode(format!("{login}{value}")));
            assert!(shown.contains(MASK) && shown.len() <= MASK.len() + 8, "{shown}");
        }
    }

    #[test]
    fn only_the_password_within_a_value_is_taken_for_the_mask() {
        let found = |value| Vec::from_iter(embedded_passwords(value));
        assert_eq!(found("jdbc:mysql://me:first@db/x?user=me&password=second&ssl=true"), ["first", "second"]);
        assert_eq!(found("sqoop --password 'third' --password-file /a --token $TOKEN --auth --table t"), ["third"]);
    }

    #[test]
    fn passwords_inside_urls_and_options_are_noticed() {
        for value in ["postgres://me:pw@db/x", "jdbc:mysql://db/x?user=me&password=pw", "sqoop --password pw"] {
            assert!(looks_secret(value), "{value}");
        }
        for value in ["http://db:80/a@b", "ssh://git@host", "jdbc:mysql://db/x?user=me", "reset the password"] {
            assert!(!looks_secret(value), "{value}");
        }
    }
}
