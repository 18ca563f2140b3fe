//! Reads the JSON object that a job leaves in `$JOB_OUTPUT_PROP_FILE`.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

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
    let mut documents = serde_json::Deserializer::from_str(&text).into_iter::<BTreeMap<String, &RawValue>>();
    let object = match documents.next() {
        Some(Ok(object)) => object,
        // Any other kind of error would quote the file.
        Some(Err(error)) if !error.is_data() => return ignored(format!("it is not JSON ({error})")),
        _ => return ignored("it is not a JSON object".to_owned()),
    };
    let mut warnings = Vec::new();
    if documents.next().is_some() {
        warnings.push("The output file goes on after its first JSON object; the rest was ignored".to_owned());
    }
    let mut nulls = object.iter().filter(|(_, value)| value.get() == "null");
    if let Some((key, _)) = nulls.next() {
        warnings.push(match nulls.count() {
            0 => format!("The output `{key}` is null, so it was left out"),
            others => format!("The output `{key}` and {others} more are null, so they were left out"),
        });
    }
    (object.into_iter().filter_map(|(key, value)| Some((key, as_text(value)?))).collect(), warnings)
}

fn as_text(written: &RawValue) -> Option<String> {
    match serde_json::from_str(written.get()) {
        Ok(Value::Null) => None,
        Ok(Value::String(text)) => Some(text),
        Ok(Value::Number(number)) if written.get().contains(['.', 'e', 'E']) => number.as_f64().map(java_double),
        // As written, a long id keeps all of its digits.
        Ok(Value::Number(_)) | Err(_) => Some(written.get().to_owned()),
        Ok(other) => Some(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::job::testing::{assert_mentions, seeded};

    #[test]
    fn every_value_becomes_text() {
        for (json, text) in [
            (r#""a \"b\" \u65e5""#, "a \"b\" 日"),
            ("1", "1"),
            ("true", "true"),
            ("1.50", "1.5"),
            ("1e3", "1000.0"),
            ("123456789012345678901234567890", "123456789012345678901234567890"),
            (
                r#"[1,
 "a"]"#,
                r#"[1,"a"]"#,
            ),
            (r#"{"x": "y"}"#, r#"{"x":"y"}"#),
        ] {
            let (outputs, warnings) = parse_outputs(format!("{{\"k\": {json} }}\n").as_bytes());
            assert_eq!((&*outputs["k"], warnings.len()), (text, 0));
        }
    }

    #[test]
    fn an_empty_file_and_a_byte_order_mark_are_harmless() {
        for empty in ["", " \n", "\u{feff}", "{}"] {
            assert_eq!(parse_outputs(empty.as_bytes()), (Values::new(), vec![]));
        }
        assert_eq!(parse_outputs("\u{feff}{\"k\": 1}".as_bytes()).0["k"], "1");
    }

    #[test]
    fn anything_but_an_object_gives_no_outputs_and_a_warning_that_does_not_quote_it() {
        for file in [&b"k=hunter2"[..], b"\"hunter2\"", b"[1]", b"null", b"{\"k\": \"hunter2", b"{\"k\": \"\xff\"}"] {
            let (outputs, warnings) = parse_outputs(file);
            assert!(outputs.is_empty() && !warnings[0].contains("hunter2"), "{warnings:?}");
            assert_mentions(&warnings[0], "The output file was ignored");
        }
    }

    #[test]
    fn a_null_drops_its_own_key_only() {
        let (outputs, warnings) = parse_outputs(br#"{"gone": null, "kept": 1}"#);
        assert_eq!(outputs.keys().collect::<Vec<_>>(), ["kept"]);
        assert_eq!(warnings, ["The output `gone` is null, so it was left out"]);
    }

    #[test]
    fn only_the_first_of_several_objects_counts() {
        let (outputs, warnings) = parse_outputs(b"{\"a\": 1}\n{\"b\": 2}\n");
        assert_eq!(outputs.keys().collect::<Vec<_>>(), ["a"]);
        assert_mentions(&warnings[0], "the rest was ignored");
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let list = "[".repeat(200_000) + &"]".repeat(200_000);
        assert_eq!(parse_outputs(format!("{{\"k\":{list}}}").as_bytes()).0["k"], list);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn no_file_panics(bytes: Vec<u8>, value in r#"[\[\]{}",:\\0-9.eu-]{0,10}"#) {
            parse_outputs(&bytes);
            parse_outputs(format!("{{\"k\":{value}}}").as_bytes());
        }

        #[test]
        fn any_strings_come_back_unchanged(outputs in prop::collection::btree_map(".{0,6}", "(?s).{0,12}", 0..4)) {
            prop_assert_eq!(parse_outputs(&serde_json::to_vec(&outputs).unwrap()), (outputs, vec![]));
        }
    }
}
