//! What runs in the background, a file for each service.

mod alerts;
pub mod backfills;
mod bulk;
mod companions;
mod deliveries;
mod feed;
mod inbox;
pub mod leader;
pub mod listener;
mod quarantine;
pub mod retries;
pub mod timers;

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, sleep};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// While a service keeps failing, it says so this often.
const COMPLAIN_EVERY: Duration = Duration::from_secs(60);

/// Runs a service again whenever it fails, for ever.
async fn keep_running<Service: Future<Output = anyhow::Result<Infallible>>>(what: &str, service: impl Fn() -> Service) {
    let mut pause = FIRST_RETRY;
    let mut complained_at: Option<Instant> = None;
    loop {
        let started_at = Instant::now();
        let Err(error) = service().await;
        if started_at.elapsed() > LONGEST_RETRY {
            (pause, complained_at) = (FIRST_RETRY, None);
        }
        if complained_at.is_none_or(|at| at.elapsed() > COMPLAIN_EVERY) {
            tracing::warn!("{what} is interrupted, and will be retried until it works: {}", error.root_cause());
            complained_at = Some(Instant::now());
        }
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_RETRY);
    }
}
