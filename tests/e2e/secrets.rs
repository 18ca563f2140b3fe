//! Secrets reach the jobs that name them, and nothing else that Weir stores, sends or shows.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::*;

const KEY: &str = "0123456789abcdef0123456789abcdef";
const OTHER_KEY: &str = "fedcba9876543210fedcba9876543210";
/// Every value below holds this, so that one search finds any of them, whole or in part.
const MARK: &str = "Zq7Xk9";
const AWKWARD: &str = "Zq7Xk9 'a' \"b\" ${c} $(1+1) é:=;Zq7Xk9";
const KEY_FILE: &str = "-----BEGIN KEY-----\nZq7Xk9first\nZq7Xk9second\n-----END KEY-----\n";

fn add_scheduler(site: &mut Site, key: &str, flags: &[&str]) {
    site.serve(site.scheduler_command(flags).env("WEIR_SECRETS_KEY", key));
}

fn fleet(flags: &[&str]) -> Site {
    let mut site = Site::on_shared_services();
    add_scheduler(&mut site, KEY, flags);
    site.add_worker(&[]);
    site
}

#[track_caller]
fn set(site: &Site, name: &str, value: &str) {
    let answer = site.call("PUT", &format!("/api/v1/projects/p/secrets/{name}"), json!({"value": value}).to_string());
    assert_eq!(answer.status(), 200, "{answer:?}");
}

/// Sets `PW` from standard input.
fn pipe_in(site: &Site, input: &str) -> Done {
    std::fs::write(site.folder("input"), input).unwrap();
    site.command(&["secret", "set", "p", "PW"]).stdin(std::fs::File::open(site.folder("input")).unwrap()).done()
}

/// Each attempt of its held job `a` writes the secret `PW` to `RUN.ATTEMPT` outside.
fn witness() -> Project {
    let command = r#"printf %s ${weir.secret.PW} > ${outside}/${azkaban.flow.execid}.${azkaban.job.attempt}"#;
    let hold = "sh step.sh ${outside} ${azkaban.flow.execid} ${azkaban.job.attempt} hold";
    Project::new().command("a", command).with("command.1", hold).with("weir.shell", "true")
}

fn seen(project: &Project, name: &str) -> String {
    std::fs::read_to_string(project.outside(name)).unwrap()
}

fn run_witness(site: &Site, project: &Project) -> String {
    let run = site.start(json!({}));
    project.release(&format!("{run} a 0"), 0);
    site.ends(run, "SUCCEEDED");
    seen(project, &format!("{run}.0"))
}

/// Every row of every table. Postgres writes `bytea` with its plain characters as they are.
fn dump(site: &Site) -> String {
    let tables = site.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
    tables
        .iter()
        .flat_map(|table| site.sql(&format!("SET bytea_output = escape; SELECT t::text FROM {table} t")))
        .collect()
}

fn all_files(folder: &Path) -> String {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let read =
        |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned() + &all_files(path);
    entries.map(|entry| read(&entry.path())).collect()
}

/// `shows` proves that the text is the one that a leak would be in.
#[track_caller]
fn assert_clean(place: &str, text: &str, shows: &str) {
    assert!(text.contains(shows), "{place} does not show {shows:?}");
    let around = |at: usize| &text[text.floor_char_boundary(at.saturating_sub(200))..text.ceil_char_boundary(at + 50)];
    assert_eq!(text.find(MARK).map(around), None, "in {place}");
}

const CARELESS: &str = r#"
printf %s "$2" > "$1/argument"; printf %s "$PEM" > "$1/pem"
seq 30000 | sed "s/$/ Zq${UNSET:-7}Xk9second/"
echo "argument $2"; echo "$PEM" >&2; cat "$JOB_PROP_FILE"
printf 'encoded %s\n' "$(printf 'me:%s' "$2" | base64 -w0)"
echo '{"handed": "Zq''7Xk9first"}' > "$JOB_OUTPUT_PROP_FILE"
"#;

/// A stored spec would be gone by the run's end.
const KEEP_BLOBS: &str = "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER keep BEFORE DELETE ON blobs FOR EACH ROW EXECUTE FUNCTION keep()";

