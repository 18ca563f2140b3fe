//! Users, their passwords, tokens and rights.

use crate::harness::*;

fn add_user(site: &Site, words: &[&str]) {
    site.command(&[&["user", "add"], words].concat()).done_with_input(PASSWORD).exits(0);
}

#[test]
fn rights_are_the_union_of_roles_groups_and_grants_and_change_at_once() {
    let site = Site::fleet(0);
    site.upload(&Project::new().quick("a"));
    let oncall = site.member("oncall", "");
    oncall.cli("project show p").exits(2).complains("oncall lacks READ on project `p`");
    site.cli("role set watcher read").exits(0);
    site.cli("group set night --roles watcher").exits(0);
    site.cli("user edit oncall --groups night,etl").exits(0);
    site.cli("permission set p etl execute --group").exits(0);
    site.cli("permission set p oncall schedule").exits(0);
    assert_eq!(oncall.cli("project show p --json").json()["permissions"], json!(["READ", "EXECUTE", "SCHEDULE"]));
    oncall.cli("whoami").exits(0).says("etl, night");
    site.cli("role remove watcher").exits(0);
    oncall.cli("project list").exits(0).says("No projects");
    site.cli("group remove etl").exits(0);
    oncall.cli("start p main").exits(2).complains("lacks EXECUTE");
    site.cli("user edit oncall --roles ghost").exits(2).complains("no role `ghost`");

    site.cli("user remove oncall").exits(2).complains("--yes");
    site.cli("user remove oncall --yes").exits(0);
    oncall.cli("whoami").exits(2).complains("weir login");
    site.member("oncall", "").cli("schedule add p main --at 2090-01-01").exits(2).complains("lacks SCHEDULE");
}

#[test]
fn the_last_admin_of_a_project_or_of_the_site_cannot_be_removed() {
    let site = Site::fleet(0);
    let owner = site.member("owner", "");
    owner.cli("project create p").exits(0);
    owner.cli("permission set p empty admin --group").exits(0);
    for refused in ["permission remove p owner", "permission set p owner read", "user remove owner --yes"] {
        site.cli(refused).exits(1).complains("last admin of `p`");
    }
    site.cli("user edit owner --groups empty").exits(0);
    owner.cli("permission remove p owner").exits(0);
    site.cli("group remove empty").exits(1).complains("last admin of `p`");

    for refused in
        ["user edit admin --disable", "user edit admin --roles=", "role set admin read", "user remove admin -y"]
    {
        site.cli(refused).exits(1).complains("no administrator");
    }
    add_user(&site, &["second", "--roles", "admin"]);
    site.cli("user remove admin --yes").exits(0);
    assert_eq!(site.log_in_as("second", PASSWORD).status(), 201);
}

