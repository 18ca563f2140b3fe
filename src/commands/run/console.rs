//! The terminal's two directions during `weir run`: signals and commands in, progress out.

use std::io::IsTerminal;
use std::sync::{Arc, mpsc as channel};
use std::thread::{self, JoinHandle};

use anyhow::Result;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use weir_shared::run::Command;
use weir_worker::local::{Control, Observer, Update};

use crate::display::progress::Progress;
use crate::serving::StopSignals;
use crate::{display, options};

pub fn listen(runtime: &Runtime, is_interactive: bool) -> Result<mpsc::UnboundedReceiver<Control>> {
    let (control, controls) = mpsc::unbounded_channel();
    if is_interactive {
        let control = control.clone();
        thread::spawn(move || {
            for line in std::io::stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
                match command(line.trim()) {
                    Some(command) => drop(control.send(Control::Command(command))),
                    None => display::error(
                        "the commands are: pause, resume, cancel, retry, kill JOB, mark-done JOB NOTE, edit JOB KEY=VALUE",
                    ),
                }
            }
        });
    }
    let mut signals = runtime.block_on(async { StopSignals::listen() })?;
    // Only with a terminal to lose, or this would undo `nohup`.
    let hang_up = std::io::stdout()
        .is_terminal()
        .then(|| runtime.block_on(async { signal(SignalKind::hangup()) }))
        .transpose()?;
    runtime.spawn(async move {
        tokio::select! {
            () = signals.next() => display::aside("Stopping the jobs. A second signal does not wait for them to clean up."),
            Some(()) = async { hang_up?.recv().await } => {}
        }
        let _ = control.send(Control::Command(Command::Cancel));
        loop {
            signals.next().await;
            let _ = control.send(Control::KillNow);
        }
    });
    Ok(controls)
}

fn command(line: &str) -> Option<Command> {
    Some(match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["pause"] => Command::Pause,
        ["resume"] => Command::Resume,
        ["cancel"] => Command::Cancel,
        ["retry"] => Command::RetryFailed,
        ["kill", job] => Command::KillJob { job: job.into() },
        ["mark-done", job, note] => Command::MarkDone { job: job.into(), note: note.into() },
        ["edit", job, property] => {
            Command::EditJob { job: job.into(), properties: [options::key_value(property).ok()?].into() }
        }
        _ => return None,
    })
}

/// Prints on a thread of its own, so that a slow reader never delays a kill.
pub struct Printer {
    /// `None` ends the thread.
    updates: channel::Sender<Option<Update>>,
    thread: JoinHandle<()>,
}

impl Printer {
    /// Without the number of `jobs` there is no live line, which would wipe out what is being typed.
    pub fn start(jobs: Option<u64>) -> Self {
        let (updates, received) = channel::channel();
        let thread = thread::spawn(move || {
            let mut progress = Progress::new(jobs);
            while let Ok(first) = received.recv() {
                for update in std::iter::once(first).chain(received.try_iter().take(64)) {
                    match update {
                        Some(Update::Event(event)) => progress.event(&event),
                        Some(Update::Output { job, bytes, .. }) => progress.output(&job, &bytes),
                        Some(Update::Notice(text)) => progress.notice(text),
                        None => return,
                    }
                }
                // The run goes on even if nobody reads about it any more.
                let _ = progress.flush();
            }
        });
        Self { updates, thread }
    }

    pub fn observer(&self) -> Observer {
        let updates = self.updates.clone();
        Arc::new(move |update| drop(updates.send(Some(update))))
    }

    pub fn finish(self) {
        let _ = self.updates.send(None);
        let _ = self.thread.join();
    }
}
