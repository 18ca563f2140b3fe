//! The REST API, and the commands that only wrap it.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

#[test]
fn the_fixed_names_take_a_zip_to_a_finished_run() {
    let (site, project) = (Site::fleet(1), Project::new().quick("a").held("b a"));
    assert_eq!(site.call("POST", "/api/v1/projects", r#"{"name": "p"}"#).status(), 201);
    assert_eq!(site.call("POST", "/api/v1/projects/p/versions", project.zip()).body()["flows"], json!(["main"]));
    assert_eq!(site.call("POST", "/api/v1/projects/p/flows/main/runs", "").body()["id"], 1);
    site.wait_for_job(1, "b", "RUNNING");
    let run = site.get("runs/1?wait=0.05");
    assert_eq!((&run["status"], &run["job_counts"]), (&json!("RUNNING"), &json!({"SUCCEEDED": 1, "RUNNING": 1})));
    project.release("1 b 0", 0);
    assert_eq!(site.get("runs/1?wait=80")["status"], "SUCCEEDED");

    let events = site.get("runs/1/events");
    let told = events.as_array().unwrap().iter().zip(1..).map(|(event, number)| {
        assert_eq!(event["number"], number);
        format!("{} {}", event["job"].as_str().unwrap_or("run"), event["status"].as_str().unwrap())
    });
    let story =
        "run PREPARING, run RUNNING, a QUEUED, a RUNNING, a SUCCEEDED, b QUEUED, b RUNNING, b SUCCEEDED, run SUCCEEDED";
    assert_eq!(told.collect::<Vec<_>>().join(", "), story);
    wait_until("the run to be counted", || {
        site.call_as(None, "GET", "/metrics", "")
            .body()
            .as_str()
            .unwrap()
            .contains("weir_runs_ended_total{status=\"SUCCEEDED\"} 1")
    });
}

#[test]
fn a_bad_request_gets_a_problem_that_names_its_cause() {
    let mut site = Site::on_shared_services();
    site.add_scheduler(&["--max-archive", "20KB"]);
    site.upload(&Project::new().quick("a"));
    site.start(json!({}));
    let start = "/api/v1/projects/p/flows/main/runs";
    for (method, path, body, status, cause) in [
        ("POST", "/api/v1/projects", r#"{"name": "P"}"#, 409, "already a project"),
        ("POST", "/api/v1/projects", r#"{"name": "../x"}"#, 400, "cannot name a project"),
        ("POST", "/api/v1/projects/p/versions", &"x".repeat(20_001), 413, "limit of 20000 bytes"),
        ("POST", "/api/v1/projects/q/flows/main/runs", "", 404, "no project `q`"),
        ("POST", "/api/v1/projects/p/flows/other/runs", "", 404, "its flows are: main"),
        ("POST", start, "{", 400, "line 1"),
        ("POST", start, r#"{"parameters": {}}"#, 400, "unknown field `parameters`"),
        ("POST", start, r#"{"concurrency": "sometimes"}"#, 400, "`queue`"),
        ("POST", start, r#"{"params": {"useExecutor": "9"}}"#, 400, "worker 9"),
        ("POST", start, "", 409, "run 1 of `main` has not ended"),
        ("GET", "/api/v1/projects/a%00b", "", 400, "NUL"),
        ("GET", "/api/v1/runs/x", "", 400, "`x`"),
        ("GET", "/api/v1/runs/2", "", 404, "no run 2"),
        ("GET", "/api/v1/runs/1?wait=-1", "", 400, "`wait`"),
        ("GET", "/api/v1/runs/1/jobs/b/log", "", 404, "no job `b`"),
        ("GET", "/api/v1/runs/1/jobs/a/log?attempt=4", "", 404, "no attempt 4"),
        ("POST", "/api/v1/runs/1/retry-failed", "", 409, "no failed job"),
        ("POST", start, r#"{"params": {"day": 5}}"#, 400, "params.day"),
        ("PUT", "/api/v1/runs", "", 405, "does not take PUT"),
        ("GET", "/api/v2", "", 404, "nothing at GET /api/v2"),
    ] {
        let answer = site.call(method, path, body);
        assert_eq!(
            (answer.status().as_u16(), answer.headers()["content-type"].to_str().unwrap()),
            (status, "application/problem+json"),
            "{path}"
        );
        assert_has(answer.body()["detail"].as_str().unwrap(), cause);
    }
    let noise: String = (0..20_000).map(|_| uuid::Uuid::new_v4().to_string()).collect();
    site.command(&["upload", &Project::new().quick("a").file("noise", &noise).path()])
        .done()
        .exits(1)
        .complains("limit of 20000 bytes");
}

#[test]
fn a_login_is_saved_privately_and_goes_to_no_other_server() {
    let (site, other) = (Site::fleet(0), Site::fleet(0));
    let at_home = |words: &[&str]| {
        let mut command = weir(words);
        command.env("XDG_CONFIG_HOME", site.folder("config"));
        command
    };
    at_home(&["status", "--url", &site.url]).done().exits(2).complains("weir login");
    at_home(&["login", &site.url]).done_with_input("wrong").exits(2).complains("password is wrong");
    at_home(&["login", &site.url]).done_with_input(PASSWORD).exits(0);
    at_home(&["status"]).done().exits(0).says("No runs yet");
    at_home(&["status", "--url", &other.url]).done().exits(2).complains("not logged in");
    assert_eq!(std::fs::metadata(site.folder("config/weir/login.json")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_log_can_be_followed_while_its_job_runs_and_comes_whole() {
    let script = r#"echo début; until [ -e "$1/go" ]; do sleep 0.02; done; seq 400000"#;
    let (site, project) = (Site::fleet(1), Project::new().script("a", script));
    site.upload(&project);
    site.start(json!({}));
    let mut followers = [&["logs", "1", "a", "--follow"][..], &["logs", "1", "--follow"]]
        .map(|words| Daemon::start(&mut site.command(words)));
    followers.iter_mut().for_each(|follower| _ = follower.heard("début"));
    assert_eq!(site.log(1, "a"), "début\n");
    std::fs::write(project.outside("go"), "").unwrap();
    let whole = "début\n".to_owned() + &(1..=400_000).map(|n| format!("{n}\n")).collect::<String>();
    let [job, run] = followers.map(|follower| follower.wait().exits(0));
    assert!(job.out == whole && site.log(1, "a") == whole);
    run.says("[a] 400000\n==> a SUCCEEDED");
    assert_eq!(site.call("GET", "/api/v1/runs/1/jobs/a/log?offset=-14", "").body(), "399999\n400000\n");
}

#[test]
fn waiting_for_a_failed_run_shows_its_last_lines_and_exits_1() {
    let site = Site::fleet(1);
    site.upload(
        &Project::new().command("a", "sh -c 'echo attempt ${azkaban.job.attempt}; exit 4'").with("retries", "1"),
    );
    site.cli("start p --wait")
        .exits(1)
        .says("a failed 2 times. Its last lines:\n  | attempt 1\n")
        .says("Run 1 of p/main FAILED");
    site.cli("logs 1 a --attempt 0").exits(0).says("attempt 0\n");
    site.cli("logs 1 --events").exits(0).says("a (retry 1) FAILED: the command exited with code 4");
    site.cli("status 1").exits(0).says("a    FAILED  2");
    assert_eq!(site.cli("status --project p --json").json()[0]["id"], 1);
}
