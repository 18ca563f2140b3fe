//! Retries, failure actions, conditions and how a flow ends.

use super::*;

#[test]
fn a_job_with_retries_left_never_looks_finished_to_its_children() {
    let mut run = Scenario::new("{job: a, config: {retries: 1}}, {job: b}, {job: c, after: [a, b]}");
    run.fail("a");
    run.succeed("b");
    assert_eq!((run.status("c"), run.run_status()), (Ready, Running));
    run.succeed("a");
    assert_eq!(run.status("c"), Queued);
    assert_eq!(run.stored[&(run.node("a"), 0)].status, Failed);
}

#[test]
fn a_late_or_repeated_report_changes_nothing() {
    let mut run = Scenario::new("{job: a, config: {retries: 1}}, {job: b, after: [a]}");
    run.end("a", Outcome::Lost { reason: "gone".into() });
    run.start_all();
    let before = run.effects.len();
    let (node, outcome) = (run.node("a"), Outcome::Succeeded { outputs: Values::new() });
    run.apply(Event::Finished { node, attempt: 0, at: START, outcome: outcome.clone() }).unwrap();
    run.apply(Event::Started { node, attempt: 1, at: START }).unwrap();
    run.apply(Event::Finished { node: NodeId(99), attempt: 0, at: START, outcome }).unwrap();
    assert_eq!((run.effects.len(), run.status("b")), (before, Ready));
}

#[test]
fn a_backoff_holds_no_slot_and_is_resolved_like_any_property() {
    let nodes = "{job: a, config: {retries: '${n}', retry.backoff: '500 '}}, {job: b}";
    let mut run = Scenario::of(plan("flow.num.job.threads: 1, n: 1", nodes), Default::default(), Site::default());
    run.fail("a");
    assert_eq!(run.start_all(), ["b"]);
    run.succeed("b");
    run.wait(499);
    assert_eq!((run.run.next_job(), run.restored().next_job()), (None, None));
    run.wait(1);
    assert_eq!(run.start_all(), ["a"]);
}

#[test]
fn an_exponential_backoff_doubles_up_to_an_hour() {
    let mut run =
        Scenario::new("{job: a, config: {retries: 50, retry.backoff: 600000, weir.retry.backoff: exponential}}");
    let minutes = [(); 5].map(|()| {
        run.fail("a");
        let delay = run.run.next_wake().unwrap().duration_since(run.now);
        run.wait(delay.as_millis() as i64);
        delay.as_mins()
    });
    assert_eq!(minutes, [10, 20, 40, 60, 60]);
}

#[test]
fn retries_that_are_no_number_fail_only_that_job() {
    let mut run =
        Scenario::with("{job: a, config: {retries: many}}, {job: b}", on_failure(FailureAction::FinishPossible));
    run.fail("a");
    assert_eq!(run.statuses(["a", "b"]), [Failed, Running]);
    assert!(run.run.attempt(run.node("a")).reason.as_ref().unwrap().contains("`retries` must be a whole number"));
}

const BRANCHES: &str =
    "{job: bad}, {job: slow}, {job: next, after: [slow]}, {job: tidy, after: [slow], condition: all_done}";

#[test]
fn finish_current_cancels_everything_not_yet_queued() {
    let mut run = Scenario::new(BRANCHES);
    run.fail("bad");
    assert_eq!(run.run_status(), FailedFinishing);
    run.succeed("slow");
    assert_eq!((run.statuses(["next", "tidy"]), run.run_status()), ([Cancelled; 2], Failed));
    assert_eq!(run.run.progress().reason.as_deref(), Some("`bad` failed: it broke"));
}

#[test]
fn finish_possible_can_come_from_the_flow_and_lets_other_branches_finish() {
    let mut run =
        Scenario::of(plan("failure.action: finish_all_possible", BRANCHES), Default::default(), Site::default());
    run.fail("bad");
    ["slow", "next", "tidy"].iter().for_each(|job| run.succeed(job));
    assert_eq!(run.run_status(), Failed);
}

#[test]
fn cancel_immediately_kills_the_rest_and_ends_killed() {
    let mut run = Scenario::with(BRANCHES, on_failure(FailureAction::CancelImmediately));
    run.fail("bad");
    assert_eq!(run.effects.iter().filter(|effect| matches!(effect, Effect::Kill(_))).count(), 1);
    run.end("slow", Outcome::Killed);
    assert_eq!((run.statuses(["bad", "slow", "tidy"]), run.run_status()), ([Failed, Killed, Cancelled], Killed));
}

#[test]
fn a_failure_that_every_child_allows_for_leaves_the_run_green() {
    let mut run = Scenario::new("{job: a}, {job: b, after: [a], condition: one_failed}");
    run.fail("a");
    run.succeed("b");
    assert_eq!(run.run_status(), Succeeded);
    assert!(run.run.has_work_left());
}

#[test]
fn an_end_node_whose_condition_is_false_makes_the_run_killed_and_says_why() {
    let mut run = Scenario::new("{job: a}, {job: b, after: [a], condition: '${a:rows} > 0'}");
    run.output("a", &[("rows", "0")]);
    assert_eq!(run.run_status(), Killed);
    assert_eq!(run.run.progress().reason.as_deref(), Some("`b` was cancelled: its condition `${a:rows} > 0` is false"));
}