#[test]
fn no_dump_event_log_alert_or_workers_file_holds_a_secret() {
    let (smtp, hook) = (Receiver::smtp(), Receiver::willing());
    let called = Receiver::http("127.0.0.1", |_| Some("400 Kept".into()));
    let site = fleet(&["--smtp-url", &smtp.url, "--allow-networks", "127.0.0.1", "--log-level", "debug"]);
    let project = Project::new()
        .config("failure.emails", "oncall@example.com, ${weir.secret.PW}@example.com")
        .file("careless.sh", CARELESS)
        .command("a", "sh careless.sh ${outside} ${weir.secret.PW}")
        .with("env.PEM", "${weir.secret.PEM}")
        .with("job.dump.properties", "true")
        .with("job.notification.success.1.url", &format!("{}/done", called.url))
        .with("job.notification.success.1.headers", "Authorization: Bearer ${weir.secret.TOKEN}")
        .command("b a", "echo handed ${handed} ${weir.secret.TOKEN}")
        .with("command.1", "${weir.secret.TOKEN}")
        // Too large for a message, so the spec goes by way of the database.
        .with("bulk.1", &"x".repeat(600_000))
        .with("bulk.2", &"x".repeat(600_000));
    site.command(&["upload", &project.path()]).done().exits(0).complains("the secret `PEM` is not set");
    site.sql(KEEP_BLOBS);
    pipe_in(&site, &format!("{AWKWARD}\n")).exits(0);
    std::fs::write(site.folder("pem"), KEY_FILE).unwrap();
    site.cli(&format!("secret set p PEM --file {}", site.folder("pem"))).exits(0);
    set(&site, "TOKEN", "Zq7Xk9token");
    site.cli(&format!("webhook add {}/Zq7Xk9path --project p", hook.url)).exits(0);
    site.ends(site.start(json!({})), "FAILED");

    assert_eq!([seen(&project, "argument"), seen(&project, "pem")], [AWKWARD, KEY_FILE]);
    assert_eq!(called.wait_for(1)[0].headers["authorization"], "Bearer Zq7Xk9token");
    assert_eq!(hook.wait_for(1)[0].line, "POST /Zq7Xk9path");
    assert_clean("the webhook", &hook.all()[0].body, "cannot start `********`");
    assert_clean("mail", &format!("{:?}", smtp.wait_for(2)), "handed MASKED ********");
    wait_until("the whole log", || site.log(1, "a").contains("\n15000 ********\n"));
    let log = site.log(1, "a");
    for shows in
        ["\nargument ********\n", "env.PEM=********", "encoded bWU6********", "a secret in the outputs was masked"]
    {
        assert_clean("the log", &log, shows);
    }
    assert!(!log.contains(&BASE64_STANDARD.encode(MARK)));
    let pages =
        ["runs/1", "runs/1/jobs", "runs/1/events", "events", "deliveries", "webhooks", "audit", "projects/p/secrets"];
    assert_clean("the API", &pages.map(|page| site.get(page).to_string()).concat(), "added the secret TOKEN");
    assert_eq!(
        site.sql("SELECT count(run_id) > 0 FROM blobs UNION ALL SELECT count(payload) > 0 FROM deliveries"),
        ["t", "t"]
    );
    assert_clean("the database", &dump(&site), "15000 ********");
    assert_clean("the worker's folder", &all_files(site.folder("work").as_ref()), "15000 ********");
    assert_clean("the servers' logs", &(site.schedulers[0].err() + &site.workers[0].err()), "has failed");
}

