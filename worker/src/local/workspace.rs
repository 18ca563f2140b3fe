//! Where a local run works: a temporary folder, or one that is kept so that the run can be gone on with.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use uuid::Uuid;
use weir_shared::limits::Limits;
use weir_shared::project;
use weir_shared::run::{Remains, Run};

use crate::runner::{RunDirectory, Runner, RunnerSettings, remove_tree, upgrade};

const LOCK: &str = "weir.lock";
const RECORD: &str = "run.json";
const ARCHIVE: &str = "project.zip";

pub struct Workspace {
    pub(super) runner: Arc<Runner>,
    pub directory: Arc<RunDirectory>,
    folder: PathBuf,
    /// What the directory is filled from.
    source: PathBuf,
    /// Held for a folder that is kept.
    lock: Option<File>,
}

impl Workspace {
    /// For the project at `source`. Without `keep_in`, everything goes when this is dropped.
    pub fn open(settings: RunnerSettings, source: &Path, keep_in: Option<&Path>) -> Result<Self> {
        let (folder, lock) = match keep_in {
            Some(folder) => {
                let (folder, lock) =
                    claim(folder, source).with_context(|| format!("cannot work in {}", folder.display()))?;
                (folder, Some(lock))
            }
            None => {
                let folder = tempfile::TempDir::with_prefix("weir-run-").context("cannot make a temporary folder")?;
                (folder.keep().canonicalize()?, None)
            }
        };
        let runner = Arc::new(Runner::new(settings, Uuid::new_v4(), None));
        let directory = Arc::new(runner.directory(folder.join("run")));
        Ok(Self { runner, directory, folder, source: source.into(), lock })
    }

    pub fn holds_a_run(&self) -> bool {
        self.directory.root().exists()
    }

    pub fn start_afresh(&mut self, limits: &Limits) -> Result<()> {
        if self.lock.is_some() {
            let _ = fs::remove_file(self.folder.join(RECORD));
            let copy = self.copy_source(limits)?;
            self.keep_source(&copy)?;
        }
        self.directory = Arc::new(self.runner.directory(self.folder.join("run")));
        self.runner.fill(&self.directory, &self.source, None, limits).map_err(|cause| anyhow!(cause))
    }

    /// The run that ended here last.
    pub fn earlier_run(&self) -> Result<Remains> {
        let record = fs::read(self.folder.join(RECORD))
            .with_context(|| format!("no run has ended in {}", self.folder.display()))?;
        serde_json::from_slice(&record).with_context(|| format!("{} is damaged", self.folder.join(RECORD).display()))
    }

    /// Brings the earlier run's directory to the project as it is now.
    pub fn go_on(&mut self, limits: &Limits) -> Result<()> {
        ensure!(self.directory.project().is_dir(), "the earlier run's files are gone from {}", self.folder.display());
        let copy = self.copy_source(limits)?;
        upgrade::upgrade(&self.runner, &self.directory, &self.folder.join(ARCHIVE), &copy, None, limits)
            .map_err(|cause| anyhow!(cause))?;
        // If this run is cut off, nothing is known of what it did, and the old record would repeat that work.
        fs::remove_file(self.folder.join(RECORD))?;
        self.keep_source(&copy)
    }

    fn copy_source(&self, limits: &Limits) -> Result<PathBuf> {
        let copy = self.folder.join(ARCHIVE).with_extension("new");
        if self.source.is_dir() {
            project::pack(&self.source, &mut File::create(&copy)?, limits).map_err(|fault| anyhow!("{fault}"))?;
        } else {
            fs::copy(&self.source, &copy)?;
        }
        Ok(copy)
    }

    fn keep_source(&mut self, copy: &Path) -> Result<()> {
        self.source = self.folder.join(ARCHIVE);
        Ok(fs::rename(copy, &self.source)?)
    }

    pub(super) fn remember(&self, run: &Run) -> Result<()> {
        if self.lock.is_none() {
            return Ok(());
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        serde_json::to_writer(std::io::BufWriter::new(&mut file), &run.remains())?;
        file.persist(self.folder.join(RECORD))?;
        Ok(())
    }
}

fn claim(folder: &Path, source: &Path) -> Result<(PathBuf, File)> {
    let is_new = !folder.exists();
    fs::create_dir_all(folder)?;
    let folder = folder.canonicalize()?;
    let source = source.canonicalize()?;
    if folder.starts_with(&source) || source.starts_with(&folder) {
        if is_new {
            fs::remove_dir(&folder)?;
        }
        bail!("it overlaps the project's own folder");
    }
    ensure!(
        folder.join(LOCK).exists() || folder.read_dir()?.next().is_none(),
        "it holds other files; choose an empty or new folder"
    );
    let lock = File::create(folder.join(LOCK))?;
    lock.try_lock().map_err(|_| anyhow!("another run is using it"))?;
    Ok((folder, lock))
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if self.lock.is_none() {
            let _ = remove_tree(&self.folder);
        }
    }
}
