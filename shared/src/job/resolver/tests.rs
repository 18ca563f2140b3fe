use proptest::prelude::*;

use super::*;
use crate::job::testing::{assert_mentions, from_lines, now, seeded};

fn get(properties: &Properties, key: &str) -> Result<String, String> {
    Resolver::new(properties, &now(), &Limits::default()).get(key).map(|value| value.unwrap().to_string())
}

fn resolve(text: &str) -> Result<String, String> {
    let others =
        "n=5\nsum=1+2\nenv=prod\nhost.prod=p1\nhost.7=seven\npath=/data/${env}\nfull=${path}/x\nnext=$(${n}+1)";
    get(&from_lines(&format!("value={text}\n{others}")), "value")
}

#[track_caller]
fn assert_resolves(rows: &[(&str, &str)]) {
    for (text, expected) in rows {
        assert_eq!(resolve(text).as_deref(), Ok(*expected), "{text}");
    }
}

/// `k0`, then `k1` to `k{last}`, each the pattern with `PREVIOUS` for the key before it.
fn chain(first: &str, pattern: &str, last: usize) -> Properties {
    let links = (1..=last).map(|n| format!("\nk{n}={}", pattern.replace("PREVIOUS", &format!("${{k{}}}", n - 1))));
    from_lines(&format!("k0={first}{}", links.collect::<String>()))
}

#[test]
fn references_follow_chains_and_may_compute_their_names() {
    assert_resolves(&[
        ("${full} ${full}", "/data/prod/x /data/prod/x"),
        ("${host.${env}}", "p1"),
        ("${host.$(${next}+1)}", "seven"),
        ("${x:-${n}}", "${x:-5}"),
        (r"\${n} $${n} {${n}}", r"\5 $5 {5}"),
    ]);
}

#[test]
fn text_that_names_nothing_stays_as_it_is() {
    for text in ["${a-b}", "${x:-d}", "${ n }", "${}", "$HOME", "${n", "$", "}{)(", "${日}", "$(pwd)", "$()", "$(1+"] {
        assert_resolves(&[(text, text)]);
    }
}

