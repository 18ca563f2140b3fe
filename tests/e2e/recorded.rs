//! Runs whose results were recorded on Azkaban itself, in each of the three modes.

use crate::harness::*;

fn nested_ids(disabled: &Value, prefix: &str) -> Vec<String> {
    let ids = disabled.as_array().unwrap().iter().flat_map(|item| match item.as_str() {
        Some(name) => vec![format!("--disable={prefix}{name}")],
        None => nested_ids(&item["children"], &format!("{prefix}{}:", item["id"].as_str().unwrap())),
    });
    ids.collect()
}

/// `run` is given the project's folder and name, the flow and the flags, and answers as `weir run --json` does.
fn every_case(run: impl Fn(&str, &str, &str, &[&str]) -> Value) {
    let cases: Vec<_> =
        in_repository("tests/fixtures/azkaban-runs").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(cases.len() > 30);
    for case in cases {
        let name = case.file_name().unwrap().to_str().unwrap();
        let expected: Value = serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        let action = expected["failure_action"].as_str().unwrap().chars();
        let action: String =
            action.map(|c| if c.is_uppercase() { format!("-{}", c.to_lowercase()) } else { c.into() }).collect();
        let mut flags = nested_ids(&expected["disabled"], "");
        flags.extend(["--json".into(), format!("--on-failure={action}")]);
        flags.extend(
            expected["params"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, value)| format!("--param={key}={}", value.as_str().unwrap())),
        );
        let flags: Vec<&str> = flags.iter().map(String::as_str).collect();

        let actual = run(case.join("project").to_str().unwrap(), name, expected["flow"].as_str().unwrap(), &flags);
        assert_eq!(actual["status"], expected["status"], "{name}: {actual}");
        for (id, job) in expected["jobs"].as_object().unwrap() {
            for field in ["status", "attempts"].into_iter().filter(|field| job.get(field).is_some()) {
                assert_eq!(actual["jobs"][id][field], job[field], "{name}: {field} of {id}");
            }
            for text in job["log_contains"].as_array().into_iter().flatten() {
                assert_has(actual["jobs"][id]["log"].as_str().unwrap(), text.as_str().unwrap());
            }
        }
    }
}

fn every_case_on(site: &Site) {
    every_case(|folder, name, flow, flags| {
        site.command(&["upload", folder, "--project", name]).done().exits(0);
        let run = site.command(&[&["start", name, flow, "--wait"], flags].concat()).done().json();
        let jobs = run["jobs"].as_array().unwrap().iter().map(|job| {
            let (id, mut job) = (job["id"].as_str().unwrap(), job.clone());
            if job["type"] != "flow" {
                job["log"] = site.log(run["id"].as_i64().unwrap(), id).into();
            }
            (id.to_owned(), job)
        });
        json!({"status": run["status"], "jobs": jobs.collect::<serde_json::Map<_, _>>()})
    });
}

#[test]
fn in_the_terminal() {
    every_case(|folder, _, flow, flags| weir(&[&["run", folder, "--flow", flow], flags].concat()).done().json());
}

#[test]
fn on_solo() {
    every_case_on(&Site::solo(&[]));
}

#[test]
fn on_a_fleet_of_two_workers() {
    every_case_on(&Site::fleet(2));
}
