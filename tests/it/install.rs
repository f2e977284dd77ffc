//! The manual pages, and the watcher's service. `.ci/extras` has the real tools read them.

use std::fs;

use crate::{run::Run, watcher_harness::Detached, world::World};

#[test]
fn every_command_has_a_manual_page_with_its_examples() {
    let world = World::empty();
    let files = world.soul(&["man", "pages", "--json"]).ok().json()["files"].take();
    let manual = include_str!("../../docs/cli.md");
    let commands = manual.lines().filter_map(|line| line.strip_prefix("## "));
    assert_eq!(files, serde_json::json!(Vec::from_iter(commands.map(|it| it.replace(' ', "-") + ".1"))));
    assert_eq!(world.read("pages/soul.1").unwrap(), world.soul(&["man"]).ok().stdout);
    assert!(
        world.read("pages/soul-watch.1").unwrap().contains(".SH EXAMPLES\n.nf\n  soul watch \\-\\-detach\n")
    );
}

#[test]
fn the_services_command_and_variables_alone_start_the_watcher() {
    let world = World::new();
    let _watcher = Detached(world.registry());
    let unit = world.soul(&["service", "systemd", "--poll", "2"]).ok().stdout;
    let words = |key| {
        unit.lines().filter_map(move |it| it.strip_prefix(key)).flat_map(|it| shlex::split(it).unwrap())
    };
    let mut env = world.command("env");
    env.env_remove("SOUL_HOME").current_dir("/").args(words("Environment=")).args(words("ExecStart="));
    let ready = Run::of(env.args(["--detach", "--json"])).ok().json();
    assert_eq!((&ready["path"], &ready["polling"]), (&world.root.to_str().into(), &true.into()));
    assert!(ready["log"].as_str().unwrap().starts_with(world.home.state.to_str().unwrap()));
}

#[test]
fn a_service_is_written_only_when_asked_and_keeps_the_users_edits() {
    let world = World::new();
    for (manager, folder) in [("systemd", ".config/systemd/user"), ("launchd", "Library/LaunchAgents")] {
        let service = world.soul(&["service", manager, "--json"]).ok().json();
        let (path, text) = (service["path"].as_str().unwrap(), service["text"].as_str().unwrap());
        assert!(
            path.starts_with(world.home_dir.join(folder).to_str().unwrap()) && fs::metadata(path).is_err()
        );
        world.soul(&["service", manager, "--install"]).ok();
        fs::write(path, "Mine.").unwrap();
        assert!(world.soul(&["service", manager, "--install"]).ok().stderr.contains(".old"));
        assert_eq!(fs::read_to_string(path).unwrap(), text);
        assert_eq!(fs::read_to_string(format!("{path}.old")).unwrap(), "Mine.");
    }
}

#[test]
fn a_path_stays_one_word_of_a_service_or_is_refused() {
    let world = World::empty();
    let service = |folder, manager| {
        world.soul(&["init", folder]).ok();
        world.soul(&["-C", folder, "service", manager])
    };
    let odd = r#"a "b" 50% $HOME <&> \"#;
    assert!(service(odd, "systemd").ok().stdout.contains(r#"/a \"b\" 50%% $$HOME <&> \\" "watch""#));
    assert!(service(odd, "launchd").ok().stdout.contains(r#"/a "b" 50% $HOME &lt;&amp;&gt; \</string>"#));
    assert!(service("a\nExecStart=b", "systemd").exits(2).stderr.contains("not plain text"));
}
