//! Decides which spares to make and which to give up, with no I/O and no clock.
//!
//! A run that takes a spare has it replaced, and one that finds none adds one. So a version's stock grows to the
//! number of its runs that start together.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use weir_shared::limits::Limits;

use crate::account::Account;

const MOST_OF_A_VERSION: usize = 16;
/// A smaller project unpacks in a millisecond or two. An entry counts as a block of 4 KiB beside its content.
const SMALLEST_BYTES: u64 = 128 << 10;
/// Long enough for a daily schedule.
const KEEP_UNUSED: Duration = Duration::from_secs(26 * 3600);
/// Replacements wait for this long after a run has got its directory, and leave the processors to the jobs' start.
const PAUSE: Duration = Duration::from_millis(50);
/// The budget follows the free disk, which jobs can use up.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// All that decides what a new run's directory holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    /// Named after its content.
    pub archive: PathBuf,
    pub owner: Option<Account>,
    pub limits: Limits,
}

type Key = (PathBuf, Option<u32>);

impl Recipe {
    fn key(&self) -> Key {
        (self.archive.clone(), self.owner.as_ref().map(|owner| owner.uid))
    }
}

#[derive(Debug, PartialEq)]
pub enum Chore {
    Measure(Recipe),
    Make(Recipe),
    Discard(PathBuf),
}

struct Shelf {
    recipe: Recipe,
    /// Of one copy, once it is measured.
    bytes: Option<u64>,
    wanted: usize,
    ready: Vec<PathBuf>,
    /// Its first spare does not wait for a pause: it is made beside the first run's own copy, in time for a second run.
    is_new: bool,
    used_at: Instant,
}

/// One chore is under way at a time.
#[derive(Default)]
pub struct Stock {
    shelves: HashMap<Key, Shelf>,
    rubbish: Vec<PathBuf>,
    /// The spare that is being made, and whether a run waits for it.
    making: Option<(Key, bool)>,
    /// How many runs are getting their directories, and when the last one had.
    filling: usize,
    filled_at: Option<Instant>,
}

impl Stock {
    pub fn new(rubbish: Vec<PathBuf>) -> Self {
        Self { rubbish, ..Self::default() }
    }

    pub fn bytes(&self) -> u64 {
        self.shelves.values().map(|shelf| shelf.bytes.unwrap_or(0) * shelf.ready.len() as u64).sum()
    }

    pub fn is_worthwhile(&self, recipe: &Recipe) -> bool {
        self.shelves.get(&recipe.key()).and_then(|shelf| shelf.bytes).is_none_or(|bytes| bytes >= SMALLEST_BYTES)
    }

    /// Whether a run should wait for the spare that is being made, which has a head start on any copy of its own.
    pub fn claim(&mut self, recipe: &Recipe) -> bool {
        let key = recipe.key();
        let is_out = self.shelves.get(&key).is_some_and(|shelf| shelf.ready.is_empty());
        let making = self.making.as_mut().filter(|(making, _)| is_out && *making == key);
        making.is_some_and(|(_, is_claimed)| !std::mem::replace(is_claimed, true))
    }

    pub fn is_claimed(&self) -> bool {
        matches!(self.making, Some((_, true)))
    }

    /// The run's spare, if there is one.
    pub fn begin_fill(&mut self, recipe: &Recipe, now: Instant) -> Option<PathBuf> {
        let new =
            || Shelf { recipe: recipe.clone(), bytes: None, wanted: 0, ready: Vec::new(), is_new: true, used_at: now };
        let shelf = self.shelves.entry(recipe.key()).or_insert_with(new);
        (shelf.used_at, shelf.recipe.limits) = (now, recipe.limits);
        if shelf.ready.is_empty() {
            shelf.wanted = MOST_OF_A_VERSION.min(shelf.wanted + 1);
        }
        self.filling += 1;
        shelf.ready.pop()
    }

    pub fn end_fill(&mut self, now: Instant) {
        (self.filling, self.filled_at) = (self.filling - 1, Some(now));
    }

