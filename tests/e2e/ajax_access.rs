//! Who may use each operation of the Ajax API.

use std::collections::BTreeSet;

use weir_scheduler::AJAX_OPERATIONS;

use crate::harness::ajax::{Ajax, FORM, MULTIPART, body_of, multipart, zip_of};
use crate::harness::*;

const FILES: [(&str, &str); 1] = [("main.job", "type=noop\n")];
/// Beside the five permissions of a project.
const LOGIN: &str = "login";
const SITE: &str = "site";
const ALL_FLAGS: &str = "permissions[admin]=false&permissions[read]=true&permissions[write]=false&\
                         permissions[execute]=false&permissions[schedule]=false";

/// The operation, what it needs, its parameters, and a text that its answer has only if it was allowed. In the
/// parameters `P`, `PID`, `RUN` and `SID` stand for a project of the caller's own, its id, its run and its schedule.
/// An empty text means an answer with no error. They are tried in this order.
const WALK: &[(&str, &str, &str, &str)] = &[
    ("fetchallprojects", "read", "", "projectName"),
    ("fetchuserprojects", "read", "user=admin", "projectName"),
    ("download", "read", "download=true&project=P", "main.job"),
    ("getProjectId", LOGIN, "project=P", ""),
    ("checkForWritePermission", "write", "project=P", ":true"),
    ("changeDescription", "write", "project=P&description=new", ""),
    ("fetchProjectLogs", "read", "project=P", "logData"),
    ("getUploadSetting", "read", "project=P", ""),
    ("changeUploadSetting", SITE, "project=P&adhocUpload=true", ""),
    ("getPermissions", "read", "project=P", "username"),
    ("getGroupPermissions", "read", "project=P", "permissions"),
    ("addPermission", "admin", "project=P&name=analysts&group=true&FLAGS", ""),
    ("changePermission", "admin", "project=P&name=analysts&group=true&FLAGS", ""),
    ("getProxyUsers", "read", "project=P", "proxyUsers"),
    ("addProxyUser", "admin", "project=P&name=USER", ""),
    ("removeProxyUser", "admin", "project=P&name=USER", ""),
    ("fetchprojectflows", "read", "project=P", "flowId"),
    ("fetchflowgraph", "read", "project=P&flow=main", "nodes"),
    ("fetchflowjobs", "read", "project=P&flow=main", "nodes"),
    ("fetchflowdetails", "read", "project=P&flow=main", "jobTypes"),
    ("fetchflownodedata", "read", "project=P&flow=main&node=main", "props"),
    ("fetchJobInfo", "read", "project=P&flowName=main&jobName=main", "generalParams"),
    ("setJobOverrideProperty", "write", "project=P&flowName=main&jobName=main&jobOverride[a]=b", ""),
    ("upload", "write", "", "version"),
    ("isFlowLocked", "read", "project=P&flowName=main", "isLocked"),
    ("setFlowLock", "admin", "project=P&flowName=main&isLocked=false", "isLocked"),
    ("fetchFlowExecutions", "read", "project=P&flow=main&start=0&length=1", "execId"),
    ("fetchLastSuccessfulFlowExecution", "read", "project=P&flow=main", "success"),
    ("getRunning", "execute", "project=P&flow=main", "execIds"),
    ("flowInfo", "read", "project=P&flow=main", "scheduled"),
    ("flowInfo", "read", "execid=RUN", "flowParam"),
    ("fetchexecflow", "read", "execid=RUN", "nodes"),
    ("fetchexecflowupdate", "read", "execid=RUN&lastUpdateTime=-1", "nodes"),
    ("fetchscheduledflowgraph", "execute", "project=P&flow=main", "nodes"),
    ("fetchExecFlowLogs", "read", "execid=RUN&offset=0&length=99", "data"),
    ("fetchExecJobLogs", "read", "execid=RUN&jobId=main&offset=0&length=99", "data"),
    ("fetchExecJobStats", "read", "execid=RUN&jobid=main", "jobStats"),
    ("pauseFlow", "execute", "execid=RUN", ""),
    ("resumeFlow", "execute", "execid=RUN", ""),
    ("retryFailedJobs", "execute", "execid=RUN", "no failed job"),
    ("cancelFlow", "execute", "execid=RUN", ""),
    ("executeFlow", "execute", "project=P&flow=main&disabled=[\"main\"]", "queued successfully"),
    ("reloadExecutors", SITE, "", "success"),
    ("disableQueueProcessor", SITE, "", "success"),
    ("enableQueueProcessor", SITE, "", "success"),
    ("fetchSchedule", "read", "projectId=PID&flowId=main", "scheduleId"),
    ("fetchSchedules", "read", "", "scheduleId"),
    ("loadFlow", "read", "", "scheduleId"),
    ("scheduleCronFlow", "schedule", "projectName=P&flow=main&cronExpression=0+0+0+1+1+?+2090", "scheduleId"),
    ("scheduleFlow", "schedule", "projectId=PID&flow=main&scheduleDate=1/1/2090&scheduleTime=1,0,am,UTC", "scheduleId"),
    ("setSla", "schedule", "scheduleId=SID&settings[0]=,FINISH,1:00,true,false", ""),
    ("slaInfo", "read", "scheduleId=SID", "allJobNames"),
    ("removeSched", "schedule", "action=removeSched&scheduleId=SID", "success"),
    ("delete", "admin", "delete=true&project=P", "successfully deleted"),
    ("purge", "admin", "purge=true&project=P", ":true"),
    ("create", LOGIN, "action=create&name=P-new&description=d", "success"),
];

