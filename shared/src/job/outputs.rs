//! Reads the JSON object that a job leaves in `$JOB_OUTPUT_PROP_FILE`.

use serde_json::Value;

use super::numbers::java_double;
use crate::properties::Values;

/// A job's outputs, and warnings for its log. A file that cannot be understood gives no outputs and fails nothing.
pub fn parse_outputs(bytes: &[u8]) -> (Values, Vec<String>) {
    let (text, _, had_bad_bytes) = encoding_rs::UTF_8.decode(bytes);
    if text.trim().is_empty() {
        return (Values::new(), Vec::new());
    }
    let ignored = |why: String| {
        let warning = format!(r#"The output file was ignored: {why}. Write one JSON object, as in {{"rows": 12}}"#);
        (Values::new(), vec![warning])
    };
    if had_bad_bytes {
        return ignored("it is not UTF-8".to_owned());
    }
    let mut documents = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    let object = match documents.next() {
        Some(Ok(Value::Object(object))) => object,
        Some(Err(error)) => return ignored(format!("it is not JSON ({error})")),
        _ => return ignored("it is not a JSON object".to_owned()),
    };
    let mut warnings = Vec::new();
    if documents.next().is_some() {
        warnings.push("The output file goes on after its first JSON object; the rest was ignored".to_owned());
    }
    let mut nulls = object.iter().filter(|(_, value)| value.is_null());
    if let Some((key, _)) = nulls.next() {
        warnings.push(match nulls.count() {
            0 => format!("The output `{key}` is null, so it was left out"),
            others => format!("The output `{key}` and {others} more are null, so they were left out"),
        });
    }
    (object.into_iter().filter_map(|(key, value)| Some((key, as_text(value)?))).collect(), warnings)
}

fn as_text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        Value::Number(number) if number.is_f64() => number.as_f64().map(java_double),
        other => Some(other.to_string()),
    }
}
