use super::*;
use crate::job::testing::{Job, assert_mentions, from_lines};
use crate::properties::{Location, Origin};

#[test]
fn numbered_commands_run_in_order_up_to_the_first_gap() {
    let launch = Job::command("command=a 0\ncommand.2=c\ncommand.1=b\ncommand.4=${unset}").launch();
    assert_eq!(launch.commands, [vec!["a", "0"], vec!["b"], vec!["c"]]);
    assert_eq!(launch.warnings[0], "`command.4` (a.job:4) does not run, because there is no `command.3`");
}

#[test]
fn spaces_and_quotes_in_a_substituted_value_take_part_in_the_split() {
    assert_eq!(Job::command("command=echo ${words}\nwords=a 'b c'").argv(), "echo|a|b c");
}

#[test]
fn a_command_that_cannot_start_a_process_fails_with_its_place() {
    Job::command("command.1=true").assert_fails("needs `command`");
    Job::command("command=true\ncommand.1= '' ").assert_fails("`command.1` (a.job:2) is empty");
    Job::command("command=echo a\0b").assert_fails("`command` (a.job:1) holds a NUL");
    Job::command("command=true\nenv.A=\0").assert_fails("`env.A` (a.job:2) holds a NUL");
    Job::command("command=true\nenv.=x").assert_fails("does not name a variable");
    Job::of_type("comand", "command=true").assert_fails("`comand` is unknown on this worker; use one of command, ");
}

#[test]
fn only_a_key_in_use_must_resolve() {
    for key in ["command", "command.1", "env.A", "working.dir", "user.to.proxy", "weir.timeout", "weir.on.kill"] {
        Job::command(&format!("command=true\n{key}=${{unset}}")).assert_fails(&format!("`{key}` (a.job:2) refers to"));
    }
    let launch = Job::command("command=true\njvm.args=${loop}\nloop=${loop}\nspare=/${unset}").launch();
    assert_mentions(&launch.properties_text, "\nspare=/${unset}\n");
    assert_eq!(launch.warnings.len(), 3);
    assert_mentions(&launch.warnings[2], "`spare` (a.job:4) refers to `${unset}`");
}

#[test]
fn warnings_about_unused_properties_are_capped() {
    let spare: String = (0..100).map(|n| format!("\nspare{n}=${{unset}}")).collect();
    let warnings = Job::command(&format!("command=true{spare}")).launch().warnings;
    assert_eq!((warnings.len(), &*warnings[20]), (21, "80 more properties were left as written"));
}

#[test]
fn a_noop_runs_nothing_whatever_it_inherits() {
    let launch = Job::of_type("noop ", "command=${unset}\nenv.A=${unset}\nworking.dir=/etc").launch();
    assert_eq!(launch, Launch { working_dir: "/run/etl".into(), ..Launch::default() });
}

#[test]
fn an_undecodable_value_fails_only_the_job_that_uses_it() {
    let origin = Origin::Undecodable(Location { file: "app.properties".into(), line: 7 });
    assert_eq!(Job::command("command=true").with("city", "\u{fffd}", origin.clone()).argv(), "true");
    Job::command("command=echo ${city}")
        .with("city", "\u{fffd}", origin)
        .assert_fails("needs `city` (app.properties:7), which has bytes that are not UTF-8");
}

#[test]
fn the_environment_is_the_env_keys_and_the_standard_variables() {
    let job = Job::command("command=true\nenv.REGION=${region}\nregion=eu\nenv.JOB_NAME=forged");
    let env = job.with("azkaban.flow.flowid", "top flow", Origin::BuiltIn).launch().env;
    let env: Vec<_> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let expected = [
        "JOBTYPE_PRIVATE_PROP_FILE=/attempt/private",
        "JOB_NAME=load",
        "JOB_OUTPUT_PROP_FILE=/attempt/output",
        "JOB_PROP_FILE=/attempt/properties",
        "KRB5CCNAME=/tmp/krb5cc__sales__top_flow__load__42__ann",
        "REGION=eu",
    ];
    assert_eq!(env, expected);
}

#[test]
fn the_properties_file_is_resolved_and_escaped_as_java_stores_it() {
    let job = Job::command("command=true\nurl=http://${host}:80/?a=b#c!\nhost=h");
    let text = job.with("a key", " x y\\\t\n\r\x0c\x01é😀", Origin::Parameter).launch().properties_text;
    assert!(text.starts_with("#Thu Feb 29 19:04:05 UTC 2024\n"));
    assert_mentions(&text, "\nurl=http\\://h\\:80/?a\\=b\\#c\\!\n");
    assert_mentions(&text, r"a\ key=\ x y\\\t\n\r\f\u0001\u00E9\uD83D\uDE00");
}

