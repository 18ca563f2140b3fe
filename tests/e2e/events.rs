//! The feed of events: over HTTP, in the terminal, and on a real queue.

use std::collections::BTreeSet;

use lapin::options::{BasicGetOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Connection, ExchangeKind};

use crate::harness::*;

/// A consumer's durable queue. It is connected only while it is being read.
struct Queue {
    url: String,
    name: String,
}

impl Queue {
    fn bind(site: &Site, pattern: &str) -> Self {
        let queue = Self { url: site.amqp_url.clone(), name: format!("{} {pattern}", site.namespace) };
        queue.with_channel(async |channel| {
            let (exchange, none) = (format!("{}.events", site.namespace), FieldTable::default);
            let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
            channel.exchange_declare(exchange.as_str().into(), ExchangeKind::Topic, durable, none()).await.unwrap();
            let durable = QueueDeclareOptions { durable: true, ..Default::default() };
            let name = channel.queue_declare(queue.name.as_str().into(), durable, none()).await.unwrap().name().clone();
            channel.queue_bind(name, exchange.into(), pattern.into(), Default::default(), none()).await.unwrap();
        });
        queue
    }

    fn with_channel<T>(&self, work: impl AsyncFnOnce(&Channel) -> T) -> T {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let connection = Connection::connect(&self.url, Default::default()).await.unwrap();
            let done = work(&connection.create_channel().await.unwrap()).await;
            connection.close(200, "done".into()).await.unwrap();
            done
        })
    }

    /// The first delivery of each event, up to the one with this id.
    fn read_to(&self, last: &Value) -> Vec<Value> {
        let (mut events, mut seen) = (Vec::<Value>::new(), BTreeSet::new());
        wait_until("the last event to be published", || {
            self.with_channel(async |channel| {
                let get = || channel.basic_get(self.name.as_str().into(), BasicGetOptions { no_ack: true });
                while let Some(message) = get().await.unwrap() {
                    assert_eq!(*message.properties.delivery_mode(), Some(2));
                    let event: Value = serde_json::from_slice(&message.data).unwrap();
                    events.extend(seen.insert(id(&event)).then_some(event));
                }
            });
            seen.contains(&id(last))
        });
        events
    }
}

fn id(event: &Value) -> i64 {
    event["id"].as_str().unwrap().parse().unwrap()
}

fn events(site: &Site, flags: &str) -> Vec<Value> {
    site.cli(format!("events --json {flags}").trim()).exits(0).json().as_array().unwrap().clone()
}

/// The whole feed, once it holds all events of these ended runs, each run's in order and none twice.
fn complete_feed(site: &Site, runs: &[i64]) -> Vec<Value> {
    let numbers =
        |events: &mut dyn Iterator<Item = &Value>| Vec::from_iter(events.map(|event| event["number"].clone()));
    let stored = |run| numbers(&mut site.get(&format!("runs/{run}/events")).as_array().unwrap().iter());
    let stored: Vec<_> = runs.iter().map(stored).collect();
    let feed = wait_for("the feed to catch up", || {
        let feed = events(site, "");
        let of_runs = feed.iter().filter(|event| event["data"]["number"].is_number()).count();
        (of_runs >= stored.iter().map(Vec::len).sum()).then_some(feed)
    });
    assert_eq!(Vec::from_iter(feed.iter().map(id)), Vec::from_iter(1..=feed.len() as i64));
    for (&run, stored) in runs.iter().zip(stored) {
        assert_eq!(numbers(&mut feed.iter().map(|event| &event["data"]).filter(|data| data["run"] == run)), stored);
    }
    feed
}

