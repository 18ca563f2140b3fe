//! Bounds the size of each resolved value, and the work of resolving all of a job's values.

use crate::limits::Limits;

/// Many values that each fit the limit could still fill the memory, so together they get this many times the limit.
const VALUES_PER_JOB: usize = 16;

pub(super) struct Budget {
    value_bytes: usize,
    work_left: usize,
}

impl Budget {
    pub fn new(limits: &Limits) -> Self {
        let to_size = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX);
        let share = limits.value_bytes.max(Limits::default().value_bytes);
        Self { value_bytes: to_size(limits.value_bytes), work_left: to_size(share).saturating_mul(VALUES_PER_JOB) }
    }

    /// Refuses a value that would be this long.
    pub fn fits(&self, bytes: usize) -> Result<(), String> {
        if bytes <= self.value_bytes {
            return Ok(());
        }
        Err(format!("is longer than the limit of {} bytes; keep long text in a file", self.value_bytes))
    }

    /// Accounts for reading or writing this many bytes.
    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.work_left = self.work_left.checked_sub(bytes).ok_or(
            "takes the job past the limit on the work of resolving its properties; \
             look for values that repeat or nest each other many times",
        )?;
        Ok(())
    }
}
