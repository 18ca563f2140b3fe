use std::io::IsTerminal;

use anyhow::Result;
use console::Term;
use weir_shared::api::{DIRECTORY_GONE, Problem, RerunOptions};
use weir_shared::ids::RunId;

use super::follow::AfterStart;
use crate::client::{Refused, Server};
use crate::options::{DoneByHand, key_value};

#[derive(clap::Args)]
#[command(
    after_help = "The new run keeps the parameters, the logical time, the outputs of what succeeded, and the directory."
)]
pub struct Args {
    run: RunId,
    /// Use the project's live version, and not the one that the run had
    #[arg(long)]
    newest: bool,
    /// Set or replace a flow parameter
    #[arg(long = "param", short = 'p', value_name = "KEY=VALUE", value_parser = key_value)]
    params: Vec<(String, String)>,
    /// Go on in a new copy of the project, without the files that earlier jobs wrote
    #[arg(long)]
    fresh_directory: bool,
    #[command(flatten)]
    done: DoneByHand,
    #[command(flatten)]
    after: AfterStart,
    #[command(flatten)]
    server: Server,
}

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let path = format!("runs/{}/rerun", args.run);
    let options = RerunOptions {
        newest: args.newest,
        fresh_directory: args.fresh_directory,
        done: args.done.notes(),
        params: args.params.into_iter().collect(),
    };
    let accepted = client.post(&path, &options).or_else(|error| match error.downcast_ref::<Refused>() {
        Some(Refused(problem)) if problem.code.as_deref() == Some(DIRECTORY_GONE) => {
            if agrees(&format!("{}. Go on without them?", problem.detail))? {
                return client.post(&path, &RerunOptions { fresh_directory: true, ..options });
            }
            let detail = format!("{}; --fresh-directory goes on without them", problem.detail);
            Err(Refused(Problem { detail, ..problem.clone() }).into())
        }
        _ => Err(error),
    })?;
    args.after.carry_out(client, &accepted)
}

/// With nobody to ask, the answer is no.
fn agrees(question: &str) -> Result<bool> {
    if !std::io::stdin().is_terminal() || !Term::stderr().is_term() {
        return Ok(false);
    }
    Term::stderr().write_str(&format!("{question} [y/N] "))?;
    Ok(matches!(Term::stderr().read_line()?.trim(), "y" | "Y" | "yes"))
}
