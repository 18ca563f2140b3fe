//! Who is calling, and from where.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts, Request};
use axum::http::header::{AUTHORIZATION, COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use sha2::{Digest, Sha256};
use weir_shared::access::Permission;

use super::State;
use crate::operations::{Error, Kind, Operations, Result, User};

/// Holds a browser's session.
pub const SESSION_COOKIE: &str = "weir.session";
/// A change that rests on that cookie must carry the session's [`csrf_token`] in this header.
pub const CSRF_HEADER: HeaderName = HeaderName::from_static("weir-csrf");

/// The user behind a request that [`require_user`] has let through.
pub type Caller = axum::Extension<User>;

fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(credentials.trim())
}

/// The user name and password of HTTP basic authentication.
pub fn name_and_password(headers: &HeaderMap) -> Option<(String, String)> {
    let decoded = String::from_utf8(BASE64_STANDARD.decode(credentials(headers, "Basic")?).ok()?).ok()?;
    decoded.split_once(':').map(|(name, password)| (name.into(), password.into()))
}

/// Other sites on the host set cookies too, so bytes that are not text must not hide ours.
pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let pairs = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.filter_map(|pair| std::str::from_utf8(pair).ok()?.trim().strip_prefix(name)?.strip_prefix('=')).next()
}

/// Only a page that was served to this session can know it, and it does not give the session away.
pub fn csrf_token(session: &str) -> String {
    hex::encode(Sha256::digest(format!("csrf {session}")))
}

/// Whether a browser sent the request for another site's page. Other clients send none of these headers.
pub fn is_cross_site(headers: &HeaderMap) -> bool {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_ours = |origin: &str| origin.split('/').nth(2).is_some_and(|host| Some(host) == header("host"));
    match header("sec-fetch-site") {
        Some(site) => site != "same-origin",
        // Over plain HTTP they send no more than these, and for a GET only the second.
        None => header("origin").or(header("referer")).is_some_and(|origin| !is_ours(origin)),
    }
}

pub async fn require_user(operations: State, mut request: Request, next: Next) -> Result<Response> {
    let headers = request.headers();
    let user = match (credentials(headers, "Bearer"), cookie(headers, SESSION_COOKIE)) {
        (Some(token), _) => operations.user_by_token(token).await?,
        (None, Some(session)) => {
            let user = operations.user_by_session(Kind::Browser, session).await?;
            // By their hashes, so that the time taken says nothing about the right one.
            let is_right = |given| Sha256::digest(given) == Sha256::digest(csrf_token(session));
            if !request.method().is_safe() && !headers.get(CSRF_HEADER).is_some_and(is_right) {
                let refusal = "this change did not come from one of Weir's own pages; reload the page and try again";
                return Err(Error::Forbidden(Permission::Write, refusal.into()));
            }
            user
        }
        (None, None) => return Err(Error::Unauthorized("this needs a bearer token; POST /api/v1/tokens gives one")),
    };
    request.extensions_mut().insert(user);
    Ok(next.run(request).await)
}

/// The caller's address.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// Each proxy appends the address that it saw, so the list is believed from its end for as long as it names our own.
fn behind_proxies(mut address: IpAddr, headers: &HeaderMap, trusted: &[IpNet]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter().map(|line| line.to_str().unwrap_or_default());
    for hop in lines.flat_map(|line| line.split(',')).rev().map(str::trim) {
        match hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())) {
            Ok(earlier) if trusted.iter().any(|network| network.contains(&address.to_canonical())) => address = earlier,
            _ => break,
        }
    }
    address.to_canonical()
}

impl FromRequestParts<Arc<Operations>> for Peer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, operations: &Arc<Operations>) -> Result<Self> {
        let socket = ConnectInfo::<SocketAddr>::from_request_parts(parts, operations).await;
        let socket = socket.map_err(|rejection| Error::Internal(rejection.into()))?;
        Ok(Self(behind_proxies(socket.ip(), &parts.headers, &operations.front.trusted_proxies)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwarded_addresses_are_believed_only_from_trusted_proxies() {
        let peer = |socket: &str, forwarded: &str| {
            let headers = HeaderMap::from_iter([("x-forwarded-for".parse().unwrap(), forwarded.parse().unwrap())]);
            behind_proxies(socket.parse().unwrap(), &headers, &["10.0.0.0/8".parse().unwrap()]).to_string()
        };
        assert_eq!(peer("192.0.2.1", "198.51.100.1"), "192.0.2.1");
        assert_eq!(peer("::ffff:10.0.0.1", "203.0.113.9, 198.51.100.1:4000, 10.0.0.2"), "198.51.100.1");
        assert_eq!(peer("10.0.0.1", "unknown"), "10.0.0.1");
    }
}
