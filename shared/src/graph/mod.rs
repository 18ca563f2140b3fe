//! A flow as a picture: layers from left to right, with embedded flows open in place.
//!
//! The work is near-linear in jobs and dependencies. The general layout crates take over ten seconds for 10,000 jobs.

mod arrange;
mod critical;
mod heights;
mod layers;
mod order;
mod svg;
#[cfg(test)]
mod tests;

pub use self::critical::critical_path;
pub use self::svg::svg;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Point {
    x: f64,
    y: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Size {
    width: f64,
    height: f64,
}
