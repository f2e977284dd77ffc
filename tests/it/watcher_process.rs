//! The watcher as a process: starting, stopping, rivals, and `up`.

use std::process::Output;

use rustix::process::{Pid, Signal, getsid};
use serde_json::Value;

use crate::{
    watcher_harness::{Detached, Watcher, soul},
    world::World,
};

fn json(world: &World, args: &[&str]) -> Value {
    serde_json::from_slice(&soul(world, args).arg("--json").output().unwrap().stdout).unwrap()
}

#[track_caller]
fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_second_watcher_is_refused_whatever_its_home() {
    let world = World::new();
    let watcher = Watcher::start(&world, &[]);
    for args in [&["watch"][..], &["watch", "--detach"]] {
        let second = soul(&world, args).env("SOUL_HOME", world.home_dir.join("other")).output().unwrap();
        assert_eq!(second.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&second.stderr).contains(&format!("pid {}", watcher.pid())));
    }
    succeeded(soul(&world, &["watch", "--once"]).output().unwrap());
    assert!(succeeded(soul(&world, &["up"]).output().unwrap()).contains("already running"));
}

#[test]
fn it_ends_cleanly_on_a_signal_and_a_killed_one_blocks_nothing() {
    let world = World::new();
    for (signal, is_clean) in [(Signal::KILL, false), (Signal::INT, true), (Signal::TERM, true)] {
        assert_eq!(Watcher::start(&world, &[]).end(signal).success(), is_clean);
        assert_eq!(json(&world, &["status"])["watcher"], Value::Null);
    }
}

#[test]
fn it_detaches_and_stops() {
    let world = World::new();
    let _watcher = Detached(world.registry());
    world.draft("lint", "Lint it.");
    // This reads to the end, which never comes if the watcher keeps any of the three pipes.
    let script = ["-c", "\"$0\" watch --detach --json 3>&1", env!("CARGO_BIN_EXE_soul")];
    let ready: Value =
        serde_json::from_str(&succeeded(world.command("sh").args(script).output().unwrap())).unwrap();
    let pid = Pid::from_raw(ready["pid"].as_i64().unwrap() as i32).unwrap();
    assert_eq!(getsid(Some(pid)).unwrap(), pid);
    assert_eq!(json(&world, &["status"])["watcher"]["pid"], ready["pid"]);

    assert_eq!(json(&world, &["watch", "--stop"])["pid"], ready["pid"]);
    assert!(std::fs::read_to_string(ready["log"].as_str().unwrap()).unwrap().contains("drafted lint"));
    assert_eq!(succeeded(soul(&world, &["watch", "--stop"]).output().unwrap()), "no watcher was running\n");
}

#[test]
fn once_does_not_wait_for_a_deletion() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    std::fs::remove_dir_all(world.root.join("skills/deploy")).unwrap();
    assert_eq!(json(&world, &["watch", "--once"])["event"], "remove");
}

#[test]
fn the_commands_that_up_prints_take_its_example_live() {
    let world = World::empty();
    let output = soul(&world, &["up", "registry", "--detach"]).current_dir(&world.home_dir).output().unwrap();
    let _watcher = Detached(world.registry());
    let printed = succeeded(output);
    let steps: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    assert!(steps[0].ends_with("key new --no-passphrase"), "{printed}");
    for step in steps {
        succeeded(world.command("sh").args(["-c", step]).current_dir(&world.home_dir).output().unwrap());
    }
    assert!(world.live("release-notes").is_some());
    assert_eq!(world.home.settings().unwrap().registry.as_ref(), Some(&world.root));
}

#[test]
fn up_adds_no_examples_to_a_registry_that_it_finds() {
    let world = World::new();
    let _watcher = Detached(world.registry());
    succeeded(soul(&world, &["up", "--detach"]).output().unwrap());
    assert!(world.queue().is_empty());
    assert_eq!(world.home.settings().unwrap().registry, None);
}
