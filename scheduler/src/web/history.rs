//! All runs, newest first, with filters.

use askama::Template;
use serde::{Deserialize, Serialize};
use weir_shared::api::{RunFilter, RunView, Statuses};
use weir_shared::keys;
use weir_shared::schedule::moment;

use super::{Frame, Page, Query, Section, Visit, charts, cut, links, render, show};
use crate::operations::Error;

const LENGTH: u32 = 50;
const STATUSES: [(&str, &str); 5] = [
    ("", "Any status"),
    ("SUCCEEDED", "Succeeded"),
    ("FAILED", "Failed"),
    ("KILLED", "Killed"),
    ("PREPARING,RUNNING,PAUSED,FAILED_FINISHING,KILLING", "Not ended"),
];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Address {
    #[serde(alias = "searchterm")]
    search: String,
    project: String,
    flow: String,
    status: String,
    user: String,
    /// Dates or times in `zone`, which is the viewer's.
    from: String,
    to: String,
    zone: Option<String>,
    before: Option<i64>,
}

impl Address {
    fn filter(&self) -> Result<RunFilter, String> {
        let given = |text: &String| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let zone = keys::zone(self.zone.as_deref().unwrap_or("UTC"))?;
        let time = |name, text, is_end| given(text).map(|text| moment(name, &text, &zone, is_end)).transpose();
        Ok(RunFilter {
            search: given(&self.search),
            project: given(&self.project),
            flow: given(&self.flow),
            user: given(&self.user),
            status: given(&self.status).map(Statuses::try_from).transpose()?,
            from: time("from", &self.from, false)?,
            to: time("to", &self.to, true)?,
            ..RunFilter::default()
        })
    }

    fn is_filtered(&self) -> bool {
        *self != Self { zone: self.zone.clone(), before: self.before, ..Self::default() }
    }

    fn link(&self, before: Option<i64>) -> String {
        format!("/history?{}", serde_urlencoded::to_string(Self { before, ..self.clone() }).unwrap_or_default())
    }
}

#[derive(Template)]
#[template(path = "history.html")]
struct History {
    frame: Frame,
    address: Address,
    runs: Vec<RunView>,
    total: i64,
    older: Option<String>,
    newest: Option<String>,
}

pub async fn page(visit: Visit, Query(address): Query<Address>) -> Page {
    let Visit { operations, user, .. } = &visit;
    let all = address.filter().map_err(Error::Invalid)?;
    let some = RunFilter { before: address.before, limit: Some(LENGTH + 1), ..all.clone() };
    let total = operations.count_runs(user, &all).await?;
    // Counting needs only an index, while a list that finds nothing reads every run.
    let mut runs = if total > 0 { operations.runs(user, &some).await? } else { Vec::new() };
    let older = cut(&mut runs, LENGTH).then(|| address.link(runs.last().map(|run| run.id.0)));
    let newest = address.before.map(|_| address.link(None));
    render(History { frame: visit.frame(Section::History, "History"), address, runs, total, older, newest })
}
