//! A run's options, from Azkaban's parameters and back in its two shapes.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::{Value, json};
use weir_shared::project::Emails;
use weir_shared::run::{Concurrency, FailureAction, RunOptions};

use super::params::Params;
use super::sla;
use crate::operations::{Error, Result};

/// In `runtimeProperty`, the flow itself.
const ROOT: &str = "ROOT";
/// An embedded flow's id is repeated for each job in it, so the ids can be far larger than the parameter.
const DISABLED_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(untagged)]
enum Disabled {
    Job(String),
    Within { id: String, children: Option<Vec<Disabled>> },
}

pub fn read(params: &Params) -> Result<RunOptions> {
    parse(params).map_err(|cause| Error::Invalid(format!("Error parsing flow options: {cause}")))
}

fn parse(params: &Params) -> Result<RunOptions> {
    let concurrency = match params.filled("concurrentOption") {
        None | Some("skip") => Concurrency::Skip,
        Some("pipeline") => Concurrency::Pipeline,
        Some("queue") => Concurrency::Queue,
        Some(_) => Concurrency::Ignore,
    };
    let overriding = |list: &str| {
        params.is_true(&format!("{list}Override")).then(|| addresses(params.get(list).unwrap_or_default()))
    };
    let mut options = RunOptions {
        concurrency,
        pipeline_level: (concurrency == Concurrency::Pipeline).then(|| params.number("pipelineLevel")).transpose()?,
        on_failure: params.filled("failureAction").map(|word| FailureAction::named(word).unwrap_or_default()),
        failure_emails: overriding("failureEmails"),
        success_emails: overriding("successEmails"),
        notify_first_failure: params.boolean("notifyFailureFirst"),
        params: params.group("flowOverride").map(|(key, value)| (key.into(), value.into())).collect(),
        slas: sla::read(params, "slaSettings")?,
        ..RunOptions::default()
    };
    if !options.params.is_empty() && params.group("runtimeProperty").next().is_some() {
        return Err(Error::Invalid("flowOverride and runtimeProperty cannot be mixed".into()));
    }
    for (path, value) in params.group("runtimeProperty") {
        let form = || Error::Invalid("write a runtime property as runtimeProperty[node][key]".into());
        let (node, key) = path.split_once("][").ok_or_else(form)?;
        let values =
            if node == ROOT { &mut options.params } else { options.job_params.entry(node.into()).or_default() };
        values.insert(key.into(), value.into());
    }
    if let Some(list) = params.filled("disabled") {
        let not_a_list = |_| Error::Invalid("disabled must be a JSON array of job ids".into());
        let list = serde_json::from_str(list).map_err(not_a_list)?;
        add_nested_ids(list, "", &mut options.disabled, &mut 0)?;
    }
    Ok(options)
}

fn add_nested_ids(list: Vec<Disabled>, prefix: &str, ids: &mut Vec<String>, bytes: &mut usize) -> Result<()> {
    for entry in list {
        let (Disabled::Job(name) | Disabled::Within { id: name, .. }) = &entry;
        let id = format!("{prefix}{name}");
        *bytes += id.len() + size_of::<String>();
        if *bytes > DISABLED_BYTES {
            return Err(Error::TooLarge("disabled names too many jobs".into()));
        }
        match entry {
            Disabled::Within { children: Some(inner), .. } => add_nested_ids(inner, &(id + ":"), ids, bytes)?,
            _ => ids.push(id),
        }
    }
    Ok(())
}

pub fn addresses(list: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    let words = list.split(|c: char| c == ',' || c == ';' || c.is_whitespace());
    words.filter(|word| !word.is_empty() && seen.insert(word.to_lowercase())).map(Into::into).collect()
}

/// No flow nests this deep, and a name with more colons must not make as deep a tree.
const DEEPEST_SHOWN: usize = 40;

fn disabled_tree<'a>(ids: impl IntoIterator<Item = &'a str>, depth: usize) -> Vec<Value> {
    let (mut tree, mut flows) = (Vec::new(), BTreeMap::<&str, Vec<&str>>::new());
    for id in ids {
        match id.split_once(':').filter(|_| depth < DEEPEST_SHOWN) {
            Some((flow, inner)) => flows.entry(flow).or_default().push(inner),
            None => tree.push(json!({"name": id, "children": null, "embeddedFlow": false})),
        }
    }
    let flow = |(name, inner)| json!({"name": name, "children": disabled_tree(inner, depth + 1), "embeddedFlow": true});
    tree.extend(flows.into_iter().map(flow));
    tree
}

