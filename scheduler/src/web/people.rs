//! Users, groups and roles, and one user's password and tokens.

use askama::Template;
use jiff::Timestamp;
use serde::Deserialize;
use strum::VariantArray;
use weir_shared::access::{GroupView, Permission, RoleView, TokenView, UserView};

use super::{Frame, Page, Query, Section, Visit, cut, links, render, show};

const LENGTH: u32 = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Address {
    after: String,
    /// Whose account. The default is the viewer's.
    user: Option<String>,
}

#[derive(Template)]
#[template(path = "admin/users.html")]
struct Users {
    frame: Frame,
    users: Vec<UserView>,
    roles: Vec<RoleView>,
    next: Option<String>,
}

pub async fn users(visit: Visit, Query(address): Query<Address>) -> Page {
    let Visit { operations, user, .. } = &visit;
    let (mut users, roles) =
        tokio::try_join!(operations.users(user, &address.after, LENGTH + 1), operations.roles(user))?;
    let goes_on = cut(&mut users, LENGTH);
    let next = users.last().filter(|_| goes_on).map(|last| format!("/users?after={}", links::encode(&last.name)));
    render(Users { frame: visit.frame(Section::Other, "Users"), users, roles, next })
}

#[derive(Template)]
#[template(path = "admin/groups.html")]
struct Groups {
    frame: Frame,
    groups: Vec<GroupView>,
    roles: Vec<RoleView>,
}

pub async fn groups(visit: Visit) -> Page {
    let Visit { operations, user, .. } = &visit;
    let (groups, roles) = tokio::try_join!(operations.groups(user), operations.roles(user))?;
    render(Groups { frame: visit.frame(Section::Other, "Groups and roles"), groups, roles })
}

#[derive(Template)]
#[template(path = "account.html")]
struct Account {
    frame: Frame,
    account: UserView,
    tokens: Vec<TokenView>,
    is_own: bool,
}

pub async fn account(visit: Visit, Query(address): Query<Address>) -> Page {
    let Visit { operations, user, .. } = &visit;
    let name = address.user.as_ref().unwrap_or(&user.name);
    let (account, tokens) = tokio::try_join!(operations.user(user, name), operations.tokens(user, name))?;
    render(Account { frame: visit.frame(Section::Other, name), is_own: *name == user.name, account, tokens })
}
