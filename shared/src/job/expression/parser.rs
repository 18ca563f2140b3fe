//! Parses and evaluates in one pass.
//!
//! A failed operation is carried along like a value. So the branch that a condition does not take cannot fail the
//! whole, and text that turns out to be no expression is never blamed for what its beginning would have done.

use super::lexer::Token;
use super::value::{Evaluated, Value};
use super::{Context, calls, operators};

const MAX_DEPTH: usize = 32;

/// From the loosest to the tightest.
const PRECEDENCE: &[&[&str]] =
    &[&["||"], &["&&"], &["|"], &["^"], &["&"], &["==", "!="], &["<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

pub(super) enum Halt {
    NotAnExpression,
    TooComplex,
}

type Parsed<T = Evaluated> = Result<T, Halt>;

pub(super) fn evaluate(tokens: &[Token], context: &mut Context) -> Parsed {
    let mut parser = Parser { tokens, depth: 0, context };
    let value = parser.conditional()?;
    if parser.tokens.is_empty() { Ok(value) } else { Err(parser.unexpected()) }
}

struct Parser<'p, 'c> {
    tokens: &'p [Token<'p>],
    depth: usize,
    context: &'p mut Context<'c>,
}

impl<'p> Parser<'p, '_> {
    fn conditional(&mut self) -> Parsed {
        let condition = self.binary(0)?;
        if self.take("?:") {
            let otherwise = self.nested(Self::conditional)?;
            return Ok(condition.and_then(|value| if value.is_true() { Ok(value) } else { otherwise }));
        }
        if !self.take("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::conditional)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::conditional)?;
        Ok(condition.and_then(|value| if value.is_true() { then } else { otherwise }))
    }

    /// Operands joined by operators of this level of precedence or a tighter one.
    fn binary(&mut self, loosest: usize) -> Parsed {
        let mut left = self.unary()?;
        while let [Token::Symbol(operator), rest @ ..] = self.tokens
            && let Some(level) = PRECEDENCE.iter().position(|operators| operators.contains(operator))
            && level >= loosest
        {
            self.tokens = rest;
            let right = self.binary(level + 1)?;
            left = left.and_then(|left| operators::binary(operator, left, right, self.context));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let [Token::Symbol(operator @ ("-" | "!" | "~")), rest @ ..] = self.tokens else { return self.calls() };
        self.tokens = rest;
        Ok(self.nested(Self::unary)?.and_then(|operand| operators::unary(operator, &operand)))
    }

    /// An operand, with any methods, getters and indexes that follow it.
    fn calls(&mut self) -> Parsed {
        let mut value = self.operand()?;
        loop {
            value = if self.take("[") {
                let index = self.nested(Self::conditional)?;
                self.expect("]")?;
                value.and_then(|list| calls::method(list, "get", &[index?], self.context))
            } else if self.take(".") {
                let name = self.word()?;
                if self.take("(") {
                    let arguments = self.arguments()?;
                    value.and_then(|receiver| calls::method(receiver, name, &arguments?, self.context))
                } else {
                    value.and_then(|receiver| calls::getter(receiver, name, self.context))
                }
            } else {
                return Ok(value);
            };
        }
    }

    fn operand(&mut self) -> Parsed {
        match self.tokens {
            [Token::Literal(value), rest @ ..] => {
                self.tokens = rest;
                Ok(Ok(value.clone()))
            }
            [Token::Symbol("("), rest @ ..] => {
                self.tokens = rest;
                let value = self.nested(Self::conditional)?;
                self.expect(")")?;
                Ok(value)
            }
            [Token::Word(name @ ("new" | "size" | "empty")), Token::Symbol("("), rest @ ..] => {
                self.tokens = rest;
                Ok(self.arguments()?.and_then(|arguments| calls::function(name, &arguments, self.context)))
            }
            _ => Err(self.unexpected()),
        }
    }

    /// What follows the `(` of a call, up to and with its `)`.
    fn arguments(&mut self) -> Parsed<Result<Vec<Value>, String>> {
        let mut arguments = Vec::new();
        while !self.take(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.nested(Self::conditional)?);
        }
        Ok(arguments.into_iter().collect())
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return Err(Halt::TooComplex);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn word(&mut self) -> Parsed<&'p str> {
        let [Token::Word(word), rest @ ..] = self.tokens else { return Err(self.unexpected()) };
        self.tokens = rest;
        Ok(word)
    }

    fn take(&mut self, symbol: &str) -> bool {
        let is_next = matches!(self.tokens, [Token::Symbol(next), ..] if *next == symbol);
        self.tokens = &self.tokens[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Halt {
        if matches!(self.tokens, [Token::Excess]) { Halt::TooComplex } else { Halt::NotAnExpression }
    }
}
