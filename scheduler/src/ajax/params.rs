//! A request's parameters, from its query and then its body. Of a repeated name the first counts.

use std::collections::BTreeMap;
use std::str::FromStr;

use weir_shared::keys;

use crate::operations::{Error, Result};

const MOST_PARAMETERS: usize = 10_000;

#[derive(Debug, Default)]
pub struct Params {
    values: BTreeMap<String, String>,
    /// Repeats included.
    given: usize,
}

impl Params {
    pub fn parse(encoded: &str) -> Result<Self> {
        let mut params = Self::default();
        params.add_encoded(encoded.as_bytes()).map(|()| params)
    }

    pub fn add_encoded(&mut self, encoded: &[u8]) -> Result<()> {
        url::form_urlencoded::parse(encoded).try_for_each(|(name, value)| self.add(name.into(), value.into()))
    }

    pub fn add(&mut self, name: String, value: String) -> Result<()> {
        self.given += 1;
        if self.given > MOST_PARAMETERS {
            return Err(Error::TooLarge(format!("a request may have at most {MOST_PARAMETERS} parameters")));
        }
        self.values.entry(name).or_insert(value);
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// Forms send the fields that were left blank too.
    pub fn filled(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|value| !value.trim().is_empty())
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| missing(name))
    }

    pub fn boolean(&self, name: &str) -> Option<bool> {
        self.get(name).map(keys::boolean)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.boolean(name) == Some(true)
    }

    pub fn optional_number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let not_a_number = |_| Error::Invalid(format!("Parameter '{name}' is not a whole number in its range."));
        self.filled(name).map(|value| value.trim().parse().map_err(not_a_number)).transpose()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<T> {
        self.optional_number(name)?.ok_or_else(|| missing(name))
    }

    /// One that is too large to be meant is taken as the largest.
    pub fn optional_count(&self, name: &str) -> Result<Option<u32>> {
        Ok(self.optional_number::<u128>(name)?.map(|count| count.try_into().unwrap_or(u32::MAX)))
    }

    pub fn count(&self, name: &str) -> Result<u32> {
        self.optional_count(name)?.ok_or_else(|| missing(name))
    }

    /// The keys and values of `name[key]=value`.
    pub fn group(&self, name: &str) -> impl Iterator<Item = (&str, &str)> {
        let prefix = format!("{name}[");
        let members = self.values.range(prefix.clone()..);
        let members = members.map_while(move |(name, value)| Some((name.strip_prefix(&prefix)?, value)));
        members.filter_map(|(key, value)| Some((key.strip_suffix(']')?, value.as_str())))
    }
}

fn missing(name: &str) -> Error {
    Error::Invalid(format!("Missing required parameter '{name}'."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_a_repeated_name_wins_and_brackets_may_be_encoded() {
        let mut params = Params::parse("a=1&on=True&g%5Bx.y%5D=%C3%A9+2&g[z[0]]=3&g[=4&gg[k]=5").unwrap();
        params.add_encoded(b"a=2&off=yes").unwrap();
        assert_eq!(params.number::<i32>("a").unwrap(), 1);
        assert_eq!(
            (params.boolean("on"), params.boolean("off"), params.boolean("no")),
            (Some(true), Some(false), None)
        );
        assert_eq!(params.group("g").collect::<Vec<_>>(), [("x.y", "é 2"), ("z[0]", "3")]);
    }
}
