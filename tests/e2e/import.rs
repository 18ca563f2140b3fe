//! `weir import`, against a stand-in that answers as Azkaban's API is described to.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::harness::*;

/// Its clock is in Shanghai. Its project `p` has the flows `main` and `timed`, and `broken` has a cycle.
struct StandIn {
    url: String,
    zip: Arc<Mutex<Vec<u8>>>,
    /// The requests that it has no answer for, which includes all that would change it.
    others: Arc<Mutex<Vec<String>>>,
}

fn answer(query: &HashMap<String, String>) -> Option<Value> {
    let given = |key: &str| query.get(key).map_or("", String::as_str);
    let is_p = given("project") == "p";
    Some(match given("ajax") {
        "fetchallprojects" => {
            json!({"projects": [{"projectId": 7, "projectName": "p"}, {"projectId": 8, "projectName": "broken"}]})
        }
        "fetchprojectflows" => json!({"flows": [{"flowId": "main"}, {"flowId": "timed"}]}),
        "getPermissions" if is_p => json!({"permissions": [{"username": "owner", "permission": ["ADMIN"]}]}),
        "getGroupPermissions" if is_p => {
            json!({"permissions": [{"username": "etl", "permission": ["READ", "EXECUTE"]}]})
        }
        "getPermissions" | "getGroupPermissions" => json!({"permissions": []}),
        "getProxyUsers" => json!({"proxyUsers": if is_p { vec!["hive"] } else { vec![] }}),
        "isFlowLocked" => json!({"isLocked": given("flowName") == "main"}),
        "fetchProjectLogs" => json!({"logData": [
            ["owner", 3, "PROPERTY_OVERRIDE", "Modified Properties: a"], ["owner", 2, "UPLOADED", "p.zip"], ["owner", 1, "PROPERTY_OVERRIDE", "old"],
        ]}),
        "loadFlow" => {
            json!({"items": [{"scheduleId": 3, "projectname": "p", "flowname": "main", "time": 1_577_836_800_000_i64, "cron": null, "period": 86_400_000}]})
        }
        "fetchSchedule" if given("projectId") == "7" => json!({"schedule": {
            "scheduleId": "3", "firstSchedTime": "2020-01-01 08:00:00", "nextExecTime": "2090-05-06 08:00:00", "period": "1 day(s)",
            "cronExpression": null, "backExecuteOnce": false, "executionOptions": {
                "concurrentOption": "concurrent", "pipelineLevel": null, "failureAction": "FINISH_ALL_POSSIBLE",
                "failureEmails": ["oncall@example.com"], "failureEmailsOverridden": true, "successEmails": ["x@example.com"],
                "successEmailsOverridden": false, "flowParameters": {"region": "north", "db.password": "opensesame"},
                "runtimeProperties": {"a": {"retries": "2"}}, "disabledJobs": [{"name": "b", "children": null, "embeddedFlow": false}],
            },
        }}),
        "slaInfo" if given("scheduleId") == "3" => json!({
            "settings": [{"id": "", "rule": "SUCCEED", "duration": "90m", "actions": ["EMAIL"]}, {"id": "a", "rule": "FINISH", "duration": "5m", "actions": ["KILL"]}],
            "slaEmails": ["sla@example.com"],
        }),
        _ => return None,
    })
}

impl StandIn {
    fn start(project: &Project) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (zip, others) = (Arc::new(Mutex::new(project.zip())), Arc::default());
        let this = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            zip: zip.clone(),
            others: Arc::clone(&others),
        };
        let broken = Project::new().quick("a b").quick("b a").zip();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let mut reader = BufReader::new(&stream);
                let head =
                    Vec::from_iter((&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let form = std::io::read_to_string(reader.take(length.unwrap_or(0))).unwrap();
                let query = head[0].split([' ', '?']).nth(2).unwrap();
                let query: HashMap<String, String> = serde_urlencoded::from_str(query).unwrap();
                let body = if form.starts_with("action=login") {
                    let is_right = form.ends_with("password=right");
                    if is_right { json!({"session.id": "s"}) } else { json!({"error": "Incorrect Login."}) }
                        .to_string()
                        .into()
                } else if !head.contains(&"cookie: azkaban.browser.session.id=s".into()) {
                    json!({"error": "session"}).to_string().into()
                } else if query.contains_key("download") {
                    if query["project"] == "p" { zip.lock().unwrap().clone() } else { broken.clone() }
                } else {
                    answer(&query)
                        .unwrap_or_else(|| json!(others.lock().unwrap().push(head[0].clone())))
                        .to_string()
                        .into_bytes()
                };
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
                    .unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        this
    }

    fn import(&self, site: &Site, flags: &[&str]) -> Done {
        site.command(&[&["import", "--from", &self.url, "--from-zone", "Asia/Shanghai"], flags].concat())
            .done_with_input("right")
    }
}

