//! The language of `$(...)`: the arithmetic, text and dates that projects use of Azkaban's JEXL.
//!
//! It has no variables or loops, and knows a fixed list of classes and methods, so it can do nothing but give a value.

mod calendar;
mod calls;
mod lexer;
mod moment;
mod operators;
mod parser;
mod pattern;
mod strings;
mod value;

use jiff::ZonedDateTime;

use super::budget::Budget;
use lexer::Token;
use parser::Halt;

/// All that an expression can see.
struct Context<'a> {
    now: Option<&'a ZonedDateTime>,
    budget: &'a mut Budget,
}

impl Context<'_> {
    fn now(&self) -> Result<&ZonedDateTime, String> {
        self.now.ok_or_else(|| "this machine does not know the run's time zone; install `tzdata`".to_owned())
    }

    /// Allows text of this length to be built.
    fn reserve(&mut self, bytes: usize) -> Result<(), String> {
        self.budget.fits(bytes).and_then(|()| self.budget.spend(bytes)).map_err(|cause| format!("its value {cause}"))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.budget.spend(bytes).map_err(|cause| format!("it {cause}"))
    }
}

/// The value of the text between `$(` and `)`, or `None` if it is no expression and so may be meant for a shell.
/// An error never shows an operand, since that may be a password.
pub(super) fn evaluate(text: &str, now: Option<&ZonedDateTime>, budget: &mut Budget) -> Result<Option<String>, String> {
    let mut context = Context { now, budget };
    context.spend(text.len())?;
    let tokens = lexer::tokens(text);
    match parser::evaluate(&tokens, &mut context) {
        Ok(value) => value?.into_text().map(Some),
        Err(Halt::TooComplex) => Err("it is too long or nested too deeply; divide it among several keys".to_owned()),
        Err(Halt::NotAnExpression) if calls_java(&tokens) => {
            Err("it is not in a form that Weir supports; check its quotes and brackets, make objects with \
                 `new(\"class\")`, or compute the value in a script"
                .to_owned())
        }
        Err(Halt::NotAnExpression) => Ok(None),
    }
}

/// `new(` and `.method(` outside quotes are not valid in a shell either.
fn calls_java(tokens: &[Token]) -> bool {
    tokens.windows(2).any(|pair| matches!(pair, [Token::Word("new"), Token::Symbol("(")]))
        || tokens.windows(3).any(|run| matches!(run, [Token::Symbol("."), Token::Word(_), Token::Symbol("(")]))
}

#[cfg(test)]
mod tests;
