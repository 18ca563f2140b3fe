//! Small charts. They are SVG because a size cannot go in a `style` attribute. None holds a user's text.

use std::collections::BTreeMap;
use std::fmt::Write;

use weir_shared::status::Status;

use super::show::{self, Markup};

/// One bar of parts, each with its tone, that fills up as they reach `whole`.
pub fn bar(label: &str, whole: f64, parts: impl IntoIterator<Item = (&'static str, f64)>) -> Markup {
    let mut svg = format!(r#"<svg class="gauge" role="img" aria-label="{label}"><title>{label}</title>"#);
    let mut left = 0.0;
    for (tone, size) in parts {
        let width = 100.0 * size / whole.max(f64::MIN_POSITIVE);
        let _ = write!(svg, r#"<rect class="{tone}" x="{left:.1}%" width="{width:.1}%" height="100%"/>"#);
        left += width;
    }
    Markup(svg + "</svg>")
}

/// How far jobs or dates have come.
pub fn progress(counts: &BTreeMap<Status, u32>) -> Markup {
    let counts = || counts.iter().rev().filter(|(_, count)| **count > 0);
    let label =
        Vec::from_iter(counts().map(|(status, count)| format!("{count} {}", show::words(status).to_lowercase())));
    let order = ["good", "bad", "idle", "busy", "held", "warn"];
    let mut parts = Vec::from_iter(counts().filter(|(status, _)| **status > Status::Disabled));
    parts.sort_by_key(|(status, _)| order.iter().position(|&tone| tone == show::look(*status).1));
    let parts = parts.into_iter().map(|(status, &count)| (show::look(status).1, f64::from(count)));
    bar(&label.join(", "), counts().map(|(_, &count)| f64::from(count)).sum(), parts)
}

pub struct Column {
    pub title: String,
    pub link: Option<String>,
    /// From the bottom up, each with its tone.
    pub parts: Vec<(&'static str, f64)>,
}

/// At the right end of `places` places. The page gives the same facts in words, so links are not stops for the keyboard.
pub fn columns(label: &'static str, places: usize, columns: &[Column]) -> Markup {
    let tallest = columns.iter().map(|column| column.parts.iter().map(|part| part.1).sum()).fold(1e-9, f64::max);
    let pitch = 100.0 / places.max(columns.len()) as f64;
    let mut svg = format!(r#"<div class="chart" role="group" aria-label="{label}"><svg aria-hidden="true">"#);
    for (from_right, Column { title, link, parts }) in columns.iter().rev().enumerate() {
        let (left, width, mut top) = (100.0 - pitch * (from_right as f64 + 0.86), pitch * 0.72, 100.0);
        let href = link.as_ref().map(|link| format!(r#" href="{}" tabindex="-1""#, link.replace('&', "&amp;")));
        let _ = write!(svg, "<a{}><title>{title}</title>", href.unwrap_or_default());
        for (tone, size) in parts.iter().filter(|part| part.1 > 0.0) {
            // The smallest still shows.
            let height = 4.0 + 92.0 * size / tallest;
            top -= height;
            let _ = write!(
                svg,
                r#"<rect class="{tone}" x="{left:.2}%" y="{top:.1}%" width="{width:.2}%" height="{height:.1}%" rx="1.5"/>"#
            );
        }
        svg += "</a>";
    }
    Markup(svg + "</svg></div>")
}
