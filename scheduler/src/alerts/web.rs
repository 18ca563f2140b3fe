//! Sends the HTTP requests of webhooks and callbacks.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use ureq::config::Config;
use ureq::http::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, DATE, TRANSFER_ENCODING};
use ureq::http::{self, HeaderName, HeaderValue, Method, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Error};
use url::{Host, Url};

use super::guard::Guard;
use super::{Failure, Sent};

const ANSWER_WAIT: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: u32 = 5;
const LONGEST_URL: usize = 8_000;

/// The error does not quote the URL, which may hold a secret.
pub fn parse_url(text: &str) -> Result<Url, String> {
    let is_usable = |url: &Url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= LONGEST_URL;
    let url = Url::parse(text).ok().filter(|url| is_usable(url) && url.host_str().is_some_and(|host| host.len() < 256));
    url.ok_or_else(|| format!("the URL must start with http:// or https:// and a host, and fit in {LONGEST_URL} bytes"))
}

/// The part of a URL that may be shown.
pub fn origin(url: &str) -> String {
    parse_url(url).map_or_else(|_| "(no valid URL)".into(), |url| url.origin().ascii_serialization())
}

pub struct Request {
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// Set for a POST.
    pub body: Option<String>,
    /// The address is the administrator's own, and not a project's.
    pub is_trusted: bool,
}

/// The connection goes to what this returns and nothing else, so neither a redirect nor a name that changes its
/// address gets past the guard.
#[derive(Debug)]
struct GuardedResolver(Guard);

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a public address, and the setting `allow-networks` does not include it")]
struct NotAllowed(std::net::IpAddr);

impl Resolver for GuardedResolver {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        let (found, mut allowed) = (DefaultResolver::default().resolve(uri, config, timeout)?, self.empty());
        found.iter().filter(|address| self.0.allows(address.ip())).for_each(|address| allowed.push(*address));
        match found.first() {
            Some(address) if allowed.is_empty() => Err(Error::Other(Box::new(NotAllowed(address.ip())))),
            _ => Ok(allowed),
        }
    }
}

#[derive(Clone)]
pub struct Client {
    guard: Guard,
    /// Read when first needed.
    tls: Arc<OnceLock<TlsConfig>>,
}

impl Client {
    pub fn new(guard: Guard) -> Self {
        Self { guard, tls: Arc::default() }
    }

    pub async fn send(&self, request: Request) -> Sent {
        let (this, (tell, sent)) = (self.clone(), tokio::sync::oneshot::channel());
        // Not in the runtime's pool, where a slow endpoint would hold up loading projects, and stopping.
        let thread = std::thread::Builder::new().spawn(move || drop(tell.send(this.send_and_wait(request))));
        thread.map_err(|error| Failure::Passing(format!("cannot start a thread: {error}")))?;
        sent.await.unwrap_or_else(|_| Err(Failure::Final("the request could not be made".into())))
    }

    fn send_and_wait(&self, request: Request) -> Sent {
        let url = parse_url(&request.url).map_err(Failure::Final)?;
        let agent = self.agent(&url, &request);
        let head =
            head(&url, &request).map_err(|_| Failure::Final("its URL or one of its headers is not valid".into()))?;
        let answer = match request.body {
            Some(body) => agent.run(head.map(|()| body)),
            None => agent.run(head),
        };
        judge(answer.map_err(explain)?.status())
    }

    fn agent(&self, url: &Url, request: &Request) -> Agent {
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(ANSWER_WAIT))
            .user_agent(concat!("weir/", env!("CARGO_PKG_VERSION")))
            // A redirected POST would go on as a GET without its body, and pass for delivered.
            .max_redirects(if request.body.is_some() { 0 } else { MOST_REDIRECTS })
            .tls_config(self.tls.get_or_init(machine_tls).clone());
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        // A proxy would look the name up itself, out of the guard's sight.
        if is_loopback || !request.is_trusted {
            config = config.proxy(None);
        }
        if request.is_trusted {
            return config.build().into();
        }
        Agent::with_parts(config.build(), DefaultConnector::default(), GuardedResolver(self.guard.clone()))
    }
}

/// Trusts the machine's authorities, which include a company's own. A machine with none gets the public ones.
fn machine_tls() -> TlsConfig {
    let found = rustls_native_certs::load_native_certs().certs;
    let own: Vec<_> = found.iter().map(|certificate| Certificate::from_der(certificate).to_owned()).collect();
    TlsConfig::builder().root_certs(if own.is_empty() { RootCerts::WebPki } else { own.into() }).build()
}

fn head(url: &Url, request: &Request) -> Result<http::Request<()>, http::Error> {
    let method = if request.body.is_some() { Method::POST } else { Method::GET };
    let mut head = http::Request::builder().method(method).uri(url.as_str()).body(())?;
    let headers = head.headers_mut();
    for (name, value) in &request.headers {
        let name = HeaderName::try_from(name)?;
        if ![CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].contains(&name) {
            headers.try_append(name, HeaderValue::try_from(value)?)?;
        }
    }
    headers.insert(DATE, httpdate::fmt_http_date(SystemTime::now()).try_into()?);
    if request.body.is_some() {
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("text/plain; charset=utf-8"));
    }
    Ok(head)
}

fn judge(status: StatusCode) -> Sent {
    let answer = format!("answered {status}");
    match status.as_u16() {
        200..300 => Ok(answer),
        300..400 => Err(Failure::Final(format!("{answer}; only a GET follows redirects"))),
        408 | 425 | 429 | 500.. => Err(Failure::Passing(answer)),
        _ => Err(Failure::Final(answer)),
    }
}

/// Only errors that are known not to quote the URL are passed on.
fn explain(error: Error) -> Failure {
    match error {
        Error::Other(refusal) if refusal.is::<NotAllowed>() => Failure::Final(refusal.to_string()),
        Error::Timeout(_) => Failure::Passing(format!("no answer within {} s", ANSWER_WAIT.as_secs())),
        Error::Io(cause) => Failure::Passing(cause.to_string()),
        Error::HostNotFound | Error::ConnectionFailed | Error::Tls(_) | Error::Rustls(_) => {
            Failure::Passing(error.to_string())
        }
        Error::TooManyRedirects | Error::RedirectFailed | Error::BadUri(_) => {
            Failure::Final("its URL or its redirects cannot be followed".into())
        }
        _ => Failure::Passing("the request or its answer was not valid HTTP".into()),
    }
}