#[test]
fn solo_streams_its_events_with_filters_and_from_any_place() {
    let site = Site::solo(&[]);
    site.upload(&Project::new().quick("a").command("b a", "false"));
    let mut follower = Daemon::start(&mut site.command(&["events", "--follow", "--after", "0"]));
    let run = site.start(json!({"time": "2030-01-31T02:00:00Z"}));
    assert_has(&follower.heard("run.failed p/main runs/1"), "`b` failed");

    let feed = complete_feed(&site, &[run]);
    let failed = &events(&site, "--project P --type job.failed,sla")[..];
    let [failed] = failed else { panic!("{failed:?}") };
    assert_eq!([&failed["specversion"], &failed["type"]], ["1.0", "weir.job.failed.v1"]);
    assert_eq!([&failed["subject"], &failed["data"]["logical_time"]], ["runs/1/jobs/b", "2030-01-31T02:00:00Z"]);
    assert_eq!(events(&site, "--type worker")[0]["type"], "weir.worker.ready.v1");
    assert_eq!(events(&site, "--after 3"), feed[3..]);
    assert_eq!(site.get("events?after=1&limit=2"), json!({"events": feed[1..3], "next": 3, "more": true}));
    assert_eq!(site.get("events?after=0&flow=other"), json!({"events": [], "next": feed.len(), "more": false}));

    let stream = site.get("events/stream?after=2&wait=3");
    let data = stream.as_str().unwrap().lines().filter_map(|line| line.strip_prefix("data: "));
    assert_eq!(Vec::from_iter(data.map(|event| serde_json::from_str::<Value>(event).unwrap())), feed[2..]);
    site.cli("events --after 999").exits(2).complains("the latest event");
    site.cli("events --type runs").exits(2).complains("run.failed");
    site.cli("events --type run.faild").exits(2).complains("failed-finishing");
}

#[test]
fn a_change_that_commits_after_later_ones_is_not_skipped() {
    let mut site = Site::fleet(1);
    site.add_scheduler(&[]);
    site.upload(&Project::new().quick("a"));
    // The first run's transaction is held open, after its event has been numbered, until `gate` has a row.
    site.sql(
        "CREATE TABLE gate ();
         CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             WHILE NOT EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NULL;
         END $$;
         CREATE TRIGGER then_dawdle AFTER INSERT ON runs FOR EACH ROW WHEN (new.id = 1) EXECUTE FUNCTION dawdle()",
    );
    let slow = Daemon::start(&mut site.command(&["start", "p", "--concurrency", "ignore"]));
    let dawdlers = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
    wait_until("the first run to be held", || !site.sql(dawdlers).is_empty());
    site.ends(site.start(json!({"concurrency": "ignore"})), "SUCCEEDED");
    complete_feed(&site, &[2]);
    site.sql("INSERT INTO gate DEFAULT VALUES");
    slow.wait().exits(0);
    site.ends(1, "SUCCEEDED");
    complete_feed(&site, &[1, 2]);
}

#[test]
fn a_queue_misses_no_event_across_a_broker_crash_an_alarm_and_a_killed_leader() {
    let (mut site, mut broker) = (Site::on_shared_services(), Service::rabbitmq());
    site.amqp_url = broker.url.clone();
    let [all, failures, others] = ["#", "run.failed.p.*", "run.failed.other.*"].map(|key| Queue::bind(&site, key));
    site.add_scheduler(&[]);
    site.add_worker(&[]);
    site.add_scheduler(&[]);
    site.upload(&Project::new().quick("a").quick("b a").command("c b", "test ${azkaban.flow.execid} -ne 7"));
    let mut runs = Vec::new();
    let mut start_some = |site: &Site| runs.extend([(); 3].map(|()| site.start(json!({"concurrency": "ignore"}))));

    start_some(&site);
    site.ends(1, "SUCCEEDED");
    broker.crash();
    start_some(&site);
    broker.start();
    site.ends(4, "SUCCEEDED");
    broker.set_memory_alarm(true);
    start_some(&site);
    wait_until("events that the broker holds up", || !events(&site, "--run 9").is_empty());
    site.schedulers.remove(0).stop(Signal::SIGKILL);
    start_some(&site);
    broker.set_memory_alarm(false);
    runs.iter().for_each(|&run| _ = site.ends(run, if run == 7 { "FAILED" } else { "SUCCEEDED" }));

    let feed = complete_feed(&site, &runs);
    assert_eq!(all.read_to(feed.last().unwrap())[..feed.len()], feed);
    let failed = events(&site, "--type run.failed");
    assert_eq!(failures.read_to(&failed[0]), failed);
    others.with_channel(async |channel| {
        assert!(channel.basic_get(others.name.as_str().into(), Default::default()).await.unwrap().is_none());
    });
}
