//! A scheduler and its workers, on a good day.

use crate::harness::*;

#[test]
fn many_runs_share_the_workers_and_every_job_runs_once_in_order() {
    let (site, project) = (Site::fleet(3), Project::new().quick("a").quick("b a").quick("c a").quick("d b c"));
    site.upload(&project);
    let runs: Vec<i64> = (0..60).map(|_| site.start(json!({"concurrency": "ignore"}))).collect();
    let workers: std::collections::BTreeSet<_> =
        runs.iter().map(|&run| site.ends(run, "SUCCEEDED")["worker"].as_i64()).collect();
    assert_eq!(workers.len(), 3);
    let evidence = project.evidence();
    assert_eq!(evidence.len(), 60 * 8);
    for run in runs {
        let at =
            |what: &str, job: &str| evidence.iter().position(|line| *line == format!("{what} {run} {job} 0")).unwrap();
        for (parent, child) in [("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")] {
            assert!(at("end", parent) < at("start", child));
        }
    }
}

#[test]
fn a_spread_run_uses_every_worker() {
    let (mut site, project) = (Site::fleet(0), Project::new().config("weir.placement", "spread").held("a").held("b"));
    (0..2).for_each(|_| _ = site.add_worker(&["--slots", "1"]));
    site.upload(&project);
    site.start(json!({}));
    project.wait_for("start 1 b 0");
    ["1 a 0", "1 b 0"].iter().for_each(|attempt| project.release(attempt, 0));
    site.ends(1, "SUCCEEDED");
    assert_ne!(site.job(1, "a")["worker"], site.job(1, "b")["worker"]);
}

#[test]
fn a_run_keeps_its_version_and_its_own_copy_of_the_files() {
    let project = Project::new()
        .file("word", "first")
        .held("a")
        .with("command.1", "sh -c 'echo -changed >> word'")
        .command("b a", "cat word");
    let site = Site::fleet(1);
    site.upload(&project);
    (0..2).for_each(|_| _ = site.start(json!({"concurrency": "ignore"})));
    let project = project.file("word", "second");
    site.upload(&project);
    site.start(json!({"concurrency": "ignore"}));
    for (run, word) in [(1, "first"), (2, "first"), (3, "second")] {
        project.release(&format!("{run} a 0"), 0);
        site.ends(run, "SUCCEEDED");
        assert_eq!(site.log(run, "b"), format!("{word}-changed\n"));
    }
}

#[test]
fn an_archive_and_properties_larger_than_a_message_arrive_whole() {
    let noise: String = (0..100_000).map(|_| uuid::Uuid::new_v4().to_string()).collect();
    let output = r#"printf '{"%s": "%s"}' "$JOB_NAME" "$(head -c 900000 noise)" > "$JOB_OUTPUT_PROP_FILE""#;
    let check = r#"cmp noise "$1/p/noise" && grep -E '^(a|b)=' "$JOB_PROP_FILE" | wc -c"#;
    let (site, project) = (
        Site::fleet(1),
        Project::new().file("noise", &noise).script("a", output).script("b", output).script("c a b", check),
    );
    site.upload(&project);
    site.cli("start p --follow").exits(0).says("[c] 1800006\n");
    assert_eq!(site.sql("SELECT count(*) FROM blobs WHERE run_id IS NOT NULL"), ["0"]);
}

#[test]
fn a_worker_that_is_asked_to_stop_finishes_its_runs_and_takes_no_others() {
    let (mut site, project) = (Site::fleet(1), Project::new().held("a").quick("b a"));
    site.upload(&project);
    site.start(json!({}));
    project.wait_for("start 1 a 0");
    let mut worker = site.workers.remove(0);
    worker.signal(Signal::SIGTERM);
    worker.heard("stopping once");
    site.wait_for_worker(1, "draining");
    site.start(json!({"concurrency": "ignore"}));
    project.release("1 a 0", 0);
    worker.wait().exits(0);
    site.ends(1, "SUCCEEDED");
    assert_eq!(project.starts(), ["1 a 0", "1 b 0"]);
}