#[test]
fn a_disabled_job_does_not_hide_its_parents_failure() {
    let options = RunOptions { disabled: vec!["b".into()], ..on_failure(FailureAction::FinishPossible) };
    let mut run = Scenario::with("{job: a}, {job: b, after: [a]}, {job: c, after: [b]}", options);
    run.fail("a");
    assert_eq!(run.statuses(["b", "c"]), [Skipped, Cancelled]);
}

#[test]
fn embedded_flows_end_by_what_happened_inside_them() {
    let flow = |name, after| {
        format!("{{name: {name}, type: flow, after: [{after}], nodes: [{{job: x}}, {{job: y, after: [x]}}]}}")
    };
    let mut run = Scenario::new(&[flow("broken", ""), flow("cut", ""), flow("later", "broken")].join(","));
    run.fail("broken:x");
    run.succeed("cut:x");
    assert_eq!(run.statuses(["broken", "cut", "later", "later:y"]), [Failed, Killed, Cancelled, Cancelled]);
    assert_eq!(run.run_status(), Failed);
}

#[test]
fn a_run_that_outlives_the_sites_limit_is_killed() {
    let mut run = Scenario::new("{job: a}");
    run.start_all();
    assert_eq!(run.run.next_wake(), Some(START + SignedDuration::from_hours(240)));
    run.wait(240 * 3_600_000);
    assert_eq!((run.run_status(), run.status("a"), run.run.next_wake()), (Killing, Killing, None));
}

#[test]
fn an_abandoned_run_ends_with_every_node_finished() {
    let params = values(&[("flow.retry.statuses", "EXECUTION_STOPPED")]);
    let mut run = Scenario::with(
        "{job: a}, {job: b, after: [a], config: {retries: 5}}, {job: c, after: [b]}",
        RunOptions { params, ..Default::default() },
    );
    run.succeed("a");
    run.start_all();
    run.apply(Event::Abandoned { reason: "its worker was lost".into() }).unwrap();
    assert_eq!((run.statuses(["a", "b", "c"]), run.run_status()), ([Succeeded, Failed, Cancelled], Failed));
    assert!(run.run.wants_retry());
}

#[test]
fn a_flow_is_retried_as_often_as_it_asks_and_never_after_a_kill() {
    let params = values(&[("flow.retry.statuses", "FAILED"), ("flow.retry.strategy", "disableSucceededNodes")]);
    let options = RunOptions { params, ..Default::default() };
    let nodes = "{job: a}, {job: b, after: [a]}";
    let mut first = Scenario::with(nodes, options.clone());
    first.output("a", &[("rows", "3")]);
    first.fail("b");
    assert!(first.run.wants_retry());

    let spec = first.run.remains().retry(Uuid::max());
    let mut second = Scenario::begin(Run::new(RunId(8), first.run.plan().clone(), spec, Arc::default()));
    assert_eq!(second.start_all(), ["b"]);
    assert_eq!(second.sees("b", "rows").unwrap(), "3");
    assert_eq!(second.sees("b", "azkaban.flow.executionsource").unwrap(), "retry");
    second.fail("b");
    assert!(!second.run.wants_retry());
    assert_eq!(second.run.remains().retry(Uuid::nil()).carried[0].reason, "done in run 7");

    let mut killed = Scenario::with(nodes, options);
    killed.ask(Command::Cancel).unwrap();
    assert!(killed.run.is_finished() && !killed.run.wants_retry());
}

#[test]
fn a_rerun_redoes_what_succeeded_on_partial_input_unless_told_that_it_is_done() {
    let mut first = Scenario::new(
        "{job: eu}, {job: us}, {job: merge, after: [eu, us], condition: all_done}, {job: publish, after: [merge]}",
    );
    first.succeed("eu");
    first.fail("us");
    first.output("merge", &[("rows", "3")]);
    first.fail("publish");
    let rerun = |done| {
        let (spec, warnings) = first
            .run
            .remains()
            .rerun(first.run.plan(), Rerun { user: "admin", done: values(done), params: Values::new() }, Uuid::nil())
            .unwrap();
        (spec.carried.into_iter().map(|job| (job.job, job.outputs.is_some())).collect::<Vec<_>>(), warnings.concat())
    };
    let (carried, warning) = rerun(&[]);
    assert!(carried == [("eu".into(), false)] && warning.ends_with("run again: `merge`"));
    assert_eq!(rerun(&[("merge", "")]), (vec![("eu".into(), false), ("merge".into(), true)], String::new()));
    assert_eq!(rerun(&[("us", "")]).0, [("eu".into(), false), ("merge".into(), true), ("us".into(), false)]);
}

#[test]
fn a_rerun_on_another_version_keeps_the_defaults_that_the_first_run_had() {
    let mut first = Scenario::of(plan("param.override.dt: old", "{job: a}"), Default::default(), Site::default());
    first.fail("a");
    let newer = plan("param.override.dt: new, param.override.added: new", "{job: a}");
    let spec = first
        .run
        .remains()
        .retry(Uuid::nil())
        .on_version(&newer, first.run.spec().version.clone(), &Arc::default())
        .unwrap();
    assert_eq!(spec.options.params, values(&[("added", "new"), ("dt", "old")]));
}

#[test]
fn retry_settings_among_a_projects_own_properties_do_nothing() {
    let mut run = Scenario::of(
        plan("flow.retry.statuses: FAILED, flow.max.retries: 9", "{job: a}"),
        Default::default(),
        Site::default(),
    );
    run.fail("a");
    assert!(!run.run.wants_retry());
}
