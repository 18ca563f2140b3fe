//! Projects, their versions, flows and jobs, as the REST API has them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Diagnostic;
use crate::access::{Permission, Permissions};
use crate::properties::Values;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewProject {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub description: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProjectView {
    /// A project that takes a deleted one's name has another id.
    pub id: i32,
    pub name: String,
    pub description: String,
    /// The version that new runs use. Absent before the first upload.
    pub version: Option<i32>,
    pub flows: Vec<String>,
    /// The accounts that its jobs may name in `user.to.proxy`.
    pub proxy_users: Vec<String>,
    /// Each with the message of whoever locked it.
    pub locked_flows: BTreeMap<String, String>,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// Who made the live version, or else the project.
    pub changed_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub changed_at: Timestamp,
    /// The caller's.
    #[schema(value_type = Vec<Permission>)]
    pub permissions: Permissions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ProjectFilter {
    /// Part of the name, of the description or of a flow's name, in any case.
    pub search: Option<String>,
    /// The name of the last project already seen, for the next page.
    pub after: Option<String>,
    /// 1,000 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// The answer to a change of the live version.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Uploaded {
    pub project: String,
    pub project_id: i32,
    pub version: i32,
    pub flows: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct VersionView {
    pub version: i32,
    pub is_live: bool,
    /// Set if it was made by editing jobs: the upload that it started from, whose zip it has.
    pub edit_of: Option<i32>,
    pub uploaded_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub uploaded_at: Timestamp,
    /// Of its zip.
    pub bytes: u64,
    pub sha256: String,
    pub flows: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rollback {
    /// The default is the one that the live version replaced.
    pub version: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FlowView {
    pub project: String,
    pub name: String,
    pub version: i32,
    /// The message of whoever locked it.
    pub lock: Option<String>,
    /// Jobs and embedded flows. Parents come before their children.
    pub jobs: Vec<FlowJob>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FlowJob {
    /// The nested id, `outer:inner`.
    pub id: String,
    #[serde(rename = "type")]
    pub job_type: String,
    pub depends_on: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobDefinition {
    #[serde(flatten)]
    pub job: FlowJob,
    pub version: i32,
    /// The jobs that depend on it.
    pub dependents: Vec<String>,
    /// All that it gets from the project and the site, as written. Values that look like passwords are masked.
    pub properties: Vec<PropertyView>,
    /// Its own properties as they were uploaded, if they have been edited since.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub uploaded: Option<Values>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PropertyView {
    pub key: String,
    pub value: String,
    /// `FILE:LINE`, `edited`, `site` or `default parameter`.
    pub source: String,
    /// The job sets it itself, so an edit can change it.
    pub is_own: bool,
}

/// Changes a job's own properties. Its type and its place in the flow stay as they were uploaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JobOverride {
    /// What `set` and `unset` are applied to.
    pub base: OverrideBase,
    /// A value that is sent back masked stays as it is.
    #[schema(value_type = BTreeMap<String, String>)]
    pub set: Values,
    pub unset: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OverrideBase {
    #[default]
    Live,
    /// Earlier edits are dropped.
    Uploaded,
    /// `set` becomes the whole of the job's own properties.
    Nothing,
}
