//! Alerts, the webhooks that receive them, and the records of their delivery.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::RunId;
use crate::status::Status;

/// An enum that has the same names in JSON, in the database and on the command line.
macro_rules! named {
    ($item:item) => {
        #[derive(
            Clone,
            Copy,
            Debug,
            PartialEq,
            Eq,
            Serialize,
            Deserialize,
            ToSchema,
            strum::Display,
            strum::EnumString,
            strum::VariantNames,
        )]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        $item
    };
}

named! {
    pub enum AlertKind {
        /// A job has failed, and its run has yet to end.
        FirstFailure,
        /// A run ended in any status but SUCCEEDED.
        Failure,
        Success,
        Sla,
        /// A firing was missed, or its run could not be made.
        Firing,
        /// A job's properties were changed.
        Edit,
    }
}

named! {
    pub enum WebhookFormat {
        /// The alert as JSON.
        Generic,
        Slack,
    }
}

named! {
    pub enum Channel {
        Mail,
        Webhook,
        Callback,
    }
}

named! {
    pub enum DeliveryState {
        Pending,
        Delivered,
        /// It was refused or given up, and is tried again only on request.
        Failed,
    }
}

/// What people are told. It is also the body of a generic webhook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alert {
    /// The same at every try, and for every recipient.
    pub id: String,
    pub kind: AlertKind,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub title: String,
    /// What happened, in lines of plain text.
    pub message: String,
    pub project: String,
    pub flow: String,
    #[schema(value_type = String, format = DateTime)]
    pub logical_time: Timestamp,
    pub zone: String,
    pub run: Option<AlertRun>,
    /// The first few, in the order in which they failed.
    pub failed_jobs: Vec<FailedJob>,
    pub link: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AlertRun {
    pub id: RunId,
    pub status: Status,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FailedJob {
    /// The nested id, `outer:inner`.
    pub id: String,
    pub status: Status,
    pub attempt: u32,
    pub reason: Option<String>,
    /// The last lines of its log.
    pub log: String,
    pub link: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub url: String,
    /// With none, it hears of every project.
    pub project: Option<String>,
    /// The default is `generic`.
    pub format: Option<WebhookFormat>,
    /// The default is `failure`, `sla` and `firing`.
    #[serde(default)]
    pub on: Vec<AlertKind>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WebhookView {
    pub id: i32,
    pub project: Option<String>,
    /// Only the scheme, host and port of its URL: the rest is often a secret.
    pub origin: String,
    pub format: WebhookFormat,
    pub on: Vec<AlertKind>,
    pub created_by: String,
    /// What its requests are signed with. Shown only when it is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

/// One message to one recipient.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeliveryView {
    pub id: i64,
    pub channel: Channel,
    pub project: Option<String>,
    pub run: Option<RunId>,
    /// A mail address, or the scheme, host and port of a URL.
    pub recipient: String,
    pub subject: String,
    pub state: DeliveryState,
    pub tries: i32,
    /// What came of the last try.
    pub detail: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub tried_at: Option<Timestamp>,
    /// When it is tried next, while it is pending.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub due_at: Option<Timestamp>,
}