fn concurrency(options: &RunOptions) -> Value {
    json!(options.concurrency)
}

/// As `flowInfo` has them. `own` are the flow's addresses.
pub fn of_run(options: &RunOptions, on_failure: FailureAction, own: &Emails) -> Value {
    json!({
        "successEmails": options.success_emails.as_ref().unwrap_or(&own.success),
        "failureEmails": options.failure_emails.as_ref().unwrap_or(&own.failure),
        "successEmailsOverride": options.success_emails.is_some(),
        "failureEmailsOverride": options.failure_emails.is_some(),
        "notifyFailureFirst": options.notify_first_failure.unwrap_or(true),
        "notifyFailureLast": false,
        "failureAction": match on_failure {
            FailureAction::FinishCurrent => "finishCurrent",
            FailureAction::FinishPossible => "finishPossible",
            FailureAction::CancelImmediately => "cancelImmediately",
        },
        "concurrentOptions": concurrency(options),
        "pipelineLevel": options.pipeline_level,
        "pipelineExecution": null,
        "queueLevel": 0,
        "flowParam": options.params,
        "runtimeProperties": options.job_params,
        "disabled": disabled_tree(options.disabled.iter().map(String::as_str), 0),
    })
}

/// As `fetchSchedule` has them.
pub fn of_schedule(options: &RunOptions) -> Value {
    json!({
        "concurrentOption": concurrency(options),
        "failureAction": match options.on_failure.unwrap_or_default() {
            FailureAction::FinishCurrent => "FINISH_CURRENTLY_RUNNING",
            FailureAction::FinishPossible => "FINISH_ALL_POSSIBLE",
            FailureAction::CancelImmediately => "CANCEL_ALL",
        },
        "failureActionOverridden": options.on_failure.is_some(),
        "failureEmails": options.failure_emails.as_deref().unwrap_or_default(),
        "failureEmailsOverridden": options.failure_emails.is_some(),
        "successEmails": options.success_emails.as_deref().unwrap_or_default(),
        "successEmailsOverridden": options.success_emails.is_some(),
        "notifyOnFirstFailure": options.notify_first_failure.unwrap_or(true),
        "notifyOnLastFailure": false,
        "pipelineLevel": options.pipeline_level,
        "pipelineExecutionId": null,
        "queueLevel": 0,
        "flowParameters": options.params,
        "runtimeProperties": options.job_params,
        "disabledJobs": disabled_tree(options.disabled.iter().map(String::as_str), 0),
        "slaOptions": sla::settings(&options.slas),
        "mailCreator": "default",
        "memoryCheck": true,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(query: &str) -> Result<RunOptions> {
        read(&Params::parse(query).unwrap())
    }

    #[test]
    fn no_parameters_leave_everything_to_the_flow() {
        assert_eq!(options("disabled=&pipelineLevel=2&failureEmails=a@x").unwrap(), RunOptions::default());
    }

    #[test]
    fn unknown_words_mean_what_they_do_to_azkaban() {
        let read = options("concurrentOption=concurrent&failureAction=explode").unwrap();
        assert_eq!((read.concurrency, read.on_failure), (Concurrency::Ignore, Some(FailureAction::FinishCurrent)));
    }

    #[test]
    fn disabled_jobs_reach_into_embedded_flows() {
        let read = options(r#"disabled=["a",{"id":"s","children":["b",{"id":"t","children":["c"]}]},{"id":"u"}]"#);
        assert_eq!(read.unwrap().disabled, ["a", "s:b", "s:t:c", "u"]);
        let inner = json!({"name": "b", "children": null, "embeddedFlow": false});
        assert_eq!(disabled_tree(["s:b"], 0), [json!({"name": "s", "children": [inner], "embeddedFlow": true})]);
    }

    #[test]
    fn what_cannot_be_meant_is_refused() {
        let swollen =
            format!(r#"disabled=[{{"id":"{}","children":[{}""]}}]"#, "x".repeat(99_999), r#""","#.repeat(999));
        for (query, cause) in [
            ("concurrentOption=pipeline", "pipelineLevel"),
            ("disabled=a,b", "JSON array"),
            ("runtimeProperty[a]=1", "runtimeProperty[node][key]"),
            ("runtimeProperty[ROOT][a]=1&flowOverride[b]=2", "cannot be mixed"),
            (&swollen, "too many jobs"),
        ] {
            let error = options(query).unwrap_err().to_string();
            assert!(error.starts_with("Error parsing flow options: ") && error.contains(cause), "{error}");
        }
    }
}
