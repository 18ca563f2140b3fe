//! Starts one command, in a process group of its own, with its output on a pipe.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, PipeReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{AccessFlags, Pid, access};

use super::GuardianMark;
use super::protocol::Spawn;

pub fn start(spawn: &Spawn, mark: GuardianMark) -> Result<(Pid, PipeReader), String> {
    let Some((name, arguments)) = spawn.argv.split_first() else { return Err("the command is empty".into()) };
    let program = on_own_path(name, spawn).unwrap_or_else(|| name.into());
    let run = |command: &mut Command| -> io::Result<(Pid, PipeReader)> {
        let (output, input) = io::pipe()?;
        fcntl(&output, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        command.args(arguments).envs(spawn.env.iter().map(|(key, value)| (key, value)));
        mark.put_on(command, spawn.job);
        command.current_dir(&spawn.directory).process_group(0);
        let child = command.stdin(Stdio::null()).stderr(input.try_clone()?).stdout(input).spawn()?;
        Ok((Pid::from_raw(child.id() as i32), output))
    };
    let mut started = run(Command::new(&program).arg0(name));
    if started.as_ref().is_err_and(|error| error.raw_os_error() == Some(Errno::ENOEXEC as i32)) {
        // A script with no `#!` line goes to the shell, as it does under Java.
        started = run(Command::new("/bin/sh").args([OsStr::new("-c"), OsStr::new(r#""$0" "$@""#), program.as_ref()]));
    }
    started.map_err(|error| explain(&error, name, &spawn.directory))
}

/// Azkaban looks a program up on the server's PATH even when the job sets its own, so that one comes first.
fn on_own_path(name: &str, spawn: &Spawn) -> Option<PathBuf> {
    if name.contains('/') || !spawn.env.iter().any(|(key, _)| key == "PATH") {
        return None;
    }
    let folders = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(name));
    candidates.find(|path| path.is_file() && access(path, AccessFlags::X_OK).is_ok())
}

fn explain(error: &io::Error, name: &str, directory: &Path) -> String {
    let is_there = directory.join(name).is_file();
    let cause = match error.kind() {
        _ if access(directory, AccessFlags::X_OK).is_err() => {
            format!("the job's account cannot enter {}, or it does not exist", directory.display())
        }
        ErrorKind::NotFound if is_there && name.contains('/') => {
            "the interpreter on its `#!` line does not exist, or that line ends in a Windows line break".into()
        }
        ErrorKind::NotFound if is_there => format!("it is not on PATH; write `./{name}` for the project's file"),
        ErrorKind::NotFound if name.contains('/') => "there is no such file".into(),
        ErrorKind::NotFound => "there is no such program on PATH".into(),
        ErrorKind::PermissionDenied if is_there => {
            format!("it is not executable; set its execute bit, or name its interpreter, as in `sh {name}`")
        }
        // Searching PATH gives this when any folder on it is closed to the account.
        ErrorKind::PermissionDenied if !name.contains('/') => {
            "there is no such program on PATH that the job's account may run".into()
        }
        _ => error.to_string(),
    };
    format!("cannot start `{name}`: {cause}")
}
