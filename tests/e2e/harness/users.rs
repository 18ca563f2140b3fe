//! Users other than the administrator, for REST and the command line.

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::Response;

use super::{Done, Finish, Site, Value, json};

pub struct Member<'a> {
    site: &'a Site,
    pub name: String,
    pub token: String,
}

impl Site {
    /// With a token and no password. `permissions` is a comma list, granted on the project `p`.
    #[track_caller]
    pub fn member(&self, name: &str, permissions: &str) -> Member<'_> {
        assert_eq!(self.call("POST", "/api/v1/users", json!({"name": name}).to_string()).status(), 201);
        if !permissions.is_empty() {
            self.cli(&format!("permission set p {name} {permissions}")).exits(0);
        }
        let made = self.call("POST", &format!("/api/v1/users/{name}/tokens"), r#"{"name": "test"}"#).into_body();
        Member { site: self, name: name.into(), token: made["token"].as_str().unwrap().into() }
    }

    pub fn log_in_as(&self, name: &str, password: &str) -> Response<Value> {
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}")));
        self.call_as(Some(&basic), "POST", "/api/v1/tokens", json!({"name": "test"}).to_string())
    }

    /// Oldest first, each as `USER KIND MESSAGE`.
    pub fn audit(&self, query: &str) -> Vec<String> {
        let line = |entry: &Value| {
            ["user", "kind", "message"].map(|key| entry[key].as_str().unwrap()).join(" ").trim().to_owned()
        };
        self.get(&format!("audit?{query}")).as_array().unwrap().iter().rev().map(line).collect()
    }
}

impl Member<'_> {
    /// `path` is under `/api/v1`.
    pub fn call(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Response<Value> {
        self.site.call_as(Some(&format!("Bearer {}", self.token)), method, &format!("/api/v1/{path}"), body)
    }

    pub fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.site.command(&line.split(' ').collect::<Vec<_>>());
        command.env("WEIR_TOKEN", &self.token);
        command
    }

    #[track_caller]
    pub fn cli(&self, line: &str) -> Done {
        self.command(line).done()
    }
}
