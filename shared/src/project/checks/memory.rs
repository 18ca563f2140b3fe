//! The caps on a job's `Xms` and `Xmx`.

use super::Finding;
use crate::limits::Limits;
use crate::project::diagnostic::{Quoted, Size};
use crate::project::layers::{Layers, is_unresolved};

pub(super) fn check<'a>(layers: Layers<'a>, limits: &Limits) -> Vec<Finding<'a>> {
    let check = |(key, most): (&str, u64)| {
        let (value, location) = layers.setting(key).filter(|(value, _)| !is_unresolved(value))?;
        let (fault, help) = match bytes(value) {
            Some(bytes) if bytes <= most => return None,
            Some(_) => (format!("above the limit of {}", Size(most)), "lower it, or raise the limit"),
            None => ("not a size".to_owned(), "write a whole number and `k`, `m` or `g`, as in `512m`"),
        };
        Some(Finding::new(key, location, format!("sets `{key}` to {}, which is {fault}", Quoted(value)), help))
    };
    [("Xms", limits.max_xms_bytes), ("Xmx", limits.max_xmx_bytes)].into_iter().filter_map(check).collect()
}

fn bytes(size: &str) -> Option<u64> {
    let units = [(['k', 'K'], 1 << 10), (['m', 'M'], 1 << 20), (['g', 'G'], 1 << 30)];
    let with_unit = units.into_iter().find_map(|(letters, unit)| Some((size.strip_suffix(letters)?, unit)));
    let (digits, unit) = with_unit.unwrap_or((size, 1));
    Some(digits.parse::<u64>().ok()?.saturating_mul(unit))
}
