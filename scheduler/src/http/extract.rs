//! Reads credentials, paths, queries and bodies, and refuses bad ones as problems.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::State;
use crate::operations::{Error, Result};

const LONGEST_WAIT: Duration = Duration::from_secs(600);

fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(credentials.trim())
}

/// The user name and password of HTTP basic authentication.
pub fn name_and_password(headers: &HeaderMap) -> Option<(String, String)> {
    let decoded = String::from_utf8(BASE64_STANDARD.decode(credentials(headers, "Basic")?).ok()?).ok()?;
    decoded.split_once(':').map(|(name, password)| (name.into(), password.into()))
}

pub async fn require_token(operations: State, mut request: Request, next: Next) -> Result<Response> {
    let token = credentials(request.headers(), "Bearer");
    let token = token.ok_or(Error::Unauthorized("this needs a bearer token; POST /api/v1/tokens gives one"))?;
    let user = operations.user_by_token(token).await?;
    request.extensions_mut().insert(user);
    Ok(next.run(request).await)
}

pub fn wait(seconds: Option<f64>) -> Result<Duration> {
    let seconds = seconds.unwrap_or(0.0);
    if seconds >= 0.0 {
        return Ok(Duration::from_secs_f64(seconds.min(LONGEST_WAIT.as_secs_f64())));
    }
    Err(Error::Invalid("`wait` must be a number of seconds".into()))
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| Error::Invalid(rejection.body_text()))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| Error::Invalid(rejection.body_text()))
    }
}

/// A JSON body, whatever its content type says. No body at all reads as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes = Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Error::TooLarge("a JSON body may be at most 2 MiB".into()),
            _ => Error::Invalid(rejection.body_text()),
        })?;
        let json = if bytes.is_empty() { b"{}" } else { &bytes[..] };
        let not_right = |error: &dyn std::fmt::Display| Error::Invalid(format!("the body is not right: {error}"));
        let mut reader = serde_json::Deserializer::from_slice(json);
        let body = serde_path_to_error::deserialize(&mut reader).map_err(|error| not_right(&error))?;
        reader.end().map(|()| Self(body)).map_err(|error| not_right(&error))
    }
}
