use proptest::prelude::*;
use serde::Deserialize;

use super::*;
use crate::job::testing::{assert_mentions, seeded};

/// What Quartz 2.3.2 gave for each expression.
#[derive(Deserialize)]
struct Answers {
    cases: Vec<Answer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    expression: String,
    invalid: bool,
    timezone: String,
    after: Timestamp,
    next: Vec<Timestamp>,
}

fn firings(cron: &Cron, zone: &str, after: Timestamp) -> impl Iterator<Item = Timestamp> {
    let zone = TimeZone::get(zone).unwrap();
    std::iter::successors(cron.next_after(after, &zone), move |last| cron.next_after(*last, &zone))
}

/// Compares the next firings, written in `format` as the zone's clock shows them, with a list.
#[track_caller]
fn assert_fires(expression: &str, zone: &str, after: &str, format: &str, expected: &str) {
    let cron = Cron::parse(expression).unwrap();
    let shown =
        firings(&cron, zone, after.parse().unwrap()).map(|at| at.in_tz(zone).unwrap().strftime(format).to_string());
    assert_eq!(shown.take(expected.split(", ").count()).collect::<Vec<_>>().join(", "), expected, "{expression}");
}

#[track_caller]
fn assert_days(expression: &str, expected: &str) {
    assert_fires(expression, "UTC", "2027-01-01T12:00Z", "%a %b %-d", expected);
}

#[test]
fn every_recorded_answer_of_quartz_is_matched() {
    let answers: Answers = serde_json::from_str(include_str!("quartz_answers.json")).unwrap();
    assert_eq!(answers.cases.len(), 87);
    for Answer { expression, invalid, timezone, after, next } in answers.cases {
        let parsed = Cron::parse_quartz(&expression);
        assert_eq!(parsed.is_err(), invalid, "{expression}: {parsed:?}");
        if let Ok(cron) = parsed {
            assert_eq!(firings(&cron, &timezone, after).take(5).collect::<Vec<_>>(), next, "{expression}");
        }
    }
}

const NEW_YORK: &str = "America/New_York";
const BERLIN: &str = "Europe/Berlin";
/// Changes by half an hour, and in the other seasons.
const LORD_HOWE: &str = "Australia/Lord_Howe";
const CLOCK: &str = "%-d %H:%M%z";

#[test]
fn a_time_in_a_skipped_hour_fires_once_when_the_gap_ends() {
    assert_fires("0 30 2 * * ?", NEW_YORK, "2027-03-13T00:00Z", CLOCK, "13 02:30-0500, 14 03:00-0400, 15 02:30-0400");
    assert_fires("0 0 2 * * ?", BERLIN, "2027-03-27T00:00Z", CLOCK, "27 02:00+0100, 28 03:00+0200, 29 02:00+0200");
    assert_fires("0 15 2 * * ?", LORD_HOWE, "2027-10-01T00:00Z", CLOCK, "2 02:15+1030, 3 02:30+1100, 4 02:15+1100");
    assert_fires("0 0/20 2,3 * * ?", BERLIN, "2027-03-28T00:00Z", CLOCK, "28 03:00+0200, 28 03:20+0200");
    assert_fires("@daily", "America/Santiago", "2027-09-04T12:00Z", CLOCK, "5 01:00-0300, 6 00:00-0300");
}

#[test]
fn a_time_in_a_repeated_hour_fires_only_the_first_time() {
    assert_fires("0 30 1 * * ?", NEW_YORK, "2027-11-06T00:00Z", CLOCK, "6 01:30-0400, 7 01:30-0400, 8 01:30-0500");
    assert_fires("0 30 2 * * ?", BERLIN, "2027-10-30T00:00Z", CLOCK, "30 02:30+0200, 31 02:30+0200, 1 02:30+0100");
    assert_fires("0 45 1 * * ?", LORD_HOWE, "2027-04-02T00:00Z", CLOCK, "3 01:45+1100, 4 01:45+1100, 5 01:45+1030");
    assert_fires("0 30 1 * * ?", NEW_YORK, "2027-11-07T01:10-05:00", CLOCK, "8 01:30-0500");
}

