//! Reads from an Azkaban through its API. Beyond logging in, nothing here changes anything there.

use std::fs::File;
use std::io::Seek;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Agent;

use crate::client::{agent_for, full_url};
use crate::display::plain;

pub struct Source {
    agent: Agent,
    pub url: String,
    /// In a header, so that it stays out of the source's access log.
    cookie: String,
}

impl Source {
    pub fn log_in(url: &str, user: &str, password: &str) -> Result<Self> {
        let url = full_url(url);
        let mut source = Self { agent: agent_for(&url)?, url, cookie: String::new() };
        let form = [("action", "login"), ("username", user), ("password", password)];
        let session: String =
            source.read(source.agent.post(format!("{}/", source.url)).send_form(form), "session.id")?;
        source.cookie = format!("azkaban.browser.session.id={session}");
        Ok(source)
    }

    fn call(&self, path: &str, query: &[(&str, &str)]) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
        self.agent
            .get(format!("{}/{path}", self.url))
            .header("cookie", &self.cookie)
            .query_pairs(query.iter().copied())
            .call()
    }

    /// Azkaban leaves out a key that it has nothing for, and reports errors with status 200.
    fn read<T: DeserializeOwned + Default>(
        &self,
        answer: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
        key: &str,
    ) -> Result<T> {
        let unreachable = |error: ureq::Error| anyhow!("cannot reach {}: {}", self.url, error.into_io());
        let (head, body) = answer.map_err(unreachable)?.into_parts();
        let bytes = body.into_with_config().limit(256 << 20).read_to_vec().map_err(unreachable)?;
        let Ok(mut document @ Value::Object(_)) = serde_json::from_slice(&bytes) else {
            bail!("{} answered {}, and not as Azkaban's API does", self.url, head.status);
        };
        if let Some(error) =
            document["error"].as_str().or(document["message"].as_str().filter(|_| document["status"] == "error"))
        {
            bail!("Azkaban says: {}", plain(error));
        }
        match if key.is_empty() { document } else { document[key].take() } {
            Value::Null => Ok(T::default()),
            value => serde_json::from_value(value).with_context(|| format!("cannot read the answer of {}", self.url)),
        }
    }

    /// One key of the answer to an `ajax` operation, or with no key all of it.
    pub fn ask<T: DeserializeOwned + Default>(
        &self,
        path: &str,
        operation: &str,
        query: &[(&str, &str)],
        key: &str,
    ) -> Result<T> {
        self.read(self.call(path, &[&[("ajax", operation)], query].concat()), key)
    }

    /// The newest version.
    pub fn download(&self, project: &str, most_bytes: u64) -> Result<File> {
        let answer = self.call("manager", &[("download", "true"), ("project", project)]);
        let answer = answer.map_err(|error| anyhow!("cannot reach {}: {}", self.url, error.into_io()))?;
        ensure!(answer.status() == 200, "Azkaban did not give its zip, and answered {}", answer.status());
        let mut zip = tempfile::tempfile()?;
        std::io::copy(&mut answer.into_body().into_with_config().limit(most_bytes).reader(), &mut zip)
            .context("the download broke off")?;
        zip.rewind()?;
        Ok(zip)
    }
}
