//! The properties that a job is given.

use super::*;
use crate::properties::{Origin, Property};

fn site(key: &str, value: &str) -> Site {
    Site {
        properties: Arc::new([Property::new(key, value, Origin::Parameter)].into_iter().collect()),
        ..Site::default()
    }
}

#[test]
fn each_layer_hides_the_ones_beneath_it() {
    // Key `kN` is set by layers 1 to N.
    let from = |layer: usize, name: &str| (layer..=8).map(|n| (format!("k{n}"), name.to_string())).collect::<Values>();
    let yaml = |layer, name| {
        from(layer, name).iter().map(|(key, value)| format!("{key}: {value}")).collect::<Vec<_>>().join(",")
    };
    let nodes = format!(
        "{{job: before}}, {{name: f, type: flow, after: [before], config: {{{}}}, nodes: [{{job: parent}}, {{job: x, after: [parent], config: {{{}}}}}]}}",
        yaml(4, "embedding"),
        yaml(7, "own")
    );
    let job_params = [("f".into(), from(5, "for-flow")), ("f:x".into(), from(8, "for-job"))].into();
    let options = RunOptions { params: from(2, "parameter"), job_params, ..Default::default() };
    let seen = |site| {
        let mut run = Scenario::of(plan(&yaml(1, "config"), &nodes), options.clone(), site);
        run.end("before", Outcome::Succeeded { outputs: from(3, "outer-output") });
        run.end("f:parent", Outcome::Succeeded { outputs: from(6, "output") });
        (1..=8).map(|n| run.sees("f:x", &format!("k{n}")).unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(seen(Site::default()), "config parameter outer-output embedding for-flow output own for-job");
    let eager = site("azkaban.executor.runtimeProps.override.eager", "true");
    assert_eq!(seen(eager), "config parameter parameter parameter for-flow for-flow for-flow for-job");
}

#[test]
fn an_embedding_job_hands_on_its_values_and_not_its_place_in_the_flow() {
    let project = load(&[
        ("shared.properties", "type=command\nparam.override.ignored=1"),
        ("param_override.properties", "param.override.region=eu"),
        ("inner.job", "command=true"),
        ("first.job", "command=true"),
        ("outer.job", "type=flow\nflow.name=inner\ndependencies=first\nretries=2"),
    ]);
    let run = Scenario::of(Plan::new(project, "outer").unwrap().into(), Default::default(), Site::default());
    let seen = ["type", "flow.name", "dependencies", "retries", "region", "azkaban.flow.nested.path"]
        .map(|key| run.sees("outer:inner", key));
    assert_eq!(
        seen.each_ref().map(Option::as_deref),
        [Some("command"), None, None, Some("2"), Some("eu"), Some("outer:inner")]
    );
    assert_eq!(run.sees("first", "azkaban.flow.nested.path"), None);
}

#[test]
fn of_clashing_outputs_the_last_listed_wins_and_the_log_says_so() {
    let mut run = Scenario::new("{job: a}, {job: b}, {job: c, after: [b, a]}");
    run.output("a", &[("k", "from a"), ("same", "1")]);
    run.output("b", &[("k", "from b"), ("same", "1")]);
    assert_eq!(run.sees("c", "k").unwrap(), "from a");
    assert_eq!(
        run.run.job_spec(run.node("c")).notes,
        ["several parents output `k`; the value from `a`, listed last, is used"]
    );
}

#[test]
fn the_start_properties_give_the_logical_time_in_the_runs_zone() {
    let plan = plan("", "{job: a}");
    let options = RunOptions { time: Some("2030-01-31T18:04:05.007Z".parse().unwrap()), ..Default::default() };
    let spec = RunSpec { zone: "Asia/Shanghai".into(), ..spec(&plan, options, &Site::default()).unwrap() };
    let run = Scenario::begin(Run::new(RunId(1), plan, spec, Arc::default()));
    let parts = ["timestamp", "month", "day", "hour", "milliseconds", "timezone"]
        .map(|part| run.sees("a", &format!("azkaban.flow.start.{part}")).unwrap());
    assert_eq!(parts, ["2030-02-01T02:04:05.007+08:00", "02", "01", "02", "007", "Asia/Shanghai"]);
}

#[test]
fn links_are_there_when_the_site_has_an_address() {
    let site = Site { url: Some("https://weir.example:8443".into()), ..Site::default() };
    let run = Scenario::of(plan("", "{name: f, type: flow, nodes: [{job: a b}]}"), Default::default(), site);
    assert_eq!(
        run.sees("f:a b", "azkaban.link.attempt.url").unwrap(),
        "https://weir.example:8443/executor?execid=7&job=f%3Aa+b&attempt=0"
    );
    assert_eq!(run.sees("f:a b", "azkaban.webserverhost").unwrap(), "weir.example");
}

#[test]
fn the_site_can_give_every_job_retries() {
    let mut run = Scenario::of(plan("", "{job: a}"), Default::default(), site("retries", "1"));
    run.fail("a");
    assert_eq!(run.status("a"), Queued);
}

#[test]
fn weir_date_takes_offsets_and_a_format_in_its_name() {
    let resolved = |name: &str| {
        let options = RunOptions {
            params: values(&[("dt", &format!("${{{name}}}"))]),
            time: Some("2030-03-01T04:05:06Z".parse().unwrap()),
            ..Default::default()
        };
        let run = Scenario::with("{job: a}", options);
        let (properties, time) = (run.run.job_spec(NodeId(0)).properties, run.run.spec().logical_time());
        crate::job::Resolver::new(&properties, &time, &Default::default())
            .get("dt")
            .map(|value| value.unwrap().to_string())
    };
    for (name, value) in [
        ("weir.date", "2030-03-01"),
        ("weir.time", "2030-03-01T04:05:06+00:00"),
        ("weir.date.minus1d", "2030-02-28"),
        ("weir.date.minus1d.yyyyMMdd", "20300228"),
        ("weir.date.plus1mo.minus2w.yy_MM", "30_03"),
        ("weir.time.minus5h.HHmm", "2305"),
    ] {
        assert_eq!(resolved(name).as_deref(), Ok(value), "{name}");
    }
    for name in ["weir.dates", "weir.date.minus1", "weir.date.yesterday", "weir.date.YYYY", "weir.date.dd.minus1d"] {
        assert!(resolved(name).unwrap_err().contains(name));
    }
}
