//! Who may see each web page, and the sessions behind them. What pages do is tested in `tests/browser`.

use std::collections::BTreeSet;

use crate::harness::ajax::{Ajax, FORM};
use crate::harness::*;

const LOGIN: &[&str] = &[];
const READ: &[&str] = &["read"];
const SITE: &[&str] = &["site"];
/// Only someone with READ may see it. It also holds what Azkaban's clients take for the login page.
const PRIVATE: &str = "private Login error";
const MARKERS: [&str; 2] =
    ["<!-- /.login -->", "\n  <script type=\"text/javascript\" src=\"/js/azkaban/view/login.js\"></script>\n"];

/// Each handler as the routes name it, an address, and all that it needs.
const WALK: &[(&str, &str, &[&str])] = &[
    ("home::page", "/", LOGIN),
    ("projects::page", "/index", LOGIN),
    ("projects::page", "/index?all", LOGIN),
    ("projects::page", "/index?search=private", LOGIN),
    ("history::page", "/history", LOGIN),
    ("history::page", "/history?project=p&status=FAILED&from=2020-01-01&user=", READ),
    ("executing::page", "/executor", LOGIN),
    ("workers::page", "/workers", LOGIN),
    ("manager", "/manager?project=p", READ),
    ("project::page", "/manager?project=p&versions", READ),
    ("project::page", "/manager?project=p&permissions", READ),
    ("project::page", "/manager?project=p&secrets", READ),
    ("project::page", "/manager?project=p&alerts", READ),
    ("project::page", "/manager?project=p&logs", READ),
    ("project::page", "/manager?project=p&settings", READ),
    ("runs::flow_page", "/manager?project=p&flow=main", READ),
    ("job::page", "/manager?project=p&flow=main&job=main", READ),
    ("job::page", "/manager?project=p&flow=main&job=main&history", READ),
    ("executor", "/executor?execid=1", READ),
    ("runs::run_page", "/executor?execid=1&tab=jobs", READ),
    ("runs::log_page", "/executor?execid=1&job=main", READ),
    ("graph::of_flow", "/ui/graph?project=p&flow=main", READ),
    ("graph::of_run", "/ui/runs/1/graph", READ),
    ("changes::stream", "/ui/runs/1/changes?after=0", READ),
    ("log::download", "/ui/runs/1/log?job=main", READ),
    ("log::search", "/ui/runs/1/log/search?job=main&text=a", READ),
    ("schedule", "/schedule", LOGIN),
    ("schedules::list", "/schedule?project=p", READ),
    ("schedules::one", "/schedule?id=1", READ),
    ("schedule_editor::edit", "/schedule?id=1&edit", &["read", "schedule"]),
    ("schedule_editor::new", "/schedule?project=p&flow=main&new", &["read", "schedule"]),
    ("schedule_editor::preview", "/ui/firings?cron=@daily", LOGIN),
    ("backfill", "/backfill", LOGIN),
    ("backfills::list", "/backfill?before=9", LOGIN),
    ("backfills::one", "/backfill?id=1", READ),
    ("backfills::form", "/backfill?project=p&flow=main&schedule=1&missed", &["read", "execute"]),
    ("people::account", "/account", LOGIN),
    ("people::account", "/account?user=admin", SITE),
    ("people::users", "/users", SITE),
    ("people::groups", "/groups", SITE),
    ("alerts::page", "/alerts", SITE),
    ("audit::page", "/audit", SITE),
];

/// What follows each `start` in `text`, up to `end`.
fn between<'a>(text: &'a str, start: &'a str, end: char) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
}

#[test]
fn the_walk_knows_every_page() {
    let mut handlers = BTreeSet::new();
    let mut folders = vec![in_repository("scheduler/src/web")];
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let Ok(source) = std::fs::read_to_string(&path) else {
                folders.push(path);
                continue;
            };
            let called = between(&source, "=> ", '(').filter_map(|name| name.strip_suffix(".call"));
            handlers.extend(between(&source, " get(", ')').chain(called).map(str::to_owned));
        }
    }
    // These read nothing.
    handlers.retain(|name| !name.starts_with("async || ") && name != "assets::serve");
    assert_eq!(handlers, WALK.iter().map(|row| row.0.to_owned()).collect());
}

fn log_in(site: &Site, form: &str, headers: &[(&str, &str)]) -> ureq::http::Response<Vec<u8>> {
    site.stranger().raw("POST", "/login", &[&[FORM], headers].concat(), form.replace(' ', "+"))
}

struct Browser {
    client: Ajax,
    cookie: String,
}

