//! No process outlives its job or its run, and no job's habits hold a run up.

use crate::harness::*;

/// A shell, a child in its group, a daemon in a session of its own, and one that has also shed its environment.
const FAMILY: &str = r#"
echo $$ > "$1/shell.pid"
sleep 1000 & echo $! > "$1/child.pid"
(setsid sh -c 'echo $$ > "$0/daemon.pid"; exec sleep 1000' "$1" &)
setsid env -i /bin/sh -c 'echo $$ > "$0/bare.pid"; exec sleep 1000' "$1" &
wait
"#;

fn family(project: &Project) -> [i32; 4] {
    ["shell", "child", "daemon", "bare"].map(|name| project.pid(name))
}

#[test]
fn ctrl_c_kills_the_jobs_and_all_that_they_started() {
    let project = Project::new().script("a", FAMILY).quick("b a");
    let run = Daemon::start(&mut project.run(&["--json"]));
    let pids = family(&project);
    let result = run.stop(Signal::SIGINT).exits(1).json();
    assert_eq!(pids.map(is_alive), [false; 4]);
    assert_eq!(
        [&result["status"], &result["jobs"]["a"]["status"], &result["jobs"]["b"]["status"]],
        ["KILLED", "KILLED", "CANCELLED"]
    );
}

#[test]
fn jobs_die_with_a_weir_that_is_killed() {
    let project = Project::new().script("a", FAMILY);
    let run = Daemon::start(project.run(&[]).env("TMPDIR", project.outside("")));
    let pids = family(&project);
    run.stop(Signal::SIGKILL);
    wait_until("the job's processes to go", || !pids.into_iter().any(is_alive));
}

#[test]
fn a_job_that_kills_its_guardian_is_lost_and_its_retry_gets_a_new_one() {
    let script = r#"[ -e "$1/child.pid" ] && exit 0; (env -i sleep 1000 & echo $! > "$1/child.pid"); kill -KILL $PPID; sleep 1000"#;
    let project = Project::new().script("a", script).with("retries", "1");
    project.run(&[]).done().exits(0).says("its guardian process was killed");
    assert!(!is_alive(project.pid("child")));
}

#[test]
fn on_a_fleet_a_killed_job_is_gone_by_the_time_it_is_reported_and_its_neighbour_is_not() {
    let (site, project) = (Site::fleet(1), Project::new().script("a", FAMILY).held("neighbour"));
    site.upload(&project);
    let run = site.start(json!({}));
    let pids = family(&project);
    site.cli("kill 1 a").exits(0);
    site.wait_for_job(run, "a", "KILLED");
    assert_eq!(pids.map(is_alive), [false; 4]);
    project.release("1 neighbour 0", 0);
    assert_eq!(site.ends(run, "KILLED")["job_counts"], json!({"SUCCEEDED": 1, "KILLED": 1}));
}

const STUBBORN: &str = r#"trap 'echo got TERM' TERM; echo $$ > "$1/a.pid"; while :; do sleep 0.05; done"#;

#[test]
fn a_job_that_ignores_term_is_killed_after_the_grace_and_then_cleaned_up_after() {
    let project = Project::new().script("a", STUBBORN).with("weir.on.kill", "echo cleaning ${azkaban.job.id}");
    let run = Daemon::start(&mut project.run(&["--kill-grace", "1s"]));
    let pid = project.pid("a");
    run.stop(Signal::SIGTERM).exits(1).says("[a] got TERM").says("[a] cleaning a");
    assert!(!is_alive(pid));
}

#[test]
fn a_second_ctrl_c_does_not_wait_for_the_grace() {
    let project = Project::new().script("a", STUBBORN);
    let mut run = Daemon::start(&mut project.run(&["--kill-grace", "1h"]));
    project.pid("a");
    run.signal(Signal::SIGINT);
    run.heard("got TERM");
    run.stop(Signal::SIGINT).exits(1);
}

