//! Who hears of firings that made no run and of missed deadlines, and how often.

use crate::alerts::{fleet, settled};
use crate::harness::*;
use crate::schedules::{add, firings, go_down_for_years, wait_for_outcome};

/// `RECIPIENT SUBJECT` of each delivery, sorted, once every change so far has been looked at.
#[track_caller]
fn told(site: &Site, count: usize) -> Vec<String> {
    let head = wait_for("the feed to be extended", || {
        site.sql("SELECT head FROM feed_state WHERE NOT EXISTS (SELECT FROM occurrences)").pop()
    });
    wait_until("alerts to be made", || site.sql(&format!("SELECT alerted >= {head} FROM feed_state")) == ["t"]);
    let line = |record: &Value| format!("{} {}", record["recipient"], record["subject"]).replace('"', "");
    let mut lines = Vec::from_iter(settled(site, count).iter().map(line));
    lines.sort();
    lines
}

/// As if the time of every deadline had come. Returns the `alerts` of each miss so far.
fn pass_deadlines(site: &Site, misses: usize) -> Vec<Value> {
    site.sql("UPDATE deadlines SET deadline = now()");
    wait_for("the missed deadlines", || {
        let events = site.get("events?after=0&type=sla")["events"].as_array().unwrap().clone();
        (events.len() >= misses).then(|| events.iter().map(|event| event["data"]["alerts"].clone()).collect())
    })
}

/// Makes the `nth` firing of schedule 1, whose own start is far off, fall due. All are in one minute that has just passed.
fn fire(site: &Site, nth: usize) {
    site.sql(
        "UPDATE schedules SET next_due = coalesce(
             (SELECT max(due_at) + interval '1 s' FROM firings), date_trunc('minute', now()) - interval '1 min')",
    );
    wait_until("the firing", || firings(site, 1).len() == nth);
}

/// A time of day in UTC that will not come during the test.
fn far_off() -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(12)).strftime("%H:%M").to_string()
}

#[test]
fn missed_firings_share_a_mail_to_the_schedules_list_or_else_the_live_versions() {
    let smtp = Receiver::smtp();
    let mut site = fleet(&[]);
    for list in ["live@example.com", "rolled-back@example.com"] {
        site.upload(&Project::new().config("failure.emails", list).quick("a"));
    }
    assert_eq!(site.call("POST", "/api/v1/projects/p/rollback", "{}").status(), 200);
    let own = json!({"failure_emails": ["${team}@example.com"], "params": {"team": "own"}});
    for options in [json!({}), own, json!({"failure_emails": []})] {
        let cron = "0 0 9 1 1 ? 2021-2023,2099";
        add(&site, json!({"cron": cron, "zone": "Asia/Tokyo", "catch_up": "none", "options": options}));
    }
    go_down_for_years(&mut site);
    site.add_scheduler(&["--smtp-url", &smtp.url]);

    wait_for_outcome(&site, 3, "missed");
    let subject = "Missed Azkaban Schedule Notification";
    assert_eq!(told(&site, 2), [format!("live@example.com {subject}"), format!("own@example.com {subject}")]);
    for mail in smtp.all() {
        assert_has(&mail.text, "made no run for 2021-01-01 09:00:00 JST and the 2 times after it");
    }
    site.cli("schedule show 3").exits(0).says("failure mail: nobody");
}

#[test]
fn a_missed_firing_is_not_lost_when_the_feed_is_read_again_together_with_an_earlier_one() {
    let mut site = fleet(&[]);
    site.upload(&Project::new().config("failure.emails", "ops@example.com").quick("a"));
    add(&site, json!({"cron": "0 0 0 1 1 ? 2021,2099", "zone": "UTC", "catch_up": "none"}));
    go_down_for_years(&mut site);
    site.add_scheduler(&[]);
    wait_for_outcome(&site, 1, "missed");
    told(&site, 1);

    // As if the leader had died before it noted its place, with another missed firing in the feed by then.
    site.stop_server(Signal::SIGTERM);
    site.sql(
        "INSERT INTO feed (position, number, body)
         SELECT head + 1, number, convert_to(replace(convert_from(body, 'UTF8'), '2021-', '2020-'), 'UTF8')
         FROM feed, feed_state WHERE convert_from(body, 'UTF8') LIKE '%missed%';
         UPDATE feed_state SET head = head + 1, alerted = 0",
    );
    site.add_scheduler(&[]);
    told(&site, 2);
}

#[test]
fn a_schedules_list_hears_once_of_refused_firings_and_once_of_their_deadline() {
    let smtp = Receiver::smtp();
    let site = fleet(&["--smtp-url", &smtp.url]);
    let project = || Project::new().config("failure.emails", "flow@example.com").quick("a");
    site.upload(&project().quick("b"));
    let schedule = format!("--only b --zone UTC --done-by {} --failure-emails own@example.com", far_off());
    site.cli(&format!("schedule add p --every 1s --start 2090-01-01 {schedule}")).exits(0);
    site.upload(&project());
    for second in 1..=3 {
        fire(&site, second);
    }
    assert!(firings(&site, 1).iter().all(|firing| firing["outcome"] == "refused"));

    assert_eq!(pass_deadlines(&site, 1), [true]);
    assert_eq!(
        told(&site, 2),
        ["own@example.com Flow 'main' could not be started on weir", "own@example.com SLA violation for main on weir"]
    );
}

#[test]
fn a_paused_schedules_deadline_alerts_once_for_each_pause() {
    let site = fleet(&[]);
    site.upload(&Project::new().config("failure.emails", "ops@example.com").quick("a"));
    site.cli(&format!("schedule add p --every 1s --start 2090-01-01 --zone UTC --done-by {}", far_off())).exits(0);
    site.cli("schedule pause 1").exits(0);
    fire(&site, 1);
    fire(&site, 2);
    assert_eq!(pass_deadlines(&site, 1), [true]);
    fire(&site, 3);
    assert_eq!(pass_deadlines(&site, 2), [true, false]);

    // Resumed too late for this firing, so its work is still to do.
    fire(&site, 4);
    site.cli("schedule resume 1").exits(0);
    assert_eq!(pass_deadlines(&site, 3), [true, false, true]);
    site.cli("schedule pause 1").exits(0);
    fire(&site, 5);
    assert_eq!(pass_deadlines(&site, 4), [true, false, true, true]);
    told(&site, 3);
}
