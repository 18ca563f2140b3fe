//! Exit codes: 0 for success, 1 when the project is invalid or the run did not succeed, 2 for all else.

use std::io::ErrorKind;
use std::process::ExitCode;

use crate::client::Refused;
use crate::display;

/// The command worked, and has already shown its bad news.
#[derive(Debug, thiserror::Error)]
#[error("unsuccessful")]
pub struct Unsuccessful;

pub fn unless(is_success: bool) -> anyhow::Result<()> {
    if is_success { Ok(()) } else { Err(Unsuccessful.into()) }
}

pub fn conclude(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    if error.is::<Unsuccessful>() {
        return ExitCode::from(1);
    }
    // Whoever read the output has seen enough, as with `weir logs 7 | head`.
    if error.downcast_ref::<display::OutputError>().is_some_and(|error| error.0.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::from(141);
    }
    display::error(format_args!("{error:#}"));
    ExitCode::from(if error.downcast_ref::<Refused>().is_some_and(Refused::is_about_the_work) { 1 } else { 2 })
}
