use anyhow::Result;
use serde_json::json;
use ureq::http::Method;
use weir_shared::ids::ScheduleId;
use weir_shared::occurrence::Firing;
use weir_shared::run::{Goal, SlaRule};
use weir_shared::schedule::{CatchUp, ScheduleDefinition, ScheduleView, Selection};

use super::start::{FlowName, ServerRunChoices};
use crate::client::{Client, Server, escape};
use crate::display::{self, plain, time_in};
use crate::options::one_of;

const UPCOMING_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a schedule to a flow, which may have several
    Add {
        #[command(flatten)]
        flow: FlowName,
        #[command(flatten)]
        definition: Definition,
    },
    /// Give a schedule a whole new definition. It keeps its id, its firings and, unless given another, its start
    Replace {
        id: ScheduleId,
        #[command(flatten)]
        definition: Definition,
    },
    /// List schedules
    List {
        #[arg(long, value_name = "NAME")]
        project: Option<String>,
    },
    /// Show a schedule, and what came of its latest firings
    Show {
        id: ScheduleId,
        /// How many firings to show
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: u32,
    },
    /// Record firings as paused, and make no runs
    Pause(Which),
    /// Make runs again, from the next firing on
    Resume(Which),
    /// Remove a schedule and the record of its firings
    Remove { id: ScheduleId },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Which {
    ids: Vec<ScheduleId>,
    /// Every schedule of a project
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Every schedule
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct When {
    /// Quartz's six or seven fields, crontab's five, or a form such as @daily
    #[arg(long, value_name = "EXPRESSION")]
    cron: Option<String>,
    /// A period such as 90m, 1d or 1mo, counted from --start
    #[arg(long, value_name = "PERIOD")]
    every: Option<String>,
    /// Once, as in 2030-01-31T02:00
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
}

#[derive(clap::Args)]
struct Definition {
    #[command(flatten)]
    when: When,
    /// The zone of its times and its runs [default: the site's]
    #[arg(long)]
    zone: Option<String>,
    /// Nothing fires before this date or time [default: now]
    #[arg(long, value_name = "TIME")]
    start: Option<String>,
    /// Nothing fires after this date or time
    #[arg(long, value_name = "TIME")]
    end: Option<String>,
    /// Which firings still run after every scheduler was down
    #[arg(long, value_name = "POLICY", default_value = "latest", value_parser = one_of::<CatchUp>())]
    catch_up: CatchUp,
    /// Alert if a firing's run has not succeeded by this time of day, or never started
    #[arg(long, value_name = "HH:MM")]
    done_by: Option<String>,
    #[command(flatten)]
    run: ServerRunChoices,
}

impl From<Definition> for ScheduleDefinition {
    fn from(
        Definition { when: When { cron, every, at }, zone, start, end, catch_up, done_by, run }: Definition,
    ) -> Self {
        let emails = run.mail.sla_emails();
        let mut options = weir_shared::run::RunOptions::from(run);
        options.slas.extend(done_by.map(|by| SlaRule {
            job: None,
            must: Goal::Succeed,
            within: None,
            by: Some(by),
            alert: true,
            kill: false,
            emails,
        }));
        Self { cron, every, at, zone, start, end, catch_up, options }
    }
}

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let (verb, schedule): (_, ScheduleView) = match args.command {
        Command::Add { flow, definition } => (
            "Added",
            client.post(&format!("{}/schedules", flow.path(&client)?), &ScheduleDefinition::from(definition))?,
        ),
        Command::Replace { id, definition } => {
            ("Replaced", client.send(Method::PUT, &format!("schedules/{id}"), &ScheduleDefinition::from(definition))?)
        }
        Command::Remove { id } => ("Removed", client.send(Method::DELETE, &format!("schedules/{id}"), &json!({}))?),
        Command::List { project } => return list(&client, project.as_deref(), args.json),
        Command::Show { id, limit } => return show(&client, id, limit, args.json),
        Command::Pause(which) => return change(&client, which, "pause", args.json),
        Command::Resume(which) => return change(&client, which, "resume", args.json),
    };
    schedule.warnings.iter().for_each(display::warning);
    if args.json {
        return display::json(&schedule);
    }
    display::line(format_args!("{verb} schedule {} of {}/{}", schedule.id, schedule.project, schedule.flow))?;
    if verb == "Removed" { Ok(()) } else { upcoming(&schedule) }
}

fn zone(schedule: &ScheduleView) -> &str {
    schedule.definition.zone.as_deref().unwrap_or("UTC")
}

