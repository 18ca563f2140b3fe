//! The caps on a job's `Xms` and `Xmx`.

use super::Finding;
use crate::job::memory_bytes;
use crate::limits::Limits;
use crate::project::diagnostic::{Quoted, Size};
use crate::project::layers::{Layers, is_unresolved};

pub(super) fn check<'a>(layers: Layers<'a>, limits: &Limits) -> Vec<Finding<'a>> {
    let check = |(key, most): (&str, u64)| {
        let (value, location) = layers.setting(key).filter(|(value, _)| !is_unresolved(value))?;
        let (fault, help) = match memory_bytes(value).ok() {
            Some(bytes) if bytes <= most => return None,
            Some(_) => {
                (format!("above the limit of {}", Size(most)), "lower it, or raise the setting `max-xms` or `max-xmx`")
            }
            None => ("not a size".to_owned(), "write a whole number and `k`, `m` or `g`, as in `512m`"),
        };
        Some(Finding::new(key, location, format!("sets `{key}` to {}, which is {fault}", Quoted(value)), help))
    };
    [("Xms", limits.max_xms_bytes), ("Xmx", limits.max_xmx_bytes)].into_iter().filter_map(check).collect()
}
