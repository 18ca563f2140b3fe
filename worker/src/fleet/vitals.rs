//! Reads what a heartbeat says about the machine.

use weir_shared::message::Machine;

use super::directories::Directories;
use super::session::Vitals;
use crate::runner::memory;

pub fn read(directories: &Directories) -> Vitals {
    let machine = Machine {
        free_memory: memory::available_bytes().unwrap_or(0),
        load: load_per_core().unwrap_or(0.0),
        free_disk: directories.free_disk().unwrap_or(0),
        is_disk_full: directories.is_disk_full(),
    };
    Vitals { machine, directories: directories.names(), gone: directories.lately_gone() }
}

fn load_per_core() -> Option<f32> {
    let load: f32 = std::fs::read_to_string("/proc/loadavg").ok()?.split(' ').next()?.parse().ok()?;
    Some(load / std::thread::available_parallelism().ok()?.get() as f32)
}
