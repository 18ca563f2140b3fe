//! The values of expressions, and how one kind stands in for another.

use jiff::tz::TimeZone;

use super::calendar::Field;
use super::moment::Moment;
use super::pattern::{Pattern, zone_id};
use crate::job::numbers::java_double;

pub(super) type Evaluated = Result<Value, String>;

#[derive(Clone)]
pub(super) enum Value {
    Bool(bool),
    Whole(i128),
    Fraction(f64),
    Text(String),
    /// What `split` gives.
    List(Vec<String>),
    Moment(Moment),
    /// What `dayOfMonth()` and the like give.
    Field(Moment, Field),
    Zone(TimeZone),
    /// A `java.text.SimpleDateFormat`.
    Format(Pattern),
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    Whole(i128),
    Fraction(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Whole(number) => number as f64,
            Self::Fraction(number) => number,
        }
    }
}

impl Value {
    /// For errors.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Bool(_) => "a boolean",
            Self::Whole(_) | Self::Fraction(_) => "a number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Moment(moment) => moment.class.kind(),
            Self::Field(..) => "a field of a date",
            Self::Zone(_) => "a time zone",
            Self::Format(_) => "a SimpleDateFormat",
        }
    }

    pub fn into_text(self) -> Result<String, String> {
        match self {
            Self::Bool(truth) => Ok(truth.to_string()),
            Self::Whole(number) => Ok(number.to_string()),
            Self::Fraction(number) => Ok(java_double(number)),
            Self::Text(text) => Ok(text),
            Self::Moment(moment) => moment.to_text(),
            Self::Zone(zone) => Ok(zone_id(&zone)),
            Self::List(_) => Err("a list is not text; pick an item, as in `[0]`".to_owned()),
            Self::Field(..) => Err("a field of a date is not text; call `get()` on it".to_owned()),
            Self::Format(_) => Err("a SimpleDateFormat is not text; call `format` on it".to_owned()),
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Bool(truth) => *truth,
            Self::Whole(number) => *number != 0,
            Self::Fraction(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty() && text != "false",
            _ => true,
        }
    }

    /// As in JEXL, text that spells a number is one.
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Whole(number) => Some(Number::Whole(*number)),
            Self::Fraction(number) => Some(Number::Fraction(*number)),
            Self::Text(text) if text.contains(['.', 'e', 'E']) => {
                text.trim().parse().ok().filter(|number: &f64| number.is_finite()).map(Number::Fraction)
            }
            Self::Text(text) => text.parse().ok().map(Number::Whole),
            _ => None,
        }
    }

    /// As an argument that must be a whole number.
    pub fn whole<T: TryFrom<i128>>(&self) -> Result<T, String> {
        match self.number() {
            Some(Number::Whole(number)) => number.try_into().map_err(|_| "a number is out of range".to_owned()),
            _ => Err(format!("{} stands where a whole number is needed", self.kind())),
        }
    }

    pub fn count(number: usize) -> Self {
        Self::Whole(number as i128)
    }
}

/// The error for a call that is not in the fixed list.
pub(super) fn unsupported(kind: &str, method: &str, arguments: &[Value]) -> String {
    let kinds = arguments.iter().take(8).map(Value::kind).collect::<Vec<_>>().join(", ");
    format!("Weir does not support `{method:.40}({kinds})` for {kind}; compute the value in a script")
}
