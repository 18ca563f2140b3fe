//! The `trigger` of a Flow 2.0 file: a schedule, and the data that a firing waits for.

use std::collections::HashSet;

use super::diagnostic::{Diagnostic, Quoted};
use super::model::{Trigger, TriggerDependency};

use super::yaml::{Field, Shapes, Yaml};
use crate::cron::Cron;

/// Ten days.
const MAX_WAIT_MINUTES: u32 = 14_400;
const OWNER: &&str = &"the trigger";

pub(super) fn read(trigger: &Field, shapes: &mut Shapes<'_>) -> Option<Trigger> {
    let keys = ["schedule", "maxWaitMins", "triggerDependencies"];
    let [schedule, max_wait, dependencies] = shapes.fields(trigger.line, &trigger.value, OWNER, keys)?;
    let dependencies = shapes.list(dependencies, OWNER);
    if max_wait.is_none() && !dependencies.is_empty() {
        let help = "add how long a firing may wait for them, as in `maxWaitMins: 60`";
        shapes.error(trigger.line, "the trigger has dependencies but no `maxWaitMins`", help);
    }
    if schedule.is_none() {
        let help = "add one, as in `schedule: {type: cron, value: 0 0 1 ? * *}`";
        shapes.error(trigger.line, "the trigger has no `schedule`", help);
    }
    let max_wait_minutes = max_wait.and_then(|field| read_max_wait(field, shapes));
    let dependencies = read_dependencies(dependencies, shapes);
    Some(Trigger { schedule: read_schedule(schedule?, shapes)?, max_wait_minutes, dependencies })
}

fn read_schedule(schedule: &Field, shapes: &mut Shapes<'_>) -> Option<String> {
    let owner = &"the trigger's schedule";
    let [kind, value] = shapes.fields(schedule.line, &schedule.value, owner, ["type", "value"])?;
    if let Some(kind) = shapes.required(kind, schedule.line, owner, "type: cron").filter(|kind| &**kind != "cron") {
        shapes.error(schedule.line, format!("{owner} has the type {}", Quoted(&kind)), "change it to `cron`");
    }
    let cron = shapes.required(value, schedule.line, owner, "value: 0 0 1 ? * *")?;
    let line = value?.line;
    if let Err(cause) = Cron::parse_quartz(&cron) {
        let help = "write a Quartz expression, seconds first: `0 0 1 ? * *` is 01:00 every day";
        shapes.error(line, format!("{owner} {} is not valid: {cause}", Quoted(&cron)), help);
    } else if cron.split_whitespace().next() != Some("0") {
        let message = format!("{owner} {} must fire on whole minutes", Quoted(&cron));
        shapes.error(line, message, "make its first field, the seconds, `0`");
    }
    Some(cron.to_string())
}

fn read_max_wait(field: &Field, shapes: &mut Shapes<'_>) -> Option<u32> {
    let text = field.value.text().unwrap_or_default();
    let Some(minutes) = text.trim().parse::<u64>().ok().filter(|minutes| *minutes >= 1) else {
        let message = format!("`maxWaitMins` must be a whole number from 1, but is {}", field.value.describe());
        shapes.error(field.line, message, "give the minutes that a firing may wait, as in `maxWaitMins: 60`");
        return None;
    };
    let allowed = u32::try_from(minutes).ok().filter(|minutes| *minutes <= MAX_WAIT_MINUTES);
    if allowed.is_none() {
        let message = format!("`maxWaitMins` is {minutes}, but a firing waits {MAX_WAIT_MINUTES} minutes at most");
        shapes.report.warn(Diagnostic::at(&shapes.file.line(field.line), message, "lower it"));
    }
    allowed.or(Some(MAX_WAIT_MINUTES))
}

fn read_dependencies(items: &[Yaml], shapes: &mut Shapes<'_>) -> Vec<TriggerDependency> {
    let (mut names, mut subjects) = (HashSet::new(), HashSet::new());
    let read = |item: &Yaml| {
        let dependency = read_dependency(item, shapes)?;
        let name = Quoted(&dependency.name);
        if !names.insert(dependency.name.clone()) {
            shapes.error(item.line, format!("two trigger dependencies are named {name}"), "rename one of them");
        } else if !subjects.insert((dependency.kind.clone(), dependency.params.clone())) {
            let message = format!("trigger dependency {name} has the same `type` and `params` as an earlier one");
            shapes.error(item.line, message, "remove one of them");
        }
        Some(dependency)
    };
    items.iter().filter_map(read).collect()
}

fn read_dependency(item: &Yaml, shapes: &mut Shapes<'_>) -> Option<TriggerDependency> {
    let owner = &"a trigger dependency";
    let [name, kind, params] = shapes.fields(item.line, &item.value, owner, ["name", "type", "params"])?;
    let name = shapes.required(name, item.line, owner, "name: orders");
    let kind = shapes.required(kind, item.line, owner, "type: kafka");
    let params = shapes.properties(params, owner);
    let params = params.iter().map(|param| (param.key.to_string(), param.value.to_string())).collect();
    Some(TriggerDependency { name: name?.to_string(), kind: kind?.to_string(), params })
}