#[test]
fn an_expression_for_every_hour_keeps_its_rhythm_through_both_changes() {
    let changes = [
        (NEW_YORK, ["2027-03-14T04:00Z", "2027-11-07T03:00Z"]),
        (BERLIN, ["2027-03-27T22:00Z", "2027-10-30T22:00Z"]),
        (LORD_HOWE, ["2027-10-02T13:00Z", "2027-04-03T12:00Z"]),
    ];
    for (zone, starts) in changes {
        for (expression, minutes) in [("0 0/15 * * * ?", 15), ("10,40 0-23 * * *", 30), ("0 20 0/1 * * ?", 60)] {
            for start in starts.iter().filter(|_| zone != LORD_HOWE || minutes <= 30) {
                let cron = Cron::parse(expression).unwrap();
                let times: Vec<_> = firings(&cron, zone, start.parse().unwrap()).take(24).collect();
                let offset = |at: &Timestamp| at.in_tz(zone).unwrap().offset();
                assert_ne!(offset(&times[0]), offset(&times[23]), "{zone} does not change after {start}");
                for pair in times.windows(2) {
                    assert_eq!(pair[1].duration_since(pair[0]).as_mins(), minutes, "{expression} in {zone}: {pair:?}");
                }
            }
        }
    }
}

#[test]
fn an_hourly_expression_repeats_its_last_hour_if_the_clock_does() {
    assert_fires("0 30 * 3 4 ? 2027", "America/Santiago", "2027-04-03T23:30-03:00", CLOCK, "3 23:30-0400");
}

#[test]
fn crontab_counts_weekdays_from_zero_and_also_takes_seven_for_sunday() {
    assert_days("0 9 * * 1", "Mon Jan 4, Mon Jan 11");
    assert_days("0 9 * * 0", "Sun Jan 3, Sun Jan 10");
    assert_days("0 9 * * 5-7", "Sat Jan 2, Sun Jan 3, Fri Jan 8");
    assert_days("0 9 * * sat-mon", "Sat Jan 2, Sun Jan 3, Mon Jan 4, Sat Jan 9");
    assert_days("0 9 * * */3", "Sat Jan 2, Sun Jan 3, Wed Jan 6");
    assert_days("0 9 * * 5#2", "Fri Jan 8, Fri Feb 12");
    assert_days("0 0 9 ? * 1", "Sun Jan 3, Sun Jan 10");
}

#[test]
fn crontab_fires_on_either_day_unless_one_field_starts_with_a_star() {
    assert_days("0 9 6,13 * 1", "Mon Jan 4, Wed Jan 6, Mon Jan 11, Wed Jan 13");
    assert_days("0 9 */2 * 1", "Mon Jan 11, Mon Jan 25");
    assert_days("0 9 13 * *", "Wed Jan 13, Sat Feb 13");
}

#[test]
fn shorthands_fire_at_the_start_of_their_period() {
    for (shorthand, expected) in [
        ("@hourly", "2027-01-01 13:00"),
        (" @DAILY ", "2027-01-02 00:00"),
        ("@weekly", "2027-01-03 00:00"),
        ("@monthly", "2027-02-01 00:00"),
        ("@annually", "2028-01-01 00:00"),
    ] {
        assert_fires(shorthand, "UTC", "2027-01-01T12:00Z", "%F %R", expected);
    }
}

#[test]
fn forms_that_quartz_tolerates_mean_what_they_do_there() {
    assert_days("0 0 9 ? february MONDAY", "Mon Feb 1, Mon Feb 8");
    assert_days("0 0/60 0/24 * * ?", "Sat Jan 2, Sun Jan 3");
    assert_days("0 0/0 2 * * ?", "Sat Jan 2, Sun Jan 3");
}

#[test]
fn a_month_too_short_for_the_day_is_passed_over() {
    assert_days("0 0 9 31W * ?", "Fri Jan 29, Wed Mar 31, Mon May 31");
    assert_days("0 0 9 L-30 * ?", "Mon Mar 1, Sat May 1");
}

