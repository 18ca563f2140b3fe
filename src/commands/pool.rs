use anyhow::Result;
use ureq::http::Method;
use weir_shared::run::{PoolSize, PoolView};

use crate::client::{Remote, escape};
use crate::display;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the pools, with how much of each is in use
    List,
    /// Add a pool, or change its size. With 0, none of its jobs starts
    Set { name: String, size: u32 },
    /// Remove a pool. Runs that name it can no longer be started
    Remove { name: String },
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let path = |name: &str| format!("pools/{}", escape(name));
    match command {
        Command::List => remote.show(&client.get("pools")?, |pools: &Vec<PoolView>| {
            let row = |pool: &PoolView| {
                [pool.name.clone(), pool.used.map_or("?".into(), |used| used.to_string()), pool.size.to_string()]
            };
            display::table(["POOL", "IN USE", "SIZE"], pools.iter().map(row))
        }),
        Command::Set { name, size } => remote.done(
            client.send(Method::PUT, &path(&name), &PoolSize { size })?,
            format_args!("The pool {name} has the size {size}"),
        ),
        Command::Remove { name } => {
            remote.done(client.send(Method::DELETE, &path(&name), &())?, format_args!("Removed the pool {name}"))
        }
    }
}
