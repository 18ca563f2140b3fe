//! Looking before and after: what an upload would change, and what an attempt was given.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use jiff::Timestamp;
use uuid::Uuid;
use weir_shared::access::Permission;
use weir_shared::ids::{RunId, ScheduleId};
use weir_shared::job::{JobTypes, Setting};
use weir_shared::project::{self, Diagnostic, Preview, Project};
use weir_shared::properties::{Origin, Property};
use weir_shared::run::{Plan, Recipe, Run, RunOptions, RunSpec, Site, VersionFacts};

use super::access::no_run;
use super::runs::by_size;
use super::versions::receive;
use super::{Error, Operations, Result, User, on_a_thread};
use crate::store;
use crate::store::projects::ProjectRow;

const MOST_VARIABLES: usize = 100;
const ZIP: &str = "the uploaded zip";

/// One warning for each variable that a job needs and nothing sets. The workers' own job types are not known here.
fn unset_variables(project: &Arc<Project>, site: &Arc<Site>, name: &str) -> Vec<Diagnostic> {
    let (job_types, now) = (JobTypes::shipped(), Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC));
    let setting =
        Setting { project_dir: Path::new("/"), job_types: &job_types, limits: &site.limits, list_dir: &|_| Vec::new() };
    let facts = VersionFacts {
        project_id: 0,
        project: name.into(),
        version: 0,
        uploaded_by: String::new(),
        uploaded_at: now.timestamp(),
    };
    let (mut seen, mut unset, mut warnings) = (HashSet::new(), BTreeMap::new(), Vec::new());
    for plan in project.runnable.keys().filter_map(|flow| Plan::new(project.clone(), flow)).map(Arc::new) {
        let run = match RunSpec::new(&plan, facts.clone(), RunOptions::default(), site, "", &now, Uuid::nil()) {
            Ok(spec) => Run::new(RunId(0), plan.clone(), spec, site.clone()),
            Err(cause) => {
                let message = format!("`{}` cannot start as it is: {cause}", plan.flow().name);
                warnings.push(Diagnostic::of(name, message, "correct that, or give each run a parameter that does"));
                continue;
            }
        };
        for node in plan.jobs().filter(|&node| seen.insert(plan.position(node))) {
            let has_parents =
                std::iter::once(node).chain(plan.containers(node)).any(|step| !plan.parents(step).is_empty());
            for (variable, property) in setting.unset_variables(&run.job_spec(node), &plan.definition(node).properties)
            {
                unset.entry(variable).or_insert_with(|| (plan.id(node), property, has_parents));
            }
        }
    }
    let warning = |(variable, (job, property, has_parents)): (String, (String, Property, bool))| {
        let message = format!("nothing in the project sets `${{{variable}}}`, which job `{job}` needs");
        let outputs = if has_parents { ", or have a parent write it to its outputs" } else { "" };
        let help = format!("set it, or give it to every run as a parameter{outputs}");
        match &property.origin {
            Origin::File(location) => Diagnostic::at(location, message, help),
            _ => Diagnostic::of(name, message, help),
        }
    };
    warnings.into_iter().chain(unset.into_iter().map(warning)).take(MOST_VARIABLES).collect()
}

