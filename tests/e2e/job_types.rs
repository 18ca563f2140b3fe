//! Job types against their real tools, in the terminal and on a fleet.

use std::process::Command;

use crate::harness::*;

const JAVA: &str = r#"
public class Main {
    public static void main(String[] arguments) throws Exception {
        var properties = new java.util.Properties();
        properties.load(new java.io.FileInputStream(System.getenv("JOB_PROP_FILE")));
        boolean intact = properties.getProperty("tricky").equals(" a=b: caf\u00e9\\\n#");
        System.out.println(String.join("|", arguments) + " " + System.getProperty("azkaban.jobid") + " " + System.getProperty("mine") + " " + intact);
    }
}"#;

/// Runs the project in both modes with the same settings, and checks that each shows `lines`.
fn shows(project: &Project, site_flags: &[&str], machine_flags: &[&str], lines: &[&str]) {
    let mut site = Site::on_shared_services();
    site.add_scheduler(site_flags);
    site.add_worker(machine_flags);
    site.upload(project);
    for done in [project.run(&[site_flags, machine_flags].concat()).done(), site.cli("start p --follow")] {
        lines.iter().fold(done.exits(0), |done, line| done.says(line));
    }
}

#[test]
fn javaprocess_runs_a_class_from_the_projects_jars() {
    let project = Project::new().file("Main.java", JAVA);
    Command::new("sh")
        .args(["-c", "javac Main.java && jar cf app.jar Main.class && rm Main.class"])
        .current_dir(project.path())
        .done()
        .exits(0);
    let project = project
        .command("j", "")
        .with("type", "javaprocess")
        .with("java.class", "Main")
        .with("main.args", "one 'two words'");
    shows(
        &project.with("jvm.args", "-Dmine=yes").with("tricky", " a=b: café\\\n#"),
        &[],
        &[],
        &["[j] one|two words j yes true\n"],
    );
}

#[test]
fn python_and_script_get_the_properties_as_arguments() {
    let project = Project::new()
        .file("show.py", "import sys\nprint(sys.argv[sys.argv.index('--day') + 1])")
        .file("show.sh", "echo \"$*\" | grep -o -- '--day [a-z]*'");
    let project = project
        .command("py", "")
        .with("type", "python")
        .with("python", "python3")
        .with("script", "show.py")
        .with("day", "mon day");
    let project = project
        .command("sh", "")
        .with("type", "script")
        .with("executable", "sh")
        .with("script", "show.sh")
        .with("day", "friday");
    shows(&project, &[], &[], &["[py] mon day\n", "[sh] --day friday\n"]);
}

#[test]
fn a_site_adds_a_type_and_properties_with_no_rebuild() {
    let project = Project::new().command("g", "").with("type", "greet").with("to.team", "night shift");
    let (types, properties) = (project.outside("types"), project.outside("site.properties"));
    std::fs::create_dir(&types).unwrap();
    std::fs::write(
        types.join("greet.toml"),
        r#"argv = ["echo", "${greeting}", { from = "to.*", as = ["{key}={value}"] }]"#,
    )
    .unwrap();
    std::fs::write(&properties, "greeting=hello\n").unwrap();
    shows(
        &project,
        &["--site-properties", properties.to_str().unwrap()],
        &["--job-types", types.to_str().unwrap()],
        &["[g] hello team=night shift\n"],
    );
    weir(&["validate", &project.path(), "--job-types", types.to_str().unwrap()]).done().exits(0).says("0 warnings");
    project.run(&[]).done().exits(1).complains("`greet`").says("`greet`");
}

#[test]
fn under_weir_shell_a_parents_output_stays_data() {
    let output = r#"echo '{"name": "x; touch broke-in $(touch broke-in)"}' > "$JOB_OUTPUT_PROP_FILE""#;
    let project = Project::new()
        .script("a", output)
        .command("b a", "echo ${name} | tr x y && test ! -e broke-in")
        .with("weir.shell", "true");
    shows(&project, &[], &[], &["[b] y; touch broke-in $(touch broke-in)\n"]);
}
