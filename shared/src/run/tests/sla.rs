//! Rules on how long a run or a job may take.

use super::*;

fn with_rules(nodes: &str, rules: &str) -> Scenario {
    Scenario::with(nodes, RunOptions { slas: serde_json::from_str(rules).unwrap(), ..Default::default() })
}

fn misses(run: &Scenario) -> Vec<String> {
    let missed = run
        .effects
        .iter()
        .filter_map(|effect| if let Effect::SlaMissed { rule, .. } = effect { Some(rule) } else { None });
    missed.map(SlaRule::describe_miss).collect()
}

#[test]
fn a_late_run_is_reported_once_even_across_a_restart_and_goes_on() {
    let mut run =
        with_rules("{job: a}", r#"[{"must": "finish", "within": "1m"}, {"must": "succeed", "within": "1h"}]"#);
    run.start_all();
    run.run = run.restored();
    assert_eq!(run.run.next_wake(), Some(START + SignedDuration::from_mins(1)));
    run.wait(60_000);
    run.run = run.restored();
    run.wait(60_000);
    run.succeed("a");
    assert_eq!((misses(&run), run.run_status()), (vec!["it did not finish within 1m".into()], Succeeded));
}

#[test]
fn a_failure_meets_finish_and_misses_succeed_without_waiting() {
    let rules = r#"[{"must": "finish", "within": "1h"}, {"must": "succeed", "within": "2h"}, {"job": "a", "must": "succeed", "within": "3h"},
        {"job": "never", "must": "succeed", "within": "4h"}]"#;
    let mut run = with_rules("{job: a}, {job: never, after: [a]}", rules);
    run.fail("a");
    assert_eq!(misses(&run), ["it did not succeed within 2h", "it did not succeed within 3h"]);
}

#[test]
fn a_rule_that_kills_a_job_times_each_attempt_from_its_start() {
    let mut run = with_rules(
        "{job: first}, {job: a, after: [first], config: {retries: 1}}",
        r#"[{"job": "a", "must": "finish", "within": "1m", "kill": true}]"#,
    );
    run.wait(600_000);
    run.succeed("first");
    for _ in 0..2 {
        run.start_all();
        run.wait(59_999);
        assert_eq!(run.status("a"), Running);
        run.wait(1);
        run.end("a", Outcome::Killed);
    }
    assert_eq!((misses(&run).len(), run.run_status()), (2, Killed));
}

#[test]
fn a_rule_that_kills_the_run_says_so_and_one_that_ended_late_unseen_is_only_reported() {
    let rules = r#"[{"must": "finish", "within": "1m", "kill": true}]"#;
    let mut killed = with_rules("{job: a}", rules);
    killed.wait(60_000);
    assert_eq!(
        (killed.run_status(), killed.run.progress().reason.as_deref()),
        (Killed, Some("missed its SLA: it did not finish within 1m"))
    );
    let mut late = with_rules("{job: a}", rules);
    late.start_all();
    late.now += SignedDuration::from_mins(5);
    late.succeed("a");
    assert_eq!((misses(&late).len(), late.run_status()), (1, Succeeded));
}

#[test]
fn a_deadline_is_the_first_such_time_of_day_after_the_firing() {
    let rule: SlaRule = serde_json::from_str(r#"{"must": "succeed", "by": "07:00"}"#).unwrap();
    let zone = TimeZone::get("America/New_York").unwrap();
    let deadline = |due: &str| rule.deadline_after(due.parse().unwrap(), &zone).unwrap().to_string();
    assert_eq!(deadline("2030-03-09T23:00-05:00"), "2030-03-10T11:00:00Z");
    assert_eq!(deadline("2030-03-09T01:00-05:00"), "2030-03-09T12:00:00Z");
}