    pub fn measured(&mut self, recipe: &Recipe, bytes: Option<u64>) {
        match self.shelves.get_mut(&recipe.key()) {
            Some(shelf) if bytes.is_some() => shelf.bytes = bytes,
            _ => drop(self.shelves.remove(&recipe.key())),
        }
    }

    /// After a failure, no more are tried until a run finds none.
    pub fn made(&mut self, recipe: &Recipe, spare: Option<PathBuf>) {
        self.making = None;
        match (self.shelves.get_mut(&recipe.key()), spare) {
            (Some(shelf), Some(spare)) => shelf.ready.push(spare),
            (Some(shelf), None) => shelf.wanted = shelf.ready.len(),
            (None, spare) => self.rubbish.extend(spare),
        }
    }

    /// Or how long to wait before asking again, if nothing else happens.
    pub fn next_chore(&mut self, budget: u64, now: Instant) -> Result<Chore, Option<Duration>> {
        let unused = self.shelves.extract_if(|_, shelf| now - shelf.used_at > KEEP_UNUSED);
        self.rubbish.extend(unused.flat_map(|(_, shelf)| shelf.ready));
        if let Some(shelf) = self.shelves.values().find(|shelf| shelf.bytes.is_none()) {
            return Ok(Chore::Measure(shelf.recipe.clone()));
        }
        let mut shares = share_out(self.shelves.values_mut(), budget);
        for (shelf, share) in &mut shares {
            self.rubbish.extend(shelf.ready.drain(shelf.ready.len().min(*share)..));
        }
        if let Some(spare) = self.rubbish.pop() {
            return Ok(Chore::Discard(spare));
        }
        let pause = self.filled_at.map_or(Duration::ZERO, |at| PAUSE.saturating_sub(now - at));
        let is_quiet = self.filling == 0 && pause.is_zero();
        let look_again = (!shares.is_empty()).then_some(LOOK_EVERY);
        let short = shares.into_iter().filter(|(shelf, share)| shelf.ready.len() < *share);
        match short.map(|(shelf, _)| shelf).min_by_key(|shelf| (!shelf.is_new, shelf.ready.len())) {
            Some(shelf) if shelf.is_new || is_quiet => {
                (shelf.is_new, self.making) = (false, Some((shelf.recipe.key(), false)));
                Ok(Chore::Make(shelf.recipe.clone()))
            }
            Some(_) if self.filling == 0 => Err(Some(pause)),
            _ => Err(look_again),
        }
    }
}

