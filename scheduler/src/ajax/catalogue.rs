//! Every operation of the Ajax API, and which of them a request asks for.

use axum::response::Response;
use futures_util::future::BoxFuture;

use super::call::{Call, Refusal};
use super::params::Params;
use super::{flows, logs, permissions, progress, projects, runs, schedules, site, upload};
use crate::operations::Result;

pub struct Operation {
    pub path: &'static str,
    pub name: &'static str,
    pub(super) named_by: NamedBy,
    pub(super) is_change: bool,
    pub(super) refusal: Refusal,
    pub(super) answer: fn(&Call) -> BoxFuture<'_, Result<Response>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NamedBy {
    /// `ajax=NAME`.
    Ajax,
    /// `action=NAME`, in a POST.
    Action,
    Either,
    /// `NAME=true`, in a GET.
    Flag,
}

const READS: bool = false;
const CHANGES: bool = true;

macro_rules! operations {
    ($($path:literal { $($name:literal $named_by:ident $effect:ident $refusal:ident => $answer:path,)* })*) => {
        &[$($(Operation {
            path: $path,
            name: $name,
            named_by: NamedBy::$named_by,
            is_change: $effect,
            refusal: Refusal::$refusal,
            answer: |call| Box::pin($answer(call)),
        },)*)*]
    };
}

/// All that need a session. Logging in and out, and `/status`, do not.
pub const OPERATIONS: &[Operation] = operations! {
    "/index" {
        "fetchallprojects"                 Ajax   READS   Error  => projects::list_all,
        "fetchuserprojects"                Ajax   READS   Error  => projects::list_of_user,
    }
    "/manager" {
        "create"                           Action CHANGES Status => projects::create,
        "delete"                           Flag   CHANGES Both   => projects::delete,
        "purge"                            Flag   CHANGES Error  => projects::purge,
        "download"                         Flag   READS   Error  => upload::download,
        "upload"                           Either CHANGES Error  => upload::upload,
        "getProjectId"                     Ajax   READS   Error  => projects::id,
        "checkForWritePermission"          Ajax   READS   Error  => projects::may_write,
        "changeDescription"                Ajax   CHANGES Error  => projects::describe,
        "fetchProjectLogs"                 Ajax   READS   Error  => projects::audit_log,
        "getUploadSetting"                 Ajax   READS   Error  => upload::setting,
        "changeUploadSetting"              Ajax   CHANGES Error  => upload::change_setting,
        "getPermissions"                   Ajax   READS   Error  => permissions::of_users,
        "getGroupPermissions"              Ajax   READS   Error  => permissions::of_groups,
        "addPermission"                    Ajax   CHANGES Error  => permissions::add,
        "changePermission"                 Ajax   CHANGES Error  => permissions::change,
        "getProxyUsers"                    Ajax   READS   Error  => permissions::proxy_users,
        "addProxyUser"                     Ajax   CHANGES Error  => permissions::add_proxy_user,
        "removeProxyUser"                  Ajax   CHANGES Error  => permissions::remove_proxy_user,
        "fetchprojectflows"                Ajax   READS   Error  => flows::list,
        "fetchflowgraph"                   Ajax   READS   Error  => flows::graph,
        "fetchflowjobs"                    Ajax   READS   Error  => flows::jobs,
        "fetchflowdetails"                 Ajax   READS   Error  => flows::details,
        "fetchflownodedata"                Ajax   READS   Error  => flows::node,
        "fetchJobInfo"                     Ajax   READS   Error  => flows::job,
        "setJobOverrideProperty"           Ajax   CHANGES Error  => flows::override_job,
        "isFlowLocked"                     Ajax   READS   Error  => flows::is_locked,
        "setFlowLock"                      Ajax   CHANGES Error  => flows::set_lock,
        "fetchFlowExecutions"              Ajax   READS   Error  => runs::list,
        "fetchLastSuccessfulFlowExecution" Ajax   READS   Error  => runs::last_success,
    }
    "/executor" {
        "executeFlow"                      Ajax   CHANGES Error  => runs::start,
        "getRunning"                       Ajax   READS   Error  => runs::unfinished,
        "cancelFlow"                       Ajax   CHANGES Error  => runs::cancel,
        "pauseFlow"                        Ajax   CHANGES Error  => runs::pause,
        "resumeFlow"                       Ajax   CHANGES Error  => runs::resume,
        "retryFailedJobs"                  Ajax   CHANGES Error  => runs::retry_failed,
        "flowInfo"                         Ajax   READS   Error  => runs::info,
        "fetchexecflow"                    Ajax   READS   Error  => progress::whole,
        "fetchexecflowupdate"              Ajax   READS   Error  => progress::update,
        "fetchscheduledflowgraph"          Ajax   READS   Error  => progress::scheduled,
        "fetchExecFlowLogs"                Ajax   READS   Error  => logs::of_run,
        "fetchExecJobLogs"                 Ajax   READS   Error  => logs::of_job,
        "fetchExecJobStats"                Ajax   READS   Error  => logs::job_stats,
        "reloadExecutors"                  Ajax   READS   Both   => site::reload_workers,
        "disableQueueProcessor"            Ajax   CHANGES Both   => site::hold_queue,
        "enableQueueProcessor"             Ajax   CHANGES Both   => site::release_queue,
    }
    "/schedule" {
        "scheduleCronFlow"                 Either CHANGES Both   => schedules::set_cron,
        "scheduleFlow"                     Either CHANGES Both   => schedules::set_period,
        "removeSched"                      Action CHANGES Status => schedules::remove,
        "fetchSchedule"                    Ajax   READS   Error  => schedules::of_flow,
        "fetchSchedules"                   Ajax   READS   Error  => schedules::list,
        "loadFlow"                         Ajax   READS   Error  => schedules::list,
        "setSla"                           Ajax   CHANGES Error  => schedules::set_slas,
        "slaInfo"                          Ajax   READS   Error  => schedules::slas,
    }
};

impl Operation {
    pub(super) fn find(path: &str, params: &Params) -> Option<&'static Self> {
        // One name only, so that a stray flag or action never outranks `ajax`.
        let (ajax, action) = (params.get("ajax"), params.get("action"));
        let is_asked = |operation: &&Self| match (operation.named_by, ajax, action) {
            (NamedBy::Ajax | NamedBy::Either, Some(name), _) => name == operation.name,
            (NamedBy::Action | NamedBy::Either, None, Some(name)) => name == operation.name,
            (NamedBy::Flag, None, None) => {
                params.get(operation.name).is_some_and(|on| !on.eq_ignore_ascii_case("false"))
            }
            _ => false,
        };
        OPERATIONS.iter().filter(|operation| operation.path == path).find(is_asked)
    }
}
