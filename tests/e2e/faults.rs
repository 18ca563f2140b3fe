//! The promises under real faults. What ran is judged by the evidence that the jobs write themselves.

use crate::harness::*;

const SHORT_LEASE: [&str; 4] = ["--lease", "6s", "--kill-grace", "1s"];

fn chain() -> Project {
    Project::new().quick("a").held("b a").quick("c b")
}

/// Starts a run of [`chain`], and waits until its middle job is at work.
fn in_the_middle(site: &Site, project: &Project) -> i64 {
    let run = site.start(json!({"concurrency": "ignore"}));
    project.wait_for(&format!("start {run} b 0"));
    run
}

fn let_end(project: &Project, run: i64) {
    project.release(&format!("{run} b 0"), 0);
    project.wait_for(&format!("end {run} b 0"));
}

#[track_caller]
fn ran_once_in_order(site: &Site, project: &Project, run: i64) {
    project.wait_for(&format!("end {run} c 0"));
    site.wait_until_ready();
    site.ends(run, "SUCCEEDED");
    let evidence: Vec<String> =
        project.evidence().into_iter().filter(|line| line.contains(&format!(" {run} "))).collect();
    assert_eq!(
        evidence,
        ["a", "b", "c"].map(|job| [format!("start {run} {job} 0"), format!("end {run} {job} 0")]).concat()
    );
    let events = site.get(&format!("runs/{run}/events"));
    assert_eq!(
        events.as_array().unwrap().iter().map(|event| event["number"].as_i64().unwrap()).collect::<Vec<_>>(),
        Vec::from_iter(1..=12)
    );
    assert_eq!(site.log(run, "b"), "b is at work\n");
}

#[test]
fn a_standby_accepts_work_and_takes_over_from_a_killed_leader() {
    let (mut site, project) = (Site::fleet(1), chain());
    site.add_scheduler(&[]);
    site.upload(&project);
    let run = in_the_middle(&site, &project);
    site.cli("pause 1").exits(0);
    site.cli("resume 1").exits(0);
    assert_eq!(site.leader(), 0);
    site.schedulers.remove(0).stop(Signal::SIGKILL);
    let_end(&project, run);
    site.ends(run, "SUCCEEDED");
    assert_eq!(project.starts(), ["1 a 0", "1 b 0", "1 c 0"]);
}

#[test]
fn with_every_scheduler_killed_jobs_finish_and_what_was_accepted_runs() {
    let (mut site, project) = (Site::fleet(1), chain());
    site.upload(&project);
    let first = in_the_middle(&site, &project);
    let second = site.start(json!({"concurrency": "queue"}));
    site.stop_server(Signal::SIGKILL);
    let_end(&project, first);
    site.add_scheduler(&[]);
    let_end(&project, second);
    [first, second].into_iter().for_each(|run| ran_once_in_order(&site, &project, run));
}

#[test]
fn a_frozen_leader_is_replaced_and_does_no_harm_when_it_wakes() {
    let (mut site, project) = (Site::fleet(1), chain());
    site.add_scheduler(&[]);
    site.upload(&project);
    let runs = [(); 2].map(|()| in_the_middle(&site, &project));
    site.schedulers[0].signal(Signal::SIGSTOP);
    let_end(&project, runs[0]);
    let cancel = Daemon::start(&mut site.command(&["cancel", "2"]));
    ran_once_in_order(&site, &project, runs[0]);
    cancel.wait().exits(0);
    site.ends(runs[1], "KILLED");

    // It wakes to a queue that holds the result of `b`, with `c` still to start as far as it knows.
    site.schedulers[0].signal(Signal::SIGCONT);
    site.schedulers[0].heard("scheduling is interrupted");
    let third = in_the_middle(&site, &project);
    let_end(&project, third);
    [runs[0], third].into_iter().for_each(|run| ran_once_in_order(&site, &project, run));
    assert_eq!(site.leader(), 1);
}

