//! A running Weir, solo or a fleet, with a database and broker names of its own.

use std::process::Command;

use tempfile::TempDir;
use ureq::http::{Request, Response};

use super::{Daemon, Done, Finish, Project, Signal, Value, scratch, wait_for, wait_until, weir};

pub const PASSWORD: &str = "only for tests";

pub struct Site {
    pub url: String,
    pub token: String,
    pub schedulers: Vec<Daemon>,
    pub workers: Vec<Daemon>,
    pub database_url: String,
    pub amqp_url: String,
    pub namespace: String,
    pub scratch: TempDir,
}

fn service(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run the tests with scripts/test"))
}

/// Runs SQL, and returns the first column of each row.
pub fn sql(url: &str, statement: &str) -> Result<Vec<String>, tokio_postgres::Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        let rows = client.simple_query(statement).await?.into_iter().filter_map(|message| match message {
            tokio_postgres::SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
            _ => None,
        });
        Ok(rows.collect())
    })
}

impl Site {
    /// Nothing is started yet.
    pub fn empty() -> Self {
        let namespace = format!("test_{}", uuid::Uuid::new_v4().simple());
        let (schedulers, workers, none) = (Vec::new(), Vec::new(), String::new);
        Self {
            url: none(),
            token: none(),
            schedulers,
            workers,
            database_url: none(),
            amqp_url: none(),
            namespace,
            scratch: scratch(),
        }
    }

    /// With a new database and the shared broker. Nothing is started yet.
    pub fn on_shared_services() -> Self {
        let (mut site, postgres) = (Self::empty(), service("TEST_POSTGRES_URL"));
        sql(&postgres, &format!("CREATE DATABASE {}", site.namespace)).unwrap();
        (site.database_url, site.amqp_url) = (format!("{postgres}/{}", site.namespace), service("TEST_AMQP_URL"));
        site
    }

    pub fn fleet(workers: usize) -> Self {
        let mut site = Self::on_shared_services();
        site.add_scheduler(&[]);
        (0..workers).for_each(|_| _ = site.add_worker(&[]));
        site
    }

    pub fn solo(flags: &[&str]) -> Self {
        let mut site = Self::empty();
        site.serve(site.solo_command(flags).env("WEIR_ADMIN_PASSWORD", PASSWORD));
        site
    }

    pub fn folder(&self, name: &str) -> String {
        self.scratch.path().join(name).to_str().unwrap().into()
    }

    pub fn solo_command(&self, flags: &[&str]) -> Command {
        weir(&[&["solo", "--listen", "127.0.0.1:0", "--data", &self.folder("data")], flags].concat())
    }

    fn fleet_command(&self, words: &[&str]) -> Command {
        let mut command = weir(words);
        command.env("WEIR_AMQP_URL", &self.amqp_url).env("WEIR_AMQP_NAMESPACE", &self.namespace);
        command
    }

    pub fn scheduler_command(&self, flags: &[&str]) -> Command {
        let mut command = self.fleet_command(&[&["scheduler"], flags].concat());
        command
            .env("WEIR_LISTEN", "127.0.0.1:0")
            .env("WEIR_DATABASE_URL", &self.database_url)
            .env("WEIR_ADMIN_PASSWORD", PASSWORD);
        command
    }

    pub fn worker_command(&self, flags: &[&str]) -> Command {
        let mut command = self.fleet_command(&[&["worker"], flags].concat());
        command.env("WEIR_WORK_DIR", self.folder("work"));
        command
    }

    /// Starts a server, which all later calls go to.
    pub fn serve(&mut self, command: &mut Command) {
        let mut server = Daemon::start(command);
        self.url = server.heard("listening on ");
        self.schedulers.push(server);
        if self.token.is_empty() {
            self.token = self.log_in(PASSWORD).body()["token"].as_str().unwrap_or_default().into();
        }
    }

    pub fn add_scheduler(&mut self, flags: &[&str]) {
        self.serve(&mut self.scheduler_command(flags));
    }

    /// The position in `schedulers` of the one that took the lead last, once one has.
    pub fn leader(&self) -> usize {
        wait_for("a leader", || {
            let took_the_lead_at = |scheduler: &Daemon| {
                scheduler.err().lines().rfind(|line| line.contains("leading, with")).map(String::from)
            };
            self.schedulers
                .iter()
                .map(took_the_lead_at)
                .enumerate()
                .filter(|(_, at)| at.is_some())
                .max_by(|a, b| a.1.cmp(&b.1))
                .map(|(at, _)| at)
        })
    }

    #[track_caller]
    pub fn wait_for_worker(&self, id: usize, state: &str) {
        wait_until(&format!("worker {id} to be {state}"), || self.get("workers")[id - 1]["state"] == state);
    }

