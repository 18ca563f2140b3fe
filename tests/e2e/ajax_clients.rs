//! Azkaban's own clients, unmodified, with their effects checked through REST.

use crate::harness::ajax::{Client, zip_of};
use crate::harness::*;

const FILES: [(&str, &str); 3] = [
    ("first.job", "type=command\ncommand=echo ${greeting}\n"),
    ("main.job", "type=command\ncommand=echo done\ndependencies=first\n"),
    ("shared.properties", "greeting=hello\n"),
];

fn schedules(site: &Site) -> Vec<Value> {
    site.get("schedules").as_array().unwrap().clone()
}

#[track_caller]
fn only_schedule(site: &Site) -> Value {
    let [schedule] = &schedules(site)[..] else { panic!("{:?}", schedules(site)) };
    schedule.clone()
}

fn has_project(site: &Site, name: &str) -> bool {
    site.call("GET", &format!("/api/v1/projects/{name}"), "").status() == 200
}

/// The client `azkaban`, for a user who is no administrator.
struct Azkaban {
    client: Client,
    url: String,
}

impl Azkaban {
    fn new(site: &Site) -> Self {
        site.ajax_user("deployer");
        let url = site.url.replace("://", &format!("://deployer:{PASSWORD}@"));
        Self { client: Client::new("azkaban"), url }
    }

