//! Runs attempts: the one job runner of `weir run`, `weir solo` and the fleet.

mod attempt;
mod directory;
mod files;
mod log;
pub(crate) mod memory;
mod removal;
pub(crate) mod upgrade;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::{Mutex, watch};
use uuid::Uuid;
use weir_shared::job::JobTypes;

pub use self::attempt::Job;
pub(crate) use self::attempt::stopped;
pub use self::directory::RunDirectory;
pub(crate) use self::directory::remove_properties_files;
pub use self::log::{LogReader, LogWriter};
pub use self::removal::remove_tree;
use crate::account::{Account, Accounts};
use crate::guardian::{Exit, Guardian, GuardianMark, Heard, JobKey, Setup, Spawn, Target};

/// For what a finished run has left in the background.
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);

pub struct RunnerSettings {
    pub job_types: JobTypes,
    pub accounts: Accounts,
    /// A job waits until this much memory would be left beside it.
    pub min_free_memory: Option<u64>,
}

/// Why an attempt is stopped before its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Kill,
    /// A kill with no grace and no clean-up command.
    KillNow,
    WorkerStops,
}

pub type StopSwitch = watch::Sender<Option<Stop>>;

pub struct Runner {
    settings: RunnerSettings,
    folder: Uuid,
    lock: Option<PathBuf>,
    /// One for each account, by its number.
    guardians: Mutex<HashMap<Option<u32>, Arc<Guardian>>>,
    /// The lease's end and the kill grace.
    lease: std::sync::Mutex<Option<(Duration, Duration)>>,
    last_number: AtomicU32,
    guardians_started: AtomicU16,
}

impl Runner {
    /// Every job is marked as of `folder`, and `lock` stays locked until all jobs are gone.
    pub fn new(settings: RunnerSettings, folder: Uuid, lock: Option<PathBuf>) -> Self {
        Self {
            settings,
            folder,
            lock,
            guardians: Mutex::default(),
            lease: Default::default(),
            last_number: 0.into(),
            guardians_started: 0.into(),
        }
    }

    fn next_number(&self) -> u32 {
        self.last_number.fetch_add(1, Ordering::Relaxed).wrapping_add(1)
    }

    async fn guardian(&self, account: Option<&Account>) -> Result<Arc<Guardian>> {
        let mut guardians = self.guardians.lock().await;
        let uid = account.map(|account| account.uid);
        if let Some(guardian) = guardians.get(&uid).filter(|guardian| guardian.is_alive()) {
            return Ok(guardian.clone());
        }
        let setup = Setup {
            mark: GuardianMark::new(self.folder, self.guardians_started.fetch_add(1, Ordering::Relaxed)),
            lock: self.lock.clone(),
            account: account.cloned(),
            shared_group: self.shared_group(),
        };
        let guardian = Arc::new(Guardian::start(setup).await?);
        if let Some((until, grace)) = self.lease.lock().ok().and_then(|lease| *lease) {
            guardian.set_lease(until, grace);
        }
        guardians.insert(uid, guardian.clone());
        Ok(guardian)
    }

    /// When jobs of one run may have different accounts, they share its files through the job account's group.
    fn shared_group(&self) -> Option<u32> {
        let accounts = &self.settings.accounts;
        accounts.job_account.as_ref().filter(|_| accounts.proxy_blacklist.is_some()).map(|account| account.gid)
    }

    /// Starts a command in `folder` as jobs will, so that a folder they cannot reach is found before any job fails.
    pub async fn check(&self, folder: &Path) -> Result<()> {
        let account = self.settings.accounts.job_account.as_ref();
        let job = JobKey { directory: self.next_number(), attempt: 0 };
        let argv = ["/bin/sh", "-c", ":"].map(String::from).into();
        let guardian = self.guardian(account).await?;
        let heard = guardian.spawn(Spawn { job, argv, env: Vec::new(), directory: folder.into() }).recv().await;
        if let Some(Heard::Exited { exit: Exit::NotStarted(reason), .. }) = heard {
            let name = account.map_or("this account", |account| &account.name);
            bail!(
                "jobs run as {name}, which cannot work in {} ({reason}); choose a folder that it can reach",
                folder.display()
            );
        }
        Ok(())
    }

    /// From now on, all jobs are stopped if this machine's uptime reaches `until`.
    pub(crate) async fn set_lease(&self, until: Duration, grace: Duration) {
        if let Ok(mut lease) = self.lease.lock() {
            *lease = Some((until, grace));
        }
        self.guardians.lock().await.values().for_each(|guardian| guardian.set_lease(until, grace));
    }

    /// Stops whatever a run's jobs have left in the background.
    pub async fn release(&self, directory: &RunDirectory) {
        directory.spare_files().clear();
        let target = Target::Directory(directory.number);
        let stops: Vec<_> = self.guardians.lock().await.values().map(|one| one.stop(target, LEFTOVER_GRACE)).collect();
        for stop in stops {
            stop.await;
        }
    }
}
