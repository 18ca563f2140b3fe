//! Runs for a range of past dates.

use crate::alerts::{fleet, settled};
use crate::harness::*;
use crate::schedules::firings;

#[test]
fn a_backfill_gives_each_date_in_order_and_retries_only_the_failed_one() {
    let site = Site::fleet(1);
    let project =
        Project::new().held("a").command("b a", "echo ${azkaban.flow.start.day} ${weir.date.minus1d.yyyyMMdd}");
    site.upload(&project);
    let start = "backfill start p --from 2024-02-29 --to 2024-03-02 --zone Asia/Tokyo";
    site.cli(&format!("{start} --preview")).exits(0).says("would make 3 runs");
    site.cli(start).exits(0);
    for (run, code) in [(1, 0), (2, 1), (3, 0)] {
        project.wait_for(&format!("start {run} a 0"));
        assert_eq!(project.starts().len(), run);
        project.release(&format!("{run} a 0"), code);
    }
    site.cli("backfill status 1 --wait").exits(1);
    site.cli("backfill retry 1").exits(0);
    project.release("4 a 0", 0);
    site.cli("backfill status 1 --wait").exits(0);
    assert_eq!([1, 4, 3].map(|run| site.log(run, "b")), ["29 20240228\n", "01 20240229\n", "02 20240301\n"]);

    site.cli(start).exits(0);
    project.wait_for("start 5 a 0");
    site.cli("backfill cancel 2 --wait").exits(1);
    site.ends(5, "KILLED");
    assert_eq!(site.sql("SELECT count(*) FROM runs"), ["5"]);
}

#[test]
fn firings_queue_behind_a_backfills_date() {
    let (site, project) = (Site::fleet(1), Project::new().held("a"));
    site.upload(&project);
    site.cli("backfill start p --from 2024-03-01 --to 2024-03-02").exits(0);
    project.wait_for("start 1 a 0");
    site.cli("schedule add p --every 1s").exits(0);
    let records = wait_for("three firings", || Some(firings(&site, 1)).filter(|records| records.len() >= 3));
    assert!(records.iter().all(|firing| firing["outcome"] == "started"), "{records:#?}");
    project.release("1 a 0", 0);
    project.wait_for("start 2 a 0");
    assert_eq!((&site.run(2)["schedule"], project.starts().len()), (&json!(1), 2));
}

#[test]
fn no_more_dates_run_at_once_than_parallel_allows_and_a_shared_date_warns() {
    let (site, project) = (Site::fleet(1), Project::new().held("a"));
    site.upload(&project);
    let start = |range: &str| site.cli(&format!("backfill start p --zone UTC -p dt=${{weir.date}} {range}"));
    start("--from 2024-03-01 --to 2024-03-04 --parallel 0").exits(2).complains("from 1 to 100");
    assert_eq!(start("--from 2024-03-01 --to 2024-03-04 --parallel 2").exits(0).err, "");
    let made =
        || Vec::from_iter(site.get("backfills/1")["dates"].as_array().unwrap().iter().map(|it| it["run"].as_i64()));
    project.wait_for("start 1 a 0");
    project.wait_for("start 2 a 0");
    assert_eq!(made(), [Some(1), Some(2), None, None]);
    project.release("2 a 0", 0);
    project.wait_for("start 3 a 0");
    assert_eq!(made(), [Some(1), Some(2), Some(3), None]);

    // The 2nd is done, the 3rd is running and the 4th waits.
    start("--from 2024-03-02 --to 2024-03-09 --preview")
        .exits(0)
        .complains("backfill 1 has yet to finish 2 of these dates, from 2024-03-03");
    assert_eq!(start("--from 2024-03-05 --to 2024-03-09 --preview").exits(0).err, "");
    ["1 a 0", "3 a 0", "4 a 0"].into_iter().for_each(|attempt| project.release(attempt, 0));
    site.cli("backfill status 1 --wait").exits(0);
    assert_eq!(start("--from 2024-03-01 --to 2024-03-04 --preview").exits(0).err, "");
}

