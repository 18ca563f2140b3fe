//! Going on from a finished run's failures.

use crate::harness::*;

/// `load` fails until its script is mended. It needs a file and an output of `extract`.
fn breaks_halfway() -> Project {
    let extract = r#"echo extracted >> "$1/evidence"; echo rows > data.csv; echo changed > notes.txt; echo '{"count": 3}' > "$JOB_OUTPUT_PROP_FILE""#;
    let project = Project::new()
        .file("notes.txt", "as uploaded")
        .file("lib/old.jar", "")
        .file("load.sh", "exit 1")
        .script("extract", extract);
    project
        .command("load extract", "sh load.sh ${count} ${table} ${azkaban.flow.start.year}")
        .command("report load", "echo reported")
}

fn mend(project: Project) -> Project {
    std::fs::remove_file(project.outside("p/lib/old.jar")).unwrap();
    project
        .file("load.sh", r#"echo "$* $(cat data.csv notes.txt | xargs) $(ls lib new | xargs)""#)
        .file("lib/new.jar", "")
        .file("new/file", "")
}

const FIRST_FLAGS: [&str; 2] = ["--param=table=sales", "--time=2020-05-05T00:00:00Z"];
const MENDED: &str = "[load] 3 sales 2020 rows changed lib: new.jar new: file\n";

#[test]
fn on_the_newest_version_it_keeps_parameters_time_outputs_and_files() {
    let (site, project) = (Site::fleet(2), breaks_halfway());
    site.upload(&project);
    site.cli(&format!("start p --wait {}", FIRST_FLAGS.join(" "))).exits(1);
    let project = mend(project);
    site.upload(&project);
    site.cli("rerun 1 --wait").exits(1).says("load FAILED");
    site.cli("rerun 1").exits(1).complains("run 2 has already gone on from run 1");
    site.cli("rerun 2 --newest --follow").exits(0).says(MENDED).says("extract SKIPPED: done in run 1");
    site.cli("rerun 3").exits(1).complains("no failure");
    assert_eq!(project.evidence(), ["extracted"]);
    let runs = format!("{}/{}/runs", site.folder("work"), site.run(3)["worker"]);
    wait_until("the directory to go", || std::fs::read_dir(&runs).unwrap().count() == 0);
}

#[test]
fn the_terminal_does_the_same_in_a_kept_folder() {
    let project = breaks_halfway();
    let folder = format!("--dir={}", project.outside("kept").display());
    project.run(&[&folder, "--rerun"]).done().exits(2).complains("no run has ended");
    project.run(&[&folder, FIRST_FLAGS[0], FIRST_FLAGS[1]]).done().exits(1);
    let project = mend(project);
    project.run(&[&folder, "--rerun"]).done().exits(0).says(MENDED);
    assert_eq!(project.evidence(), ["extracted"]);
}

#[test]
fn a_job_done_by_hand_is_not_run_again() {
    let (site, project) = (Site::fleet(1), breaks_halfway());
    site.upload(&project);
    site.cli("start p --wait").exits(1);
    site.cli("mark-done 1 load --note=fixed").exits(1).complains("weir rerun 1 --done load --note");
    site.cli("rerun 1 --done load --note=fixed --follow")
        .exits(0)
        .says("load SKIPPED: marked done by admin: fixed")
        .says("[report] reported");
}

#[test]
fn it_asks_first_when_the_directory_is_no_longer_kept() {
    let mut site = Site::on_shared_services();
    site.add_scheduler(&["--keep-directories", "1ms"]);
    site.add_worker(&[]);
    site.upload(&Project::new().command("a", "touch left").command("b a", "test ! -e left"));
    site.cli("start p --wait").exits(1);
    site.cli("rerun 1").exits(1).complains("the directory of run 1 is gone").complains("--fresh-directory");
    site.cli("rerun 1 --fresh-directory --wait").exits(0);
}

#[test]
fn a_directory_that_someone_removed_is_never_replaced_in_silence() {
    let (site, project) = (Site::fleet(1), Project::new().quick("a").command("b a", "false"));
    site.upload(&project);
    site.cli("start p --wait").exits(1);
    let directory = std::fs::read_dir(site.folder("work/1/runs")).unwrap().next().unwrap().unwrap().path();
    wait_until("the directory to be released", || directory.join("keep-until").exists());
    std::fs::remove_dir_all(directory).unwrap();
    site.cli("rerun 1 --wait").exits(1).says("the files of earlier jobs are gone");
    site.cli("rerun 2").exits(1).complains("--fresh-directory");
}

#[test]
fn a_flow_retry_is_a_new_run_that_waiting_follows() {
    let project = Project::new()
        .config("param.override.flow.retry.statuses", "FAILED")
        .config("param.override.flow.max.retries", "2");
    let (site, project) = (
        Site::fleet(2),
        project.quick("a").with("command.1", "touch left").command("b a", "test -e left -a ${azkaban.flow.execid} = 3"),
    );
    site.upload(&project);
    site.cli("start p --wait --param flow.retry.strategy=disableSucceededNodes").exits(0).says("Going on as run 3");
    assert_eq!(project.starts(), ["1 a 0"]);
    assert_eq!(site.cli("start p --wait --json").exits(1).json()["id"], 6);
    assert_eq!(project.starts()[1..], ["4 a 0", "5 a 0", "6 a 0"]);
}

#[test]
fn the_directory_of_a_rerun_that_waits_is_kept_from_the_sweep() {
    let (site, project) =
        (Site::fleet(1), Project::new().command("a", "touch left").held("b a").with("command.1", "ls left"));
    site.upload(&project);
    (0..2).for_each(|_| _ = site.start(json!({"concurrency": "queue"})));
    project.release("1 b 0", 1);
    let is_kept = || {
        std::fs::read_dir(site.folder("work/1/runs"))
            .unwrap()
            .any(|entry| entry.unwrap().path().join("keep-until").exists())
    };
    wait_until("the directory to be released", is_kept);
    site.cli("rerun 1").exits(0);
    wait_until("the directory to be reserved", || !is_kept());
    assert_eq!(site.run(3)["status"], "PREPARING");
    ["2 b 0", "3 b 0"].iter().for_each(|attempt| project.release(attempt, 0));
    site.ends(3, "SUCCEEDED");
}

#[test]
fn a_retry_that_cannot_be_made_says_why_on_its_run() {
    let (site, project) =
        (Site::fleet(1), Project::new().config("param.override.flow.retry.statuses", "FAILED").held("a"));
    site.upload(&project);
    let waiting = Daemon::start(&mut site.command(&["start", "p", "--wait"]));
    project.wait_for("start 1 a 0");
    site.upload(&Project::new().file("renamed.flow", "nodes: [{name: a, type: noop}]"));
    project.release("1 a 0", 1);
    waiting.wait().exits(1).says("it was not retried: project `p` has no flow `main`");
}

#[test]
fn a_rerun_can_change_parameters_and_so_leave_a_worker_that_is_gone() {
    let site = Site::fleet(2);
    site.upload(&Project::new().command("a", "test ${day} = right"));
    site.cli("start p --wait --worker 1 --param day=wrong --param db.password=hunter2").exits(1);
    assert!(!site.cli("status 1").exits(0).says("day=wrong\n  db.password=***").out.contains("hunter2"));
    site.cli("worker evict 1").exits(0);
    site.cli("rerun 1").exits(2).complains("pinned to worker 1");
    site.cli("rerun 1 --wait --param day=right --param useExecutor=").exits(0);
}

#[test]
fn a_rerun_waits_its_turn_behind_a_live_run() {
    let (site, project) = (Site::fleet(1), Project::new().held("a"));
    site.upload(&project);
    site.start(json!({}));
    project.release("1 a 0", 1);
    site.ends(1, "FAILED");
    site.start(json!({}));
    site.cli("rerun 1").exits(0);
    site.waits(3, None, "earlier-run", "behind run 2");
    project.release("2 a 0", 0);
    project.release("3 a 0", 0);
    site.ends(3, "SUCCEEDED");
}
