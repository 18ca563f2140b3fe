//! Finds the constructor or method that a call names.

use super::moment::{self, Class, Moment};
use super::pattern::{Dialect, Pattern, zone_id};
use super::value::{Evaluated, Number, Value, unsupported};
use super::{Context, strings};

pub(super) fn function(name: &str, arguments: &[Value], context: &mut Context) -> Evaluated {
    match (name, arguments) {
        ("new", [Value::Text(class), arguments @ ..]) => construct(class, arguments, context),
        ("size", [value]) => method(value.clone(), "size", &[], context),
        ("empty", [value]) => method(value.clone(), "isEmpty", &[], context),
        _ => Err(unsupported("an expression", name, arguments)),
    }
}

fn construct(class: &str, arguments: &[Value], context: &mut Context) -> Evaluated {
    let moment = |class| Moment::construct(class, arguments, context.now()?).map(Value::Moment);
    match (class, arguments) {
        ("org.joda.time.DateTime", _) => moment(Class::DateTime),
        ("org.joda.time.LocalDate", _) => moment(Class::LocalDate),
        ("org.joda.time.LocalDateTime", _) => moment(Class::LocalDateTime),
        ("java.util.Date", _) => moment(Class::Date),
        ("java.text.SimpleDateFormat", [Value::Text(pattern)]) => {
            Pattern::new(pattern, Dialect::Jdk).map(Value::Format)
        }
        ("java.lang.String", []) => Ok(Value::Text(String::new())),
        ("java.lang.String", [text @ Value::Text(_)]) => Ok(text.clone()),
        ("java.lang.Integer" | "java.lang.Long", [number]) => Ok(Value::Whole(number.whole::<i64>()?.into())),
        ("java.lang.Double", [number]) => method(number.clone(), "doubleValue", &[], context),
        _ => Err("Weir does not support this class with these arguments; it has Joda's DateTime, LocalDate and \
                  LocalDateTime, and Java's Date, SimpleDateFormat, String, Integer, Long and Double"
            .to_owned()),
    }
}

/// `date.year` is short for `date.getYear()`.
pub(super) fn getter(receiver: Value, name: &str, context: &mut Context) -> Evaluated {
    if let (Value::List(items), "length") = (&receiver, name) {
        return Ok(Value::count(items.len()));
    }
    let (initial, rest) = name.split_at(1);
    method(receiver, &format!("get{}{rest}", initial.to_ascii_uppercase()), &[], context)
}

pub(super) fn method(receiver: Value, name: &str, arguments: &[Value], context: &mut Context) -> Evaluated {
    match (&receiver, name, arguments) {
        (_, "toString", []) => receiver.into_text().map(Value::Text),
        (_, "intValue" | "longValue" | "doubleValue", []) => match (receiver.number(), name) {
            (Some(number), "doubleValue") => Ok(Value::Fraction(number.to_f64())),
            (Some(Number::Whole(number)), _) => Ok(Value::Whole(number)),
            (Some(Number::Fraction(number)), _) => Ok(Value::Whole(number as i128)),
            (None, _) => Err(format!("{} stands where a number is needed", receiver.kind())),
        },
        (Value::Text(text), ..) => strings::method(text, name, arguments, context),
        (Value::Moment(moment), ..) => moment.method(name, arguments, context.now()?),
        (Value::Field(moment, field), ..) => moment.field_method(*field, name, arguments),
        (Value::List(items), "size", []) => Ok(Value::count(items.len())),
        (Value::List(items), "get", [index]) => {
            let item = items.get(index.whole::<usize>()?).ok_or("an index is past the end of its list")?;
            Ok(Value::Text(item.clone()))
        }
        // JEXL reaches a static method only through an instance, as in `date.getZone().forID("UTC")`.
        (Value::Zone(_), "forID" | "forOffsetHours", [zone]) => moment::zone(zone).map(Value::Zone),
        (Value::Zone(zone), "getID", []) => Ok(Value::Text(zone_id(zone))),
        (Value::Format(pattern), "format", [time @ (Value::Moment(_) | Value::Whole(_))]) => {
            let date = Moment::construct(Class::Date, std::slice::from_ref(time), context.now()?)?;
            pattern.format(&date.at).map(Value::Text)
        }
        (Value::Format(pattern), "parse", [Value::Text(text)]) => {
            let now = context.now()?;
            Moment::on_clock(Class::Date, pattern.parse(text, now.year())?, now.time_zone()).map(Value::Moment)
        }
        _ => Err(unsupported(receiver.kind(), name, arguments)),
    }
}
