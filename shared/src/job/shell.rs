//! Turns a resolved command into a script for `sh -c` in which data stays data.
//!
//! Data goes into environment variables, and the script holds references to them. A shell does not parse what a
//! variable expands to, so safety does not rest on reading the script correctly. The script is read only to choose
//! the form of reference that gives one unchanged word in its place.

use std::collections::{HashMap, VecDeque};

use super::text::Resolved;

/// The data of all of an attempt's scripts.
#[derive(Default)]
pub(super) struct ShellValues {
    numbers: HashMap<String, usize>,
}

impl ShellValues {
    /// An error continues a sentence whose subject is the command's key.
    pub fn script(&mut self, command: &Resolved) -> Result<String, String> {
        let mut script = Script::default();
        let mut written = 0;
        for part in command.data() {
            script.push_code(&command.text[written..part.start])?;
            written = part.end;
            script.push_data(&command.text[part], self)?;
        }
        script.push_code(&command.text[written..])?;
        Ok(script.text)
    }

    pub fn into_environment(self) -> impl Iterator<Item = (String, String)> {
        self.numbers.into_iter().map(|(value, number)| (format!("JOB_VALUE_{number}"), value))
    }

    fn reference(&mut self, data: &str) -> String {
        let next = self.numbers.len() + 1;
        format!("${{JOB_VALUE_{}}}", self.numbers.entry(data.to_owned()).or_insert(next))
    }
}

/// What encloses a place in the script. With nothing around it, a place is among plain commands.
enum Context {
    /// `(...)` or `$(...)`. The patterns of an open `case` end in a `)` that closes nothing.
    Subshell {
        open_cases: usize,
    },
    Backticks,
    SingleQuotes,
    DoubleQuotes,
    /// One parenthesis of `$((...))`, or one inside it.
    Arithmetic,
    Comment,
    Document(Document),
}

/// A here-document.
#[derive(Default)]
struct Document {
    delimiter: String,
    /// The delimiter was quoted, so the shell expands nothing.
    literal: bool,
    strips_tabs: bool,
    line_has_data: bool,
}

#[derive(Default)]
struct Script {
    text: String,
    contexts: Vec<Context>,
    /// Here-documents that begin after the current line.
    announced: VecDeque<Document>,
    /// A `\` or `$` that ends the code so far, and would act on whatever comes next.
    dangling: Option<u8>,
}

const LITERAL_DOCUMENT: &str =
    "has a value inside a here-document that cannot hold it safely; leave the document's delimiter unquoted";

impl Script {
    fn push_data(&mut self, data: &str, values: &mut ShellValues) -> Result<(), String> {
        let unquoted = matches!(
            self.contexts.last(),
            None | Some(Context::Subshell { .. } | Context::Backticks | Context::Comment)
        );
        match self.dangling.take() {
            Some(b'\\') if unquoted => drop(self.text.pop()),
            Some(_) => self.text.insert(self.text.len() - 1, '\\'),
            None => {}
        }
        // Where `sh` is bash, arithmetic runs the commands in a value such as `a[$(...)]`.
        let in_arithmetic = self.contexts.iter().rev().find_map(|context| match context {
            Context::DoubleQuotes => None,
            other => Some(matches!(other, Context::Arithmetic)),
        });
        if in_arithmetic == Some(true) && data.trim().parse::<i64>().is_err() {
            return Err("has a value inside `$((...))` that is not a whole number".to_owned());
        }
        let written = match self.contexts.last_mut() {
            Some(Context::Document(document)) if document.literal => {
                // No reference works here, so only text that is harmless anywhere may go into the script.
                if !data.chars().all(|c| c.is_alphanumeric() || "-_.:/,+@".contains(c)) {
                    return Err(LITERAL_DOCUMENT.to_owned());
                }
                document.line_has_data = true;
                data.to_owned()
            }
            Some(Context::SingleQuotes) => format!("'\"{}\"'", values.reference(data)),
            _ if unquoted => format!("\"{}\"", values.reference(data)),
            _ => values.reference(data),
        };
        self.text.push_str(&written);
        Ok(())
    }

    fn push_code(&mut self, code: &str) -> Result<(), String> {
        let mut at = self.text.len();
        self.text.push_str(code);
        while at < self.text.len() {
            at += self.read(at)?;
        }
        Ok(())
    }