#[test]
fn expressions_see_substituted_text_and_inner_results() {
    assert_resolves(&[
        ("$(${n} * 2) $((1+2)) $(1+$(2*3))", "10 3 7"),
        ("$(${sum}*3) $(${next}*3)", "7 18"),
        ("$(1+1) $(pwd) $(2+2)", "2 $(pwd) 4"),
        ("$(seq $(${n}-1)) $((i+${n}))", "$(seq 4) $((i+5))"),
        ("$( $(1+1)", "$( 2"),
        ("$('${')n} $('$'){HOME}", "${n} ${HOME}"),
        ("$(''.format('%02d', 08 / 6 * 6))", "06"),
        (r#"$(new("org.joda.time.DateTime").minusDays(${n}).toString("yyyy-MM-dd HH"))"#, "2024-02-25 03"),
    ]);
}

#[test]
fn an_error_names_the_key_its_place_the_cause_and_the_remedy() {
    let properties = from_lines("command=run ${path}\npath=/${host.${env}}\nenv=qa");
    assert_eq!(
        get(&properties, "command").unwrap_err(),
        "`command` (a.job:1) needs `path` (a.job:2), which refers to `${host.qa}`, which is not defined; \
         set it in the job or its shared properties, or pass it as a parameter"
    );
    assert_mentions(&resolve("${HOME}").unwrap_err(), "as in `$HOME`");
    assert_eq!(
        resolve("a $(${n}/0)").unwrap_err(),
        "`value` (a.job:1) cannot evaluate `$(${n}/0)`: it divides by zero"
    );
}

#[test]
fn a_circle_is_reported_with_its_keys() {
    assert_mentions(&resolve("${value}:more").unwrap_err(), "is circular (value -> value)");
    assert_mentions(&get(&from_lines("a=${x}\nx=${y}\ny=${x}"), "a").unwrap_err(), "is circular (x -> y -> x)");
    let long = get(&chain("${k99}", "PREVIOUS", 99), "k99").unwrap_err();
    assert_mentions(&long, "(k99 -> k98 -> k97 -> k96 -> k95 -> k94 -> k93 -> ... -> k0 -> k99)");
}

#[test]
fn a_broken_key_does_not_harm_the_others() {
    let properties = from_lines("broken=${shared}${unset}\nfine=${shared}\nshared=$(1+1)");
    let mut resolver = Resolver::new(&properties, &now(), &Limits::default());
    let failure = resolver.get("broken").unwrap_err();
    assert_eq!(resolver.get("fine"), Ok(Some("2".into())));
    assert_eq!(resolver.get("broken"), Err(failure));
    assert_eq!(resolver.get("unset"), Ok(None));
}

#[test]
fn parameters_are_resolved_and_built_in_values_are_not() {
    let with_origin = |origin| [Property::new("a", "$(1+1)", origin)].into_iter().collect();
    assert_eq!(get(&with_origin(Origin::Parameter), "a").unwrap(), "2");
    assert_eq!(get(&with_origin(Origin::BuiltIn), "a").unwrap(), "$(1+1)");
}

#[test]
fn the_size_limit_is_exact_and_spares_built_in_values() {
    let built_in = Property::new("parents", "x".repeat(99), Origin::BuiltIn);
    let lines = from_lines("half=1234567890\nfull=${half}${half}\nover=${full}!\nplain=123456789012345678901");
    let properties = lines.iter().cloned().chain([built_in]).collect();
    let mut resolver = Resolver::new(&properties, &now(), &Limits { value_bytes: 20, ..Limits::default() });
    assert!(resolver.get("full").is_ok() && resolver.get("parents").is_ok());
    for key in ["over", "plain"] {
        assert_mentions(&resolver.get(key).unwrap_err(), "longer than the limit of 20 bytes");
    }
}

#[test]
fn doubling_stops_at_the_limit_and_costs_nothing_when_empty() {
    assert_mentions(
        &get(&chain("x", "PREVIOUSPREVIOUS", 200), "k200").unwrap_err(),
        "`k21` (a.job:22), which is longer",
    );
    let empty = Property::new("k0", "", Origin::Parameter);
    let properties = chain("", "PREVIOUSPREVIOUS", 200).iter().cloned().chain([empty]).collect();
    assert_eq!(get(&properties, "k200").unwrap(), "");
}

#[test]
fn many_large_values_cannot_fill_the_memory() {
    assert_mentions(&get(&chain(&"x".repeat(1 << 19), "PREVIOUS.", 5000), "k5000").unwrap_err(), "limit on the work");
}

#[test]
fn a_long_chain_needs_no_deep_stack_and_fails_in_linear_time() {
    assert_eq!(get(&chain("end", "PREVIOUS", 50_000), "k50000").unwrap(), "end");
    let broken = chain("${unset}", "PREVIOUS", 50_000);
    let mut resolver = Resolver::new(&broken, &now(), &Limits::default());
    assert!((0..=50_000).rev().all(|n| resolver.get(&format!("k{n}")).is_err()));
}

#[test]
fn deep_nesting_within_a_value_ends_quickly() {
    let nested = |open: &str, inner: &str, close: &str| open.repeat(50_000) + inner + &close.repeat(50_000);
    assert_eq!(resolve(&nested("$(", "1", ")")).unwrap(), "1");
    assert_eq!(resolve(&nested("${a", "-", "}")).unwrap(), nested("${a", "-", "}"));
    assert_mentions(&resolve(&nested("$(", "x", ")")).unwrap_err(), "limit on the work");
}

proptest! {
    #![proptest_config(seeded(1024))]

    #[test]
    fn any_values_resolve_alike_in_any_order(
        values in prop::array::uniform3(r#"(\$\{[abc]\}|\$\{|\$\(|[(){}$'+1abcé]){0,7}|.{0,9}"#),
    ) {
        let keys = ["a", "b", "c"];
        let properties = keys.iter().zip(&values).map(|(key, value)| Property::new(*key, &**value, Origin::Edit)).collect();
        let mut resolver = Resolver::new(&properties, &now(), &Limits::default());
        for key in keys {
            prop_assert_eq!(resolver.get(key).ok().map(|value| value.unwrap().to_string()), get(&properties, key).ok());
        }
    }
}
