//! Azkaban's holes and bugs, which the Ajax API must not have, and its limits.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use crate::harness::ajax::{Ajax, BOUNDARY, FORM, MULTIPART, body_of, fields, file_header, multipart, ok, zip_of};
use crate::harness::*;

const FILES: [(&str, &str); 1] = [("main.job", "type=command\ncommand=false\nfailure.emails=team@example.com\n")];

/// With the project `p`, whose only admin is the user `owner`.
fn deployed(workers: usize) -> (Site, Ajax) {
    let site = Site::fleet(workers);
    let owner = site.ajax_user("owner");
    owner.deploy("p", &FILES);
    (site, owner)
}

fn cookie(ajax: &Ajax) -> String {
    format!("azkaban.browser.session.id={}", ajax.session)
}

#[track_caller]
fn assert_error(answer: &Value, wanted: &str) {
    assert_has(answer["error"].as_str().unwrap_or_else(|| panic!("no error in {answer}")), wanted);
}

#[test]
fn another_sites_page_cannot_change_anything_with_the_cookie() {
    let (mut site, owner) = deployed(0);
    let (cookie, start) = (cookie(&owner), "/executor?ajax=executeFlow&project=p&flow=main&concurrentOption=ignore");
    let with = |target: &str, header| owner.raw("GET", target, &[("cookie", &cookie), header], "");
    for foreign in [
        ("origin", "http://elsewhere.example"),
        ("origin", "null"),
        ("referer", "http://elsewhere.example/page"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("sec-fetch-site", "none"),
    ] {
        for target in [start, "/manager?delete=true&project=p"] {
            assert_eq!(ok(with(target, foreign)), json!({"error": "CSRF validation failed."}));
        }
        let upload = multipart(&[("ajax", "upload"), ("project", "p")], &zip_of(&FILES), &[]);
        assert_error(&ok(owner.raw("POST", "/manager", &[("cookie", &cookie), foreign, MULTIPART], upload)), "CSRF");
        assert!(!with("/?logout", foreign).headers().contains_key("set-cookie"));
        assert!(ok(with("/manager?ajax=fetchprojectflows&project=p", foreign))["flows"].is_array());
    }
    assert_eq!((site.get("runs"), &site.get("projects/p")["version"]), (json!([]), &json!(1)));
    assert_eq!(ok(with(start, ("origin", &site.url)))["execid"], 1);
    assert_eq!(ok(with(start, ("sec-fetch-site", "same-origin")))["execid"], 2);
    assert_eq!(
        ok(with(&format!("{start}&session.id={}", owner.session), ("sec-fetch-site", "cross-site")))["execid"],
        3
    );

    // A browser's session never changes anything on a GET, under either name.
    site.sql("UPDATE tokens SET kind = 'browser' WHERE kind = 'ajax'");
    let both = format!("{cookie}; weir.session={}", owner.session);
    assert_eq!(ok(owner.raw("GET", start, &[("cookie", &both)], "")), json!({"error": "session"}));

    site.add_scheduler(&["--public-url", "https://weir.example"]);
    let log_in = |header| {
        site.stranger().raw("POST", "/", &[FORM, header], format!("action=login&username=owner&password={PASSWORD}"))
    };
    let answer = log_in(("accept", "*/*"));
    let id = body_of(&answer)["session.id"].as_str().unwrap().to_owned();
    assert_eq!(
        answer.headers()["set-cookie"],
        format!("azkaban.browser.session.id={id}; Path=/; HttpOnly; SameSite=Strict; Secure")
    );
    assert!(!log_in(("sec-fetch-site", "cross-site")).headers().contains_key("set-cookie"));
}

#[test]
fn there_is_no_default_account_and_only_wrong_passwords_are_slowed() {
    let (site, owner) = deployed(0);
    // A forwarded address is believed only from a trusted proxy, so it does not start the count afresh.
    let log_in = |user: &str, password: &str, number: u32| {
        let form = format!("action=login&username={user}&password={password}");
        ok(owner.raw("POST", "/", &[FORM, ("x-forwarded-for", &format!("192.0.2.{number}"))], form))
    };
    ["azkaban", "metrics"].into_iter().for_each(|stock| assert_error(&log_in(stock, stock, 0), "Incorrect Login."));
    (0..10).for_each(|number| assert_eq!(log_in("owner", PASSWORD, number)["status"], "success"));
    assert_eq!(owner.get("/manager?ajax=getProjectId&project=p")["projectId"], 1);
    let slowed = (0..12)
        .map(|number| log_in("owner", "wrong", number))
        .position(|answer| answer.to_string().contains("too many"));
    assert!(slowed.is_some_and(|at| at >= 5), "{slowed:?}");
    assert_eq!(site.ajax_as("admin").get("/manager?ajax=getProjectId&project=p")["projectId"], 1);
}

#[test]
fn an_upload_cannot_leave_its_folder_build_objects_or_inject_markup() {
    let (site, owner) = deployed(0);
    let flow = |text: &str| zip_of(&[("p.project", "azkaban-flow-version: 2.0"), ("main.flow", text)]);
    let level = |depth: usize| format!("  a{depth}: &a{depth} [{}]\n", format!("*a{},", depth - 1).repeat(9));
    let aliases = format!("config:\n  a0: &a0 [x]\n{}nodes: *a12\n", (1..=12).map(level).collect::<String>());
    for zip in [
        zip_of(&[FILES[0], ("../p-sibling/x", "")]),
        zip_of(&[FILES[0], ("/absolute", "")]),
        flow("nodes: !!javax.script.ScriptEngineManager [!!java.net.URLClassLoader [[]]]"),
        flow(&aliases),
        zip_of(&[("a.job", "type=noop\ndependencies=<script>doesn't exist.")]),
    ] {
        let (status, answer) = owner.upload("p", &zip);
        let error = answer["error"].as_str().unwrap();
        assert!(status == 500 && !error.replace("<br>", "").contains('<') && error.ends_with("<br>"), "{answer}");
    }
    assert_eq!(site.get("projects/p")["version"], 1);
    assert_error(&owner.upload("<i>", &zip_of(&FILES)).1, "'&lt;i&gt; doesn't");
    let (status, warned) = owner.upload("p", &zip_of(&[("main.job", "type=<b>\n")]));
    assert_eq!(status, 200);
    assert_has(warned["warn"].as_str().unwrap(), "&lt;b&gt;");

    let failed = owner.get_raw("/manager?download=true&project=<i>%0d%0aSet-Cookie: a=b;");
    let cookies: Vec<_> =
        failed.headers().get_all("set-cookie").iter().map(|cookie| cookie.to_str().unwrap()).collect();
    assert!(matches!(cookies[..], [only] if !only.contains('<')) && failed.headers()["location"] == "/", "{cookies:?}");
    let echoed = owner.get_raw("/manager?ajax=getProjectId&project=<i>");
    assert_eq!(
        [&echoed.headers()["content-type"], &echoed.headers()["x-content-type-options"]],
        ["application/json", "nosniff"]
    );
}

#[test]
fn a_schedule_is_of_the_project_that_was_checked_and_others_cannot_see_or_end_it() {
    let (site, owner) = deployed(0);
    let other = site.ajax_user("other");
    other.deploy("q", &FILES);
    let schedule = owner.schedule("flowOverride[k]=private");
    let period =
        "ajax=scheduleFlow&projectName=p&projectId=2&flow=main&scheduleDate=01/01/2090&scheduleTime=1,0,am,UTC";
    assert_eq!(other.post("/schedule", period)["message"], "q.main scheduled.");
    other.get("/manager?ajax=setFlowLock&project=q&flowName=main&isLocked=true");
    assert_eq!(other.post("/schedule", period)["message"], "Flow main in project q is locked.");
    assert_eq!(other.get_raw(&format!("/triggers?ajax=expireTrigger&triggerId={schedule}")).status(), 404);
    assert_eq!(site.get(&format!("schedules/{schedule}"))["next_due"], "2090-01-01T05:30:00Z");

    let run = owner.start("");
    for target in [
        "/index?ajax=fetchallprojects".into(),
        "/index?ajax=fetchuserprojects&user=owner".into(),
        "/schedule?ajax=fetchSchedules".into(),
        "/schedule?ajax=fetchSchedule&projectId=1&flowId=main".into(),
        format!("/executor?ajax=fetchexecflow&execid={run}"),
    ] {
        let shows_it =
            |user: &Ajax| ["\"p\"", "private", " on p"].iter().any(|sign| user.get(&target).to_string().contains(sign));
        assert!(shows_it(&owner) && !shows_it(&other), "{target}");
    }
}

#[test]
fn the_status_tells_strangers_only_whether_the_site_is_up() {
    let (site, owner) = deployed(1);
    let blank = json!({
        "version": "", "pid": "", "installationPath": "", "usedMemory": 0, "xmx": 0, "isDatabaseUp": true,
        "executorStatusMap": {"1": {"id": 1, "host": "", "port": 0, "isActive": true}},
    });
    assert_eq!([ok(site.stranger().raw("GET", "/status", &[], "")), owner.get("/status?")], [blank.clone(), blank]);
    let full = site.ajax_as("admin").get("/status?");
    assert_eq!(full["pid"], site.schedulers[0].pid().to_string());
    assert_eq!(full["executorStatusMap"]["1"]["host"], site.get("workers")[0]["name"]);
    assert_eq!(owner.raw("HEAD", "/status", &[], "").status(), 200);
    ["/jmx?", "/stats?"].into_iter().for_each(|path| assert_eq!(owner.get_raw(path).status(), 404));
}

#[test]
fn a_session_outlives_its_server_follows_its_users_rights_and_is_never_written_down() {
    let (mut site, owner) = deployed(0);
    let mut reader = site.ajax_user("reader");
    let flows = "/manager?ajax=fetchprojectflows&project=p";
    assert_eq!(
        reader.get(flows),
        json!({"project": "p", "projectId": 1, "error": "Permission denied. Need READ access."})
    );
    owner.grant("p", "reader", &["read"]);
    let stopped = site.stop_server(Signal::SIGKILL);
    site.add_scheduler(&[]);
    reader.url.clone_from(&site.url);
    assert!(reader.get(flows)["flows"].is_array());
    let stored = site.sql("SELECT tokens::text FROM tokens UNION ALL SELECT audit::text FROM audit").concat();
    assert!(!(stopped.err + &stopped.out + &stored).contains(&reader.session));

    // A stale cookie does not hide the parameter, nor a stale parameter the cookie.
    let stale = Ajax { session: "stale".into(), ..reader.clone() };
    for (parameter, in_cookie) in [(&reader, &stale), (&stale, &reader)] {
        let target = format!("{flows}&session.id={}", parameter.session);
        assert!(ok(reader.raw("GET", &target, &[("cookie", &cookie(in_cookie))], ""))["flows"].is_array());
    }
    site.call("PATCH", "/api/v1/users/reader", json!({"is_disabled": true}).to_string());
    assert_eq!(reader.get(flows), json!({"error": "session"}));
}

#[test]
fn reserved_parameters_are_dropped_at_every_level_and_proxy_users_are_guarded() {
    let (site, owner) = deployed(0);
    let options = "concurrentOption=ignore&runtimeProperty[ROOT][flowPriority]=9&runtimeProperty[ROOT][k]=v&\
                   runtimeProperty[main][azkaban.job.id]=x&runtimeProperty[main][azkaban.flow.submituser]=admin&runtimeProperty[main][j]=w";
    let of_run = |run: i64| site.get(&format!("runs/{run}/options"));
    let of_schedule = site.get(&format!("schedules/{}", owner.schedule(options)))["definition"]["options"].take();
    for kept in [of_run(owner.start(options)), of_schedule] {
        assert_eq!((&kept["params"], &kept["job_params"]), (&json!({"k": "v"}), &json!({"main": {"j": "w"}})));
    }
    assert_eq!(of_run(owner.start("concurrentOption=ignore&flowOverride[useExecutor]=7"))["params"], json!({}));
    assert_eq!(of_run(site.ajax_as("admin").start(options))["params"]["flowPriority"], "9");

    let proxy = |query: &str| owner.get(&format!("/manager?project=p&ajax={query}"));
    assert_eq!(proxy("addProxyUser&name=etl")["error"], "User owner has no permission to add etl as proxy user.");
    site.call("PATCH", "/api/v1/users/owner", json!({"proxy_users": ["etl", "hive"]}).to_string());
    std::thread::scope(|scope| {
        ["etl", "hive", "owner"]
            .map(|name| scope.spawn(move || proxy(&format!("addProxyUser&name={name}"))))
            .map(|adding| adding.join().unwrap())
    });
    proxy("removeProxyUser&name=hive");
    let mut left: Vec<String> = serde_json::from_value(proxy("getProxyUsers")["proxyUsers"].take()).unwrap();
    left.sort();
    assert_eq!(left, ["etl", "owner"]);
}

#[test]
fn parameters_cannot_make_a_job_give_a_secret_away() {
    let (site, owner) = deployed(0);
    assert_eq!(
        owner.upload("p", &zip_of(&[("main.job", "type=command\ncommand=${tool} ${weir.secret.KEY}\n")])).0,
        200
    );
    let operator = site.ajax_user("operator");
    owner.grant("p", "operator", &["execute", "schedule"]);
    for (path, form) in [
        ("/executor", "ajax=executeFlow&project=p"),
        ("/schedule", "ajax=scheduleCronFlow&projectName=p&cronExpression=0 0 0 1 1 ? 2090"),
    ] {
        assert_error(&operator.post(path, &format!("{form}&flow=main&flowOverride[tool]=rev")), "uses secrets");
        assert_eq!(operator.post(path, &format!("{form}&flow=main")).get("error"), None);
    }
}

#[test]
fn absurd_lengths_are_clamped() {
    let (site, project) = (Site::fleet(1), Project::new().script("a", "yes | head -c 3000000"));
    let (admin, huge) = (site.ajax_as("admin"), "99999999999999999999");
    site.upload(&project);
    site.ends(admin.start(""), "SUCCEEDED");
    let read = |offset: u64| {
        admin.get(&format!("/executor?ajax=fetchExecJobLogs&execid=1&jobId=a&offset={offset}&length={huge}"))
    };
    let mut offset = 0;
    wait_until("the whole log", || {
        let window = read(offset);
        let length = window["length"].as_u64().unwrap();
        assert!(length <= 1 << 20 && window["data"].as_str().unwrap().len() as u64 == length);
        offset += length;
        offset == 3_000_000
    });
    assert_eq!(read(u64::MAX)["length"], 0);
    assert_eq!(
        admin.get(&format!("/executor?ajax=fetchExecFlowLogs&execid=1&offset={}&length={huge}", u64::MAX))["length"],
        0
    );

    site.sql("INSERT INTO audit (actor, project_id, kind, message) SELECT 'admin', 1, 'DESCRIPTION', '' FROM generate_series(1, 2000)");
    assert_eq!(
        admin.get(&format!("/manager?ajax=fetchProjectLogs&project=p&size={huge}"))["logData"]
            .as_array()
            .unwrap()
            .len(),
        1_000
    );
    let runs = |start| {
        admin.get(&format!("/manager?ajax=fetchFlowExecutions&project=p&flow=main&start={start}&length={huge}"))
    };
    assert_eq!([runs("0"), runs(huge)].map(|page| page["executions"].as_array().unwrap().len()), [1, 0]);
}

#[test]
fn bad_input_gets_an_error_and_never_a_crash() {
    let (site, owner) = deployed(0);
    let (run, admin) = (owner.start(""), site.ajax_as("admin"));
    let log = format!("/executor?ajax=fetchExecJobLogs&execid={run}&jobId=main");
    assert_eq!(owner.get(&format!("{log}&offset=0&length=9")), json!({"data": "", "offset": 0, "length": 0}));
    assert_error(&owner.get(&format!("{log}&length=9")), "Missing required parameter 'offset'.");
    assert_error(&owner.get(&format!("{log}&offset=-1&length=9")), "'offset' is not a whole number");
    assert_error(&owner.get("/manager?ajax=fetchflowjobs&project=p&flow=absent"), "Flow absent not found in project p");

    // Each parameter of each operation in turn is left out, or is nonsense.
    owner.schedule("");
    let sound = "project=p&projectName=p&projectId=1&flow=main&flowId=main&flowName=main&node=main&jobName=main&jobId=main&jobid=main&\
                 execid=1&scheduleId=1&name=owner&user=owner&description=d&offset=0&length=1&start=0&size=1&attempt=0&lastUpdateTime=0&\
                 cronExpression=0 0 0 1 1 ? 2090&scheduleDate=1/1/2090&scheduleTime=1,0,am,UTC&is_recurring=on&period=1d&\
                 endSchedTime=4000000000000&disabled=[]&jobOverride[a]=b&settings[0]=,FINISH,1:00,true,true&isLocked=false&\
                 flowOverride[a]=b&slaEmails=a@b&concurrentOption=skip";
    let sound: Vec<&str> = sound.split('&').collect();
    let operations = weir_scheduler::AJAX_OPERATIONS.iter().filter(|operation| operation.name != "upload");
    let trials = operations.flat_map(|operation| (0..sound.len()).map(move |at| (operation, at)));
    let kinds = ["", "=%00", "=-9223372036854775808", "=4294967295", "=%ff<"];
    for ((operation, at), nonsense) in trials.zip(kinds.into_iter().cycle()) {
        let name = sound[at].split('=').next().unwrap();
        let broken = if nonsense.is_empty() { String::new() } else { format!("{name}{nonsense}") };
        let query = [&sound[..at], &[&*broken], &sound[at + 1..]].concat().join("&");
        let answer = admin.get(&format!("{}?ajax={}&{query}", operation.path, operation.name));
        assert!(
            answer.is_object() && answer["error"] != "session" && !answer.to_string().contains("went wrong"),
            "{} with {broken}: {answer}",
            operation.name
        );
    }
}

#[test]
fn what_did_not_happen_never_looks_like_success() {
    let (site, owner) = deployed(1);
    site.ends(owner.start(""), "FAILED");
    let ended = "Execution 1 of flow main isn't running.";
    assert_eq!(owner.get("/executor?ajax=resumeFlow&execid=1"), json!({"resume": ended, "error": ended}));

    let period = "ajax=scheduleFlow&projectId=1&flow=main&scheduleTime=1,0,am,UTC";
    for (form, error) in [
        (format!("{period}&scheduleDate=01/01/2090&is_recurring=on&period=1x"), "Invalid schedule period"),
        (format!("{period}&scheduleDate=01/01/2090&disabled=a"), "Error parsing flow options"),
        (format!("{period}&scheduleDate=02/30/2090"), "Invalid date and/or time '02/30/2090 1,0,am,UTC'"),
        (format!("{period}&scheduleDate=01/01/2001"), "never fire"),
        ("ajax=scheduleCronFlow&projectName=p&flow=main".into(), "cronExpression"),
        (
            "ajax=scheduleCronFlow&projectName=p&flow=main&cronExpression=0 0 0 30 2 ?".into(),
            "can not be parsed to quartz cron.",
        ),
        (
            "ajax=scheduleCronFlow&projectName=p&flow=x&cronExpression=0 0 0 ? * *".into(),
            "Flow x cannot be found in project p",
        ),
    ] {
        let answer = owner.post("/schedule", &form);
        assert_error(&answer, error);
        assert_eq!(answer, json!({"status": "error", "error": answer["error"], "message": answer["error"]}));
    }
    assert_eq!(site.get("schedules"), json!([]));

    let lock =
        owner.get("/manager?ajax=setFlowLock&project=p&flowName=main&isLocked=true&flowLockErrorMessage=not today");
    assert_eq!(
        lock,
        json!({"project": "p", "projectId": 1, "flowId": "main", "isLocked": true, "flowLockErrorMessage": "not today"})
    );
    let refused = owner.get("/executor?ajax=executeFlow&project=p&flow=main");
    assert_eq!((&refused["execid"], &refused["message"]), (&json!(-1), &json!("Flow main for project p is locked.")));
    assert_error(&refused, "not today");
    assert_error(
        &site.ajax_user("other").get("/manager?delete=true&project=p"),
        "Permission denied. Need ADMIN access.",
    );
}

#[test]
fn overriding_addresses_replaces_the_flows_own() {
    let (mut site, mail) = (Site::on_shared_services(), Receiver::smtp());
    site.add_scheduler(&["--smtp-url", &mail.url, "--mail-from", "weir@example.com"]);
    site.add_worker(&[]);
    let admin = site.ajax_as("admin");
    admin.deploy("p", &FILES);
    let given = "notifyFailureFirst=false&failureEmails=oncall@example.com; Oncall@example.com";
    site.ends(admin.start(&format!("{given}&failureEmailsOverride=true")), "FAILED");
    mail.wait_for(1);
    site.ends(admin.start(given), "FAILED");
    let recipients: Vec<String> = mail.wait_for(2).into_iter().map(|mail| mail.recipient).collect();
    assert_eq!(recipients, ["oncall@example.com", "team@example.com"]);
    assert_eq!(site.sql("SELECT count(*) FROM deliveries"), ["2"]);
}

#[test]
fn sla_rules_can_be_sent_back_and_cleared() {
    let (site, owner) = deployed(0);
    owner.schedule("");
    let (set, info) = (
        |rules: &str| owner.post("/schedule", &format!("ajax=setSla&scheduleId=1&{rules}")),
        || owner.get("/schedule?ajax=slaInfo&scheduleId=1"),
    );
    assert_eq!(
        set("settings[0]=main,SUCCEED,1:30,true,true&slaAlerters[email][recipients]=oncall@example.com"),
        json!({})
    );
    let stored = json!({
        "settings": [{"id": "main", "rule": "SUCCESS", "duration": "90m", "actions": ["EMAIL", "KILL"]}], "allJobNames": ["main"],
        "slaEmails": ["oncall@example.com"], "slaAlerters": {"email": {"recipients": ["oncall@example.com"]}},
    });
    for (rules, error) in [
        ("settings[0]=,SUCCES,1:30,true,true", "SUCCESS or FINISH"),
        ("settings[0]=mane,FINISH,1:30,true,true", "no job `mane`"),
        ("", "No SLA rules"),
    ] {
        assert_error(&set(rules), error);
        assert_eq!(info(), stored);
    }
    assert_eq!(set("settings[0]="), json!({}));
    assert_eq!(info(), json!({"allJobNames": ["main"], "slaEmails": ["team@example.com"]}));
    assert_eq!(site.get("schedules/1")["definition"]["options"]["slas"], json!([]));
}

/// Sends a body that starts with `first` and then repeats `again` until there is an answer, which it returns.
fn endless(
    site: &Site,
    header: (&str, &str),
    length: Option<u64>,
    first: &str,
    again: &[u8],
    pause: Duration,
) -> String {
    let mut stream = TcpStream::connect(site.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    let framing = length.map_or("transfer-encoding: chunked".into(), |length| format!("content-length: {length}"));
    write!(stream, "POST /manager HTTP/1.1\r\nhost: weir\r\n{}: {}\r\n{framing}\r\n\r\n", header.0, header.1).unwrap();
    let chunk = |bytes: &[u8]| match length {
        None if !bytes.is_empty() => [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat(),
        _ => bytes.to_vec(),
    };
    let (first, again) = (chunk(first.as_bytes()), chunk(again));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut next = &first;
            while (&stream).write_all(next).is_ok() && !again.is_empty() {
                std::thread::sleep(pause);
                next = &again;
            }
        });
        let mut answer = BufReader::new(&stream);
        let head: Vec<String> =
            (&mut answer).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let body = std::io::read_to_string(answer.take(length.unwrap_or(0)));
        let _ = stream.shutdown(Shutdown::Both);
        format!("{:?} {}", head.first(), body.unwrap())
    })
}

