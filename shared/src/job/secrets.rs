//! Tells which keys probably hold a password, so that logs and errors can leave their values out.

use std::collections::BTreeSet;

use super::Resolver;

pub const MASK: &str = "********";
/// A shorter value would be found all over ordinary text.
const SHORTEST_SECRET: usize = 4;

/// Telling wherever they appear in a key.
const FRAGMENTS: &[&str] =
    &["password", "passwd", "passphrase", "secret", "token", "credential", "apikey", "accesskey", "privatekey"];
/// Telling only as whole words: `bypass` and `author` are harmless.
const WORDS: &[&str] = &["pass", "pwd", "pw", "auth"];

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

/// Values to keep out of text that leaves Weir.
#[derive(Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Adds the values of keys that are named like passwords. Line by line, since a text may hold only a part of one.
    pub(crate) fn learn(&mut self, resolver: &mut Resolver<'_>) {
        for property in resolver.properties().iter().filter(|property| is_secret_key(&property.key)) {
            let value = resolver.get(&property.key).ok().flatten().unwrap_or_else(|| property.value.clone());
            self.0.extend(value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET).map(Into::into));
        }
    }

    /// Masks the known values, and any word that carries a password by the look of it.
    pub fn conceal(&self, text: &str) -> String {
        // Backwards, so that a value goes before another that it starts with.
        let text = self.0.iter().rev().fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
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
        let secrets = Secrets(["open".into(), "opensesame".into()].into());
        let text = "said opensesame\nsqoop --password  pw --table t postgres://me:pw@db/x token=1 end";
        assert_eq!(secrets.conceal(text).replace(MASK, "*"), "said *\nsqoop --password  * --table t * * end");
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
