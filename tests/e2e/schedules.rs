//! Schedules, triggers and SLAs.

use jiff::Timestamp;

use crate::harness::*;

pub fn add(site: &Site, definition: Value) -> i64 {
    let answer = site.call("POST", "/api/v1/projects/p/flows/main/schedules", definition.to_string());
    answer.body()["id"].as_i64().unwrap_or_else(|| panic!("{answer:?}"))
}

/// Oldest first.
pub fn firings(site: &Site, schedule: i64) -> Vec<Value> {
    site.get(&format!("schedules/{schedule}/firings?limit=1000")).as_array().unwrap().iter().rev().cloned().collect()
}

#[track_caller]
pub fn wait_for_outcome(site: &Site, schedule: i64, outcome: &str) -> Value {
    wait_for(&format!("a firing that is {outcome}"), || {
        firings(site, schedule).into_iter().find(|firing| firing["outcome"] == outcome)
    })
}

#[test]
fn each_second_has_one_record_and_at_most_one_run_while_leaders_are_killed() {
    let (mut site, project) = (Site::fleet(1), Project::new().quick("a"));
    site.upload(&project);
    let id = add(&site, json!({"cron": "* * * * * ?", "catch_up": "all", "options": {"concurrency": "ignore"}}));
    for _ in 0..5 {
        site.add_scheduler(&[]);
        let seen = firings(&site, id).len();
        wait_until("another firing", || firings(&site, id).len() > seen);
        let leader = site.leader();
        assert_eq!(leader, 0);
        site.schedulers.remove(leader).stop(Signal::SIGKILL);
        site.leader();
    }
    site.cli("schedule pause --all").exits(0);
    wait_for_outcome(&site, id, "paused");

    let records = firings(&site, id);
    let second = |firing: &Value| firing["due_at"].as_str().unwrap().parse::<Timestamp>().unwrap().as_second();
    assert!(records.windows(2).all(|pair| second(&pair[1]) == second(&pair[0]) + 1), "{records:#?}");
    let runs: Vec<i64> = records.iter().filter_map(|firing| firing["run"].as_i64()).collect();
    assert!(runs.len() >= 5, "{records:#?}");
    runs.iter().for_each(|&run| _ = site.ends(run, "SUCCEEDED"));
    assert_eq!(site.sql("SELECT count(*) FROM runs"), [runs.len().to_string()]);
    assert_eq!(project.starts().len(), runs.len());
}

#[test]
fn a_firing_that_makes_no_run_says_why() {
    let (site, project) = (Site::fleet(1), Project::new().held("a"));
    site.upload(&project);
    site.cli("schedule add p --cron 61").exits(2);
    site.cli("schedule add p --every 1s").exits(0);
    wait_for_outcome(&site, 1, "started");
    wait_for_outcome(&site, 1, "overlap");
    site.cli("flow lock p main -m repairs").exits(0);
    assert_has(wait_for_outcome(&site, 1, "locked")["reason"].as_str().unwrap(), "repairs");
    site.cli("start p --concurrency ignore").exits(1).complains("repairs");
    site.cli("schedule add p --every 1h").exits(1).complains("repairs");
    site.cli("schedule replace 1 --every 1h").exits(1).complains("repairs");
    site.cli("flow unlock p main").exits(0);

    let other = scratch();
    std::fs::write(other.path().join("other.job"), "type=noop\n").unwrap();
    site.command(&["upload", other.path().to_str().unwrap(), "--project", "p"]).done().exits(0).complains("chedule 1");
    wait_for_outcome(&site, 1, "orphaned");
    site.cli("schedule show 1").exits(0).says("overlap");
    assert_eq!(site.sql("SELECT count(*) FROM runs"), ["1"]);
}

/// Stops the server, and makes it as if it had been down since the start of 2021.
pub fn go_down_for_years(site: &mut Site) {
    site.stop_server(Signal::SIGTERM);
    site.sql(
        "UPDATE schedules SET next_due = '2021-01-01Z', definition = convert_to(jsonb_set(
             convert_from(definition, 'UTF8')::jsonb, '{start}', '\"2020-06-01\"')::text, 'UTF8')",
    );
}

