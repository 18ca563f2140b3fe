//! The example, in each of the three modes.

use crate::harness::*;

const TIME: &str = "--time=2030-01-31T02:00:00Z";

fn example() -> String {
    in_repository("examples/nightly").to_str().unwrap().into()
}

/// Worked out here, apart from the example's scripts, by the rules that they describe.
fn expected_report() -> String {
    let mut seed: u64 = 20_300_131;
    let mut below = |n: u64| {
        seed = seed * 16_807 % 2_147_483_647;
        (seed % n) as usize
    };
    let mut cents = [0; 3];
    for _ in 0..5000 {
        let quantity = if below(100) == 0 { 0 } else { 1 + below(4) };
        let region = below(3);
        cents[region] += quantity * [3490, 890, 2750, 5900, 450][below(5)];
    }
    let line = |(name, cents): (&str, usize)| {
        format!("{name:<6} {:>7}.{:02}  best seller: grinder\n", cents / 100, cents % 100)
    };
    format!("Sales for 2030-01-31\n{}", ["north", "south", "west"].into_iter().zip(cents).map(line).collect::<String>())
}

#[test]
fn it_runs_in_the_terminal_and_leaves_the_project_untouched() {
    let run = weir(&["run", &example(), TIME, "--json"]).done().exits(0).json();
    assert_eq!(run["jobs"]["report"]["log"], expected_report());
    assert!(!in_repository("examples/nightly/data").exists());
    weir(&["validate", &example()]).done().exits(0).says("valid, with 0 warnings");
}

#[test]
fn it_is_drawn_with_every_job_and_dependency() {
    let picture = weir(&["graph", &example()]).done().exits(0).says(">report</text>").out;
    assert_eq!((picture.matches("data-node").count(), picture.matches("data-from").count()), (7, 8));
    weir(&["graph", &example(), "--flow", "daily"]).done().exits(2).complains("its flows are: nightly");
}

fn runs_on(site: &Site) -> Value {
    site.command(&["upload", &example()]).done().exits(0).says("1 flow: nightly");
    let run = site.cli(&format!("start nightly --wait --json {TIME}")).exits(0).json();
    let id = run["id"].as_i64().unwrap();
    assert_eq!((&run["job_counts"], site.log(id, "report")), (&json!({"SUCCEEDED": 7}), expected_report()));
    site.cli(&format!("logs {id}")).exits(0).says("[extract] extracted 5000 orders for 2030-01-31\n");
    run
}

#[test]
fn it_runs_on_solo() {
    runs_on(&Site::solo(&[]));
}

#[test]
fn it_runs_on_a_scheduler_and_two_workers() {
    let site = Site::fleet(2);
    let run = runs_on(&site);
    assert!(run["jobs"].as_array().unwrap().iter().all(|job| job["worker"] == run["worker"]), "{run}");
}
