//! Slows the guessing of passwords. Only the address that guesses is slowed, so nobody can lock another out from afar.

use std::time::Duration;

const FREE_TRIES: u32 = 5;
const FREE_NAMES: u32 = 30;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The recent wrong passwords from one address.
#[derive(Clone, Copy, Debug, Default)]
pub struct Failures {
    /// For the name that is being tried, and the time since the last of them.
    pub of_name: (u32, Duration),
    /// How many names they were for, and the time since the last. One client with a stale password counts once.
    pub names: (u32, Duration),
}

impl Failures {
    /// How long until a password may be tried again.
    pub fn pause(self) -> Duration {
        let left = |(count, since): (u32, Duration), free: u32| match count.checked_sub(free) {
            Some(extra) => Duration::from_secs(2 << extra.min(10)).min(LONGEST_PAUSE).saturating_sub(since),
            None => Duration::ZERO,
        };
        left(self.of_name, FREE_TRIES).max(left(self.names, FREE_NAMES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_after_five_failures_up_to_a_minute() {
        let pause = |count, since| {
            let since = Duration::from_secs(since);
            Failures { of_name: (count, since), names: (1, since) }.pause().as_secs()
        };
        assert_eq!([4, 5, 6, 7, 10, u32::MAX].map(|count| pause(count, 0)), [0, 2, 4, 8, 60, 60]);
        assert_eq!([3, 8, 9].map(|since| pause(7, since)), [5, 0, 0]);
    }

    #[test]
    fn trying_many_names_is_slowed_too() {
        let pause = |names| Failures { names: (names, Duration::ZERO), ..Failures::default() }.pause().as_secs();
        assert_eq!([29, 30, 40].map(pause), [0, 2, 60]);
    }
}