#[test]
fn a_refusal_names_the_field_and_the_remedy() {
    for (expression, expected) in [
        ("60 * * * * ?", "the second field, `60`: `60` is not one of its values; write 0 to 59"),
        (
            "0 0/90 * * * ?",
            "the minute field, `0/90`: a step counts within this field alone, so write one from 1 to 60",
        ),
        ("0 0 1,,2 * * ?", "the hour field, `1,,2`: a value is missing"),
        ("0 0 ? * * ?", "the hour field, `?`: `?` stands alone"),
        ("0 0 9 1W,15W * ?", "the day of month field, `1W,15W`: `L` and `W` cannot be in a list"),
        ("0 0 9 L-31 * ?", "`L-1` to `L-30`"),
        ("0 0 9 1 JANU ?", "the month field, `JANU`"),
        ("0 0 9 ? * 0", "write 1 (Sunday) to 7 (Saturday)"),
        ("0 9 * * 8", "write 0 (Sunday) to 7"),
        ("0 0 9 ? * MON-FRI/2", "write numbers, or a list"),
        ("0 0 9 1 1 ? 2030-2028", "the year field, `2030-2028`: the range runs backwards; write `2028-2030`"),
        ("0 0 9 * * *", "write it as the day of week"),
        ("0 0 9 * * MON", "write it as the day of month"),
        ("0 0 9 * * ? * *", "5 to 7 fields, not 8"),
        ("@reboot", "`@reboot` is not a shorthand for a time"),
    ] {
        assert_mentions(&Cron::parse(expression).unwrap_err(), expected);
    }
    assert_mentions(&Cron::parse(&"1,".repeat(5000)).unwrap_err(), "at most 2000 characters");
}

#[test]
fn the_ends_of_time_are_harmless() {
    let zone = TimeZone::get(NEW_YORK).unwrap();
    for expression in ["0 0 0 * * ?", "0 0 * * * ?"] {
        let cron = Cron::parse(expression).unwrap();
        assert_eq!(cron.next_after(Timestamp::MAX, &zone), None);
        assert_eq!(cron.next_after(Timestamp::MIN, &zone), "1970-01-01T05:00Z".parse().ok());
    }
    assert_eq!(Cron::parse("* * * 31 2 ?").unwrap().next_after(Timestamp::UNIX_EPOCH, &zone), None);
}

fn some_of(numbers: std::ops::RangeInclusive<i8>) -> impl Strategy<Value = BTreeSet<i8>> {
    prop::collection::btree_set(numbers, 1..4)
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_text_is_refused_or_fires_later(
        expression in r"(([0-9]{1,2}|[*?LW]|MON|[-,/#+é]){1,3} ){5,7}|(([1-7]|\*)([-,/][1-7])? ){5}|.{0,30}",
        second in 1_700_000_000..1_900_000_000i64,
    ) {
        let after = Timestamp::from_second(second).unwrap();
        if let Ok(cron) = Cron::parse(&expression) {
            prop_assert!(firings(&cron, BERLIN, after).take(1).all(|firing| firing > after));
        }
    }

    #[test]
    fn the_next_firing_is_the_first_that_a_plain_search_finds(
        minutes in some_of(0..=59), hours in some_of(0..=23), days in some_of(1..=29), months in some_of(1..=12),
        millisecond in 1_700_000_000_000..1_900_000_000_000i64,
    ) {
        let list = |numbers: &BTreeSet<i8>| numbers.iter().map(i8::to_string).collect::<Vec<_>>().join(",");
        let cron = Cron::parse(&([&minutes, &hours, &days, &months].map(list).join(" ") + " *")).unwrap();
        let after = Timestamp::from_millisecond(millisecond).unwrap();
        let start = Offset::UTC.to_datetime(after);
        let (hours, minutes) = (&hours, &minutes);
        let expected = std::iter::successors(Some(start.date()), |date| date.tomorrow().ok())
            .filter(|date| days.contains(&date.day()) && months.contains(&date.month()))
            .flat_map(|date| hours.iter().flat_map(move |hour| minutes.iter().map(move |m| date.at(*hour, *m, 0, 0))))
            .find(|time| *time > start);
        prop_assert_eq!(cron.next_after(after, &TimeZone::UTC).map(|at| Offset::UTC.to_datetime(at)), expected);
    }
}
