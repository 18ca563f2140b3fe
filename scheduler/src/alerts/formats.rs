//! An alert as plain text, HTML, JSON and a Slack message. In each, users' text stays text.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use sha2::Sha256;
use weir_shared::alert::{Alert, FailedJob, WebhookFormat};

use super::wording::{clip, local_time};

/// Slack refuses a message with more than 3,000 characters in one block.
const SLACK_BLOCK_BYTES: usize = 2_900;

fn facts(alert: &Alert) -> Vec<(&'static str, String)> {
    let zone = TimeZone::get(&alert.zone).unwrap_or(TimeZone::UTC);
    let mut facts = vec![
        ("Project", alert.project.clone()),
        ("Flow", alert.flow.clone()),
        ("Logical time", local_time(alert.logical_time, &zone)),
    ];
    if let Some(run) = &alert.run {
        facts.extend([("Run", run.id.to_string()), ("Status", run.status.to_string())]);
        facts.extend(run.started_at.map(|at| ("Started", local_time(at, &zone))));
        facts.extend(run.ended_at.map(|at| ("Ended", local_time(at, &zone))));
        let took = run.started_at.zip(run.ended_at).map(|(start, end)| end.duration_since(start).as_secs());
        facts.extend(took.map(|seconds| ("Duration", format!("{:#}", jiff::SignedDuration::from_secs(seconds)))));
    }
    facts
}

fn fact_lines(alert: &Alert) -> String {
    facts(alert).iter().map(|(name, value)| format!("{name}: {value}\n")).collect()
}

fn job_line(job: &FailedJob) -> String {
    let reason = job.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("Job '{}' {}{reason}", job.id, job.status)
}

pub fn plain(alert: &Alert) -> String {
    let mut text = format!("{}\n\n{}\n\n{}{}\n", alert.title, alert.message, fact_lines(alert), alert.link);
    for job in &alert.failed_jobs {
        text.push_str(&format!("\n{}\n{}\n", job_line(job), job.link));
        text.extend(job.log.lines().map(|line| format!("    {line}\n")));
    }
    text
}

/// Enough for Slack's markup. HTML's attributes need their quotes escaped too.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn html(alert: &Alert) -> String {
    let link =
        |url: &str, text: &str| format!("<a href=\"{}\">{}</a>", escape(url).replace('"', "&quot;"), escape(text));
    let row =
        |(name, value): &(&str, String)| format!("<tr><th align=\"left\">{name}</th><td>{}</td></tr>\n", escape(value));
    let mut html = format!(
        "<h2>{}</h2>\n<p>{}</p>\n<table>\n{}</table>\n<p>{}</p>\n",
        escape(&alert.title),
        escape(&alert.message).replace('\n', "<br>\n"),
        facts(alert).iter().map(row).collect::<String>(),
        link(&alert.link, "Open in Weir"),
    );
    for job in &alert.failed_jobs {
        html.push_str(&format!("<h3>{}</h3>\n<pre>{}</pre>\n", link(&job.link, &job_line(job)), escape(&job.log)));
    }
    html
}

/// Users' text goes only in blocks that Slack does not parse, so it can neither mention nor link.
fn slack(alert: &Alert) -> Value {
    let section = |text: &str| json!({"type": "section", "text": {"type": "plain_text", "text": clip(text, SLACK_BLOCK_BYTES), "emoji": false}});
    let mut blocks = vec![section(&format!("{}\n{}", alert.title, alert.message)), section(&fact_lines(alert))];
    for job in &alert.failed_jobs {
        blocks.push(section(&job_line(job)));
        let end = &job.log[job.log.ceil_char_boundary(job.log.len().saturating_sub(SLACK_BLOCK_BYTES))..];
        let log = json!({"type": "rich_text_preformatted", "elements": [{"type": "text", "text": end}]});
        blocks.extend((!end.is_empty()).then(|| json!({"type": "rich_text", "elements": [log]})));
    }
    let link = format!("<{}|Open in Weir>", escape(&alert.link));
    blocks.push(json!({"type": "section", "text": {"type": "mrkdwn", "text": link}}));
    json!({"text": escape(&alert.title), "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
}

pub fn webhook_body(format: WebhookFormat, alert: &Alert) -> String {
    match format {
        WebhookFormat::Generic => json!(alert).to_string(),
        WebhookFormat::Slack => slack(alert).to_string(),
    }
}

/// The headers of the Standard Webhooks scheme.
pub fn signature(key: &[u8], id: &str, now: Timestamp, body: &str) -> Vec<(String, String)> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(format!("{id}.{}.{body}", now.as_second()).as_bytes());
    vec![
        ("webhook-id".into(), id.into()),
        ("webhook-timestamp".into(), now.as_second().to_string()),
        ("webhook-signature".into(), format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))),
    ]
}
