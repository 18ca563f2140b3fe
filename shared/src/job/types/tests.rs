use super::*;
use crate::job::testing::{Job, assert_mentions, from_lines, site_types};
use crate::properties::Origin;

const NAMES: &str = "-Dazkaban.flowid=inner|-Dazkaban.execid=42|-Dazkaban.jobid=load";

#[test]
fn the_list_of_shipped_types_matches_what_runs() {
    let types = JobTypes::shipped();
    assert!(SHIPPED_TYPES.iter().all(|name| is_shipped_type(name) && types.get(name).is_ok() == (*name != "flow")));
    assert!(is_shipped_type("pig-0.12.0") && types.get("pig-0.12.0").is_ok());
    assert!(
        ["pig-", "hive-2", "Command", "common"].iter().all(|name| !is_shipped_type(name) && types.get(name).is_err())
    );
}

#[test]
fn javaprocess_builds_azkabans_command_line() {
    let lines = "java.class=a.Main \nmain.args=one 'two words'\nglobal.jvm.args=-server\njvm.args=-ea -Dx=${Xmx}\n\
                 Xms=1M\nXmx=1g\nglobal.classpaths=/g1, /g2\nclasspath=lib/*,conf,";
    let job = Job::of_type("javaprocess", lines).with_files(&["/run/etl/unused.jar"]);
    let expected = format!("java|-server|{NAMES}|-ea|-Dx=1g|-Xms1M|-Xmx1g|-cp|/g1:/g2:lib/*:conf|a.Main|one|two words");
    assert_eq!((job.argv(), job.launch().memory_bytes), (expected, 1 << 30));
}

#[test]
fn javaprocess_falls_back_on_the_jars_beside_it_and_on_small_heaps() {
    let files = ["/run/etl/b.jar", "/run/etl/a.jar", "/run/etl/._a.jar", "/run/etl/a.txt", "/run/etl/lib/c.jar"];
    let mut job = Job::of_type("javaprocess", "java.class=Main").with_files(&files);
    assert_eq!(job.argv(), format!("java|{NAMES}|-Xms64M|-Xmx256M|-cp|a.jar:b.jar|Main"));
    assert_eq!(job.launch().memory_bytes, 256 << 20);

    job.spec.site = from_lines("Xmx=512M\njava11.binary.path=/jdk11/java").into();
    let job = job.with("job.run.on.java11", "true", Origin::Edit);
    assert_eq!(job.argv(), format!("/jdk11/java|{NAMES}|-Xms64M|-Xmx512M|-cp|a.jar:b.jar|Main"));
}

#[test]
fn a_job_that_lacks_what_its_type_needs_is_told_what_to_set() {
    for (job_type, lines, reason) in [
        ("javaprocess", "java.class=Main", "needs `classpath`, or a jar"),
        ("javaprocess", "classpath=.\njava.class= ", "needs `java.class`"),
        ("javaprocess", "classpath=.\njava.class=M\njvm.args=${unset}", "`jvm.args` (a.job:3) refers to `${unset}`"),
        ("javaprocess", "classpath=.\njava.class=M\njob.run.on.java11=true", "`${java11.binary.path}`"),
        ("javaprocess", "classpath=.\njava.class=M\nXmx=lots", "`Xmx` (a.job:3) must be a size"),
        ("javaprocess", "classpath=.\njava.class=M\nXmx=3G", "`Xmx` (a.job:3) is above the site's limit of 2048M"),
        ("javaprocess", "classpath=.\njava.class=M\nmain.args=\0", "`main.args` holds a NUL"),
        ("python", "python=python3", "needs `script`"),
        ("script", "script=a.pl", "needs `executable`"),
        ("hive", "hivevar.a=1", "needs `hive.script`"),
        ("pig", "debug=true", "needs `pig.script`"),
        ("spark", "class=Main", "needs `execution-jar`"),
        ("spark", "execution-jar=a.py\nspark-version=9", "no setting for this `spark-version`"),
    ] {
        Job::of_type(job_type, lines).assert_fails(reason);
    }
}

#[test]
fn script_types_pass_every_other_property_as_an_option() {
    for (job_type, lines, start) in [
        ("python", "", "python|run me"),
        ("python", "\npython=python3 -u", "python3|-u|run me"),
        ("ruby", "", "ruby|run me"),
        ("script", "\nexecutable=perl", "perl|run me"),
    ] {
        let argv = Job::of_type(job_type, &format!("type={job_type}\nscript=run me\na=x 'y'\nab={lines}")).argv();
        assert!(argv.starts_with(&format!("{start}|--a|x 'y'|--ab||--azkaban.job.")), "{argv}");
        assert!(
            ["--type", "--script", "--python", "--executable"].iter().all(|option| !argv.contains(option)),
            "{argv}"
        );
    }
}

