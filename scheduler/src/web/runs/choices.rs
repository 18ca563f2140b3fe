//! A run's options in words, for choosing them and for showing what was chosen.

use weir_shared::run::{Concurrency, FailureAction};

/// Each with its name in the REST API.
pub const ON_FAILURE: [(Option<FailureAction>, &str, &str); 4] = [
    (None, "", "As the flow says"),
    (Some(FailureAction::FinishCurrent), "finish-current", "Finish the jobs under way"),
    (Some(FailureAction::FinishPossible), "finish-possible", "Finish all that still can"),
    (Some(FailureAction::CancelImmediately), "cancel-immediately", "Kill everything at once"),
];

pub const ON_OVERLAP: [(Concurrency, &str, &str); 4] = [
    (Concurrency::Skip, "skip", "Do not start"),
    (Concurrency::Queue, "queue", "Wait for it to end"),
    (Concurrency::Ignore, "ignore", "Run beside it"),
    (Concurrency::Pipeline, "pipeline", "Follow it as a pipeline"),
];

pub fn words<T: PartialEq>(choices: &[(T, &str, &'static str)], chosen: &T) -> &'static str {
    choices.iter().find(|(choice, ..)| choice == chosen).map_or("", |(.., words)| words)
}