    fn command(&self, line: &str) -> std::process::Command {
        let words: Vec<&str> = line.split(' ').chain(["-u", &self.url]).collect();
        self.client.command("azkaban", &words)
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> Done {
        self.command(line).done().exits(0)
    }

    /// `session` is at hand in the statements, and `result` is returned.
    #[track_caller]
    fn library(&self, statements: &str) -> Value {
        let (imports, url) =
            ("import json\nfrom azkaban.remote import Session\nfrom azkaban.util import Config", &self.url);
        self.client.script(&format!(
            "{imports}\nsession = Session({url:?}, config=Config())\n{statements}\nprint(json.dumps(result))"
        ))
    }
}

#[test]
fn azkaban_uploads_builds_runs_and_logs_in_again() {
    let site = Site::fleet(1);
    let azkaban = Azkaban::new(&site);
    // Large enough that the refusal of a missing project comes while the client is still sending.
    let padding = "x".repeat(20 << 20);
    azkaban.client.write("x.zip", zip_of(&[FILES[0], FILES[1], FILES[2], ("padding", &padding)]));
    azkaban.succeeds("upload -c -p p x.zip").says("version: 1)");
    assert_eq!(site.get("projects/p")["flows"], json!(["main"]));
    assert_eq!(site.get("projects/p")["created_by"], "deployer");

    azkaban.client.write("bad.zip", zip_of(&[("a.job", "type=command\ncommand=true\ndependencies=absent\n")]));
    azkaban.command("upload -c -p p bad.zip").done().exits(1).complains("a.job:3").complains("absent");
    assert_eq!(site.get("projects/p")["version"], 1);

    site.expire_ajax_sessions();
    azkaban.succeeds("run -p p -o greeting=salut -e oncall@example.com -k main").says("execution id: 1)");
    assert_eq!(site.ends(1, "SUCCEEDED")["submitted_by"], "deployer");
    assert_eq!(site.log(1, "first"), "salut\n");
    let options = site.get("runs/1/options");
    assert_eq!(
        (&options["on_failure"], &options["failure_emails"]),
        (&json!("cancel-immediately"), &json!(["oncall@example.com"]))
    );

    site.expire_ajax_sessions();
    azkaban.succeeds("run -p p main main").says("execution id: 2");
    site.ends(2, "SUCCEEDED");
    assert_eq!([&site.job(2, "first")["status"], &site.job(2, "main")["status"]], ["SKIPPED", "SUCCEEDED"]);
    azkaban.command("run -p p absent").done().exits(1).complains("Flow 'absent' cannot be found");

    site.expire_ajax_sessions();
    let module =
        "from azkaban import Job, Project\nproject = Project('built')\nproject.add_job('one', Job({'type': 'noop'}))\n";
    azkaban.client.write("jobs.py", module);
    azkaban.succeeds("build -c").says("upload: 1)");
    assert_eq!(site.get("projects/built")["flows"], json!(["one"]));
}

#[test]
fn azkaban_follows_the_logs_of_a_live_run() {
    let site = Site::fleet(1);
    let azkaban = Azkaban::new(&site);
    let script = "echo Login error; until [ -e $1/gate ]; do [ -d $1 ] || exit 9; sleep 0.05; done; echo the tail";
    let project = Project::new().script("a", script);
    site.upload(&project);
    site.ajax_as("admin").grant("p", "deployer", &["read", "execute"]);
    azkaban.succeeds("run -p p main");
    site.wait_for_job(1, "a", "RUNNING");
    let (mut of_job, mut of_run) =
        (Daemon::start(&mut azkaban.command("log 1 a")), Daemon::start(&mut azkaban.command("log 1")));
    of_job.heard("Login error");
    of_run.heard("Job a RUNNING");
    azkaban.command("run -p p -b main").done().exits(1).complains("Flow main is already running");
    std::fs::write(project.outside("gate"), "").unwrap();
    assert_eq!(of_job.wait().exits(0).out, "b'Login error'\nb'the tail'\n");
    of_run.wait().exits(0).says("Job a SUCCEEDED").says("Flow SUCCEEDED");
}

#[test]
fn azkaban_schedules_sets_slas_and_deletes() {
    let site = Site::fleet(1);
    let azkaban = Azkaban::new(&site);
    azkaban.client.write("x.zip", zip_of(&FILES));
    azkaban.succeeds("upload -p p x.zip");

    azkaban
        .command("schedule -p p -z Asia/Tokyo -o greeting=salut main")
        .args(["-x", "0 30 5 1 1 ? 2090"])
        .done()
        .exits(0);
    let schedule = only_schedule(&site);
    assert_eq!((&schedule["next_due"], &schedule["owner"]), (&json!("2089-12-31T20:30:00Z"), &json!("deployer")));
    assert_eq!(schedule["definition"]["options"]["params"], json!({"greeting": "salut"}));

    site.expire_ajax_sessions();
    azkaban.succeeds("schedule -p p -d 07/22/2090 -t 2,30,PM,UTC -s 1d main");
    let replaced = only_schedule(&site);
    assert_eq!((&replaced["id"], &replaced["next_due"]), (&schedule["id"], &json!("2090-07-22T14:30:00Z")));
    assert_eq!(replaced["definition"]["every"], "1d");
    azkaban.succeeds("schedule -p p -d 07/23/2090 -t 2,30,AM,UTC main");
    assert_eq!(only_schedule(&site)["definition"]["at"], "2090-07-23T02:30:00");

    let sla = azkaban.library(
        "id = session.get_schedule('p', 'main')['scheduleId']\n\
         session.set_sla(id, ['oncall@example.com'], [',SUCCESS,1:30,true,false', 'first,FINISH,0:05,false,true'])\n\
         result = session.get_sla(id)",
    );
    assert_eq!(sla["settings"][1], json!({"id": "first", "rule": "FINISH", "duration": "5m", "actions": ["KILL"]}));
    let rule = &only_schedule(&site)["definition"]["options"]["slas"][0];
    assert_eq!([&rule["must"], &rule["within"], &rule["emails"][0]], ["succeed", "90m", "oncall@example.com"]);

    azkaban.library("result = session.unschedule_workflow('p', 'main')");
    assert!(schedules(&site).is_empty());

    azkaban.command("schedule -p p main").args(["-x", "* * * ? * *"]).done().exits(0);
    wait_until("a firing", || site.get("runs").as_array().is_some_and(|runs| !runs.is_empty()));
    azkaban.library("result = session.unschedule_workflow('p', 'main')");
    for run in site.get("runs").as_array().unwrap() {
        assert_eq!(site.ends(run["id"].as_i64().unwrap(), "SUCCEEDED")["submitted_by"], "deployer");
    }

    site.expire_ajax_sessions();
    azkaban.library("result = session.delete_project('p').status_code");
    assert!(!has_project(&site, "p"));
}

#[test]
fn azkabans_library_lists_and_steers_runs() {
    let (site, project) = (Site::fleet(1), Project::new().held("a").quick("b a"));
    let azkaban = Azkaban::new(&site);
    site.upload(&project);
    site.ajax_as("admin").grant("p", "deployer", &["read", "execute"]);
    azkaban.succeeds("run -p p main");
    site.wait_for_job(1, "a", "RUNNING");
    let seen = azkaban.library(
        "result = [session.get_projects()['projects'][0]['projectName'], session.get_workflows('p')['flows'],\n\
         session.get_running_workflows('p', 'main'), session.get_workflow_executions('p', 'main')['executions'][0]['status']]",
    );
    assert_eq!(seen, json!(["p", [{"flowId": "main"}], {"execIds": [1]}, "RUNNING"]));
    for (command, status) in [("pause", "PAUSED"), ("resume", "RUNNING")] {
        site.expire_ajax_sessions();
        azkaban.library(&format!("result = session.{command}_execution(1)"));
        assert_eq!(site.run(1)["status"], status);
    }
    azkaban.library("result = session.cancel_execution(1)");
    assert_eq!(site.ends(1, "KILLED")["reason"], "cancelled by deployer");
    assert!(!is_alive(project.pid("a")));
}

#[test]
fn azkaban_cli_does_every_command() {
    let (site, client) = (Site::fleet(1), Client::new("azkaban-cli"));
    let by_hand = site.ajax_user("deployer");
    // It exits with 0 whatever the server says, and writes its results to standard error.
    let checked = |done: Done| {
        assert!(!done.err.contains("ERROR"), "{}", done.err);
        done.exits(0)
    };
    let run = |words: &[&str]| checked(client.command("azkaban", words).done());
    let after_expiry = |words: &[&str]| {
        site.expire_ajax_sessions();
        checked(client.command("azkaban", words).done_with_input(PASSWORD)).complains("Logged in successfully")
    };
    let log_in = |password| ["login", "--host", &site.url, "--user", "deployer", "--password", password];
    client.command("azkaban", &log_in("wrong")).done().complains("Incorrect Login. Username/Password not found.");
    run(&log_in(PASSWORD));
    run(&["create", "p", "what it is for"]);
    assert_eq!(site.get("projects/p")["description"], "what it is for");
    FILES.iter().for_each(|(name, text)| client.write(&format!("p/{name}"), text));
    run(&["upload", "p"]).complains("updated to version 1");

    run(&["schedule", "--concurrent-option", "ignore", "p", "main", "0 30 5 1 1 ? 2090"])
        .complains("p.main scheduled.");
    assert_eq!(only_schedule(&site)["definition"]["options"]["concurrency"], "ignore");
    by_hand
        .post("/schedule", "ajax=setSla&scheduleId=1&slaEmails=oncall@example.com&settings[0]=,FINISH,2:00,true,true");
    run(&["fetch_sla", "1"]).complains("Duration: 120m").complains("oncall@example.com");

    after_expiry(&["execute", "p", "main"]).complains("Execution queued successfully with exec id 1");
    site.ends(1, "SUCCEEDED");
    run(&["fetch_flow_execution", "1"]).complains("Submit user: deployer").complains("Status: SUCCEEDED");
    // A file that does not compress, so that the answer comes while the client is still sending.
    client.write("p/padding", std::iter::repeat_with(|| fastrand::u8(..)).take(8 << 20).collect::<Vec<u8>>());
    after_expiry(&["upload", "p"]).complains("updated to version 2");
    assert_eq!(site.get("projects/p")["version"], 2);
    // It finds the login page's marker, and then scrapes the page of projects.
    after_expiry(&["fetch_projects"]).complains("Found 1 projects for user deployer").complains("- p\n");

    let of_group = || {
        let grants = site.get("projects/p/permissions");
        grants
            .as_array()
            .unwrap()
            .iter()
            .find(|grant| grant["name"] == "analysts")
            .map(|grant| grant["permissions"].clone())
    };
    // Having just logged in, it sends the cookie as well as the parameter, and no CSRF token.
    after_expiry(&["add_permission", "-e", "p", "analysts"]);
    assert_eq!(of_group(), Some(json!(["READ", "EXECUTE"])));
    run(&["change_permission", "-a", "p", "analysts"]);
    assert_eq!(of_group(), Some(json!(["ADMIN"])));
    run(&["remove_permission", "p", "analysts"]);
    assert_eq!(of_group(), None);

    run(&["unschedule", "p", "main"]).complains("flow main removed from Schedules.");
    assert!(schedules(&site).is_empty());
    after_expiry(&["schedule", "p", "main", "0 30 5 1 1 ? 2090"]);
    run(&["delete", "p"]);
    assert!(!has_project(&site, "p") && schedules(&site).is_empty());
}

#[test]
fn pykaban_creates_deploys_schedules_and_deletes() {
    let (site, client) = (Site::fleet(0), Client::new("pykaban"));
    site.ajax_user("deployer");
    let library = |call: &str| {
        let api = format!("import json, pykaban\napi = pykaban.AjaxAPI({:?}, 'deployer', {PASSWORD:?})", site.url);
        client.script(&format!("{api}\napi.authenticate()\nprint(json.dumps(api.{call}))"))
    };
    assert_eq!(library("create_project('p', 'what it is for')"), "manager?project=p");
    FILES.iter().for_each(|(name, text)| client.write(&format!("p/{name}"), text));
    client.write("p/schedule.txt", "main: 0 30 5 1 1 ? 2090\n");
    let deploy = ["--server-url", &site.url, "--username", "deployer", "--password", PASSWORD, "--project-path", "p"];
    for version in 1..=2 {
        client.command("pykaban", &deploy).done().exits(0).says("success scheduleId=1,");
        assert_eq!(site.get("projects/p")["version"], version);
        assert_eq!(only_schedule(&site)["next_due"], "2090-01-01T05:30:00Z");
    }
    library("delete_project('p')");
    assert!(!has_project(&site, "p") && schedules(&site).is_empty());
}

#[test]
fn eboshi_schedules_unschedules_and_deletes() {
    let (site, client) = (Site::fleet(0), Client::new("eboshi"));
    site.ajax_user("deployer").deploy("p", &[("main.job", "type=noop"), ("other.job", "type=noop")]);
    let run = |command: &str, words: &[&str]| {
        let login = [command, "--url", &site.url, "--username", "deployer", "--password", PASSWORD];
        client.command("eboshi", &login).args(words).done().exits(0)
    };
    let every_hour =
        ["--project", "p", "--flow", "other", "--date", "08/07/2090", "--time", "10,30,AM,JST", "--period", "1h"];
    run("addCronSchedule", &["--project", "p", "--flow", "main", "--cron", "0 30 5 1 1 ? 2090"]).says("scheduleId=1,");
    run("addSchedule", &every_hour).says("p.other scheduled.");
    run("removeSchedule", &["--scheduleId", "1"]).says("remove schedule succeeded");
    assert_eq!(only_schedule(&site)["next_due"], "2090-08-07T10:30:00Z");
    run("removeAllSchedules", &[]);
    assert!(schedules(&site).is_empty());
    run("deleteProject", &["--project", "p"]);
    assert!(!has_project(&site, "p"));
}
