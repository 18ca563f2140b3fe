//! Whose rights a job has. As root these test the switch of account, and otherwise that none is pretended.

use crate::harness::*;

#[test]
fn a_job_has_none_of_weirs_settings_and_under_root_none_of_its_rights() {
    let site = Site::solo(&[]);
    let script = format!(
        "id -un; env | grep -c WEIR_; echo to stderr > /dev/stderr; ls {}/postgres > /dev/null 2>&1 || echo shut out",
        site.folder("data")
    );
    site.upload(&Project::new().script("a", &script));
    site.cli("start p --wait").exits(0);
    let caller = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap().name;
    assert_eq!(
        site.log(1, "a"),
        if is_root() { "nobody\n0\nto stderr\nshut out\n".into() } else { format!("{caller}\n0\nto stderr\n") }
    );
}

#[test]
fn a_worker_refuses_accounts_and_folders_that_jobs_cannot_use() {
    let site = Site::on_shared_services();
    let refusal = |flags: &[&str]| site.worker_command(flags).done().exits(2);
    if !is_root() {
        refusal(&["--job-user", "nobody"]).complains("started as root");
        return;
    }
    refusal(&["--job-user", "root"]).complains("never run as root");
    refusal(&["--job-user", "no-such-account"]).complains("no account `no-such-account`");
    let private =
        tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir().unwrap();
    refusal(&["--work-dir", private.path().join("work").to_str().unwrap()])
        .complains("choose a folder that it can reach");
}

#[test]
fn user_to_proxy_switches_account_only_when_enabled_listed_and_not_banned() {
    let mut site = Site::fleet(1);
    let project = Project::new()
        .script("a", "set -e; id -un; chmod +x step.sh; mkdir made; echo a > made/file")
        .with("user.to.proxy", "${as}");
    site.upload(&project.script("b a", "echo b >> made/file; id -un"));
    site.cli("start p --wait --param as=daemon").exits(0);
    assert_ne!(site.log(1, "a"), "daemon\n");
    if !is_root() {
        site.worker_command(&["--execute-as-user"]).done().exits(2).complains("started as root");
        return;
    }
    site.add_worker(&["--execute-as-user", "--proxy-blacklist", "bin"]);
    let run_as = |account: &str| site.cli(&format!("start p --follow --worker 2 --param as={account}"));
    run_as("daemon").exits(1).says("not among the project's proxy users");
    site.cli("project set-proxy-users p root").exits(2).complains("never run as root");
    site.cli("project set-proxy-users p daemon bin ghost").exits(0);
    site.sql("UPDATE projects SET proxy_users = proxy_users || '{root}'");
    run_as("daemon").exits(0).says("[a] daemon\n").says("[b] nobody\n");
    run_as("root").exits(1).says("jobs may not run as `root`");
    run_as("bin").exits(1).says("jobs may not run as `bin`");
    run_as("ghost").exits(1).says("no such account");
}

#[test]
fn credentials_given_as_flags_leave_the_command_line() {
    let mut site = Site::fleet(0);
    let mut worker =
        Daemon::start(site.worker_command(&["--amqp-url", &site.amqp_url, "--slots=3"]).env_remove("WEIR_AMQP_URL"));
    worker.heard("joined the fleet");
    site.upload(&Project::new().script("a", &format!("xargs -0 < /proc/{}/cmdline", worker.pid())));
    site.workers.push(worker);
    site.cli("start p --follow").exits(0).says("weir worker --slots=3\n");
}
