//! A new run with the options of an earlier one.

use weir_shared::access::Permission;
use weir_shared::api::{Accepted, RunView};
use weir_shared::ids::RunId;
use weir_shared::run::RunOptions;

use super::access::no_run;
use super::{Operations, Result, User};
use crate::store;

impl Operations {
    async fn options_of(&self, run: &RunView) -> Result<RunOptions> {
        let mut options =
            store::runs::rows(&self.db, &[run.id]).await?.pop().ok_or_else(|| no_run(run.id))?.spec()?.options;
        // Only a schedule's run has a due time to count these from.
        options.slas.retain(|rule| rule.by.is_none());
        Ok(RunOptions { time: Some(run.time), ..options })
    }

    /// What [`Self::repeat`] uses unless it is given others. Values that look like passwords are masked.
    pub async fn options_to_repeat(&self, user: &User, id: RunId) -> Result<(RunView, RunOptions)> {
        let run = self.run_for(user, id, Permission::Read).await?;
        let mut options = self.options_of(&run).await?;
        options.mask();
        Ok((run, options))
    }

    /// On the project's live version. A value of `options` that is still masked stands for the earlier run's.
    pub async fn repeat(&self, user: &User, id: RunId, options: Option<RunOptions>) -> Result<Accepted> {
        let run = self.run_for(user, id, Permission::Execute).await?;
        let project = self.project_by_id(run.project_id).await?;
        let earlier = self.options_of(&run).await?;
        let mut options = options.unwrap_or_else(|| earlier.clone());
        options.unmask(&earlier);
        self.vet_params(user, project.id, &mut options, &earlier)?;
        self.start_anew(user, &project, &run.flow, options, Default::default()).await
    }

    /// Whether the site lets this user give a run parameters at all.
    pub fn may_give_params(&self, user: &User) -> bool {
        self.check_may_choose_code(user, "give parameters").is_ok()
    }
}
