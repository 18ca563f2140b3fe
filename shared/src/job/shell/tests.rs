use std::process::Command;

use proptest::prelude::*;

use crate::job::testing::{Job, seeded};
use crate::properties::Origin;

const AWKWARD: &str = "a  b'; echo x; '\"; echo y; \" `echo z` $(echo w) $HOME * \\ \nEOF\n# ) end";

/// Scripts in which `${p}` stands in each kind of place. Each prints `<`, the value, and `>`.
const PLACES: &[&str] = &[
    "printf '<%s>' ${p}",
    "printf '%s' '<'${p}'>'",
    r#"printf %s "<${p}>""#,
    "printf %s '<${p}>'",
    r#": "it's" \" \'; printf '<%s>' ${p}"#,
    r#"printf %s "$(printf '<%s>' ${p})""#,
    r#"printf %s "$(printf %s "<${p}>")""#,
    r#"printf %s "$( (:); printf %s '<${p}>')""#,
    r#"printf %s "$(case a in a) printf '<%s>' ${p};; esac)""#,
    r#"printf %s "$(echo case >/dev/null)<${p}>""#,
    r#"printf %s "`printf '<%s>' ${p}`""#,
    r#"v=${p}; printf '<%s>' "$v""#,
    r#"printf '<%s>' "${unset:-${p}}""#,
    r"printf '<%s>' \${p}",
    "# it's ${p}\nprintf '<%s>' ${p}",
    ": $# a#b $(:)#; printf %s '<${p}>'",
    "v=$(cat <<EOF\n<${p}>\nEOF\n); printf %s \"$v\"",
    ": <<-'A' <<B\n\tit's\n\tA\n\"\nB\nprintf '<%s>' ${p}",
    ": $((i<<2)); printf '<%s>' ${p}",
];

fn job(script: &str, value: &str, origin: Origin) -> Job {
    Job::command("weir.shell=true").with("command", script, Origin::Edit).with("p", value, origin)
}

