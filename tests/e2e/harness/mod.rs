//! What the tests share. Nothing here sleeps for a set time: it waits for a condition, and fails if that never holds.

pub mod ajax;
mod process;
mod project;
mod proxy;
mod receivers;
mod services;
mod site;
mod users;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use nix::sys::signal::Signal;
pub use serde_json::{Value, json};

pub use self::process::{Daemon, Done, Finish, is_alive, weir};
pub use self::project::Project;
pub use self::proxy::Proxy;
pub use self::receivers::Receiver;
pub use self::services::Service;
pub use self::site::{PASSWORD, Site, request};

const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10).max(began.elapsed() / 50));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// A temporary folder that jobs can use too, whichever account they have.
pub fn scratch() -> tempfile::TempDir {
    let folder = tempfile::TempDir::with_prefix_in("weir-test-", "/tmp").unwrap();
    std::fs::set_permissions(folder.path(), Permissions::from_mode(0o777)).unwrap();
    folder
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The programs of a package that `scripts/install-python-tools` installs.
pub fn python_tools(package: &str) -> PathBuf {
    [&std::env::var("TEST_PYTHON_TOOLS").expect("run the tests with scripts/test"), package, "bin"].iter().collect()
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "expected {wanted:?} in:\n{text}");
}
