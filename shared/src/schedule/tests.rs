use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::*;

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn every(period: &str, start: &str, zone: &str) -> Timing {
    let (every, start, zone) = (Some(period.into()), Some(start.into()), Some(zone.into()));
    ScheduleDefinition { every, start, zone, ..Default::default() }.timing().unwrap()
}

fn next(timing: &Timing, after: &str, count: usize) -> Vec<String> {
    let times = std::iter::successors(timing.next_after(at(after)), |&at| timing.next_after(at));
    times
        .take(count)
        .map(|at| at.to_zoned_datetime(timing.zone.clone()).strftime("%m-%d %H:%M%:z").to_string())
        .collect()
}

#[test]
fn a_monthly_period_does_not_drift() {
    let timing = every("1mo", "2030-01-31T06:00", "UTC");
    assert_eq!(next(&timing, "2020-01-01T00:00Z", 3), ["01-31 06:00+00:00", "02-28 06:00+00:00", "03-31 06:00+00:00"]);
    assert_eq!(next(&timing, "2090-03-01T00:00Z", 1), ["03-31 06:00+00:00"]);
}

#[test]
fn days_keep_the_clock_and_hours_keep_their_length_through_daylight_saving() {
    let daily = every("1d", "2030-01-01T02:30", "Europe/Berlin");
    assert_eq!(next(&daily, "2030-03-30T00:00Z", 3), ["03-30 02:30+01:00", "03-31 03:00+02:00", "04-01 02:30+02:00"]);
    assert_eq!(next(&daily, "2030-10-26T12:00Z", 2), ["10-27 02:30+02:00", "10-28 02:30+01:00"]);
    let elapsed = every("24h", "2030-01-01T02:30", "Europe/Berlin");
    assert_eq!(next(&elapsed, "2030-03-30T00:00Z", 2), ["03-30 02:30+01:00", "03-31 03:30+02:00"]);
}

#[test]
fn start_and_end_are_included_and_a_backfill_reaches_before_the_start() {
    let text = |text: &str| Some(text.to_owned());
    let definition = ScheduleDefinition {
        cron: text("0 0,23 * * *"),
        zone: text("Asia/Tokyo"),
        start: text("2030-05-01"),
        end: text("2030-05-01"),
        ..Default::default()
    };
    assert_eq!(next(&definition.timing().unwrap(), "2020-01-01T00:00Z", 5), ["05-01 00:00+09:00", "05-01 23:00+09:00"]);
    let earlier: Vec<_> =
        every("2d", "2030-05-10T01:00", "UTC").between(at("2030-05-02T01:00Z"), at("2030-05-06T01:00Z")).collect();
    assert_eq!(earlier, ["02", "04", "06"].map(|day| at(&format!("2030-05-{day}T01:00Z"))));
}

#[test]
fn a_refusal_names_the_field_and_the_remedy() {
    let refusal = |json: &str| {
        serde_json::from_str::<ScheduleDefinition>(json)
            .unwrap()
            .settle(&TimeZone::UTC, at("2030-01-01T00:00Z"))
            .err()
            .unwrap()
    };
    for (json, words) in [
        (r#"{}"#, "exactly one of"),
        (r#"{"every": "1M"}"#, "`1mo`"),
        (r#"{"every": "10ms"}"#, "whole seconds"),
        (r#"{"at": "31/01/2030"}"#, "`at` must be a time such as"),
        (r#"{"at": "2029-01-01"}"#, "never fire"),
        (r#"{"cron": "0 0 0 30 2 ?"}"#, "never fire"),
        (r#"{"cron": "0 25 * * *"}"#, "hour"),
        (r#"{"cron": "@daily", "zone": "Mars/Base"}"#, "not a time zone"),
    ] {
        assert!(refusal(json).contains(words), "{}", refusal(json));
    }
}

#[test]
fn after_downtime_the_policy_picks_the_firings_that_run() {
    let hourly = every("1h", "2030-01-01T00:00", "UTC");
    let hour = |hour: u32| at(&format!("2030-01-01T{hour:02}:00Z"));
    let firings = |policy, now| {
        let found = overdue(&hourly, policy, hour(1), at(now));
        assert_eq!(found.next_due, Some(hour(4)));
        found.firings
    };
    let (missed, run) =
        (|at| Due::Missed { at: hour(at), count: 1 }, |at, is_backlog| Due::Run { at: hour(at), is_backlog });
    assert_eq!(firings(CatchUp::Latest, "2030-01-01T03:20Z"), [missed(1), missed(2), run(3, false)]);
    assert_eq!(firings(CatchUp::All, "2030-01-01T03:20Z"), [run(1, true), run(2, true), run(3, false)]);
    assert_eq!(firings(CatchUp::None, "2030-01-01T03:20Z"), [missed(1), missed(2), missed(3)]);
    assert_eq!(firings(CatchUp::None, "2030-01-01T03:00:20Z"), [missed(1), missed(2), run(3, false)]);
}

#[test]
fn a_long_downtime_accounts_for_every_firing_in_few_records_and_never_floods() {
    let (timing, now) = (every("1s", "2030-01-01", "UTC"), at("2030-01-01T08:21:40Z"));
    let (mut next, mut firings) = (at("2030-01-01T00:00:01Z"), Vec::new());
    while next <= now {
        let found = overdue(&timing, CatchUp::All, next, now);
        next = found.next_due.unwrap();
        firings.extend(found.firings);
    }
    let missed: u32 = firings.iter().map(|due| if let Due::Missed { count, .. } = due { *count } else { 0 }).sum();
    assert_eq!((missed, firings.len(), firings.last()), (30_000, 103, Some(&Due::Run { at: now, is_backlog: false })));
}

#[test]
fn a_period_with_no_start_first_fires_one_period_later() {
    for now in ["2030-01-01T02:00:00.1Z", "2030-01-01T02:00:00.9Z"].map(at) {
        let mut definition = ScheduleDefinition { every: Some("1d".into()), ..Default::default() };
        let timing = definition.settle(&TimeZone::UTC, now).unwrap();
        assert_eq!(timing.next_after(now), Some(at("2030-01-02T02:00Z")));
    }
}

#[test]
fn a_time_that_names_its_zone_is_read_in_it() {
    let read = |text| moment("at", text, &TimeZone::UTC, false).ok();
    assert_eq!(read("2030-01-01T09:00[Asia/Tokyo]"), Some(at("2030-01-01T00:00Z")));
    assert_eq!(read("2030-01-01T09:00[Asia/Nowhere]"), None);
}
