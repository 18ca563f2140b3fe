//! How Azkaban writes JSON, times and text.

use std::fmt::Write as _;
use std::io::{self, Write};

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

/// A client that finds one of these anywhere in an answer takes its session to have ended. Each has a spelling that
/// means the same in JSON.
const MARKERS: [(&str, &str); 3] = [
    ("Login error", r"Login\u0020error"),
    ("<!-- /.login -->", r"<!--\u0020/.login -->"),
    (r#""error" : "session""#, r#""error" :  "session""#),
];

/// Scripts search for text such as `"status" : "SUCCEEDED"`, spaces included.
struct SpacedColons(PrettyFormatter<'static>);

macro_rules! as_pretty {
    ($($method:ident($($first:ident)?)),*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, writer: &mut W $(, $first: bool)?) -> io::Result<()> {
            self.0.$method(writer $(, $first)?)
        }
    )*};
}

impl Formatter for SpacedColons {
    as_pretty!(begin_array(), end_array(), begin_array_value(first), end_array_value());
    as_pretty!(begin_object(), end_object(), begin_object_key(first), end_object_value());

    fn begin_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b" : ")
    }
}

#[derive(Clone, Copy)]
pub enum Layout {
    Indented,
    Compact,
}

pub fn json_text(body: &impl Serialize, layout: Layout) -> serde_json::Result<String> {
    let text = match layout {
        Layout::Compact => serde_json::to_string(body)?,
        Layout::Indented => {
            let mut writer = Serializer::with_formatter(Vec::new(), SpacedColons(PrettyFormatter::new()));
            body.serialize(&mut writer)?;
            String::from_utf8(writer.into_inner()).map_err(serde::ser::Error::custom)?
        }
    };
    let disarm =
        |text: String, (marker, spelling)| if text.contains(marker) { text.replace(marker, spelling) } else { text };
    Ok(MARKERS.into_iter().fold(text, disarm))
}

pub fn json_response(text: impl Into<String>) -> Response {
    ([(CONTENT_TYPE, "application/json")], text.into()).into_response()
}

pub fn millis(at: Option<Timestamp>) -> i64 {
    at.map_or(-1, Timestamp::as_millisecond)
}

/// For the fields that Azkaban's pages insert as HTML.
pub fn html(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '"' => escaped.push_str("&quot;"),
            _ if c.is_ascii() => escaped.push(c),
            _ => _ = write!(escaped, "&#{};", u32::from(c)),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn colons_have_a_space_on_both_sides() {
        let text = json_text(&json!({"a": {"b": [1, "c:d"]}}), Layout::Indented).unwrap();
        assert_eq!(text, "{\n  \"a\" : {\n    \"b\" : [\n      1,\n      \"c:d\"\n    ]\n  }\n}");
    }

    #[test]
    fn users_text_never_reads_as_the_end_of_a_session() {
        let body = json!({"data": "a Login error, <!-- /.login -->", "flowParam": {"error": "session"}});
        let text = json_text(&body, Layout::Indented).unwrap();
        assert!(MARKERS.iter().all(|(marker, _)| !text.contains(marker)), "{text}");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), body);
    }
}
