//! Which of a schedule's due firings make a run.

use jiff::{SignedDuration, Timestamp};

use super::{CatchUp, Timing};

/// Under `none`, a firing that is no later than this still runs.
const STILL_ON_TIME: SignedDuration = SignedDuration::from_secs(30);
const MOST_CAUGHT_UP: usize = 100;
/// More missed firings than this in a row share one record.
const MOST_RECORDED_SINGLY: usize = 1_000;
/// Bounds one pass, after a long downtime. The rest follows in the next.
const MOST_IN_A_PASS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// `count` firings from `at` on.
    Missed { at: Timestamp, count: u32 },
    /// `is_backlog` if a later one is due too.
    Run { at: Timestamp, is_backlog: bool },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Overdue {
    /// In order.
    pub firings: Vec<Due>,
    pub next_due: Option<Timestamp>,
}

/// `first` is the schedule's stored next time, which has come.
pub fn overdue(timing: &Timing, policy: CatchUp, first: Timestamp, now: Timestamp) -> Overdue {
    let times = std::iter::successors(Some(first), |&at| timing.next_after(at));
    let mut due: Vec<Timestamp> = times.take_while(|&at| at <= now).take(MOST_IN_A_PASS + MOST_CAUGHT_UP + 1).collect();
    let to_run = match policy {
        _ if due.len() > MOST_IN_A_PASS + MOST_CAUGHT_UP => {
            due.truncate(MOST_IN_A_PASS);
            0
        }
        CatchUp::Latest => 1,
        CatchUp::All => MOST_CAUGHT_UP,
        CatchUp::None => usize::from(due.last().is_some_and(|&last| now.duration_since(last) <= STILL_ON_TIME)),
    };
    let (missed, running) = due.split_at(due.len().saturating_sub(to_run));
    let mut firings: Vec<Due> = match missed {
        [at, ..] if missed.len() > MOST_RECORDED_SINGLY => vec![Due::Missed { at: *at, count: missed.len() as u32 }],
        _ => missed.iter().map(|&at| Due::Missed { at, count: 1 }).collect(),
    };
    firings.extend(running.iter().map(|&at| Due::Run { at, is_backlog: Some(&at) != running.last() }));
    Overdue { firings, next_due: due.last().map_or(Some(first), |&last| timing.next_after(last)) }
}
