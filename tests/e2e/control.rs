//! Steering a live run on a fleet.

use crate::harness::*;

#[test]
fn a_paused_run_starts_nothing_and_an_edit_reaches_its_next_job() {
    let (mut site, project) = (Site::fleet(1), Project::new().held("a").command("b a", "echo as uploaded"));
    site.upload(&project);
    let run = site.start(json!({}));
    project.wait_for("start 1 a 0");
    site.cli("pause 1").exits(0).says("PAUSED");
    project.release("1 a 0", 0);
    site.wait_for_job(run, "a", "SUCCEEDED");
    site.command(&["edit", "1", "b", "command=echo as edited"]).done().exits(0);
    site.cli("edit 1 a command=late").exits(1).complains("too late");
    site.stop_server(Signal::SIGKILL);
    site.add_scheduler(&[]);
    assert_eq!(site.job(run, "b")["status"], "READY");
    site.cli("resume 1").exits(0);
    site.ends(run, "SUCCEEDED");
    assert_eq!(site.log(run, "b"), "as edited\n");
}

#[test]
fn a_cancel_kills_the_running_job_and_runs_its_clean_up() {
    let (site, project) =
        (Site::fleet(1), Project::new().held("a").with("weir.on.kill", "echo cleaned up").quick("b a"));
    site.upload(&project);
    let waiting = Daemon::start(&mut site.command(&["start", "p", "--wait"]));
    let pid = project.pid("a");
    site.cli("cancel 1").exits(0);
    waiting.wait().exits(1).says("KILLED").says("cancelled by admin");
    assert!(!is_alive(pid));
    assert_has(&site.log(1, "a"), "cleaned up\n");
    site.cli("cancel 1").exits(1).complains("already ended as KILLED");
    assert_eq!(project.starts(), ["1 a 0"]);
}

#[test]
fn a_run_with_no_worker_can_be_cancelled() {
    let site = Site::fleet(0);
    site.upload(&Project::new().quick("a"));
    site.start(json!({}));
    assert_eq!(site.cli("cancel 1 --json").exits(0).json()["status"], "KILLED");
}

#[test]
fn failed_jobs_are_retried_or_marked_done_while_another_branch_goes_on() {
    let (site, project) = (Site::fleet(1), Project::new().held("slow").held("a").held("b a").quick("c b"));
    site.upload(&project);
    let run = site.start(json!({}));
    project.release("1 a 0", 1);
    site.wait_for_job(run, "c", "CANCELLED");
    site.cli("retry 1").exits(0).says("RUNNING");
    project.release("1 a 1", 0);
    project.release("1 b 0", 1);
    site.wait_for_job(run, "c", "CANCELLED");
    site.command(&["mark-done", "1", "b", "--note", "loaded by hand"]).done().exits(0);
    project.release("1 slow 0", 0);
    site.ends(run, "SUCCEEDED");
    assert_eq!(site.job(run, "b")["reason"], "marked done by admin: loaded by hand");
    assert_eq!(project.starts()[2..], ["1 a 1", "1 b 0", "1 c 0"]);
}

#[test]
fn one_job_runs_alone_or_with_its_ancestors_and_takes_its_own_parameters() {
    let (site, project) =
        (Site::fleet(1), Project::new().quick("a").command("b a", "echo ${word}").with("word", "own").quick("c b"));
    site.upload(&project);
    site.cli("start p --follow --only b --param word=flow").exits(0).says("[b] own");
    site.cli("start p --follow --only b --with-ancestors --job-param b:word=given").exits(0).says("[b] given");
    assert_eq!(project.starts(), ["2 a 0"]);
}

#[test]
fn a_retry_waits_out_its_backoff_across_a_restart() {
    let (mut site, project) =
        (Site::fleet(1), Project::new().held("a").with("retries", "1").with("retry.backoff", "1500"));
    site.upload(&project);
    site.start(json!({}));
    project.release("1 a 0", 1);
    site.wait_for_job(1, "a", "QUEUED");
    site.stop_server(Signal::SIGKILL);
    site.add_scheduler(&[]);
    project.release("1 a 1", 0);
    site.ends(1, "SUCCEEDED");
    assert_eq!(site.sql("SELECT max(started_at) >= min(ended_at) + interval '1.5 s' FROM attempts"), ["t"]);
}
