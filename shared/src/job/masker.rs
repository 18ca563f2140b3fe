//! Masks known values in output that arrives in pieces, wherever the pieces are cut.

use std::collections::BTreeSet;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use super::MASK;

/// A longer value is sought in parts. That bounds what is held back, and the work for each piece of output.
const LONGEST_PATTERN: usize = 256;

/// Holds back only an ending that could be the start of a value. No value has a line break, so a line never waits.
pub struct Masker {
    /// In order.
    patterns: Arc<[Vec<u8>]>,
    searcher: AhoCorasick,
    longest: usize,
    held: Vec<u8>,
    /// How much of `held` the last mask stands for.
    covered: usize,
    ends_in_mask: bool,
}

impl Masker {
    /// `None` if there is nothing to mask.
    pub(super) fn new(values: &BTreeSet<String>) -> Option<Self> {
        let patterns: BTreeSet<Vec<u8>> = values.iter().flat_map(|value| parts(value.as_bytes())).collect();
        let longest = patterns.iter().map(Vec::len).max()?;
        // A table of every transition is the fastest, but takes up to 1 KiB for each byte of the patterns.
        let is_small = patterns.iter().map(Vec::len).sum::<usize>() <= 2048;
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(if is_small { AhoCorasickKind::DFA } else { AhoCorasickKind::ContiguousNFA }))
            .build(&patterns)
            .expect("a job's values are far below the 2 GiB that the searcher can hold");
        let patterns = patterns.into_iter().collect();
        Some(Self { patterns, searcher, longest, held: Vec::new(), covered: 0, ends_in_mask: false })
    }

    /// What may be shown now.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        let mut starts = self.held.len().saturating_sub(self.longest)..self.held.len();
        let undecided = starts.find(|&start| self.could_grow_into_a_value(&self.held[start..]));
        self.release(undecided.unwrap_or(self.held.len()))
    }

    /// What was held back, when no more of it will come.
    pub fn flush(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    /// For a whole text, apart from what is being fed.
    pub fn mask(&self, text: &str) -> String {
        let (patterns, searcher) = (self.patterns.clone(), self.searcher.clone());
        let mut apart = Self { patterns, searcher, held: text.into(), covered: 0, ends_in_mask: false, ..*self };
        String::from_utf8_lossy(&apart.flush()).into()
    }

    fn could_grow_into_a_value(&self, ending: &[u8]) -> bool {
        let next = self.patterns.partition_point(|pattern| pattern.as_slice() <= ending);
        self.patterns.get(next).is_some_and(|pattern| pattern.starts_with(ending))
    }

    /// Values that overlap or touch get one mask.
    fn release(&mut self, end: usize) -> Vec<u8> {
        let mut shown = Vec::with_capacity(end);
        let (mut done, mut from) = (self.covered, 0);
        while let Some(found) = self.searcher.find(Input::new(&self.held).range(from..))
            && found.start() < end
        {
            if found.start() > done || !self.ends_in_mask {
                shown.extend_from_slice(&self.held[done..found.start()]);
                shown.extend_from_slice(MASK.as_bytes());
            }
            (done, from, self.ends_in_mask) = (done.max(found.end()), found.start() + 1, true);
        }
        if done < end {
            shown.extend_from_slice(&self.held[done..end]);
            self.ends_in_mask = false;
        }
        self.covered = done.saturating_sub(end);
        self.held.drain(..end);
        shown
    }
}

/// The last part reaches back, so that it is never short enough to be found by chance.
fn parts(value: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let size = value.len().min(LONGEST_PATTERN);
    let starts = (0..value.len()).step_by(LONGEST_PATTERN).map(move |start| start.min(value.len() - size));
    starts.map(move |start| value[start..start + size].to_vec())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::job::testing::seeded;

    fn masker(values: &[&str]) -> Masker {
        Masker::new(&values.iter().map(|value| value.to_string()).collect()).unwrap()
    }

    fn short(bytes: Vec<u8>) -> String {
        String::from_utf8(bytes).unwrap().replace(MASK, "*")
    }

    #[test]
    fn only_what_could_become_a_value_waits() {
        let mut masker = masker(&["hunter2"]);
        assert_eq!(short(masker.feed(b"working...")), "working...");
        assert_eq!(short(masker.feed(b" hun")), " ");
        assert_eq!(short(masker.feed(b"ter2")), "*");
        assert_eq!(short(masker.feed(b" hunt\nhunt")), " hunt\n");
        assert_eq!(short(masker.flush()), "hunt");
    }

    #[test]
    fn a_long_value_is_masked_whole_while_little_of_it_is_held() {
        let value: String = (0..2_000).map(|number| format!("{number},")).collect();
        let (mut masker, mut shown) = (masker(&[&value]), Vec::new());
        for piece in format!("<{value}>").as_bytes().chunks(7) {
            shown.extend(masker.feed(piece));
            assert!(masker.held.len() < LONGEST_PATTERN);
        }
        assert_eq!(short(shown), "<*>");
    }

    proptest! {
        #![proptest_config(seeded(1024))]

        #[test]
        fn every_byte_of_every_occurrence_is_masked_however_the_output_is_cut(
            values in prop::collection::vec("[abc]{2,5}", 1..4),
            pieces in prop::collection::vec("[abc\n]{0,5}", 0..12),
        ) {
            let text = pieces.concat();
            let is_secret = |at: usize| {
                (0..=at).any(|start| values.iter().any(|value| text[start..].starts_with(value) && at < start + value.len()))
            };
            let mut expected: Vec<char> = text.char_indices().map(|(at, c)| if is_secret(at) { '*' } else { c }).collect();
            expected.dedup_by(|a, b| (*a, *b) == ('*', '*'));
            let mut masker = masker(&Vec::from_iter(values.iter().map(String::as_str)));
            let mut shown: Vec<u8> = pieces.iter().flat_map(|piece| masker.feed(piece.as_bytes())).collect();
            shown.extend(masker.flush());
            prop_assert_eq!(short(shown), String::from_iter(expected));
        }
    }
}
