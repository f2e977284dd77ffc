//! Lock files that a dead `git` left. Soul cannot tell them from a live one's, so it names them and waits.

use std::{fs, thread};

use crate::world::World;

#[test]
fn a_stale_lock_of_gits_is_named_and_never_deleted() {
    let story = |lock: &str| {
        let world = World::new();
        world.publish("deploy", "One.");
        world.edit("deploy", "Two.");
        world.write(lock, "");
        let approve = || world.soul_as("alice", &["approve", "deploy", "--yes", "--json"]);

        let error = approve().exits(2).json()["error"].take();
        assert_eq!(error["code"], "busy");
        assert!(error["message"].as_str().unwrap().contains(lock), "{error}");
        assert!(error["hint"].as_str().is_some_and(|it| it.contains("delete that file")), "{error}");
        assert!(world.soul(&["view", "deploy"]).ok().stdout.contains("One."));

        fs::remove_file(world.root.join(lock)).unwrap();
        approve().ok();
        assert_eq!(world.live("deploy").unwrap(), "Two.");
        world.assert_tidy();
    };
    thread::scope(|scope| {
        for lock in [".git/index.lock", ".git/refs/heads/main.lock"] {
            scope.spawn(move || story(lock));
        }
    });
}
