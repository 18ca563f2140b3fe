//! The examples in each command's help. They stand in one file, so that a test can parse them all.

use clap::Command;

const EXAMPLES: &str = include_str!("examples.txt");

/// Each subcommand gets the examples that start with its name.
pub fn with_examples(command: Command) -> Command {
    let name = command.get_name().to_owned();
    command.mut_subcommands(|subcommand| add_examples(subcommand, &name))
}

fn add_examples(command: Command, parent: &str) -> Command {
    let name = format!("{parent} {}", command.get_name());
    let is_own = |line: &&str| line.split_once(&name).is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with(' '));
    let examples: String = EXAMPLES.lines().filter(is_own).map(|line| format!("\n  {line}")).collect();
    let notes = command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
    let heading = *command.get_styles().get_header();
    let command = command.mut_subcommands(|subcommand| add_examples(subcommand, &name));
    if examples.is_empty() {
        command
    } else {
        command.after_help(format!("{notes}{heading}Examples:{heading:#}{examples}"))
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_example_parses() {
        for line in EXAMPLES.lines() {
            let words = shlex::split(&line[line.find("weir ").unwrap()..]).unwrap();
            let words = words.into_iter().take_while(|word| !matches!(word.as_str(), "<" | ">" | "|"));
            if let Err(error) = crate::Cli::command().try_get_matches_from(words) {
                panic!("{line}\n{error}");
            }
        }
    }

    #[test]
    fn every_command_has_an_example() {
        fn without(command: &Command, name: String) -> Vec<String> {
            let shown = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set());
            let below = shown.flat_map(|subcommand| without(subcommand, format!("{name} {}", subcommand.get_name())));
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            below.chain((!help.contains("Examples:")).then(|| name.clone())).collect()
        }
        assert_eq!(without(&with_examples(crate::Cli::command()), "weir".into()), ["weir"]);
    }
}
