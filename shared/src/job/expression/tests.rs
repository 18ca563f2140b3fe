use proptest::prelude::*;

use super::*;
use crate::job::testing::{assert_mentions, now, seeded};
use crate::limits::Limits;

fn outcome(text: &str) -> Result<Option<String>, String> {
    evaluate(text, Some(&now()), &mut Budget::new(&Limits::default()))
}

#[test]
fn every_recorded_answer_of_jexl_is_matched() {
    let rows = include_str!("jexl_answers.txt").lines().filter(|line| !line.starts_with('#'));
    let mismatches: Vec<_> = rows
        .map(|row| row.split_once("  =>  ").unwrap())
        .map(|(expression, answer)| (expression, answer, outcome(expression)))
        .filter(|(_, answer, ours)| *ours != Ok(Some(answer.to_string())))
        .collect();
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[track_caller]
fn assert_gives(expression: &str, expected: &str) {
    assert_eq!(outcome(expression), Ok(Some(expected.to_owned())), "{expression}");
}

#[test]
fn a_leading_zero_does_not_mean_octal() {
    assert_gives("010+1", "11");
    assert_gives("08+1", "9");
}

#[test]
fn a_split_string_can_be_indexed() {
    assert_gives("'2024-03-01'.split('-')[1]", "03");
    assert_gives("'abc'.split('').length", "3");
}

#[test]
fn zones_and_counts_may_be_given_as_text() {
    assert_gives(r#"new("org.joda.time.DateTime").withZone("UTC").minusDays("1")"#, "2024-02-28T19:04:05.017Z");
    assert_gives(r#"new("org.joda.time.DateTime", 0, "-03:30")"#, "1969-12-31T20:30:00.000-03:30");
    assert_gives(r#"new("org.joda.time.LocalDate", "20240301").minusDays(1)"#, "2024-02-29");
}

#[test]
fn text_for_a_shell_is_not_an_expression() {
    for text in [
        "",
        "pwd",
        "date",
        "date +%Y",
        "cat f",
        "ls -l",
        "(i+1)",
        "(2**3)",
        "(1<<3)",
        "(1/0+i)",
        "7z x a.7z",
        "./run.sh",
        "cat a.txt | wc -l",
        r#"date -d "1 day ago" +%F"#,
        r#""$JAVA_HOME/bin/java" -version"#,
        "( $(date +%s) - 60 )",
        r#"python -c "print(x.y(1))""#,
        "< file",
        "size a.out",
        "echo 'unclosed",
        "echo 日期",
    ] {
        assert_eq!(outcome(text), Ok(None), "{text}");
    }
}

#[test]
fn what_cannot_be_evaluated_fails_with_the_cause() {
    for (expression, cause) in [
        ("1/0", "divides by zero"),
        ("1.5%0", "divides by zero"),
        ("'a'*2", "`*` needs two numbers, not a string and a number"),
        ("'a'<2", "cannot compare"),
        ("170141183460469231731687303715884105727+1", "too large"),
        ("'abc'.substring(2,9)", "outside its string"),
        ("'a,b'.split(',')[2]", "past the end"),
        ("'abc'.getClass()", "`getClass()` for a string"),
        ("'a'.replaceAll('(?=a)','')", "regular expression"),
        ("new('java.lang.ProcessBuilder','id').start()", "does not support this class"),
        ("java.time.LocalDate.now()", "not in a form that Weir supports"),
        ("new('org.joda.time.DateTime').minusDays(n)", "not in a form that Weir supports"),
        ("new('org.joda.time.DateTime').minusDay(1)", "`minusDay(a number)` for a DateTime"),
        ("new('org.joda.time.LocalDate').plusHours(1)", "for a LocalDate"),
        ("new('org.joda.time.LocalDate').toString('Z')", "no zone to show"),
        ("new('org.joda.time.DateTime','2024-02-30')", "not a date"),
        ("new('org.joda.time.DateTime','2023-02-01').withDayOfMonth(29)", "range of 1 to 28"),
        ("new('org.joda.time.DateTime').plusYears(9000)", "out of range"),
        ("new('org.joda.time.DateTime').toString('yyyy-MM-ddTHH')", "`T` in this date pattern"),
        ("new('org.joda.time.DateTime').withZone('Mars/Olympus')", "time zone is unknown"),
        ("new('java.text.SimpleDateFormat','yyyy-MM').parse('202403')", "does not match"),
    ] {
        assert_mentions(&outcome(expression).expect_err(expression), cause);
    }
}

#[test]
fn only_dates_need_the_zone_to_be_known() {
    let without_zone = |text| evaluate(text, None, &mut Budget::new(&Limits::default()));
    assert_eq!(without_zone("1+1"), Ok(Some("2".to_owned())));
    assert_mentions(&without_zone("new('java.util.Date')").unwrap_err(), "install `tzdata`");
}

#[test]
fn depth_size_and_work_are_bounded() {
    let nested = |depth| format!("{}1{}", "1||1&&1|1^1&1==1<1+1*(".repeat(depth), ")".repeat(depth));
    assert_gives(&nested(32), "true");
    assert_gives(&format!("0{}", "+1".repeat(2000)), "2000");
    for (expression, cause) in [
        (nested(33), "nested too deeply"),
        (format!("{}1", "-".repeat(100_000)), "nested too deeply"),
        (format!("0{}", "+1".repeat(100_000)), "too long"),
        ("'ab'.repeat(9000000000000000000)".to_owned(), "longer than the limit"),
        (format!("'aa'{}", ".replace('a','aaaaaaaa')".repeat(20)), "longer than the limit"),
        (format!("'a'.repeat(1000000){}", ".toUpperCase()".repeat(1000)), "limit on the work"),
        ("'A'.repeat(1000000).replaceAll('.*[^A]|A','')".to_owned(), "limit on the work"),
        ("'a'.matches('((a{99}){99}){99}')".to_owned(), "regular expression"),
        ("''.format('%999999999d',1)".to_owned(), "`format` supports"),
    ] {
        assert_mentions(&outcome(&expression).unwrap_err(), cause);
    }
}

/// Calls on every kind of value, with arguments at the edges of their ranges.
fn calls() -> impl Strategy<Value = String> {
    let argument = r"-?(0|1|31|9999|253402207200000|9223372036854775808)|1\.5|true|'[yMdHSZXYw'é%0-9.$\\(-]{0,6}'";
    let class = r"org\.joda\.time\.(DateTime|LocalDate|LocalDateTime)|java\.util\.Date|java\.text\.SimpleDateFormat";
    let method = "(plus|minus)(Years|Days|)|(with|get)(Year|DayOfWeek|Millis|Zone|Date|MaximumValue)|year|dayOfMonth|\
                  roundFloorCopy|toString|toDate|format|parse|substring|charAt|indexOf|replace(All)?|split|repeat|_";
    let arguments = format!("(({argument})(,({argument})){{0,2}})?");
    let start = format!(r"new\('({class})'(,({argument})){{0,3}}\)|({argument})");
    prop::string::string_regex(&format!(r"({start})(\.({method})\({arguments}\)){{1,2}}")).unwrap()
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn no_text_panics(text in r#"[-+*/%()?:<>=!&|^~.,'"\\\[\] 0-9euxé]{0,16}|.{0,16}"#) {
        let _ = outcome(&text);
    }

    #[test]
    fn no_call_panics(text in calls()) {
        let _ = outcome(&text);
    }

    #[test]
    fn arithmetic_keeps_its_precedence(a in -999..999i64, b in -999..999i64, c in 1..999i64, d in -999..999i64) {
        prop_assert_eq!(outcome(&format!("{a}-{b}/{c}*{d}-{a}")), Ok(Some((a - b / c * d - a).to_string())));
    }
}