#[test]
fn after_downtime_each_schedule_follows_its_policy() {
    let (mut site, project) = (Site::fleet(1), Project::new().quick("a"));
    site.upload(&project);
    let ids = ["latest", "all", "none"].map(|policy| {
        let options = json!({"concurrency": "ignore"});
        add(&site, json!({"cron": "0 0 0 1 1 ? 2021-2023,2099", "zone": "UTC", "catch_up": policy, "options": options}))
    });
    go_down_for_years(&mut site);
    site.add_scheduler(&[]);
    let outcomes = ids.map(|id| {
        let records = wait_for("three records", || Some(firings(&site, id)).filter(|records| records.len() == 3));
        records.iter().map(|firing| firing["outcome"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    });
    assert_eq!(outcomes, ["missed missed started", "started started started", "missed missed missed"]);
}

#[test]
fn a_missed_sla_kills_its_run_and_mails_its_list() {
    let (smtp, mut site) = (Receiver::smtp(), Site::on_shared_services());
    site.add_scheduler(&["--smtp-url", &smtp.url]);
    site.add_worker(&[]);
    let project = Project::new().held("a");
    site.upload(&project);
    site.cli("start p --sla finish:1s:kill --sla-emails boss@example.com").exits(0);
    site.ends(1, "KILLED");
    let mail = &smtp.wait_for(1)[0];
    assert_eq!(mail.recipient, "boss@example.com");
    assert_has(&mail.subject, "SLA violation");
}

#[test]
fn waiting_ends_with_a_run_whose_failure_settles_its_sla() {
    let site = Site::fleet(1);
    site.upload(&Project::new().command("a", "false"));
    site.cli("start p --sla succeed:1h --wait").exits(1).says("it did not succeed within 1h");
}

#[test]
fn a_deadline_catches_a_run_that_never_started() {
    let site = Site::fleet(0);
    site.upload(&Project::new().quick("a"));
    site.cli("schedule add p --every 1s --done-by 07:00").exits(0);
    site.cli("flow lock p main -m repairs").exits(0);
    wait_for_outcome(&site, 1, "locked");
    // As if the morning had come.
    site.sql("UPDATE deadlines SET deadline = now()");
    wait_until("the missed deadline", || {
        site.get("events?after=0&type=sla").to_string().contains("no run was started")
    });
}

#[test]
fn another_schedules_success_does_not_meet_a_deadline() {
    let site = Site::fleet(1);
    site.upload(&Project::new().command("a", "test ${region} = eu"));
    for region in ["eu", "us"] {
        site.cli(&format!("schedule add p --every 1s -p region={region} --concurrency ignore --done-by 07:00"))
            .exits(0);
    }
    let failed = wait_for_outcome(&site, 2, "started");
    let twin = wait_for("its twin", || firings(&site, 1).into_iter().find(|twin| twin["due_at"] == failed["due_at"]));
    site.ends(twin["run"].as_i64().unwrap(), "SUCCEEDED");
    site.ends(failed["run"].as_i64().unwrap(), "FAILED");
    site.sql(&format!("UPDATE deadlines SET deadline = now() WHERE due_at = '{}'", failed["due_at"].as_str().unwrap()));
    let miss = format!("run {} is FAILED", failed["run"]);
    wait_until(&miss, || site.get("events?after=0&type=sla").to_string().contains(&miss));
}

#[test]
fn a_replaced_schedule_keeps_its_rhythm_and_an_unknown_worker_is_refused() {
    let site = Site::fleet(0);
    site.upload(&Project::new().quick("a"));
    site.cli("schedule add p --every 1d --start 2090-01-01T02:00").exits(0);
    site.cli("schedule replace 1 --every 1d -p a=b").exits(0);
    assert_eq!(site.get("schedules/1")["definition"]["start"], "2090-01-01T02:00");
    site.cli("schedule add p --every 1d --worker 99").exits(2).complains("worker 99");
}

#[test]
fn a_trigger_follows_uploads_and_rollbacks() {
    let site = Site::fleet(1);
    let upload = |trigger: Value| {
        let mut flow = json!({"nodes": [{"name": "a", "type": "noop"}]});
        if !trigger.is_null() {
            flow["trigger"] = trigger;
        }
        let project = Project::new().file("main.flow", &flow.to_string());
        site.command(&["upload", &project.path()]).done().exits(0)
    };
    let in_year = |year: i32| json!({"schedule": {"type": "cron", "value": format!("0 0 12 1 6 ? {year}")}});
    let roll_back = |version: i32| {
        let answer = site.call("POST", "/api/v1/projects/p/rollback", json!({"version": version}).to_string());
        assert_eq!(answer.status(), 200, "{answer:?}");
    };
    // `ID YEAR PAUSED` of each schedule.
    let schedules = || {
        let line = |it: &Value| format!("{} {} {}", it["id"], &it["next_due"].as_str().unwrap()[..4], it["is_paused"]);
        site.get("schedules").as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(", ")
    };

    upload(in_year(2091));
    assert_eq!(schedules(), "1 2091 false");
    site.cli("schedule replace 1 --every 1d").exits(1).complains("comes from the `trigger`");
    site.cli("schedule remove 1").exits(1).complains("comes from the `trigger`");
    site.cli("schedule pause 1").exits(0);
    upload(in_year(2092));
    assert_eq!(schedules(), "1 2092 true");
    roll_back(1);
    assert_eq!(schedules(), "1 2091 true");
    upload(Value::Null).complains("schedule 1 is removed");
    assert_eq!(schedules(), "");
    roll_back(2);
    assert_eq!(schedules(), "2 2092 false");

    // As if its time had come.
    site.sql("UPDATE schedules SET next_due = date_trunc('second', now())");
    let run = site.ends(wait_for_outcome(&site, 2, "started")["run"].as_i64().unwrap(), "SUCCEEDED");
    assert_eq!([&run["schedule"], &run["version"]], [2, 2]);

    let mut waiting = in_year(2093);
    (waiting["maxWaitMins"], waiting["triggerDependencies"]) =
        (json!(5), json!([{"name": "d", "type": "kafka", "params": {"topic": "t"}}]));
    upload(waiting).complains("will not fire");
    assert_eq!(schedules(), "");
}
