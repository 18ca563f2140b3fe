//! The opt-in check that a job starts only when the machine has memory to spare for it.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::LogWriter;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const GIVE_UP_AFTER: Duration = Duration::from_secs(12 * 3600);

pub fn available_bytes() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

pub async fn wait_for(needed: u64, log: &mut LogWriter) -> Result<(), String> {
    let since = Instant::now();
    let mut has_said = false;
    while let Some(available) = available_bytes().filter(|&available| available < needed) {
        let shortage = format!("{} MiB of memory must be free, and only {} MiB is", needed >> 20, available >> 20);
        if since.elapsed() > GIVE_UP_AFTER {
            return Err(format!("gave up after 12 hours: {shortage}"));
        }
        if !std::mem::replace(&mut has_said, true) {
            log.note(&format!("waiting: {shortage}"));
        }
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}
