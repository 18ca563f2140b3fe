use anyhow::Result;
use console::style;
use weir_shared::project::Preview;

use super::upload::Args;
use crate::display::{self, plain};

pub fn main(args: &Args) -> Result<()> {
    let (name, preview): (_, Preview) = args.send("plan")?;
    if args.json {
        return display::json(&preview);
    }
    for change in &preview.changes {
        let line = style(plain(&change.to_string()));
        display::line(match (&change.before, &change.after) {
            (None, _) => line.green(),
            (_, None) => line.red(),
            _ => line.yellow(),
        })?;
    }
    if preview.more > 0 {
        display::line(format_args!("and {} more", preview.more))?;
    }
    display::diagnostics(&[], &preview.warnings);
    let changes = display::count(preview.changes.len() + preview.more as usize, "change");
    let against =
        preview.against.map_or(format!("{name}, which has no version yet"), |live| format!("version {live} of {name}"));
    display::line(format_args!(
        "{changes} against {against}, with {}. Nothing was uploaded.",
        display::count(preview.warnings.len(), "warning")
    ))
}
