//! Mail, webhooks and job callbacks, as their recipients see them.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};

use crate::harness::*;

pub fn fleet(flags: &[&str]) -> Site {
    let mut site = Site::on_shared_services();
    site.add_scheduler(flags);
    site.add_worker(&[]);
    site
}

/// Oldest first, once there are `count` and none is pending.
#[track_caller]
pub fn settled(site: &Site, count: usize) -> Vec<Value> {
    let records = wait_for(&format!("{count} deliveries to end"), || {
        let records = site.get("deliveries?limit=100").as_array().unwrap().clone();
        (records.len() >= count && records.iter().all(|record| record["state"] != "pending")).then_some(records)
    });
    assert_eq!(records.len(), count, "{records:#?}");
    records.into_iter().rev().collect()
}

/// `RECIPIENT STATE TRIES DETAIL`, a line for each.
fn outcomes(records: &[Value]) -> String {
    let line = |record: &Value| ["recipient", "state", "tries", "detail"].map(|key| record[key].to_string()).join(" ");
    records.iter().map(|record| line(record).replace('"', "") + "\n").collect()
}

fn failing() -> Project {
    let script = "echo '<b>bold</b> & <!channel>'; echo 'logging in with hunter22'; exit 3";
    Project::new().config("db.password", "hunter22").quick("a").script("load a", script)
}

