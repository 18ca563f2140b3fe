//! Pools cap jobs across runs, whatever dies.

use crate::harness::*;

#[track_caller]
fn uses(site: &Site, used: u32) {
    wait_until(&format!("{used} of the pool to be in use"), || site.get("pools")[0]["used"] == used);
}

/// The most of the jobs that were between their start and their end at once.
fn most_at_once(project: &Project) -> i32 {
    let steps = project.evidence().into_iter().map(|line| if line.starts_with("start") { 1 } else { -1 });
    steps.fold((0, 0), |(running, most), step| (running + step, most.max(running + step))).1
}

#[test]
fn a_full_pool_stays_full_across_a_failover_and_is_given_back_by_every_kind_of_end() {
    let (mut site, project) = (Site::fleet(1), Project::new().config("weir.pool", "warehouse").held("a"));
    site.upload(&project);
    site.cli("start p").exits(2).complains("no pool `warehouse`");
    site.cli("pool set warehouse 2").exits(0);
    (1..=6).for_each(|_| _ = site.start(json!({"concurrency": "ignore"})));
    project.wait_for("start 1 a 0");
    project.wait_for("start 2 a 0");
    site.waits(3, None, "pool", "which has 2 of 2 in use");

    site.stop_server(Signal::SIGKILL);
    site.add_scheduler(&[]);
    site.waits(6, Some("a"), "pool", "which has 2 of 2 in use");
    assert_eq!(project.starts().len(), 2);
    site.cli("cancel 3").exits(0);
    project.release("1 a 0", 1);
    project.wait_for("start 4 a 0");
    site.cli("cancel 2").exits(0);
    project.wait_for("start 5 a 0");
    site.waits(6, None, "pool", "2 of 2");

    site.workers.pop().unwrap().stop(Signal::SIGKILL);
    site.add_worker(&[]);
    project.release("6 a 0", 0);
    site.ends(6, "SUCCEEDED");
    uses(&site, 0);
}

#[test]
fn a_heavy_job_is_not_passed_and_a_new_size_holds_at_once() {
    let (site, project) =
        (Site::fleet(1), Project::new().held("a").with("weir.pool", "db").with("weir.pool.weight", "${weight}"));
    site.upload(&project);
    site.cli("pool set db 3").exits(0);
    for (run, weight) in [(1, "1"), (2, "9"), (3, "1")] {
        site.start(json!({"concurrency": "ignore", "params": {"weight": weight}}));
        wait_until("the job to be queued", || site.job(run, "a")["status"] != "READY");
    }
    site.waits(3, None, "pool", "a heavier job is ahead");
    project.release("1 a 0", 0);
    project.wait_for("start 2 a 0");
    site.cli("pool remove db").exits(0);
    project.release("2 a 0", 0);
    site.waits(3, None, "pool", "there is no pool `db`");
    site.cli("pool set db 1").exits(0);
    project.wait_for("start 3 a 0");
    site.cli("pool list").exits(0).says("db    1       1");
}

#[test]
fn a_job_that_finds_no_worker_keeps_the_pool_from_no_other() {
    let (site, project) = (Site::fleet(2), Project::new().config("weir.pool", "db").held("a"));
    site.upload(&project);
    site.cli("pool set db 1").exits(0);
    for (run, worker) in [(1, "1"), (2, "2"), (3, "1")] {
        site.start(json!({"concurrency": "ignore", "params": {"useExecutor": worker}}));
        wait_until("the job to be queued", || site.job(run, "a")["status"] != "READY");
    }
    site.workers[1].signal(Signal::SIGSTOP);
    site.wait_for_worker(2, "silent");
    project.release("1 a 0", 0);
    project.wait_for("start 3 a 0");
    site.workers[1].signal(Signal::SIGCONT);
    site.waits(2, None, "pool", "1 of 1");
}

#[test]
fn a_local_run_keeps_to_the_pools_that_it_is_given() {
    let jobs = ["a", "b", "c", "d", "e", "f"];
    let project = jobs.into_iter().fold(Project::new().config("weir.pool", "db"), Project::held);
    let mut run = Daemon::start(&mut project.run(&["--pool", "db=2"]));
    for started in 2..=6 {
        wait_until("the next start", || project.starts().len() >= started);
        project.release(&project.starts()[started - 2], 0);
    }
    project.release(&project.starts()[5], 0);
    run.heard("SUCCEEDED");
    run.wait().exits(0);
    assert_eq!(most_at_once(&project), 2);
}
