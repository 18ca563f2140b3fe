use std::path::PathBuf;

use anyhow::{Context, Result};
use ureq::http::Method;

use crate::client::Server;
use crate::display;

#[derive(clap::Args)]
pub struct Args {
    /// Under /api/v1, with its query
    path: String,
    /// The HTTP method
    #[arg(long, short = 'X', default_value = "GET", value_parser = |name: &str| name.to_uppercase().parse::<Method>())]
    method: Method,
    /// The JSON body. With -, it is read from standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    #[command(flatten)]
    server: Server,
}

pub fn main(Args { path, method, input, server }: Args) -> Result<()> {
    let read = |file: PathBuf| {
        let text = if file.as_os_str() == "-" {
            std::io::read_to_string(std::io::stdin())
        } else {
            std::fs::read_to_string(&file)
        };
        text.with_context(|| format!("cannot read {}", file.display()))
    };
    let path = path.trim_start_matches('/').trim_start_matches("api/v1/");
    let answer = server.client()?.raw(method, path, input.map(read).transpose()?)?;
    match serde_json::from_slice::<serde_json::Value>(&answer) {
        Ok(document) => display::json(&document),
        Err(_) => display::bytes(&answer),
    }
}
