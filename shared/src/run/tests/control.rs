//! Commands on a live run.

use super::*;

#[test]
fn a_pause_lets_running_jobs_finish_and_queues_nothing() {
    let mut run = Scenario::new("{job: a}, {job: b, after: [a]}");
    run.start_all();
    run.ask(Command::Pause).unwrap();
    run.succeed("a");
    assert_eq!((run.status("b"), run.run_status()), (Ready, Paused));
    run.run = run.restored();
    run.ask(Command::Resume).unwrap();
    assert_eq!(run.start_all(), ["b"]);
    run.ask(Command::Pause).unwrap();
    run.fail("b");
    assert_eq!(run.run_status(), Paused);
    run.ask(Command::Resume).unwrap();
    assert_eq!(run.run_status(), Failed);
}

#[test]
fn a_cancel_kills_what_runs_retries_nothing_and_cancels_even_clean_up_jobs() {
    let nodes =
        "{job: a, config: {retries: 3}}, {job: b}, {job: c, after: [a], condition: all_done}, {job: d, after: [a]}";
    let options = RunOptions { disabled: vec!["d".into()], ..Default::default() };
    let mut run = Scenario::of(plan("flow.num.job.threads: 1", nodes), options, Site::default());
    run.start_all();
    run.ask(Command::Cancel).unwrap();
    assert_eq!((run.statuses(["a", "b"]), run.run_status()), ([Killing, Killed], Killing));
    assert!(run.ask(Command::Pause).unwrap_err().contains("being killed"));
    run.end("a", Outcome::Killed);
    assert_eq!((run.statuses(["a", "c", "d"]), run.run_status()), ([Killed, Cancelled, Skipped], Killed));
    assert!(run.ask(Command::Cancel).unwrap_err().contains("already ended"));
}

#[test]
fn a_job_that_ends_before_the_kill_reaches_it_keeps_its_success() {
    let mut run = Scenario::new("{job: a}");
    run.start_all();
    run.ask(Command::Cancel).unwrap();
    run.succeed("a");
    assert_eq!((run.status("a"), run.run_status()), (Succeeded, Killed));
}

#[test]
fn a_run_cancelled_before_it_begins_ends_killed() {
    let plan = plan("", "{job: a}, {job: b, after: [a]}");
    let mut run =
        Run::new(RunId(1), plan.clone(), spec(&plan, Default::default(), &Site::default()).unwrap(), Arc::default());
    run.apply(Event::Asked { command: Command::Cancel, user: "admin".into() }, START).unwrap();
    assert_eq!((run.progress().status, run.job_counts()), (Killed, &JobCounts::from([(Cancelled, 2)])));
}

#[test]
fn a_killed_job_is_retried_while_it_has_retries_and_then_kills_its_flow() {
    let mut run = Scenario::new("{job: a, config: {retries: 1}}, {job: b, after: [a]}");
    for expected in [Queued, Killed] {
        run.start_all();
        run.ask(Command::KillJob { job: "a".into() }).unwrap();
        run.end("a", Outcome::Killed);
        assert_eq!(run.status("a"), expected);
    }
    assert_eq!((run.status("b"), run.run_status()), (Cancelled, Killed));
}

const FAILS_INSIDE: &str = "{job: slow}, {name: f, type: flow, nodes: [{job: ok}, {job: bad, after: [ok]}, {job: then, after: [bad]}]}, {job: last, after: [f]}";

fn failed_inside() -> Scenario {
    let mut run = Scenario::new(FAILS_INSIDE);
    run.output("f:ok", &[("rows", "3")]);
    run.fail("f:bad");
    assert_eq!(run.statuses(["f", "f:then", "last"]), [Failed, Cancelled, Cancelled]);
    run
}

#[test]
fn retrying_failed_jobs_reopens_embedded_flows_and_repeats_no_success() {
    let mut run = failed_inside();
    run.ask(Command::RetryFailed).unwrap();
    assert_eq!(
        (run.start_all(), run.run_status(), run.run.progress().reason.clone()),
        (vec!["f:bad".into()], Running, None)
    );
    assert_eq!(
        (run.sees("f:bad", "azkaban.job.attempt").unwrap(), run.sees("f:bad", "rows").unwrap()),
        ("1".into(), "3".into())
    );
    ["f:bad", "f:then", "last", "slow"].iter().for_each(|job| run.succeed(job));
    assert_eq!(run.run_status(), Succeeded);
}

#[test]
fn retrying_reaches_a_failure_that_a_later_success_stands_behind() {
    let nodes = "{job: slow}, {job: a}, {job: b, after: [a]}, {job: c, after: [b], condition: all_done}";
    let mut run = Scenario::with(nodes, on_failure(FailureAction::FinishPossible));
    run.fail("a");
    run.succeed("c");
    run.ask(Command::RetryFailed).unwrap();
    run.succeed("slow");
    run.succeed("a");
    assert_eq!((run.start_all(), run.run_status()), (vec!["b".into()], Running));
}

#[test]
fn a_failed_job_marked_done_lets_the_run_go_on_and_keeps_its_record() {
    let mut run = failed_inside();
    run.ask(Command::MarkDone { job: "f:bad".into(), note: "loaded by hand".into() }).unwrap();
    assert_eq!(run.start_all(), ["f:then"]);
    assert_eq!(run.stored[&(run.node("f:bad"), 0)].status, Failed);
    assert_eq!(run.run.attempt(run.node("f:bad")).reason.as_deref(), Some("marked done by admin: loaded by hand"));
    assert!(
        run.ask(Command::MarkDone { job: "slow".into(), note: String::new() }).unwrap_err().contains("kill it first")
    );
}

#[test]
fn a_job_marked_done_before_its_turn_still_keeps_its_children_waiting() {
    let mut run = Scenario::new("{job: a}, {job: b, after: [a]}, {job: c, after: [b]}");
    run.ask(Command::MarkDone { job: "b".into(), note: "not needed".into() }).unwrap();
    assert_eq!(run.start_all(), ["a"]);
    run.succeed("a");
    assert_eq!((run.status("b"), run.start_all()), (Skipped, vec!["c".into()]));
}

#[test]
fn an_edit_reaches_a_job_that_has_not_started_and_no_other() {
    let mut run = Scenario::new("{job: a}, {job: b, after: [a], config: {command: old}}");
    run.start_all();
    let edit = |job: &str, key| Command::EditJob { job: job.into(), properties: values(&[(key, "new")]) };
    run.ask(edit("b", "command")).unwrap();
    assert_eq!(run.sees("b", "command").unwrap(), "new");
    assert!(run.ask(edit("a", "command")).unwrap_err().contains("too late"));
    assert!(run.ask(edit("b", "dependencies")).unwrap_err().contains("shapes the flow"));
}

#[test]
fn a_retry_by_hand_never_runs_beside_a_job_that_follows_it() {
    let nodes = "{job: slow}, {job: a}, {job: b, after: [a]}, {job: tidy, after: [a], condition: all_done}";
    let mut run = Scenario::with(nodes, on_failure(FailureAction::FinishPossible));
    run.fail("a");
    assert_eq!(run.status("tidy"), Queued);
    run.ask(Command::RetryFailed).unwrap();
    assert_eq!((run.start_all(), run.status("tidy")), (vec!["a".into()], Ready));
    run.fail("a");
    run.start_all();
    assert!(run.ask(Command::RetryFailed).unwrap_err().contains("`tidy` follows the failure"));
}
