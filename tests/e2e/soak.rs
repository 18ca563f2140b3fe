//! At least 100,000 jobs through at least 100 random faults. It takes minutes, so only `scripts/soak` runs it.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::harness::*;

const JOBS: usize = 100_000;
const FAULTS: usize = 100;
const LAYERS: [usize; 8] = [1, 8, 8, 8, 8, 8, 8, 1];
const SUBMITTERS: usize = 6;
const SCHEDULER: [&str; 4] = ["--lease", "10s", "--kill-grace", "1s"];
const WORKER: [&str; 2] = ["--slots", "4"];

fn layer(depth: usize) -> impl Iterator<Item = String> {
    (0..LAYERS[depth]).map(move |at| format!("j{depth}_{at}"))
}

struct Storm {
    site: Site,
    postgres: Service,
    broker: Service,
    proxies: [Proxy; 2],
    rng: fastrand::Rng,
    /// For each kind of fault, how long each took to get over.
    log: BTreeMap<&'static str, Vec<Duration>>,
}

impl Storm {
    fn terms(&self) -> usize {
        self.site.schedulers.iter().map(|scheduler| scheduler.err().matches("leading, with").count()).sum()
    }

    /// Returns the fault's name, and how long it lasted or its remedy took.
    fn strike(&mut self, url: &Mutex<String>) -> (&'static str, Duration) {
        let (leader, worker) = (self.site.leader(), self.rng.usize(..self.site.workers.len()));
        let began = Instant::now();
        let mut took = None;
        let name = match self.rng.u8(..20) {
            0..4 => {
                let killed = self.site.schedulers.remove(leader);
                let before = self.terms();
                killed.stop(Signal::SIGKILL);
                wait_until("a takeover", || self.terms() > before);
                took = Some(began.elapsed());
                "leader killed"
            }
            4..6 => {
                self.site.schedulers.clear();
                self.site.add_scheduler(&SCHEDULER);
                self.site.leader();
                took = Some(began.elapsed());
                "all schedulers killed"
            }
            6 => {
                let before = self.terms();
                self.site.schedulers[leader].signal(Signal::SIGSTOP);
                wait_until("a takeover", || self.terms() > before);
                self.site.schedulers[leader].signal(Signal::SIGCONT);
                "leader frozen"
            }
            7..11 => {
                self.site.workers.remove(worker).stop(Signal::SIGKILL);
                self.site.add_worker(&WORKER);
                "worker killed and restarted"
            }
            11 => {
                let id = self.site.workers[worker].heard("joined the fleet as worker ");
                self.site.workers[worker].signal(Signal::SIGSTOP);
                wait_until("the worker to be given up", || {
                    self.site.sql(&format!("SELECT state FROM workers WHERE id = {id}")) == ["lost"]
                });
                self.site.workers[worker].signal(Signal::SIGCONT);
                "worker frozen past its lease"
            }
            fault @ 12..14 => {
                self.broker.crash();
                if fault == 13 {
                    self.broker.wipe();
                }
                self.broker.start();
                if fault == 13 { "broker killed and wiped" } else { "broker killed" }
            }
            14 => {
                self.broker.set_memory_alarm(true);
                self.broker.set_memory_alarm(false);
                "broker memory alarm"
            }
            15..17 => {
                self.postgres.crash();
                self.postgres.start();
                "Postgres stopped at once"
            }
            _ => {
                self.proxies[self.rng.usize(..2)].cut();
                "connections cut"
            }
        };
        let took = took.unwrap_or(began.elapsed());
        while self.site.schedulers.len() < 2 {
            self.site.add_scheduler(&SCHEDULER);
        }
        *url.lock().unwrap() = self.site.url.clone();
        (name, took)
    }
}

/// Starts one run after another, and returns those that were acknowledged.
fn submit(url: &Mutex<String>, token: &str, is_over: &AtomicBool, ended: &AtomicUsize) -> Vec<i64> {
    let call = |method, path: String, body: &Value| {
        wait_for("a scheduler to answer", || {
            let url = format!("{}/api/v1/{path}", url.lock().unwrap_or_else(PoisonError::into_inner));
            let answer = request(method, &url, Some(&format!("Bearer {token}")), body.to_string().into()).ok()?;
            assert!(answer.status().is_success() || answer.status() == 503, "{answer:?}");
            answer.status().is_success().then(|| answer.into_body())
        })
    };
    let mut runs = Vec::new();
    while !is_over.load(Ordering::Relaxed) {
        let placement = ["together", "spread"][runs.len() % 2];
        let options = json!({"concurrency": "ignore", "params": {"weir.placement": placement}});
        let run = call("POST", "projects/p/flows/main/runs".into(), &options)["id"].as_i64().unwrap();
        runs.push(run);
        wait_until("a run to end", || call("GET", format!("runs/{run}?wait=5"), &Value::Null)["ended_at"].is_string());
        ended.fetch_add(1, Ordering::Relaxed);
    }
    runs
}

