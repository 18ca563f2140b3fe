//! A project's versions, edits and deletion, and searches among its runs.

use crate::harness::*;

fn saying(words: &str) -> Project {
    Project::new()
        .config("db.password", "hidden value")
        .command("a", &format!("echo {words}"))
        .with("api.token", "hidden too")
}

#[test]
fn any_version_can_be_downloaded_or_made_live_again() {
    let (site, first) = (Site::fleet(1), saying("first"));
    site.upload(&first);
    site.cli("project rollback p").exits(1).complains("no version before 1");
    site.upload(&saying("second"));
    site.cli("project rollback p").exits(0).says("Version 1 of p is live");
    site.cli("start p --follow").exits(0).says("[a] first");
    site.cli("project rollback p 7").exits(2).complains("no version 7");
    site.upload(&saying("third"));
    site.cli("project versions p").exits(0).says("3 (live)");
    site.cli("project rollback p").exits(0).says("Version 1 of p is live");
    site.cli("project rollback p 2").exits(0);
    site.cli("start p --follow").exits(0).says("[a] second");

    let download = format!("project download p --version 1 --output {}", site.folder("first.zip"));
    site.cli(&download).exits(0);
    assert_eq!(std::fs::read(site.folder("first.zip")).unwrap(), first.zip());
    site.cli(&download).exits(2).complains("already exists");
    site.command(&["project", "download", "P"]).current_dir(site.folder("")).done().exits(0).says("Saved p-2.zip");
}

#[test]
fn an_edit_holds_for_later_runs_until_it_is_reset_or_uploaded_over() {
    let (mut site, project) = (Site::fleet(0), saying("${greeting}").with("greeting", "uploaded"));
    site.upload(&project);
    let earlier = site.start(json!({}));
    let shown = site
        .cli("job edit p main a greeting=edited api.token=*** db.url=jdbc://u:hidden@db")
        .exits(0)
        .says("edited since");
    assert!(shown.out.contains("main.flow:") && !shown.out.contains("hidden"), "{}", shown.out);
    site.cli("job edit p main a retries=abc").exits(2).complains("whole number");
    site.cli("job edit p main a --unset command").exits(2).complains("no `command`");
    site.cli("job edit p main a dependencies=b").exits(2).complains("only an upload");
    site.cli("job edit p main a --unset db.password").exits(2).complains("does not set `db.password` itself");
    assert_eq!(site.get("projects/p/flows/main/jobs/a")["uploaded"]["greeting"], "uploaded");
    assert_eq!(
        site.audit("kind=PROPERTY_OVERRIDE"),
        ["admin PROPERTY_OVERRIDE version 2: job `a` of `main`: set db.url=***; set greeting=edited"]
    );

    site.add_scheduler(&[]);
    site.add_worker(&[]);
    site.ends(earlier, "SUCCEEDED");
    assert_eq!(site.log(earlier, "a"), "uploaded\n");
    site.cli("start p --follow").exits(0).says("[a] edited");
    assert_eq!(site.cli("job reset p main a --json").json()["uploaded"], Value::Null);
    site.cli("start p --follow").exits(0).says("[a] uploaded");
    site.cli("project rollback p").exits(0);
    site.cli("start p --follow").exits(0).says("[a] edited");
    site.upload(&project);
    site.cli("start p --follow").exits(0).says("[a] uploaded");
    site.cli("project versions p").exits(0).says("edit of 1");
}

#[test]
fn a_deleted_project_stops_keeps_its_history_and_hands_nothing_to_the_next_of_its_name() {
    let (site, project) = (Site::fleet(1), Project::new().held("a"));
    site.upload(&project);
    site.cli(&format!("upload {} --project twin", project.path())).exits(0);
    site.cli("schedule add p --at 2090-01-01").exits(0);
    let (reader, heir) = (site.member("reader", "read"), site.member("heir", ""));
    site.start(json!({}));
    site.cli("project delete p --yes").exits(1).complains("run 1 of `main` has not ended");
    assert_eq!(site.get("schedules")[0]["id"], 1);
    project.release("1 a 0", 1);
    site.ends(1, "FAILED");
    site.cli("project delete p --yes").exits(0);
    assert_eq!(site.get("schedules"), json!([]));
    reader.cli("status 1").exits(0);
    reader.cli("audit --project p").exits(0).says("DELETED");

    heir.cli("project create p").exits(0);
    reader.cli("project show p").exits(2).complains("lacks READ");
    heir.cli("status 1").exits(2).complains("lacks READ on the project of run 1");
    assert_eq!(heir.cli("audit --project p --json").json().as_array().unwrap().len(), 1);
    site.cli("rerun 1").exits(2).complains("has been deleted");
    site.cli("api runs/1/repeat -X post").exits(2).complains("has been deleted");

    heir.cli("project purge p --yes").exits(2).complains("lacks ADMIN");
    site.cli("project purge p --yes").exits(0);
    assert_eq!(site.sql("SELECT count(*) FROM blobs"), ["1"]);
    site.cli("project delete twin --yes").exits(0);
    site.cli("project purge twin --yes").exits(0);
    assert_eq!(site.sql("SELECT count(*) FROM blobs"), ["0"]);
}

