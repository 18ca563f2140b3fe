//! Calls a server's REST API.

mod login;

use std::fs::File;
use std::io::Write;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request, Response, Uri};
use ureq::{Agent, AsSendBody, Body, SendBody};
use weir_shared::api::{IDEMPOTENCY_HEADER, LOG_ATTEMPT_HEADER, LOG_COMPLETE_HEADER, LOG_NEXT_HEADER, Problem};
use weir_shared::ids::RunId;

pub use self::login::{Login, OnServer, Remote, Server};
use crate::display;

const DEFAULT_URL: &str = "http://127.0.0.1:8081";
const JSON: (&str, &str) = ("content-type", "application/json");
/// How long a command that follows a run waits for a scheduler to come back.
const OUTAGE_WAIT: Duration = Duration::from_secs(300);

pub fn agent_for(url: &str) -> Result<Agent> {
    let host = url.parse::<Uri>().ok().and_then(|uri| Some(uri.host()?.to_owned()));
    let host = host.with_context(|| format!("`{url}` is not an address such as {DEFAULT_URL}"))?;
    #[expect(deprecated, reason = "the other provider takes longer to build than all of Weir")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut config = Agent::config_builder().http_status_as_error(false).max_redirects(0);
    config =
        config.timeout_connect(Some(Duration::from_secs(10))).timeout_recv_response(Some(Duration::from_secs(300)));
    if host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()) {
        config = config.proxy(None);
    }
    Ok(config.build().into())
}

pub fn full_url(url: &str) -> String {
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
    pub fn with_password(url: Option<&str>, user: &str, password: &str) -> Result<Self> {
        Self::new(url, format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    fn new(url: Option<&str>, authorization: String) -> Result<Self> {
        let url = full_url(&url.map(Into::into).or(Login::read().map(|login| login.url)).unwrap_or(DEFAULT_URL.into()));
        Ok(Self { agent: agent_for(&url)?, url, authorization, is_patient: false })
    }

    /// For following a run, which outlives any one scheduler.
    pub fn patient(self) -> Self {
        Self { is_patient: true, ..self }
    }

    fn unreachable(&self, error: ureq::Error) -> anyhow::Error {
        anyhow!("cannot reach {}: {}", self.url, error.into_io())
    }

    fn whole(&self, body: Body) -> Result<Vec<u8>> {
        body.into_with_config().limit(1 << 30).read_to_vec().map_err(|error| self.unreachable(error))
    }

    fn call(
        &self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsSendBody,
    ) -> Result<Response<Vec<u8>>> {
        let (head, body) = self.open(method, path, headers, body)?.into_parts();
        Ok(Response::from_parts(head, self.whole(body)?))
    }

    /// Its answer is a success, and has yet to be read.
    fn open(
        &self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsSendBody,
    ) -> Result<Response<Body>> {
        let mut request = Request::builder().method(method).uri(format!("{}/api/v1/{path}", self.url));
        for (name, value) in headers.iter().chain(&[("authorization", self.authorization.as_str())]) {
            request = request.header(*name, *value);
        }
        let (head, body) = self.agent.run(request.body(body)?).map_err(|error| self.unreachable(error))?.into_parts();
        if head.status.is_success() {
            return Ok(Response::from_parts(head, body));
        }
        match serde_json::from_slice::<Problem>(&self.whole(body)?).ok().filter(|problem| problem.status != 0) {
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
        let json = if response.status() == 204 { b"null" } else { &response.body()[..] };
        serde_json::from_slice(json).with_context(|| format!("cannot read the answer of {}", self.url))
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.parse(&self.read(path)?)
    }

    /// Every page of a list that goes on `after` its last item's key. `path` ends in its query.
    pub fn get_all<T: DeserializeOwned>(&self, path: &str, key: impl Fn(&T) -> String) -> Result<Vec<T>> {
        const PAGE: usize = 1_000;
        let mut all = Vec::new();
        loop {
            let page: Vec<T> = self.get(&format!(
                "{path}&{}",
                query([("limit", Some(PAGE.to_string())), ("after", all.last().map(&key))])
            ))?;
            let is_last = page.len() < PAGE;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
    }

    pub fn raw(&self, method: Method, path: &str, json: Option<String>) -> Result<Vec<u8>> {
        let answer = match json {
            Some(json) => self.call(method, path, &[JSON], json),
            None if method == Method::GET => self.read(path),
            None => self.call(method, path, &[], ""),
        };
        answer.map(Response::into_body)
    }

    /// With the same `key`, a repeat gets the first answer and changes nothing.
    pub fn post_once<T: DeserializeOwned>(&self, path: &str, key: Option<&str>, body: &impl Serialize) -> Result<T> {
        let headers = Vec::from_iter(key.map(|key| (IDEMPOTENCY_HEADER, key)).into_iter().chain([JSON]));
        self.parse(&self.call(Method::POST, path, &headers, serde_json::to_vec(body)?)?)
    }

    pub fn post_bytes<T: DeserializeOwned>(&self, path: &str, content_type: &str, body: Vec<u8>) -> Result<T> {
        self.parse(&self.call(Method::POST, path, &[("content-type", content_type)], body)?)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(Method::POST, path, body)
    }

    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
        let response = self.call(method, path, &[JSON], serde_json::to_vec(body)?)?;
        if response.status() == 202 {
            display::warning(
                "no scheduler leads at the moment; the command is stored, and the next one will carry it out",
            );
        }
        self.parse(&response)
    }

    pub fn post_zip<T: DeserializeOwned>(&self, path: &str, zip: File) -> Result<T> {
        let length = zip.metadata()?.len();
        // With `expect`, a refusal comes back before the zip is sent, and not as a broken connection.
        let headers =
            [("content-type", "application/zip"), ("content-length", &length.to_string()), ("expect", "100-continue")];
        let bar = display::transfer("Uploading", Some(length));
        self.parse(&self.call(Method::POST, path, &headers, SendBody::from_owned_reader(bar.wrap_read(zip)))?)
    }

    pub fn download(&self, path: &str, file: &mut impl Write) -> Result<()> {
        let body = self.open(Method::GET, path, &[], ())?.into_body();
        let bar = display::transfer("Downloading", body.content_length());
        std::io::copy(&mut bar.wrap_read(body.into_reader()), file).map(drop).context("the download broke off")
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
