//! Looking before a run or an upload, and running an attempt again elsewhere.

use crate::harness::*;

#[test]
fn explain_shows_what_the_job_then_runs() {
    let project = Project::new()
        .config("table", "sales_${weir.date}")
        .command("a", "printf '<%s>' ${table} '${region} x' $(2*3)");
    let explain = |flags: &[&str]| {
        weir(&[&["explain", &project.path(), "a", "--time", "2030-01-31T12:00:00Z"], flags].concat()).done()
    };
    explain(&[])
        .exits(0)
        .says("'${region} x'")
        .says("main.flow:")
        .says("<- sales_${weir.date}")
        .complains("nothing sets region");
    let explained = explain(&["--param", "region=north", "--json"]).exits(0).json();
    let words =
        explained["commands"][0].as_array().unwrap()[2..].iter().map(|word| format!("<{}>", word.as_str().unwrap()));
    let ran =
        project.run(&["--param", "region=north", "--time", "2030-01-31T12:00:00Z", "--json"]).done().exits(0).json();
    assert_eq!(ran["jobs"]["a"]["log"], words.collect::<String>());
    explain(&["--job-param", "a:command=$(1/0)"]).exits(1).complains("the job would fail");
    weir(&["explain", &project.path(), "b"]).done().exits(2).complains("no job `b`");
}

#[test]
fn plan_shows_what_an_upload_would_change_and_break_and_changes_nothing() {
    let (site, live) =
        (Site::fleet(0), Project::new().command("a", "echo old").command("b a", "true").file("load.sql", "old"));
    let plan = |project: &Project| site.cli(&format!("plan {}", project.path()));
    plan(&live).exits(0).says("+ flow main: 2 jobs").says("no version yet");
    site.upload(&live);
    plan(&live).exits(0).says("0 changes against version 1 of p, with 0 warnings");
    site.cli("schedule add p --at 2090-01-01 --only b").exits(0);
    site.cli("job edit p main a retries=2").exits(0);

    let next =
        Project::new().command("a", "echo ${day} ${weir.secret.KEY}").command("c a", "true").file("load.sql", "new");
    let shown = plan(&next)
        .exits(0)
        .says("~ main/a command: echo old -> echo ${day}")
        .says("- main/a retries: 2")
        .says("- job main/b");
    let shown = shown
        .says("+ main/c dependencies: a")
        .says("~ file load.sql")
        .complains("nothing in the project sets `${day}`");
    shown
        .complains("schedule 1 would make no runs")
        .complains("drops all edits")
        .complains("the secret `KEY` is not set");
    std::fs::rename(next.outside("p/main.flow"), next.outside("p/renamed.flow")).unwrap();
    plan(&next).exits(0).says("- flow main").complains("schedule 1 would be orphaned");
    plan(&Project::new().quick("a missing")).exits(1).complains("`missing`");
    assert_eq!(site.get("projects/p")["version"], 2);
}

#[test]
fn reproduce_runs_an_attempt_here_with_its_version_date_and_inputs_and_without_its_passwords() {
    let site = Site::fleet(1);
    let project =
        Project::new().script("a", r#"echo '{"rows": "42", "api.token": "from a parent"}' > "$JOB_OUTPUT_PROP_FILE""#);
    let project = project.command("b a", "sh -c 'echo ${rows} ${region} ${weir.date} ${azkaban.job.attempt} ${db.password} | wc -w; echo ${rows} ${region} ${weir.date} ${azkaban.job.attempt}; exit ${code}'");
    site.upload(&project.with("retries", "1"));
    site.cli("start p --wait --time 2020-05-06T12:00:00Z -p region=north -p code=3 -p db.password=opensesame").exits(1);
    site.upload(&Project::new().quick("other"));

    let recipe = site.get("runs/1/jobs/b/recipe");
    assert_eq!(recipe["withheld"], json!(["api.token", "db.password"]));
    assert!(!["opensesame", "from a parent"].iter().any(|password| recipe.to_string().contains(password)));
    site.cli("reproduce 1 b").exits(1).says("${db.password}").complains("give them with --set");
    site.cli("reproduce 1 b --set db.password=local").exits(1).says("5\n42 north 2020-05-06 1\n");
    site.cli("reproduce 1 b --set db.password=local --attempt 0 --set code=0").exits(0).says("2020-05-06 0\n");
    site.cli("reproduce 1 a --dry-run").exits(0).says("Commands");
    site.cli("reproduce 1 a").exits(0).complains("Output rows=42");
    site.cli("reproduce 1 b --attempt 2").exits(2).complains("no such attempt");
}