fn upcoming(schedule: &ScheduleView) -> Result<()> {
    let timing = schedule.definition.timing().ok();
    let times = std::iter::successors(schedule.next_due, |&at| timing.as_ref()?.next_after(at));
    times.take(UPCOMING_SHOWN).try_for_each(|at| display::line(format_args!("  next: {}", time_in(at, zone(schedule)))))
}

fn state(schedule: &ScheduleView) -> String {
    let ScheduleView { is_paused, is_locked, is_orphaned, next_due, .. } = *schedule;
    let states =
        [(is_orphaned, "orphaned"), (is_paused, "paused"), (is_locked, "locked"), (next_due.is_none(), "ended")];
    let states: Vec<&str> = states.into_iter().filter_map(|(holds, state)| holds.then_some(state)).collect();
    if states.is_empty() { "active".into() } else { states.join(", ") }
}

fn list(client: &Client, project: Option<&str>, json: bool) -> Result<()> {
    let filter = project.map(|project| format!("&project={}", escape(project))).unwrap_or_default();
    let mut schedules: Vec<ScheduleView> = Vec::new();
    loop {
        let page: Vec<ScheduleView> =
            client.get(&format!("schedules?after={}{filter}", schedules.last().map_or(0, |last| last.id.0)))?;
        if page.is_empty() {
            break;
        }
        schedules.extend(page);
    }
    if json {
        return display::json(&schedules);
    }
    let row = |schedule: ScheduleView| {
        let next = schedule.next_due.map(|at| time_in(at, zone(&schedule))).unwrap_or_default();
        let last = schedule.last_firing.as_ref().map(|firing| firing.outcome.to_string()).unwrap_or_default();
        let when = plain(&schedule.definition.describe());
        [schedule.id.to_string(), format!("{}/{}", schedule.project, schedule.flow), when, state(&schedule), next, last]
    };
    display::table(["SCHEDULE", "FLOW", "WHEN", "STATE", "NEXT", "LAST FIRING"], schedules.into_iter().map(row))
}

fn show(client: &Client, id: ScheduleId, limit: u32, json: bool) -> Result<()> {
    let schedule: ScheduleView = client.get(&format!("schedules/{id}"))?;
    let firings: Vec<Firing> = client.get(&format!("schedules/{id}/firings?limit={limit}"))?;
    if json {
        let mut document = json!(schedule);
        document["firings"] = json!(firings);
        return display::json(&document);
    }
    let ScheduleView { project, flow, definition, .. } = &schedule;
    let source = if schedule.is_from_trigger { ", from its trigger" } else { "" };
    display::line(format_args!("Schedule {id} of {project}/{flow}{source}: {}", state(&schedule)))?;
    display::line(plain(&format!(
        "  {} in {}, catch-up {}",
        definition.describe(),
        zone(&schedule),
        definition.catch_up
    )))?;
    definition.start.iter().try_for_each(|start| display::line(plain(&format!("  from {start}"))))?;
    definition.end.iter().try_for_each(|end| display::line(plain(&format!("  until {end}"))))?;
    definition.options.params.iter().try_for_each(|(key, value)| display::line(plain(&format!("  {key}={value}"))))?;
    definition.options.slas.iter().try_for_each(|rule| display::line(plain(&format!("  SLA: {rule}"))))?;
    for (outcome, list) in
        [("failure", &definition.options.failure_emails), ("success", &definition.options.success_emails)]
    {
        let Some(list) = list else { continue };
        let told = if list.is_empty() { "nobody".into() } else { list.join(", ") };
        display::line(plain(&format!("  {outcome} mail: {told}")))?;
    }
    upcoming(&schedule)?;
    let row = |firing: Firing| {
        let more = if firing.count > 1 { format!(" and {} more", firing.count - 1) } else { String::new() };
        let run = firing.run.map(|run| run.to_string()).unwrap_or_default();
        [
            time_in(firing.due_at, zone(&schedule)) + &more,
            firing.outcome.to_string(),
            run,
            plain(&firing.reason.unwrap_or_default()),
        ]
    };
    display::line("")?;
    display::table(["DUE", "OUTCOME", "RUN", "REASON"], firings.into_iter().map(row))
}

fn change(client: &Client, Which { ids, project, all }: Which, action: &str, json: bool) -> Result<()> {
    let changed: Vec<ScheduleId> = client.post(&format!("schedules/{action}"), &Selection { ids, project, all })?;
    if json {
        return display::json(&changed);
    }
    let ids: String = changed.iter().map(|id| format!(" {id}")).collect();
    display::line(format_args!(
        "{} {action}d{}{ids}",
        display::count(changed.len(), "schedule"),
        if changed.is_empty() { "" } else { ":" }
    ))
}
