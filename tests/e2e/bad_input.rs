//! Bad input gives one clear message and the right exit code, and harms nothing.

use std::io::Write;
use std::process::Command;

use zip::write::SimpleFileOptions;

use crate::harness::*;

#[track_caller]
fn one_error(done: Done, code: i32, text: &str) {
    let done = done.exits(code).complains(text);
    assert_eq!(done.err.matches("error:").count(), 1, "{}", done.err);
}

fn zip(project: &Project, entries: &[(&str, &[u8])]) -> String {
    let path = project.outside("made.zip");
    let mut zip = zip::ZipWriter::new(std::fs::File::create(&path).unwrap());
    for (name, bytes) in entries {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap();
    path.to_str().unwrap().into()
}

/// With at most 512 MiB of memory.
fn capped(arguments: &[&str]) -> Done {
    Command::new("prlimit").args(["--data=536870912", env!("CARGO_BIN_EXE_weir")]).args(arguments).done()
}

#[test]
fn a_broken_project_is_refused_alike_by_validate_run_and_upload() {
    let site = Site::fleet(1);
    let good = Project::new().command("a", "echo the first version");
    site.upload(&good);
    let cycle = Project::new().quick("a b").quick("b a");
    let missing = Project::new().quick("extract").quick("load extrct");
    let truncated = zip(&good, &[("a.job", b"type=noop")]);
    std::fs::File::options().write(true).open(&truncated).unwrap().set_len(40).unwrap();
    let escaping = zip(&cycle, &[("a.job", b"type=noop"), ("../outside.sh", b"")]);
    for (path, cause) in
        [(cycle.path(), "main.flow:"), (missing.path(), "`extract`"), (truncated, "zip"), (escaping, "../outside.sh")]
    {
        one_error(weir(&["validate", &path]).done(), 1, cause);
        one_error(weir(&["run", &path]).done(), 1, cause);
        one_error(site.command(&["upload", &path, "--project", "p"]).done(), 1, cause);
        assert_eq!(weir(&["validate", &path, "--json"]).done().exits(1).json()["valid"], false);
    }
    std::fs::remove_file(missing.outside("p/p.project")).unwrap();
    site.command(&["upload", &missing.path()]).done().exits(1).complains("`.project`");
    site.command(&["upload", &cycle.path(), "--project", "new"]).done().exits(1);
    assert_eq!(site.sql("SELECT name || live_version FROM projects"), ["p1"]);
    site.cli("start p --follow").exits(0).says("the first version");
}

#[test]
fn all_of_a_projects_errors_come_together_with_file_line_and_remedy() {
    let project = Project::new();
    std::fs::remove_file(project.outside("p/p.project")).unwrap();
    let project =
        project.file("a.job", "command=true\n").file("sub/b.job", "type=noop\n\ndependencies=gone\nweir.timout=1h\n");
    let errors = weir(&["validate", &project.path(), "--json"]).done().exits(1).json()["errors"].clone();
    let places: Vec<String> = errors
        .as_array()
        .unwrap()
        .iter()
        .map(|error| format!("{}:{}", error["file"].as_str().unwrap(), error["line"]))
        .collect();
    assert_eq!(places, ["a.job:1", "sub/b.job:3", "sub/b.job:4"]);
    assert!(errors.as_array().unwrap().iter().all(|error| error["help"].is_string()));
}

#[test]
fn a_program_that_does_not_exist_fails_its_job_by_name() {
    let project = Project::new().command("a", "no-such-program --flag");
    let job = &project.run(&["--json"]).done().exits(1).json()["jobs"]["a"];
    assert_eq!(job["log"], "weir: cannot start `no-such-program`: there is no such program on PATH\n");
}

#[test]
fn a_path_that_does_not_exist_is_a_usage_error() {
    one_error(weir(&["validate", "/nonexistent/project"]).done(), 2, "cannot open /nonexistent/project");
}

#[test]
fn a_service_that_cannot_be_reached_is_named_without_its_password() {
    let mut site = Site::on_shared_services();
    // A port that this test holds, and on which nothing listens.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = closed.local_addr().unwrap();
    let refused = |done: Done, text: &str| {
        assert!(!done.err.contains("hunter2"));
        one_error(done, 2, text);
    };
    let with_database = |url: &str| site.scheduler_command(&[]).env("WEIR_DATABASE_URL", url).done();
    refused(
        with_database(&format!("postgres://me:hunter2@{address}/db")),
        &format!("cannot connect to Postgres at {address}"),
    );
    refused(with_database("mysql://me:hunter2@127.0.0.1/db"), "not of the form postgres://");
    let wrong_login = site.amqp_url.replace("guest:guest", "guest:hunter2");
    refused(site.worker_command(&[]).env("WEIR_AMQP_URL", wrong_login).done(), "cannot connect to RabbitMQ");
    site.amqp_url = format!("amqp://me:hunter2@{address}/%2f");
    refused(site.scheduler_command(&[]).done(), &format!("cannot connect to RabbitMQ at {address}"));
    refused(site.worker_command(&[]).done(), &format!("cannot connect to RabbitMQ at {address}"));
    (site.url, site.token) = (format!("http://{address}"), "hunter2".into());
    refused(site.cli("status"), &format!("cannot reach http://{address}"));
}

#[test]
fn bombs_are_refused_within_a_memory_cap() {
    let project = Project::new();
    let zeros = zip(&project, &[("a.job", b"type=noop"), ("zeros", &vec![0; 8 << 20])]);
    one_error(capped(&["run", &zeros, "--max-unpacked", "4MiB"]), 1, "larger than 4 MiB unpacked");

    let aliases: String =
        (1..40).map(|n| format!("- &n{n} {{name: f, type: flow, nodes: [*n{0}, *n{0}]}}\n", n - 1)).collect();
    let project = project.file("main.flow", &format!("nodes:\n- &n0 {{name: a, type: noop}}\n{aliases}"));
    capped(&["validate", &project.path()]).exits(1);

    let mut embedding = vec![("f0.job".to_owned(), "type=noop".to_owned())];
    for n in 1..30 {
        embedding.extend(["a", "b"].map(|side| (format!("{side}{n}.job"), format!("type=flow\nflow.name=f{}", n - 1))));
        embedding.push((format!("f{n}.job"), format!("type=noop\ndependencies=a{n},b{n}")));
    }
    let entries: Vec<_> = embedding.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect();
    capped(&["validate", &zip(&project, &entries), "--json"]).exits(1).says("more than 200000 jobs");

    let doubling = (1..60).fold(Project::new().config("v0", "x"), |project, n| {
        project.config(&format!("v{n}"), &format!("${{v{0}}}${{v{0}}}", n - 1))
    });
    let deep = format!("echo $({}1{})", "(".repeat(50_000), ")".repeat(50_000));
    let project = doubling.command("a", "echo ${v59}").command("b", &deep);
    let jobs = &capped(&["run", &project.path(), "--json"]).exits(1).json()["jobs"];
    assert_has(jobs["a"]["reason"].as_str().unwrap(), "limit");
}

#[test]
fn a_chain_of_a_hundred_thousand_jobs_loads_and_runs_within_the_cap() {
    let nodes: String =
        (1..100_000).map(|n| format!("- {{name: j{n}, type: noop, dependsOn: [j{}]}}\n", n - 1)).collect();
    let project = Project::new().file("main.flow", &format!("nodes:\n- {{name: j0, type: noop}}\n{nodes}"));
    capped(&["run", &project.path(), "--only", "j99999"]).exits(0).says("(1 succeeded, 99999 skipped)");
}

#[test]
fn outputs_that_are_too_large_or_not_a_file_fail_their_job() {
    let project = Project::new()
        .script("large", r#"head -c 2000000 /dev/zero > "$JOB_OUTPUT_PROP_FILE""#)
        .script("pipe", r#"rm "$JOB_OUTPUT_PROP_FILE"; mkfifo "$JOB_OUTPUT_PROP_FILE""#)
        .script("link", r#"ln -sf "$JOB_PROP_FILE" "$JOB_OUTPUT_PROP_FILE""#);
    project
        .run(&[])
        .done()
        .exits(1)
        .says("over the limit of 1048576")
        .says("no longer a plain file")
        .says("(3 failed)");
}

#[test]
fn endless_or_binary_output_is_capped_and_holds_no_other_run_up() {
    let mut site = Site::on_shared_services();
    site.add_scheduler(&["--max-log", "2MiB"]);
    site.add_worker(&[]);
    let flood = r#"echo first; head -c 3000000 /dev/urandom; tr '\0' x < /dev/zero & until [ -e "$1/enough" ]; do sleep 0.02; done; kill $!; wait; echo last"#;
    let project = Project::new()
        .script("flood", flood)
        .script("nul", r#"printf '{"k": "a\\u0000b"}' > "$JOB_OUTPUT_PROP_FILE""#)
        .command("uses nul", "echo ${k}");
    site.upload(&project);
    let flooding = site.start(json!({"only": "flood"}));
    site.wait_for_job(flooding, "flood", "RUNNING");
    let other = site.start(json!({"disabled": ["flood"], "concurrency": "ignore"}));
    assert_has(site.ends(other, "FAILED")["reason"].as_str().unwrap(), "NUL");
    std::fs::write(project.outside("enough"), "").unwrap();
    site.ends(flooding, "SUCCEEDED");
    let log = site.log(flooding, "flood");
    assert!(log.starts_with("first\n") && log.ends_with("last\n") && log.contains(" bytes were left out here\n"));
    assert!(site.sql("SELECT max(log_length) FROM attempts")[0].parse::<u64>().unwrap() <= 2 << 20);
}

#[test]
fn a_job_whose_name_would_change_an_address_is_refused() {
    let project = Project::new().file("other.flow", "nodes:\n  - {name: '..', type: noop}\n").quick("a");
    weir(&["validate", &project.path()]).done().exits(1).complains("cannot be part of an address");
}
