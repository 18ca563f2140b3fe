//! Sends mail over SMTP.

use std::time::Duration;

use anyhow::{Context, Result};
use lettre::address::Envelope;
use lettre::message::{Mailbox, MultiPart};
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use weir_shared::alert::Alert;

use super::{Failure, Sent, formats};

const ANSWER_WAIT: Duration = Duration::from_secs(30);

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl Mailer {
    pub fn new(url: &str, from: Option<&str>) -> Result<Self> {
        // The parser's own message may quote the URL, password and all.
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url).ok().context(
            "`smtp-url` is not of the form smtp://USER:PASSWORD@HOST:PORT, with ?tls=required for STARTTLS, or smtps://",
        )?;
        let host = nix::unistd::gethostname()?;
        let from = from.map_or_else(|| format!("weir@{}", host.to_string_lossy()), Into::into);
        let from = from.parse().with_context(|| format!("the sender `{from}` is not an address; set `mail-from`"))?;
        Ok(Self { transport: transport.build(), from })
    }

    pub async fn send(&self, to: &str, everyone: &[String], alert: &Alert) -> Sent {
        let to = to.parse().ok().filter(|_| !to.contains("${"));
        let to = to.ok_or_else(|| Failure::Final("it is not a mail address".into()))?;
        let message = self.message(to, everyone, alert).map_err(|error| Failure::Final(error.to_string()))?;
        match tokio::time::timeout(ANSWER_WAIT, self.transport.send(message)).await {
            Ok(Ok(answer)) => Ok(format!("answered {} {}", answer.code(), answer.first_line().unwrap_or_default())),
            Ok(Err(error)) if error.is_permanent() => Err(Failure::Final(error.to_string())),
            Ok(Err(error)) => Err(Failure::Passing(error.to_string())),
            Err(_) => Err(Failure::Passing(format!("no answer within {} s", ANSWER_WAIT.as_secs()))),
        }
    }

    fn message(&self, to: Address, everyone: &[String], alert: &Alert) -> Result<Message, lettre::error::Error> {
        let mut message = Message::builder()
            .envelope(Envelope::new(Some(self.from.email.clone()), vec![to])?)
            .from(self.from.clone())
            .subject(&alert.title)
            .message_id(Some(format!("<{}@{}>", alert.id, self.from.email.domain())));
        for address in everyone.iter().filter(|address| !address.contains("${")) {
            if let Ok(address) = address.parse::<Address>() {
                message = message.to(address.into());
            }
        }
        message.multipart(MultiPart::alternative_plain_html(formats::plain(alert), formats::html(alert)))
    }
}
