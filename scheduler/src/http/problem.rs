//! Errors, and commands that are still pending, as HTTP answers.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use weir_shared::api::{DIRECTORY_GONE, Problem};

use crate::operations::{Delivery, Error};

impl From<Delivery> for StatusCode {
    fn from(delivery: Delivery) -> Self {
        match delivery {
            Delivery::Done => Self::OK,
            Delivery::Pending => Self::ACCEPTED,
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match &self {
            Self::Unauthorized(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(..) => StatusCode::FORBIDDEN,
            Self::TooManyTries(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::InvalidProject(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::WrongMethod(_) => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Conflict(_) | Self::DirectoryGone(_) => StatusCode::CONFLICT,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let title = status.canonical_reason().unwrap_or_default().into();
        let mut problem = Problem { status: status.as_u16(), title, detail: self.to_string(), ..Problem::default() };
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"))]);
        match self {
            Self::Unauthorized(_) => _ = headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            Self::TooManyTries(seconds) => _ = headers.insert(RETRY_AFTER, seconds.into()),
            Self::InvalidProject(errors) => problem.errors = errors,
            Self::DirectoryGone(_) => problem.code = Some(DIRECTORY_GONE.into()),
            Self::Internal(cause) => tracing::error!("a request failed: {cause:#}"),
            _ => {}
        }
        (status, headers, Json(problem)).into_response()
    }
}
