//! Labels, fair shares, draining, eviction, disks, and the reason that each wait gives.

use std::process::Command;

use crate::harness::*;

const ALONGSIDE: &str = "--concurrency=ignore";

#[test]
fn a_job_waits_for_its_labels_says_so_and_holds_no_other_up() {
    let project = Project::new()
        .quick("plain")
        .quick("heavy")
        .with("weir.labels", "gpu")
        .with("weir.placement", "${heavy}")
        .quick("last heavy");
    let mut site = Site::fleet(1);
    site.upload(&project);
    ["together", "spread"]
        .iter()
        .for_each(|placement| _ = site.cli(&format!("start p {ALONGSIDE} --param heavy={placement}")).exits(0));
    site.wait_for_job(2, "plain", "SUCCEEDED");
    site.cli("why 1")
        .exits(0)
        .says("waiting: there is no worker with the label `gpu`")
        .says("last   it waits for `heavy`");
    site.cli("why 2 plain").exits(0).says("`plain` is not waiting");
    site.cli("status 2").exits(0).says("there is no worker with the label `gpu`");
    site.cli(&format!("start p {ALONGSIDE} --param heavy=spread --worker 1"))
        .exits(2)
        .complains("lacks the label `gpu`");
    site.add_worker(&["--labels", "big,gpu"]);
    let workers = |run| {
        site.ends(run, "SUCCEEDED");
        ["plain", "heavy", "last"].map(|job| site.job(run, job)["worker"].as_i64().unwrap())
    };
    assert_eq!([workers(1), workers(2)], [[2, 2, 2], [1, 2, 1]]);
    let listed = &site.cli("worker list --json").exits(0).json()[1];
    assert!(
        listed["labels"] == json!(["big", "gpu"])
            && listed["free_memory"].as_u64() > Some(0)
            && listed["load"].is_number(),
        "{listed}"
    );
}

#[test]
fn projects_take_turns_at_a_slot_however_many_runs_one_has_waiting() {
    let (mut site, project) = (Site::fleet(0), Project::new().quick("a"));
    for (name, runs) in [("p", 4), ("q", 2)] {
        site.command(&["upload", &project.path(), "--project", name]).done().exits(0);
        (0..runs).for_each(|_| _ = site.cli(&format!("start {name} {ALONGSIDE}")).exits(0));
    }
    site.waits(6, None, "no-worker", "there is no worker");
    site.add_worker(&["--slots", "1"]);
    site.ends(4, "SUCCEEDED");
    assert_eq!(project.starts(), ["1 a 0", "5 a 0", "2 a 0", "6 a 0", "3 a 0", "4 a 0"]);
}

#[test]
fn every_kind_of_wait_gives_its_reason() {
    let project = Project::new().held("a").with("retries", "1").with("retry.backoff", "3600000").held("b").quick("c");
    let mut site = Site::fleet(0);
    site.add_worker(&["--slots", "1"]);
    site.upload(&project);
    site.start(json!({}));
    project.release("1 a 0", 1);
    site.waits(1, Some("a"), "backoff", "its retry waits until");
    site.waits(1, Some("c"), "no-free-slot", "has no free slot of its 1");
    assert_eq!(site.get("runs/1/why")["run"], Value::Null);
    for (options, reason, message) in [
        (json!({"concurrency": "queue"}), "earlier-run", "queued behind run 1"),
        (json!({"concurrency": "ignore"}), "no-free-slot", "no worker has a free slot"),
        (json!({"concurrency": "pipeline", "pipeline_level": 1}), "earlier-run", "queued behind run 3"),
    ] {
        site.waits(site.start(options), None, reason, message);
    }
    site.cli("cancel 2").exits(0);
    site.waits(4, Some("b"), "earlier-run", "its pipeline waits for `b` of run 3");
    site.cli("pause 3").exits(0);
    site.waits(3, None, "paused", "weir resume 3");
}

#[test]
fn a_drained_worker_finishes_its_runs_and_takes_others_once_resumed() {
    let (site, project) = (Site::fleet(1), Project::new().held("a").quick("b a"));
    site.upload(&project);
    site.start(json!({}));
    project.wait_for("start 1 a 0");
    site.cli("worker drain 1").exits(0).says("draining");
    site.start(json!({"concurrency": "ignore"}));
    project.release("1 a 0", 0);
    site.ends(1, "SUCCEEDED");
    site.waits(2, None, "no-worker", "worker 1 is draining");
    site.cli("worker resume 1").exits(0).says("ready");
    project.wait_for("start 2 a 0");
    site.cli("worker drain 7").exits(2).complains("no worker 7");
}