#[test]
fn a_leader_whose_epoch_has_passed_can_write_nothing() {
    let (mut site, project) = (Site::fleet(1), chain());
    site.upload(&project);
    let run = in_the_middle(&site, &project);
    site.sql("UPDATE site SET epoch = epoch + 1");
    let_end(&project, run);
    site.schedulers[0].heard("another scheduler has taken the lead");
    ran_once_in_order(&site, &project, run);
}

#[test]
fn a_killed_worker_that_returns_keeps_its_id_its_files_and_its_results() {
    let project = Project::new()
        .command("a", "touch left")
        .held("b a")
        .with("retries", "1")
        .held("done a")
        .with("command.1", "seq 50000");
    let (mut site, project) = (Site::fleet(1), project.command("c b done", "ls left"));
    site.upload(&project);
    site.start(json!({}));
    let pid = project.pid("b");
    project.wait_for("start 1 done 0");
    site.stop_server(Signal::SIGKILL);
    project.release("1 done 0", 0);
    wait_until("the journal", || {
        std::fs::read_to_string(site.folder("work/1/journal")).unwrap().matches("Succeeded").count() == 2
    });
    site.workers.remove(0).stop(Signal::SIGKILL);

    site.add_scheduler(&[]);
    assert_eq!(site.add_worker(&[]), 1);
    assert!(!is_alive(pid));
    project.release("1 b 1", 0);
    site.ends(1, "SUCCEEDED");
    assert_eq!(site.job(1, "done")["attempts"], 1);
    assert_eq!(site.log(1, "done").lines().count(), 50_001);
}

#[test]
fn jobs_that_outlive_both_their_worker_and_its_guardian_die_before_the_next_worker_joins() {
    let (mut site, project) = (
        Site::fleet(1),
        Project::new().script("a", r#"echo $PPID > "$1/guardian.pid"; echo $$ > "$1/a.pid"; exec env -i sleep 1000"#),
    );
    site.upload(&project);
    site.start(json!({}));
    let [guardian, job] = ["guardian", "a"].map(|name| project.pid(name));
    site.workers[0].signal(Signal::SIGSTOP);
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(guardian), Signal::SIGKILL).unwrap();
    site.workers.remove(0).stop(Signal::SIGKILL);
    assert!(is_alive(job));
    site.add_worker(&[]);
    assert!(!is_alive(job));
    assert_has(site.ends(1, "FAILED")["reason"].as_str().unwrap(), "lost when worker 1 restarted");
}

#[test]
fn when_a_worker_never_returns_each_run_moves_or_fails_as_is_safe() {
    let (mut site, project) =
        (Site::on_shared_services(), chain().config("retries", "1").config("job.succeed.on.failure", "true"));
    site.add_scheduler(&SHORT_LEASE);
    site.add_worker(&[]);
    site.upload(&project);
    let start = |mut options: Value| {
        options["concurrency"] = "ignore".into();
        let run = site.start(options);
        site.wait_for_job(run, "b", "RUNNING");
        run
    };
    let [needs_files, cancelled] = [(); 2].map(|()| start(json!({})));
    let no_retries = start(json!({"disabled": ["a"], "params": {"retries": "0"}}));
    let movable = [
        json!({"disabled": ["a"]}),
        json!({"params": {"weir.on.worker.loss": "move"}}),
        json!({"params": {"weir.placement": "spread"}}),
    ]
    .map(start);
    site.add_worker(&[]);
    site.workers.remove(0).stop(Signal::SIGKILL);
    site.cli(&format!("cancel {cancelled}")).exits(0).says("KILLING");

    assert_has(site.ends(needs_files, "FAILED")["reason"].as_str().unwrap(), "was lost with the run's files");
    assert_has(site.ends(no_retries, "FAILED")["reason"].as_str().unwrap(), "lost with worker 1");
    site.ends(cancelled, "KILLED");
    for run in movable {
        project.release(&format!("{run} b 1"), 0);
        site.ends(run, "SUCCEEDED");
        assert_eq!(site.job(run, "c")["worker"], 2);
    }
    site.cli("rerun 1").exits(1).complains("--fresh-directory");
    site.cli("rerun 1 --fresh-directory").exits(0);
    let_end(&project, 7);
    site.ends(7, "SUCCEEDED");
    assert!(!project.starts().contains(&"7 a 0".into()));
}

