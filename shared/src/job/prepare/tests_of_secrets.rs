use crate::job::testing::{Job, assert_mentions};
use crate::properties::Origin;

const AWKWARD: &str = "a b,'c' \"d\" ${e} $(1+1) `f`;\n g ";

fn job(lines: &str) -> Job {
    Job::command(lines).with_secret("PW", AWKWARD)
}

fn shown(job: &Job, text: &str) -> String {
    job.launch().hidden.masker().map_or(text.into(), |masker| masker.mask(text)).replace("********", "*")
}

#[test]
fn a_value_arrives_unchanged_and_within_one_argument() {
    let job = job("pw=${weir.secret.PW}\ncommand=run -p${pw} '${pw}' end\nenv.PW=${pw}\nweir.on.kill=stop ${pw}");
    assert_eq!(job.argv(), format!("run|-p{AWKWARD}|{AWKWARD}|end"));
    assert_eq!(job.variable("PW").unwrap(), AWKWARD);
    let launch = job.launch();
    assert_eq!(launch.on_kill.unwrap(), ["stop", AWKWARD]);
    assert_mentions(&launch.properties_text, "\npw=a b,'c' \"d\" ${e} $(1+1) `f`;\\n g \n");
    assert!(!launch.properties_text.contains("weir.secret"));
}

#[test]
fn a_job_types_rules_neither_split_nor_trim_it() {
    let job = Job::of_type("javaprocess", "java.class=A\nclasspath=${weir.secret.PW},b\nmain.args=x ${weir.secret.PW}");
    assert_mentions(&job.with_secret("PW", AWKWARD).argv(), &format!("|-cp|{AWKWARD}:b|A|x|{AWKWARD}"));
}

#[test]
fn a_shell_gets_it_in_a_variable_and_never_in_its_script() {
    let job = job("weir.shell=true\ncommand=echo $(login -p ${weir.secret.PW} | wc -l)");
    assert_eq!(job.argv(), r#"sh|-c|echo $(login -p "${JOB_VALUE_1}" | wc -l)"#);
    assert_eq!(job.variable("JOB_VALUE_1").unwrap(), AWKWARD);
}

#[test]
fn an_edit_can_reach_it_and_a_parameter_or_an_output_cannot() {
    assert_eq!(job("").with("command", "${weir.secret.PW}", Origin::Edit).argv(), AWKWARD);
    for origin in [Origin::Parameter, Origin::Output] {
        for value in ["${weir.secret.PW}", "${pw}", "$('${pw}'.substring(1))", "${weir.${word}.PW}"] {
            let job = job("pw=${weir.secret.PW}\nword=secret\ncommand=echo ${x}").with("x", value, origin.clone());
            job.assert_fails("only the project's own files may");
        }
        let unnamed = job("command=echo ${x}").with("x", "${weir.secret.PW}", origin.clone());
        unnamed.assert_fails("works only in a project's own files");
    }
}

#[test]
fn a_use_that_cannot_work_fails_with_a_reason_that_shows_only_the_name() {
    for (line, reason) in [
        ("unused=${weir.secret.OTHER}", "`unused` (a.job:2) needs the secret `OTHER`, which is not set"),
        ("env.A=${weir.secret.${env}}", "whose name is not plain"),
        ("env.A=$('${weir.secret.PW}'.length())", "has a secret inside `$()`"),
        ("working.dir=${weir.secret.PW}", "cannot hold a secret"),
        ("user.to.proxy=${weir.secret.PW}", "cannot hold a secret"),
        ("weir.timeout=${weir.secret.PW}", "must be a length of time"),
    ] {
        let error = job(&format!("command=true\n{line}")).prepare().unwrap_err();
        assert_mentions(&error, reason);
        assert!(!error.contains("a b,") && error.is_ascii(), "{error}");
    }
    assert_eq!(Job::of_type("noop", "pw=${weir.secret.OTHER}").launch().commands.len(), 0);
}

#[test]
fn the_sites_filter_judges_the_command_with_the_value_in_it() {
    let site =
        [("command.toml", "extends = 'command'\nfiltered = true\n[private]\n'command.blacklist.regex' = 'shred.*'")];
    let job = Job::command("command=${weir.secret.TOOL} x").with_site_files(&site).with_secret("TOOL", "shred");
    job.assert_fails("command.blacklist.regex");
}

#[test]
fn the_log_hides_named_secrets_and_passwords_and_nothing_else() {
    let lines = "command=true\nx=${weir.secret.A}\ndb.password=${y}2\ny=hunter\nauth.type=kerberos\nuse.token=true";
    let job = Job::command(lines).with_secret("A", "first line\r\nsecond line").with_secret("B", "not named");
    assert_eq!(shown(&job, "second line, hunter2, kerberos, true, not named"), "*, *, kerberos, true, not named");
    assert!(Job::command("command=true").launch().hidden.masker().is_none());
}

#[test]
fn secrets_are_masked_up_to_their_limit_and_refused_past_it() {
    let with_longest = |count: usize| {
        let names: String = (0..count).map(|number| format!("${{weir.secret.S{number}}}")).collect();
        let job = Job::command(&format!("command=true\nx={names}\ndb.password=hunter2"));
        (0..count)
            .fold(job, |job, number| job.with_secret(&format!("S{number}"), &format!("{number:07}\n").repeat(8192)))
    };
    assert_eq!(shown(&with_longest(16), "0000000 0000015 hunter2"), "* * *");
    with_longest(17).assert_fails("over the limit");
}
