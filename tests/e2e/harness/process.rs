//! Running the binary: to its end, or in the background.

use std::fs::File;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::{Value, assert_has, wait_for};

/// With none of the caller's settings or logins.
pub fn weir(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("WEIR_")) {
        command.env_remove(name);
    }
    command.args(arguments).env("XDG_CONFIG_HOME", "/nonexistent").env("TZ", "UTC").stdin(Stdio::null());
    command
}

pub struct Done {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub trait Finish {
    fn done(&mut self) -> Done;
    fn done_with_input(&mut self, input: &str) -> Done;
}

impl Finish for Command {
    fn done(&mut self) -> Done {
        Daemon::start(self).wait()
    }

    fn done_with_input(&mut self, input: &str) -> Done {
        let mut running = Daemon::start(self.stdin(Stdio::piped()));
        running.type_line(input);
        running.wait()
    }
}

impl Done {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert_has(&self.out, text);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert_has(&self.err, text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.out, self.err))
    }
}

/// Killed when dropped. If the test has failed, what it logged is shown.
pub struct Daemon {
    child: Child,
    name: String,
    out: NamedTempFile,
    err: NamedTempFile,
    /// What it is killed with.
    pub last_signal: Signal,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let (out, err) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let appending = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        let child = command.stdout(appending(&out)).stderr(appending(&err)).spawn().unwrap();
        let name = command.get_args().next().unwrap_or_default().to_string_lossy().into();
        Self { child, name, out, err, last_signal: Signal::SIGKILL }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid()), signal).unwrap();
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn out(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.out).unwrap()).into()
    }

    pub fn err(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.err).unwrap()).into()
    }

    /// Waits until it has written `text` on either stream, and returns the rest of that line.
    #[track_caller]
    pub fn heard(&mut self, text: &str) -> String {
        wait_for(text, || {
            let has_ended = !self.is_running();
            let said = self.out() + &self.err();
            let rest =
                said.split_once(text).and_then(|(_, rest)| rest.split_once('\n')).map(|(rest, _)| rest.to_owned());
            assert!(rest.is_some() || !has_ended, "it ended without saying {text:?}");
            rest
        })
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn wait(mut self) -> Done {
        let status = wait_for("a process to end", || self.child.try_wait().unwrap());
        let done = Done { code: status.code(), out: self.out(), err: self.err() };
        assert!(!done.err.contains("panicked"), "{}", done.err);
        done
    }

    #[track_caller]
    pub fn stop(self, signal: Signal) -> Done {
        self.signal(signal);
        self.wait()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if self.is_running() {
            self.signal(self.last_signal);
            let _ = self.child.wait();
        }
        if std::thread::panicking() {
            eprintln!("--- {} {}\n{}", self.name, self.pid(), self.err());
        }
    }
}

/// A zombie does no more work, so it does not count.
pub fn is_alive(pid: i32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