impl Browser {
    fn of(site: &Site, user: &str) -> Self {
        let answer = log_in(site, &format!("name={user}&secret={PASSWORD}"), &[]);
        let cookie = answer.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into();
        Self { client: site.stranger(), cookie }
    }

    fn get(&self, address: &str) -> (u16, String) {
        let answer = self.client.raw("GET", address, &[("cookie", &self.cookie)], "");
        (answer.status().as_u16(), String::from_utf8_lossy(answer.body()).into_owned())
    }
}

fn is_login_page(text: &str) -> bool {
    MARKERS.iter().all(|marker| text.contains(marker))
}

/// The project `p`, with a failed run, a schedule and a backfill.
fn furnished_site() -> (Site, Ajax) {
    let site = Site::solo(&["--trust-users"]);
    let admin = site.ajax_as("admin");
    let job = format!("type=command\ncommand=sh -c 'echo {PRIVATE}; exit 1'\n");
    admin.deploy("p", &[("main.job", &job)]);
    assert_eq!(site.call("PATCH", "/api/v1/projects/p", json!({"description": PRIVATE}).to_string()).status(), 200);
    site.ends(admin.start(""), "FAILED");
    admin.schedule("");
    let dates = json!({"from": "2020-01-01", "to": "2020-01-01"}).to_string();
    assert!(site.call("POST", "/api/v1/projects/p/flows/main/backfills", dates).status().is_success());
    site.get("backfills/1?wait=60");
    (site, admin)
}

#[test]
fn each_page_shows_to_those_with_its_permissions_and_offers_only_what_they_may_do() {
    let (site, admin) = furnished_site();
    let stranger = Browser { client: site.stranger(), cookie: "weir.session=made-up".into() };
    for (_, address, _) in WALK {
        let (status, text) = stranger.get(address);
        assert!(status == 200 && is_login_page(&text), "a stranger at {address}: {status} {text}");
    }

    for held in ["nothing", "read", "write", "execute", "schedule", "admin", "site"] {
        let name = if held == "site" { "admin".into() } else { format!("has-{held}") };
        if held != "site" {
            site.ajax_user(&name);
        }
        if !["nothing", "site"].contains(&held) {
            admin.grant("p", &name, &[held]);
        }
        let has = |need: &&str| held == "site" || *need == held || held == "admin" && *need != "site";
        let (browser, mut links, mut calls) = (Browser::of(&site, &name), BTreeSet::new(), BTreeSet::new());
        for (_, address, needs) in WALK {
            let (status, text) = browser.get(address);
            assert_eq!(status, if needs.iter().all(has) { 200 } else { 403 }, "{name} at {address}: {text}");
            if text.starts_with("<!doctype") {
                let markers = MARKERS.iter().chain(&["Login error"]);
                assert_eq!(markers.filter(|marker| text.contains(*marker)).count(), 0, "{name} at {address}");
            }
            let tells = ["private Login", "project=p&", "execid="].into_iter().find(|fact| text.contains(fact));
            assert!(has(&"read") || tells.is_none(), "{name} at {address} sees {tells:?}");
            let addresses =
                between(&text, " href=\"/", '"').map(|link| link.replace("&#38;", "&").replace("&amp;", "&"));
            links.extend(addresses.map(|link| format!("/{}", link.split('#').next().unwrap())));
            calls.extend(between(&text, " data-api=\"", '"').map(str::to_owned));
        }
        for link in links {
            assert_eq!(browser.get(&link).0, 200, "{name} is offered {link}");
        }
        if ["nothing", "read"].contains(&held) {
            let own =
                ["POST /api/v1/projects", &format!("POST /api/v1/users/{name}/tokens"), "PUT /api/v1/me/password"];
            assert_eq!(Vec::from_iter(calls), own);
        }
    }
}

#[test]
fn an_ajax_session_reads_every_page_and_gets_no_token_to_change_anything() {
    let (site, admin) = furnished_site();
    let by_cookie =
        Browser { client: site.stranger(), cookie: format!("azkaban.browser.session.id={}", admin.session) };
    for (_, address, _) in WALK {
        let separator = if address.contains('?') { '&' } else { '?' };
        let by_parameter = admin.raw("GET", &format!("{address}{separator}session.id={}", admin.session), &[], "");
        let (status, text) = by_cookie.get(address);
        assert_eq!((status, by_parameter.status().as_u16()), (200, 200), "{address}");
        for text in [&text, &*String::from_utf8_lossy(by_parameter.body())] {
            assert!(!is_login_page(text) && between(text, "data-csrf=\"", '"').all(str::is_empty), "{address}");
        }
    }
    let (_, list) = by_cookie.get("/index?all");
    let info = list.split_once("<div class=\"project-info\"").unwrap().1;
    assert!(between(info, "<a ", '<').next().unwrap().ends_with(">p"));
    let modified = info.split_once("project-last-modified").unwrap().1.split_once("</p>").unwrap().0;
    assert_eq!(modified.lines().last().unwrap().trim(), "admin.");
    let old_address = admin.get_raw("/manager?project=p&job=main&history");
    assert_eq!(old_address.headers()["location"], "/manager?project=p&flow=main&job=main&history");
}