#[test]
fn an_idempotency_key_makes_one_run_however_many_ask_at_once() {
    let site = Site::fleet(0);
    site.upload(&Project::new().quick("a"));
    for (key, concurrency) in [("first", "skip"), ("second", "ignore")] {
        let line = format!("start p --json --concurrency {concurrency} --idempotency-key {key}");
        let ids = std::thread::scope(|scope| {
            [(); 6]
                .map(|()| scope.spawn(|| site.cli(&line).exits(0).json()["id"].clone()))
                .map(|asker| asker.join().unwrap())
        });
        assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    }
    site.cli("flow lock p -m x").exits(0);
    site.cli("start p --idempotency-key first").exits(0).says("run 1");
    site.cli("flow unlock p").exits(0);
    site.cli("start p --idempotency-key first --param day=2").exits(1).complains("started run 1, with another");
    site.member("other", "execute").cli("start p main --concurrency ignore --idempotency-key second").exits(0);
    assert_eq!((site.get("runs").as_array().unwrap().len(), site.audit("kind=RUN").len()), (3, 3));
}

#[test]
fn lists_are_filtered_and_paged() {
    let (site, project) = (Site::fleet(1), Project::new().command("a", "test ${ok} = yes"));
    site.upload(&project);
    site.cli(&format!("upload {} --project Sales_100", project.path())).exits(0);
    site.cli("start p --wait --param ok=yes").exits(0);
    site.member("oncall", "read,execute").cli("start p --wait --param ok=no").exits(1);
    site.cli("start sales_100 --wait --param ok=no").exits(1);
    let submitted = site.run(2)["submitted_at"].as_str().unwrap().to_owned();
    for (flags, ids) in [
        ("--status failed,KILLED", &[3, 2][..]),
        ("--user oncall", &[2]),
        ("--search ALES", &[3]),
        ("--search %", &[]),
        ("--project p --flow main --before 2", &[1]),
        ("--live", &[]),
        (&format!("--from {submitted} --limit 5"), &[3, 2]),
        (&format!("--to {submitted} --limit 1"), &[2]),
    ] {
        let runs = site.cli(&format!("status --json {flags}")).exits(0).json();
        assert_eq!(
            Vec::from_iter(runs.as_array().unwrap().iter().map(|run| run["id"].as_i64().unwrap())),
            ids,
            "{flags}"
        );
    }
    site.cli("status 2 a").exits(0).says("0        FAILED");
    assert_eq!(site.get("projects?limit=1&after=p")[0]["name"], "Sales_100");
    site.sql("INSERT INTO projects (name, description, created_by) SELECT 'many' || n, '', 'admin' FROM generate_series(1, 2000) n");
    assert_eq!(site.cli("project list --search MANY --json").json().as_array().unwrap().len(), 2000);
    assert_eq!(site.cli("api runs?offset=2").json()[0]["id"], 1);
}

#[test]
fn of_a_start_and_a_deletion_at_once_only_one_succeeds() {
    let (site, zip) = (Site::fleet(0), Project::new().quick("a").zip());
    for round in 0..20 {
        let project = format!("/api/v1/projects/p{round}");
        site.call("POST", &format!("{project}/versions?create=true"), zip.clone());
        let body = if round % 2 == 0 { "{}" } else { r#"{"concurrency": "ignore"}"# };
        let statuses = std::thread::scope(|scope| {
            let start = scope.spawn(|| site.call("POST", &format!("{project}/flows/main/runs"), body));
            [site.call("DELETE", &project, "").status().as_u16(), start.join().unwrap().status().as_u16()]
        });
        assert!(matches!(statuses, [204, 404] | [409, 201]), "{statuses:?}");
    }
}
