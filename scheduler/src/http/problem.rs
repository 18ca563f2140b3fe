//! Errors, and commands that are still pending, as HTTP answers.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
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
        match self {
            Self::InvalidProject(errors) => problem.errors = errors,
            Self::DirectoryGone(_) => problem.code = Some(DIRECTORY_GONE.into()),
            Self::Internal(cause) => tracing::error!("a request failed: {cause:#}"),
            _ => {}
        }
        let mut response = (status, [(CONTENT_TYPE, "application/problem+json")], Json(problem)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
