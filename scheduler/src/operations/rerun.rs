//! A new run that goes on from where a finished one failed.

use jiff::Timestamp;
use sqlx::PgConnection;
use uuid::Uuid;
use weir_shared::access::Permission;
use weir_shared::api::{Accepted, RerunOptions};
use weir_shared::ids::RunId;
use weir_shared::run::{Concurrency, Rerun, Run, RunSpec, Source};

use super::access::no_run;
use super::runs::{by_size, check_unlocked};
use super::{Error, Operations, Result, User};
use crate::engine::{Home, StoredRun};
use crate::store;
use crate::store::runs::ByHand;

struct Earlier {
    run: Run,
    /// Its directory, if jobs have worked in one.
    home: Option<Home>,
    is_home_kept: bool,
}

pub(super) async fn check_not_continued(db: &mut PgConnection, earlier: RunId) -> Result<()> {
    match store::runs::rerun_of(db, earlier).await? {
        Some(later) => {
            Err(Error::Conflict(format!("run {later} has already gone on from run {earlier}; rerun that one")))
        }
        None => Ok(()),
    }
}

pub(super) async fn is_home_kept(db: impl sqlx::PgExecutor<'_>, run: &store::runs::RunRow) -> Result<bool> {
    let is_in_time = run.files_kept_until().is_some_and(|until| Timestamp::now() < until);
    Ok(match run.home().worker {
        Some(worker) => is_in_time && store::workers::is_present(db, worker).await?,
        None => false,
    })
}

impl Operations {
    pub async fn rerun(&self, user: &User, id: RunId, options: RerunOptions) -> Result<Accepted> {
        let view = self.run_for(user, id, Permission::Execute).await?;
        let Earlier { run, home, is_home_kept } = self.earlier(id).await?;
        if !run.has_work_left() {
            return Err(Error::Conflict(format!(
                "run {id} has no failure to go on from; start a new run to repeat it"
            )));
        }
        let asked = Rerun { user: &user.name, done: options.done, params: options.params };
        let (mut spec, warnings) =
            by_size(run.plan(), || run.remains().rerun(run.plan(), asked, Uuid::new_v4())).map_err(Error::Invalid)?;
        self.vet_params(user, view.project_id, &mut spec.options, &run.spec().options)?;
        let home = home.filter(|_| !options.fresh_directory && (is_home_kept || !spec.carried.is_empty()));
        if home.is_some() && !is_home_kept {
            return Err(Error::DirectoryGone(format!(
                "the directory of run {id} is gone, with the files that its jobs wrote"
            )));
        }
        let detail = format!("rerun of run {id}, started by {}", user.name);
        let id = self.submit_after(&run, spec, options.newest, home.unwrap_or_default(), detail).await?;
        Ok(Accepted { id, warnings })
    }

    /// The automatic retry of a failed run, on the project's live version. Calling it again makes no second one.
    pub async fn retry(&self, id: RunId) -> Result<()> {
        let Earlier { run, home, is_home_kept } = self.earlier(id).await?;
        let spec = run.remains().retry(Uuid::new_v4());
        let home = home.filter(|_| !spec.carried.is_empty());
        let without_files =
            if home.is_some() && !is_home_kept { ", in a new directory because the old one is gone" } else { "" };
        let detail = format!("automatic retry of run {id}{without_files}");
        self.submit_after(&run, spec, true, home.filter(|_| is_home_kept).unwrap_or_default(), detail).await.map(drop)
    }

    async fn earlier(&self, id: RunId) -> Result<Earlier> {
        let row = store::runs::rows(&self.db, &[id]).await?.pop().ok_or_else(|| no_run(id))?;
        if !row.has_ended() {
            return Err(Error::Conflict(format!(
                "run {id} has not ended; `weir retry {id}` retries its failed jobs in place"
            )));
        }
        // In the catalog first, so that this never holds one connection while it waits for another.
        self.catalog.plan(&self.db, row.project_id, row.version, &row.flow).await?;
        let mut db = self.db.acquire().await?;
        check_not_continued(&mut db, id).await?;
        let StoredRun { plan, spec, progress, attempts, facts, .. } = self.load_run(&mut db, &row).await?;
        let is_home_kept = is_home_kept(&mut *db, &row).await?;
        let run = Run::restore(id, plan, spec, self.site.clone(), progress, attempts);
        Ok(Earlier { run, home: Some(facts.home).filter(|home| home.has_files), is_home_kept })
    }

    async fn submit_after(
        &self,
        earlier: &Run,
        mut spec: RunSpec,
        newest: bool,
        home: Home,
        detail: String,
    ) -> Result<RunId> {
        let (project, flow) = (self.project_by_id(spec.version.project_id).await?, &earlier.plan().flow().name);
        // Its work is owed whatever else is running, so it waits and is never skipped.
        if spec.options.concurrency == Concurrency::Skip {
            spec.options.concurrency = Concurrency::Queue;
        }
        let is_automatic = spec.source == Source::Retry;
        // Not as a conflict, which to an automatic retry means that it has been made already.
        check_unlocked(&project, flow)
            .map_err(|locked| if is_automatic { Error::Invalid(locked.to_string()) } else { locked })?;
        let (version, plan) = if newest {
            self.plan_in(&project, flow).await?
        } else {
            self.catalog.plan(&self.db, project.id, spec.version.version, flow).await?
        };
        super::secrets::guard_secrets(&version, &plan, &spec.options)?;
        let facts = version.facts.clone();
        let spec = by_size(&plan, || spec.on_version(&plan, facts, &self.site)).map_err(Error::Invalid)?;
        let by_hand = (!is_automatic).then(ByHand::default);
        self.submit(&plan, spec, home, detail, by_hand).await
    }
}
