//! Judges a parsed condition by JavaScript's rules, in which every output is a string.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Expression, Operator, Verdict, excerpt};

const MAX_WARNINGS: usize = 10;

pub(super) fn verdict(expression: &Expression, output: &dyn Fn(&str, &str) -> Option<String>) -> Verdict {
    let mut evaluation = Evaluation { output, warnings: Vec::new() };
    let result = evaluation.value(expression);
    let mut warnings = evaluation.warnings;
    let not_boolean = |what: String| {
        format!("the condition gives {what}, which counts as false; compare it, as in `${{job:key}} == 'true'`")
    };
    match &result {
        Value::Boolean(_) => {}
        Value::Number(number) => warnings.push(not_boolean(format!("the number {number}"))),
        Value::Text(text) => warnings.push(not_boolean(format!("the text '{}'", excerpt(text)))),
    }
    Verdict { met: matches!(result, Value::Boolean(true)), warnings }
}

enum Value<'a> {
    Boolean(bool),
    Number(f64),
    Text(Cow<'a, str>),
}

impl Value<'_> {
    fn is_truthy(&self) -> bool {
        match self {
            Self::Boolean(boolean) => *boolean,
            Self::Number(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
        }
    }

    fn number(&self) -> f64 {
        match self {
            Self::Boolean(boolean) => f64::from(*boolean),
            Self::Number(number) => *number,
            Self::Text(text) if text.trim().is_empty() => 0.0,
            Self::Text(text) => numeric(text).unwrap_or(f64::NAN),
        }
    }
}

fn numeric(text: &str) -> Option<f64> {
    let text = text.trim();
    if let Some(hex) = text.strip_prefix("0x").or(text.strip_prefix("0X")).filter(|hex| !hex.is_empty()) {
        return hex.chars().try_fold(0.0, |sum, digit| Some(sum * 16.0 + f64::from(digit.to_digit(16)?)));
    }
    // Rust also reads `inf` and `nan`, in any case.
    let unsigned = text.trim_start_matches(['+', '-']);
    let is_javascript = unsigned == "Infinity" || !unsigned.starts_with(char::is_alphabetic);
    text.parse().ok().filter(|_| is_javascript)
}

struct Evaluation<'a> {
    output: &'a dyn Fn(&str, &str) -> Option<String>,
    warnings: Vec<String>,
}

impl Evaluation<'_> {
    fn value<'e>(&mut self, expression: &'e Expression) -> Value<'e> {
        match expression {
            Expression::Boolean(boolean) => Value::Boolean(*boolean),
            Expression::Number(number) => Value::Number(*number),
            Expression::Text(text) => Value::Text(Cow::Borrowed(text)),
            Expression::Output { job, key } => Value::Text((self.output)(job, key).map_or("null".into(), Cow::Owned)),
            Expression::Not(inner) => Value::Boolean(!self.value(inner).is_truthy()),
            Expression::Chain(first, rest) => {
                let first = self.value(first);
                rest.iter().fold(first, |left, (operator, right)| self.apply(left, *operator, right))
            }
        }
    }

    fn apply<'e>(&mut self, left: Value<'e>, operator: Operator, right: &'e Expression) -> Value<'e> {
        let holds: fn(Ordering) -> bool = match operator {
            Operator::Or => return if left.is_truthy() { left } else { self.value(right) },
            Operator::And => return if left.is_truthy() { self.value(right) } else { left },
            Operator::Equal => Ordering::is_eq,
            Operator::NotEqual => Ordering::is_ne,
            Operator::Less => Ordering::is_lt,
            Operator::LessOrEqual => Ordering::is_le,
            Operator::Greater => Ordering::is_gt,
            Operator::GreaterOrEqual => Ordering::is_ge,
        };
        let order = match (left, self.value(right)) {
            (Value::Text(left), Value::Text(right)) => {
                if !matches!(operator, Operator::Equal | Operator::NotEqual) {
                    self.warn_if_numeric(&left, &right);
                }
                Some(left.encode_utf16().cmp(right.encode_utf16()))
            }
            (left, right) => left.number().partial_cmp(&right.number()),
        };
        // NaN has no order, and is unequal to everything.
        Value::Boolean(order.map_or(operator == Operator::NotEqual, holds))
    }

    fn warn_if_numeric(&mut self, left: &str, right: &str) {
        if self.warnings.len() < MAX_WARNINGS && numeric(left).and(numeric(right)).is_some() {
            self.warnings.push(format!(
                "the condition compares '{}' with '{}' as text, because neither is an unquoted number",
                excerpt(left),
                excerpt(right)
            ));
        }
    }
}
