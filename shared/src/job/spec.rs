//! All that a worker is told about one attempt.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ids::AttemptId;
use crate::properties::Properties;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    pub id: AttemptId,
    pub project: Arc<str>,
    /// The flow that directly holds the job, which may be an embedded one.
    pub flow: String,
    /// The nested id, `outer:inner`.
    pub job: String,
    pub job_type: Arc<str>,
    /// Where its commands start, relative to the project's root.
    pub directory: Arc<str>,
    pub submitted_by: Arc<str>,
    /// The run's logical time, which is "now" in `$()`.
    pub time: Timestamp,
    /// The run's time zone, by its IANA name.
    pub zone: Arc<str>,
    /// Site-wide properties, which lie beneath a job type's defaults.
    pub site: Arc<Properties>,
    /// Every layer above the job type's defaults, merged and not yet resolved. The worker adds the built-in
    /// properties that depend on its own paths.
    pub properties: Properties,
    /// Lines for the top of the attempt's log.
    pub notes: Vec<String>,
}
