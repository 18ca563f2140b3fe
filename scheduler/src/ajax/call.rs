//! A request whose sender is known, and the forms of its answer.

use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Map, Value, json};
use weir_shared::access::Permission;
use weir_shared::api::RunView;
use weir_shared::ids::RunId;

use super::multipart::Zip;
use super::params::Params;
use super::wire::{Layout, json_response, json_text};
use crate::operations::{Error, Operations, Result, User};
use crate::store::projects::ProjectRow;

pub struct Call {
    pub operations: Arc<Operations>,
    pub user: User,
    pub params: Params,
    pub headers: HeaderMap,
    pub zip: Mutex<Option<Zip>>,
    /// The keys that its answer has, whatever the outcome.
    pub echo: Map<String, Value>,
}

/// Which keys say that an operation failed. Clients test for different ones.
#[derive(Clone, Copy)]
pub enum Refusal {
    Error,
    Status,
    Both,
}

impl Refusal {
    pub fn of(self, error: Error) -> Value {
        let text = describe(error);
        match self {
            Self::Error => json!({"error": text}),
            Self::Status => json!({"status": "error", "message": text}),
            Self::Both => json!({"status": "error", "message": text, "error": text}),
        }
    }
}

pub fn describe(error: Error) -> String {
    if let Error::Internal(cause) = &error {
        tracing::error!("a request failed: {cause:#}");
    }
    error.to_string()
}

pub fn respond(body: &impl Serialize, layout: Layout) -> Response {
    json_text(body, layout).map_or_else(|error| Error::Internal(error.into()).into_response(), json_response)
}

/// Puts Azkaban's words, which scripts match, in place of Weir's.
pub trait Reword<T> {
    fn if_missing(self, words: impl FnOnce() -> String) -> Result<T>;
    fn if_forbidden(self, words: impl FnOnce() -> String) -> Result<T>;
}

impl<T> Reword<T> for Result<T> {
    fn if_missing(self, words: impl FnOnce() -> String) -> Self {
        self.map_err(|error| if let Error::NotFound(_) = error { Error::NotFound(words()) } else { error })
    }

    fn if_forbidden(self, words: impl FnOnce() -> String) -> Self {
        self.map_err(
            |error| if let Error::Forbidden(needed, _) = error { Error::Forbidden(needed, words()) } else { error },
        )
    }
}

impl Call {
    pub fn answer(&self, body: impl Serialize) -> Result<Response> {
        #[derive(Serialize)]
        struct Answer<'a, T> {
            #[serde(flatten)]
            echo: &'a Map<String, Value>,
            #[serde(flatten)]
            body: T,
        }
        Ok(respond(&Answer { echo: &self.echo, body }, Layout::Indented))
    }

    pub fn done(&self) -> Result<Response> {
        self.answer(Map::new())
    }

    /// The one that `project` names, with the refusals of `/manager`.
    pub async fn project(&self, needed: Permission) -> Result<ProjectRow> {
        let name = self.params.required("project")?;
        let found = self.operations.project_for(&self.user, name, needed).await;
        found.if_missing(|| no_project(name)).if_forbidden(|| format!("Permission denied. Need {needed} access."))
    }

    /// The one that `execid` names. A refusal names its project only to those who may read that.
    pub async fn run(&self, needed: Permission) -> Result<RunView> {
        let id = RunId(self.params.number("execid")?);
        let found = self.operations.run_for(&self.user, id, needed).await;
        if let Err(Error::Forbidden(..)) = found {
            let seen = self.operations.run_for(&self.user, id, Permission::Read).await;
            let project = seen.map_or_else(|_| format!("the project of execution {id}"), |run| run.project);
            return found.if_forbidden(|| self.lacks(needed, &project));
        }
        found.if_missing(|| format!("Cannot find execution '{id}'"))
    }

    pub fn lacks(&self, needed: Permission, project: &str) -> String {
        format!("User '{}' doesn't have {needed} permissions on {project}", self.user.name)
    }
}

pub fn no_project(name: &str) -> String {
    format!("Project {name} doesn't exist.")
}
