//! Several runs at once: concurrency, priority and pinning.

use crate::harness::*;

#[test]
fn of_starts_that_race_under_skip_exactly_one_makes_a_run() {
    let site = Site::fleet(0);
    site.upload(&Project::new().quick("a"));
    let start = || site.call("POST", "/api/v1/projects/p/flows/main/runs", "").status().as_u16();
    let mut codes =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(start)).map(|thread| thread.join().unwrap()));
    codes.sort_unstable();
    assert_eq!(codes, [201, 409, 409, 409, 409, 409, 409, 409]);
}

#[test]
fn queued_runs_go_one_at_a_time_and_ignore_goes_alongside() {
    let (site, project) = (Site::fleet(2), Project::new().held("a"));
    site.upload(&project);
    ["queue", "queue", "queue", "queue", "ignore"]
        .iter()
        .for_each(|choice| _ = site.start(json!({"concurrency": choice})));
    project.release("5 a 0", 0);
    site.ends(5, "SUCCEEDED");
    assert_eq!(site.run(2)["status"], "PREPARING");
    site.cli("cancel 3").exits(0);
    [("1 a 0", 1), ("2 a 0", 0), ("4 a 0", 0)].iter().for_each(|(attempt, code)| project.release(attempt, *code));
    site.ends(4, "SUCCEEDED");
    assert_eq!(project.evidence()[3..], ["end 1 a 0", "start 2 a 0", "end 2 a 0", "start 4 a 0", "end 4 a 0"]);
}

#[test]
fn a_pipeline_keeps_as_far_behind_as_its_level_says() {
    let (site, project) = (Site::fleet(2), Project::new().held("a").held("b a").held("c b"));
    site.upload(&project);
    for level in 1..=3 {
        let [earlier, later] =
            [(); 2].map(|()| site.start(json!({"concurrency": "pipeline", "pipeline_level": level})));
        for (done, job) in ["a", "b", "c"].into_iter().enumerate() {
            site.wait_for_job(earlier, job, "RUNNING");
            if done < level {
                site.wait_for_job(later, "a", "QUEUED");
                assert_eq!(site.job(later, "a")["attempts"], 0, "level {level}");
            } else {
                site.wait_for_job(later, "a", "RUNNING");
            }
            project.release(&format!("{earlier} {job} 0"), 0);
        }
        ["a", "b", "c"].iter().for_each(|job| project.release(&format!("{later} {job} 0"), 0));
        site.ends(later, "SUCCEEDED");
    }
}

#[test]
fn past_the_cap_runs_wait_their_turn() {
    let (mut site, project) = (Site::on_shared_services(), Project::new().held("a"));
    site.add_scheduler(&["--max-runs-per-flow", "2"]);
    site.add_worker(&[]);
    site.upload(&project);
    (0..3).for_each(|_| _ = site.start(json!({"concurrency": "ignore"})));
    site.cli("pause 3").exits(1).complains("has not begun");
    project.release("2 a 0", 0);
    project.wait_for("start 3 a 0");
}

#[test]
fn a_free_slot_goes_to_the_highest_priority_and_then_to_the_oldest() {
    let (mut site, project) = (Site::fleet(0), Project::new().quick("a"));
    site.upload(&project);
    [5, 1, 9, 5]
        .iter()
        .for_each(|priority| _ = site.cli(&format!("start p --concurrency ignore --priority {priority}")).exits(0));
    site.wait_for_job(4, "a", "QUEUED");
    site.add_worker(&["--slots", "1"]);
    site.ends(2, "SUCCEEDED");
    assert_eq!(project.starts(), ["3 a 0", "1 a 0", "4 a 0", "2 a 0"]);
}

#[test]
fn a_pinned_run_goes_to_its_worker() {
    let site = Site::fleet(2);
    site.upload(&Project::new().quick("a"));
    for worker in [2, 2, 1, 1] {
        assert_eq!(site.cli(&format!("start p --wait --json --worker {worker}")).exits(0).json()["worker"], worker);
    }
}

#[test]
fn a_held_queue_accepts_runs_and_begins_none_until_it_is_released() {
    let site = Site::fleet(1);
    site.upload(&Project::new().command("a", "true"));
    site.cli("queue hold").exits(0);
    let run = site.start(json!({}));
    site.waits(run, None, "paused", "weir queue release");
    site.cli("queue show").exits(0).says("is held");
    site.cli("queue release").exits(0).says("is open");
    site.ends(run, "SUCCEEDED");
}
