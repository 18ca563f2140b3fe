//! Removes a tree that a job has had the run of.
//!
//! The standard library's removal recurses as deep as the tree goes, so a deep enough one overflows its stack.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, chmodat, fstat, openat, renameat, unlinkat};
use rustix::io::Errno;
use uuid::Uuid;

/// A folder deeper than this is moved to the top, and removed in a later pass.
const DEEPEST: usize = 24;

/// Does nothing if it does not exist. Follows no link, enters no other file system, and ignores read-only modes.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    let top = match open(CWD, &CString::new(root.as_os_str().as_encoded_bytes())?) {
        Err(Errno::NOENT) => return Ok(()),
        other => other?,
    };
    let mut removal = Removal { top: top.as_fd(), device: fstat(&top)?.st_dev as _, has_moved: true, failure: None };
    while std::mem::take(&mut removal.has_moved) {
        removal.empty(top.as_fd(), 0)?;
    }
    removal.failure.map_or_else(|| std::fs::remove_dir(root), |error| Err(error.into()))
}

fn open(parent: BorrowedFd<'_>, name: &CStr) -> Result<OwnedFd, Errno> {
    // Root needs no modes changed, and must not risk doing so through a link.
    if !rustix::process::geteuid().is_root() {
        let _ = chmodat(parent, name, Mode::RWXU, AtFlags::empty());
    }
    openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

struct Removal<'a> {
    top: BorrowedFd<'a>,
    device: u64,
    has_moved: bool,
    /// The first. One file that cannot go does not save the rest.
    failure: Option<Errno>,
}

impl Removal<'_> {
    fn empty(&mut self, folder: BorrowedFd<'_>, depth: usize) -> Result<(), Errno> {
        for entry in Dir::read_from(folder)? {
            let entry = entry?;
            if entry.file_name() != c"." && entry.file_name() != c".." {
                let failure =
                    self.remove(folder, entry.file_name(), depth).err().filter(|&error| error != Errno::NOENT);
                self.failure = self.failure.or(failure);
            }
        }
        Ok(())
    }

    fn remove(&mut self, folder: BorrowedFd<'_>, name: &CStr, depth: usize) -> Result<(), Errno> {
        match unlinkat(folder, name, AtFlags::empty()) {
            Err(Errno::ISDIR) => {}
            other => return other,
        }
        let inner = open(folder, name)?;
        if fstat(&inner)?.st_dev as u64 != self.device {
            return Err(Errno::BUSY);
        }
        if depth == DEEPEST {
            renameat(folder, name, self.top, Uuid::new_v4().to_string())?;
            self.has_moved = true;
            return Ok(());
        }
        self.empty(inner.as_fd(), depth + 1)?;
        unlinkat(folder, name, AtFlags::REMOVEDIR)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_of_any_depth_goes_and_what_its_links_point_to_stays() {
        let scratch = tempfile::tempdir().unwrap();
        let (root, outside) = (scratch.path().join("root"), scratch.path().join("outside"));
        std::fs::create_dir_all(outside.join("kept")).unwrap();
        std::fs::create_dir(&root).unwrap();
        std::os::unix::fs::symlink(&outside, root.join("link")).unwrap();
        let mut folder = OwnedFd::from(std::fs::File::open(&root).unwrap());
        for _ in 0..20_000 {
            rustix::fs::mkdirat(&folder, "d", Mode::RWXU).unwrap();
            let inner = open(folder.as_fd(), c"d").unwrap();
            rustix::fs::fchmod(std::mem::replace(&mut folder, inner), Mode::RUSR | Mode::XUSR).unwrap();
        }
        drop(folder);
        remove_tree(&root).unwrap();
        assert!(!root.exists() && outside.join("kept").exists());
        remove_tree(&root).unwrap();
    }
}