#[test]
fn the_worker_adds_its_built_in_properties_above_the_jobs_own() {
    let mut job = Job::command("command=true\nazkaban.job.log.file=mine\njvm.args=-Dhome=${working.dir}");
    let text = job.launch().properties_text;
    for line in [
        "azkaban.job.log.file=/attempt/log",
        "azkaban.job.attachment.file=/attempt/attach",
        "azkaban.job.metadata.file=_job.42.outer._.load.meta",
        "azkaban.memory.check=true",
        "user.to.proxy=ann",
        "working.dir=/run/etl",
        r"jvm.args='-Dazkaban.flowid\=inner' '-Dazkaban.execid\=42' '-Dazkaban.jobid\=load' -Dhome\=/run/etl",
    ] {
        assert_mentions(&text, &format!("\n{line}\n"));
    }
    job.spec.id.attempt = 2;
    assert_mentions(&job.launch().properties_text, "=_job.42.2.outer._.load.meta\n");
}

#[test]
fn odd_names_and_paths_are_taken_literally() {
    let mut job = Job::command("command=echo ${working.dir} ${jvm.args}");
    job.spec.directory = "${x}$(1+1)".into();
    job.spec.flow = "it's ${y}".to_owned();
    assert_eq!(job.argv(), "echo|/run/${x}$(1+1)|-Dazkaban.flowid=it's ${y}|-Dazkaban.execid=42|-Dazkaban.jobid=load");
}

#[test]
fn each_layer_hides_the_one_beneath() {
    let mut job = Job::command("command=echo ${a} ${b} ${c} ${d}\nd=job").with_site_files(&[
        ("common.toml", "[defaults]\nb = 'common'\nc = 'common'\nd = 'common'"),
        ("command.toml", "extends = 'command'\n[defaults]\nc = 'type'\nd = 'type'"),
    ]);
    job.spec.site = from_lines("a=site\nb=site\nc=site\nd=site").into();
    assert_eq!(job.argv(), "echo|site|common|type|job");
}

#[test]
fn a_working_dir_is_relative_to_the_job_and_stays_in_the_project() {
    let job = |directory| Job::command(&format!("command=echo ${{working.dir}}\nname=sub\nworking.dir={directory}"));
    for (written, path) in [("${name} ", "/run/etl/sub"), ("..", "/run"), ("/run/./lib/", "/run/lib"), ("", "/run/etl")]
    {
        assert_eq!(job(written).launch().working_dir, Path::new(path));
        assert_eq!(job(written).argv(), format!("echo|{path}"));
    }
    for outside in ["../..", "/etc", "/running", "sub/../../../x"] {
        job(outside).assert_fails("`working.dir` (a.job:3) leads outside the project");
    }
}

#[test]
fn settings_are_resolved_before_they_are_read() {
    let lines =
        "command=true\nn=90\nyes=TRUE \nweir.timeout=${n}s\njob.succeed.on.failure=${yes}\nweir.on.kill=stop ${n}";
    let launch = Job::command(lines).launch();
    assert_eq!(launch.timeout, Some(SignedDuration::from_secs(90)));
    assert!(launch.succeed_on_failure);
    assert_eq!(launch.on_kill.unwrap(), ["stop", "90"]);

    let plain = Job::command("command=true\nweir.on.kill=").launch();
    assert_eq!((plain.timeout, plain.succeed_on_failure, plain.on_kill, plain.memory_bytes), (None, false, None, 0));
    Job::command("command=true\nweir.timeout=90").assert_fails("`weir.timeout` (a.job:2) must be a length of time");
    Job::command("command=true\nweir.shell=yes").assert_fails("`weir.shell` (a.job:2) must be `false` or `true`");
}

#[test]
fn a_proxy_user_is_reported_only_when_someone_asked_for_one() {
    assert_eq!(Job::command("command=true").launch().proxy_user, None);
    let job = Job::command("command=echo ${user.to.proxy}\nuser.to.proxy=${team} \nteam=etl");
    assert_eq!(job.launch().proxy_user.as_deref(), Some("etl"));
    let job = job.with_site_files(&[("command.toml", "extends = 'command'\nproxy_user = 'batch'")]);
    assert_eq!((job.launch().proxy_user.as_deref(), &*job.argv()), (Some("batch"), "echo|batch"));
}

#[test]
fn no_password_reaches_the_log() {
    let lines = "command=load -p${login}\nlogin=${db.password}\ndb.password=hunter2\nkey_X=hunter2\n\
                 url=mysql://me:hunter2@db\nday=${n}\nn=5\njob.dump.properties=true\n\
                 a=${x.${db.password}}\nb.secret=${hunter2}\nc=$('${db.password}'.nope())\nd.secret=$(1/0+'hunter2')";
    let log = Job::command(lines).launch().warnings.join("\n");
    assert!(!log.contains("hunter2"), "{log}");
    for line in ["Property day=5", "Property command=load -p${login}", "Property key_X=********"] {
        assert_mentions(&log, line);
    }
    Job::command(&format!("{lines}\nweir.timeout=${{login}}")).assert_fails("not `********`");
    assert_eq!(Job::command("command=true").launch().warnings, [""; 0]);
}
