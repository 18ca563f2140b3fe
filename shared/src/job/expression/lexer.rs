//! Cuts an expression into tokens.

use super::value::Value;

const MAX_TOKENS: usize = 4096;

/// Longer symbols come before their prefixes.
const SYMBOLS: &[&str] = &[
    "==", "!=", "<=", ">=", "&&", "||", "?:", "<", ">", "+", "-", "*", "/", "%", "!", "~", "&", "|", "^", "?", ":",
    "(", ")", "[", "]", ",", ".",
];

const SPELLED_OUT: &[(&str, &str)] = &[
    ("eq", "=="),
    ("ne", "!="),
    ("lt", "<"),
    ("le", "<="),
    ("gt", ">"),
    ("ge", ">="),
    ("and", "&&"),
    ("or", "||"),
    ("not", "!"),
    ("div", "/"),
    ("mod", "%"),
];

pub(super) enum Token<'a> {
    Literal(Value),
    Word(&'a str),
    Symbol(&'static str),
    /// Stands for the rest of the text, which is not in this language.
    Foreign,
    /// Stands for the rest of the text, which is past the limit.
    Excess,
}

pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let next = if tokens.len() == MAX_TOKENS { Some((Token::Excess, "")) } else { token(rest) };
        let (token, after) = next.unwrap_or((Token::Foreign, ""));
        tokens.push(token);
        rest = after.trim_start();
    }
    tokens
}

/// The first token, and the text after it.
fn token(text: &str) -> Option<(Token<'_>, &str)> {
    match text.chars().next()? {
        quote @ ('"' | '\'') => quoted(&text[1..], quote),
        '0'..='9' => number(text),
        'a'..='z' | 'A'..='Z' | '_' => {
            let (word, rest) = text.split_at(word_length(text));
            let token = match (word.parse(), SPELLED_OUT.iter().find(|(name, _)| *name == word)) {
                (Ok(truth), _) => Token::Literal(Value::Bool(truth)),
                (_, Some((_, symbol))) => Token::Symbol(symbol),
                _ => Token::Word(word),
            };
            Some((token, rest))
        }
        _ => SYMBOLS.iter().find_map(|symbol| Some((Token::Symbol(symbol), text.strip_prefix(symbol)?))),
    }
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
}

/// Leading zeros do not mean octal: months and days are padded with them.
fn number(text: &str) -> Option<(Token<'_>, &str)> {
    let mut length = word_length(text);
    let digit_follows = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    if text[length..].starts_with('.') && digit_follows(length + 1) {
        length += 1 + word_length(&text[length + 1..]);
        if text[..length].ends_with(['e', 'E']) && text[length..].starts_with(['+', '-']) {
            length += 1 + word_length(&text[length + 1..]);
        }
    }
    let (written, rest) = text.split_at(length);
    let value = if written.contains('.') {
        Value::Fraction(written.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(written).parse().ok()?)
    } else {
        let digits = written.strip_suffix(['l', 'L']).unwrap_or(written);
        let (digits, radix) = digits.strip_prefix("0x").map_or((digits, 10), |hexadecimal| (hexadecimal, 16));
        Value::Whole(i128::from_str_radix(digits, radix).ok()?)
    };
    Some((Token::Literal(value), rest))
}

/// As in JEXL, a backslash escapes only the quote, itself and `uXXXX`, so `\d` reaches a regular expression intact.
fn quoted(mut rest: &str, quote: char) -> Option<(Token<'_>, &str)> {
    let mut text = String::new();
    loop {
        let (plain, special) = rest.split_at(rest.find([quote, '\\'])?);
        text.push_str(plain);
        let Some(escaped) = special.strip_prefix('\\') else {
            return Some((Token::Literal(Value::Text(text)), &special[1..]));
        };
        let code_point = || char::from_u32(u32::from_str_radix(escaped.strip_prefix('u')?.get(..4)?, 16).ok()?);
        let (c, length) = match escaped.chars().next()? {
            c if c == quote || c == '\\' => (c, 1),
            _ => code_point().map_or(('\\', 0), |c| (c, 5)),
        };
        text.push(c);
        rest = &escaped[length..];
    }
}
