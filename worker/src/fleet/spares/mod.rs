//! Copies of recently used projects that are unpacked ahead, so that a run's directory takes only a rename.
//!
//! Each is a whole copy that no job has touched, in a folder that only the worker can enter, and serves one run.

mod stock;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use uuid::Uuid;
use weir_shared::project;

use self::stock::Stock;
pub use self::stock::{Chore, Recipe};
use super::sweep::{discard, entries};
use crate::runner::{RunDirectory, Runner, remove_tree};

/// Spares take at most this share of the room that the disk would have without them.
const SHARE_OF_FREE_DISK: u64 = 10;

pub struct Spares {
    folder: PathBuf,
    most_bytes: u64,
    stock: Mutex<Stock>,
    made: Condvar,
    changed: Notify,
}

impl Spares {
    /// Those of an earlier worker are never used, since a crash of the machine may have cut their files short.
    pub fn new(folder: PathBuf, most_bytes: u64) -> Self {
        let stock = Stock::new(entries(&folder).collect()).into();
        Self { folder, most_bytes, stock, made: Condvar::new(), changed: Notify::new() }
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes `directory` from a spare if there is one, and else from the archive. Blocks.
    pub fn fill(&self, runner: &Runner, directory: &RunDirectory, recipe: &Recipe) -> Result<(), String> {
        let mut stock = self.stock();
        if self.most_bytes == 0 || !stock.is_worthwhile(recipe) {
            drop(stock);
            return unpack(runner, directory, recipe);
        }
        if stock.claim(recipe) {
            stock = self.made.wait_while(stock, |stock| stock.is_claimed()).unwrap_or_else(PoisonError::into_inner);
        }
        let spare = stock.begin_fill(recipe, Instant::now());
        drop(stock);
        self.changed.notify_one();
        let is_placed = spare.is_some_and(|spare| move_or_discard(&spare, directory.root()));
        let filled = if is_placed { Ok(()) } else { unpack(runner, directory, recipe) };
        self.stock().end_fill(Instant::now());
        self.changed.notify_one();
        filled
    }

    /// Waits until there is something for [`Self::carry_out`]. `room` gives the bytes that may still be written.
    pub async fn next_chore(&self, room: impl Fn() -> u64) -> Chore {
        loop {
            let room = room();
            let next = {
                let mut stock = self.stock();
                let budget = self.most_bytes.min(room.saturating_add(stock.bytes()) / SHARE_OF_FREE_DISK);
                stock.next_chore(budget, Instant::now())
            };
            match next {
                Ok(chore) => return chore,
                Err(wait) => _ = tokio::time::timeout(wait.unwrap_or(Duration::MAX), self.changed.notified()).await,
            }
        }
    }

    /// Blocks.
    pub fn carry_out(&self, chore: Chore, runner: &Runner) {
        match chore {
            Chore::Discard(spare) => discard(&spare),
            Chore::Measure(recipe) => {
                let size = project::unpacked_size(&recipe.archive, &recipe.limits).ok();
                self.stock().measured(&recipe, size);
            }
            Chore::Make(recipe) => {
                let spare = runner.directory(self.folder.join(Uuid::new_v4().to_string()));
                let made =
                    unpack(runner, &spare, &recipe).inspect_err(|cause| tracing::debug!("no spare copy: {cause}"));
                self.stock().made(&recipe, made.ok().map(|()| spare.root().into()));
                self.made.notify_all();
            }
        }
    }
}

fn unpack(runner: &Runner, directory: &RunDirectory, recipe: &Recipe) -> Result<(), String> {
    runner.fill(directory, &recipe.archive, recipe.owner.as_ref(), &recipe.limits)
}

/// Says whether it moved.
fn move_or_discard(spare: &Path, root: &Path) -> bool {
    remove_tree(root).and_then(|()| fs::rename(spare, root)).inspect_err(|_| discard(spare)).is_ok()
}
