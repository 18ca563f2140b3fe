use anyhow::Result;
use ureq::http::Method;
use weir_shared::api::Queue;

use crate::client::Remote;
use crate::display;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show whether the queue is held
    Show,
    /// Go on accepting runs, and let none begin. Those that have begun go on
    Hold,
    /// Let runs begin again
    Release,
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let queue: Queue = match command {
        Command::Show => client.get("queue")?,
        Command::Hold => client.send(Method::PUT, "queue", &Queue { is_held: true })?,
        Command::Release => client.send(Method::PUT, "queue", &Queue { is_held: false })?,
    };
    remote.show(&queue, |queue| {
        display::line(if queue.is_held { "The queue is held: no run begins" } else { "The queue is open" })
    })
}
