//! Bounds the memory and time that loading one project can take, whatever its files hold.
//!
//! What is written once and used many times, through an alias or a shared property, is charged at each use.

use std::cell::Cell;

use super::diagnostic::{Diagnostic, Size};

/// Room for 200,000 jobs with about ten properties each.
const MAX_VALUES: usize = 6_000_000;
const MAX_BYTES: usize = 128 << 20;
/// A few seconds' work. A step is roughly a visit to one edge of the graph or one byte of a value.
const MAX_STEPS: usize = 1_000_000_000;

#[derive(Default)]
pub(super) struct Budget {
    values: Cell<usize>,
    bytes: Cell<usize>,
    steps: Cell<usize>,
}

impl Budget {
    /// Charges for values that stay in memory, and for their text.
    pub fn hold(&self, values: usize, bytes: usize) {
        self.values.update(|held| held.saturating_add(values));
        self.bytes.update(|held| held.saturating_add(bytes));
    }

    pub fn work(&self, steps: usize) {
        self.steps.update(|done| done.saturating_add(steps));
    }

    pub fn is_spent(&self) -> bool {
        self.check("").is_err()
    }

    /// Fails, blaming `file`, once more has been charged than a project may have.
    pub fn check(&self, file: &str) -> Result<(), Diagnostic> {
        let excess = if self.values.get() > MAX_VALUES {
            format!("hold more than {MAX_VALUES} values, counting each use of an alias or a shared list")
        } else if self.bytes.get() > MAX_BYTES {
            format!("hold more than {}, counting each use of an alias or a shared list", Size(MAX_BYTES as u64))
        } else if self.steps.get() > MAX_STEPS {
            "take too long to check".to_owned()
        } else {
            return Ok(());
        };
        let help = "split the project, or move bulk data into files that its jobs read";
        Err(Diagnostic::of(file, format!("the project's definitions {excess}"), help))
    }
}