#[test]
fn a_second_signal_stops_a_workers_jobs_and_their_runs_go_on_when_it_returns() {
    let (mut site, project) =
        (Site::fleet(1), Project::new().held("a").with("retries", "1").with("weir.on.kill", "echo cleaned up"));
    site.upload(&project);
    site.start(json!({}));
    let (pid, worker) = (project.pid("a"), site.workers.remove(0));
    worker.signal(Signal::SIGTERM);
    site.wait_for_worker(1, "draining");
    worker.stop(Signal::SIGTERM).exits(0);
    assert!(!is_alive(pid));
    site.cli("logs 1 a --attempt 0").exits(0).says("cleaned up\nweir: its worker was stopped");
    site.add_worker(&[]);
    project.release("1 a 1", 0);
    site.ends(1, "SUCCEEDED");
}

#[test]
fn eviction_stops_a_live_workers_jobs_first_and_with_force_does_not_wait_for_a_dead_one() {
    let (mut site, project) = (Site::fleet(1), Project::new().held("a").with("retries", "2"));
    site.upload(&project);
    site.start(json!({}));
    let pid = project.pid("a");
    site.add_worker(&[]);
    site.cli("worker evict 1").exits(0);
    project.wait_for("start 1 a 1");
    assert!(!is_alive(pid));
    site.workers.remove(0).wait().exits(2).complains("it was evicted");

    assert_eq!(site.add_worker(&[]), 1);
    site.workers.remove(0).stop(Signal::SIGKILL);
    site.cli("worker evict 2").exits(0).says("evicting");
    site.waits(1, Some("a"), "worker", "will be given up at");
    site.cli("worker evict 2 --force").exits(0).says("lost");
    project.release("1 a 2", 0);
    assert_eq!(site.ends(1, "SUCCEEDED")["worker"], 1);
}

#[test]
fn past_its_size_limit_a_worker_removes_what_only_finished_runs_used() {
    let project = Project::new().command("a", "dd if=/dev/urandom of=big bs=100k count=3").held("b a");
    let mut site = Site::fleet(0);
    site.add_worker(&["--max-kept", "500KB"]);
    site.upload(&project);
    (0..3).for_each(|_| _ = site.start(json!({"concurrency": "ignore"})));
    for run in [2, 3] {
        project.release(&format!("{run} b 0"), 1);
        site.ends(run, "FAILED");
    }
    wait_until("the leader to hear of it", || {
        site.sql("SELECT id FROM runs WHERE files_kept_until IS NOT NULL") == ["3"]
    });
    let names = |folder| {
        std::fs::read_dir(site.folder(folder))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().to_str().unwrap()[..1].to_owned())
    };
    wait_until("the removal", || {
        std::collections::BTreeSet::from_iter(names("work/1/runs")) == ["1".to_owned(), "3".to_owned()].into()
    });
    assert_eq!(names("work/1/archives").count(), 0);
    project.release("1 b 0", 0);
    site.ends(1, "SUCCEEDED");
    site.cli("rerun 2").exits(1).complains("the directory of run 2 is gone");
    site.cli("rerun 3").exits(0);
}

#[test]
fn a_kept_directory_goes_when_its_time_is_up() {
    let mut site = Site::on_shared_services();
    site.add_scheduler(&["--keep-directories", "1ms"]);
    site.add_worker(&[]);
    site.upload(&Project::new().command("a", "false"));
    site.cli("start p --wait").exits(1);
    wait_until("the removal", || std::fs::read_dir(site.folder("work/1/runs")).unwrap().count() == 0);
}

#[test]
fn a_worker_short_of_disk_is_out_of_placement() {
    let mut site = Site::fleet(0);
    site.add_worker(&["--min-free-disk", "1000TiB"]);
    site.upload(&Project::new().quick("a"));
    site.start(json!({}));
    site.waits(1, None, "no-worker", "worker 1 is disk-full");
    if !is_root() {
        return;
    }

    // Root can give a worker a small disk of its own, and fill that.
    let (plain, disk) = (site.worker_command(&["--min-free-disk", "1MiB"]), site.folder("small"));
    let mut confined = Command::new("unshare");
    confined.args(["--mount", "sh", "-c", r#"mkdir "$0" && mount -t tmpfs -o size=8m none "$0" && exec "$@""#, &disk]);
    confined
        .arg(plain.get_program())
        .args(plain.get_args())
        .envs(plain.get_envs().filter_map(|(key, value)| Some((key, value?))));
    site.workers.push(Daemon::start(confined.env("WEIR_WORK_DIR", &disk)));
    site.ends(1, "SUCCEEDED");
    let project = Project::new().command("fill", "dd if=/dev/zero of=big").held("other");
    site.upload(&project);
    site.start(json!({}));
    site.wait_for_job(2, "fill", "FAILED");
    assert_has(site.job(2, "fill")["reason"].as_str().unwrap(), "the worker's disk is full");
    assert_has(&site.log(2, "fill"), "No space left on device");
    site.wait_for_worker(2, "disk-full");
    site.cli("cancel 2").exits(0);
    site.wait_for_worker(2, "ready");
}
