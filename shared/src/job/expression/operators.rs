//! Arithmetic, comparison and logic.

use std::cmp::Ordering;

use super::Context;
use super::value::{Evaluated, Number, Value};

const TOO_LARGE: &str = "a number is too large";

pub(super) fn unary(operator: &str, operand: &Value) -> Evaluated {
    match (operator, operand.number()) {
        ("!", _) => Ok(Value::Bool(!operand.is_true())),
        ("~", _) => Ok(Value::Whole(!operand.whole::<i128>()?)),
        (_, Some(Number::Whole(number))) => Ok(Value::Whole(number.checked_neg().ok_or(TOO_LARGE)?)),
        (_, Some(Number::Fraction(number))) => Ok(Value::Fraction(-number)),
        (_, None) => Err(format!("`-` needs a number, not {}", operand.kind())),
    }
}

/// `right` may be an error that `&&` or `||` never looks at.
pub(super) fn binary(operator: &str, left: Value, right: Evaluated, context: &mut Context) -> Evaluated {
    match operator {
        "&&" => return Ok(Value::Bool(left.is_true() && right?.is_true())),
        "||" => return Ok(Value::Bool(left.is_true() || right?.is_true())),
        _ => {}
    }
    let right = right?;
    let ordered = |holds: fn(Ordering) -> bool| {
        let incomparable = || format!("`{operator}` cannot compare {} with {}", left.kind(), right.kind());
        compare(&left, &right).map(|order| Value::Bool(holds(order))).ok_or_else(incomparable)
    };
    match (operator, numbers(&left, &right)) {
        ("==" | "!=", _) => Ok(Value::Bool((compare(&left, &right) == Some(Ordering::Equal)) == (operator == "=="))),
        ("<", _) => ordered(Ordering::is_lt),
        ("<=", _) => ordered(Ordering::is_le),
        (">", _) => ordered(Ordering::is_gt),
        (">=", _) => ordered(Ordering::is_ge),
        ("&", _) => Ok(Value::Whole(left.whole::<i128>()? & right.whole::<i128>()?)),
        ("|", _) => Ok(Value::Whole(left.whole::<i128>()? | right.whole::<i128>()?)),
        ("^", _) => Ok(Value::Whole(left.whole::<i128>()? ^ right.whole::<i128>()?)),
        (_, Some((left, right))) => arithmetic(operator, left, right),
        ("+", None) => {
            let (left, right) = (left.into_text()?, right.into_text()?);
            context.reserve(left.len() + right.len())?;
            Ok(Value::Text(left + &right))
        }
        (_, None) => Err(format!("`{operator}` needs two numbers, not {} and {}", left.kind(), right.kind())),
    }
}

/// As in JEXL, an empty string beside a number is 0.
fn numbers(left: &Value, right: &Value) -> Option<(Number, Number)> {
    let zero_if_empty =
        |value: &Value| matches!(value, Value::Text(text) if text.is_empty()).then_some(Number::Whole(0));
    match (left.number(), right.number()) {
        (None, None) => None,
        (first, second) => first.or_else(|| zero_if_empty(left)).zip(second.or_else(|| zero_if_empty(right))),
    }
}

fn arithmetic(operator: &str, left: Number, right: Number) -> Evaluated {
    if matches!(operator, "/" | "%") && right.to_f64() == 0.0 {
        return Err("it divides by zero".to_owned());
    }
    let value = if let (Number::Whole(left), Number::Whole(right)) = (left, right) {
        let result = match operator {
            "+" => left.checked_add(right),
            "-" => left.checked_sub(right),
            "*" => left.checked_mul(right),
            "/" => left.checked_div(right),
            // JEXL's remainder is never negative, which suits `(hour - 3) % 24`.
            _ => left.checked_rem_euclid(right),
        };
        result.map(Value::Whole)
    } else {
        let (left, right) = (left.to_f64(), right.to_f64());
        let result = match operator {
            "+" => left + right,
            "-" => left - right,
            "*" => left * right,
            "/" => left / right,
            _ => left % right,
        };
        result.is_finite().then_some(Value::Fraction(result))
    };
    value.ok_or_else(|| TOO_LARGE.to_owned())
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        (Value::Moment(left), Value::Moment(right)) => Some(left.at.cmp(&right.at)),
        (Value::Bool(_), _) | (_, Value::Bool(_)) => Some(left.is_true().cmp(&right.is_true())),
        _ => match left.number().zip(right.number())? {
            (Number::Whole(left), Number::Whole(right)) => Some(left.cmp(&right)),
            (left, right) => left.to_f64().partial_cmp(&right.to_f64()),
        },
    }
}
