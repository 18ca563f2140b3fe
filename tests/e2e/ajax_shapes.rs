//! The exact answers of the Ajax API.

use crate::harness::ajax::{FORM, MULTIPART, multipart, ok, zip_of};
use crate::harness::*;

const NESTED: [(&str, &str); 5] = [
    ("start.job", "type=command\ncommand=echo <${word}>\nword=é\ndb.password=hidden\n"),
    ("sub.job", "type=flow\nflow.name=inner\ndependencies=start\n"),
    ("main.job", "type=noop\ndependencies=sub,start\nfailure.emails=oncall@example.com\n"),
    ("inner.job", "type=noop\ndependencies=work\n"),
    ("work.job", "type=command\ncommand=test ${azkaban.job.attempt} = 1\nretries=1\n"),
];

/// With every time that is set as 1, so that answers can be compared.
fn timeless(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => items.iter_mut().for_each(|item| *item = timeless(item.take())),
        Value::Object(fields) => fields.values_mut().for_each(|field| *field = timeless(field.take())),
        Value::Number(number) if number.as_i64().is_some_and(|millis| millis > 1_600_000_000_000) => value = json!(1),
        _ => {}
    }
    value
}

#[test]
fn each_client_finds_its_marker_of_an_ended_session() {
    let site = Site::fleet(0);
    let (stranger, admin) = (site.stranger(), site.ajax_as("admin"));
    let text = |method, target, headers, body: &str| {
        let answer = stranger.raw(method, target, headers, body);
        assert_eq!(answer.status(), 200);
        String::from_utf8(answer.into_body()).unwrap()
    };
    assert_eq!(text("GET", "/executor?ajax=getRunning", &[], ""), "{\n  \"error\" : \"session\"\n}");
    for page in
        [text("POST", "/executor?ajax=executeFlow", &[], ""), text("GET", "/manager?delete=true&project=p", &[], "")]
    {
        assert_has(&page, "<!-- /.login -->");
        assert_has(&page, "\n  <script type=\"text/javascript\" src=\"/js/azkaban/view/login.js\"></script>\n");
    }
    assert_eq!(
        text("POST", "/manager", &[("x-requested-with", "XMLHttpRequest")], ""),
        r#"{"status":"error","message":"Invalid Session. Need to re-login","action":"login"}"#
    );
    let upload = String::from_utf8(multipart(&[], b"zip", &[])).unwrap();
    assert_eq!(text("POST", "/manager", &[MULTIPART], &upload), "Login error. Need username and password");
    assert_eq!(text("POST", "/manager", &[FORM], &format!("session.id={}", admin.session)), "");

    let in_query = text("POST", "/?action=login&username=admin&password=x", &[], "");
    assert_eq!(in_query, "Login error. Must pass username and password in request body");
    for (form, error) in [
        ("username=admin&password=wrong", "Incorrect Login. Username/Password not found."),
        ("username=&password=x", "Incorrect Login. Username is empty."),
        ("username=admin&password=", "Incorrect Login. Password is empty."),
        ("username=admin", "Incorrect Login."),
    ] {
        assert_eq!(stranger.post("/schedule", &format!("action=login&{form}")), json!({"error": error}));
    }

    let once = |password| format!("action=create&name=p&description=d&username=admin&password={password}");
    assert_has(&text("POST", "/manager", &[FORM], &once("wrong")), "Login error: Incorrect Login.");
    let created = text("POST", "/manager", &[FORM], &once(PASSWORD));
    assert_eq!(created, r#"{"action":"redirect","path":"manager?project=p","status":"success"}"#);
    assert_eq!(site.sql("SELECT count(*) FROM tokens WHERE kind = 'ajax'"), ["1"]);

    let left = admin.get_raw("/index?logout");
    assert_eq!((left.status().as_u16(), left.headers()["location"].to_str().unwrap()), (302, "/"));
    assert_eq!(admin.get("/index?ajax=fetchallprojects"), json!({"error": "session"}));
}

#[test]
fn projects_are_created_uploaded_listed_and_downloaded() {
    let site = Site::fleet(0);
    let (owner, zip) = (site.ajax_user("owner"), zip_of(&NESTED));
    assert_eq!(owner.upload("p", &zip), (410, json!({"error": "Installation Failed. Project 'p doesn't exist."})));
    assert_eq!(owner.upload("", &zip), (400, json!({"error": "No project name found."})));
    owner.deploy("p", &NESTED);
    for (form, message) in [
        ("name=P&description=d", "Project already exists."),
        ("name=&description=d", "Project name cannot be empty."),
        ("name=q", "Description cannot be empty."),
        ("name=/q&description=d", "Project names must start with a letter,"),
    ] {
        let answer = owner.post("/manager", &format!("action=create&{form}"));
        assert!(answer["status"] == "error" && answer["message"].as_str().unwrap().starts_with(message), "{answer}");
    }

    // The manual names the project after the file, and the Java client its session too.
    let (session, project, operation) = (("session.id", &*owner.session), ("project", "p"), ("ajax", "upload"));
    for (before, after, version) in
        [(&[session, operation][..], &[project][..], "2"), (&[], &[session, operation, project], "3")]
    {
        let answer = ok(owner.raw("POST", "/manager", &[MULTIPART], multipart(before, &zip, after)));
        assert_eq!(
            (&answer["projectId"], &answer["version"], answer.get("error")),
            (&json!("1"), &json!(version), None)
        );
    }
    let by_form =
        owner.raw("POST", "/manager", &[MULTIPART], multipart(&[session, ("action", "upload"), project], &zip, &[]));
    assert_eq!(
        (by_form.status().as_u16(), by_form.headers()["location"].to_str().unwrap()),
        (302, "/manager?project=p")
    );
    let (status, broken) = owner.upload("p", b"no zip");
    assert_eq!((status, &broken["projectId"], &broken["version"]), (500, &json!("1"), &json!("4")));
    let refusal = json!({"error": "Installation Failed. User 'reader' does not have write access."});
    assert_eq!(site.ajax_user("reader").upload("p", &zip), (400, refusal));

    let download = owner.get_raw("/manager?download=true&project=p&version=2");
    let header = |name| download.headers()[name].to_str().unwrap();
    assert_eq!([header("content-type"), header("version"), header("projectId")], ["application/zip", "2", "1"]);
    assert_eq!(download.body(), &zip);
    assert_eq!(owner.get_raw("/manager?download=true&project=p&version=9").status(), 302);

    owner.grant("p", "reader", &["read", "write"]);
    let listed = json!({"projects": [{
        "projectId": 1, "projectName": "p", "createdBy": "owner", "createdTime": 1, "groupPermissions": [],
        "userPermissions": [{"first": "owner", "second": {"types": ["ADMIN"]}}, {"first": "reader", "second": {"types": ["READ", "WRITE"]}}],
    }]});
    assert_eq!(timeless(owner.get("/index?ajax=fetchuserprojects&user=reader")), listed);
    assert_eq!(site.ajax_as("admin").get("/index?ajax=fetchuserprojects"), json!({"projects": []}));
    for (operation, user, held, error) in [
        ("addPermission", "reader", &["read"][..], "User permission already exists."),
        ("addPermission", "nobody", &["read"], "User is invalid."),
        ("changePermission", "admin", &["read"], "Permissions for admin cannot be found."),
    ] {
        assert_eq!(
            owner.set_permissions(operation, "P", user, held),
            json!({"project": "P", "projectId": 1, "error": error})
        );
    }
    assert!(owner.set_permissions("changePermission", "p", "owner", &[])["error"].is_string(), "the last admin went");

    owner.get("/manager?ajax=changeDescription&project=p&description=anew");
    let log = timeless(owner.get("/manager?ajax=fetchProjectLogs&project=p"));
    let rows = log["logData"].as_array().unwrap();
    assert_eq!(
        (&rows[0], rows.last().unwrap()),
        (&json!(["owner", 1, "DESCRIPTION", "anew"]), &json!(["owner", 1, "CREATED", null]))
    );
    assert_eq!(
        timeless(owner.get("/manager?ajax=fetchProjectLogs&project=p&skip=1&size=1"))["logData"],
        json!([rows[1]])
    );
    assert_eq!(
        owner.get("/manager?ajax=getProjectId&project=q"),
        json!({"project": "q", "error": "Project q doesn't exist."})
    );
    assert_eq!(owner.get("/manager?ajax=dance&project=p")["error"], "Cannot execute command dance");
    assert_eq!(
        (owner.get("/history?ajax=fetch"), owner.get("/executor?ajax=dance&project=p")),
        (json!({}), json!({"project": "p"}))
    );
    assert_eq!(owner.get("/manager?action=create&name=q&description=d")["message"], "create takes only POST.");
}

#[test]
fn flows_and_jobs_are_shown_and_edited() {
    let site = Site::fleet(1);
    let admin = site.ajax_as("admin");
    admin.deploy("p", &NESTED);
    let ask = |query: &str| {
        let mut answer = admin.get(&format!("/manager?project=p&ajax={query}"));
        let keys = answer.as_object_mut().unwrap();
        assert_eq!((keys.remove("project"), keys.remove("projectId")), (Some(json!("p")), Some(json!(1))));
        answer
    };
    assert_eq!(ask("fetchprojectflows"), json!({"flows": [{"flowId": "inner"}, {"flowId": "main"}]}));
    let inner = json!([{"id": "inner", "type": "noop", "in": ["work"]}, {"id": "work", "type": "command"}]);
    let graph = json!({"flow": "main", "nodes": [
        {"id": "main", "type": "noop", "in": ["start", "sub"]},
        {"id": "start", "type": "command"},
        {"id": "sub", "type": "flow", "in": ["start"], "flow": "inner", "flowId": "inner", "nodes": inner},
    ]});
    assert_eq!(ask("fetchflowgraph&flow=main"), graph);
    let jobs = json!({"flowId": "main", "isLocked": false, "nodes": [
        {"id": "start", "dependencies": [], "dependents": ["main", "sub"], "level": 0},
        {"id": "sub", "dependencies": ["start"], "dependents": ["main"], "level": 1},
        {"id": "main", "dependencies": ["start", "sub"], "dependents": [], "level": 2},
    ]});
    assert_eq!(ask("fetchflowjobs&flow=main"), jobs);
    assert_eq!(ask("fetchflowdetails&flow=main"), json!({"jobTypes": ["command", "flow", "noop"]}));
    assert_eq!(ask("fetchflownodedata&flow=main&node=sub")["nodes"], inner);
    let uploaded = json!({"type": "command", "command": "echo <${word}>", "word": "é", "db.password": "***"});
    assert_eq!(
        ask("fetchflownodedata&flow=main&node=start"),
        json!({"id": "start", "flow": "main", "type": "command", "props": uploaded})
    );

    let edit = "jobOverride[command]=test ${db.password} = hidden&jobOverride[db.password]=***";
    assert_eq!(ask(&format!("setJobOverrideProperty&flowName=main&jobName=start&{edit}")), json!({}));
    let edited = json!({"type": "command", "command": "test ${db.password} = hidden", "db.password": "***"});
    assert_eq!(
        ask("fetchJobInfo&flowName=main&jobName=start"),
        json!({"jobName": "start", "jobType": "command", "generalParams": uploaded, "overrideParams": edited})
    );
    assert_eq!(ask("fetchLastSuccessfulFlowExecution&flow=main")["success"], "false");
    for _ in 0..3 {
        site.ends(admin.start(""), "SUCCEEDED");
    }
    assert_eq!(site.log(1, "start"), "");
    assert_eq!(
        ask("fetchLastSuccessfulFlowExecution&flow=main"),
        json!({"success": "true", "message": "", "execId": 3})
    );
    let second = json!({
        "execId": 2, "projectId": 1, "flowId": "main", "status": "SUCCEEDED", "submitUser": "admin", "submitTime": 1, "startTime": 1, "endTime": 1,
    });
    assert_eq!(
        timeless(ask("fetchFlowExecutions&flow=main&start=1&length=1")),
        json!({"flow": "main", "total": 3, "from": 1, "length": 1, "executions": [second]})
    );
}

#[test]
fn a_run_is_shown_with_its_attempts_options_and_logs() {
    let site = Site::fleet(1);
    let admin = site.ajax_as("admin");
    admin.deploy("p", &NESTED);
    let options = "disabled=[{\"id\":\"sub\",\"children\":[\"inner\"]}]&failureAction=finishPossible&concurrentOption=pipeline&\
                   pipelineLevel=2&runtimeProperty[ROOT][my.password]=hidden&runtimeProperty[sub:work][k]=v&notifyFailureFirst=False";
    let answer = admin.get(&format!("/executor?ajax=executeFlow&project=p&flow=main&{options}"));
    assert_eq!(
        answer,
        json!({"project": "p", "flow": "main", "execid": 1, "message": "Execution queued successfully with exec id 1"})
    );
    site.ends(1, "SUCCEEDED");

    let mut run = timeless(admin.get("/executor?ajax=fetchexecflow&execid=1"));
    let nodes = run.as_object_mut().unwrap().remove("nodes").unwrap();
    let root = json!({
        "execid": 1, "project": "p", "projectId": 1, "submitUser": "admin", "submitTime": 1, "id": "main", "nestedId": "main",
        "flow": "main", "flowId": "main", "type": null, "status": "SUCCEEDED", "startTime": 1, "endTime": 1, "updateTime": 1, "attempt": 0,
    });
    assert_eq!(run, root);
    let retried = json!({
        "id": "work", "nestedId": "sub:work", "type": "command", "status": "SUCCEEDED", "startTime": 1, "endTime": 1, "updateTime": 1,
        "attempt": 1, "pastAttempts": [{"attempt": 0, "status": "FAILED", "startTime": 1, "endTime": 1}],
    });
    assert_eq!((&nodes[1]["nodes"][0], &nodes[1]["nodes"][1]["status"]), (&retried, &json!("SKIPPED")));
    assert_eq!((&nodes[1]["flowId"], &nodes[1]["in"]), (&json!("inner"), &json!(["start"])));

    let info = json!({
        "successEmails": [], "failureEmails": ["oncall@example.com"], "successEmailsOverride": false, "failureEmailsOverride": false,
        "notifyFailureFirst": false, "notifyFailureLast": false, "failureAction": "finishPossible", "concurrentOptions": "pipeline",
        "pipelineLevel": 2, "pipelineExecution": null, "queueLevel": 0, "flowParam": {"my.password": "***"},
        "runtimeProperties": {"sub:work": {"k": "v"}}, "nodeStatus": {"main": "SUCCEEDED", "start": "SUCCEEDED", "sub": "SUCCEEDED"},
        "disabled": [{"name": "sub", "embeddedFlow": true, "children": [{"name": "inner", "embeddedFlow": false, "children": null}]}],
    });
    assert_eq!(admin.get("/executor?ajax=flowInfo&execid=1"), info);

    let log = |window: &str| admin.get(&format!("/executor?ajax=fetchExecJobLogs&execid=1&jobId=start&{window}"));
    assert_eq!(log("offset=0&length=99"), json!({"data": "&lt;&#233;&gt;\n", "offset": 0, "length": 5}));
    assert_eq!(log("offset=0&length=2"), json!({"data": "&lt;", "offset": 0, "length": 1}));
    assert_eq!(log("offset=2&length=2"), json!({"data": "&gt;", "offset": 3, "length": 1}));
    assert_eq!(log("offset=70&length=9"), json!({"data": "", "offset": 70, "length": 0}));
    let of_run = |offset: u64, length| {
        admin.get(&format!("/executor?ajax=fetchExecFlowLogs&execid=1&offset={offset}&length={length}"))
    };
    let whole = of_run(0, 50_000);
    let windows = (0..whole["length"].as_u64().unwrap()).step_by(100).map(|offset| of_run(offset, 100));
    assert_eq!(whole["data"], windows.map(|window| window["data"].as_str().unwrap().to_owned()).collect::<String>());
    assert_has(whole["data"].as_str().unwrap(), " main INFO - Job sub:work (retry 1) SUCCEEDED\n");

    for (query, error) in [
        ("fetchexecflow&execid=9", "Cannot find execution '9'"),
        ("fetchExecJobLogs&execid=1&jobId=work&offset=0&length=1", "Job work doesn't exist in 1"),
        ("cancelFlow&execid=1", "Execution 1 of flow main isn't running."),
        ("retryFailedJobs&execid=1", "Flow has already finished. Please re-execute."),
    ] {
        assert_eq!(admin.get(&format!("/executor?ajax={query}")), json!({"error": error}));
    }
    assert_eq!(admin.get("/executor?ajax=getRunning&project=p&flow=main"), json!({}));
}

#[test]
fn updates_hold_only_what_has_changed_and_failed_jobs_can_be_retried() {
    let (site, project) = (Site::fleet(1), Project::new().quick("a").held("b a").held("c"));
    let admin = site.ajax_as("admin");
    site.upload(&project);
    let run = admin.start("flowOverride[flow.retry.statuses]=FAILED&flowOverride[flow.max.retries]=1");
    ["b", "c"].into_iter().for_each(|job| site.wait_for_job(run, job, "RUNNING"));
    let since =
        |time: &Value| admin.get(&format!("/executor?ajax=fetchexecflowupdate&execid={run}&lastUpdateTime={time}"));
    let all = since(&json!(-1));
    assert_eq!(all["nodes"].as_array().unwrap().len(), 3);
    assert_eq!(
        timeless(since(&all["updateTime"])),
        json!({"status": "RUNNING", "startTime": 1, "endTime": -1, "updateTime": 1})
    );
    project.release("1 b 0", 1);
    site.wait_for_job(run, "b", "FAILED");
    let changed = json!({
        "id": "main", "flow": "main", "attempt": 0, "status": "FAILED_FINISHING", "startTime": 1, "endTime": -1, "updateTime": 1,
        "nodes": [{"id": "b", "attempt": 0, "status": "FAILED", "startTime": 1, "endTime": 1, "updateTime": 1}],
    });
    assert_eq!(timeless(since(&all["updateTime"])), changed);

    assert_eq!(admin.get("/executor?ajax=retryFailedJobs&execid=1"), json!({}));
    project.release("1 b 1", 1);
    project.release("1 c 0", 0);
    project.wait_for("start 2 b 0");
    let retries = admin.get("/executor?ajax=fetchexecflow&execid=2")["retries"].take();
    let ids = ["rootExecutionID", "parentExecutionID", "childExecutionID", "userDefinedCount"].map(|key| &retries[key]);
    assert_eq!(json!(ids), json!([1, 1, -1, 1]));
}

#[test]
fn only_this_api_caps_a_flows_unfinished_runs() {
    let site = Site::fleet(0);
    let admin = site.ajax_as("admin");
    admin.deploy("p", &NESTED);
    let start =
        |option| admin.get(&format!("/executor?ajax=executeFlow&project=p&flow=main&concurrentOption={option}"));
    let answers: Vec<Value> = std::thread::scope(|scope| {
        let starts: Vec<_> = (0..40).map(|_| scope.spawn(|| start("ignore"))).collect();
        starts.into_iter().map(|start| start.join().unwrap()).collect()
    });
    let refusal = |cause| json!({"project": "p", "flow": "main", "execid": -1, "error": format!("Error submitting flow main. Flow main {cause}")});
    assert_eq!(
        answers.iter().filter(|answer| **answer == refusal("has more than 30 concurrent runs. Skipping")).count(),
        10
    );
    assert_eq!(start("skip"), refusal("is already running. Skipping execution."));
    site.start(json!({"concurrency": "ignore"}));
    assert_eq!(admin.get("/executor?ajax=getRunning&project=p&flow=main"), json!({"execIds": Vec::from_iter(1..=31)}));
}

#[test]
fn a_held_queue_outlives_its_leader() {
    let mut site = Site::fleet(1);
    let admin = site.ajax_as("admin");
    admin.deploy("p", &NESTED);
    assert_eq!(admin.get("/executor?ajax=disableQueueProcessor"), json!({"status": "success"}));
    let run = admin.start("");
    site.waits(run, None, "paused", "queue is held");
    site.stop_server(Signal::SIGKILL);
    site.add_scheduler(&[]);
    site.waits(run, None, "paused", "queue is held");
    assert_eq!(site.run(run)["status"], "PREPARING");
    site.ajax_as("admin").get("/executor?ajax=enableQueueProcessor");
    site.ends(run, "SUCCEEDED");
}

#[test]
fn a_flows_schedule_is_its_oldest() {
    let site = Site::fleet(0);
    let admin = site.ajax_as("admin");
    admin.deploy("p", &NESTED);
    assert_eq!(
        [admin.get("/schedule?ajax=loadFlow"), admin.get("/schedule?ajax=fetchSchedule&projectId=1&flowId=main")],
        [json!({}), json!({})]
    );
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(admin.schedule(""), 1))));
    let second = site.call(
        "POST",
        "/api/v1/projects/p/flows/main/schedules",
        json!({"every": "2h", "start": "2090-01-01"}).to_string(),
    );
    assert_eq!(second.status(), 201);
    let deadline = json!({"cron": "0 0 0 1 1 ? 2090", "options": {"slas": [{"must": "succeed", "by": "07:00"}]}});
    assert_eq!(site.call("PUT", "/api/v1/schedules/1", deadline.to_string()).status(), 200);

    let form = "action=scheduleFlow&projectName=p&projectId=1&flow=main&scheduleDate=01/31/2090&scheduleTime=11,15,pm,PDT&\
                is_recurring=on&period=1M&disabled=[\"start\"]&flowOverride[k]=v&failureAction=cancelImmediately&backExecuteOnce=true";
    assert_eq!(
        admin.post("/schedule", form),
        json!({"status": "success", "scheduleId": 1, "message": "p.main scheduled."})
    );
    let options = json!({
        "concurrentOption": "skip", "failureAction": "CANCEL_ALL", "failureActionOverridden": true, "failureEmails": [],
        "failureEmailsOverridden": false, "successEmails": [], "successEmailsOverridden": false, "notifyOnFirstFailure": true,
        "notifyOnLastFailure": false, "pipelineLevel": null, "pipelineExecutionId": null, "queueLevel": 0, "flowParameters": {"k": "v"},
        "runtimeProperties": {}, "disabledJobs": [{"name": "start", "children": null, "embeddedFlow": false}], "slaOptions": [],
        "mailCreator": "default", "memoryCheck": true,
    });
    let schedule = json!({
        "scheduleId": "1", "submitUser": "admin", "firstSchedTime": "2090-01-31 23:15:00", "nextExecTime": "2090-01-31 23:15:00",
        "period": "1 month(s)", "cronExpression": null, "backExecuteOnce": true, "executionOptions": options,
    });
    assert_eq!(admin.get("/schedule?ajax=fetchSchedule&projectId=1&flowId=main"), json!({"schedule": schedule}));
    assert_eq!(site.get("schedules/1")["definition"]["options"]["slas"][0]["by"], "07:00");
    let other = json!({
        "scheduleId": 2, "projectname": "p", "flowname": "main", "time": 3_786_912_000_000_i64, "cron": null, "period": 7_200_000, "history": false,
    });
    assert_eq!(admin.get("/schedule?ajax=fetchSchedules")["items"][1], other);
    assert!(admin.get("/executor?ajax=flowInfo&project=p&flow=main")["scheduled"].is_i64());
    let graph = admin.get("/executor?ajax=fetchscheduledflowgraph&project=p&flow=main");
    assert_eq!(
        json!([graph["execid"], graph["nodes"][0]["status"], graph["nodes"][1]["status"]]),
        json!([-1, "DISABLED", "READY"])
    );

    site.sql("UPDATE schedules SET next_due = NULL WHERE id = 1");
    assert_eq!(admin.schedule(""), 2, "replacing a spent schedule would leave the flow with two live ones");

    let remove = || admin.post("/schedule", "action=removeSched&scheduleId=1");
    assert_eq!(remove(), json!({"status": "success", "message": "flow main removed from Schedules."}));
    assert_eq!(remove(), json!({"status": "error", "message": "Schedule with ID 1 does not exist"}));

    let triggered = "trigger:\n  schedule: {type: cron, value: '0 0 0 1 1 ? 2090'}\nnodes: [{name: a, type: noop}]\n";
    admin.deploy("q", &[("q.project", "azkaban-flow-version: 2.0"), ("main.flow", triggered)]);
    let refused = admin.post("/schedule", "ajax=scheduleCronFlow&projectName=q&flow=main&cronExpression=0 0 0 ? * *");
    assert_has(refused["message"].as_str().unwrap(), "flow trigger");
    assert_eq!(admin.get("/schedule?ajax=loadFlow")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn a_large_run_is_shown_whole_and_its_log_reads_to_the_end() {
    const JOBS: usize = 3_000;
    let site = Site::fleet(0);
    let admin = site.ajax_as("admin");
    let nodes: String = (0..JOBS).map(|number| format!("- {{name: j{number}, type: noop}}\n")).collect();
    admin.deploy("p", &[("p.project", "azkaban-flow-version: 2.0"), ("main.flow", &format!("nodes:\n{nodes}"))]);
    site.wait_for_job(admin.start(""), "j0", "QUEUED");
    admin.get("/executor?ajax=cancelFlow&execid=1");
    site.ends(1, "KILLED");
    for target in [
        "/manager?ajax=fetchflowgraph&project=p&flow=main",
        "/manager?ajax=fetchflowjobs&project=p&flow=main",
        "/executor?ajax=fetchexecflow&execid=1",
        "/executor?ajax=fetchexecflowupdate&execid=1&lastUpdateTime=0",
    ] {
        assert_eq!(admin.get(target)["nodes"].as_array().unwrap().len(), JOBS, "{target}");
    }
    let mut log = String::new();
    wait_until("the log's end", || {
        let window = admin.get(&format!("/executor?ajax=fetchExecFlowLogs&execid=1&offset={}&length=99999", log.len()));
        log.push_str(window["data"].as_str().unwrap());
        window["length"] == 0
    });
    assert_eq!([log.lines().count().to_string()], site.sql("SELECT count(*) FROM events")[..]);
}
