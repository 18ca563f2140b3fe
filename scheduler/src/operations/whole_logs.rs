//! Goes through all of a log, a piece at a time: to hand it over, or to search it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, TryStreamExt, stream};
use memchr::memmem::Finder;
use serde::Serialize;
use weir_shared::ids::RunId;

use super::logs::LogPiece;
use super::{Error, LogQuery, Operations, Result, User};

/// Of more occurrences than twice this, the places of the first and the last so many are given.
const KEPT_AT_EACH_END: usize = 5_000;
const LONGEST_TEXT: usize = 1_000;

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Occurrences {
    pub total: usize,
    /// Offsets in bytes.
    pub first: Vec<u64>,
    pub last: VecDeque<u64>,
}

/// Finds text in pieces that may cut it in two. ASCII letters match in either case.
struct Search {
    finder: Finder<'static>,
    /// The end of what has been seen, where an occurrence may have begun.
    unsettled: Vec<u8>,
    found: Occurrences,
}

impl Search {
    fn new(text: &str) -> Self {
        let finder = Finder::new(&text.to_ascii_lowercase()).into_owned();
        Self { finder, unsettled: Vec::new(), found: Occurrences::default() }
    }

    /// `end` is the offset past `bytes`.
    fn add(&mut self, bytes: &[u8], end: u64) {
        self.unsettled.extend_from_slice(bytes);
        self.unsettled.make_ascii_lowercase();
        let (start, length) = (end.saturating_sub(self.unsettled.len() as u64), self.finder.needle().len());
        let mut settled = self.unsettled.len().saturating_sub(length - 1);
        for at in self.finder.find_iter(&self.unsettled) {
            settled = settled.max(at + length);
            self.found.total += 1;
            if self.found.first.len() < KEPT_AT_EACH_END {
                self.found.first.push(start + at as u64);
                continue;
            }
            if self.found.last.len() == KEPT_AT_EACH_END {
                self.found.last.pop_front();
            }
            self.found.last.push_back(start + at as u64);
        }
        self.unsettled.drain(..settled);
    }
}

impl Operations {
    /// All that an attempt has written so far.
    pub async fn whole_log(
        self: &Arc<Self>,
        user: &User,
        run: RunId,
        job: &str,
        attempt: Option<u32>,
    ) -> Result<impl Stream<Item = Result<LogPiece>> + use<>> {
        let node = self.run_plan(user, run).await?.1.require_job(job).map_err(Error::NotFound)?;
        let query = |attempt, offset| LogQuery { attempt, offset, most: None, wait: Duration::ZERO };
        // This settles the attempt, and refuses one that does not exist before anything is sent.
        let attempt = Some(self.read_log(run, node, job, &query(attempt, -1)).await?.attempt);
        let from = (self.clone(), job.to_owned(), 0);
        Ok(stream::try_unfold(from, move |(operations, job, offset)| async move {
            let piece = operations.read_log(run, node, &job, &query(attempt, offset)).await?;
            let next = (operations, job, piece.next_offset as i64);
            Ok((!piece.bytes.is_empty()).then_some((piece, next)))
        }))
    }

    pub async fn search_log(
        self: &Arc<Self>,
        user: &User,
        run: RunId,
        job: &str,
        attempt: Option<u32>,
        text: &str,
    ) -> Result<Occurrences> {
        let pieces = self.whole_log(user, run, job, attempt).await?;
        if !(1..=LONGEST_TEXT).contains(&text.len()) {
            return Err(Error::Invalid(format!("the text to find must be 1 to {LONGEST_TEXT} bytes long")));
        }
        let searched = pieces.try_fold(Search::new(text), |mut search, piece| async move {
            tokio::task::block_in_place(|| search.add(&piece.bytes, piece.next_offset));
            Ok(search)
        });
        Ok(searched.await?.found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str, log: &str, piece: usize) -> Occurrences {
        let (mut search, mut end) = (Search::new(text), 0);
        for bytes in log.as_bytes().chunks(piece) {
            end += bytes.len() as u64;
            search.add(bytes, end);
        }
        search.found
    }

    #[test]
    fn the_same_is_found_wherever_the_pieces_are_cut() {
        for piece in 1..20 {
            assert_eq!(found("aBa", "ababa ABA é aba", piece).first, [0, 6, 13], "in pieces of {piece}");
        }
    }

    #[test]
    fn of_very_many_the_first_and_last_are_kept() {
        let Occurrences { total, first, last } = found("x", &"x".repeat(12_000), 999);
        assert_eq!((total, first[0], first[4_999], last[0], last[4_999]), (12_000, 0, 4_999, 7_000, 11_999));
    }
}