#[test]
fn a_live_log_masks_a_value_that_comes_in_two_writes_and_so_a_password() {
    let site = Site::solo(&[]);
    let script = r#"printf 'first Zq7'; sh step.sh $1 1 0 hold > /dev/null; echo "Xk9 and $DB_PASSWORD""#;
    let project = Project::new().script("a", script).with("x", "${weir.secret.PW}").with("env.DB_PASSWORD", "${given}");
    let project = project.with("command.1", &format!("test -r {}", site.folder("data/secrets.key")));
    site.upload(&project);
    set(&site, "PW", MARK);
    site.start(json!({"params": {"given": "hunter22"}}));
    project.wait_for("start 1 a 0");
    wait_until("the start of the line", || site.log(1, "a").trim_end() == "first");
    project.release("1 a 0", 0);
    site.ends(1, if is_root() { "FAILED" } else { "SUCCEEDED" });
    assert!(site.log(1, "a").starts_with("first ******** and ********\n"), "{}", site.log(1, "a"));
    assert_eq!(std::fs::metadata(site.folder("data/secrets.key")).unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_change_reaches_the_next_attempt_under_another_leader_and_a_removal_fails_it() {
    let (mut site, project) = (fleet(&[]), witness().with("retries", "2"));
    site.upload(&project);
    set(&site, "PW", "first");
    site.start(json!({}));
    project.wait_for("start 1 a 0");
    add_scheduler(&mut site, KEY, &[]);
    set(&site, "PW", AWKWARD);
    site.schedulers.remove(0);
    project.release("1 a 0", 1);
    project.wait_for("start 1 a 1");
    site.cli("secret remove p PW").exits(0);
    project.release("1 a 1", 1);
    site.ends(1, "FAILED");
    assert_eq!([seen(&project, "1.0"), seen(&project, "1.1")], ["first", AWKWARD]);
    assert_has(site.job(1, "a")["reason"].as_str().unwrap(), "needs the secret `PW`, which is not set");
    site.cli("start p").exits(0).complains("a secret that is not set: PW");
}

#[test]
fn a_worker_that_was_killed_leaves_no_secret_in_the_runs_directory() {
    let (mut site, project) = (fleet(&[]), witness());
    site.upload(&project);
    set(&site, "PW", MARK);
    site.start(json!({}));
    wait_until("the job's output", || site.cli("logs 1 a").out == "a is at work\n");
    site.workers.clear();
    assert_has(&all_files(site.folder("work").as_ref()), MARK);
    site.add_worker(&[]);
    site.ends(1, "FAILED");
    assert_clean("the worker's folder", &all_files(site.folder("work").as_ref()), "a is at work");
}

#[test]
fn someone_who_may_only_execute_cannot_draw_one_out() {
    let site = fleet(&[]);
    let project = Project::new().config("param.override.day", "today").config("host", "db").held("a");
    let project = project.command("b a", "echo ${day} ${host}").with("pw", "${weir.secret.PW}");
    site.upload(&project);
    set(&site, "PW", MARK);
    site.call("POST", "/api/v1/users", json!({"name": "operator"}).to_string());
    site.call(
        "PUT",
        "/api/v1/projects/p/permissions/user/operator",
        json!({"permissions": ["READ", "EXECUTE", "SCHEDULE"]}).to_string(),
    );
    let token = site.call("POST", "/api/v1/users/operator/tokens", json!({"name": "test"}).to_string());
    let bearer = format!("Bearer {}", token.body()["token"].as_str().unwrap());
    let ask = |path: &str, body: Value| {
        let answer = site.call_as(Some(&bearer), "POST", &format!("/api/v1/{path}"), body.to_string());
        format!("{} {}", answer.status().as_u16(), answer.body()["detail"])
    };
    let (start, refused) = ("projects/p/flows/main/runs", "403 \"`p` uses secrets");
    for options in [
        json!({"params": {"host": "mine"}}),
        json!({"params": {"env.BASH_ENV": "x"}}),
        json!({"job_params": {"a": {"command": "x"}}}),
    ] {
        assert_has(&ask(start, options.clone()), refused);
        assert_has(&ask("projects/p/flows/main/schedules", json!({"every": "1d", "options": options})), refused);
        assert_has(
            &ask(
                "projects/p/flows/main/backfills",
                json!({"from": "2020-01-01", "to": "2020-01-02", "options": options}),
            ),
            refused,
        );
    }
    assert_has(&ask(start, json!({"params": {"day": "${weir.secret.PW}"}})), "only the project's own files may");

    assert_has(&ask(start, json!({"params": {"day": "$('${pw}'.toUpperCase())"}})), "201");
    project.wait_for("start 1 a 0");
    let edit = json!({"properties": {"day": "${pw}"}}).to_string();
    assert_eq!(site.call_as(Some(&bearer), "PATCH", "/api/v1/runs/1/jobs/b", edit).status(), 403);
    project.release("1 a 0", 0);
    site.ends(1, "FAILED");
    assert_clean("the log", &site.log(1, "b"), "refers to a secret through `${pw}`");
    assert_has(&ask("runs/1/rerun", json!({"params": {"host": "mine"}})), refused);
    assert_has(&ask("runs/1/repeat", json!({"options": {"params": {"host": "mine"}}})), refused);
    assert_has(&ask("runs/1/rerun", json!({"params": {"day": "monday"}})), "201");
    site.ends(2, "SUCCEEDED");
    assert_eq!(site.log(2, "b"), "monday db\n");
}

#[test]
fn a_scheduler_needs_the_databases_key_once_something_is_encrypted() {
    let (mut site, project) = (Site::fleet(1), witness());
    site.upload(&project);
    pipe_in(&site, "value").complains("openssl rand -hex 32");
    site.cli("webhook add http://hooks.invalid/Zq7Xk9 --on edit").exits(0);
    assert_has(&dump(&site), MARK);

    // The leader has no key, and steps aside for the newcomer.
    add_scheduler(&mut site, KEY, &[]);
    assert_clean("the database", &dump(&site), "hooks.invalid");
    set(&site, "PW", "kept");
    assert_eq!(run_witness(&site, &project), "kept");
    let fingerprint = site.schedulers[1].heard("has the fingerprint ");
    site.schedulers.clear();
    for key in ["", OTHER_KEY] {
        let refused = site.scheduler_command(&[]).env("WEIR_SECRETS_KEY", key).done().exits(2);
        refused.complains("--secrets-key-file").complains(&format!("--lost-secrets-key {fingerprint}"));
    }

    std::fs::write(site.folder("old.key"), KEY).unwrap();
    let previous = ["--previous-secrets-key-file", &site.folder("old.key")];
    for _ in 0..2 {
        site.schedulers.clear();
        add_scheduler(&mut site, OTHER_KEY, &previous);
    }
    assert_eq!(run_witness(&site, &project), "kept");
    let lost = site.schedulers.remove(0).heard("has the fingerprint ");
    site.scheduler_command(&["--lost-secrets-key", &fingerprint]).done().exits(2).complains(&lost);

    add_scheduler(&mut site, KEY, &["--lost-secrets-key", &lost]);
    assert_eq!(site.schedulers[0].heard("the secret PW of the project "), "p");
    assert_eq!([site.get("projects/p/secrets"), site.get("webhooks")], [json!([]), json!([])]);
    set(&site, "PW", "anew");
    assert_eq!(run_witness(&site, &project), "anew");
}

#[test]
fn solo_keeps_its_key_and_a_bad_secret_is_refused_without_being_repeated() {
    let (mut site, project) = (Site::solo(&[]), witness());
    site.upload(&project);
    set(&site, "PW", "kept");
    assert_clean("the refusal", &site.cli("secret set p PW Zq7Xk9").exits(2).err, "standard input");
    assert_clean("the refusal", &site.cli("secret set p PW=Zq7Xk9").exits(2).err, "a secret's name");
    pipe_in(&site, "abc\n").complains("at least 4 bytes");
    site.cli("secret remove p OTHER").complains("no secret `OTHER`");
    site.stop_server(Signal::SIGTERM).exits(0);
    site.serve(&mut site.solo_command(&[]));
    assert_eq!(site.cli("secret list p --json").json()[0]["set_by"], "admin");
    assert_eq!(run_witness(&site, &project), "kept");
}

#[test]
fn a_local_run_takes_them_from_the_environment_or_a_file() {
    let script = r#"echo "$A $B"; env | grep -c SECRET_; printf %s "$A|$B" > "$1/seen""#;
    let project =
        Project::new().script("a", script).with("env.A", "${weir.secret.A}").with("env.B", "${weir.secret.B}");
    project.run(&[]).done().exits(1).says("WEIR_SECRET_A for `weir run`");
    let file = project.outside("secrets.toml");
    std::fs::write(&file, "A = 'overridden'\nB = \"two\\nZq7Xk9 lines\"").unwrap();
    let done = project
        .run(&["--json", "--secrets-file", file.to_str().unwrap()])
        .env("WEIR_SECRET_A", AWKWARD)
        .done()
        .exits(0);
    assert_eq!((&done.json()["jobs"]["a"]["log"], &*done.err), (&json!("******** two\n********\n0\n"), ""));
    assert_eq!(seen(&project, "seen"), format!("{AWKWARD}|two\nZq7Xk9 lines"));
}

#[test]
fn parameters_given_without_write_never_reach_a_later_version_that_uses_secrets() {
    let (site, before) = (fleet(&[]), Project::new().held("a"));
    site.upload(&before);
    let oncall = site.member("oncall", "read,execute,schedule");
    site.cli("start p --param region=north").exits(0);
    before.release("1 a 0", 1);
    site.ends(1, "FAILED");
    oncall.cli("rerun 1 --param command.1=printenv --param flow.retry.statuses=FAILED").exits(0);
    oncall.cli("schedule add p --cron @yearly --start 2020-01-01 --param command.1=printenv").exits(0);
    site.cli("schedule add p --at 2090-01-01 --param region=north").exits(0);
    before.wait_for("start 2 a 0");

    let after = Project::new().command("a", "true").with("env.PG", "${weir.secret.DB}");
    let uploaded = site.cli(&format!("upload {}", after.path())).exits(0).complains("schedule 1 makes no runs");
    assert!(!uploaded.err.contains("schedule 2"));
    before.release("2 a 0", 1);
    site.ends(2, "FAILED");
    wait_until("the automatic retry to be refused", || site.run(2)["retry_pending"] == false);
    for line in [
        "rerun 2 --newest",
        "api runs/2/repeat -X post",
        "backfill start p --from 2020-01-01 --to 2020-01-01 --schedule 1",
    ] {
        oncall.cli(line).exits(2).complains("setting `command.1` takes WRITE");
    }
    site.sql("UPDATE schedules SET next_due = date_trunc('second', now()) WHERE id = 1");
    let firing = wait_for("a firing", || Some(site.get("schedules/1/firings")[0].clone()).filter(Value::is_object));
    assert_has(firing["reason"].as_str().unwrap(), "takes WRITE");
    assert_eq!(site.get("runs").as_array().unwrap().len(), 2);
    oncall.cli("api runs/1/repeat -X post").exits(0);
}

#[test]
fn a_password_within_a_url_is_masked_in_the_log() {
    let project = Project::new()
        .config("jdbc.url", "jdbc:mysql://me:first-one@db/x?password=second-one")
        .command("a", "echo ${jdbc.url}");
    project.run(&[]).done().exits(0).says("jdbc:mysql://me:********@db/x?password=********");
}
