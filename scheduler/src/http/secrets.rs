//! A project's secrets, which can be written and never read.

use axum::Json;
use weir_shared::api::Problem;
use weir_shared::secret::{NewSecret, SecretView};

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path};
use crate::operations::Result;

/// List the names of a project's secrets, with who set each and when.
#[utoipa::path(get, path = "/api/v1/projects/{project}/secrets", params(("project" = String, Path)),
    responses((status = 200, body = Vec<SecretView>)))]
pub async fn list_secrets(
    operations: State,
    user: Caller,
    Path(project): Path<String>,
) -> Result<Json<Vec<SecretView>>> {
    operations.secrets(&user, &project).await.map(Json)
}

/// Add or change a secret. Attempts that start from now on get this value.
#[utoipa::path(put, path = "/api/v1/projects/{project}/secrets/{name}",
    params(("project" = String, Path), ("name" = String, Path)), request_body = NewSecret,
    responses((status = 200, body = SecretView),
        (status = 409, description = "The scheduler has no key, or the project has too many secrets", body = Problem)))]
pub async fn set_secret(
    operations: State,
    user: Caller,
    Path((project, name)): Path<(String, String)>,
    Body(new): Body<NewSecret>,
) -> Result<Json<SecretView>> {
    operations.set_secret(&user, &project, &name, &new.value).await.map(Json)
}

/// Remove a secret. Jobs that name it fail from now on.
#[utoipa::path(delete, path = "/api/v1/projects/{project}/secrets/{name}",
    params(("project" = String, Path), ("name" = String, Path)), responses((status = 200, body = SecretView)))]
pub async fn remove_secret(
    operations: State,
    user: Caller,
    Path((project, name)): Path<(String, String)>,
) -> Result<Json<SecretView>> {
    operations.remove_secret(&user, &project, &name).await.map(Json)
}
