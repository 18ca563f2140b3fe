//! Mail, webhooks and job callbacks. `wording`, `formats` and `guard` decide; `mail` and `web` send.

mod formats;
mod guard;
mod mail;
mod web;
pub mod wording;

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use weir_shared::alert::{Alert, Channel, WebhookFormat};
use weir_shared::run::Callback;

use self::guard::Guard;
use self::mail::Mailer;
use self::web::{Client, Request};
pub use self::web::{origin, parse_url};

/// Their pauses add up to about eight hours.
const TRIES: i32 = 16;
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub struct AlertSettings {
    pub smtp_url: Option<String>,
    pub mail_from: Option<String>,
    /// Addresses or CIDR ranges that projects may reach although they are not public.
    pub allowed_networks: Vec<String>,
    /// What links start with.
    pub url: String,
}

/// What a delivery sends.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Payload {
    /// It goes to `to` alone, so that each address has its own record. Its header names `everyone`.
    Mail {
        to: String,
        everyone: Vec<String>,
        alert: Alert,
    },
    Webhook {
        id: i32,
        alert: Alert,
    },
    /// An error says why the job's properties make no request.
    Callback(Result<Callback, String>),
}

impl Payload {
    pub fn channel(&self) -> Channel {
        match self {
            Self::Mail { .. } => Channel::Mail,
            Self::Webhook { .. } => Channel::Webhook,
            Self::Callback(_) => Channel::Callback,
        }
    }
}

/// Where a webhook's requests go, and how they are made.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub url: String,
    pub format: WebhookFormat,
    pub signing_key: [u8; 32],
    pub is_site_wide: bool,
}

/// Why a try did not deliver, in words that hold no secret.
#[derive(Debug)]
pub enum Failure {
    Passing(String),
    /// Trying again would not help.
    Final(String),
}

/// What the recipient answered.
pub type Sent = Result<String, Failure>;

/// The wait after a passing failure of try number `tries`. `None` gives up, until someone asks for another round.
pub fn pause_after(tries: i32) -> Option<Duration> {
    let earlier = u32::try_from(tries % TRIES).ok()?.checked_sub(1)?;
    Some(Duration::from_secs(3u64.pow(earlier)).min(LONGEST_PAUSE))
}

pub struct Courier {
    mailer: Option<Mailer>,
    client: Client,
    pub url: String,
}

impl Courier {
    pub fn new(settings: AlertSettings) -> Result<Self> {
        #[expect(deprecated, reason = "ring is the provider of the whole program")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let network = |text: &String| {
            let parsed = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
            parsed.map_err(|_| anyhow!("`{text}` in allow-networks is not an address or a range such as 10.0.0.0/8"))
        };
        let guard = Guard(settings.allowed_networks.iter().map(network).collect::<Result<_>>()?);
        let mailer = settings.smtp_url.map(|url| Mailer::new(&url, settings.mail_from.as_deref())).transpose();
        Ok(Self {
            mailer: mailer.context("cannot use the mail settings")?,
            client: Client::new(guard),
            url: settings.url,
        })
    }

    pub async fn mail(&self, to: &str, everyone: &[String], alert: &Alert) -> Sent {
        let unset = || Failure::Final("no mail server is set; the setting `smtp-url` names one".into());
        self.mailer.as_ref().ok_or_else(unset)?.send(to, everyone, alert).await
    }

    pub async fn webhook(&self, target: Target, alert: &Alert) -> Sent {
        let body = formats::webhook_body(target.format, alert);
        let mut headers = formats::signature(&target.signing_key, &alert.id, jiff::Timestamp::now(), &body);
        headers.push(("content-type".into(), "application/json".into()));
        self.client.send(Request { url: target.url, headers, body: Some(body), is_trusted: target.is_site_wide }).await
    }

    pub async fn callback(&self, Callback { url, headers, body }: Callback) -> Sent {
        self.client.send(Request { url, headers, body, is_trusted: false }).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_until_a_delivery_is_given_up_and_then_start_over() {
        let pauses: Vec<u64> = (1..).map_while(pause_after).map(|pause| pause.as_secs()).collect();
        assert_eq!((&pauses[..4], pauses.len(), pauses.last()), (&[1, 3, 9, 27][..], 15, Some(&3600)));
        assert_eq!(pause_after(17), pause_after(1));
    }
}
