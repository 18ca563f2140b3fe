//! Reads paths, queries and bodies, and refuses bad ones as problems.

use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, FromRequestParts, Request};

use axum::http::StatusCode;
use axum::http::request::Parts;
use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::operations::{Error, Result};

const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// The size of a page.
pub fn limit(given: Option<u32>, usual: u32, most: u32) -> Result<u32> {
    match given.unwrap_or(usual) {
        limit if (1..=most).contains(&limit) => Ok(limit),
        limit => Err(Error::Invalid(format!("`limit` must be from 1 to {most}, not {limit}"))),
    }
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

/// A body of at most 2 MiB.
pub struct Raw(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for Raw {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let too_large = || Error::TooLarge("a body may be at most 2 MiB".into());
        if request.body().size_hint().lower() > 2 << 20 {
            return Err(too_large());
        }
        Bytes::from_request(request, state).await.map(Self).map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(),
            _ => Error::Invalid(rejection.body_text()),
        })
    }
}

/// A JSON body, whatever its content type says. No body, or `null`, reads as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let Raw(bytes) = Raw::from_request(request, state).await?;
        let json = if matches!(bytes.trim_ascii(), b"" | b"null") { b"{}" } else { &bytes[..] };
        let not_right = |error: &dyn std::fmt::Display| Error::Invalid(format!("the body is not right: {error}"));
        let mut reader = serde_json::Deserializer::from_slice(json);
        let body = serde_path_to_error::deserialize(&mut reader).map_err(|error| not_right(&error))?;
        reader.end().map(|()| Self(body)).map_err(|error| not_right(&error))
    }
}
