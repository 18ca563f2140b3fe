//! Calls a server's REST API, and remembers a login.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::{Method, Request, Response, Uri};
use ureq::{Agent, AsSendBody};
use weir_shared::api::{LOG_ATTEMPT_HEADER, LOG_COMPLETE_HEADER, LOG_NEXT_HEADER, Problem};
use weir_shared::ids::RunId;

use crate::display;
use crate::serving::user_folder;

const DEFAULT_URL: &str = "http://127.0.0.1:8081";
/// How long a command that follows a run waits for a scheduler to come back.
const OUTAGE_WAIT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// The server's address [default: the last login's, else http://127.0.0.1:8081]
    #[arg(long, env = "WEIR_URL", global = true)]
    url: Option<String>,
    /// A bearer token [default: the last login's]
    #[arg(long, env = "WEIR_TOKEN", hide_env_values = true, global = true)]
    token: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub url: String,
    pub token: String,
}

impl Login {
    fn file() -> Result<PathBuf> {
        Ok(user_folder("XDG_CONFIG_HOME", ".config")?.join("login.json"))
    }

    fn read() -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::file().ok()?).ok()?).ok()
    }

    /// In a file that only its owner can read.
    pub fn save(&self) -> Result<()> {
        let path = Self::file()?;
        let save = || {
            let folder = path.parent().context("it has no folder")?;
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            anyhow::Ok(file.persist(&path)?)
        };
        save().map(drop).with_context(|| format!("cannot save the login in {}", path.display()))
    }
}

impl Server {
    pub fn client(&self) -> Result<Client> {
        let saved = Login::read();
        let url = full_url(self.url.as_deref().or(saved.as_ref().map(|login| &*login.url)).unwrap_or(DEFAULT_URL));
        // A saved token goes only to the server that gave it.
        let token = self.token.clone().or(saved.filter(|login| login.url == url).map(|login| login.token));
        let token = token.with_context(|| format!("not logged in to {url}; run `weir login`, or set WEIR_TOKEN"))?;
        Client::new(Some(&url), format!("Bearer {}", token.trim()))
    }
}

fn full_url(url: &str) -> String {
    let scheme = if url.contains("://") { "" } else { "http://" };
    format!("{scheme}{}", url.trim_end_matches('/'))
}

/// The server's answer, when it is an error.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Refused(pub Problem);

impl Refused {
    /// Whether the request was in order, and the project or the run was the trouble.
    pub fn is_about_the_work(&self) -> bool {
        matches!(self.0.status, 409 | 413 | 422)
    }
}

/// Text as one segment of a path or one value of a query.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A query of the pairs that have a value.
pub fn query<const PAIRS: usize>(pairs: [(&str, Option<String>); PAIRS]) -> String {
    let pairs = pairs.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", escape(&value?))));
    pairs.collect::<Vec<_>>().join("&")
}

pub struct LogPiece {
    pub attempt: u32,
    pub bytes: Vec<u8>,
    pub next_offset: i64,
    pub is_complete: bool,
}

pub struct Client {
    agent: Agent,
    pub url: String,
    authorization: String,
    /// Whether reads wait an outage out.
    is_patient: bool,
}

impl Client {
    pub fn new(url: Option<&str>, authorization: String) -> Result<Self> {
        let url = full_url(&url.map(Into::into).or(Login::read().map(|login| login.url)).unwrap_or(DEFAULT_URL.into()));
        let host = url.parse::<Uri>().ok().and_then(|uri| Some(uri.host()?.to_owned()));
        let host = host.with_context(|| format!("`{url}` is not an address such as {DEFAULT_URL}"))?;
        #[expect(deprecated, reason = "the other provider takes longer to build than all of Weir")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut config = Agent::config_builder().http_status_as_error(false).max_redirects(0);
        config =
            config.timeout_connect(Some(Duration::from_secs(10))).timeout_recv_response(Some(Duration::from_secs(300)));
        if host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        {
            config = config.proxy(None);
        }
        Ok(Self { agent: config.build().into(), url, authorization, is_patient: false })
    }

    /// For following a run, which outlives any one scheduler.
    pub fn patient(self) -> Self {
        Self { is_patient: true, ..self }
    }

    fn call(
        &self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsSendBody,
    ) -> Result<Response<Vec<u8>>> {
        let mut request = Request::builder().method(method).uri(format!("{}/api/v1/{path}", self.url));
        for (name, value) in headers.iter().chain(&[("authorization", self.authorization.as_str())]) {
            request = request.header(*name, *value);
        }
        let unreachable = |error: ureq::Error| anyhow!("cannot reach {}: {}", self.url, error.into_io());
        let (head, body) = self.agent.run(request.body(body)?).map_err(unreachable)?.into_parts();
        let bytes = body.into_with_config().limit(1 << 30).read_to_vec().map_err(unreachable)?;
        if head.status.is_success() {
            return Ok(Response::from_parts(head, bytes));
        }
        match serde_json::from_slice::<Problem>(&bytes).ok().filter(|problem| problem.status != 0) {
            Some(problem) if problem.status == 401 && self.authorization.starts_with("Bearer") => {
                Err(Refused(Problem { detail: format!("{}; run `weir login`", problem.detail), ..problem }).into())
            }
            Some(problem) => Err(Refused(problem).into()),
            None => bail!("{} answered {}, and does not seem to be Weir", self.url, head.status),
        }
    }

    fn read(&self, path: &str) -> Result<Response<Vec<u8>>> {
        let mut down_since: Option<Instant> = None;
        loop {
            let error = match self.call(Method::GET, path, &[], ()) {
                Err(error)
                    if self.is_patient
                        && error.downcast_ref::<Refused>().is_none_or(|refused| refused.0.status == 503) =>
                {
                    error
                }
                answer => return answer,
            };
            if down_since.is_none() {
                display::warning(format_args!("{error}; still trying"));
            }
            if down_since.get_or_insert_with(Instant::now).elapsed() > OUTAGE_WAIT {
                return Err(error);
            }
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    fn parse<T: DeserializeOwned>(&self, response: &Response<Vec<u8>>) -> Result<T> {
        serde_json::from_slice(response.body()).with_context(|| format!("cannot read the answer of {}", self.url))
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.parse(&self.read(path)?)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(Method::POST, path, body)
    }

    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
        let response = self.call(method, path, &[("content-type", "application/json")], serde_json::to_vec(body)?)?;
        if response.status() == 202 {
            display::warning(
                "no scheduler leads at the moment; the command is stored, and the next one will carry it out",
            );
        }
        self.parse(&response)
    }

    pub fn post_zip<T: DeserializeOwned>(&self, path: &str, zip: File) -> Result<T> {
        // With `expect`, a refusal comes back before the zip is sent, and not as a broken connection.
        self.parse(&self.call(
            Method::POST,
            path,
            &[("content-type", "application/zip"), ("expect", "100-continue")],
            zip,
        )?)
    }

    pub fn log(&self, run: RunId, job: &str, attempt: Option<u32>, offset: i64, wait_seconds: u32) -> Result<LogPiece> {
        let attempt = attempt.map(|number| format!("&attempt={number}")).unwrap_or_default();
        let response =
            self.read(&format!("runs/{run}/jobs/{}/log?offset={offset}&wait={wait_seconds}{attempt}", escape(job)))?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        Ok(LogPiece {
            attempt: header(LOG_ATTEMPT_HEADER).parse()?,
            next_offset: header(LOG_NEXT_HEADER).parse()?,
            is_complete: header(LOG_COMPLETE_HEADER).parse()?,
            bytes: response.into_body(),
        })
    }
}