    /// Waits until the run, or its `job`, says that it waits for this.
    #[track_caller]
    pub fn waits(&self, run: i64, job: Option<&str>, reason: &str, message: &str) {
        wait_until(&format!("run {run} to say {message:?}"), || {
            let why = self.get(&format!("runs/{run}/why"));
            let wait = job.map_or(&why["run"], |job| &why["jobs"][job]);
            wait["reason"] == reason && wait["message"].as_str().unwrap().contains(message)
        });
    }

    pub fn wait_until_ready(&self) {
        wait_until("the database", || self.call_as(None, "GET", "/readyz", "").status() == 200);
    }

    /// Returns its id.
    pub fn add_worker(&mut self, flags: &[&str]) -> i64 {
        let mut worker = Daemon::start(&mut self.worker_command(flags));
        let id = worker.heard("joined the fleet as worker ").parse().unwrap();
        self.workers.push(worker);
        id
    }

    pub fn stop_server(&mut self, signal: Signal) -> Done {
        self.schedulers.pop().unwrap().stop(signal)
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = weir(words);
        command.env("WEIR_URL", &self.url).env("WEIR_TOKEN", &self.token);
        command
    }

    /// `line` is split at its spaces.
    #[track_caller]
    pub fn cli(&self, line: &str) -> Done {
        self.command(&line.split(' ').collect::<Vec<_>>()).done()
    }

    #[track_caller]
    pub fn upload(&self, project: &Project) {
        self.command(&["upload", &project.path()]).done().exits(0);
    }

    /// Starts the flow `main` of the project `p`.
    #[track_caller]
    pub fn start(&self, options: Value) -> i64 {
        let answer = self.call("POST", "/api/v1/projects/p/flows/main/runs", options.to_string());
        answer.body()["id"].as_i64().unwrap_or_else(|| panic!("{answer:?}"))
    }

    #[track_caller]
    pub fn run(&self, id: i64) -> Value {
        self.get(&format!("runs/{id}"))
    }

    /// Waits for the run's end, and checks its status.
    #[track_caller]
    pub fn ends(&self, id: i64, status: &str) -> Value {
        let run = wait_for("a run to end", || {
            Some(self.get(&format!("runs/{id}?wait=5"))).filter(|run| run["ended_at"].is_string())
        });
        assert_eq!(run["status"], status, "{run}");
        run
    }

    #[track_caller]
    pub fn job(&self, run: i64, job: &str) -> Value {
        let page = self.get(&format!("runs/{run}/jobs"));
        page["jobs"].as_array().unwrap().iter().find(|found| found["id"] == job).unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for_job(&self, run: i64, job: &str, status: &str) {
        wait_until(&format!("{job} to be {status}"), || self.job(run, job)["status"] == status);
    }

    #[track_caller]
    pub fn log(&self, run: i64, job: &str) -> String {
        self.command(&["logs", &run.to_string(), job]).done().exits(0).out
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let answer = self.call("GET", &format!("/api/v1/{path}"), "");
        assert_eq!(answer.status(), 200, "{answer:?}");
        answer.into_body()
    }

    pub fn call(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Response<Value> {
        self.call_as(Some(&format!("Bearer {}", self.token)), method, path, body)
    }

    pub fn log_in(&self, password: &str) -> Response<Value> {
        self.log_in_as("admin", password)
    }

    pub fn call_as(
        &self,
        authorization: Option<&str>,
        method: &str,
        path: &str,
        body: impl Into<Vec<u8>>,
    ) -> Response<Value> {
        request(method, &format!("{}{path}", self.url), authorization, body.into()).unwrap()
    }

    pub fn sql(&self, statement: &str) -> Vec<String> {
        sql(&self.database_url, statement).unwrap()
    }
}

/// An answer that is not JSON comes as a string.
pub fn request(
    method: &str,
    url: &str,
    authorization: Option<&str>,
    body: Vec<u8>,
) -> Result<Response<Value>, ureq::Error> {
    let config =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(super::PATIENCE));
    let agent: ureq::Agent = config.build().into();
    let mut request = Request::builder().method(method).uri(url);
    if let Some(authorization) = authorization {
        request = request.header("authorization", authorization);
    }
    let (head, body) =
        if method == "GET" { agent.run(request.body(())?) } else { agent.run(request.body(body)?) }?.into_parts();
    let text = String::from_utf8_lossy(&body.into_with_config().limit(1 << 30).read_to_vec()?).into_owned();
    Ok(Response::from_parts(head, serde_json::from_str(&text).unwrap_or(Value::String(text))))
}