impl Operations {
    /// What uploading this zip would change. It changes nothing, and the project need not exist.
    pub async fn preview_upload(
        &self,
        user: &User,
        name: &str,
        length: Option<u64>,
        zip: impl Stream<Item = Result<Bytes>>,
    ) -> Result<Preview> {
        let row = match self.project_for(user, name, Permission::Read).await {
            Err(Error::NotFound(_)) => self.check_may_create(user).map(|()| None)?,
            found => Some(found?),
        };
        let limits = self.site.limits;
        let new_zip = receive(zip, length, limits.archive_bytes).await?.0.into_std().await;
        let (mut preview, mut live, mut live_zip) = (Preview::default(), Arc::default(), None);
        if let Some((row, version)) = row.as_ref().and_then(|row| Some((row, row.live_version?))) {
            let pieces = self.download(user, name, Some(version)).await?.pieces.map(|piece| piece.map(Bytes::from));
            live_zip = Some(receive(pieces, None, u64::MAX).await?.0.into_std().await);
            (preview.against, live) =
                (Some(version), self.catalog.version(&self.db, row.id, version).await?.project.clone());
        }
        let (site, project_name) = (self.site.clone(), name.to_owned());
        let compare = move || {
            let loaded = project::load_zip(new_zip.try_clone()?, ZIP, &limits);
            let new = Arc::new(loaded.project.ok_or(Error::InvalidProject(loaded.errors))?);
            let read =
                |zip| project::fingerprints(zip, ZIP, &limits).map_err(|fault| Error::InvalidProject(vec![fault]));
            preview.compare_flows(&live, &new);
            preview.compare_files(live_zip.map(read).transpose()?.unwrap_or_default(), read(new_zip)?);
            preview.warnings = [loaded.warnings, unset_variables(&new, &site, &project_name)].concat();
            Result::Ok((preview, new))
        };
        let (mut preview, new) = on_a_thread(&self.project_loads, compare).await??;
        if let Some(row) = &row {
            preview.warnings.splice(..0, self.harm_of(row, &new).await?);
            preview.warnings.extend(super::secrets::guarded_schedules(&self.db, row, &new).await?);
        }
        preview.warnings.extend(super::secrets::unset_secrets(&self.db, row.map_or(0, |row| row.id), &new).await?);
        Ok(preview)
    }

    /// What rests on the live version, and would not find it in the new one.
    async fn harm_of(&self, row: &ProjectRow, new: &Arc<Project>) -> Result<Vec<Diagnostic>> {
        let mut warnings = Vec::new();
        let mut warn = |message: String, help: &str| warnings.push(Diagnostic::of(&row.name, message, help));
        for schedule in store::schedules::list(&self.db, Some(&[row.id]), None, ScheduleId(0), u32::MAX).await? {
            let (id, flow, options) = (schedule.id(), &schedule.flow, schedule.definition()?.options);
            if schedule.is_from_trigger {
                continue;
            } else if !new.runnable.contains_key(flow) {
                warn(
                    format!("schedule {id} would be orphaned, because there is no flow `{flow}`"),
                    "keep the flow, or remove the schedule",
                );
            } else if options != RunOptions::default()
                && let Some(plan) = tokio::task::block_in_place(|| Plan::new(new.clone(), flow))
            {
                match by_size(&plan, || options.check(&plan)) {
                    Err(cause) => warn(format!("schedule {id} would make no runs: {cause}"), "replace the schedule"),
                    Ok(notes) => notes
                        .into_iter()
                        .for_each(|note| warn(format!("in schedule {id}, {note}"), "replace the schedule")),
                }
            }
        }
        if row.live_version.is_some()
            && let Some(upload) = self.find_version(row, None).await?.edit_of
        {
            warn(
                format!("jobs have been edited since upload {upload}, and an upload drops all edits"),
                "put those that should stay into the files",
            );
        }
        Ok(warnings)
    }

    /// The default is the job's last attempt.
    pub async fn recipe(&self, user: &User, id: RunId, job: &str, attempt: Option<u32>) -> Result<Recipe> {
        let (view, plan) = self.run_plan(user, id).await?;
        // A later project of the same name has other files.
        self.project_by_id(view.project_id).await?;
        let node = plan.require_job(job).map_err(Error::NotFound)?;
        let found =
            store::attempts::with_log(&self.db, id, node, attempt).await?.filter(|(found, _)| found.binding.is_some());
        let missing =
            || Error::NotFound(format!("`{job}` has made no {}attempt in run {id}", attempt.map_or("", |_| "such ")));
        let attempt = found.ok_or_else(missing)?.0.number;
        let row = store::runs::rows(&self.db, &[id]).await?.pop().ok_or_else(|| no_run(id))?;
        let parents =
            std::iter::once(node).chain(plan.containers(node)).flat_map(|step| plan.parents(step)).copied().collect();
        let attempts = store::attempts::of_nodes(&self.db, id, &parents).await?;
        let (spec, progress) = (row.spec()?, row.progress()?);
        Ok(by_size(&plan, || {
            Recipe::new(Run::restore(id, plan.clone(), spec, self.site.clone(), progress, attempts), node, attempt)
        }))
    }
}
