//! Reads a project folder or zip, in either of Azkaban's formats.

mod model;

pub use model::{Emails, Flow, Node, Project, Scope, Trigger, TriggerDependency};
