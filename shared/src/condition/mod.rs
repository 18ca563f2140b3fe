//! The condition under which a node runs: at most one status macro, and comparisons on its siblings' outputs.
//!
//! A condition is parsed once, and outputs enter it as data, so no output can change what it says.

mod evaluate;
mod parse;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What a node asks of its parents, once all of them have finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Macro {
    #[default]
    AllSuccess,
    AllDone,
    AllFailed,
    OneSuccess,
    OneFailed,
}

impl Macro {
    pub fn is_met(self, succeeded: usize, failed: usize) -> bool {
        match self {
            Self::AllSuccess => failed == 0,
            Self::AllDone => true,
            Self::AllFailed => succeeded == 0,
            Self::OneSuccess => succeeded > 0,
            Self::OneFailed => failed > 0,
        }
    }
}

/// Stored as its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition(Arc<Parsed>);

#[derive(Debug, PartialEq)]
struct Parsed {
    text: String,
    status_macro: Macro,
    expression: Expression,
}

/// Operators of one precedence form a flat chain, so only parentheses and `!` add depth.
#[derive(Debug, PartialEq)]
enum Expression {
    Boolean(bool),
    Number(f64),
    Text(Box<str>),
    Output { job: Box<str>, key: Box<str> },
    Not(Box<Expression>),
    Chain(Box<Expression>, Vec<(Operator, Expression)>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub met: bool,
    /// Ways in which the result may not be what the author meant.
    pub warnings: Vec<String>,
}

impl Condition {
    /// The error says what is wrong with the text.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (expression, status_macro) = parse::parse(text)?;
        Ok(Self(Arc::new(Parsed { text: text.to_owned(), status_macro, expression })))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// `all_success` unless the text names another.
    pub fn status_macro(&self) -> Macro {
        self.0.status_macro
    }

    /// Judges the text with its macro taken as true: the caller checks the macro first, on its own.
    /// `output` gives a sibling's output by the sibling's name and the key.
    pub fn evaluate(&self, output: &dyn Fn(&str, &str) -> Option<String>) -> Verdict {
        evaluate::verdict(&self.0.expression, output)
    }

    /// The jobs whose outputs it reads, sorted and without repeats.
    pub fn siblings(&self) -> Vec<&str> {
        let mut jobs = Vec::new();
        self.0.expression.for_each_operand(&mut |operand| {
            if let Expression::Output { job, .. } = operand {
                jobs.push(&**job);
            }
        });
        jobs.sort_unstable();
        jobs.dedup();
        jobs
    }

    /// Whether a quoted string holds `${`, which is plain text there.
    pub(crate) fn quotes_an_output(&self) -> bool {
        let mut found = false;
        self.0.expression.for_each_operand(&mut |operand| {
            found |= matches!(operand, Expression::Text(text) if text.contains("${"));
        });
        found
    }
}

impl Expression {
    fn for_each_operand<'a>(&'a self, visit: &mut dyn FnMut(&'a Expression)) {
        match self {
            Self::Not(inner) => inner.for_each_operand(visit),
            Self::Chain(first, rest) => {
                first.for_each_operand(visit);
                rest.iter().for_each(|(_, next)| next.for_each_operand(visit));
            }
            operand => visit(operand),
        }
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.text().to_owned()
    }
}

/// The start of `text`, for a message.
fn excerpt(text: &str) -> String {
    text.chars().take(40).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
