//! The `weir` command. Each subcommand is a thin layer over the workspace's crates.

mod access;
mod alerting;
mod client;
mod commands;
mod config;
mod display;
mod exit;
mod help;
mod options;
mod prompt;
mod secrets_key;
mod serving;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::client::{OnServer, Remote};
use self::commands::{
    api, audit, backfill, cron, deliveries, events, explain, flow, graph, group, import, job, login, logs, permission,
    plan, pool, project, queue, reproduce, rerun, reset_admin_password, role, run, schedule, scheduler, secret, solo,
    start, status, steer, token, upload, user, validate, webhook, why, worker,
};

/// A workflow scheduler that runs Azkaban projects unchanged.
#[derive(Parser)]
#[command(name = "weir", version, max_term_width = 110, after_help = "Try it: weir run examples/nightly")]
struct Cli {
    /// A TOML file of settings. Flags and WEIR_* variables override it
    #[arg(long, env = "WEIR_CONFIG", global = true, value_name = "FILE", display_order = 900)]
    config: Option<std::path::PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check a project's folder or zip, and list all of its errors
    Validate(validate::Args),
    /// Run a flow here and now, with no services
    Run(run::Args),
    /// Show exactly what a job would run, and the file and line behind each value
    Explain(explain::Args),
    /// Draw a flow of a folder or zip, as SVG
    Graph(graph::Args),
    /// Show when a cron expression fires
    Cron(cron::Args),
    /// Serve on one machine: scheduler, worker and a private Postgres
    Solo(solo::Args),
    /// Serve as a scheduler of a fleet
    Scheduler(scheduler::Args),
    /// Serve as a worker of a fleet, or list and steer the workers
    Worker(worker::Args),
    /// On a server: give the user admin a new password, when the old one is lost
    ResetAdminPassword(reset_admin_password::Args),
    /// Log in to a server, for the commands below
    Login(login::Args),
    /// Revoke and forget the saved login
    Logout,
    /// Show who you are logged in as, and where
    Whoami(Remote),
    /// Upload a folder or zip as a project's live version
    Upload(upload::Args),
    /// Show what an upload would change, and change nothing
    Plan(upload::Args),
    /// Copy projects, permissions, schedules and SLAs from a live Azkaban
    Import(import::Args),
    /// List, download, roll back or delete projects
    Project(OnServer<project::Command>),
    /// Show or edit a job's properties
    Job(OnServer<job::Command>),
    /// Set, list or remove a project's secrets
    Secret(OnServer<secret::Command>),
    /// Start a run of an uploaded flow
    Start(start::Args),
    /// Show a run and its jobs, or the latest runs
    Status(status::Args),
    /// Say what a run or a job is waiting for
    Why(why::Args),
    /// Print a run's or a job's log
    Logs(logs::Args),
    /// Go on from a finished run's failures, as a new run
    Rerun(rerun::Args),
    /// Run a job of a server's run here, with the same version, parameters, date and inputs
    Reproduce(reproduce::Args),
    /// Print or follow the changes of runs, jobs, workers, firings and SLAs
    Events(events::Args),
    /// Add, list or remove the webhooks that alerts go to
    Webhook(webhook::Args),
    /// Show what came of mail, webhooks and job callbacks, or try them again
    Deliveries(deliveries::Args),
    /// Add, list, pause or remove schedules
    Schedule(Box<schedule::Args>),
    /// Run a flow for a range of past dates
    Backfill(backfill::Args),
    /// Show, lock or unlock a flow
    Flow(OnServer<flow::Command>),
    #[command(flatten)]
    Steer(steer::Steer),
    /// List or size the pools that cap jobs across all runs
    Pool(OnServer<pool::Command>),
    /// Hold the site's queue, as for maintenance, or release it
    Queue(OnServer<queue::Command>),
    /// Show or change who may do what on a project
    Permission(OnServer<permission::Command>),
    /// Manage users, or change your password
    User(OnServer<user::Command>),
    /// Manage groups of users
    Group(OnServer<group::Command>),
    /// Manage roles, whose permissions hold on every project
    Role(OnServer<role::Command>),
    /// Make, list or revoke API tokens
    Token(OnServer<token::Command>),
    /// Show who changed what, and when
    Audit(audit::Args),
    /// Call any route of the REST API, and print its answer
    Api(api::Args),
    /// Print the script that completes weir's commands in a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = weir_worker::guardian::SUBCOMMAND, hide = true)]
    Guardian,
    #[command(name = weir_cluster::SUBCOMMAND, hide = true)]
    Tied {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    exit::conclude(config::parse::<Cli>().and_then(|cli| match cli.command {
        Command::Validate(args) => validate::main(&args),
        Command::Run(args) => run::main(args),
        Command::Graph(args) => graph::main(&args),
        Command::Cron(args) => cron::main(&args),
        Command::Solo(args) => solo::main(args),
        Command::Scheduler(args) => scheduler::main(args),
        Command::Worker(args) => worker::main(args),
        Command::ResetAdminPassword(args) => reset_admin_password::main(args),
        Command::Login(args) => login::main(args),
        Command::Logout => login::log_out(),
        Command::Whoami(remote) => user::whoami(&remote),
        Command::Upload(args) => upload::main(&args),
        Command::Project(on) => project::main(on.command, &on.remote),
        Command::Job(on) => job::main(on.command, &on.remote),
        Command::Secret(on) => secret::main(on.command, &on.remote),
        Command::Start(args) => start::main(args),
        Command::Status(args) => status::main(args),
        Command::Why(args) => why::main(&args),
        Command::Logs(args) => logs::main(&args),
        Command::Rerun(args) => rerun::main(args),
        Command::Events(args) => events::main(&args),
        Command::Webhook(args) => webhook::main(args),
        Command::Deliveries(args) => deliveries::main(args),
        Command::Schedule(args) => schedule::main(*args),
        Command::Backfill(args) => backfill::main(args),
        Command::Flow(on) => flow::main(on.command, &on.remote),

        Command::Steer(steer) => steer::main(steer),
        Command::Permission(on) => permission::main(on.command, &on.remote),
        Command::User(on) => user::main(on.command, &on.remote),
        Command::Group(on) => group::main(on.command, &on.remote),
        Command::Role(on) => role::main(on.command, &on.remote),
        Command::Token(on) => token::main(on.command, &on.remote),
        Command::Audit(args) => audit::main(args),
        Command::Api(args) => api::main(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "weir", &mut script);
            display::bytes(&script)
        }
        Command::Explain(args) => explain::main(args),
        Command::Plan(args) => plan::main(&args),
        Command::Reproduce(args) => reproduce::main(args),
        Command::Import(args) => import::main(args),
        Command::Pool(on) => pool::main(on.command, &on.remote),
        Command::Queue(on) => queue::main(on.command, &on.remote),
        Command::Guardian => weir_worker::guardian::serve(),
        Command::Tied { arguments } => weir_cluster::exec_tied(&arguments),
    }))
}
