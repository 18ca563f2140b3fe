//! Who may give which parameters.

use super::{PRIORITY_PARAM, RunOptions, WORKER_PARAM};
use crate::properties::Values;

/// Only an administrator of the site may give these: they take others' turns, or pose as Weir's own.
pub fn is_reserved(key: &str, value: &str) -> bool {
    // An empty worker takes a pin away, which is how a run leaves a worker that is gone.
    key == PRIORITY_PARAM
        || key == WORKER_PARAM && !value.trim().is_empty()
        || ["azkaban.flow", "azkaban.job"].iter().any(|prefix| key.starts_with(prefix))
}

impl RunOptions {
    /// The parameters of the flow and of its jobs that `earlier` does not have alike.
    pub fn params_beyond<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = (&'a String, &'a String)> {
        let of_jobs = self.job_params.iter().map(|(job, values)| (values, earlier.job_params.get(job)));
        std::iter::once((&self.params, Some(&earlier.params))).chain(of_jobs).flat_map(|(values, earlier)| {
            values.iter().filter(move |(key, value)| earlier.and_then(|earlier| earlier.get(*key)) != Some(value))
        })
    }

    /// Notes who stands behind these parameters, of which some may be carried over from `earlier`.
    pub fn note_giver(&mut self, earlier: &Self, has_write: bool) {
        let is_set = |key: &&String| {
            self.params.contains_key(*key) || self.job_params.values().any(|values| values.contains_key(*key))
        };
        let keys = earlier.unvouched.iter().filter(is_set).chain(self.params_beyond(earlier).map(|(key, _)| key));
        self.unvouched = keys.filter(|_| !has_write).cloned().collect();
    }

    /// Removes the reserved parameters, at every level.
    pub fn take_reserved(&mut self) -> Values {
        let levels = std::iter::once(&mut self.params).chain(self.job_params.values_mut());
        levels.flat_map(|values| values.extract_if(.., |key, value| is_reserved(key, value))).collect()
    }
}
