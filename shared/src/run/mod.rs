//! One run of a flow, as a pure state machine: an event and the time go in, effects come out.
//!
//! The driver stores every effect before it acts on any. [`Run::restore`] rebuilds the same run from what was stored.

mod advance;
mod control;
mod dates;
mod inputs;
mod mail;
mod needs;
mod notices;
mod options;
mod overrides;
mod plan;
mod pools;
mod recipe;
mod record;
mod rerun;
mod reserved;
mod sla;
mod spec;
mod state;
#[cfg(test)]
pub(crate) mod tests;
mod waits;

pub use inputs::is_structural;
pub(crate) use mail::check_addresses;
pub use mail::{MailList, recipients};
pub use needs::{Labels, NeedId, Needs};
pub use notices::{
    CALLBACK_PREFIX, CALLBACKS_PER_EVENT, Callback, callback_events, changed_keys, edit_of, learn_written_secrets,
    may_have_callbacks,
};
pub(crate) use options::shown;
pub use options::{
    Concurrency, FAILURE_ACTION, FailureAction, FlowRetry, PARAMETER_ONLY, PRIORITY_PARAM, RunOptions, Settings,
    WORKER_PARAM,
};
pub use overrides::describe_difference;
pub use plan::Plan;
pub use pools::{Claim, PoolSize, PoolView, Pools};
pub use recipe::Recipe;
pub use record::{Attempt, Binding, Command, Effect, Event, JobCounts, Outcome, Progress, Refusal};
pub use rerun::{Carried, Remains, Rerun};
pub use reserved::is_reserved;
pub use sla::{Goal, SlaRule};
pub use spec::{RunSpec, Site, Source, VersionFacts};
pub use state::Run;