#[test]
fn mail_tells_of_the_first_failure_and_the_end_and_each_address_has_its_record() {
    let (smtp, site_properties) = (Receiver::smtp(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&site_properties, r"azkaban.name=生产\r\nBcc: all@example.com").unwrap();
    let properties = site_properties.path().to_str().unwrap();
    let site =
        fleet(&["--smtp-url", &smtp.url, "--public-url", "https://weir.example.com", "--site-properties", properties]);
    let list = "Ops@example.com, ${Team}@example.com, nobody@example.com, busy@example.com, ${unset}@example.com";
    site.upload(&failing().config("failure.emails", list).config("success.emails", "glad@example.com"));
    site.ends(site.start(json!({"params": {"Team": "data"}, "time": "2030-01-31T02:00:00Z"})), "FAILED");

    let records = outcomes(&settled(&site, 10));
    assert_has(&records, "data@example.com delivered 1 answered 250 taken");
    assert_has(&records, "busy@example.com delivered 2");
    assert_has(&records, "nobody@example.com failed 1 permanent error (550): no such user");
    assert_has(&records, "${unset}@example.com failed 1 it is not a mail address");
    let mails: Vec<_> = smtp.all().into_iter().filter(|mail| mail.recipient == "ops@example.com").collect();
    let [first, last] = &mails[..] else { panic!("{mails:?}") };
    assert_has(&first.subject, "Flow 'main' has encountered a failure on 生产");
    assert_has(&first.text, "no others will start");
    assert_has(&last.subject, "Flow 'main' has FAILED on 生产");
    assert!(!last.header_names.contains(&"bcc".into()));
    for wanted in ["2030-01-31 02:00:00 UTC", "Job 'load' FAILED", "<b>bold</b>", "with ********", "1 of 1 did not"] {
        assert_has(&last.text, wanted);
    }
    assert_has(&last.html, "&lt;b&gt;bold&lt;/b&gt; &amp;");
    assert_has(&last.html, "href=\"https://weir.example.com/executor?execid=1&amp;job=load\"");
    assert!(!format!("{mails:?}").contains("hunter22"));
}

#[test]
fn a_run_replaces_its_projects_lists_and_an_edit_is_mailed() {
    let smtp = Receiver::smtp();
    let site = fleet(&["--smtp-url", &smtp.url]);
    let project =
        Project::new().config("notify.emails", "team@example.com").config("override.emails", "audit@example.com");
    let project = project.held("a").quick("b a").with("table", "old");
    site.upload(&project);
    site.cli("start p --failure-emails me").exits(2).complains("not a mail address");
    site.cli("start p --failure-emails me@example.com --no-first-failure-mail").exits(0);
    project.release("1 a 0", 1);
    site.ends(1, "FAILED");
    site.cli("start p").exits(0);
    let edit = json!({"properties": {"table": "new", "db.password": "hunter22"}}).to_string();
    assert_eq!(site.call("PATCH", "/api/v1/runs/2/jobs/b", edit).status(), 200);
    project.release("2 a 0", 0);

    settled(&site, 3);
    let mails = smtp.all();
    assert_eq!(
        Vec::from_iter(mails.iter().map(|mail| format!("{} {}", mail.recipient, mail.subject))),
        [
            "me@example.com Flow 'main' has FAILED on weir",
            "audit@example.com [Project Property Overridden Alert]",
            "team@example.com Flow 'main' has succeeded on weir",
        ]
    );
    assert_has(&mails[1].text, "In job 'b', admin set");
    assert_has(&mails[1].text, "table: old -> new");
    assert_has(&mails[1].text, "db.password: (not set) -> ********");
}

#[test]
fn with_no_mail_server_the_record_says_so_and_the_mail_can_be_sent_later() {
    let mut site = fleet(&[]);
    site.upload(&Project::new().config("success.emails", "glad@example.com").quick("a"));
    site.start(json!({}));
    settled(&site, 1);
    site.cli("deliveries --run 1 --state failed").exits(0).says("no mail server is set");

    let smtp = Receiver::smtp();
    site.stop_server(Signal::SIGTERM).exits(0);
    site.add_scheduler(&["--smtp-url", &smtp.url]);
    site.cli("deliveries --retry 1").exits(0);
    assert_has(&outcomes(&settled(&site, 1)), "glad@example.com delivered 2");
    assert_eq!(smtp.all().len(), 1);
    site.cli("deliveries --retry 1").exits(1).complains("already been delivered");
}

#[test]
fn an_edit_of_a_project_is_mailed_and_no_edit_shows_a_password() {
    let smtp = Receiver::smtp();
    let site = fleet(&["--smtp-url", &smtp.url]);
    let project = Project::new().config("override.emails", "audit@example.com").held("a");
    let project = project.command("b a", "mysql -phunter22").with("db.password", "hunter22").with("table", "old");
    site.upload(&project);
    site.start(json!({}));
    let edit = |path: &str, change: &Value| site.call("PATCH", &format!("/api/v1/{path}"), change.to_string()).status();
    let set = json!({"command": "mysql -psesame99 sales", "db.password": "sesame99"});
    assert_eq!(edit("runs/1/jobs/b", &json!({"properties": set})), 200);
    smtp.wait_for(1);
    let job = "projects/p/flows/main/jobs/b";
    assert_eq!(edit(job, &json!({"unset": ["unknown"]})), 400);
    assert_eq!(edit(job, &json!({"set": {"table": "old"}})), 200);
    assert_eq!(edit(job, &json!({"set": set, "unset": ["table"]})), 200);

    settled(&site, 2);
    let mails = smtp.all();
    for mail in &mails {
        assert_eq!([&mail.recipient, &mail.subject], ["audit@example.com", "[Project Property Overridden Alert]"]);
        assert_has(&mail.text, "command: mysql -p******** -> mysql -p******** sales");
    }
    assert_has(&mails[1].text, "In job 'b', admin changed command, db.password, table, making version 2.");
    assert_has(&mails[1].text, "table: old -> (not set)");
    let events = site.cli("events --type project.job-edited --json").exits(0);
    assert_eq!(events.json()[0]["subject"], "projects/p/flows/main/jobs/b");
    let shown = format!("{mails:?}{}", events.out);
    assert!(!shown.contains("hunter22") && !shown.contains("sesame99"), "{shown}");
}

#[test]
fn every_list_is_checked_by_one_rule_and_none_can_show_a_password() {
    let site = fleet(&[]);
    site.upload(&failing());
    for flag in ["--failure-emails", "--success-emails", "--sla-emails"] {
        site.cli(&format!("start p --sla finish:1h {flag} me@")).exits(2).complains("\"me@\" is not a mail address");
    }
    let list = "${db.password}@example.com,${team}";
    site.cli(&format!("start p -p team=a@example.com --sla succeed:1h --sla-emails {list} --wait")).exits(1);
    let recipients = Vec::from_iter(settled(&site, 2).iter().map(|record| record["recipient"].clone()));
    assert_eq!(recipients, ["${db.password}@example.com", "a@example.com"]);
}

#[test]
fn a_signed_webhook_gets_through_after_failures_and_a_failover_and_a_dead_one_delays_nothing() {
    let mut site = fleet(&[]);
    site.add_scheduler(&[]);
    let (dead, slack) = (Receiver::http("127.0.0.1", |_| None), Receiver::willing());
    let flaky = Receiver::http("127.0.0.1", |earlier| match earlier {
        0 => Some("503 Service Unavailable".into()),
        1 => None,
        _ => Some("204 No Content".into()),
    });
    site.cli(&format!("webhook add {}", dead.url)).exits(0);
    let added = site.cli(&format!("webhook add {}/T0/sesame --json", flaky.url)).exits(0).json();
    site.cli(&format!("webhook add {} --format slack", slack.url)).exits(0);
    site.cli("webhook add ftp://example.com/sesame").exits(2).complains("http://");
    site.upload(&failing());
    site.ends(site.start(json!({})), "FAILED");

    let message: Value = serde_json::from_str(&slack.wait_for(1)[0].body).unwrap();
    flaky.wait_for(2);
    assert_eq!(site.get("deliveries")[2]["tries"], 0, "the others waited for the dead one");
    let (marked_up, plain): (Vec<_>, Vec<_>) =
        message["blocks"].as_array().unwrap().iter().partition(|block| block["text"]["type"] == "mrkdwn");
    assert!(json!(plain).to_string().contains("<!channel>") && !json!(marked_up).to_string().contains("<!channel>"));
    assert_eq!(message["text"], "Flow 'main' has FAILED on weir");
    site.cli("webhook remove 1").exits(0);
    let old_leader = site.schedulers.remove(0).stop(Signal::SIGKILL);

    let records = settled(&site, 3);
    assert_has(&outcomes(&records), "webhook 1 has been removed");
    assert_has(&outcomes(&records), &format!("{} delivered 2 answered 204", flaky.url));
    let calls = flaky.all();
    let (call, alert) = (&calls[2], serde_json::from_str::<Value>(&calls[2].body).unwrap());
    assert_eq!([&call.line, &call.headers["webhook-id"]], ["POST /T0/sesame", &calls[0].headers["webhook-id"]]);
    assert_eq!([&alert["kind"], &alert["flow"], &alert["failed_jobs"][0]["id"]], ["failure", "main", "load"]);
    assert_has(alert["failed_jobs"][0]["log"].as_str().unwrap(), "<b>bold</b> & <!channel>");
    let key = BASE64_STANDARD.decode(added["secret"].as_str().unwrap().strip_prefix("whsec_").unwrap()).unwrap();
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(&key).unwrap();
    mac.update(
        format!("{}.{}.{}", call.headers["webhook-id"], call.headers["webhook-timestamp"], call.body).as_bytes(),
    );
    mac.verify_slice(&BASE64_STANDARD.decode(&call.headers["webhook-signature"][3..]).unwrap()).unwrap();
    let shown = [site.cli("webhook list --json").exits(0).out, json!(records).to_string(), old_leader.err].concat();
    assert!(!shown.contains("sesame") && !shown.contains("whsec_"), "{shown}");
}

#[test]
fn callbacks_go_for_every_attempt_in_order_and_not_for_a_cancelled_job() {
    let site = fleet(&["--allow-networks", "127.0.0.1"]);
    let receiver = Receiver::http("127.0.0.1", |earlier| Some(if earlier == 0 { "500 Oops" } else { "200 OK" }.into()));
    let url = |path: &str| format!("{}/{path}?job=?{{job}}&is=?{{status}}&try=${{azkaban.job.attempt}}", receiver.url);
    let project = Project::new()
        .script("first", r#"echo '{"rows": "12"}' > "$JOB_OUTPUT_PROP_FILE""#)
        .command("b&c first", "test ${azkaban.job.attempt} -eq 1")
        .with("retries", "1")
        .with("job.notification.started.1.url", &url("started"))
        .with("job.notification.started.3.url", &url("past-a-gap"))
        .with("job.notification.failure.1.url", &url("failure"))
        .with("job.notification.success.1.url", &url("success"))
        .with("job.notification.success.1.method", "POST")
        .with("job.notification.success.1.body", "?{project} ?{flow} ?{executionId} ?{job} ${rows} ${undefined}")
        .with("job.notification.success.1.headers", "Content-Type:text/csv\r\nX-Team: a:b")
        .with("job.notification.completed.1.url", &url("completed"))
        .command("fails b&c", "false")
        .quick("never fails")
        .with("job.notification.completed.1.url", &url("cancelled"));
    site.upload(&project);
    site.ends(site.start(json!({})), "FAILED");
    let alerts_are_made = "SELECT alerted = head AND last_serial = (SELECT max(serial) FROM events) FROM feed_state";
    wait_until("every event to be looked at", || site.sql(alerts_are_made) == ["t"]);

    settled(&site, 6);
    let calls = receiver.all();
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| call.line.replace("?job=b%26c&", " "))),
        [
            "GET /started is=running&try=0",
            "GET /started is=running&try=0",
            "GET /failure is=failed&try=0",
            "GET /completed is=failed&try=0",
            "GET /started is=running&try=1",
            "POST /success is=succeeded&try=1",
            "GET /completed is=succeeded&try=1",
        ]
    );
    assert_eq!(calls[5].body, "p main 1 b&c 12 ${undefined}");
    assert_eq!([&calls[5].headers["content-type"], &calls[5].headers["x-team"]], ["text/csv", "a:b"]);
    assert_has(&calls[5].headers["date"], "GMT");
}