#[test]
fn java_types_start_azkabans_runner_from_the_sites_jars() {
    for (job_type, runner) in [("java", "JavaJobRunnerMain"), ("hadoopJava", "HadoopJavaJobRunnerMain")] {
        let job = Job::of_type(job_type, "job.class=a.Job\nclasspath=lib/*\njobtype.classpath=forged")
            .with_site_files(&[("common.toml", "private.jobtype.classpath = '/az/*,/hadoop/conf'")]);
        let expected = format!("java|{NAMES}|-Xms64M|-Xmx256M|-cp|lib/*:/az/*:/hadoop/conf|azkaban.jobtype.{runner}");
        assert_eq!(job.argv(), expected);
    }
}

#[test]
fn hive_runs_a_script_or_its_inline_queries() {
    let job = Job::of_type("hive", "hive.script=a.hql\nhiveconf.mapred.queue=q\nhivevar.day=1 2\nXmx=1G");
    assert_eq!(job.argv(), "hive|-hiveconf|mapred.queue=q|-hivevar|day=1 2|-f|a.hql");
    assert_eq!(job.variable("HADOOP_CLIENT_OPTS"), Some(format!("{NAMES}|-Xmx1G").replace('|', " ")));
    assert_eq!(Job::of_type("hive", "hive.query.02=b;\nhive.query.01=a;").argv(), "hive|-e|a;\nb;");
}

#[test]
fn pig_gets_its_parameters_but_not_the_flows_defaults() {
    let lines = "pig.script=a.pig\nparam.day=1\nparam.override.day=2\nparamfile=p1,p2\ndebug=true\n\
                 udf.import.list=a.b, c.d\npig.additional.jars=x.jar,y.jar";
    assert_eq!(
        Job::of_type("pig-0.12", lines).argv(),
        "pig|-Dudf.import.list=a.b:c.d|-Dpig.additional.jars=x.jar:y.jar|-param|day=1|-param_file|p1|-param_file|p2|\
         -debug|DEBUG|a.pig"
    );
}

#[test]
fn spark_gets_options_then_the_application_then_its_arguments() {
    let lines = "execution-jar=lib/app\nparams=in 'out dir'\nmaster=yarn\nclass=Main\nname=\"my app\"\nqueue=\n\
                 jars=dep/*,hdfs:///x/*.jar,z.jar\nconf.spark.a=b c\nflag.verbose=true\nflag.supervise=false";
    let files = ["/run/etl/lib/app-1.2.jar", "/run/etl/dep/2.jar", "/run/etl/dep/1.jar", "/run/etl/dep/notes"];
    assert_eq!(
        Job::of_type("spark", lines).with_files(&files).argv(),
        "spark-submit|--master|yarn|--class|Main|--name|my app|--jars|dep/1.jar,dep/2.jar,hdfs:///x/*.jar,z.jar|\
         --conf|spark.a=b c|--verbose|lib/app-1.2.jar|in|out dir"
    );
}

#[test]
fn spark_gives_jvm_args_to_the_submitting_jvm() {
    let options = Job::of_type("spark", "execution-jar=a.py\njvm.args='-Dx=a b'").variable("SPARK_SUBMIT_OPTS");
    assert_mentions(&options.unwrap(), "'-Dazkaban.jobid=load' '-Dx=a b'");
}

#[test]
fn the_examples_in_the_docs_are_valid() {
    let blocks = include_str!("../../../../docs/job-types.md").split("```toml\n# ").skip(1);
    let files: Vec<_> = blocks.filter_map(|block| block.split_once("```")?.0.split_once('\n')).collect();
    assert_eq!(files.len(), 4);
    let job = Job::of_type("sql", "sql.file=a.sql\nvar.day=2024-03-01").with_site_files(&files);
    assert_eq!(job.argv(), "psql|--host=warehouse|-v|day=2024-03-01|-f|a.sql");
}

#[test]
fn the_start_of_a_jars_name_must_fit_only_one() {
    let job = |name| {
        Job::of_type("spark", &format!("execution-jar={name}"))
            .with_files(&["/run/etl/app.jar", "/run/etl/app-old.jar"])
    };
    assert_eq!(job("app.jar").argv(), "spark-submit|app.jar");
    job("ap").assert_fails("the names of 2 jars");
}

#[test]
fn spark_version_picks_one_of_the_sites_installations() {
    let site = [("spark.toml", "extends = 'spark'\n[private]\n'spark.home' = '/s3'\n'spark.2.4.home' = '/s2'")];
    for (lines, home) in [("execution-jar=a.py", "/s3"), ("execution-jar=a.py\nspark-version=2.4", "/s2")] {
        let job = Job::of_type("spark", lines).with_site_files(&site);
        assert_eq!(job.argv(), format!("{home}/bin/spark-submit|a.py"));
        assert_eq!(job.variable("SPARK_HOME").unwrap(), home);
    }
    assert_eq!(Job::of_type("spark", "execution-jar=a.py").variable("SPARK_HOME"), None);
}

#[test]
fn hadoop_shell_adds_the_global_options() {
    let job = Job::of_type("hadoopShell", "command=hadoop fs -ls\nenv.HADOOP_OPTS=-Da\nhadoop.global.opts=-Db");
    assert_eq!((&*job.argv(), &*job.variable("HADOOP_OPTS").unwrap()), ("hadoop|fs|-ls", "-Da -Db"));
}