#[test]
fn a_frozen_workers_job_is_stopped_before_its_retry_starts_elsewhere() {
    let stubborn = r#"trap '' TERM; [ ! -e "$1/a.pid" ] || { ! kill -0 "$(cat "$1/a.pid")"; exit; }; echo $$ > "$1/a.pid"; while :; do sleep 0.05; done"#;
    let (mut site, project) =
        (Site::on_shared_services(), Project::new().script("a", stubborn).with("retries", "1").quick("b a"));
    site.add_scheduler(&SHORT_LEASE);
    site.add_worker(&[]);
    site.upload(&project);
    site.start(json!({}));
    project.pid("a");
    site.add_worker(&[]);
    site.workers[0].signal(Signal::SIGSTOP);
    assert_eq!(site.ends(1, "SUCCEEDED")["worker"], 2);

    site.workers[0].signal(Signal::SIGCONT);
    site.wait_for_worker(1, "ready");
    site.cli("start p --wait --worker 1").exits(0);
    assert_eq!((project.starts(), &site.job(1, "a")["attempts"]), (vec!["1 b 0".into(), "2 b 0".into()], &json!(2)));
}

#[test]
fn a_silent_worker_gets_no_work_and_its_job_stays_killing_until_it_is_heard() {
    let (mut site, project) = (Site::fleet(1), chain());
    site.upload(&project);
    in_the_middle(&site, &project);
    site.workers[0].signal(Signal::SIGSTOP);
    site.cli("cancel 1").exits(0);
    site.wait_for_worker(1, "silent");
    site.waits(1, Some("b"), "worker", "is silent, and will be given up at");
    site.start(json!({"concurrency": "ignore"}));
    site.waits(2, None, "no-worker", "worker 1 is silent");
    assert!(site.job(1, "b")["status"] == "KILLING" && is_alive(project.pid("b")));
    site.workers[0].signal(Signal::SIGCONT);
    site.ends(1, "KILLED");
    let_end(&project, 2);
    ran_once_in_order(&site, &project, 2);
    assert!(site.workers[0].is_running());
}

#[test]
fn a_broker_that_times_out_restarts_is_wiped_or_raises_an_alarm_harms_no_job() {
    let (mut site, project, mut broker) = (Site::on_shared_services(), chain(), Service::rabbitmq());
    site.amqp_url = broker.url.clone();
    site.add_scheduler(&[]);
    site.add_worker(&[]);
    site.upload(&Project::new().command("a", "sleep 3").with("command.1", "echo outlasted the consumer timeout"));
    assert_eq!(site.cli("start p --wait --json").exits(0).json()["jobs"][0]["attempts"], 1);
    assert_eq!(site.log(1, "a"), "outlasted the consumer timeout\n");

    site.upload(&project);
    for is_wiped in [false, true] {
        let run = in_the_middle(&site, &project);
        broker.crash();
        let accepted_meanwhile = site.start(json!({"concurrency": "ignore"}));
        let_end(&project, run);
        if is_wiped {
            broker.wipe();
        }
        broker.start();
        let_end(&project, accepted_meanwhile);
        [run, accepted_meanwhile].into_iter().for_each(|run| ran_once_in_order(&site, &project, run));
    }

    let run = in_the_middle(&site, &project);
    broker.set_memory_alarm(true);
    site.schedulers[0].heard("memory or disk alarm");
    let_end(&project, run);
    broker.set_memory_alarm(false);
    ran_once_in_order(&site, &project, run);
}

