//! A setting is a flag, a variable and a key of the settings file.

use crate::harness::*;

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let project = Project::new().command("a", "echo from ${source}");
    let [_, variable, flag] = ["file", "variable", "flag"].map(|source| {
        std::fs::write(project.outside(source), format!("source={source}")).unwrap();
        project.outside(source).to_str().unwrap().to_owned()
    });
    let config = project.outside("weir.toml");
    std::fs::write(&config, "site-properties = 'file'\nslots = 2\ndatabase_url = 'for another subcommand'").unwrap();
    project.run(&["--config", config.to_str().unwrap()]).done().exits(0).says("from file");
    let run =
        |flags| project.run(flags).env("WEIR_CONFIG", &config).env("WEIR_SITE_PROPERTIES", &variable).done().exits(0);
    run(&[]).says("from variable");
    run(&["--site-properties", &flag]).says("from flag");
}

#[test]
fn the_file_can_hold_what_a_server_requires() {
    let mut site = Site::on_shared_services();
    let (config, Site { database_url, amqp_url, namespace, .. }) = (site.folder("weir.toml"), &site);
    let text = format!(
        "database-url = '{database_url}'\namqp-url = '{amqp_url}'\namqp-namespace = '{namespace}'\nlisten = '127.0.0.1:0'"
    );
    std::fs::write(&config, text + &format!("\nadmin-password = '{PASSWORD}'\nsite-zone = 'Asia/Tokyo'")).unwrap();
    site.serve(&mut weir(&["scheduler", "--config", &config]));
    assert!(!weir(&["scheduler", "--config", &config, "--help"]).done().exits(0).out.contains(PASSWORD));
    site.stop_server(Signal::SIGTERM).exits(0);

    site.add_scheduler(&[]);
    site.add_worker(&[]);
    site.upload(&Project::new().command("a", "echo ${azkaban.flow.start.hour} ${azkaban.flow.start.timezone}"));
    site.cli("start p --follow --time 2030-01-01T00:00:00Z").exits(0).says("[a] 09 Asia/Tokyo");
}

#[test]
fn an_unknown_flag_or_key_is_an_error_and_an_unknown_variable_a_warning() {
    let project = Project::new().quick("a");
    project.run(&["--slot", "2"]).done().exits(2).complains("--slots");
    std::fs::write(project.outside("weir.toml"), "slot = 2").unwrap();
    project
        .run(&[])
        .env("WEIR_CONFIG", project.outside("weir.toml"))
        .done()
        .exits(2)
        .complains("the nearest is `slots`");
    std::fs::write(project.outside("weir.toml"), "kill-grace = 30").unwrap();
    project.run(&[]).env("WEIR_CONFIG", project.outside("weir.toml")).done().exits(2).complains("weir.toml");
    project.run(&["--json"]).env("WEIR_SLOT", "2").done().exits(0).complains("WEIR_SLOT is not a setting").json();
}

#[test]
fn a_limit_on_xmx_is_written_as_a_job_writes_it_here_or_by_azkabans_name() {
    let project = Project::new().quick("a").with("Xmx", "4G");
    project.run(&[]).done().exits(1).complains("`max-xmx`");
    project.run(&["--max-xmx", "4G"]).done().exits(0);
    std::fs::write(project.outside("site.properties"), "job.max.Xmx=4g").unwrap();
    project.run(&[]).env("WEIR_SITE_PROPERTIES", project.outside("site.properties")).done().exits(0);
}