#[test]
fn a_session_is_opened_and_closed_only_from_the_sites_own_pages() {
    let site = Site::solo(&[]);
    let right = format!("name=admin&secret={PASSWORD}");
    for (form, headers, status) in
        [("name=admin&secret=wrong", &[][..], 401), (&right, &[("sec-fetch-site", "cross-site")], 400)]
    {
        let answer = log_in(&site, form, headers);
        assert_eq!((answer.status().as_u16(), answer.headers().get("set-cookie")), (status, None));
    }
    for (next, goes_to) in [("/history", "/history"), ("//example.com", "/")] {
        let answer = log_in(&site, &format!("{right}&next={next}"), &[]);
        assert_eq!(answer.headers()["location"], goes_to);
        assert_has(answer.headers()["set-cookie"].to_str().unwrap(), "HttpOnly; SameSite=Lax");
    }

    let browser = Browser::of(&site, "admin");
    let token = between(&browser.get("/").1, "data-csrf=\"", '"').next().unwrap().to_owned();
    for (given, ends) in [("wrong", false), (&token, true)] {
        browser.client.raw("POST", "/logout", &[FORM, ("cookie", &browser.cookie)], format!("csrf={given}"));
        assert_eq!(is_login_page(&browser.get("/").1), ends);
    }
}

#[test]
fn assets_are_compressed_and_kept_for_as_long_as_their_version_lasts() {
    let site = Site::solo(&[]);
    let get = |address: &str| {
        site.stranger().raw("GET", address, &[("accept-encoding", "gzip"), ("accept", "text/html")], "")
    };
    let page = Browser::of(&site, "admin").get("/").1;
    let script = between(&page, "<script type=\"module\" src=\"", '"').next().unwrap();
    let answer = get(script);
    assert_eq!(answer.headers()["content-encoding"], "gzip");
    assert_has(answer.headers()["cache-control"].to_str().unwrap(), "immutable");
    assert_eq!(get("/assets/older/js/shell.js").headers()["cache-control"], "no-store");
    let missing = get("/nowhere");
    assert_eq!(missing.status(), 404);
    assert_has(missing.headers()["content-security-policy"].to_str().unwrap(), "default-src 'none'");
}

#[test]
fn home_shows_a_reader_a_failure_that_was_paused_with_its_date_and_their_own_late_runs() {
    let (site, project) = (Site::fleet(1), Project::new().held("a").held("b"));
    site.upload(&project);
    site.cli(&format!("upload {} --project hidden", project.path())).exits(0);
    site.ajax_user("reader");
    site.cli("permission set p reader read").exits(0);
    site.cli("start p --time 2020-05-06T00:00:00Z --sla finish:1s").exits(0);
    site.cli("start hidden --sla finish:1s").exits(0);
    project.wait_for("start 1 b 0");
    site.cli("pause 1").exits(0);
    project.release("1 a 0", 1);
    site.wait_for_job(1, "a", "FAILED");
    wait_until("both SLAs to be missed", || site.get("events?after=0&type=sla")["events"][1].is_object());
    let home = Browser::of(&site, "reader").get("/").1;
    ["id=\"failure-1\"", "for 2020-05-0", "missed its SLA"].into_iter().for_each(|shown| assert_has(&home, shown));
    assert!(!home.contains("#2 "));
}

#[test]
fn the_backfill_form_starts_from_a_flows_only_schedule_if_that_has_dates_to_offer() {
    let site = Site::fleet(0);
    site.upload(&Project::new().quick("a"));
    let is_chosen =
        || Browser::of(&site, "admin").get("/backfill?project=p&flow=main").1.contains("value=\"1\" selected");
    site.cli("schedule add p --at 2090-01-01").exits(0);
    assert!(!is_chosen());
    site.cli("schedule replace 1 --cron @daily").exits(0);
    assert!(is_chosen());
}
