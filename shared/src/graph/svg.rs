//! Writes an arranged flow as SVG. Its look is in attributes, so that a file needs no stylesheet and a page's can
//! override it.

use std::fmt::{self, Display, Formatter, Write};

use super::arrange::{Arrangement, Arranger, Content, Edge, NODE_HEIGHT, PADDING};
use super::{Point, Size};
use crate::ids::NodeId;
use crate::run::Plan;

const MARGIN: f64 = 16.0;
/// Before the text goes an icon, and after a flow's name the sign that opens it.
const TEXT_INDENT: f64 = 34.0;
const SIGN_WIDTH: f64 = 26.0;
const TEXT_WIDTHS: (f64, f64) = (92.0, 280.0);

/// `is_open` says which embedded flows show their jobs.
pub fn svg(plan: &Plan, is_open: &dyn Fn(NodeId) -> bool) -> String {
    let width_of = |node| {
        let [name, kind] = labels(plan, node);
        let sign = if plan.is_flow(node) { SIGN_WIDTH } else { 0.0 };
        (TEXT_INDENT + text_width(&name).max(text_width(&kind) * 0.85).max(TEXT_WIDTHS.0) + 10.0 + sign).ceil()
    };
    Picture { plan, top: Arranger { plan, is_open, width_of: &width_of }.arrange(None) }.to_string()
}

struct Picture<'a> {
    plan: &'a Plan,
    top: Arrangement,
}

impl Display for Picture<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (width, height) = (self.top.size.width + 2.0 * MARGIN, self.top.size.height + 2.0 * MARGIN);
        writeln!(
            f,
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="system-ui, sans-serif" font-size="13" fill="#1c2430" aria-label="{}">"##,
            Escaped(&self.plan.flow().name)
        )?;
        writeln!(f, r##"<rect class="paper" width="{width}" height="{height}" fill="#fff"/>"##)?;
        self.flow(f, &self.top, Point { x: MARGIN, y: MARGIN })?;
        writeln!(f, "</svg>")
    }
}

