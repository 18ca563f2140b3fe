//! A job's log: its page, its download and its search. `js/log.js` reads the text through the REST API.

use askama::Template;
use axum::Json;
use axum::body::Body;
use axum::extract::Path;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::TryStreamExt;
use serde::Deserialize;
use weir_shared::api::Why;
use weir_shared::ids::RunId;
use weir_shared::run::Attempt;

use super::controls::Controls;
use super::jobs::Job;
use crate::operations::{Error, Occurrences, Result};
use crate::web::{Frame, Page, Query, Section, Visit, assets, links, render, show};

#[derive(Deserialize)]
pub struct Run {
    execid: RunId,
}

#[derive(Deserialize)]
pub struct Log {
    job: String,
    /// From 0. The default is the last that was made.
    attempt: Option<u32>,
}

#[derive(Deserialize)]
pub struct Wanted {
    text: String,
}

#[derive(Template)]
#[template(path = "runs/log.html")]
struct LogPage {
    frame: Frame,
    controls: Controls,
    last_event: i32,
    job: Job,
    /// `None` until a worker has been given one.
    attempt: Option<Attempt>,
}

pub async fn page(visit: Visit, Query(Run { execid }): Query<Run>, Query(log): Query<Log>) -> Page {
    let watched = visit.operations.watch(&visit.user, execid).await?;
    let node = watched.plan.require_job(&log.job).map_err(Error::NotFound)?;
    let attempts = watched.attempts_of(node).await?;
    let why = match attempts.last() {
        Some(last) if last.status.is_finished() => Why::default(),
        _ => watched.why(&visit.user, Some(&log.job)).await?,
    };
    let job = Job::new(&watched.plan, node, attempts, &why);
    let attempt = job.made().filter(|made| log.attempt.is_none_or(|number| number == made.number)).last().cloned();
    if let Some(number) = log.attempt.filter(|&number| attempt.is_none() && number > job.last.number) {
        return Err(Error::NotFound(format!("`{}` has no attempt {number} in run {execid}", job.id)).into());
    }
    let section = if watched.run.status.is_finished() { Section::History } else { Section::Executing };
    let frame = visit.frame(section, format!("{} in {} #{execid}", job.id, watched.run.flow));
    let controls = Controls::new(&visit, &watched).await?;
    render(LogPage { frame, controls, last_event: watched.last_event, job, attempt })
}

pub async fn download(visit: Visit, Path(id): Path<RunId>, Query(log): Query<Log>) -> Result<impl IntoResponse> {
    let pieces = visit.operations.whole_log(&visit.user, id, &log.job, log.attempt).await?;
    let attempt = log.attempt.map(|number| format!(".{number}")).unwrap_or_default();
    let file = format!("attachment; filename*=UTF-8''{id}.{}{attempt}.log", links::encode(log.job.replace(':', ".")));
    let headers = [(CONTENT_TYPE, "text/plain; charset=utf-8".into()), (CONTENT_DISPOSITION, file)];
    Ok((headers, Body::from_stream(pieces.map_ok(|piece| piece.bytes))))
}

pub async fn search(
    visit: Visit,
    Path(id): Path<RunId>,
    Query(log): Query<Log>,
    Query(Wanted { text }): Query<Wanted>,
) -> Result<Json<Occurrences>> {
    visit.operations.search_log(&visit.user, id, &log.job, log.attempt, &text).await.map(Json)
}
