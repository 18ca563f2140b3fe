//! Whether a new run of a flow goes ahead, queues or is skipped.

use crate::ids::RunId;
use crate::run::{Concurrency, Source};

/// A flow's unfinished runs. *Backlog* makes up for the past: a backfill's dates, and firings that are caught up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Occupancy {
    /// One that is not backlog.
    pub live: Option<RunId>,
    /// Whether such a one did not ask to run alongside others.
    pub is_exclusive: bool,
    pub has_backlog: bool,
}

impl Occupancy {
    /// The concurrency that a new run gets, or the run that makes it skip. Backlog never does that.
    pub fn turn(&self, asked: Concurrency, source: Source, is_backlog: bool) -> Result<Concurrency, RunId> {
        let is_firing = source == Source::Schedule;
        match (asked, self.live) {
            (Concurrency::Pipeline, _) => Ok(asked),
            // Firings are caught up one after another.
            _ if is_firing && is_backlog => Ok(Concurrency::Queue),
            // For a firing, the live run may be an earlier firing's that only waits for the backlog.
            (Concurrency::Skip, live) if self.has_backlog && (is_firing || live.is_none()) => Ok(Concurrency::Queue),
            (Concurrency::Skip, Some(live)) => Err(live),
            _ => Ok(asked),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Concurrency::{Ignore, Pipeline, Queue, Skip};
    use super::*;

    const LIVE: RunId = RunId(7);

    /// For a flow that is idle, has a live run, has backlog, and has both.
    fn turns(asked: Concurrency, source: Source, is_backlog: bool) -> [Result<Concurrency, RunId>; 4] {
        [(None, false), (Some(LIVE), false), (None, true), (Some(LIVE), true)]
            .map(|(live, has_backlog)| Occupancy { live, has_backlog, ..Occupancy::default() })
            .map(|flow| flow.turn(asked, source, is_backlog))
    }

    #[test]
    fn only_a_live_run_makes_another_skip_and_never_a_firing_while_there_is_backlog() {
        assert_eq!(turns(Skip, Source::Adhoc, false), [Ok(Skip), Err(LIVE), Ok(Queue), Err(LIVE)]);
        assert_eq!(turns(Skip, Source::Schedule, false), [Ok(Skip), Err(LIVE), Ok(Queue), Ok(Queue)]);
    }

    #[test]
    fn firings_that_are_caught_up_queue_unless_they_are_pipelined() {
        for (asked, given) in [(Skip, Queue), (Ignore, Queue), (Queue, Queue), (Pipeline, Pipeline)] {
            assert_eq!(turns(asked, Source::Schedule, true), [Ok(given); 4]);
        }
    }

    #[test]
    fn any_other_choice_stands() {
        for asked in [Ignore, Queue, Pipeline] {
            assert_eq!(turns(asked, Source::Schedule, false), [Ok(asked); 4]);
            assert_eq!(turns(asked, Source::Adhoc, true), [Ok(asked); 4]);
        }
    }
}
