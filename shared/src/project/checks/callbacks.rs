//! The `job.notification.EVENT.N.FIELD` properties that could never be sent.

use super::Finding;
use crate::project::diagnostic::Quoted;
use crate::project::layers::{Layers, is_unresolved};
use crate::run::{CALLBACK_PREFIX as PREFIX, CALLBACKS_PER_EVENT};

const EVENTS: [&str; 4] = ["started", "success", "failure", "completed"];
const MAX_BODY_CHARS: usize = 4096;

pub(super) fn check(layers: Layers<'_>) -> Vec<Finding<'_>> {
    let mut findings = Vec::new();
    if layers.with_prefix(PREFIX).next().is_none() {
        return findings;
    }
    for event in EVENTS {
        let key = format!("{PREFIX}{event}.0.url");
        if let Some((_, location)) = layers.setting(&key) {
            let cause = format!("sets `{key}`, but callbacks are numbered from 1");
            findings.push(Finding::new(&key, location, cause, "renumber them"));
        }
        let numbered = (1..=CALLBACKS_PER_EVENT).map(|number| format!("{PREFIX}{event}.{number}"));
        let callbacks = numbered.take_while(|callback| layers.setting(&format!("{callback}.url")).is_some());
        findings.extend(callbacks.filter_map(|callback| check_request(&callback, layers)));
    }
    findings
}

fn check_request<'a>(callback: &str, layers: Layers<'a>) -> Option<Finding<'a>> {
    let (method_key, body_key) = (format!("{callback}.method"), format!("{callback}.body"));
    let (method, location) = layers.setting(&method_key)?;
    if method == "GET" || is_unresolved(method) {
        return None;
    }
    if method != "POST" {
        let cause = format!("sets `{method_key}` to {}", Quoted(method));
        return Some(Finding::new(&method_key, location, cause, "use `GET` or `POST`, in upper case"));
    }
    let Some((body, body_location)) = layers.setting(&body_key) else {
        let cause = format!("has a POST callback but no `{body_key}`");
        return Some(Finding::new(&method_key, location, cause, "add the body, or use `GET`"));
    };
    let cause = format!("has a `{body_key}` longer than {MAX_BODY_CHARS} characters");
    (body.chars().count() > MAX_BODY_CHARS).then(|| Finding::new(&body_key, body_location, cause, "shorten it"))
}
