//! The pages of a flow, a run and a job's log, and what their scripts read below `/ui`.

mod changes;
mod choices;
mod controls;
mod flow;
mod graph;
mod grid;
mod jobs;
mod log;
mod run;
mod timeline;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

pub use self::flow::page as flow_page;
pub use self::log::page as log_page;
pub use self::run::page as run_page;
use crate::operations::Operations;

pub fn router() -> Router<Arc<Operations>> {
    Router::new()
        .route("/ui/graph", get(graph::of_flow))
        .route("/ui/runs/{id}/graph", get(graph::of_run))
        .route("/ui/runs/{id}/changes", get(changes::stream))
        .route("/ui/runs/{id}/log", get(log::download))
        .route("/ui/runs/{id}/log/search", get(log::search))
}

/// Where a page of a long list stands.
struct Paging {
    /// From 0.
    page: usize,
    size: usize,
    total: usize,
}

impl Paging {
    /// A page past the end becomes the last.
    fn new(page: usize, size: usize, total: usize) -> Self {
        Self { page: page.min(total.saturating_sub(1) / size), size, total }
    }

    fn rows(&self) -> std::ops::Range<usize> {
        self.page * self.size..self.total.min((self.page + 1) * self.size)
    }
}

/// A share for an SVG attribute, since the content security policy allows no `style`.
fn percent(part: jiff::SignedDuration, whole: jiff::SignedDuration) -> f64 {
    if whole.is_positive() { (part.div_duration_f64(whole).clamp(0.0, 1.0) * 1e4).round() / 100.0 } else { 0.0 }
}