fn source_project(command: &str) -> Project {
    let timed = "trigger:\n  schedule: {type: cron, value: '0 * * ? * *'}\nnodes:\n  - {name: t, type: noop}\n";
    Project::new().command("a", command).command("b a", "true").file("timed.flow", timed)
}

fn outcomes(done: &Done) -> Vec<String> {
    let line = |item: &Value| format!("{} {}", item["item"].as_str().unwrap(), item["outcome"].as_str().unwrap());
    done.json().as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_project_comes_over_whole_and_paused_and_a_repeat_changes_nothing() {
    let (site, azkaban) = (Site::fleet(0), StandIn::start(&source_project("true")));
    site.member("owner", "");
    let parts = [
        "project",
        "user owner",
        "group etl",
        "proxy users",
        "zip",
        "schedule of main",
        "edit of a job",
        "lock of main",
    ];
    let all =
        |outcome: &str| parts.map(|part| format!("{part} {}", if part == "edit of a job" { "note" } else { outcome }));
    assert_eq!(
        outcomes(&azkaban.import(&site, &["--project", "P", "--json", "--dry-run"]).exits(0)),
        all("would-copy")
    );
    assert_eq!(site.get("projects"), json!([]));
    assert_eq!(outcomes(&azkaban.import(&site, &["--project", "p", "--json"]).exits(0)), all("copied"));

    let schedules = site.get("schedules");
    assert_eq!(
        [0, 1].map(|at| (schedules[at]["flow"].as_str().unwrap(), schedules[at]["is_paused"] == true)),
        [("timed", true), ("main", true)]
    );
    let (definition, options) = (&schedules[1]["definition"], &schedules[1]["definition"]["options"]);
    assert_eq!(
        json!([schedules[1]["next_due"], definition["every"], definition["catch_up"]]),
        json!(["2090-05-06T00:00:00Z", "1d", "none"])
    );
    let chosen = ["concurrency", "on_failure", "failure_emails", "success_emails", "disabled", "job_params"]
        .map(|key| &options[key]);
    assert_eq!(
        json!(chosen),
        json!(["ignore", "finish-possible", ["oncall@example.com"], null, ["b"], {"a": {"retries": "2"}}])
    );
    let rules = [0, 1].map(|at| ["job", "must", "within", "alert", "kill"].map(|key| &options["slas"][at][key]));
    assert_eq!(json!(rules), json!([[null, "succeed", "90m", true, false], ["a", "finish", "5m", false, true]]));
    site.cli("permission list p").says("etl    READ, EXECUTE");
    site.cli("project show p").says("hive").says("locked in Azkaban");

    let audited = site.audit("project=p");
    assert_eq!(outcomes(&azkaban.import(&site, &["--project", "p", "--json"]).exits(0)), all("same"));
    *azkaban.zip.lock().unwrap() = source_project("false").zip();
    azkaban.import(&site, &["--project", "p"]).exits(0).says("--update replaces it");
    assert_eq!(site.audit("project=p"), audited);
    azkaban.import(&site, &["--project", "p", "--update"]).exits(0).says("1 copied");
    assert_eq!(site.get("projects/p")["version"], 2);
    assert_eq!(*azkaban.others.lock().unwrap(), [""; 0]);
}

#[test]
fn what_cannot_come_over_is_reported_and_stops_nothing_else() {
    let (site, azkaban) = (Site::fleet(0), StandIn::start(&source_project("true")));
    let import = |flags: &[&str], password| {
        site.command(&[&["import", "--from", &azkaban.url], flags].concat()).done_with_input(password)
    };
    import(&[], "right").exits(2).complains("--from-zone");
    import(&["--from-zone", "UTC"], "wrong").exits(2).complains("Incorrect Login");
    import(&["--from-zone", "UTC"], "right").exits(2).complains("zone is not UTC: it shows 2020-01-01 08:00:00");
    azkaban.import(&site, &["--project", "q"]).exits(2).complains("no project `q`");
    assert_eq!(site.get("projects"), json!([]));
    azkaban.import(&site, &[]).exits(1).says("cycle").says("Weir has no such user").says("2 failed");
    assert_eq!(site.get("projects/p")["version"], 1);
}
