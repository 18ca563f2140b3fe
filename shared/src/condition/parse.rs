//! Reads a condition's text, with JavaScript's precedence.

use super::{Expression, Macro, Operator, excerpt};

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 32;

/// From the loosest binding to the tightest. Within a level, a symbol comes before any that it starts with.
const LEVELS: [&[(&str, Operator)]; 4] = [
    &[("||", Operator::Or)],
    &[("&&", Operator::And)],
    &[("==", Operator::Equal), ("!=", Operator::NotEqual)],
    &[("<=", Operator::LessOrEqual), (">=", Operator::GreaterOrEqual), ("<", Operator::Less), (">", Operator::Greater)],
];

pub(super) fn parse(text: &str) -> Result<(Expression, Macro), String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is longer than {} KiB", MAX_BYTES >> 10));
    }
    let mut parser = Parser { rest: text, status_macro: None, negating: false };
    let expression = parser.chain(0, 0)?;
    if !parser.rest.trim_start().is_empty() {
        return Err(parser.expected("an operator"));
    }
    Ok((expression, parser.status_macro.unwrap_or_default()))
}

struct Parser<'a> {
    rest: &'a str,
    status_macro: Option<Macro>,
    /// Whether only parentheses have come since a `!`.
    negating: bool,
}

impl Parser<'_> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim_start() {
            "" => format!("{what} is missing at the end"),
            rest => format!("{what} is needed at `{}`", excerpt(rest)),
        }
    }

    fn chain(&mut self, level: usize, depth: usize) -> Result<Expression, String> {
        let Some(operators) = LEVELS.get(level) else { return self.term(depth) };
        let first = self.chain(level + 1, depth)?;
        let mut rest = Vec::new();
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            rest.push((operator, self.chain(level + 1, depth)?));
        }
        rest.shrink_to_fit();
        Ok(if rest.is_empty() { first } else { Expression::Chain(Box::new(first), rest) })
    }

    fn term(&mut self, depth: usize) -> Result<Expression, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        if self.eat("!") {
            self.negating = true;
            return Ok(Expression::Not(Box::new(self.term(depth + 1)?)));
        }
        if self.eat("(") {
            let inner = self.chain(0, depth + 1)?;
            return if self.eat(")") { Ok(inner) } else { Err(self.expected("`)`")) };
        }
        let negated = std::mem::take(&mut self.negating);
        match self.rest.chars().next() {
            Some(quote @ ('\'' | '"')) => self.string(quote),
            Some('$') => self.output(),
            _ => self.word(negated),
        }
    }

    fn string(&mut self, quote: char) -> Result<Expression, String> {
        let unclosed = || format!("the quote at `{}` is never closed", excerpt(self.rest));
        let mut text = String::new();
        let mut chars = self.rest[1..].chars();
        loop {
            match chars.next().ok_or_else(unclosed)? {
                '\\' => text.push(escaped(&mut chars).ok_or_else(unclosed)?),
                c if c == quote => break,
                c => text.push(c),
            }
        }
        self.rest = chars.as_str();
        Ok(Expression::Text(text.into()))
    }

    fn output(&mut self) -> Result<Expression, String> {
        let is_name = |part: &str| !part.is_empty() && !part.contains([':', '{']);
        let parts = self.rest.strip_prefix("${").and_then(|rest| rest.split_once('}')).and_then(|(inside, rest)| {
            let (job, key) = inside.split_once(':')?;
            Some((job.trim(), key.trim(), rest)).filter(|(job, key, _)| is_name(job) && is_name(key))
        });
        let (job, key, rest) = parts.ok_or_else(|| self.expected("an output of the form `${job:key}`"))?;
        self.rest = rest;
        Ok(Expression::Output { job: job.into(), key: key.into() })
    }

    fn word(&mut self, negated: bool) -> Result<Expression, String> {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"_.-".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        if word.is_empty() {
            return Err(self.expected("a value"));
        }
        self.rest = rest;
        if let Ok(status_macro) = word.parse::<Macro>() {
            if negated {
                return Err(format!("the macro `{status_macro}` cannot be negated"));
            }
            return match self.status_macro.replace(status_macro) {
                Some(first) => Err(format!("it has two macros, `{first}` and `{status_macro}`")),
                None => Ok(Expression::Boolean(true)),
            };
        }
        if let Ok(boolean) = word.parse() {
            return Ok(Expression::Boolean(boolean));
        }
        let number = word.parse().ok().filter(|number: &f64| number.is_finite());
        number
            .map(Expression::Number)
            .ok_or_else(|| format!("`{}` is not a macro, a number or quoted text", excerpt(word)))
    }
}

/// The character that a backslash and what follows it stand for.
fn escaped(chars: &mut std::str::Chars<'_>) -> Option<char> {
    let letter = chars.next()?;
    let digits = match letter {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        other => return Some(other),
    };
    let coded = chars.as_str().split_at_checked(digits).and_then(|(code, rest)| {
        let coded = char::from_u32(u32::from_str_radix(code, 16).ok()?)?;
        *chars = rest.chars();
        Some(coded)
    });
    Some(coded.unwrap_or(letter))
}