fn send(caller: &Ajax, name: &str, project: &str, params: &str) -> String {
    let path = AJAX_OPERATIONS.iter().find(|operation| operation.name == name).unwrap().path;
    let session = &*caller.session;
    let answer = if name == "upload" {
        let fields = [("session.id", session), ("ajax", name), ("project", project)];
        caller.raw("POST", path, &[MULTIPART], multipart(&fields, &zip_of(&FILES), &[]))
    } else if params.starts_with("action=") {
        caller.raw("POST", path, &[FORM], format!("{params}&session.id={session}"))
    } else if params.starts_with(name) {
        caller.get_raw(&format!("{path}?{params}"))
    } else {
        caller.get_raw(&format!("{path}?ajax={name}&{}", params.replace('+', " ")))
    };
    body_of(&answer).to_string()
}

#[test]
fn every_ajax_operation_asks_for_its_permission_and_no_other() {
    let served: BTreeSet<&str> = AJAX_OPERATIONS.iter().map(|operation| operation.name).collect();
    assert_eq!(served, WALK.iter().map(|(name, ..)| *name).collect(), "the walk and the server know other operations");

    // With no worker, a run stays unfinished.
    let site = Site::fleet(0);
    let admin = site.ajax_as("admin");
    let mut wrong = Vec::new();
    for held in ["stranger", LOGIN, "read", "write", "execute", "schedule", "admin", SITE] {
        let (project, user) = (format!("of-{held}"), format!("has-{held}"));
        let id = admin.deploy(&project, &FILES);
        let run =
            admin.get(&format!("/executor?ajax=executeFlow&project={project}&flow=main"))["execid"].as_i64().unwrap();
        site.wait_for_job(run, "main", "QUEUED");
        let form = format!("ajax=scheduleCronFlow&projectName={project}&flow=main&cronExpression=0 0 0 1 1 ? 2091");
        let schedule = admin.post("/schedule", &form)["scheduleId"].to_string();
        let caller = match held {
            "stranger" => Ajax { session: "made-up".into(), ..site.stranger() },
            SITE => admin.clone(),
            _ => site.ajax_user(&user),
        };
        if !["stranger", LOGIN, SITE].contains(&held) {
            admin.grant(&project, &user, &[held]);
        }
        let changes = || site.sql("SELECT count(*) FROM audit");
        for &(name, needed, params, sign) in WALK {
            let words = [
                ("=PID", id.to_string()),
                ("=P", project.clone()),
                ("=RUN", run.to_string()),
                ("=SID", schedule.clone()),
                ("=USER", user.clone()),
            ];
            let params = words.iter().fold(params.replace("FLAGS", ALL_FLAGS), |params, (word, value)| {
                params.replace(word, &format!("={value}"))
            });
            if name == "delete" {
                wait_until("its runs to end", || {
                    admin.get(&format!("/executor?ajax=cancelFlow&execid={run}"));
                    admin.get(&format!("/executor?ajax=getRunning&project={project}&flow=main")) == json!({})
                });
            }
            let should_allow = held != "stranger"
                && (needed == LOGIN || held == needed || held == SITE || held == "admin" && needed != SITE);
            if name == "purge" && !should_allow {
                admin.get(&format!("/manager?delete=true&project={project}"));
            }
            let before = changes();
            let answer = send(&caller, name, &project, &params);
            let asks_to_log_in = [r#"{"error":"session"}"#, "<!-- /.login -->", "Login error."]
                .iter()
                .any(|marker| answer.contains(marker));
            let is_allowed =
                !asks_to_log_in && if sign.is_empty() { !answer.contains("\"error\"") } else { answer.contains(sign) };
            if is_allowed != should_allow
                || asks_to_log_in != (held == "stranger")
                || !should_allow && changes() != before
            {
                wrong.push(format!("{name} with {held}: {answer:.300}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