    /// Reads the syntax that starts at `at`, and gives its length.
    fn read(&mut self, at: usize) -> Result<usize, String> {
        let rest = &self.text.as_bytes()[at..];
        let innermost = self.contexts.last();
        match (innermost, rest) {
            (Some(Context::Document(_)), [b'\n', ..]) => self.end_document_line(at)?,
            (Some(Context::Comment), [b'\n', ..]) => {
                self.contexts.pop();
                return Ok(0);
            }
            (Some(Context::SingleQuotes), [b'\'', ..])
            | (Some(Context::DoubleQuotes), [b'"', ..])
            | (Some(Context::Backticks), [b'`', ..])
            | (Some(Context::Arithmetic), [b')', ..]) => drop(self.contexts.pop()),
            (Some(Context::SingleQuotes | Context::Comment | Context::Document(Document { literal: true, .. })), _) => {
            }
            (_, [last @ (b'\\' | b'$')]) => self.dangling = Some(*last),
            (_, [b'\\', ..] | [b'$', b'$', ..]) => return Ok(2),
            (_, [b'$', b'(', b'(', ..]) => {
                self.contexts.extend([Context::Arithmetic, Context::Arithmetic]);
                return Ok(3);
            }
            (_, [b'$', b'(', ..]) => {
                self.contexts.push(Context::Subshell { open_cases: 0 });
                return Ok(2);
            }
            (_, [b'`', ..]) => self.contexts.push(Context::Backticks),
            (Some(Context::Arithmetic), [b'(', ..]) => self.contexts.push(Context::Arithmetic),
            (Some(Context::Arithmetic), [b'"', ..]) => self.contexts.push(Context::DoubleQuotes),
            (Some(Context::Arithmetic | Context::DoubleQuotes | Context::Document(_)), _) => {}
            _ => return Ok(self.read_among_commands(at)),
        }
        Ok(1)
    }

    fn read_among_commands(&mut self, at: usize) -> usize {
        let (before, rest) = self.text.as_bytes().split_at(at);
        let starts_word = before.last().is_none_or(|byte| ends_word(*byte));
        let is_keyword = |word: &[u8]| {
            starts_word
                && rest.strip_prefix(word).is_some_and(|after| after.first().is_some_and(|byte| ends_word(*byte)))
                && starts_command(before)
        };
        match (self.contexts.last_mut(), rest) {
            (_, [b'\'', ..]) => self.contexts.push(Context::SingleQuotes),
            (_, [b'"', ..]) => self.contexts.push(Context::DoubleQuotes),
            (_, [b'#', ..]) if starts_word && !matches!(before, [.., b')'] | [.., b'\\', b' ']) => {
                self.contexts.push(Context::Comment)
            }
            (_, [b'(', ..]) => self.contexts.push(Context::Subshell { open_cases: 0 }),
            (Some(Context::Subshell { open_cases: 0 }), [b')', ..]) => drop(self.contexts.pop()),
            (Some(Context::Subshell { open_cases }), _) if is_keyword(b"case") => *open_cases += 1,
            (Some(Context::Subshell { open_cases: open @ 1.. }), _) if is_keyword(b"esac") => *open -= 1,
            (_, [b'\n', ..]) => self.contexts.extend(self.announced.pop_front().map(Context::Document)),
            (_, [b'<', b'<', b'<', ..]) => return 3,
            (_, [b'<', b'<', ..]) => return 2 + self.announce_document(at + 2),
            _ => {}
        }
        1
    }

    /// Reads the delimiter that follows `<<`, and gives its length.
    fn announce_document(&mut self, at: usize) -> usize {
        let rest = &self.text[at..];
        let word = rest.strip_prefix('-').unwrap_or(rest).trim_start_matches([' ', '\t']);
        let mut document = Document { strips_tabs: rest.starts_with('-'), ..Document::default() };
        let mut open_quote = None;
        let mut length = rest.len() - word.len();
        for c in word.chars() {
            match (open_quote, c) {
                (None, _) if u8::try_from(c).is_ok_and(ends_word) => break,
                (None, '\'' | '"') => (open_quote, document.literal) = (Some(c), true),
                (None, '\\') => document.literal = true,
                (Some(quote), _) if c == quote => open_quote = None,
                _ => document.delimiter.push(c),
            }
            length += c.len_utf8();
        }
        self.announced.push_back(document);
        length
    }

    fn end_document_line(&mut self, at: usize) -> Result<(), String> {
        let Some(Context::Document(document)) = self.contexts.last_mut() else { return Ok(()) };
        let line = self.text[..at].rsplit('\n').next().unwrap_or_default();
        let line = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
        let has_data = std::mem::take(&mut document.line_has_data);
        if line == document.delimiter {
            if has_data {
                return Err(LITERAL_DOCUMENT.to_owned());
            }
            self.contexts.pop();
            self.contexts.extend(self.announced.pop_front().map(Context::Document));
        }
        Ok(())
    }
}

fn ends_word(byte: u8) -> bool {
    b" \t\n;&|()<>".contains(&byte)
}

/// Whether the word that follows this text is the first of a command, where `case` and `esac` are keywords.
fn starts_command(before: &[u8]) -> bool {
    let end = before.iter().rposition(|byte| !b" \t".contains(byte)).map_or(0, |last| last + 1);
    let openers: [&[u8]; 10] = [b"\n", b";", b"&", b"|", b"(", b")", b"{", b" then", b" do", b" else"];
    openers.iter().any(|opener| before[..end].ends_with(opener))
}

#[cfg(test)]
mod tests;