/// What the job's first command prints when `shell` stands for `sh`.
#[track_caller]
fn output_with(shell: &str, job: &Job) -> String {
    let launch = job.launch();
    assert_eq!(launch.commands[0][..2], ["sh", "-c"]);
    let output = Command::new(shell).args(&launch.commands[0][1..]).envs(launch.env).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{:?}: {output:?}", launch.commands);
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn output(job: &Job) -> String {
    output_with("sh", job)
}

#[test]
fn data_arrives_unchanged_wherever_it_stands() {
    // `sh` is dash on some systems and bash on others.
    let shells = ["sh", "bash"].into_iter().filter(|shell| Command::new(shell).args(["-c", ":"]).status().is_ok());
    for shell in shells {
        for script in PLACES {
            assert_eq!(output_with(shell, &job(script, AWKWARD, Origin::Output)), format!("<{AWKWARD}>"), "{script}");
        }
    }
}

#[test]
fn what_the_author_wrote_is_code_and_everything_else_is_data() {
    let printed = |origin| output(&job("echo ${p}", "a; echo b", origin));
    assert_eq!(printed(Origin::Edit), "a\nb\n");
    assert_eq!(output(&Job::command("weir.shell=true\ncommand=echo ${p}\np=a | tr a b")), "b\n");
    for origin in [Origin::Parameter, Origin::Output, Origin::BuiltIn] {
        assert_eq!(printed(origin), "a; echo b\n");
    }
}

#[test]
fn data_stays_data_through_chains_and_expressions() {
    let printed = |script, value| {
        let job = job(script, value, Origin::Parameter).with("inner", "${p}; echo 2", Origin::Edit);
        output(&job.with("outer", "echo 1 ${inner}", Origin::Edit).with("code", "x; echo y", Origin::Edit))
    };
    assert_eq!(printed("${outer}", "a; echo b"), "1 a; echo b\n2\n");
    assert_eq!(printed("echo $('${p}'.toLowerCase())", "A; ECHO B"), "a; echo b\n");
    assert_eq!(printed("echo $('[' + '$('${p}'.trim())' + ']')", " ; echo b "), "[; echo b]\n");
    assert_eq!(printed("echo ${p}", "${code}"), "x; echo y\n");
    assert_eq!(printed("echo ${p}", "$('a;' + ' echo b')"), "a; echo b\n");
}

#[test]
fn data_cannot_open_an_expression_that_swallows_the_authors_text() {
    let job = job("echo ${p} kept ${q}", "$('", Origin::Output).with("q", "'.length())", Origin::Output);
    assert_eq!(output(&job), "$(' kept '.length())\n");
}

#[test]
fn an_empty_value_is_still_one_argument() {
    assert_eq!(output(&job("printf '<%s>' ${p} x", "", Origin::Parameter)), "<><x>");
}

#[test]
fn a_dollar_or_backslash_before_data_does_not_act_on_it() {
    assert_eq!(
        output(&job(r#"printf '<%s>' $${p} "$${p}" "\${p}""#, "HOME", Origin::Output)),
        r"<$HOME><$HOME><\HOME>"
    );
}

#[test]
fn the_shells_arithmetic_takes_only_numbers() {
    let script = "i=2; echo $(( (i + ${p}) * 2 )) ${p}";
    assert_eq!(output(&job(script, "3", Origin::Parameter)), "10 3\n");
    job(script, "a[$(echo x)]", Origin::Parameter).assert_fails("not a whole number");
}

#[test]
fn a_quoted_here_document_takes_only_plain_values() {
    let script = "cat <<'EOF'\n$day\n${p}\necho inside\nEOF";
    assert_eq!(output(&job(script, "2024-03-01", Origin::Parameter)), "$day\n2024-03-01\necho inside\n");
    for value in ["EOF", "x\nEOF\necho y"] {
        job(script, value, Origin::Parameter).assert_fails("leave the document's delimiter unquoted");
    }
}

#[test]
fn a_parameter_or_an_output_cannot_supply_a_command() {
    for (key, origin) in
        [("command.1", Origin::Output), ("command", Origin::Parameter), ("weir.on.kill", Origin::Output)]
    {
        job("true", "", Origin::Edit).with(key, "echo added", origin).assert_fails("cannot be a command");
    }
}

#[test]
fn all_of_an_attempts_scripts_share_the_variables_and_no_property_can_forge_them() {
    let job =
        Job::command("weir.shell=true\ncommand=a ${p}\ncommand.1=b ${q} ${p}\nweir.on.kill=c ${q}\nenv.JOB_VALUE_1=x");
    let job = job.with("p", "one", Origin::Parameter).with("q", "two", Origin::Output);
    assert_eq!(job.launch().commands[1], ["sh", "-c", r#"b "${JOB_VALUE_2}" "${JOB_VALUE_1}""#]);
    assert_eq!(job.launch().on_kill.unwrap(), ["sh", "-c", r#"c "${JOB_VALUE_2}""#]);
    assert_eq!([job.variable("JOB_VALUE_1").unwrap(), job.variable("JOB_VALUE_2").unwrap()], ["one", "two"]);
}

#[test]
fn jvm_args_give_a_shell_one_word_each() {
    let mut job =
        job("printf '<%s>' ${jvm.args}", "a b", Origin::Output).with("jvm.args", "-Dp=${p} -ea", Origin::Edit);
    job.spec.flow = "it's; x".to_owned();
    assert_eq!(output(&job), "<-Dazkaban.flowid=it's; x><-Dazkaban.execid=42><-Dazkaban.jobid=load><-Dp=a b><-ea>");
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_data_arrives_unchanged(script in prop::sample::select(PLACES), value in "[ -~\n\té]{0,12}") {
        prop_assert_eq!(output(&job(script, &value, Origin::BuiltIn)), format!("<{value}>"));
    }

    #[test]
    fn data_never_reaches_the_text_of_any_script(
        scripts in prop::collection::vec(r#":(\$\{p\}|\$\(|<<|case |esac |[()'"`\\$#\n -Eé]){0,12}"#, 8),
    ) {
        for launch in scripts.iter().filter_map(|script| job(script, "; echo marker", Origin::Output).prepare().ok()) {
            prop_assert!(!launch.commands[0][2].contains("marker"));
        }
    }
}
