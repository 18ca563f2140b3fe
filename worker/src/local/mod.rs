//! Drives a whole run in this process, with no database or broker: `weir run`.

mod workspace;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use uuid::Uuid;
use weir_shared::api::{EventView, JobView};
use weir_shared::ids::{AttemptId, NodeId, RunId, Ticket};
use weir_shared::job::JobSpec;
use weir_shared::message::Terms;
use weir_shared::run::{Binding, Command, Effect, Event, Outcome, Pools, Run, Site};
use weir_shared::secret::{self, SecretValues};

pub use self::workspace::Workspace;
use crate::runner::{Job, LogWriter, RunDirectory, Runner, Stop, StopSwitch};

const OUTPUT_PIECE_BYTES: usize = 64 << 10;
const OUTPUT_PIECES_AHEAD: usize = 32;

/// What the person at the terminal asks.
pub enum Control {
    Command(Command),
    /// Kill with no grace.
    KillNow,
}

pub enum Update {
    Event(EventView),
    /// Output waits in its log file while too many of these are held.
    Output {
        job: Arc<str>,
        bytes: Bytes,
        _room: OwnedSemaphorePermit,
    },
    Notice(String),
}

/// Is given each update in order. It must not block.
pub type Observer = Arc<dyn Fn(Update) + Send + Sync>;

pub struct LocalSettings {
    pub site: Arc<Site>,
    pub terms: Terms,
    pub slots: usize,
    /// A pool that is not here caps nothing.
    pub pools: BTreeMap<String, u32>,
    pub secrets: SecretValues,
    /// With none, nothing is read back from the logs.
    pub observer: Option<Observer>,
}

/// A run that has ended.
pub struct Ended {
    pub run: Run,
    attempts_made: Vec<u32>,
    last_made: HashMap<NodeId, u32>,
}

impl Ended {
    pub fn job(&self, node: NodeId) -> JobView {
        JobView::new(self.run.plan(), node, self.run.attempt(node), self.attempts_made[node.index()])
    }

    /// The last attempt that was made of a job.
    pub fn last_attempt(&self, node: NodeId) -> Option<AttemptId> {
        self.last_made.get(&node).map(|&attempt| AttemptId { run: self.run.id(), node, attempt })
    }
}

struct Shared {
    runner: Arc<Runner>,
    directory: Arc<RunDirectory>,
    terms: Terms,
    secrets: SecretValues,
    observer: Option<Observer>,
    output_room: Arc<Semaphore>,
    tell: mpsc::UnboundedSender<Event>,
}

/// Runs `run` to its end, and then each automatic retry that its flow asks for.
pub async fn run_with_retries(
    mut run: Run,
    workspace: &mut Workspace,
    settings: &LocalSettings,
    controls: &mut mpsc::UnboundedReceiver<Control>,
) -> Result<Ended> {
    loop {
        let ended = drive(run, workspace, settings, controls).await?;
        workspace.runner.release(&workspace.directory).await;
        workspace.remember(&ended.run)?;
        let earlier = &ended.run;
        if !earlier.wants_retry() {
            return Ok(ended);
        }
        let spec = earlier.remains().retry(Uuid::new_v4());
        if spec.carried.is_empty() {
            workspace.start_afresh(&settings.terms.limits)?;
        }
        run = Run::new(RunId(earlier.id().0 + 1), earlier.plan().clone(), spec, settings.site.clone());
        settings.observer.iter().for_each(|observe| observe(Update::Notice("retrying the flow as a new run".into())));
    }
}

async fn drive(
    run: Run,
    workspace: &Workspace,
    settings: &LocalSettings,
    controls: &mut mpsc::UnboundedReceiver<Control>,
) -> Result<Ended> {
    let (tell, mut reports) = mpsc::unbounded_channel();
    let shared = Shared::new(workspace, settings, tell);
    let observe = |update| settings.observer.as_ref().map(|observe| observe(update));
    let user = run.spec().submitted_by.to_string();
    let mut ended = Ended { attempts_made: vec![0; run.plan().size()], last_made: HashMap::new(), run };
    let run = &mut ended.run;
    let mut switches: HashMap<Ticket, StopSwitch> = HashMap::new();
    let mut tasks = JoinSet::new();
    let mut pools = Pools::default();
    run.spec()
        .needs
        .pools()
        .for_each(|name| pools.resize(name, Some(settings.pools.get(name).copied().unwrap_or(u32::MAX))));
    let (mut event, mut last_event) = (Event::Begin, 0);
    loop {
        if let Event::Finished { node, attempt, .. } = event {
            pools.give_back(AttemptId { run: run.id(), node, attempt });
            switches.remove(&Ticket(node.0.into()));
        }
        if let Err(refusal) = run.apply(event, Timestamp::now()) {
            observe(Update::Notice(refusal.0));
        }
        while switches.len() < settings.slots
            && let Some(node) = next_job(run, &mut pools)
        {
            // A job has one attempt at a time, so here its node can serve as the ticket.
            let ticket = Ticket(node.0.into());
            run.bind(node, Binding { ticket, ..Binding::default() });
            pools.take(
                AttemptId { run: run.id(), node, attempt: run.attempt(node).number },
                run.spec().needs.claim(node),
            );
            ended.attempts_made[node.index()] += 1;
            ended.last_made.insert(node, run.attempt(node).number);
            let (switch, stop) = watch::channel(None);
            switches.insert(ticket, switch);
            tasks.spawn(shared.clone().attempt(run.job_spec(node), stop));
        }
        for effect in run.take_effects() {
            if let Effect::Kill(binding) = effect {
                switches.get(&binding.ticket).map(|switch| switch.send_replace(Some(Stop::Kill)));
            } else if let Some(event) =
                settings.observer.as_ref().and_then(|_| EventView::of(&effect, run.plan(), last_event + 1))
            {
                last_event = event.number;
                observe(Update::Event(event));
            }
        }
        if run.is_finished() {
            return Ok(ended);
        }
        let until_wake = run.next_wake().map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        event = loop {
            tokio::select! {
                Some(report) = reports.recv() => break report,
                Some(task) = tasks.join_next() => task?,
                Some(control) = controls.recv() => match control {
                    Control::Command(command) => break Event::Asked { command, user: user.clone() },
                    Control::KillNow => switches.values().for_each(|switch| _ = switch.send_replace(Some(Stop::KillNow))),
                },
                () = async { tokio::time::sleep(until_wake.unwrap_or_default()).await }, if until_wake.is_some() => break Event::Tick,
            }
        };
    }
}

