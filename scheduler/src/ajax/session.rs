//! Logging in and out, finding who sends a request, and the markers that tell each client to log in again.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::header::{AsHeaderName, CONTENT_TYPE, LOCATION, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde_json::json;

use super::call::{describe, respond};
use super::params::Params;
use super::wire::{Layout, json_response};
use crate::http::credentials;
use crate::operations::{Error, Kind, Operations, Result, User};

pub const PARAMETER: &str = "session.id";
const COOKIE: &str = "azkaban.browser.session.id";

/// A request whose sender is not known yet.
pub struct Visit {
    pub operations: Arc<Operations>,
    pub head: Parts,
    pub params: Params,
    pub peer: IpAddr,
}

pub enum Sender {
    /// `is_cross_site` if there is only a cookie, which a browser sent for another site's page.
    Known {
        user: User,
        is_cross_site: bool,
    },
    Stranger,
    /// The password that came with the request was not taken.
    Refused(String),
}

impl Visit {
    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
    }

    pub fn is_post(&self) -> bool {
        self.head.method == Method::POST
    }

    pub fn has_content_type(&self, wanted: &str) -> bool {
        let given = self.header(CONTENT_TYPE).and_then(|given| given.split(';').next());
        given.is_some_and(|given| given.trim().eq_ignore_ascii_case(wanted))
    }

    pub fn is_multipart(&self) -> bool {
        self.is_post() && self.has_content_type("multipart/form-data")
    }

    /// The session ids that it bears, the parameter first, each with whether another site may have had it sent.
    fn sessions(&self) -> Vec<(&str, bool)> {
        let cookie = credentials::cookie(&self.head.headers, COOKIE)
            .map(|id| (id, credentials::is_cross_site(&self.head.headers)));
        self.params.filled(PARAMETER).map(|id| (id, false)).into_iter().chain(cookie).collect()
    }

    pub async fn sender(&self) -> Result<Sender> {
        for (id, is_cross_site) in self.sessions() {
            match self.operations.user_by_session(Kind::Ajax, id).await {
                Err(Error::Unauthorized(_)) => {}
                found => return found.map(|user| Sender::Known { user, is_cross_site }),
            }
        }
        match (self.params.get("username"), self.params.get("password")) {
            (Some(name), Some(password)) if self.is_post() => self.check_password(name, password).await,
            _ => Ok(Sender::Stranger),
        }
    }

    async fn check_password(&self, name: &str, password: &str) -> Result<Sender> {
        let refused = |cause: &str| Ok(Sender::Refused(format!("Incorrect Login. {cause}")));
        if name.is_empty() || password.is_empty() {
            return refused(if name.is_empty() { "Username is empty." } else { "Password is empty." });
        }
        match self.operations.log_in(name, password.into(), self.peer).await {
            Ok(user) => Ok(Sender::Known { user, is_cross_site: false }),
            Err(Error::Unauthorized(_)) => refused("Username/Password not found."),
            // In other words than a wrong password, which makes clients ask for another.
            Err(error @ Error::TooManyTries(_)) => Ok(Sender::Refused(describe(error))),
            Err(error) => Err(error),
        }
    }

    /// Another site may neither log a browser in nor out.
    fn set_cookie(&self, id: &str) -> impl IntoIterator<Item = (axum::http::HeaderName, String)> + use<> {
        let is_tls = self.operations.front.is_https;
        let (secure, gone) = (if is_tls { "; Secure" } else { "" }, if id.is_empty() { "; Max-Age=0" } else { "" });
        let cookie = format!("{COOKIE}={id}; Path=/; HttpOnly; SameSite=Strict{secure}{gone}");
        (!credentials::is_cross_site(&self.head.headers)).then_some((SET_COOKIE, cookie))
    }

    pub async fn log_in(&self) -> Result<Response> {
        let sender = match (self.params.get("username"), self.params.get("password")) {
            (Some(name), Some(password)) => self.check_password(name, password).await,
            _ => Ok(Sender::Stranger),
        };
        let cause = match sender {
            Ok(Sender::Known { user, .. }) => {
                let id = self.operations.open_session(&user, Kind::Ajax).await?;
                let answer = respond(&json!({"status": "success", PARAMETER: id}), Layout::Indented);
                return Ok((AppendHeaders(self.set_cookie(&id)), answer).into_response());
            }
            Ok(Sender::Stranger) => "Incorrect Login.".into(),
            Ok(Sender::Refused(cause)) => cause,
            Err(error) => describe(error),
        };
        Ok(respond(&json!({"error": cause}), Layout::Indented))
    }

    pub async fn log_out(&self) -> Result<Response> {
        for (id, _) in self.sessions().into_iter().filter(|(_, is_cross_site)| !is_cross_site) {
            self.operations.close_session(id).await?;
        }
        Ok((StatusCode::FOUND, [(LOCATION, "/")], AppendHeaders(self.set_cookie(""))).into_response())
    }

    /// Always with status 200. Clients look for these very bytes.
    pub fn ask_to_log_in(&self) -> Response {
        if self.is_multipart() {
            "Login error. Need username and password".into_response()
        } else if self.is_post() && self.header("x-requested-with") == Some("XMLHttpRequest") {
            json_response(r#"{"status":"error","message":"Invalid Session. Need to re-login","action":"login"}"#)
        } else if !self.is_post() && self.params.get("ajax").is_some() {
            json_response("{\n  \"error\" : \"session\"\n}")
        } else {
            crate::web::login_page().into_response()
        }
    }
}
