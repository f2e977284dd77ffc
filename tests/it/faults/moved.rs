//! The registry's folder is moved away from under its agents.

use std::fs;

use serde_json::json;

use crate::{export_harness::Folder, run::Run, watcher_harness::Watcher, world::World};

#[test]
fn agents_keep_their_copies_and_their_work_until_it_is_back() {
    let world = World::new();
    world.publish("deploy", "One.");
    let (agent, mut client) = (Folder::connected(&world), world.mcp(&[]));
    let (mut watcher, view) = (Watcher::start(&world, &[]), json!({ "name": "deploy" }));
    let soul = |args: &[&str]| Run::of(world.soul_command(args).current_dir(&world.home_dir));
    client.call("skill_view", view.clone());

    fs::rename(&world.root, world.home_dir.join("aside")).unwrap();
    while watcher.expect("error", None)["code"] != "no-registry" {}
    agent.save("notes", "Written meanwhile.");
    assert!(soul(&["-C", "registry", "sync"]).exits(2).stderr.contains("there is no registry at"));
    assert_eq!(client.refusal("skill_view", view.clone())["code"], "no-registry");
    // Trust belongs to a place, and the pins with it.
    assert!(soul(&["-C", "aside", "view", "deploy"]).exits(1).stderr.contains("trust ID"));
    assert_eq!(agent.entries(), ["deploy", "notes"]);
    assert!(!world.root.exists());

    fs::rename(world.home_dir.join("aside"), &world.root).unwrap();
    watcher.expect("captured", "notes");
    client.call("skill_view", view);
    assert!(world.added_lines().contains("Written meanwhile."));
    assert_eq!(agent.body("deploy").unwrap(), "One.");
}