/// Returns how many attempts started.
fn check_evidence(site: &Site, project: &Project) -> usize {
    let evidence = project.evidence();
    let mut at: HashMap<&str, usize> = HashMap::new();
    for (position, line) in evidence.iter().enumerate() {
        assert!(at.insert(line, position).is_none(), "twice: {line}");
    }
    let jobs: Vec<(usize, String)> =
        (0..LAYERS.len()).flat_map(|depth| layer(depth).map(move |job| (depth, job))).collect();
    let rows = site.sql(
        "SELECT concat_ws(' ', run_id, node, attempt) FROM attempts WHERE status = 'SUCCEEDED' ORDER BY run_id, node",
    );
    assert_eq!(site.sql("SELECT DISTINCT status FROM runs"), ["SUCCEEDED"]);
    assert_eq!(site.sql("SELECT count(*) FROM runs"), [(rows.len() / jobs.len()).to_string()]);
    for run in rows.chunks(jobs.len()) {
        let mut layer_ends = [0; LAYERS.len()];
        for (row, (depth, job)) in run.iter().zip(&jobs) {
            let [run, _, last] = row.split(' ').collect::<Vec<_>>()[..] else { unreachable!() };
            let last: u32 = last.parse().unwrap();
            let find = |what: &str, attempt: u32| at.get(&*format!("{what} {run} {job} {attempt}")).copied();
            let story: Vec<usize> =
                (0..=last + 1).flat_map(|attempt| [find("start", attempt), find("end", attempt)]).flatten().collect();
            assert!(story.is_sorted(), "attempts of {job} in run {run} overlap");
            assert_eq!(
                story.last().copied(),
                find("end", last),
                "{job} of run {run} is lost, or ran after its success"
            );
            assert!(*depth == 0 || layer_ends[depth - 1] < story[0], "{job} of run {run} started early");
            layer_ends[*depth] = layer_ends[*depth].max(story[story.len() - 1]);
        }
    }
    assert_eq!(site.sql("SELECT run_id FROM events GROUP BY run_id HAVING count(*) <> max(number)"), [""; 0]);
    project.starts().len()
}

#[test]
#[ignore = "scripts/soak runs it"]
fn a_hundred_thousand_jobs_come_through_a_hundred_faults() {
    let mut project = Project::new().config("retries", "100").config("weir.on.worker.loss", "move");
    for depth in 0..LAYERS.len() {
        let parents: String =
            depth.checked_sub(1).into_iter().flat_map(layer).map(|parent| format!(" {parent}")).collect();
        project = layer(depth).fold(project, |project, job| project.quick(&(job + &parents)));
    }
    let (postgres, broker, mut site) = (Service::postgres(), Service::rabbitmq(), Site::empty());
    let proxies = [Proxy::before(&postgres.url), Proxy::before(&broker.url)];
    (site.database_url, site.amqp_url) = (proxies[0].url.clone(), proxies[1].url.clone());
    (0..2).for_each(|_| site.add_scheduler(&SCHEDULER));
    (0..3).for_each(|_| _ = site.add_worker(&WORKER));
    site.upload(&project);

    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("seed {seed}");
    let (url, token, is_over, ended) =
        (Mutex::new(site.url.clone()), site.token.clone(), AtomicBool::new(false), AtomicUsize::new(0));
    let mut storm =
        Storm { site, postgres, broker, proxies, rng: fastrand::Rng::with_seed(seed), log: BTreeMap::new() };
    let (began, runs_between_faults) = (Instant::now(), JOBS.div_ceil(LAYERS.iter().sum()).div_ceil(FAULTS));
    let acknowledged: Vec<i64> = std::thread::scope(|scope| {
        let submitters: Vec<_> =
            (0..SUBMITTERS).map(|_| scope.spawn(|| submit(&url, &token, &is_over, &ended))).collect();
        let struck = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for fault in 1..=FAULTS {
                let (name, took) = storm.strike(&url);
                storm.log.entry(name).or_default().push(took);
                // Each fault meets a fleet that is at work again.
                let wanted = (fault * runs_between_faults).max(ended.load(Ordering::Relaxed) + SUBMITTERS + 1);
                wait_until(&format!("runs to end after: {name}"), || ended.load(Ordering::Relaxed) >= wanted);
            }
        }));
        is_over.store(true, Ordering::Relaxed);
        struck.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        submitters.into_iter().flat_map(|submitter| submitter.join().unwrap()).collect()
    });

    let site = &storm.site;
    wait_until("every run to end", || site.sql("SELECT count(*) FROM runs WHERE ended_at IS NULL") == ["0"]);
    acknowledged.iter().for_each(|&run| _ = site.ends(run, "SUCCEEDED"));
    let started = check_evidence(site, &project);
    let [jobs, lost] = ["SUCCEEDED", "FAILED"]
        .map(|status| site.sql(&format!("SELECT count(*) FROM attempts WHERE status = '{status}'")).remove(0));
    assert!(jobs.parse::<usize>().unwrap() >= JOBS);
    assert_eq!(
        site.sql("SELECT DISTINCT reason FROM attempts WHERE status = 'FAILED' AND reason NOT LIKE '%worker%'"),
        [""; 0]
    );
    println!(
        "{jobs} jobs in {} runs, {:.0?}; {started} attempts started, {lost} were lost with a worker and retried",
        acknowledged.len(),
        began.elapsed()
    );
    for (name, times) in &storm.log {
        println!("{:>4} x {name}, over within {:.2?}", times.len(), times.iter().max().unwrap());
    }
}
