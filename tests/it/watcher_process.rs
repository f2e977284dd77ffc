//! The watcher as a process: starting, stopping, rivals, and `up`.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use rustix::process::{Pid, Signal, getsid};
use serde_json::Value;

use crate::{
    run::{Run, SOUL},
    watcher_harness::{Detached, Watcher},
    world::World,
};

#[test]
fn a_second_watcher_is_refused_whatever_its_home() {
    let world = World::new();
    let watcher = Watcher::start(&world, &[]);
    for args in [&["watch"][..], &["watch", "--detach"]] {
        let second = Run::of(world.soul_command(args).env("SOUL_HOME", world.home_dir.join("other")));
        assert!(second.exits(1).stderr.contains(&format!("pid {}", watcher.pid())));
    }
    world.soul(&["watch", "--once"]).ok();
    assert!(world.soul(&["up"]).ok().stdout.contains("already running"));
}

#[test]
fn it_ends_cleanly_on_a_signal_and_a_killed_one_blocks_nothing() {
    let world = World::new();
    for (signal, is_clean) in [(Signal::KILL, false), (Signal::INT, true), (Signal::TERM, true)] {
        assert_eq!(Watcher::start(&world, &[]).end(signal).success(), is_clean);
        assert_eq!(world.soul(&["status", "--json"]).json()["watcher"], Value::Null);
    }
}

#[test]
fn it_detaches_and_stops() {
    let world = World::new();
    let _watcher = Detached(world.registry());
    world.draft("lint", "Lint it.");
    // This reads to the end, which never comes if the watcher keeps any of the three pipes.
    let script = ["-c", "\"$0\" watch --detach --json 3>&1", SOUL];
    let ready = Run::of(world.command("sh").args(script)).ok().json();
    let pid = Pid::from_raw(ready["pid"].as_i64().unwrap() as i32).unwrap();
    assert_eq!(getsid(Some(pid)).unwrap(), pid);
    assert_eq!(world.soul(&["status", "--json"]).json()["watcher"]["pid"], ready["pid"]);

    assert_eq!(world.soul(&["watch", "--stop", "--json"]).json()["pid"], ready["pid"]);
    assert!(std::fs::read_to_string(ready["log"].as_str().unwrap()).unwrap().contains("drafted lint"));
    assert_eq!(world.soul(&["watch", "--stop"]).ok().stdout, "no watcher was running\n");
}

#[test]
fn once_does_not_wait_for_a_deletion() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    std::fs::remove_dir_all(world.root.join("skills/deploy")).unwrap();
    assert_eq!(world.soul(&["watch", "--once", "--json"]).json()["event"], "remove");
}

#[test]
fn the_commands_that_up_prints_take_its_example_live() {
    let world = World::empty();
    let up = Run::of(world.soul_command(&["up", "registry", "--detach"]).current_dir(&world.home_dir));
    let _watcher = Detached(world.registry());
    let printed = up.ok().stdout;
    let steps: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    assert!(steps[0].ends_with("key new --no-passphrase"), "{printed}");
    for step in steps {
        Run::of(world.command("sh").args(["-c", step]).current_dir(&world.home_dir)).ok();
    }
    assert!(world.live("release-notes").is_some());
    assert_eq!(world.home.settings().unwrap().registry.as_ref(), Some(&world.root));
}

#[test]
fn up_adds_no_examples_to_a_registry_that_it_finds() {
    let world = World::new();
    let _watcher = Detached(world.registry());
    world.soul(&["up", "--detach"]).ok();
    assert!(world.queue().is_empty());
    assert_eq!(world.home.settings().unwrap().registry, None);
}

#[test]
fn it_goes_on_when_nobody_reads_its_output() {
    let world = World::new();
    let _watcher = Detached(world.registry());
    let mut child = world.soul_command(&["watch"]).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

    for name in ["first", "second"] {
        world.draft(name, "Run the tests.");
        while !world.git(&["log", "-1", "--format=%s"]).ends_with(name) {
            assert_eq!(child.try_wait().unwrap(), None);
        }
    }
    world.soul(&["watch", "--stop"]).ok();
    assert!(child.wait().unwrap().success());
}