#[test]
fn oversized_and_endless_bodies_are_refused_in_bounded_memory() {
    let (site, owner) = deployed(0);
    let peak_kib = || -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", site.schedulers[0].pid())).unwrap();
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok()).unwrap()
    };
    let (before, filler) = (peak_kib(), vec![b'x'; 1 << 20]);
    let named = |session: &str, project| {
        fields(&[("session.id", session), ("ajax", "upload"), ("project", project)]) + &file_header()
    };
    let (part, field) = (fields(&[("a", "b")]), fields(&[("a", "")]).trim_end().to_owned() + "\r\n\r\n");
    for (header, length, first, again, refusal) in [
        (FORM, Some(u64::MAX / 4), "", &[][..], "a form may be at most 10485760 bytes"),
        (FORM, None, "", &filler, "a form may be at most 10485760 bytes"),
        (MULTIPART, Some(u64::MAX / 4), "", &[], "larger than the limit"),
        (MULTIPART, None, "", &filler, "a boundary or a part's headers are missing"),
        (MULTIPART, None, &format!("--{BOUNDARY}\r\nheader: "), &filler, "a boundary or a part's headers are missing"),
        (MULTIPART, None, &field, &filler, "a field other than `file` may be at most"),
        (MULTIPART, None, "", part.as_bytes(), "at most 64 parts"),
        (
            MULTIPART,
            None,
            &file_header(),
            &filler,
            "a zip that comes before `session.id` may be at most 134217728 bytes",
        ),
        (MULTIPART, None, &named("stale", "p"), &filler, "Login error. Need username and password"),
        (MULTIPART, None, &named(&owner.session, "absent"), &filler, "410 Gone"),
        (("content-type", "multipart/form-data"), None, "", &filler, "malformed"),
    ] {
        assert_has(&endless(&site, header, length, first, again, Duration::ZERO), refusal);
    }
    assert_error(&owner.post("/manager", &"a&".repeat(100_000)), "at most 10000 parameters");
    let cut = multipart(&[("session.id", &owner.session), ("ajax", "upload"), ("project", "p")], &zip_of(&FILES), &[]);
    assert_error(&body_of(&owner.raw("POST", "/manager", &[MULTIPART], &cut[..cut.len() - 20])), "malformed");
    assert!(peak_kib() - before < 32 << 10, "the peak rose from {before} to {} KiB", peak_kib());
    assert_eq!(site.get("projects/p")["version"], 1);
}

#[test]
fn slow_senders_are_cut_off_and_users_have_the_sites_limit() {
    let mut site = Site::on_shared_services();
    site.add_scheduler(&["--max-archive", "1MiB"]);
    let (site, admin) = (&site, site.ajax_as("admin"));
    admin.deploy("p", &FILES);
    let known = fields(&[("session.id", &admin.session), ("ajax", "upload")]);
    let (streamed, spooled) = (known.clone() + &fields(&[("project", "p")]) + &file_header(), known + &file_header());
    for first in [&streamed, &spooled] {
        assert_has(&endless(site, MULTIPART, None, first, &[0; 1 << 16], Duration::ZERO), "413 Payload Too Large");
    }
    std::thread::scope(|scope| {
        for (header, first, again) in
            [(FORM, "a=", "x"), (MULTIPART, "", ""), (MULTIPART, &file_header(), "x"), (MULTIPART, &streamed, "x")]
        {
            let first = first.to_owned();
            scope.spawn(move || {
                assert_has(
                    &endless(site, header, None, &first, again.as_bytes(), Duration::from_millis(200)),
                    "too slowly",
                )
            });
        }
        assert_eq!(admin.upload("p", &zip_of(&FILES)).1["version"], "2");
    });
}