#[test]
fn a_timeout_fails_the_attempt_whatever_succeed_on_failure_says() {
    let project = Project::new()
        .command("a", "sleep 1000")
        .with("weir.timeout", "200ms")
        .with("retries", "1")
        .with("job.succeed.on.failure", "true");
    let job = &project.run(&["--json"]).done().exits(1).json()["jobs"]["a"];
    assert_eq!(
        [&job["status"], &job["attempts"], &job["reason"]],
        [&json!("FAILED"), &json!(2), &json!("timed out after 200ms")]
    );
}

#[test]
fn a_background_child_does_not_hold_its_job_up_and_lasts_until_the_run_ends() {
    let project = Project::new()
        .script("a", r#"yes & echo $! > "$1/child.pid""#)
        .script("b a", r#"kill -0 "$(cat "$1/child.pid")""#);
    project.run(&["--json", "--max-log", "1MiB"]).done().exits(0);
    assert!(!is_alive(project.pid("child")));
}

#[test]
fn a_retry_never_meets_what_the_failed_attempt_left() {
    let script = r#"
        if [ -e "$1/daemon.pid" ]; then ! kill -0 "$(cat "$1/daemon.pid")"; exit; fi
        setsid sh -c 'echo $$ > "$0/daemon.pid"; exec sleep 1000' "$1" &
        until [ -s "$1/daemon.pid" ]; do sleep 0.01; done; exit 1"#;
    Project::new().script("a", script).with("retries", "1").run(&[]).done().exits(0);
}

#[test]
fn a_job_that_reads_standard_input_finds_it_empty() {
    let project = Project::new().command("a", "wc -c");
    project.run(&[]).done_with_input("not for the job").exits(0).says("[a] 0\n");
}

#[test]
fn a_job_ended_by_a_signal_fails_and_says_which() {
    let project = Project::new().script("a", "kill -SEGV $$").script("b", "kill -40 $$");
    project.run(&[]).done().exits(1).says("was ended by SIGSEGV").says("was ended by signal 40");
}

#[test]
fn a_script_runs_by_its_execute_bit_with_or_without_a_first_line() {
    let project = Project::new()
        .file("plain", "echo no first line $1\n")
        .command("a", "./plain here")
        .with("env.PATH", "/nowhere")
        .with("command.1", "echo found");
    project.run(&[]).done().exits(1).says("it is not executable");
    std::fs::set_permissions(project.outside("p/plain"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    project.run(&[]).done().exits(0).says("[a] no first line here\n[a] found\n");
}

#[test]
fn the_memory_check_holds_a_job_only_when_it_is_asked_for() {
    let project = Project::new().quick("a");
    let mut run = Daemon::start(&mut project.run(&["--min-free-memory", "100TiB"]));
    run.heard("MiB of memory must be free");
    run.stop(Signal::SIGINT).exits(1);
    assert_eq!(project.starts(), [""; 0]);
    project.run(&["--min-free-memory", "1MiB"]).done().exits(0);
}

#[test]
fn a_job_never_meets_what_another_did_to_its_files() {
    // Each `check` would be handed the files of the job before it, were that safe.
    let check = r#"test ! -s "$JOB_OUTPUT_PROP_FILE" && grep -qx "azkaban.job.id=$JOB_NAME" "$JOB_PROP_FILE" && ! grep -q secret "$JOB_PROP_FILE""#;
    let late_writer = r#"(until [ -e go ]; do sleep 0.01; done; echo '{"late": 1}' >&3; touch written) 3>"$JOB_OUTPUT_PROP_FILE" >/dev/null 2>&1 &"#;
    let project = Project::new()
        .command("long", "true")
        .with("zz", &"secret".repeat(500))
        .script("check1 long", check)
        .script("swap check1", r#"ln -sf "$1/evidence" "$JOB_PROP_FILE""#)
        .script("check2 swap", check)
        .script("linger check2", late_writer)
        .script("check3 linger", &format!("touch go; until [ -e written ]; do sleep 0.01; done; {check}"));
    project.run(&[]).done().exits(0);
    assert_eq!(project.evidence(), [""; 0]);
}

#[test]
fn a_guardian_that_someone_stops_is_set_going_again() {
    Project::new().script("a", "kill -STOP $PPID").run(&[]).done().exits(0);
}
