//! The flags about alerts: a site's settings, and a run's choices.

use std::net::SocketAddr;

use weir_scheduler::AlertSettings;
use weir_shared::run::RunOptions;

#[derive(clap::Args)]
#[command(next_help_heading = "Alerts")]
pub struct AlertChoices {
    /// The mail server: smtp://USER:PASSWORD@HOST:PORT, with ?tls=required for STARTTLS, or smtps:// [default: none]
    #[arg(long, env = "WEIR_SMTP_URL", value_name = "URL", hide_env_values = true)]
    smtp_url: Option<String>,
    /// The sender of mail [default: weir@ and this machine's name]
    #[arg(long, env = "WEIR_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<String>,
    /// Addresses that projects' callbacks and webhooks may reach although they are not public, as in 10.1.0.0/16
    #[arg(long, env = "WEIR_ALLOW_NETWORKS", value_name = "RANGES", value_delimiter = ',')]
    allow_networks: Vec<String>,
}

impl AlertChoices {
    pub fn settings(self, public_url: Option<String>, listening_on: SocketAddr) -> AlertSettings {
        AlertSettings {
            smtp_url: self.smtp_url.filter(|url| !url.is_empty()),
            mail_from: self.mail_from,
            allowed_networks: without_blanks(self.allow_networks),
            url: public_url.unwrap_or_else(|| format!("http://{listening_on}")),
        }
    }
}

fn without_blanks(list: Vec<String>) -> Vec<String> {
    list.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

#[derive(clap::Args)]
pub struct MailChoices {
    /// Who is told of a failure, in place of the project's list. An empty value tells nobody
    #[arg(long, value_name = "ADDRESSES", value_delimiter = ',')]
    failure_emails: Option<Vec<String>>,
    /// Who is told of success, in place of the project's list
    #[arg(long, value_name = "ADDRESSES", value_delimiter = ',')]
    success_emails: Option<Vec<String>>,
    /// Send no mail at the first failure, only when the run ends
    #[arg(long)]
    no_first_failure_mail: bool,
    /// Who is told of a missed SLA [default: who is told of a failure]
    #[arg(long, value_name = "ADDRESSES", value_delimiter = ',')]
    sla_emails: Vec<String>,
}

impl MailChoices {
    pub fn sla_emails(&self) -> Vec<String> {
        without_blanks(self.sla_emails.clone())
    }

    pub fn apply(self, options: &mut RunOptions) {
        options.slas.iter_mut().for_each(|rule| rule.emails = self.sla_emails());
        options.failure_emails = self.failure_emails.map(without_blanks);
        options.success_emails = self.success_emails.map(without_blanks);
        options.notify_first_failure = self.no_first_failure_mail.then_some(false);
    }
}
