//! The services that run for as long as this scheduler leads. Each stays correct if an old leader's still runs.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use tokio::task::JoinSet;
use weir_broker::Broker;

use super::{alerts, deliveries, feed};
use crate::operations::Operations;

/// They stop when the set is dropped.
pub fn start(operations: &Arc<Operations>, broker: &Broker) -> JoinSet<()> {
    let (operations, broker) = (operations.clone(), broker.clone());
    let mut set = JoinSet::new();
    set.spawn(async move {
        tokio::join!(
            keep_running("ordering events", || feed::sequence(&operations)),
            keep_running("publishing events", || feed::publish(&operations, &broker)),
            keep_running("making alerts", || alerts::run(&operations)),
            keep_running("delivering alerts", || deliveries::run(&operations)),
        );
    });
    set
}

/// Not even a panic in one of these may stop the scheduling of runs.
async fn keep_running<Service: Future<Output = Result<Infallible>>>(what: &str, service: impl Fn() -> Service) {
    let caught = || AssertUnwindSafe(service()).catch_unwind().map(|ended| ended.unwrap_or(Err(anyhow!("a panic"))));
    super::keep_running(what, caught).await;
}
