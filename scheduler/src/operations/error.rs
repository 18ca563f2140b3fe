//! Why an operation did nothing.

use weir_shared::access::Permission;
use weir_shared::project::Diagnostic;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthorized(&'static str),
    /// With the permission that would allow it.
    #[error("{1}")]
    Forbidden(Permission, String),
    /// With the seconds to wait.
    #[error("too many wrong passwords have come from this address; try again in {0} s")]
    TooManyTries(u64),

    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    #[error("the project has errors, so the live version stays as it was")]
    InvalidProject(Vec<Diagnostic>),
    #[error("{0}")]
    WrongMethod(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    DirectoryGone(String),
    #[error("the database cannot be reached; try again shortly")]
    Unavailable(#[source] anyhow::Error),
    #[error("something went wrong; the scheduler's log has the cause")]
    Internal(#[source] anyhow::Error),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
        match (&error, &*code) {
            (_, "22021" | "22P05") => Self::Invalid("text cannot hold a NUL character".into()),
            (_, "22008") => Self::Invalid("a time is too far in the past".into()),
            // By class: the connection, resources, and an operator's action such as a shutdown.
            (_, code) if ["08", "53", "57"].iter().any(|class| code.starts_with(class)) => {
                Self::Unavailable(error.into())
            }
            (sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut, _) => Self::Unavailable(error.into()),
            _ => Self::Internal(error.into()),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Internal(error.into())
    }
}