/// How many spares each may have. All get a first before any gets a second, and the last used go first.
fn share_out<'a>(shelves: impl Iterator<Item = &'a mut Shelf>, mut budget: u64) -> Vec<(&'a mut Shelf, usize)> {
    let worthwhile = shelves.filter(|shelf| shelf.bytes >= Some(SMALLEST_BYTES));
    let mut shares: Vec<_> = worthwhile.map(|shelf| (shelf, 0)).collect();
    shares.sort_unstable_by_key(|(shelf, _)| Reverse(shelf.used_at));
    for round in 0..MOST_OF_A_VERSION {
        for (shelf, share) in shares.iter_mut().filter(|(shelf, _)| shelf.wanted > round) {
            if let Some(left) = shelf.bytes.and_then(|bytes| budget.checked_sub(bytes)) {
                (budget, *share) = (left, *share + 1);
            }
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// An archive's name is its size in KiB.
    fn recipe(kib: u64) -> Recipe {
        Recipe { archive: kib.to_string().into(), owner: None, limits: Limits::default() }
    }

    struct Worker {
        stock: Stock,
        now: Instant,
        budget: u64,
    }

    impl Worker {
        fn with(budget: u64) -> Self {
            Self { stock: Stock::default(), now: Instant::now(), budget }
        }

        /// Starts runs together, does all the chores that follow, and says how many of the runs found a spare.
        fn burst(&mut self, recipe: &Recipe, runs: usize) -> usize {
            let served = (0..runs).filter_map(|_| self.stock.begin_fill(recipe, self.now)).count();
            (0..runs).for_each(|_| self.stock.end_fill(self.now));
            self.pass(PAUSE);
            served
        }

        /// Says how many spares were discarded.
        fn pass(&mut self, time: Duration) -> usize {
            self.now += time;
            let mut discarded = 0;
            while let Ok(chore) = self.stock.next_chore(self.budget, self.now) {
                match chore {
                    Chore::Measure(recipe) => {
                        let kib: u64 = recipe.archive.to_str().unwrap().parse().unwrap();
                        self.stock.measured(&recipe, Some(kib << 10));
                    }
                    Chore::Make(recipe) => self.stock.made(&recipe, Some("spare".into())),
                    Chore::Discard(_) => discarded += 1,
                }
                assert!(self.stock.bytes() <= self.budget);
            }
            discarded
        }
    }

    #[test]
    fn the_stock_grows_to_the_largest_burst_and_no_further() {
        let mut worker = Worker::with(100 * MIB);
        assert_eq!([5, 5, 1, 7, 7, 30, 30].map(|runs| worker.burst(&recipe(1024), runs)), [0, 5, 1, 5, 7, 7, 16]);
        assert_eq!(worker.stock.bytes(), 16 * MIB);
    }

    #[test]
    fn a_tiny_project_and_one_over_the_budget_get_none() {
        let mut worker = Worker::with(MIB);
        assert_eq!([100, 100, 2048, 2048].map(|kib| worker.burst(&recipe(kib), 1)), [0; 4]);
        assert!(!worker.stock.is_worthwhile(&recipe(100)));
    }

    #[test]
    fn a_spare_serves_only_the_account_that_it_was_made_for() {
        let mut worker = Worker::with(100 * MIB);
        let owner = Some(Account { name: "etl".into(), uid: 7, gid: 7, home: "/".into() });
        let (own, other) = (recipe(1024), Recipe { owner, ..recipe(1024) });
        assert_eq!([&own, &other, &other].map(|recipe| worker.burst(recipe, 1)), [0, 0, 1]);
    }

    #[test]
    fn a_busy_version_leaves_room_for_others_and_the_least_lately_used_goes_first() {
        let mut worker = Worker::with(4 * MIB);
        assert_eq!(
            [(1000, 1), (1001, 9), (1000, 1), (1001, 9)].map(|(kib, runs)| worker.burst(&recipe(kib), runs)),
            [0, 0, 1, 3]
        );
        worker.budget = MIB;
        assert_eq!((worker.pass(LOOK_EVERY), worker.stock.bytes()), (3, 1001 << 10));
        assert_eq!((worker.pass(KEEP_UNUSED), worker.stock.bytes()), (1, 0));
    }

    #[test]
    fn only_a_first_spare_is_made_while_runs_start_and_one_run_may_wait_for_it() {
        let (mut stock, now, recipe) = (Stock::default(), Instant::now(), recipe(1024));
        stock.begin_fill(&recipe, now);
        stock.measured(&recipe, Some(MIB));
        assert_eq!(stock.next_chore(9 * MIB, now), Ok(Chore::Make(recipe.clone())));
        assert_eq!([stock.claim(&recipe), stock.claim(&recipe), stock.is_claimed()], [true, false, true]);
        stock.made(&recipe, Some("spare".into()));
        assert_eq!((stock.is_claimed(), stock.begin_fill(&recipe, now)), (false, Some("spare".into())));
        assert_eq!(stock.next_chore(9 * MIB, now), Err(Some(LOOK_EVERY)));
        (0..2).for_each(|_| stock.end_fill(now));
        assert_eq!(stock.next_chore(9 * MIB, now), Err(Some(PAUSE)));
        assert_eq!(stock.next_chore(9 * MIB, now + PAUSE), Ok(Chore::Make(recipe.clone())));
        stock.made(&recipe, None);
        assert_eq!(stock.next_chore(9 * MIB, now + PAUSE), Err(Some(LOOK_EVERY)));
    }
}