#[test]
fn a_project_reaches_loopback_only_where_that_is_allowed_even_by_name_or_redirect() {
    let (inner, mut site) = (Receiver::http("127.0.0.2", |_| Some("200 OK".into())), fleet(&[]));
    let redirect = format!("302 Found\r\nlocation: {}/inner", inner.url);
    let outer = Receiver::http("127.0.0.1", move |_| Some(redirect.clone()));
    let by_name = outer.url.replace("127.0.0.1", "localhost");
    site.upload(&Project::new().quick("a").with("job.notification.success.1.url", &by_name));
    site.cli(&format!("webhook add {} --project p --on success", inner.url)).exits(0);
    site.start(json!({}));
    let refusals = |site: &Site| outcomes(&settled(site, 2)).matches("`allow-networks` does not include it").count();
    assert_eq!((refusals(&site), outer.all().len(), inner.all().len()), (2, 0, 0));

    let mut retry_allowing = |networks| {
        site.stop_server(Signal::SIGTERM).exits(0);
        site.add_scheduler(&["--allow-networks", networks]);
        site.cli("deliveries --retry 1,2").exits(0);
        (refusals(&site), outer.all().len(), inner.all().len())
    };
    assert_eq!(retry_allowing("127.0.0.1/32"), (2, 1, 0));
    assert_eq!(retry_allowing("127.0.0.1,127.0.0.2"), (0, 2, 2));
}
