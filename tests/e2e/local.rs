//! `weir run`, as a person or a script meets it.

use std::process::{Command, Stdio};

use crate::harness::*;

#[test]
fn a_pipe_gets_plain_prefixed_lines_and_the_failed_jobs_last_lines() {
    let project =
        Project::new().script("a", "printf 'one\\ntwo'").script("b a", "seq 100; echo broken >&2; exit 3").quick("c b");
    let done = project
        .run(&[])
        .done()
        .exits(1)
        .says("[a] one\n[a] two\n==> a SUCCEEDED")
        .says("==> c CANCELLED: `b` did not succeed");
    let (_, summary) = done.out.split_once("b failed. Its last lines:\n").unwrap();
    assert!(summary.starts_with("  | 88\n") && !done.out.contains('\x1b'), "{summary}");
    assert_has(summary, "  | broken\n  | weir: the command exited with code 3\n\nmain FAILED");
}

#[test]
fn a_terminal_gets_a_live_line_that_names_the_running_jobs() {
    let project = Project::new().quick("a").held("b a");
    let line = format!("stty cols 100 rows 30; exec {} run {}", env!("CARGO_BIN_EXE_weir"), project.path());
    let terminal = Daemon::start(
        Command::new("script").args(["-qefc", &line, "/dev/null"]).env("TERM", "xterm").stdin(Stdio::piped()),
    );
    wait_until("the live line", || terminal.out().contains("1/2 jobs") && terminal.out().contains("running: b"));
    project.release("1 b 0", 0);
    terminal.wait().exits(0).says("SUCCEEDED");
}

#[test]
fn output_shows_while_its_job_still_runs() {
    let project = Project::new().held("a");
    let mut run = Daemon::start(&mut project.run(&[]));
    run.heard("[a] a is at work");
    project.release("1 a 0", 0);
    run.wait().exits(0);
}

#[test]
fn with_several_flows_it_lists_them_and_exits_2() {
    let project = Project::new().quick("a").file("other.flow", "nodes: [{name: x, type: noop}]");
    project.run(&[]).done().exits(2).complains("its flows are: main, other");
    project.run(&["--flow", "nope"]).done().exits(2).complains("no flow `nope`");
    project.run(&["--flow", "other"]).done().exits(0);
    assert_eq!(project.starts(), [""; 0]);
}

#[test]
fn slots_bound_how_many_jobs_run_at_once() {
    let project = Project::new().quick("a").quick("b").quick("c");
    project.run(&["--slots", "1"]).done().exits(0);
    assert_eq!(
        project.evidence(),
        ["start 1 a 0", "end 1 a 0", "start 1 b 0", "end 1 b 0", "start 1 c 0", "end 1 c 0"]
    );
}

#[test]
fn the_run_goes_on_when_its_reader_goes_away() {
    let project = Project::new().script("a", "seq 200000").quick("b a");
    let line = format!("{} run {} | head -n 1", env!("CARGO_BIN_EXE_weir"), project.path());
    Command::new("sh").args(["-c", &line]).done().exits(0);
    assert_eq!(project.starts(), ["1 b 0"]);
}

#[test]
fn commands_on_standard_input_steer_the_run() {
    let project = Project::new().held("slow").held("a").command("b a", "false").command("c b", "false");
    let mut run = Daemon::start(project.run(&["--interactive"]).stdin(Stdio::piped()));
    project.release("1 a 0", 1);
    run.heard("c CANCELLED");
    ["pause", "retry", "edit b command=echo was edited", "mark-done c by hand", "kill nobody"]
        .iter()
        .for_each(|line| run.type_line(line));
    run.heard("no job `nobody`");
    assert_eq!(project.starts().len(), 2);
    run.type_line("resume");
    project.release("1 a 1", 0);
    project.release("1 slow 0", 0);
    run.wait().exits(0).says("[b] was edited").says("c SKIPPED: marked done by");
}

#[test]
fn the_temporary_copy_is_removed_even_if_a_job_made_it_read_only() {
    let project = Project::new().script("a", "mkdir -p deep/er; touch deep/er/file; chmod -R a-w deep");
    let temporary = scratch();
    project.run(&[]).env("TMPDIR", temporary.path()).done().exits(0);
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_kept_folder_must_be_weirs_own() {
    let project = Project::new().quick("a");
    std::fs::create_dir_all(project.outside("mine/run")).unwrap();
    project.run(&["--dir", project.outside("mine").to_str().unwrap()]).done().exits(2).complains("holds other files");
    project.run(&["--dir", &format!("{}/out", project.path())]).done().exits(2).complains("overlaps");
    let kept = format!("--dir={}", project.outside("kept").display());
    project.run(&[&kept]).done().exits(0);
    project.run(&[&kept]).done().exits(2).complains("--overwrite removes it");
    project.run(&[&kept, "--overwrite"]).done().exits(0);
    assert!(project.outside("mine/run").exists() && !project.outside("p/out").exists());
}

#[test]
fn a_flow_that_asks_for_it_is_retried_as_a_new_run() {
    let project = Project::new()
        .config("param.override.flow.retry.statuses", "FAILED")
        .quick("a")
        .command("b a", "test ${azkaban.flow.executionsource} = retry");
    project.run(&[]).done().exits(0);
    assert_eq!(project.starts(), ["1 a 0", "2 a 0"]);
}
