//! A Postgres or RabbitMQ of a test's own, for it to crash.

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

use tempfile::TempDir;

use super::{Daemon, Finish, Signal, in_repository, scratch, site, wait_until};

pub struct Service {
    daemon: Option<Daemon>,
    kind: &'static str,
    ports: [u16; 3],
    pub url: String,
    folder: TempDir,
}

/// Below the range of outgoing connections, so that none takes it while its service is down.
fn free_port() -> u16 {
    static TRIED: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 8_000) as u16;
    let mut ports = std::iter::repeat_with(|| first + TRIED.fetch_add(1, Ordering::Relaxed));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

impl Service {
    pub fn postgres() -> Self {
        Self::new("postgres", "postgres://postgres@127.0.0.1:PORT/postgres")
    }

    /// It gives a consumer one second to acknowledge a message.
    pub fn rabbitmq() -> Self {
        Self::new("rabbitmq", "amqp://guest:guest@127.0.0.1:PORT/%2f")
    }

    fn new(kind: &'static str, url: &str) -> Self {
        let (ports, folder) = ([(); 3].map(|()| free_port()), scratch());
        std::fs::write(
            folder.path().join("advanced.config"),
            "[{rabbit, [{consumer_timeout, 1000}, {channel_tick_interval, 200}]}].",
        )
        .unwrap();
        let mut service = Self { daemon: None, kind, ports, url: url.replace("PORT", &ports[0].to_string()), folder };
        service.start();
        service
    }

    fn script(&self, kind: &str) -> Command {
        let mut command = Command::new(in_repository("scripts/service"));
        command.arg(kind).arg(self.folder.path());
        command
    }

    pub fn start(&mut self) {
        let mut daemon = Daemon::start(self.script(self.kind).args(self.ports.map(|port| port.to_string())));
        daemon.last_signal = Signal::SIGTERM;
        wait_until(self.kind, || {
            assert!(daemon.is_running(), "{} did not start: {}", self.kind, daemon.out());
            match self.kind {
                "postgres" => site::sql(&self.url, "SELECT 1").is_ok(),
                _ => TcpStream::connect(("127.0.0.1", self.ports[0])).is_ok(),
            }
        });
        self.daemon = Some(daemon);
    }

    /// SIGKILL for RabbitMQ, and an immediate shutdown for Postgres.
    pub fn crash(&mut self) {
        self.daemon = None;
        wait_until("the port to close", || TcpStream::connect(("127.0.0.1", self.ports[0])).is_err());
    }

    pub fn wipe(&self) {
        std::fs::remove_dir_all(self.folder.path().join("data")).unwrap();
    }

    pub fn set_memory_alarm(&self, is_raised: bool) {
        let watermark = if is_raised { "0" } else { "0.4" };
        self.script("rabbitmqctl")
            .args([&self.ports[2].to_string(), "set_vm_memory_high_watermark", watermark])
            .done()
            .exits(0);
    }
}