#[test]
fn a_database_that_stops_at_once_loses_nothing_that_was_acknowledged() {
    let (mut site, project, mut postgres) = (Site::on_shared_services(), chain(), Service::postgres());
    site.database_url = postgres.url.clone();
    site.add_scheduler(&[]);
    site.add_worker(&[]);
    site.upload(&project);
    let [run, cancelled] = [(); 2].map(|()| in_the_middle(&site, &project));
    site.cli("cancel 2").exits(0);
    let accepted = site.start(json!({"concurrency": "queue"}));
    postgres.crash();
    let_end(&project, run);
    assert_eq!(site.call_as(None, "GET", "/readyz", "").status(), 503);
    postgres.start();
    let_end(&project, accepted);
    [run, accepted].into_iter().for_each(|run| ran_once_in_order(&site, &project, run));
    site.ends(cancelled, "KILLED");
}

#[test]
fn connections_that_are_cut_or_fall_silent_are_replaced() {
    let (mut site, project) = (Site::on_shared_services(), chain());
    let proxies = [Proxy::before(&site.database_url), Proxy::before(&site.amqp_url)];
    (site.database_url, site.amqp_url) = (proxies[0].url.clone(), proxies[1].url.clone());
    site.add_scheduler(&[]);
    site.add_worker(&[]);
    site.upload(&project);
    for fault in [Proxy::cut, Proxy::swallow] {
        let run = in_the_middle(&site, &project);
        proxies.iter().for_each(fault);
        let_end(&project, run);
        ran_once_in_order(&site, &project, run);
    }
}

#[test]
fn a_result_that_postgres_refuses_ends_its_own_run_and_holds_no_other_up() {
    let project =
        Project::new().quick("a").held("b a").with("command.1", "echo ${word}").with("retries", "3").quick("c b");
    let mut site = Site::fleet(1);
    site.sql("ALTER TABLE attempts ADD CONSTRAINT no_poison CHECK (position('poison!' IN log_tail) = 0)");
    site.upload(&project);
    let runs = ["poison!", "sound"].map(|word| site.start(json!({"concurrency": "ignore", "params": {"word": word}})));
    runs.iter().for_each(|&run| site.wait_for_job(run, "b", "RUNNING"));
    // With no leader, both results wait, and then arrive in one batch.
    site.stop_server(Signal::SIGKILL);
    runs.iter().for_each(|&run| let_end(&project, run));
    wait_until("the journal", || {
        std::fs::read_to_string(site.folder("work/1/journal")).unwrap().matches("Succeeded").count() == 4
    });
    site.add_scheduler(&[]);
    site.ends(2, "SUCCEEDED");
    assert_has(site.ends(1, "FAILED")["reason"].as_str().unwrap(), "its state could not be stored");
    assert_eq!(project.starts().iter().filter(|start| start.starts_with("1 ")).collect::<Vec<_>>(), ["1 a 0", "1 b 0"]);
    assert_has(site.call_as(None, "GET", "/metrics", "").body().as_str().unwrap(), "weir_messages_set_aside_total 1\n");
}

#[test]
fn a_run_whose_rows_cannot_be_read_fails_alone() {
    let (mut site, project) = (Site::fleet(1), chain());
    site.upload(&project);
    let [damaged, sound] = [(); 2].map(|()| in_the_middle(&site, &project));
    let pid = project.pid("b");
    site.stop_server(Signal::SIGKILL);
    site.sql("UPDATE runs SET spec = 'not JSON' WHERE id = 1");
    site.add_scheduler(&[]);
    assert_has(site.ends(damaged, "FAILED")["reason"].as_str().unwrap(), "cannot be read");
    assert!(is_alive(pid));
    let_end(&project, sound);
    ran_once_in_order(&site, &project, sound);
}

