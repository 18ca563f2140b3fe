//! Copies of a project that are unpacked ahead of its runs.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::harness::*;

/// Its job says which copy it has and what is in it, and then spoils that copy in every way.
fn vandal() -> Project {
    let script = "set -e; stat -c %i .; id -un; wc -c < data/large; cat data/small; ls data; stat -c %h data/small
        printf spoilt >> data/large; chmod 600 data/large; rm data/small; touch data/added";
    Project::new().file("data/large", &"x".repeat(200_000)).file("data/small", "sound\n").script("a", script)
}

fn spares(site: &Site) -> Vec<PathBuf> {
    std::fs::read_dir(site.folder("work/1/spares")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The inode of the project's folder in the one spare, once that is whole or nearly so.
fn wait_for_spare(site: &Site) -> u64 {
    wait_for("a spare", || match &spares(site)[..] {
        [only] => Some(only.join("project").metadata().ok()?.ino()),
        _ => None,
    })
}

/// The inode of the folder that it worked in, and its account.
#[track_caller]
fn run_on_a_sound_copy(site: &Site, options: Value) -> (u64, String) {
    let run = site.start(options);
    site.ends(run, "SUCCEEDED");
    let log = site.log(run, "a");
    let lines: Vec<&str> = log.lines().collect();
    assert_eq!(lines[2..], ["200000", "sound", "large", "small", "1"]);
    (lines[0].parse().unwrap(), lines[1].into())
}

#[test]
fn later_runs_get_copies_made_ahead_that_no_other_run_has_touched() {
    let site = Site::fleet(1);
    let reach = format!("ls {} > /dev/null 2>&1 || echo shut out", site.folder("work/1/spares"));
    site.upload(&vandal().script("b a", &reach));
    run_on_a_sound_copy(&site, json!({}));
    for _ in 0..3 {
        let spare = wait_for_spare(&site);
        assert_eq!(run_on_a_sound_copy(&site, json!({})).0, spare);
    }
    assert_eq!(site.log(1, "b"), if is_root() { "shut out\n" } else { "" });

    wait_for_spare(&site);
    std::fs::rename(&spares(&site)[0], site.folder("taken")).unwrap();
    run_on_a_sound_copy(&site, json!({}));
}

#[test]
fn a_restarted_worker_trusts_no_spare_and_with_no_budget_makes_none() {
    let mut site = Site::fleet(1);
    site.upload(&vandal());
    run_on_a_sound_copy(&site, json!({}));
    wait_for_spare(&site);
    site.workers.pop().unwrap().stop(Signal::SIGTERM).exits(0);
    std::fs::write(spares(&site)[0].join("project/data/large"), "cut short").unwrap();
    site.add_worker(&["--max-spare", "0"]);
    wait_until("the old spare to go", || spares(&site).is_empty());
    (0..2).for_each(|_| drop(run_on_a_sound_copy(&site, json!({}))));
    assert_eq!(spares(&site).len(), 0);
}

#[test]
fn each_account_gets_a_copy_of_its_own() {
    let mut site = Site::fleet(0);
    site.add_worker(if is_root() { &["--execute-as-user"] } else { &[] });
    site.upload(&vandal().with("user.to.proxy", "${as}"));
    site.cli("project set-proxy-users p daemon bin").exits(0);
    for account in ["daemon", "bin", "daemon", "bin"] {
        let (_, ran_as) = run_on_a_sound_copy(&site, json!({"params": {"as": account}}));
        assert_eq!(ran_as == account, is_root());
    }
}