impl Picture<'_> {
    fn flow(&self, f: &mut Formatter<'_>, flow: &Arrangement, origin: Point) -> fmt::Result {
        writeln!(f, r##"<g class="edges" fill="none" stroke="#98a2b3" stroke-width="1.25">"##)?;
        flow.edges.iter().try_for_each(|one| edge(f, one, origin))?;
        writeln!(f, "</g>")?;
        for placed in &flow.boxes {
            let corner = placed.corner.from(origin);
            match &placed.content {
                Content::Node(node) => self.node(f, *node, corner, placed.size.width, "")?,
                Content::Open(node, inside) => {
                    frame(f, corner, placed.size)?;
                    self.node(f, *node, corner, placed.size.width, " open")?;
                    self.flow(f, inside, Point { x: PADDING, y: NODE_HEIGHT + PADDING }.from(corner))?;
                }
                Content::Grid(cells, width) => {
                    writeln!(f, r#"<g data-grid="{}">"#, cells[0].0)?;
                    frame(f, corner, placed.size)?;
                    let (Point { x, y }, count) = (Point { x: PADDING, y: 23.0 }.from(corner), cells.len());
                    writeln!(f, r#"<text class="caption" x="{x}" y="{y}" font-size="11">{count} side by side</text>"#)?;
                    cells.iter().try_for_each(|(node, at)| self.node(f, *node, at.from(corner), *width, ""))?;
                    writeln!(f, "</g>")?;
                }
            }
        }
        Ok(())
    }

    fn node(&self, f: &mut Formatter<'_>, node: NodeId, Point { x, y }: Point, width: f64, open: &str) -> fmt::Result {
        let ([name, kind], is_flow) = (labels(self.plan, node), self.plan.is_flow(node));
        let class = if is_flow { "node flow" } else { "node" };
        write!(f, r#"<g class="{class}{open}" data-node="{node}" transform="translate({x} {y})">"#)?;
        write!(f, r##"<rect width="{width}" height="{NODE_HEIGHT}" rx="8" fill="#fff" stroke="#98a2b3"/>"##)?;
        write!(f, r##"<path class="dot" d="M14 22a4 4 0 1 0 8 0a4 4 0 1 0-8 0" fill="none" stroke="#667085"/>"##)?;
        write!(f, r#"<text class="name" x="{TEXT_INDENT}" y="19">{}</text>"#, Escaped(&name))?;
        write!(f, r##"<text class="note" x="{TEXT_INDENT}" y="34" font-size="11" fill="#667085">"##)?;
        write!(f, "{}</text>", Escaped(&kind))?;
        if is_flow {
            let (left, upright) = (width - SIGN_WIDTH + 2.0, if open.is_empty() { "m-5-5v10" } else { "" });
            write!(f, r##"<path class="sign" d="M{left} 22h10{upright}" stroke="#667085" stroke-width="1.5"/>"##)?;
        }
        writeln!(f, "</g>")
    }
}

fn frame(f: &mut Formatter<'_>, Point { x, y }: Point, Size { width, height }: Size) -> fmt::Result {
    write!(f, r#"<rect class="frame" x="{x}" y="{y}" width="{width}" height="{height}" rx="8" "#)?;
    writeln!(f, r##"fill="#667085" fill-opacity=".06" stroke="#cdd3dd"/>"##)
}

fn edge(f: &mut Formatter<'_>, edge: &Edge, origin: Point) -> fmt::Result {
    let mut stretches = edge.stretches.iter().map(|(start, end)| (start.from(origin), end.from(origin)));
    let Some((start, mut pen)) = stretches.next() else { return Ok(()) };
    write!(f, r#"<path data-from="{}" data-to="{}" d="M{} {}"#, edge.from, edge.to, start.x, start.y)?;
    for (start, end) in stretches {
        if start.y != pen.y {
            // It is level again before the arrow's head.
            let level = start.x - 6.0;
            let half = (pen.x + level) / 2.0;
            write!(f, "H{}C{half} {} {half} {} {level} {}", pen.x, pen.y, start.y, start.y)?;
        }
        pen = end;
    }
    writeln!(f, r#"H{}m-4-3.5l4 3.5l-4 3.5"/>"#, pen.x - 1.0)
}

impl Point {
    fn from(self, origin: Self) -> Self {
        Self { x: origin.x + self.x, y: origin.y + self.y }
    }
}

/// Its name, and the line below.
fn labels(plan: &Plan, node: NodeId) -> [String; 2] {
    let definition = plan.definition(node);
    let kind = match plan.inside(node).filter(|&inner| !plan.is_flow(inner)).count() {
        0 => shortened(&definition.job_type),
        1 => "flow of 1 job".into(),
        jobs => format!("flow of {jobs} jobs"),
    };
    [shortened(&definition.name), kind]
}

/// Without its middle if need be, because names that start alike differ at their ends.
fn shortened(text: &str) -> String {
    fn half(letters: impl Iterator<Item = char>) -> Vec<char> {
        let mut left = TEXT_WIDTHS.1 / 2.0 - 7.0;
        let fits = |&letter: &char| {
            left -= letter_width(letter);
            left >= 0.0
        };
        letters.take_while(fits).collect()
    }
    if text_width(text) <= TEXT_WIDTHS.1 {
        return text.into();
    }
    half(text.chars()).into_iter().chain(['…']).chain(half(text.chars().rev()).into_iter().rev()).collect()
}

/// The viewer's font is unknown, so this allows for a wide one.
fn text_width(text: &str) -> f64 {
    text.chars().map(letter_width).sum()
}

fn letter_width(letter: char) -> f64 {
    match letter {
        'i' | 'j' | 'l' | 'I' | '.' | ',' | '\'' | ' ' => 4.0,
        'f' | 'r' | 't' | '-' | '(' | ')' | '/' => 5.2,
        'm' | 'w' | 'M' | 'W' | '@' | '%' | '\u{1100}'.. => 13.0,
        'a'..='z' | '0'..='9' | '_' => 8.0,
        _ => 10.0,
    }
}

struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '<' | '>' | '&' | '"' => write!(f, "&#{};", u32::from(letter)),
            // XML has no way to write these.
            ..' ' | '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
            _ => f.write_char(letter),
        })
    }
}
