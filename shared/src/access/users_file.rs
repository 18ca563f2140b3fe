//! Reads Azkaban's `azkaban-users.xml`.

use std::collections::BTreeMap;

use roxmltree::{Document, Node};

use super::{GroupView, NewUser, Permission, RoleView, UserChange, check_account, check_email, check_name};

/// Each new user's password takes a twentieth of a second to hash.
const MOST_USERS: usize = 2_000;

#[derive(Debug, Default, PartialEq)]
pub struct UsersFile {
    pub users: Vec<NewUser>,
    pub groups: Vec<GroupView>,
    pub roles: Vec<RoleView>,
    pub warnings: Vec<String>,
}

fn list(element: Node<'_, '_>, attribute: &str) -> Vec<String> {
    let items = element.attribute(attribute).unwrap_or_default().split(',').map(str::trim);
    items.filter(|item| !item.is_empty()).map(Into::into).collect()
}

/// Continues "line N: ".
struct Note(usize, String);

impl UsersFile {
    /// A DOCTYPE is refused, so no entity is ever expanded or fetched.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
        let line = |offset: usize| text[..offset].matches('\n').count() + 1;
        if is_damaged {
            return Err(format!(
                "line {}: this is not UTF-8; save the file as UTF-8",
                line(text.find('\u{fffd}').unwrap_or(0))
            ));
        }
        let body = text.trim_start();
        let document = Document::parse(body).map_err(|error| match error {
            roxmltree::Error::DtdDetected => "the file has a DOCTYPE, which Weir does not read; remove it".into(),
            other => format!("the file is not well-formed XML: {other}"),
        })?;
        let root = document.root_element();
        if !root.has_tag_name("azkaban-users") {
            return Err(format!("the outer element must be <azkaban-users>, not <{}>", root.tag_name().name()));
        }
        let placed = |Note(offset, note)| format!("line {}: {note}", line(offset + text.len() - body.len()));
        let mut notes = Vec::new();
        let file = Self::from_elements(root, &mut notes).map_err(placed)?;
        let more = (notes.len() > 100).then(|| format!("and {} more warnings", notes.len() - 100));
        Ok(Self { warnings: notes.into_iter().take(100).map(placed).chain(more).collect(), ..file })
    }

    fn from_elements(root: Node<'_, '_>, notes: &mut Vec<Note>) -> Result<Self, Note> {
        // As in Azkaban, the last of a repeated name wins.
        let mut named: BTreeMap<(&str, &str), Node<'_, '_>> = BTreeMap::new();
        for element in root.children().filter(Node::is_element) {
            let (tag, at) = (element.tag_name().name(), element.range().start);
            let attribute = match tag {
                "user" => "username",
                "group" | "role" => "name",
                _ => {
                    notes.push(Note(at, format!("<{tag}> is not <user>, <group> or <role>, and is left out")));
                    continue;
                }
            };
            let name =
                element.attribute(attribute).ok_or_else(|| Note(at, format!("<{tag}> has no `{attribute}`")))?.trim();
            check_name(&format!("a {tag}"), name).map_err(|cause| Note(at, cause))?;
            if named.insert((tag, name), element).is_some() {
                notes.push(Note(at, format!("{tag} `{name}` is listed again, and this one counts")));
            }
        }
        let mut file = Self::default();
        for (&(tag, name), &element) in &named {
            let mut note = |note: String| notes.push(Note(element.range().start, note));
            let (roles, undefined): (Vec<_>, _) =
                list(element, "roles").into_iter().partition(|role| named.contains_key(&("role", role)));
            undefined
                .iter()
                .for_each(|role| note(format!("the file has no role `{role}`, so `{name}` does not get it")));
            match tag {
                "role" => {
                    let read = |word: String| match word.parse::<Permission>() {
                        Ok(permission) => Some(permission),
                        // Azkaban's stock file has it, and Azkaban never checks it.
                        Err(_) if word.eq_ignore_ascii_case("METRICS") => None,
                        Err(_) => {
                            note(format!("`{word}` is not a permission, and is left out"));
                            None
                        }
                    };
                    let permissions = list(element, "permissions").into_iter().filter_map(read).collect();
                    file.roles.push(RoleView { name: name.into(), permissions });
                }
                "group" => file.groups.push(GroupView { name: name.into(), roles, members: Vec::new() }),
                _ => {
                    let password = element.attribute("password").filter(|password| !password.is_empty());
                    // Every copy of Azkaban comes with these.
                    let password =
                        password.filter(|&password| password != name || !matches!(name, "azkaban" | "metrics"));
                    if password.is_none() {
                        note(format!(
                            "`{name}` has no password, or Azkaban's well-known one, and cannot log in until given one"
                        ));
                    }
                    let (proxy_users, odd): (Vec<_>, _) =
                        list(element, "proxy").into_iter().partition(|account| check_account(account).is_ok());
                    odd.iter().for_each(|account| note(format!("`{account}` cannot be a proxy user, and is left out")));
                    let email = element.attribute("email").map(str::trim).filter(|email| {
                        let is_usable = email.is_empty() || check_email(email).is_ok();
                        if !is_usable {
                            note(format!("{email:?} is not a mail address, and is left out"));
                        }
                        is_usable
                    });
                    let details = UserChange {
                        password: password.map(Into::into),
                        email: email.map(Into::into),
                        roles: Some(roles),
                        groups: Some(list(element, "groups")),
                        proxy_users: Some(proxy_users),
                        is_disabled: None,
                    };
                    file.users.push(NewUser { name: name.into(), details });
                }
            }
        }
        if file.users.len() > MOST_USERS {
            return Err(Note(root.range().start, format!("a file may have at most {MOST_USERS} users; split it")));
        }
        notes.sort_by_key(|note| note.0);
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"<?xml version="1.0"?>
<azkaban-users>
  <user username="loader" password="pâss &amp; word" groups="etl, night" roles="watcher,ghost" proxy="hive"/>
  <user username="azkaban" password="azkaban" roles="admin"/>
  <group name="etl" roles="watcher"/>
  <role name="watcher" permissions="READ, METRICS,FLY"/><role name="admin" permissions="ADMIN"/>
</azkaban-users>"#;

    #[test]
    fn all_is_read_but_well_known_passwords_and_what_is_not_defined() {
        let file = UsersFile::read(FILE.as_bytes()).unwrap();
        let [stock, loader] = &file.users[..] else { panic!("{file:?}") };
        assert_eq!(
            (stock.details.password.as_deref(), loader.details.password.as_deref()),
            (None, Some("pâss & word"))
        );
        assert_eq!(loader.details.groups.as_deref().unwrap(), ["etl", "night"]);
        assert_eq!(loader.details.roles.as_deref().unwrap(), ["watcher"]);
        assert_eq!(file.roles[1].permissions.to_string(), "READ");
        assert_eq!(Vec::from_iter(file.warnings.iter().map(|warning| &warning[..6])), ["line 3", "line 4", "line 6"]);
    }

    #[test]
    fn a_file_saved_on_windows_reads_alike() {
        let with_mark = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
        let wide = Vec::from_iter(with_mark.encode_utf16().flat_map(u16::to_le_bytes));
        for saved in [with_mark.as_bytes(), &wide] {
            assert_eq!(UsersFile::read(saved), UsersFile::read(FILE.as_bytes()));
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause() {
        for (file, cause) in [
            (&br#"<!DOCTYPE a [<!ENTITY e "x">]><azkaban-users/>"#[..], "DOCTYPE"),
            (b"<azkaban-users>\n<user password='x'/></azkaban-users>", "line 2: <user> has no `username`"),
            (b"<azkaban-users>\n<user username='a' password='\xe9'/></azkaban-users>", "line 2: this is not UTF-8"),
            (b"<azkaban-users><user></azkaban-users>", "not well-formed"),
            (b"<users/>", "not <users>"),
        ] {
            assert!(UsersFile::read(file).unwrap_err().contains(cause), "{cause}");
        }
    }
}
