//! Runs schemathesis against the OpenAPI document.

use crate::harness::*;

/// `FUZZ_EXAMPLES` and `FUZZ_SEED` make it look further.
fn fuzz(known_names: bool) {
    let (mut site, project) = (Site::fleet(1), Project::new().quick("a"));
    site.upload(&project);
    // Run 1 stays live, and run 2 has a log.
    site.cli("start p --param weir.labels=absent").exits(0);
    site.cli("start p --wait --concurrency ignore").exits(0);
    // No made-up command may run.
    site.workers.pop().unwrap().stop(Signal::SIGTERM);
    site.cli("schedule add p --at 2090-01-01").exits(0);
    site.cli("backfill start p --from 2020-01-01 --to 2020-01-01").exits(0);
    site.member("other", "read");
    // Out of the reach of a made-up revocation.
    site.sql("ALTER TABLE tokens ALTER id DROP IDENTITY; UPDATE tokens SET id = id + 918273645; ALTER TABLE tokens ALTER id ADD GENERATED ALWAYS AS IDENTITY");

    let setting = |name, usual: &str| std::env::var(name).unwrap_or(usual.into());
    let mut command = std::process::Command::new(python_tools("schemathesis").join("schemathesis"));
    command.args([
        "run",
        &format!("{}/api/v1/openapi.json", site.url),
        "-H",
        &format!("Authorization: Bearer {}", site.token),
    ]);
    command.args([
        "--checks",
        "not_a_server_error,response_schema_conformance,content_type_conformance,status_code_conformance",
    ]);
    command.args(["--phases", if known_names { "fuzzing" } else { "coverage" }, "--generation-database", "none"]);
    command.args(["--max-examples", &setting("FUZZ_EXAMPLES", "8"), "--seed", &setting("FUZZ_SEED", "1")]);
    command.args(["--suppress-health-check", "all", "--no-color"]).current_dir(site.folder(""));
    command.env("SCHEMATHESIS_HOOKS", in_repository("tests/fuzz/hooks.py")).env("PYTHONDONTWRITEBYTECODE", "1");
    command.env("NO_PROXY", "127.0.0.1").env("FUZZ_KNOWN_NAMES", if known_names { "1" } else { "" });
    let done = command.output().unwrap();
    let report = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
    assert!(done.status.success(), "{report}");
    // Had it lost its token on the way, it would have tried little.
    assert_eq!(site.get("me")["name"], "admin");
}

#[test]
fn made_up_requests_at_the_edges_of_the_schema_get_documented_answers() {
    fuzz(false);
}

#[test]
fn made_up_requests_about_things_that_exist_get_documented_answers() {
    fuzz(true);
}
