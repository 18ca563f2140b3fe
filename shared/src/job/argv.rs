//! Splits a command line into arguments by Azkaban's rules, which are not a shell's.

/// Only a space separates. Quotes group and vanish, a backslash is ordinary, and empty arguments are dropped.
pub fn split_command(line: &str) -> Vec<String> {
    let mut arguments = Vec::new();
    let mut argument = String::new();
    let mut open_quote = None;
    for c in line.chars() {
        match (open_quote, c) {
            (None, ' ') if argument.is_empty() => {}
            (None, ' ') => arguments.push(std::mem::take(&mut argument)),
            (None, '\'' | '"') => open_quote = Some(c),
            (Some(quote), _) if c == quote => open_quote = None,
            _ => argument.push(c),
        }
    }
    if !argument.is_empty() {
        arguments.push(argument);
    }
    arguments
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::job::testing::seeded;

    #[test]
    fn a_line_splits_as_it_does_in_azkaban() {
        let rows: &[(&str, &[&str])] = &[
            ("a  b", &["a", "b"]),
            ("a\tb\nc d", &["a\tb\nc", "d"]),
            (r#"a"b c"d"#, &["ab cd"]),
            (r#"'b "c"' "it's""#, &[r#"b "c""#, "it's"]),
            (r"b\ c", &[r"b\", "c"]),
            (r#"a "" b"#, &["a", "b"]),
            (r#"a "''" b"#, &["a", "''", "b"]),
            ("a 'b c", &["a", "b c"]),
            ("$HOME * | > ; && ~ #x", &["$HOME", "*", "|", ">", ";", "&&", "~", "#x"]),
            ("  ", &[]),
        ];
        for (line, arguments) in rows {
            assert_eq!(split_command(line), *arguments, "{line}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn only_spaces_and_quotes_are_ever_lost(line in "[ '\"\\\\a-c\t日]{0,24}|.{0,24}") {
            let arguments = split_command(&line);
            prop_assert!(arguments.iter().all(|argument| !argument.is_empty()));
            prop_assert_eq!(arguments.concat().replace([' ', '\'', '"'], ""), line.replace([' ', '\'', '"'], ""));
        }

        #[test]
        fn quoted_arguments_come_back_whole(arguments in prop::collection::vec("[ '\"\\\\a-c]{1,6}", 0..5)) {
            let quoted: Vec<_> = arguments.iter().map(|text| format!("'{}'", text.replace('\'', r#"'"'"'"#))).collect();
            prop_assert_eq!(split_command(&quoted.join(" ")), arguments);
        }
    }
}
