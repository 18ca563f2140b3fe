//! Works out the job callbacks that a stretch of the feed calls for.

use std::collections::BTreeSet;

use anyhow::Result;
use weir_shared::feed::{Change, RunChange};
use weir_shared::ids::RunId;
use weir_shared::job::Secrets;
use weir_shared::run;
use weir_shared::status::Status;

use super::Operations;
use super::alerting::{KnownRun, unless_unreadable};
use crate::alerts::{Payload, origin};
use crate::store::deliveries::NewDelivery;
use crate::store::feed::Entry;

/// The event, if it is one of an attempt that callbacks are sent for.
pub(super) fn attempt_event(entry: &Entry) -> Option<(RunId, &str, u32, Status)> {
    let Change::Run(RunChange { run, job, attempt, status, .. }) = &entry.change else { return None };
    Some((*run, job.as_deref()?, (*attempt)?, status.filter(|&status| !run::callback_events(status).is_empty())?))
}

impl Operations {
    pub(super) async fn callbacks(&self, run: &KnownRun, entries: &[Entry]) -> Result<Vec<NewDelivery>> {
        let with_callbacks = |entry: &Entry| {
            let (_, job, attempt, status) = attempt_event(entry).filter(|event| event.0 == run.id)?;
            let node =
                run.plan.find(job).filter(|&node| run::may_have_callbacks(&run.plan, &run.spec, &self.site, node))?;
            Some((entry.position, node, attempt, status))
        };
        let events: Vec<_> = entries.iter().filter_map(with_callbacks).collect();
        if events.is_empty() {
            return Ok(Vec::new());
        }
        let nodes = Vec::from_iter(events.iter().map(|event| event.1));
        let Some((recalled, bound)) = unless_unreadable(self.recall(run, &nodes).await)? else { return Ok(Vec::new()) };
        let server = url::Url::parse(&self.courier.url).ok();
        let server = server.and_then(|url| Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?)));
        let (server, project_id) = (server.unwrap_or_default(), run.spec.version.project_id);
        let names: BTreeSet<String> = nodes.iter().flat_map(|&node| recalled.secret_names(node)).collect();
        let wanted = names.iter().map(|name| (project_id, name.as_str())).collect();
        let secrets = self.secret_values(&self.db, wanted).await?.remove(&project_id).unwrap_or_default();
        let masker = secrets.0.values().map(String::as_str).collect::<Secrets>().masker();
        let mut deliveries = Vec::new();
        // A job that was marked done, or killed while it waited, made no attempt.
        for (position, node, attempt, status) in events.into_iter().filter(|event| bound.contains(&(event.1, event.2)))
        {
            // The leader may be waiting for this thread.
            tokio::task::yield_now().await;
            for event in run::callback_events(status) {
                for (name, callback) in recalled.callbacks(node, attempt, status, event, &server, &secrets) {
                    let recipient = origin(callback.as_ref().map_or("", |callback| &callback.url));
                    let recipient = masker.as_ref().map(|masker| masker.mask(&recipient)).unwrap_or(recipient);
                    deliveries.push(NewDelivery {
                        key: format!("event {position} calls {name}"),
                        project_id,
                        run: Some(run.id),
                        subject: format!("{name} of `{}`, attempt {attempt}", run.plan.id(node)),
                        endpoint: format!("project {project_id} calls {recipient}"),
                        recipient,
                        series: Some(format!("run {} node {node}", run.id)),
                        payload: Payload::Callback(callback),
                    });
                }
            }
        }
        Ok(deliveries)
    }
}
