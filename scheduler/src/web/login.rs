//! Logging in and out, and the session that every page needs.

use askama::Template;
use axum::Form;
use axum::extract::{Request, State};
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::page::Failure;
use super::{Shared, Visit, headers, render};
use crate::http::credentials::{Peer, SESSION_COOKIE, cookie, csrf_token, is_cross_site};
use crate::operations::{Error, Kind, Operations, Result, User};

const AJAX_COOKIE: &str = "azkaban.browser.session.id";
pub(super) const AJAX_PARAMETER: &str = "session.id";
/// The stored session ends sooner if it is not used.
const COOKIE_SECONDS: u32 = 30 * 24 * 3600;

#[derive(Default, Deserialize, Template)]
#[template(path = "login.html")]
#[serde(default)]
pub struct Login {
    /// The page to go on to.
    next: String,
    name: String,
    secret: String,
    #[serde(skip)]
    refusal: Option<String>,
}

/// The answer to a request without a session. Azkaban's clients know it by the markers in its template.
pub fn login_page() -> Response {
    headers::protected(render(Login::default()).into_response())
}

/// A browser reads `//host` and `/\host` as another site, and drops tabs and line breaks first.
fn local(address: &str) -> &str {
    let is_plain = address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && address.starts_with('/') && !address.starts_with("//") { address } else { "/" }
}

/// `Lax`, so that the link in an alert opens its page.
fn session_cookie(operations: &Operations, id: &str, seconds: u32) -> String {
    let secure = if operations.front.is_https { "; Secure" } else { "" };
    format!("{SESSION_COOKIE}={id}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

pub async fn log_in(
    State(operations): Shared,
    Peer(peer): Peer,
    headers: HeaderMap,
    Form(form): Form<Login>,
) -> Response {
    let Login { next, name, secret, .. } = form;
    let opened = async {
        if is_cross_site(&headers) {
            return Err(Error::Invalid("this login came from another site's page; try again here".into()));
        }
        operations.open_session(&operations.log_in(&name, secret, peer).await?, Kind::Browser).await
    };
    match opened.await {
        Ok(id) => ([(SET_COOKIE, session_cookie(&operations, &id, COOKIE_SECONDS))], Redirect::to(local(&next)))
            .into_response(),
        Err(error) => refused(Login { next, name, ..Login::default() }, error),
    }
}

fn refused(form: Login, error: Error) -> Response {
    let refusal = Some(error.to_string());
    (error.into_response().status(), render(Login { refusal, ..form })).into_response()
}

#[derive(Deserialize)]
pub struct Logout {
    csrf: String,
}

pub async fn log_out(State(operations): Shared, headers: HeaderMap, Form(form): Form<Logout>) -> Result<Response> {
    if let Some(id) = cookie(&headers, SESSION_COOKIE) {
        // A tab from an earlier login has another token, and its user means it all the same.
        let is_from_our_page = headers.get("sec-fetch-site").is_some_and(|site| site == "same-origin");
        if form.csrf != csrf_token(id) && !is_from_our_page {
            return Ok(Redirect::to("/").into_response());
        }
        operations.close_session(id).await?;
        return Ok(([(SET_COOKIE, session_cookie(&operations, "", 0))], Redirect::to("/login")).into_response());
    }
    Ok(Redirect::to("/login").into_response())
}

/// With the token that lets a page make changes, which an Ajax session does not get.
async fn visitor(operations: &Operations, headers: &HeaderMap, uri: &Uri) -> Result<Option<(User, String)>> {
    let mut parameters = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let parameter = parameters.find(|(name, _)| name == AJAX_PARAMETER).map(|(_, id)| id);
    let sessions = [
        (Kind::Browser, cookie(headers, SESSION_COOKIE)),
        (Kind::Ajax, parameter.as_deref()),
        (Kind::Ajax, cookie(headers, AJAX_COOKIE)),
    ];
    for (kind, id) in sessions {
        let Some(id) = id else { continue };
        match operations.user_by_session(kind, id).await {
            Err(Error::Unauthorized(_)) => {}
            found => return Ok(Some((found?, if kind == Kind::Browser { csrf_token(id) } else { String::new() }))),
        }
    }
    Ok(None)
}

pub async fn require_session(State(operations): Shared, mut request: Request, next: Next) -> Response {
    let (uri, headers) = (request.uri(), request.headers());
    let ((user, csrf_token), feed_head) =
        match tokio::try_join!(visitor(&operations, headers, uri), operations.feed_head()) {
            Ok((Some(visitor), feed_head)) => (visitor, feed_head),
            Ok((None, _)) => {
                let next = uri.path_and_query().map(ToString::to_string).unwrap_or_default();
                return render(Login { next, ..Login::default() }).into_response();
            }
            Err(error) => return Failure::from(error).bare_page(),
        };
    let theme = ["light", "dark"].into_iter().find(|&theme| cookie(headers, "weir.theme") == Some(theme));
    let visit = Visit { operations, user, csrf_token, theme: theme.unwrap_or("system"), feed_head };
    request.extensions_mut().insert(visit.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().remove::<Failure>().map_or(response, |failure| failure.page(&visit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_on_only_to_a_page_of_this_site() {
        assert_eq!(local("/executor?execid=1&job=a%2Fb"), "/executor?execid=1&job=a%2Fb");
        for other in ["", "//example.com", "/\\example.com", "/\t/example.com", "https://example.com", "javascript:0"] {
            assert_eq!(local(other), "/", "{other:?}");
        }
    }
}
