//! When a schedule fires, from the parameters of its two forms and back.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};
use weir_shared::cron::Cron;
use weir_shared::keys;
use weir_shared::schedule::{CatchUp, ScheduleDefinition};

use super::params::Params;
use crate::operations::{Error, Result};

/// Azkaban's letter, Weir's unit, and Azkaban's word. The largest comes first.
const UNITS: [(char, &str, &str); 7] = [
    ('y', "y", "year"),
    ('M', "mo", "month"),
    ('w', "w", "week"),
    ('d', "d", "day"),
    ('h', "h", "hour"),
    ('m', "m", "minute"),
    ('s', "s", "second"),
];

fn common(params: &Params) -> Result<ScheduleDefinition> {
    let end = params.optional_number("endSchedTime")?.map(Timestamp::from_millisecond).transpose();
    let end = end.map_err(|_| Error::Invalid("Invalid date and time: endSchedTime is out of range".into()))?;
    let catch_up = if params.is_true("backExecuteOnce") { CatchUp::Latest } else { CatchUp::None };
    Ok(ScheduleDefinition { end: end.map(|end| end.to_string()), catch_up, ..ScheduleDefinition::default() })
}

pub fn read_cron(params: &Params, now: Timestamp) -> Result<ScheduleDefinition> {
    let text = params.required("cronExpression")?.trim();
    let cause = match Cron::parse(text) {
        Ok(cron) if cron.next_after(now, &TimeZone::UTC).is_some() => {
            // The client that sends a zone promises the site's in place of one that is not known.
            let zone = params.filled("timezone").and_then(|name| Some(keys::zone(name).ok()?.iana_name()?.into()));
            return Ok(ScheduleDefinition { cron: Some(text.into()), zone, ..common(params)? });
        }
        Ok(_) => "it would never fire".into(),
        Err(cause) => cause,
    };
    Err(Error::Invalid(format!("This expression <{text}> can not be parsed to quartz cron. ({cause})")))
}

pub fn read_period(params: &Params, site_zone: &TimeZone, now: Timestamp) -> Result<ScheduleDefinition> {
    let (date, time) = (params.get("scheduleDate").unwrap_or_default().trim(), params.required("scheduleTime")?);
    let first = || {
        let [hour, minute, half, zone] = time.split(',').map(str::trim).collect::<Vec<_>>()[..] else { return None };
        let zone = if zone == "UTC" { TimeZone::UTC } else { site_zone.clone() };
        let hour = hour.parse::<u8>().ok()? % 12 + if half.eq_ignore_ascii_case("pm") { 12 } else { 0 };
        let date =
            if date.is_empty() { zone.to_datetime(now).date() } else { Date::strptime("%m/%d/%Y", date).ok()? };
        Some((date.to_datetime(Time::new(hour as i8, minute.parse().ok()?, 0, 0).ok()?), zone))
    };
    let (first, zone) = first().ok_or_else(|| Error::Invalid(format!("Invalid date and/or time '{date} {time}'")))?;
    let definition = ScheduleDefinition { zone: zone.iana_name().map(Into::into), ..common(params)? };
    if params.get("is_recurring") != Some("on") {
        return Ok(ScheduleDefinition { at: Some(first.to_string()), ..definition });
    }
    let period = params.required("period")?.trim();
    let in_unit = |&(letter, unit, _): &(char, &str, &str)| {
        Some(format!("{}{unit}", period.strip_suffix(letter)?.parse::<std::num::NonZeroU32>().ok()?))
    };
    let every = UNITS.iter().find_map(in_unit).ok_or_else(|| {
        Error::Invalid(format!("Invalid schedule period '{period}': write a number and one of y M w d h m s"))
    })?;
    Ok(ScheduleDefinition { every: Some(every), start: Some(first.to_string()), ..definition })
}

fn span(definition: &ScheduleDefinition) -> Option<Span> {
    definition.every.as_ref()?.trim().parse().ok()
}

/// A month counts as 30 days and a year as 365. 0 without a period.
pub fn period_millis(definition: &ScheduleDefinition) -> i64 {
    let length = |span: Span| {
        let days = i64::from(span.get_years()) * 365 + i64::from(span.get_months()) * 30;
        let rest = span.years(0).months(0).to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Some((days * 86_400 + rest.as_secs()) * 1000)
    };
    span(definition).and_then(length).unwrap_or(0)
}

pub fn period_in_words(definition: &ScheduleDefinition) -> String {
    let Some(span) = span(definition) else { return "null".into() };
    let counts: [i64; 7] = [
        span.get_years().into(),
        span.get_months().into(),
        span.get_weeks().into(),
        span.get_days().into(),
        span.get_hours().into(),
        span.get_minutes(),
        span.get_seconds(),
    ];
    let parts = counts.into_iter().zip(UNITS).filter(|(count, _)| *count != 0);
    parts.map(|(count, (_, _, word))| format!("{count} {word}(s)")).collect::<Vec<_>>().join(" ")
}

/// Of a period or a single time, its first firing. Of an expression, when it was scheduled.
pub fn first_time(definition: &ScheduleDefinition) -> Option<Timestamp> {
    let zone = keys::zone(definition.zone.as_deref()?).ok()?;
    weir_shared::schedule::moment("start", definition.at.as_ref().or(definition.start.as_ref())?, &zone, false).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn period(query: &str) -> Result<ScheduleDefinition> {
        let (zone, now) = (keys::zone("Asia/Tokyo").unwrap(), "2030-01-01T20:00:00Z".parse().unwrap());
        read_period(&Params::parse(query).unwrap(), &zone, now)
    }

    #[test]
    fn the_hour_is_taken_modulo_twelve_and_only_utc_is_a_zone() {
        for (query, first) in [
            ("scheduleDate=07/22/2031&scheduleTime=14,00,am,UTC", "2031-07-22T02:00:00Z"),
            ("scheduleDate=7/2/2031&scheduleTime=12,30,PM,PDT", "2031-07-02T03:30:00Z"),
            ("scheduleDate=&scheduleTime=11,5,pm,JST&is_recurring=off", "2030-01-02T14:05:00Z"),
        ] {
            assert_eq!(first_time(&period(query).unwrap()).unwrap().to_string(), first);
        }
    }

    #[test]
    fn a_capital_m_is_months() {
        let every = |text: &str| period(&format!("scheduleTime=1,0,am,UTC&is_recurring=on&period={text}"));
        let shown = |text| every(text).map(|read| (period_in_words(&read), period_millis(&read))).unwrap();
        assert_eq!(shown("2M"), ("2 month(s)".into(), 60 * 86_400_000));
        assert_eq!(shown("90m"), ("90 minute(s)".into(), 5_400_000));
        for bad in ["0d", "-1d", "d", "1x", "1", "1é"] {
            assert!(every(bad).unwrap_err().to_string().starts_with("Invalid schedule period"), "{bad}");
        }
    }
}
