//! Listing, creating, describing and deleting projects.

use axum::response::Response;
use serde_json::{Value, json};
use weir_shared::access::{AuditEntry, AuditFilter, Grant, Holder, Permission};
use weir_shared::project::{NewProject, ProjectView};

use super::call::{Call, Refusal, Reword, describe as in_words, no_project, respond};
use super::wire::Layout;
use crate::operations::{Error, Result};

async fn list(call: &Call, is_wanted: impl Fn(&[Grant]) -> bool) -> Result<Response> {
    let entry = |(project, grants): (ProjectView, Vec<Grant>)| {
        let of = |holder| -> Vec<Value> {
            let held = grants.iter().filter(|grant| grant.holder == holder);
            held.map(|grant| json!({"first": grant.name, "second": {"types": grant.permissions}})).collect()
        };
        json!({
            "projectId": project.id,
            "projectName": project.name,
            "createdBy": project.changed_by,
            "createdTime": project.created_at.as_millisecond(),
            "userPermissions": of(Holder::User),
            "groupPermissions": of(Holder::Group),
        })
    };
    let projects = call.operations.projects_with_grants(&call.user).await?.into_iter();
    call.answer(json!({"projects": projects.filter(|(_, grants)| is_wanted(grants)).map(entry).collect::<Vec<_>>()}))
}

pub async fn list_all(call: &Call) -> Result<Response> {
    list(call, |_| true).await
}

pub async fn list_of_user(call: &Call) -> Result<Response> {
    let name = call.params.filled("user").unwrap_or(&call.user.name);
    let is_theirs =
        |grant: &Grant| grant.holder == Holder::User && grant.name == name && grant.permissions.allow(Permission::Read);
    list(call, |grants| grants.iter().any(is_theirs)).await
}

pub async fn create(call: &Call) -> Result<Response> {
    let create = async {
        let filled = |name, label| {
            call.params.filled(name).map(Into::into).ok_or_else(|| Error::Invalid(format!("{label} cannot be empty.")))
        };
        let new =
            NewProject { name: filled("name", "Project name")?, description: filled("description", "Description")? };
        call.operations.create_project(&call.user, &new).await.map_err(|error| match error {
            Error::Conflict(_) => Error::Conflict("Project already exists.".into()),
            Error::Invalid(cause) if cause.starts_with(&format!("{:?}", new.name)) => {
                Error::Invalid(format!("Project names must start with a letter, or a digit. {cause}"))
            }
            other => other,
        })
    };
    let created =
        |project: ProjectView| json!({"status": "success", "action": "redirect", "path": page(&project.name)});
    Ok(respond(&create.await.map_or_else(|error| Refusal::Status.of(error), created), Layout::Compact))
}

pub fn page(project: &str) -> String {
    format!("manager?project={}", url::form_urlencoded::byte_serialize(project.as_bytes()).collect::<String>())
}

/// Azkaban redirects to a page with the message. This answer meets what each client looks for there.
pub async fn delete(call: &Call) -> Result<Response> {
    call.operations.delete_project(&call.user, &call.project(Permission::Admin).await?.name).await?;
    let name = call.params.required("project")?;
    let message = format!("Project '{name}' was successfully deleted and associated schedules are removed.");
    call.answer(json!({"status": "success", "message": message}))
}

pub async fn purge(call: &Call) -> Result<Response> {
    let purge = async {
        let purged = call.operations.purge_project(&call.user, call.params.required("project")?).await;
        purged.if_forbidden(|| "Permission denied. Need ADMIN access.".into())
    };
    call.answer(match purge.await {
        Ok(()) => json!({"success": true}),
        Err(error) => json!({"success": false, "error": in_words(error)}),
    })
}

/// The id is among the keys that every answer of `/manager` has.
pub async fn id(call: &Call) -> Result<Response> {
    call.done()
}

pub async fn may_write(call: &Call) -> Result<Response> {
    let name = call.params.required("project")?;
    let id = call.operations.project_id(&call.user, name).await.if_missing(|| no_project(name))?;
    call.answer(json!({"hasWritePermission": call.user.may(Permission::Write, id)}))
}

pub async fn describe(call: &Call) -> Result<Response> {
    let project = call.project(Permission::Write).await?;
    call.operations.set_description(&call.user, &project.name, call.params.required("description")?).await?;
    call.done()
}

pub async fn audit_log(call: &Call) -> Result<Response> {
    let project = Some(call.project(Permission::Read).await?.name);
    let limit = Some(call.params.optional_count("size")?.unwrap_or(1_000));
    let (filter, skip) =
        (AuditFilter { project, limit, ..AuditFilter::default() }, call.params.optional_count("skip")?);
    let row = |entry: AuditEntry| {
        json!([entry.user, entry.at.as_millisecond(), entry.kind, Some(entry.message).filter(|text| !text.is_empty())])
    };
    let entries = call.operations.audit_log(&call.user, &filter, skip.unwrap_or(0)).await?;
    let rows: Vec<Value> = entries.into_iter().map(row).collect();
    call.answer(json!({"columns": ["user", "time", "type", "message"], "logData": rows}))
}
