//! The methods of `java.lang.String`. Positions count characters.

use std::fmt::Write;

use regex_lite::{Captures, Regex, RegexBuilder};

use super::Context;
use super::value::{Evaluated, Value, unsupported};

/// The size of a compiled regular expression, which bounds the work for each character that it searches.
const MAX_REGEX_BYTES: usize = 16 << 10;
const MAX_WIDTH: usize = 1000;

pub(super) fn method(text: &str, name: &str, arguments: &[Value], context: &mut Context) -> Evaluated {
    context.spend(text.len())?;
    let owned = |text: &str| Value::Text(text.to_owned());
    let position = |found: Option<usize>| found.map_or(Value::Whole(-1), |at| Value::count(text[..at].chars().count()));
    Ok(match (name, arguments) {
        ("length" | "size", []) => Value::count(text.chars().count()),
        ("isEmpty", []) => Value::Bool(text.is_empty()),
        ("toUpperCase", []) => Value::Text(text.to_uppercase()),
        ("toLowerCase", []) => Value::Text(text.to_lowercase()),
        ("trim" | "strip", []) => owned(text.trim()),
        ("substring", [start]) => owned(between(text, start.whole()?, text.chars().count())?),
        ("substring", [start, end]) => owned(between(text, start.whole()?, end.whole()?)?),
        ("charAt", [at]) => owned(between(text, at.whole()?, at.whole::<usize>()?.saturating_add(1))?),
        ("indexOf", [Value::Text(part)]) => position(text.find(part)),
        ("indexOf", [Value::Text(part), from]) => {
            let skipped = text.char_indices().nth(from.whole()?).map_or(text.len(), |(at, _)| at);
            position(text[skipped..].find(part).map(|at| skipped + at))
        }
        ("lastIndexOf", [Value::Text(part)]) => position(text.rfind(part)),
        ("contains", [Value::Text(part)]) => Value::Bool(text.contains(part)),
        ("startsWith", [Value::Text(part)]) => Value::Bool(text.starts_with(part)),
        ("endsWith", [Value::Text(part)]) => Value::Bool(text.ends_with(part)),
        ("equals", [other]) => Value::Bool(matches!(other, Value::Text(other) if text == other)),
        ("equalsIgnoreCase", [Value::Text(other)]) => Value::Bool(text.to_lowercase() == other.to_lowercase()),
        ("concat", [Value::Text(other)]) => {
            context.reserve(text.len() + other.len())?;
            Value::Text(format!("{text}{other}"))
        }
        ("repeat", [count]) => {
            context.reserve(text.len().saturating_mul(count.whole()?))?;
            Value::Text(text.repeat(count.whole()?))
        }
        ("replace", [Value::Text(old), Value::Text(new)]) => {
            let count = text.matches(old).count();
            context.reserve((text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())))?;
            Value::Text(text.replace(old, new))
        }
        ("replaceAll" | "replaceFirst", [Value::Text(pattern), Value::Text(new)]) => {
            let most = if name == "replaceFirst" { 1 } else { usize::MAX };
            Value::Text(replace(text, &find(text, pattern, most, context)?, new, context)?)
        }
        ("matches", [Value::Text(pattern)]) => {
            Value::Bool(!find(text, &format!(r"\A(?:{pattern})\z"), 1, context)?.is_empty())
        }
        ("split", [Value::Text(pattern)]) => Value::List(split(text, &find(text, pattern, usize::MAX, context)?)),
        // Static methods, which JEXL reaches through any string.
        ("valueOf", [value]) => Value::Text(value.clone().into_text()?),
        ("format", [Value::Text(format), values @ ..]) => Value::Text(printf(format, values, context)?),
        _ => return Err(unsupported("a string", name, arguments)),
    })
}

fn between(text: &str, start: usize, end: usize) -> Result<&str, String> {
    let offset = |position| text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(position);
    let part = offset(start).zip(offset(end)).and_then(|(start, end)| text.get(start..end));
    part.ok_or_else(|| "a position lies outside its string".to_owned())
}

