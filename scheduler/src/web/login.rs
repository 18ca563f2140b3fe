//! Logging in and out, and the session that every page needs.

use askama::Template;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::page::Failure;
use super::{Shared, Visit, headers, render};
use crate::http::credentials::{SESSION_COOKIE, cookie, csrf_token};
use crate::operations::Kind;
use crate::store;

#[derive(Default, Template)]
#[template(path = "login.html")]
struct LoginPage {
    /// The page to go on to.
    next: String,
    name: String,
    refusal: Option<String>,
}

/// The answer to a request without a session. Azkaban's clients know it by the markers in its template.
pub fn login_page() -> Response {
    headers::protected(render(LoginPage::default()).into_response())
}

fn theme(headers: &HeaderMap) -> &'static str {
    let mut cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.to_str().unwrap_or_default().split(';'));
    let chosen = cookies.find_map(|cookie| cookie.trim().strip_prefix("weir.theme="));
    ["light", "dark"].into_iter().find(|theme| chosen == Some(theme)).unwrap_or("system")
}

pub async fn require_session(State(operations): Shared, mut request: Request, next: Next) -> Response {
    let session = cookie(request.headers(), SESSION_COOKIE).unwrap_or_default().to_owned();
    let Ok(user) = operations.user_by_session(Kind::Browser, &session).await else { return login_page() };
    let feed_head = store::feed::state(&operations.db).await.map_or(0, |state| state.head);

    let visit =
        Visit { operations, user, csrf_token: csrf_token(&session), theme: theme(request.headers()), feed_head };
    request.extensions_mut().insert(visit.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().remove::<Failure>().map_or(response, |failure| failure.page(&visit))
}
