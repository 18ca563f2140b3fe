//! What jobs need of their workers, and what they wait for.

use super::*;

fn labels(run: &Scenario, job: &str) -> (bool, String) {
    let needs = &run.run.spec().needs;
    let need = needs.of(run.node(job));
    (need == NeedId::HOME, needs.labels(need).iter().cloned().collect::<Vec<_>>().join(" "))
}

#[test]
fn jobs_that_share_a_directory_pool_their_labels_and_spread_jobs_keep_their_own() {
    let nodes = "{job: a, config: {weir.labels: 'gpu, zone=${zone}'}}, {job: b, config: {weir.labels: big}}, {job: off, config: {weir.labels: rare}},
        {name: f, type: flow, config: {weir.placement: spread}, nodes: [{job: x}, {job: y, config: {weir.labels: hive}}]}";
    let run = Scenario::with(
        nodes,
        RunOptions { params: values(&[("zone", "eu")]), disabled: vec!["off".into()], ..Default::default() },
    );
    assert_eq!(labels(&run, "b"), (true, "big gpu zone=eu".into()));
    assert_eq!([labels(&run, "f:x"), labels(&run, "f:y")], [(false, String::new()), (false, "hive".into())]);
    let refusal = spec(run.run.plan(), Default::default(), &Site::default()).unwrap_err();
    assert!(refusal.contains("job `a`") && refusal.contains("zone"), "{refusal}");
}

#[test]
fn a_spread_job_under_way_outlasts_the_loss_of_the_runs_directory() {
    let mut run =
        Scenario::new("{job: home}, {job: away, config: {weir.placement: spread}}, {job: later, after: [away]}");
    run.start_all();
    run.apply(Event::Abandoned { reason: "gone".into() }).unwrap();
    assert_eq!((run.statuses(["home", "away"]), run.run_status()), ([Failed, Running], FailedFinishing));
    assert!(run.ask(Command::RetryFailed).unwrap_err().contains("lost its directory"));
    run.succeed("away");
    assert_eq!((run.status("later"), run.run_status()), (Cancelled, Failed));
}

#[test]
fn a_job_says_what_in_its_run_holds_it_back() {
    let nodes = "{job: a, config: {retries: 1, retry.backoff: 60000}}, {job: b}, {job: c}, {job: d, after: [b]},
        {name: f, type: flow, after: [a, b], nodes: [{job: x}]}";
    let mut run = Scenario::of(plan("flow.num.job.threads: 1", nodes), Default::default(), Site::default());
    run.fail("a");
    run.start_all();
    let why = |run: &Scenario, job| run.run.wait_of(run.node(job)).map(|wait| wait.message).unwrap_or_default();
    assert_eq!(why(&run, "a"), "its retry waits until 2030-03-17T17:47:40Z");
    assert_eq!(why(&run, "b"), "");
    assert_eq!(why(&run, "c"), "the run is at its limit of jobs at once (`flow.num.job.threads` is 1)");
    assert_eq!(why(&run, "f:x"), "its flow `f` waits for `a`, `b`");
    run.ask(Command::Pause).unwrap();
    run.succeed("b");
    assert_eq!(why(&run, "d"), "the run is paused");
}