/// The next job that its pool lets in.
fn next_job(run: &mut Run, pools: &mut Pools) -> Option<NodeId> {
    loop {
        match run.next_job() {
            Some(node) if pools.park(run, node) => {}
            Some(node) => return Some(node),
            None => {
                let woken = Some(pools.wake(|_| Some(run))).filter(|woken| !woken.is_empty())?;
                woken.into_iter().for_each(|(_, node)| run.line_up(node));
            }
        }
    }
}

/// Makes one attempt, with no run around it.
pub async fn run_alone(
    spec: JobSpec,
    workspace: &Workspace,
    settings: &LocalSettings,
    controls: &mut mpsc::UnboundedReceiver<Control>,
) -> Outcome {
    let ((tell, mut reports), (switch, stop)) = (mpsc::unbounded_channel(), watch::channel(None));
    tokio::spawn(Shared::new(workspace, settings, tell).attempt(spec, stop));
    let outcome = loop {
        tokio::select! {
            report = reports.recv() => match report {
                Some(Event::Finished { outcome, .. }) => break outcome,
                Some(_) => {}
                None => break Outcome::Killed,
            },
            Some(control) = controls.recv() => {
                switch.send_replace(Some(if let Control::KillNow = control { Stop::KillNow } else { Stop::Kill }));
            }
        }
    };
    workspace.runner.release(&workspace.directory).await;
    outcome
}

impl Shared {
    fn new(workspace: &Workspace, settings: &LocalSettings, tell: mpsc::UnboundedSender<Event>) -> Arc<Self> {
        Arc::new(Self {
            runner: workspace.runner.clone(),
            directory: workspace.directory.clone(),
            terms: settings.terms,
            secrets: settings.secrets.clone(),
            observer: settings.observer.clone(),
            output_room: Arc::new(Semaphore::new(OUTPUT_PIECES_AHEAD)),
            tell,
        })
    }

    async fn attempt(self: Arc<Self>, spec: JobSpec, stop: watch::Receiver<Option<Stop>>) {
        let AttemptId { node, attempt, .. } = spec.id;
        let (mut log, mut reader) = LogWriter::new(self.directory.log_file(spec.id), self.terms.limits.log_bytes);
        let running = async {
            let secrets = &self.secrets.only(&secret::names(&spec.properties));
            let job =
                Job { spec: &spec, directory: &self.directory, proxy_users: &[], secrets, terms: self.terms, stop };
            let on_start = || drop(self.tell.send(Event::Started { node, attempt, at: Timestamp::now() }));
            (self.runner.run(job, &mut log, on_start).await, log.finish(), Timestamp::now())
        };
        let following = async {
            while self.observer.is_some() && reader.wait().await {
                let Ok(bytes) = reader.read(OUTPUT_PIECE_BYTES) else { break };
                self.show(&spec.job, bytes).await;
            }
        };
        let ((outcome, end, at), ()) = tokio::join!(running, following);
        let shown_of_tail = reader.offset().saturating_sub(end.tail_offset()) as usize;
        self.show(&spec.job, end.tail.slice(shown_of_tail.min(end.tail.len())..)).await;
        let _ = self.tell.send(Event::Finished { node, attempt, at, outcome });
    }

    async fn show(&self, job: &str, bytes: Bytes) {
        if let Some(observe) = self.observer.as_ref().filter(|_| !bytes.is_empty())
            && let Ok(room) = self.output_room.clone().acquire_owned().await
        {
            observe(Update::Output { job: job.into(), bytes, _room: room });
        }
    }
}