#[test]
fn malformed_messages_are_counted_and_another_protocol_is_refused_on_both_sides() {
    let (mut site, project) = (Site::fleet(1), chain());
    site.upload(&project);
    let run = in_the_middle(&site, &project);
    let frame = |version: u8, body: &[u8]| [&[version][..], &[7; 16], body].concat();
    let frames = [
        ("to-leader", "control", b"short".to_vec()),
        ("to-leader", "control", frame(1, &[255; 9])),
        ("to-leader", "control", frame(99, b"")),
        ("to-workers", "all.control", frame(99, b"")),
    ];
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let connection = lapin::Connection::connect(&site.amqp_url, Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        channel.confirm_select(Default::default()).await.unwrap();
        for (exchange, key, frame) in frames {
            let exchange = format!("{}.{exchange}", site.namespace).into();
            channel
                .basic_publish(exchange, key.into(), Default::default(), &frame, Default::default())
                .await
                .unwrap()
                .await
                .unwrap();
        }
    });
    site.schedulers[0].heard("a worker speaks protocol 99");
    site.workers[0].heard("the scheduler speaks protocol 99");
    assert_has(site.call_as(None, "GET", "/metrics", "").body().as_str().unwrap(), "weir_messages_set_aside_total 3\n");
    let_end(&project, run);
    ran_once_in_order(&site, &project, run);
}

#[test]
fn schedulers_that_start_together_agree_on_one_schema_and_one_leader() {
    let mut site = Site::on_shared_services();
    site.schedulers = (0..3).map(|_| Daemon::start(&mut site.scheduler_command(&[]))).collect();
    site.schedulers.iter_mut().for_each(|scheduler| _ = scheduler.heard("listening on "));
    site.leader();
    assert_eq!(site.schedulers.iter().filter(|scheduler| scheduler.err().contains("leading, with")).count(), 1);
    site.sql("INSERT INTO _sqlx_migrations VALUES (9999, 'from the future', now(), true, '', 0)");
    site.scheduler_command(&[]).done().exits(2).complains("a newer version of Weir");
}

#[test]
fn a_renewed_lease_serves_new_jobs_while_the_old_ones_are_still_being_stopped() {
    let stubborn = r#"trap 'touch "$1/warned"' TERM; echo $$ > "$1/a.pid"; while [ -d "$1" ]; do sleep 0.05; done"#;
    let (mut site, project) = (Site::on_shared_services(), Project::new().script("a", stubborn).quick("b"));
    let flags = ["--lease", "4s", "--kill-grace", "1h"];
    site.add_scheduler(&flags);
    site.add_worker(&[]);
    site.upload(&project);
    site.start(json!({"only": "a"}));
    let pid = project.pid("a");
    site.stop_server(Signal::SIGKILL);
    wait_until("the lease to end", || project.outside("warned").exists());
    site.add_scheduler(&flags);
    site.cli("start p --only b --concurrency ignore --wait").exits(0);
    assert!(is_alive(pid));
}

#[test]
fn files_from_before_a_crash_of_the_machine_are_not_trusted() {
    let (mut site, project) = (Site::fleet(1), chain().config("retries", "1"));
    site.upload(&project);
    let run = in_the_middle(&site, &project);
    site.workers.remove(0).stop(Signal::SIGKILL);
    let (record, boot) =
        (site.folder("work/1/worker.json"), std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap());
    std::fs::write(&record, std::fs::read_to_string(&record).unwrap().replace(boot.trim(), "an earlier boot")).unwrap();
    site.add_worker(&[]);
    assert_has(site.ends(run, "FAILED")["reason"].as_str().unwrap(), "its machine went down");
    site.cli("rerun 1").exits(1).complains("--fresh-directory");
}

#[test]
fn a_database_that_cannot_hold_every_name_is_refused_and_one_that_commits_lazily_is_overruled() {
    let mut site = Site::on_shared_services();
    let name = site.namespace.clone();
    site.sql(&format!("CREATE DATABASE {name}_latin ENCODING 'LATIN1' TEMPLATE template0"));
    site.scheduler_command(&[])
        .env("WEIR_DATABASE_URL", format!("{}_latin", site.database_url))
        .done()
        .exits(2)
        .complains("LATIN1");

    site.sql(&format!("ALTER DATABASE {name} SET synchronous_commit = off"));
    site.add_scheduler(&[]);
    site.add_worker(&[]);
    site.sql("ALTER TABLE events ADD CHECK (current_setting('synchronous_commit') = 'on')");
    site.upload(&Project::new().command("a", "true"));
    site.cli("start p --wait").exits(0);
}
