mod copy;
mod shapes;
mod source;

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use jiff::tz::TimeZone;
use weir_shared::keys;
use weir_shared::schedule::ScheduleDefinition;

use self::copy::{Copying, Item, Outcome};
use self::source::Source;
use crate::client::Remote;
use crate::display::{self, plain};
use crate::options::LimitSettings;
use crate::{exit, prompt};

#[derive(clap::Args)]
#[command(after_help = "It changes nothing in Azkaban, and is safe to repeat. Schedules arrive paused.\n\
    The password is asked for on a terminal, and otherwise read from standard input.")]
pub struct Args {
    /// Azkaban's address
    #[arg(long, value_name = "URL")]
    from: String,
    /// A user there who may read the projects
    #[arg(long, value_name = "NAME", default_value = "azkaban")]
    from_user: String,
    /// Its default.timezone.id, which its API does not tell [default: asked for]
    #[arg(long, value_name = "ZONE")]
    from_zone: Option<String>,
    /// Only this project. It may be given several times [default: all]
    #[arg(long = "project", value_name = "NAME")]
    projects: Vec<String>,
    /// Report what would be copied, and copy nothing
    #[arg(long)]
    dry_run: bool,
    /// Also replace what Weir already has and is different
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    limits: LimitSettings,
}

pub fn main(args: Args) -> Result<()> {
    let (weir, limits) = (args.remote.client()?, args.limits.limits()?);
    let zone = args
        .from_zone
        .map_or_else(|| prompt::line("Azkaban's time zone (its default.timezone.id)", "--from-zone"), Ok)?;
    let zone = keys::zone(zone.trim()).map_err(|cause| anyhow!(cause))?;
    let source = Source::log_in(
        &args.from,
        &args.from_user,
        &prompt::password(&format!("Azkaban's password for {}", args.from_user))?,
    )?;
    let mut projects: Vec<shapes::Project> = source.ask("index", "fetchallprojects", &[], "projects")?;
    let is = |project: &shapes::Project, name: &String| project.project_name.eq_ignore_ascii_case(name);
    if let Some(missing) = args.projects.iter().find(|name| !projects.iter().any(|project| is(project, name))) {
        bail!("Azkaban has no project `{missing}`");
    }
    projects.retain(|project| args.projects.is_empty() || args.projects.iter().any(|name| is(project, name)));
    projects.sort_by_key(|project| project.project_name.to_lowercase());

    let mut report = Vec::new();
    let mut schedules = read_schedules(&source, &projects, &zone, &mut report)?;
    for project in &projects {
        let _spinner = display::transfer(format!("Reading {}", plain(&project.project_name)), None);
        let (schedules, report) = (schedules.remove(&project.project_id).unwrap_or_default(), &mut report);
        Copying {
            source: &source,
            weir: &weir,
            project,
            schedules,
            limits,
            is_dry_run: args.dry_run,
            may_update: args.update,
            report,
        }
        .carry_out();
    }
    report.sort_by_key(|item| item.project.to_lowercase());
    args.remote.show(&report, |report| show(report))?;
    exit::unless(report.iter().all(|item| item.outcome != Outcome::Failed))
}

/// By project, each with its flow. They are read first, so that a wrong zone stops the import before it copies anything.
fn read_schedules(
    source: &Source,
    projects: &[shapes::Project],
    zone: &TimeZone,
    report: &mut Vec<Item>,
) -> Result<HashMap<i64, Vec<(String, ScheduleDefinition)>>> {
    let mut schedules: HashMap<i64, Vec<_>> = HashMap::new();
    // Under the older of its two names, which every release knows.
    for listed in source.ask::<Vec<shapes::Listed>>("schedule", "loadFlow", &[], "items")? {
        let Some(project) = projects.iter().find(|project| project.project_name == listed.projectname) else {
            continue;
        };
        let which = [("projectId", &*project.project_id.to_string()), ("flowId", &listed.flowname)];
        let schedule = source.ask::<Option<shapes::Schedule>>("schedule", "fetchSchedule", &which, "schedule");
        if let Ok(Some(schedule)) = &schedule {
            schedule.check_zone(&listed, zone)?;
        }
        let definition = schedule.and_then(|schedule| {
            let schedule = schedule.context("it has just been removed")?;
            let slas = source.ask("schedule", "slaInfo", &[("scheduleId", &schedule.schedule_id)], "")?;
            schedule.definition(&slas, zone)
        });
        match definition {
            Ok(definition) => schedules.entry(project.project_id).or_default().push((listed.flowname, definition)),
            Err(error) => {
                let (item, detail) = (format!("schedule of {}", listed.flowname), format!("{error:#}"));
                report.push(Item { project: listed.projectname, item, outcome: Outcome::Failed, detail });
            }
        }
    }
    Ok(schedules)
}

fn show(report: &[Item]) -> Result<()> {
    let row = |item: &Item| [plain(&item.project), plain(&item.item), item.outcome.to_string(), plain(&item.detail)];
    display::table(["PROJECT", "ITEM", "OUTCOME", "DETAIL"], report.iter().map(row))?;
    let outcomes =
        [Outcome::Copied, Outcome::WouldCopy, Outcome::Same, Outcome::Differs, Outcome::Note, Outcome::Failed];
    let counts = outcomes.map(|outcome| (report.iter().filter(|item| item.outcome == outcome).count(), outcome));
    let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, outcome)| format!("{count} {outcome}"));
    display::line(format_args!("\n{}", counts.collect::<Vec<_>>().join(", ")))?;
    display::line(
        "To move a project over, remove its schedules in Azkaban, and then: weir schedule resume --project NAME",
    )
}
