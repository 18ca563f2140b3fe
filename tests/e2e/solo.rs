//! `weir solo` and its private Postgres.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::*;

fn postgres_pid(data: &str) -> i32 {
    wait_for("Postgres's pid", || {
        std::fs::read_to_string(format!("{data}/postgres/data/postmaster.pid")).ok()?.lines().next()?.parse().ok()
    })
}

#[test]
fn its_password_is_shown_once_and_its_data_outlives_a_restart() {
    let (mut site, project) = (Site::empty(), Project::new().held("a").command("b a", "echo carried on"));
    site.serve(&mut site.solo_command(&[]));
    let password = site.schedulers[0].heard("with the password ");
    site.token = site.log_in(&password).body()["token"].as_str().unwrap().into();
    site.upload(&project);
    site.start(json!({}));
    project.wait_for("start 1 a 0");
    site.cli("worker evict 1").exits(1).complains("its own worker");
    site.solo_command(&[]).done().exits(2).complains("another `weir solo` is using");

    let postgres = postgres_pid(&site.folder("data"));
    site.schedulers[0].signal(Signal::SIGTERM);
    site.wait_for_worker(1, "draining");
    project.release("1 a 0", 0);
    site.schedulers.remove(0).wait().exits(0);
    assert!(!is_alive(postgres));

    site.serve(&mut site.solo_command(&[]));
    assert!(!site.schedulers[0].err().contains("password"));
    site.ends(1, "SUCCEEDED");
    assert_eq!([site.log(1, "a"), site.log(1, "b")], ["a is at work\n", "carried on\n"]);
}

#[test]
fn killed_outright_it_leaves_nothing_running_and_goes_on_at_the_next_start() {
    let (mut site, project) = (
        Site::solo(&[]),
        Project::new().command("a", "touch left").held("b a").with("retries", "1").command("c b", "ls left"),
    );
    site.upload(&project);
    site.start(json!({}));
    let pids = [project.pid("b"), postgres_pid(&site.folder("data"))];
    site.stop_server(Signal::SIGKILL);
    site.serve(&mut site.solo_command(&[]));
    assert_eq!(pids.map(is_alive), [false; 2]);
    project.release("1 b 1", 0);
    site.ends(1, "SUCCEEDED");
    site.cli("logs 1 --events").exits(0).says("b FAILED: lost when worker 1 restarted");
}

#[test]
fn a_postgres_that_crashes_is_started_again_and_no_job_is_harmed() {
    let (site, project) = (Site::solo(&[]), Project::new().held("a").quick("b a"));
    site.upload(&project);
    site.start(json!({}));
    project.wait_for("start 1 a 0");
    let postgres = postgres_pid(&site.folder("data"));
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(postgres), Signal::SIGQUIT).unwrap();
    wait_until("Postgres to go", || !is_alive(postgres));
    project.release("1 a 0", 0);
    project.wait_for("end 1 b 0");
    assert_eq!(project.starts(), ["1 a 0", "1 b 0"]);
}

#[test]
fn it_works_for_an_ordinary_user_in_a_folder_with_an_awkward_name() {
    let mut site = Site::empty();
    // The build's own folder may be closed to other accounts.
    let binary = site.folder("weir");
    Command::new("cp").args([env!("CARGO_BIN_EXE_weir"), &binary]).done().exits(0);
    let data = site.folder(&format!("my data, {}", "long ".repeat(30)));
    let mut command = Command::new(binary);
    command
        .args(["solo", "--listen", "127.0.0.1:0", "--data", &data])
        .env("WEIR_ADMIN_PASSWORD", PASSWORD)
        .current_dir("/");
    let uid =
        if is_root() { nix::unistd::User::from_name("nobody").unwrap().unwrap().uid } else { nix::unistd::geteuid() };
    if is_root() {
        command.uid(uid.as_raw()).gid(uid.as_raw());
    }
    site.serve(&mut command);
    let solo = site.schedulers[0].pid();
    site.upload(&Project::new().script(
        "a",
        &format!("id -u; cat /proc/{solo}/environ /proc/$PPID/environ 2>&1 | grep -c 'Permission denied'"),
    ));
    site.cli("start p --follow").exits(0).says(&format!("[a] {uid}\n[a] 2\n"));

    // Its jobs can reach its data, so only an administrator chooses what they run.
    let project = Project::new().quick("a");
    let choices =
        [&format!("upload {}", project.path()), "job edit p main a x=1", "project rollback p 1", "start p --param x=1"];
    let author = site.member("author", "admin");
    author.cli("start p --wait").exits(0);
    choices.iter().for_each(|line| _ = author.cli(line).exits(2).complains("--trust-users"));
    site.token = author.token;
    site.stop_server(Signal::SIGINT).exits(0);
    site.serve(command.arg("--trust-users"));
    choices.iter().for_each(|line| _ = site.cli(line).exits(0));
}

#[test]
fn without_postgres_it_says_what_to_install() {
    Site::empty().solo_command(&["--postgres-bin", "/nonexistent"]).done().exits(2).complains("apt install postgresql");
}
