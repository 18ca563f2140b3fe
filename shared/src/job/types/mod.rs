//! Job types: the shipped ones and a site's own, each declared in a TOML file.

mod definition;
mod filter;
mod rule;
mod scope;

use std::collections::BTreeMap;

pub(super) use definition::{Action, JobType};
pub(super) use scope::Scope;

use definition::Definition;

/// The type of an embedded flow. It is the scheduler's to run, so no file defines it.
const FLOW: &str = "flow";
/// The file whose defaults, variables and private properties lie beneath those of every type.
const COMMON: &str = "common";
/// The one shipped type that is also known as `NAME-VERSION`.
const VERSIONED: &str = "pig";

macro_rules! ship {
    ($($name:literal),*) => {
        /// Every type that needs no file from the site. See also `is_shipped_type`.
        pub const SHIPPED_TYPES: &[&str] = &[FLOW, $($name),*];
        const SHIPPED_FILES: &[(&str, &str)] =
            &[$(($name, include_str!(concat!("../../../job-types/", $name, ".toml")))),*];
    };
}

ship!(
    "command",
    "hadoopJava",
    "hadoopShell",
    "hive",
    "java",
    "javaprocess",
    "noop",
    "pig",
    "python",
    "ruby",
    "script",
    "spark"
);

/// Whether a job of this type needs no file from the site. Unlike `SHIPPED_TYPES` it knows `pig-0.12` and the like.
pub fn is_shipped_type(name: &str) -> bool {
    SHIPPED_TYPES.contains(&without_version(name))
}

fn without_version(name: &str) -> &str {
    match name.split_once('-') {
        Some((VERSIONED, version)) if !version.is_empty() => VERSIONED,
        _ => name,
    }
}

#[derive(Clone, Debug)]
pub struct JobTypes(BTreeMap<String, JobType>);

type Definitions = BTreeMap<String, Definition>;

impl JobTypes {
    pub fn shipped() -> Self {
        Self::with_site_files([]).expect("the shipped job types are valid")
    }

    /// The shipped types, with those that the site adds or replaces. Each file is given by its name and its text.
    /// Hidden files, and files whose names do not end in `.toml`, are passed over.
    pub fn with_site_files(files: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        let parse = |name: &str, text: &str| Ok((name.to_owned(), Definition::parse(&format!("{name}.toml"), text)?));
        let shipped = SHIPPED_FILES.iter().map(|(name, text)| parse(name, text)).collect::<Result<_, String>>()?;
        let mut site = Definitions::new();
        for (file, text) in files {
            match file.strip_suffix(".toml").filter(|_| !file.starts_with('.')) {
                Some(FLOW) => return Err(format!("{file}: `flow` is the type of an embedded flow; use another name")),
                Some(name) => site.extend([parse(name, &text)?]),
                None => {}
            }
        }
        let common = site.remove(COMMON).unwrap_or_default();
        common.check_is_common()?;
        let catalogue = Catalogue { shipped, site };
        let types = catalogue.shipped.keys().chain(catalogue.site.keys()).map(|name| {
            let definition = catalogue.with_ancestors(name)?.over(&common);
            Ok((name.clone(), definition.into_type(name)?))
        });
        types.collect::<Result<_, String>>().map(Self)
    }

    /// The names of the types that run on a worker, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn get(&self, name: &str) -> Result<&JobType, String> {
        self.0.get(name).or_else(|| self.0.get(without_version(name))).ok_or_else(|| {
            let known = self.names().collect::<Vec<_>>().join(", ");
            format!(
                "the job type `{name}` is unknown on this worker; use one of {known}, \
                 or define it in `{name}.toml` in the folder that `--job-types` names"
            )
        })
    }
}

struct Catalogue {
    shipped: Definitions,
    site: Definitions,
}

impl Catalogue {
    /// A type's definition laid over those that it extends. One that extends its own name builds on the shipped type.
    fn with_ancestors(&self, name: &str) -> Result<Definition, String> {
        let mut merged = Definition::default();
        let mut next = Some(name);
        let mut used_site_files = Vec::new();
        while let Some(parent) = next {
            let from_site = self.site.get(parent).filter(|_| !used_site_files.contains(&parent));
            let definition = from_site.or_else(|| self.shipped.get(parent)).ok_or_else(|| {
                format!("{name}.toml: `extends` leads to `{parent}`, which is not a type or leads back to itself")
            })?;
            used_site_files.push(parent);
            merged = merged.over(definition);
            next = definition.extends.as_deref();
        }
        Ok(merged)
    }
}

#[cfg(test)]
mod tests;
