//! A project whose jobs leave evidence of their own, and can be held until a test lets them end.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Value, json, scratch, wait_for, wait_until, weir};

/// `sh step.sh EVIDENCE RUN ATTEMPT [hold]`. A held job ends with the code in its gate file, when there is one.
const STEP: &str = r#"
echo "start $2 $JOB_NAME $3" >> "$1/evidence"
echo $$ > "$1/$JOB_NAME.pid"
echo "$JOB_NAME is at work"
code=0
if [ "${4:-}" = hold ]; then
  until [ -s "$1/$2.$JOB_NAME.$3.gate" ]; do [ -d "$1" ] || exit 9; sleep 0.02; done
  read -r code < "$1/$2.$JOB_NAME.$3.gate"
fi
echo "end $2 $JOB_NAME $3" >> "$1/evidence"
exit "$code"
"#;

pub struct Project {
    scratch: TempDir,
    config: Value,
    nodes: Vec<Value>,
}

impl Project {
    /// A Flow 2.0 project named `p`, with the one flow `main`.
    pub fn new() -> Self {
        let scratch = scratch();
        let config = json!({"outside": scratch.path()});
        let project = Self { scratch, config, nodes: Vec::new() };
        fs::write(project.outside("evidence"), "").unwrap();
        fs::set_permissions(project.outside("evidence"), Permissions::from_mode(0o666)).unwrap();
        project.file("p.project", "azkaban-flow-version: 2.0\n").file("step.sh", STEP)
    }

    pub fn path(&self) -> String {
        self.outside("p").to_str().unwrap().into()
    }

    pub fn zip(&self) -> Vec<u8> {
        let mut zip = tempfile::NamedTempFile::new().unwrap();
        weir_shared::project::pack(self.path().as_ref(), zip.as_file_mut(), &Default::default()).unwrap();
        std::fs::read(zip).unwrap()
    }

    /// A path beside the project. Jobs reach the same folder as `${outside}`.
    pub fn outside(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        let path = self.outside("p").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn write_flow(self) -> Self {
        let flow = json!({"config": self.config, "nodes": self.nodes});
        self.file("main.flow", &serde_json::to_string_pretty(&flow).unwrap())
    }

    /// Sets a property of the flow.
    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.config[key] = value.into();
        self.write_flow()
    }

    /// `job` is its name, and then those of its parents: `"c a b"`.
    pub fn command(mut self, job: &str, command: &str) -> Self {
        let words: Vec<&str> = job.split(' ').collect();
        self.nodes.push(
            json!({"name": words[0], "type": "command", "dependsOn": words[1..], "config": {"command": command}}),
        );
        self.write_flow()
    }

    /// A job that runs `script`, with the folder outside as `$1`.
    pub fn script(self, job: &str, script: &str) -> Self {
        let file = format!("{}.sh", job.split(' ').next().unwrap());
        self.file(&file, script).command(job, &format!("sh {file} ${{outside}}"))
    }

    /// A job that only leaves evidence.
    pub fn quick(self, job: &str) -> Self {
        self.command(job, "sh step.sh ${outside} ${azkaban.flow.execid} ${azkaban.job.attempt}")
    }

    /// A job that goes on until [`Self::release`].
    pub fn held(self, job: &str) -> Self {
        self.command(job, "sh step.sh ${outside} ${azkaban.flow.execid} ${azkaban.job.attempt} hold")
    }

    /// Sets a property of the last job.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        let node = self.nodes.last_mut().unwrap();
        *if key == "type" { &mut node[key] } else { &mut node["config"][key] } = value.into();
        self.write_flow()
    }

    pub fn run(&self, flags: &[&str]) -> Command {
        weir(&[&["run", &self.path()], flags].concat())
    }

    /// Lines of `start|end RUN JOB ATTEMPT`, as the jobs wrote them.
    pub fn evidence(&self) -> Vec<String> {
        fs::read_to_string(self.outside("evidence")).unwrap().lines().map(Into::into).collect()
    }

    /// `RUN JOB ATTEMPT` of every start, in order.
    pub fn starts(&self) -> Vec<String> {
        self.evidence().iter().filter_map(|line| Some(line.strip_prefix("start ")?.into())).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, line: &str) {
        wait_until(line, || self.evidence().iter().any(|seen| seen == line));
    }

    /// Waits until `RUN JOB ATTEMPT` has started, and lets it end with `code`.
    #[track_caller]
    pub fn release(&self, attempt: &str, code: i32) {
        self.wait_for(&format!("start {attempt}"));
        fs::write(self.outside(format!("{}.gate", attempt.replace(' ', "."))), format!("{code}\n")).unwrap();
    }

    /// The number in `NAME.pid` outside, once it is there.
    #[track_caller]
    pub fn pid(&self, name: &str) -> i32 {
        wait_for("a pid file", || {
            fs::read_to_string(self.outside(format!("{name}.pid"))).ok()?.strip_suffix('\n')?.parse().ok()
        })
    }
}
