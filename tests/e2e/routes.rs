//! Walks every route of the REST API with every kind of caller.

use std::collections::BTreeSet;

use self::Who::*;
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Who {
    Anyone,
    /// Only a password will do.
    Password,
    AnyUser,
    /// Any user may ask, and the answer holds the project only for its readers.
    Filtered,
    Holder(&'static str),
    SiteAdmin,
}

const READ: Who = Holder("read");
const WRITE: Who = Holder("write");
const EXECUTE: Who = Holder("execute");
const SCHEDULE: Who = Holder("schedule");
const ADMIN: Who = Holder("admin");

/// In an order in which each can succeed. A `{id}` is 1, unless the route gives another after `=`.
const ROUTES: &[(&str, Who, &str)] = &[
    ("GET /healthz", Anyone, ""),
    ("GET /readyz", Anyone, ""),
    ("GET /metrics", Anyone, ""),
    ("POST tokens", Password, ""),
    ("GET me", AnyUser, ""),
    ("GET workers", AnyUser, ""),
    ("POST projects", AnyUser, r#"{"name": "own"}"#),
    ("GET projects", Filtered, ""),
    ("GET runs", Filtered, ""),
    ("GET schedules", Filtered, ""),
    ("GET backfills", Filtered, ""),
    ("GET webhooks", Filtered, ""),
    ("GET deliveries", Filtered, ""),
    ("GET events?after=0", Filtered, ""),
    ("GET events/stream?after=0&wait=2", Filtered, ""),
    ("GET audit", SiteAdmin, ""),
    ("GET audit?project=p", READ, ""),
    ("GET runs?project=p", READ, ""),
    ("GET schedules?project=p", READ, ""),
    ("GET backfills?project=p", READ, ""),
    ("GET deliveries?project=p", READ, ""),
    ("GET events?project=p", READ, ""),
    ("GET events/stream?run=1&wait=0", READ, ""),
    ("GET projects/{project}", READ, ""),
    ("GET projects/{project}/permissions", READ, ""),
    ("GET projects/{project}/versions", READ, ""),
    ("GET projects/{project}/versions/{version}/zip", READ, ""),
    ("GET projects/{project}/flows/{flow}", READ, ""),
    ("GET projects/{project}/flows/{flow}/jobs/{job}", READ, ""),
    ("GET runs/{id}", READ, ""),
    ("GET runs/{id}/options", READ, ""),
    ("GET runs/{id}/events", READ, ""),
    ("GET runs/{id}/why", READ, ""),
    ("GET runs/{id}/jobs", READ, ""),
    ("GET runs/{id}/jobs/{job}/attempts", READ, ""),
    ("GET runs/{id}/jobs/{job}/log", READ, ""),
    ("GET runs/{id}/jobs/{job}/recipe", READ, ""),
    ("POST projects/{project}/plan", READ, "ZIP"),
    ("GET schedules/{id}", READ, ""),
    ("GET schedules/{id}/firings", READ, ""),
    ("GET backfills/{id}", READ, ""),
    ("PATCH runs/{id}/jobs/{job}", WRITE, r#"{"properties": {"note": "x"}}"#),
    ("POST runs/{id}/pause", EXECUTE, ""),
    ("POST runs/{id}/retry-failed", EXECUTE, ""),
    ("POST runs/{id}/jobs/{job=b}/kill", EXECUTE, ""),
    ("POST runs/{id}/jobs/{job}/mark-done", EXECUTE, r#"{"note": "x"}"#),
    ("POST runs/{id}/resume", EXECUTE, ""),
    ("POST runs/{id}/cancel", EXECUTE, ""),
    ("POST runs/{id}/rerun", EXECUTE, ""),
    ("POST runs/{id}/repeat", EXECUTE, ""),
    ("POST backfills/{id}/cancel", EXECUTE, ""),
    ("POST backfills/{id}/retry", EXECUTE, ""),
    ("POST deliveries/{id}/retry", EXECUTE, ""),
    ("POST projects/{project}/flows/{flow}/runs", EXECUTE, r#"{"concurrency": "ignore"}"#),
    ("POST projects/{project}/flows/{flow}/backfills", EXECUTE, r#"{"from": "2020-01-02", "to": "2020-01-02"}"#),
    ("POST projects/{project}/flows/{flow}/schedules", SCHEDULE, r#"{"at": "2090-01-01"}"#),
    ("PUT schedules/{id}", SCHEDULE, r#"{"at": "2091-01-01"}"#),
    ("POST schedules/pause", SCHEDULE, r#"{"ids": [1]}"#),
    ("POST schedules/resume", SCHEDULE, r#"{"project": "p"}"#),
    ("DELETE schedules/{id}", SCHEDULE, ""),
    ("PATCH projects/{project}", WRITE, r#"{"description": "x"}"#),
    ("POST projects/{project}/versions", WRITE, "ZIP"),
    ("POST projects/{project}/versions?create=true", WRITE, "ZIP"),
    ("POST projects/{project}/rollback", WRITE, ""),
    ("PATCH projects/{project}/flows/{flow}/jobs/{job}", WRITE, r#"{"set": {"note": "x"}}"#),
    ("PUT projects/{project}/secrets/{name}", WRITE, r#"{"value": "hidden"}"#),
    ("GET projects/{project}/secrets", READ, ""),
    ("DELETE projects/{project}/secrets/{name}", WRITE, ""),
    ("PUT projects/{project}/flows/{flow}/lock", ADMIN, r#"{"message": "x"}"#),
    ("DELETE projects/{project}/flows/{flow}/lock", ADMIN, ""),
    ("PUT projects/{project}/proxy-users", ADMIN, "[]"),
    ("PUT projects/{project}/permissions/{holder}/{name}", ADMIN, r#"{"permissions": ["READ"]}"#),
    ("DELETE projects/{project}/permissions/{holder}/{name}", ADMIN, ""),
    ("POST webhooks", ADMIN, r#"{"url": "http://127.0.0.1:9/", "project": "p"}"#),
    ("POST webhooks", SiteAdmin, r#"{"url": "http://127.0.0.1:9/", "on": ["success"]}"#),
    ("DELETE webhooks/{id}", ADMIN, ""),
    ("DELETE webhooks/{id=3}", SiteAdmin, ""),
    ("DELETE projects/{project=idle}", ADMIN, ""),
    ("POST projects/{project=idle}/purge", ADMIN, ""),
    ("PUT pools/{pool}", SiteAdmin, r#"{"size": 1}"#),
    ("GET pools", AnyUser, ""),
    ("GET queue", AnyUser, ""),
    ("PUT queue", SiteAdmin, r#"{"is_held": true}"#),
    ("DELETE pools/{pool}", SiteAdmin, ""),
    ("POST workers/{id}/drain", SiteAdmin, ""),
    ("POST workers/{id}/resume", SiteAdmin, ""),
    ("POST workers/{id}/evict", SiteAdmin, ""),
    ("PUT me/password", AnyUser, r#"{"current": "only for tests", "new": "another one"}"#),
    ("GET users", SiteAdmin, ""),
    ("POST users", SiteAdmin, r#"{"name": "added"}"#),
    ("POST user-imports", SiteAdmin, "<azkaban-users><user username='imported'/></azkaban-users>"),
    ("GET users/{user}", SiteAdmin, ""),
    ("PATCH users/{user}", SiteAdmin, r#"{"groups": ["team"]}"#),
    ("GET users/{user}/tokens", SiteAdmin, ""),
    ("POST users/{user}/tokens", SiteAdmin, r#"{"name": "x"}"#),
    ("DELETE tokens/{id=2}", SiteAdmin, ""),
    ("DELETE users/{user}", SiteAdmin, ""),
    ("GET groups", SiteAdmin, ""),
    ("PUT groups/{group}", SiteAdmin, "{}"),
    ("DELETE groups/{group}", SiteAdmin, ""),
    ("GET roles", SiteAdmin, ""),
    ("PUT roles/{role}", SiteAdmin, r#"{"permissions": ["READ"]}"#),
    ("DELETE roles/{role}", SiteAdmin, ""),
];

/// The route as the OpenAPI document has it, and a path that it matches.
fn spell_out(route: &str) -> (String, String) {
    let (method, path) = route.split_once(' ').unwrap();
    let path = if path.starts_with('/') { path.to_owned() } else { format!("/api/v1/{path}") };
    let segment = |segment: &str| match segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        None => (segment.to_owned(), segment.to_owned()),
        Some(parameter) => {
            let (name, value) = parameter.split_once('=').unwrap_or(match parameter {
                "project" => (parameter, "p"),
                "flow" => (parameter, "main"),
                "job" => (parameter, "a"),
                "holder" => (parameter, "user"),
                "id" | "version" => (parameter, "1"),
                _ => (parameter, "other"),
            });
            (format!("{{{name}}}"), value.to_owned())
        }
    };
    let (template, example): (Vec<_>, Vec<_>) = path.split('/').map(segment).unzip();
    (format!("{method} {}", template.join("/").split('?').next().unwrap()), example.join("/"))
}

#[test]
fn the_walk_knows_every_route() {
    let document = Site::fleet(0).call_as(None, "GET", "/api/v1/openapi.json", "").into_body();
    let served = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let (served, known) =
        (BTreeSet::from_iter(served), BTreeSet::from_iter(ROUTES.iter().map(|route| spell_out(route.0).0)));
    assert_eq!(Vec::from_iter(served.symmetric_difference(&known)), [""; 0]);
}

/// One of everything. In run 1, `a` has failed and `b` is running.
fn furnish(site: &Site, project: &Project) {
    site.upload(project);
    site.cli("project create idle").exits(0);
    // The guard on addresses refuses this, so its delivery stays undelivered.
    site.cli("webhook add http://127.0.0.1:9/ --project p --on first-failure").exits(0);
    site.cli("schedule add p --at 2090-01-01").exits(0);
    site.start(json!({"concurrency": "ignore"}));
    project.release("1 a 0", 1);
    site.wait_for_job(1, "b", "RUNNING");
    wait_until("a delivery", || site.get("deliveries?state=failed")[0]["id"] == 1);
    site.cli("backfill start p --from 2020-01-01 --to 2020-01-01").exits(0);
}

#[test]
fn each_route_admits_exactly_those_whom_it_should_and_audits_each_change() {
    let (mut site, project) = (Site::on_shared_services(), Project::new().held("a").held("b").held("c"));
    site.add_scheduler(&["--secrets-key", &"5e".repeat(32)]);
    site.add_worker(&[]);
    furnish(&site, &project);
    site.member("other", "");
    let members = ["", "read", "write", "execute", "schedule", "admin"]
        .map(|held| (held, site.member(&format!("has_{held}"), held)));
    for (held, member) in &members[1..] {
        site.cli(&format!("permission set idle {} {held}", member.name)).exits(0);
    }
    site.sql("UPDATE users SET password_hash = (SELECT password_hash FROM users WHERE name = 'admin')");
    let audited = || site.get("audit?limit=1")[0]["id"].clone();

    for &(route, who, body) in ROUTES {
        let (method, path) = (route.split(' ').next().unwrap(), spell_out(route).1);
        let body = if body == "ZIP" { project.zip() } else { body.into() };
        let call = |token: &str| site.call_as(Some(&format!("Bearer {token}")), method, &path, body.clone());
        let (before, is_reading) = (audited(), method == "GET" || route.ends_with("/plan"));
        for stranger in [site.call_as(None, method, &path, body.clone()), call("wrong")] {
            assert_eq!(stranger.status(), if who == Anyone { 200 } else { 401 }, "{route}");
        }
        let mut admitted = Vec::new();
        for (held, member) in &members {
            let refusal = match who {
                Password => 401,
                Holder(needed) if *held != needed && *held != "admin" => 403,
                SiteAdmin => 403,
                _ => {
                    admitted.push((*held, member.token.as_str()));
                    continue;
                }
            };
            assert_eq!(call(&member.token).status(), refusal, "{route} with {held:?}");
        }
        assert_eq!(audited(), before, "a refused {route} changed something");
        admitted.extend((who != Password).then_some(("admin", site.token.as_str())));

        if route.ends_with("/rerun") {
            site.ends(1, "KILLED");
        } else if route == "POST backfills/{id}/retry" {
            assert_eq!(site.get("backfills/1?wait=80")["status"], "CANCELLED");
        }
        // Only the first changes anything. The others' turn would find it done, or undo what a later route needs.
        for (held, token) in admitted.into_iter().take(if is_reading { usize::MAX } else { 1 }) {
            let answer = call(token);
            assert!(answer.status().is_success(), "{route} with {held:?}: {answer:?}");
            assert_eq!(audited() != before, !is_reading, "{route} in the audit log");
            if who == Filtered {
                let shown = answer.body().to_string().replace('\\', "").contains("\"p\"");
                assert_eq!(shown, matches!(held, "read" | "admin"), "{route} with {held:?}: {answer:?}");
            }
        }
    }
}
