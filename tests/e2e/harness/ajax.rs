//! Speaking Azkaban's Ajax API: by hand, and through its real clients.

use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use ureq::http::{Request, Response};

use super::{Done, Finish, PASSWORD, Site, Value, json, scratch};

pub const BOUNDARY: &str = "between-parts";
pub const MULTIPART: (&str, &str) = ("content-type", "multipart/form-data; boundary=between-parts");
pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

pub type Pairs<'a> = &'a [(&'a str, &'a str)];

/// Requests that bear one session as a parameter, or none if it is empty.
#[derive(Clone)]
pub struct Ajax {
    pub url: String,
    pub session: String,
}

impl Site {
    pub fn stranger(&self) -> Ajax {
        Ajax { url: self.url.clone(), session: String::new() }
    }

    #[track_caller]
    pub fn ajax_as(&self, user: &str) -> Ajax {
        let answer = self.stranger().post("/", &format!("action=login&username={user}&password={PASSWORD}"));
        Ajax { session: answer["session.id"].as_str().unwrap_or_else(|| panic!("{answer}")).into(), ..self.stranger() }
    }

    /// Adds a user, and logs in.
    #[track_caller]
    pub fn ajax_user(&self, name: &str) -> Ajax {
        let added = self.call("POST", "/api/v1/users", json!({"name": name, "password": PASSWORD}).to_string());
        assert_eq!(added.status(), 201, "{added:?}");
        self.ajax_as(name)
    }

    pub fn expire_ajax_sessions(&self) {
        let expired = self.sql("UPDATE tokens SET expires_at = now() - interval '1s' WHERE kind = 'ajax' RETURNING id");
        assert!(!expired.is_empty());
    }
}

/// Leaves `&`, `=`, `?` and `%` alone, so that a test can write parameters as they read.
fn escape(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"&=?%/.-_".contains(&byte);
    text.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

impl Ajax {
    /// Redirects are not followed, and the session is not added.
    pub fn raw(&self, method: &str, target: &str, headers: Pairs, body: impl Into<Vec<u8>>) -> Response<Vec<u8>> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        let agent: ureq::Agent = config.timeout_global(Some(super::PATIENCE)).build().into();
        let request = Request::builder().method(method).uri(format!("{}{}", self.url, escape(target)));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let answer = match method {
            "GET" | "HEAD" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body.into()).unwrap()),
        };
        answer.unwrap().map(|body| body.into_with_config().limit(1 << 30).read_to_vec().unwrap())
    }

    pub fn get_raw(&self, target: &str) -> Response<Vec<u8>> {
        self.raw("GET", &format!("{target}&session.id={}", self.session), &[], "")
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Value {
        ok(self.get_raw(target))
    }

    #[track_caller]
    pub fn post(&self, path: &str, form: &str) -> Value {
        ok(self.raw("POST", path, &[FORM], escape(&format!("{form}&session.id={}", self.session))))
    }

    pub fn upload(&self, project: &str, zip: &[u8]) -> (u16, Value) {
        let fields = [("session.id", &*self.session), ("ajax", "upload"), ("project", project)];
        let answer = self.raw("POST", "/manager", &[MULTIPART], multipart(&fields, zip, &[]));
        (answer.status().as_u16(), body_of(&answer))
    }

    /// Creates the project, and uploads these files. Returns its id.
    #[track_caller]
    pub fn deploy(&self, project: &str, files: Pairs) -> i64 {
        assert_eq!(self.post("/manager", &format!("action=create&name={project}&description=d"))["status"], "success");
        let (status, answer) = self.upload(project, &zip_of(files));
        assert_eq!(status, 200, "{answer}");
        answer["projectId"].as_str().unwrap().parse().unwrap()
    }

    /// `held` are words such as `read`.
    #[track_caller]
    pub fn set_permissions(&self, operation: &str, project: &str, user: &str, held: &[&str]) -> Value {
        let all = ["admin", "read", "write", "execute", "schedule"];
        let flags = all.map(|permission| format!("&permissions[{permission}]={}", held.contains(&permission))).concat();
        self.get(&format!("/manager?ajax={operation}&project={project}&name={user}&group=false{flags}"))
    }

    #[track_caller]
    pub fn grant(&self, project: &str, user: &str, held: &[&str]) {
        assert_eq!(self.set_permissions("addPermission", project, user, held).get("error"), None);
    }

    /// Starts `main` of `p`.
    #[track_caller]
    pub fn start(&self, options: &str) -> i64 {
        let answer = self.get(&format!("/executor?ajax=executeFlow&project=p&flow=main&{options}"));
        answer["execid"].as_i64().filter(|&id| id > 0).unwrap_or_else(|| panic!("{answer}"))
    }

    /// Schedules `main` of `p`, for a year far off.
    #[track_caller]
    pub fn schedule(&self, options: &str) -> i64 {
        let form = format!("ajax=scheduleCronFlow&projectName=p&flow=main&{options}&cronExpression=0 30 5 1 1 ? 2090");
        let answer = self.post("/schedule", &form);
        answer["scheduleId"].as_i64().unwrap_or_else(|| panic!("{answer}"))
    }
}

/// An answer that is not JSON comes as a string.
pub fn body_of(answer: &Response<Vec<u8>>) -> Value {
    serde_json::from_slice(answer.body()).unwrap_or_else(|_| String::from_utf8_lossy(answer.body()).into())
}

#[track_caller]
pub fn ok(answer: Response<Vec<u8>>) -> Value {
    assert_eq!(answer.status(), 200, "{}", body_of(&answer));
    body_of(&answer)
}

pub fn fields(fields: Pairs) -> String {
    let part = |(name, value): &(&str, &str)| {
        format!("--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    fields.iter().map(part).collect()
}

/// The name and the type are ones that Azkaban would use as a path, or refuse.
pub fn file_header() -> String {
    format!(
        "--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"../x.ip\"\r\nContent-Type: a/b\r\n\r\n"
    )
}

pub fn multipart(before: Pairs, file: &[u8], after: Pairs) -> Vec<u8> {
    let (head, tail) = (fields(before) + &file_header(), format!("\r\n{}--{BOUNDARY}--\r\n", fields(after)));
    [head.as_bytes(), file, tail.as_bytes()].concat()
}

pub fn zip_of(files: Pairs) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(*name, stored).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// One of the clients that `scripts/install-python-tools` installs, with a home of its own to save its session in.
pub struct Client {
    programs: PathBuf,
    pub home: TempDir,
}

impl Client {
    pub fn new(package: &str) -> Self {
        Self { programs: super::python_tools(package), home: scratch() }
    }

    pub fn command(&self, program: &str, words: &[&str]) -> Command {
        // With no terminal, a prompt for a password reads standard input.
        let mut command = Command::new("setsid");
        command.arg("--wait").arg(self.programs.join(program)).args(words).current_dir(&self.home);
        command.env_clear().env("HOME", self.home.path()).env("TMPDIR", self.home.path());
        command.envs([("LC_ALL", "C.UTF-8"), ("PYTHONUNBUFFERED", "1")]).stdin(std::process::Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    /// Runs a script that uses the client as a library, and returns the JSON on its last line.
    #[track_caller]
    pub fn script(&self, script: &str) -> Value {
        let Done { out, .. } = self.command("python", &["-c", script]).done().exits(0);
        serde_json::from_str(out.lines().last().unwrap_or_default()).unwrap_or_else(|error| panic!("{error}: {out}"))
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
}
