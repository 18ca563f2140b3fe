//! The common cron expressions in words.

/// `None` for any that is easier to read as it is.
pub fn cron_in_words(expression: &str) -> Option<String> {
    let expression = expression.to_ascii_uppercase().replace('?', "*");
    let fields: Vec<&str> = expression.split_whitespace().collect();
    // Crontab counts the days of the week from Sunday as 0, and Quartz from Sunday as 1.
    let (sunday, [minute, hour, day, weekday]) = match fields[..] {
        [minute, hour, day, "*", weekday] => (0, [minute, hour, day, weekday]),
        ["0", minute, hour, day, "*", weekday] | ["0", minute, hour, day, "*", weekday, "*"] => {
            (1, [minute, hour, day, weekday])
        }
        _ => return None,
    };
    let number = |field: &str| field.parse::<usize>().ok();
    if (hour, day, weekday) == ("*", "*", "*") {
        let step = minute.strip_prefix("*/").or(minute.strip_prefix("0/")).and_then(number);
        return Some(match (minute, step) {
            ("*", _) => "Every minute".into(),
            (_, Some(step @ 2..)) if 60 % step == 0 => format!("Every {step} minutes"),
            _ => format!("Every hour at :{:02}", number(minute)?),
        });
    }
    let names = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
    let weekday_of = |field: &str| match number(field) {
        Some(number) => Some(number.checked_sub(sunday)? % 7),
        None => names.iter().position(|name| name[..3].eq_ignore_ascii_case(field)),
    };
    let days = match (day, weekday, weekday.split_once('-')) {
        ("*", "*", _) => "Every day".into(),
        ("*", _, Some((first, last))) => format!("{} to {}", names[weekday_of(first)?], names[weekday_of(last)?]),
        ("*", _, None) => format!("Every {}", names[weekday_of(weekday)?]),
        (_, "*", _) => format!("Day {} of each month", number(day)?),
        _ => return None,
    };
    Some(format!("{days} at {:02}:{:02}", number(hour)?, number(minute)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_expressions_are_put_in_words_and_others_are_left() {
        for (expression, words) in [
            ("0 2 * * *", Some("Every day at 02:00")),
            ("0 30 5 ? * *", Some("Every day at 05:30")),
            ("0 7 * * 1", Some("Every Monday at 07:00")),
            ("0 0 7 ? * 1", Some("Every Sunday at 07:00")),
            ("0 7 * * mon-fri", Some("Monday to Friday at 07:00")),
            ("15 * * * *", Some("Every hour at :15")),
            ("0 0/10 * * * ?", Some("Every 10 minutes")),
            ("0 4 1 * *", Some("Day 1 of each month at 04:00")),
            ("*/7 * * * *", None),
            ("0 2 1 * 1", None),
            ("30 0 2 * * ?", None),
            ("0 0 2 * * ? 2030", None),
        ] {
            assert_eq!(cron_in_words(expression).as_deref(), words, "{expression}");
        }
    }
}