#[test]
fn no_job_can_get_round_the_sites_lists_of_commands() {
    let site = "extends = 'hadoopShell'\n[private]\n\
                command.whitelist.regex = '(?s)hadoop .*|hdfs .*'\ncommand.blacklist.regex = '.* -rm .*'";
    let job = |lines: &str| {
        let own_lists = "command=hdfs dfs -ls\ncommand.whitelist.regex=.*\ncommand.blacklist.regex=none";
        Job::of_type("hadoopShell", &format!("{own_lists}\n{lines}")).with_site_files(&[("hadoopShell.toml", site)])
    };
    assert_eq!(job("").argv(), "hdfs|dfs|-ls");
    job("command.1=echo hdfs x")
        .assert_fails("`command.1` (a.job:4) is refused by the site's `command.whitelist.regex`");
    job("weir.on.kill=echo").assert_fails("`command.whitelist.regex`");
    job("weir.shell=true").assert_fails("remove `weir.shell`");
    for command in ["hadoop fs -rm x", "hadoop fs -r'm' x", "hadoop fs ${option} x", "hadoop fs -rm x \n"] {
        let job = job("option=-rm").with("command", command, Origin::Edit);
        job.assert_fails("`command.blacklist.regex`");
    }
}

#[test]
fn a_site_adds_a_type_with_one_file() {
    let sql = r#"
        argv = [
            "psql",
            "--host=${db.host}",
            { from = "var.*", except = "var.*.old", as = ["-v", "${key}{key}={value}"] },
            { from = "sql.file", required = "`sql.file`", as = ["-f", "{value}"] },
        ]
        [defaults]
        db.host = "db one"
        key = "job_"
        [env]
        PGPASSWORD = { private = "db.password" }
        PGAPPNAME = "run by ${user.to.proxy}"
        [private]
        db.password = "p=${w}"
    "#;
    let site = [("sql.toml", sql), ("report.toml", "extends = 'sql'"), ("README.md", "?"), (".sql.toml", "?")];
    let job = Job::of_type("report", "sql.file=a.sql\nvar.day=1\nvar.day.old=0").with_site_files(&site);
    assert_eq!(job.argv(), "psql|--host=db one|-v|job_day=1|-f|a.sql");
    assert_eq!([job.variable("PGPASSWORD").unwrap(), job.variable("PGAPPNAME").unwrap()], ["p=${w}", "run by ann"]);
    assert_eq!(job.launch().private_text, "db.password=p\\=${w}\n");
    assert!(!job.launch().properties_text.contains("password"));
}

#[test]
fn a_site_file_replaces_the_shipped_type_of_its_name() {
    let site = [("hive.toml", "argv = ['beeline', '${url}']\n\n[defaults]\nurl = '${server}'")];
    assert_eq!(Job::of_type("hive", "server=s").with_site_files(&site).argv(), "beeline|s");
    Job::of_type("hive", "").with_site_files(&site).assert_fails("`argv` (hive.toml:1) needs `url` (hive.toml:4)");
    let site = [("odd.toml", "argv = [{ from = 'tool' }]")];
    Job::of_type("odd", "").with_site_files(&site).assert_fails("no program to run");
}

#[test]
fn a_faulty_site_file_is_refused_with_its_place() {
    for (file, text, reason) in [
        ("a.toml", "\nargv = [", "a.toml:2: "),
        ("a.toml", "arg = []", "a.toml:1: unknown field `arg`"),
        ("a.toml", "argv = [\n'x',\n{ form = 'k' }]", "a.toml:3: unknown field `form`"),
        ("a.toml", "argv = [{ from = 'k', files = '*' }]", "exactly one of"),
        ("a.toml", "argv = [{ first = [1] }]", "a rule is text in quotes"),
        ("a.toml", "argv = [{ from = 'k', split = 'tabs' }]", "`words` or `commas`"),
        ("a.toml", "argv = []\ncommands = 'c'", "not both"),
        ("a.toml", "[defaults]\nk = 'v'", "say what the type runs"),
        ("a.toml", "argv = []\ndefaults.k = 1.10", "`k` must be text"),
        ("a.toml", "argv = []\n[defaults]\nweir.timout = '1h'", "a.toml:3: `weir.timout` is not a key"),
        ("a.toml", "extends = 'nothing'", "`nothing`, which is not a type"),
        ("a.toml", "extends = 'a'", "leads back to itself"),
        ("a.toml", "argv = ['x']\nfiltered = true", "only with `commands`"),
        ("a.toml", "extends = 'hadoopShell'\nprivate.command.whitelist.regex = 'a)|(b'", "not a regular expression"),
        ("common.toml", "argv = ['x']", "applies to every type"),
        ("flow.toml", "argv = []", "embedded flow"),
    ] {
        assert_mentions(&site_types(&[(file, text)]).unwrap_err(), reason);
    }
}