#[test]
fn a_backfill_takes_a_schedules_times_and_options_and_its_own_mail_lists() {
    let smtp = Receiver::smtp();
    let site = fleet(&["--smtp-url", &smtp.url]);
    let project = Project::new().config("notify.emails", "team@example.com");
    site.upload(
        &project.command("a", "echo ${weir.time} ${region} ${table}").command("b a", "test ${weir.date} = 2024-03-01"),
    );
    site.cli(
        "schedule add p --every 1d --start 2090-01-01T02:30 --zone Asia/Tokyo -p region=eu -p table=live --priority 9 \
         --done-by 07:00 --failure-emails nightly@example.com --success-emails nightly@example.com",
    )
    .exits(0);
    let start = "backfill start p --schedule 1 --from 2024-03-01 --to 2024-03-02";
    site.cli(&format!("{start} --disable b")).exits(2).complains("only parameters and mail");
    site.cli(&format!("{start} -p table=past --failure-emails me@example.com --no-first-failure-mail --wait")).exits(1);

    assert_eq!(
        [1, 2].map(|run| site.log(run, "a")),
        ["2024-03-01T02:30:00+09:00 eu past\n", "2024-03-02T02:30:00+09:00 eu past\n"]
    );
    assert_eq!(site.run(1)["params"]["flowPriority"], "1");
    site.cli("backfill start p --from 2024-03-02 --to 2024-03-02 -p region=x -p table=y --failure-emails= --sla succeed:1h --sla-emails boss@example.com --wait").exits(1);
    assert_eq!(
        Vec::from_iter(
            settled(&site, 3)
                .iter()
                .map(|record| format!("{} {}", record["recipient"], record["subject"]).replace('"', ""))
        ),
        [
            "nightly@example.com Flow 'main' has succeeded on weir",
            "me@example.com Flow 'main' has FAILED on weir",
            "boss@example.com SLA violation for main on weir",
        ]
    );
}

#[test]
fn a_backfill_says_that_it_is_cancelling_and_cannot_be_retried_until_that_is_over() {
    let site = fleet(&["--kill-grace", "10m"]);
    // It outlives the kill until the test lets it end.
    let project = Project::new().file("deaf.sh", "trap '' TERM; exec sh step.sh \"$@\"");
    let project = project.command("a", "sh deaf.sh ${outside} ${azkaban.flow.execid} 0 hold");
    site.upload(&project);
    site.cli("backfill start p --from 2024-03-01 --to 2024-03-02").exits(0);
    project.wait_for("start 1 a 0");
    site.cli("backfill cancel 1").exits(0).says("Backfill 1 of p/main CANCELLING");
    site.wait_for_job(1, "a", "KILLING");
    site.cli("backfill retry 1").exits(1).complains("still being cancelled");

    project.release("1 a 0", 1);
    site.cli("backfill status 1 --wait").exits(1).says("Backfill 1 of p/main CANCELLED");
    site.cli("backfill retry 1").exits(0).says("RUNNING");
    ["2 a 0", "3 a 0"].into_iter().for_each(|attempt| project.release(attempt, 0));
    site.cli("backfill status 1 --wait").exits(0);
}

#[test]
fn a_cancelled_backfill_makes_no_automatic_retry() {
    let (site, project) = (Site::fleet(1), Project::new().held("a"));
    site.upload(&project);
    site.cli("backfill start p --from 2020-01-01 --to 2020-01-01 --param flow.retry.statuses=FAILED").exits(0);
    project.wait_for("start 1 a 0");
    // As when the cancel is stored just as the run fails.
    site.sql("UPDATE backfills SET is_cancelled = true");
    project.release("1 a 0", 1);
    assert_eq!(site.get("backfills/1?wait=80")["status"], "CANCELLED");
    assert_eq!(site.get("runs").as_array().unwrap().len(), 1);
}