#[test]
fn a_token_works_on_every_scheduler_until_it_expires_is_revoked_or_its_user_is_disabled() {
    let mut site = Site::fleet(0);
    add_user(&site, &["deploy"]);
    let [first, second, third] = [(); 3].map(|()| site.log_in_as("deploy", PASSWORD).into_body());
    site.stop_server(Signal::SIGKILL);
    site.add_scheduler(&[]);
    let with = |token: &Value, words: &[&str]| {
        site.command(words).env("WEIR_TOKEN", token["token"].as_str().unwrap()).done_with_input(PASSWORD)
    };
    let listed = with(&first, &["token", "list", "--json"]).exits(0).json();
    assert_eq!((listed[0]["used_at"].is_string(), listed[1]["used_at"].is_string()), (true, false));
    assert_eq!(site.sql("SELECT DISTINCT expires_at - created_at FROM tokens"), ["90 days"]);

    let bearer = format!("Bearer {}", first["token"].as_str().unwrap());
    assert_eq!(site.call_as(Some(&bearer), "POST", "/api/v1/users/deploy/tokens", r#"{"name": "x"}"#).status(), 400);
    let made = with(&first, &["token", "create", "yearly", "--days", "365", "--json"]).exits(0).json();
    with(&made, &["token", "revoke", &first["id"].to_string()]).exits(0);
    with(&first, &["whoami"]).exits(2).complains("expired or been revoked");
    site.sql(&format!("UPDATE tokens SET expires_at = now() WHERE id = {}", second["id"]));
    with(&second, &["whoami"]).exits(2);
    site.ajax_as("deploy");
    site.cli("user edit deploy --disable").exits(0).says("disabled");
    with(&third, &["whoami"]).exits(2);
    assert_eq!(site.log_in_as("deploy", PASSWORD).status(), 401);
    site.cli("user edit deploy --enable").exits(0);
    assert_eq!(site.sql("SELECT DISTINCT kind FROM tokens"), ["api"]);
    with(&third, &["whoami"]).exits(0).says("deploy at");

    let stored = site.sql("SELECT users::text FROM users UNION ALL SELECT tokens::text FROM tokens UNION ALL SELECT audit::text FROM audit").concat();
    assert!(stored.contains("$argon2id$") && !stored.contains(PASSWORD) && !stored.contains(&site.token[5..]));
}

#[test]
fn a_user_changes_their_password_and_logs_out() {
    let site = Site::fleet(0);
    add_user(&site, &["oncall"]);
    let at_home =
        |words: &[&str], input: &str| weir(words).env("XDG_CONFIG_HOME", site.folder("config")).done_with_input(input);
    at_home(&["login", &site.url, "--user", "oncall"], PASSWORD).exits(0).says("as oncall, until");
    at_home(&["login"], PASSWORD).exits(0).says("as oncall");
    at_home(&["user", "password"], "wrong\npässword: two\n").exits(2).complains("current password is wrong");
    at_home(&["user", "password"], &format!("{PASSWORD}\nshort\n")).exits(2).complains("8 to 1024");
    at_home(&["user", "password"], &format!("{PASSWORD}\r\npässword: two\r\n")).exits(0);
    at_home(&["logout"], "").exits(0);
    at_home(&["whoami"], "").exits(2).complains("not logged in");
    assert_eq!(site.get("users/oncall/tokens"), json!([]));
    assert_eq!(
        [PASSWORD, "pässword: two"].map(|password| site.log_in_as("oncall", password).status().as_u16()),
        [401, 201]
    );
}

#[test]
fn wrong_passwords_slow_that_name_from_that_address_on_every_scheduler() {
    let mut site = Site::fleet(0);
    add_user(&site, &["oncall"]);
    assert_eq!(site.log_in_as("typed my password here", "x").status(), 401);
    (0..5).for_each(|_| assert_eq!(site.log_in_as("oncall", "wrong").status(), 401));
    assert_eq!(site.sql("SELECT max(count) FROM login_failures"), ["5"]);
    site.add_scheduler(&["--trusted-proxies", "127.0.0.1"]);
    // As if they had only just come, however long this test takes.
    site.sql("UPDATE login_failures SET at = now() + interval '1 hour'");
    let slowed = site.log_in_as("oncall", PASSWORD);
    assert_eq!((slowed.status().as_u16(), slowed.headers()["retry-after"].to_str().unwrap()), (429, "3"));
    assert_eq!(site.log_in(PASSWORD).status(), 201);
    site.sql("UPDATE login_failures SET at = now() - interval '2 seconds'");
    assert_eq!(site.log_in_as("oncall", PASSWORD).status(), 201);
    assert_eq!(site.sql("SELECT max(count) FROM login_failures"), ["1"]);
    assert_eq!(
        site.audit("kind=FAILED_LOGIN")[..2],
        ["(unknown user) FAILED_LOGIN from 127.0.0.1", "oncall FAILED_LOGIN from 127.0.0.1"]
    );
    assert_eq!(site.audit("kind=LOGIN&user=oncall"), ["oncall LOGIN from 127.0.0.1"]);
}

#[test]
fn a_lost_admin_password_is_reset_from_the_servers_shell() {
    let reset =
        |flags: &[&str]| weir(&[&["reset-admin-password"], flags].concat()).done().exits(0).out.trim().to_owned();
    let fleet = Site::fleet(0);
    fleet.sql("UPDATE users SET is_disabled = true, roles = '{}'");
    let password = reset(&["--database-url", &fleet.database_url]);
    assert_eq!([PASSWORD, &password].map(|password| fleet.log_in(password).status().as_u16()), [401, 201]);
    assert_eq!(fleet.get("me")["permissions"], json!(["ADMIN"]));

    let mut solo = Site::solo(&[]);
    assert_eq!(solo.log_in(&reset(&["--data", &solo.folder("data")])).status(), 201);
    solo.stop_server(Signal::SIGTERM);
    let password = reset(&["--data", &solo.folder("data")]);
    solo.serve(&mut solo.solo_command(&[]));
    assert_eq!(solo.log_in(&password).status(), 201);
    weir(&["reset-admin-password", "--data", &solo.folder("nothing")])
        .done()
        .exits(2)
        .complains("cannot find solo's database");
}

#[test]
fn azkabans_users_file_is_imported_whole_or_not_at_all() {
    let site = Site::fleet(0);
    site.upload(&Project::new().quick("a"));
    let import = |users: &str| {
        let roles = r#"<group name="etl" roles="watcher"/><role name="watcher" permissions="READ"/>"#;
        std::fs::write(site.folder("users.xml"), format!("<azkaban-users>{users}{roles}</azkaban-users>")).unwrap();
        site.cli(&format!("user import {}", site.folder("users.xml")))
    };
    import(r#"<user username="first" password="x" roles="boss"/><user username="admin"/><role name="boss" permissions="ADMIN"/>"#).exits(1).complains("would take ADMIN from you");
    assert_eq!(site.get("users").as_array().unwrap().len(), 1);
    import(r#"<user username="loader" password="pw" groups="etl" proxy="hive,root,*" email="n/a"/><user username="azkaban" password="azkaban"/>"#)
        .exits(0)
        .says("Added 2 users")
        .complains("`loader` has a short password").complains("line 1: `root` cannot be a proxy user").complains("not a mail address");
    assert_eq!(site.log_in_as("azkaban", "azkaban").status(), 401);
    import(r#"<user username="loader" password="changed" groups="etl"/>"#).exits(0).says("updated 1");
    let token = site.log_in_as("loader", "pw").into_body();
    site.command(&["project", "show", "p"])
        .env("WEIR_TOKEN", token["token"].as_str().unwrap())
        .done()
        .exits(0)
        .says("READ");
}

#[test]
fn proxy_users_and_reserved_parameters_are_not_for_everyone() {
    let site = Site::fleet(0);
    site.upload(&Project::new().quick("a"));
    let owner = site.member("owner", "admin");
    site.cli("project set-proxy-users p spark").exits(0);
    owner.cli("project set-proxy-users p spark hive").exits(2).complains("may add `hive`");
    site.cli("user edit owner --proxy-users hive").exits(0);
    owner.cli("project set-proxy-users p spark hive owner").exits(0).says("spark, hive, owner");

    owner.cli("start p --priority 9").exits(2).complains("may set `flowPriority`");
    owner.cli("backfill start p --from 2020-01-01 --to 2020-01-01 --param useExecutor=1").exits(2).complains("may set");
    let nested = json!({"job_params": {"a": {"azkaban.flow.submituser": "admin"}}});
    assert_eq!(owner.call("POST", "projects/p/flows/main/runs", nested.to_string()).status(), 403);
    site.cli("schedule add p --at 2090-01-01 --priority 9").exits(0);
    owner.cli("schedule replace 1 --at 2091-01-01 --priority 9").exits(0);
    owner.cli("schedule replace 1 --at 2091-01-01 --priority 10").exits(2);
}

#[test]
fn a_site_can_lock_down_creating_and_uploading() {
    let (mut site, project) = (Site::on_shared_services(), Project::new().quick("a"));
    site.add_scheduler(&["--lockdown", "create,upload"]);
    let (author, upload) = (site.member("author", ""), format!("upload {}", project.path()));
    author.cli(&upload).exits(2).complains("CREATEPROJECTS");
    site.cli("role set maker createprojects").exits(0);
    site.cli("user edit author --roles maker").exits(0);
    author.cli("project create p").exits(0);
    author.cli(&upload).exits(2).complains("UPLOADPROJECTS");
    site.cli("role set maker uploadprojects").exits(0);
    author.cli(&upload).exits(0);
}

#[test]
fn a_stream_of_events_follows_its_readers_rights() {
    let (site, project) = (Site::fleet(0), Project::new().quick("a"));
    site.upload(&project);
    let reader = site.member("reader", "read");
    site.start(json!({}));
    let mut follower = Daemon::start(&mut reader.command("events --follow --after 0 --json"));
    follower.heard("runs/1");
    site.cli("permission remove p reader").exits(0);
    site.start(json!({"concurrency": "ignore"}));
    reader.cli(&format!("upload {} --project own", project.path())).exits(0);
    reader.cli("start own").exits(0);
    follower.heard("runs/3");
    assert!(!follower.out().contains("runs/2"));
}