fn find<'t>(text: &'t str, pattern: &str, most: usize, context: &mut Context) -> Result<Vec<Captures<'t>>, String> {
    context.spend(pattern.len() + MAX_REGEX_BYTES)?;
    let regex: Regex = (RegexBuilder::new(pattern).size_limit(MAX_REGEX_BYTES).build())
        .map_err(|error| format!("a regular expression is not one that Weir can use ({error})"))?;
    // Each search may read to the end of the text with every state active. Only `{n}` makes more states than letters.
    let states = if pattern.contains('{') { MAX_REGEX_BYTES / 32 } else { pattern.len() + 1 };
    let search_cost = states.saturating_mul(text.len() + 1);
    let mut matches = regex.captures_iter(text);
    let mut found = Vec::new();
    while found.len() < most {
        context.spend(search_cost)?;
        let Some(captures) = matches.next() else { break };
        found.push(captures);
    }
    Ok(found)
}

fn extent(captures: &Captures) -> std::ops::Range<usize> {
    captures.get(0).map(|whole| whole.range()).unwrap_or_default()
}

/// In `new`, `$1` stands for a group and a backslash makes the next character ordinary.
fn replace(text: &str, matches: &[Captures], new: &str, context: &mut Context) -> Result<String, String> {
    let mut replaced = String::new();
    let mut copied = 0;
    for captures in matches {
        context.spend(new.len())?;
        replaced.push_str(&text[copied..extent(captures).start]);
        copied = extent(captures).end;
        let mut chars = new.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => replaced.extend(chars.next()),
                '$' => {
                    let group = chars.next().and_then(|digit| digit.to_digit(10)).map(|group| group as usize);
                    let group = group.filter(|group| *group < captures.len());
                    let group = captures.get(group.ok_or("a `$` in a replacement names no group")?);
                    let group = group.map_or("", |group| group.as_str());
                    context.spend(group.len())?;
                    replaced.push_str(group);
                }
                _ => replaced.push(c),
            }
        }
    }
    replaced.push_str(&text[copied..]);
    context.reserve(replaced.len())?;
    Ok(replaced)
}

/// As in Java, empty items at the end are dropped.
fn split(text: &str, separators: &[Captures]) -> Vec<String> {
    let mut items = Vec::new();
    let mut start = 0;
    for separator in separators.iter().map(extent).filter(|separator| separator.end > 0) {
        items.push(text[start..separator.start].to_owned());
        start = separator.end;
    }
    items.push(text[start..].to_owned());
    while !text.is_empty() && items.pop_if(|item| item.is_empty()).is_some() {}
    items
}

/// `%s` and `%d` with a width, which is how a month gets its zero back after arithmetic.
fn printf(format: &str, values: &[Value], context: &mut Context) -> Result<String, String> {
    const SUPPORTED: &str = "`format` supports `%s`, `%d` and `%%`, with a width as in `%02d` and a value for each";
    context.spend(format.len())?;
    let mut values = values.iter();
    let mut text = String::new();
    let mut rest = format;
    while let Some((plain, directive)) = rest.split_once('%') {
        text.push_str(plain);
        let (digits, after) = directive.split_at(directive.find(|c: char| !c.is_ascii_digit()).ok_or(SUPPORTED)?);
        let width = if digits.is_empty() { Some(0) } else { digits.parse().ok().filter(|width| *width <= MAX_WIDTH) };
        let width = width.ok_or(SUPPORTED)?;
        let mut value = || values.next().ok_or(SUPPORTED);
        let _ = match after.as_bytes()[0] {
            b'%' => text.write_char('%'),
            b's' => write!(text, "{:>width$}", value()?.clone().into_text()?),
            b'd' if digits.starts_with('0') => write!(text, "{:0width$}", value()?.whole::<i128>()?),
            b'd' => write!(text, "{:width$}", value()?.whole::<i128>()?),
            _ => return Err(SUPPORTED.to_owned()),
        };
        rest = &after[1..];
    }
    text.push_str(rest);
    context.reserve(text.len())?;
    Ok(text)
}
