//! What `soul doctor` finds in the settings, the policy and the home folder.

use std::fs;

use crate::{run::Run, world::World};

/// The state and the message of each check of one kind.
fn found(run: &Run, check: &str) -> Vec<String> {
    let checks = run.json()["checks"].take();
    let own = checks.as_array().unwrap().iter().filter(|it| it["check"] == check);
    own.map(|it| format!("{} {}", it["state"].as_str().unwrap(), it["message"].as_str().unwrap())).collect()
}

#[test]
fn it_says_whether_the_key_can_approve_and_scripts_can_run() {
    let world = World::new();
    let [alice, stranger] = ["alice", "stranger"].map(|it| world.soul_as(it, &["doctor", "--json"]).ok());
    assert_eq!(found(&alice, "approver"), ["ok you sign as alice"]);
    assert!(found(&stranger, "approver")[0].starts_with("warning your key is not in the policy"));
    assert_eq!(found(&alice, "sandbox"), ["ok scripts can run"]);
}

#[test]
fn it_warns_of_a_grant_that_cannot_be_used() {
    let world = World::new();
    world.write("../notes/today.md", "Notes.");
    world.soul(&["grant", "files.inspect", "../notes"]).ok();
    world.soul(&["grant", "web.research", "brave", "SEARCH_KEY"]).ok();
    let grants = || found(&world.soul(&["doctor", "--json"]).ok(), "grant");
    let [files, web] = grants().try_into().unwrap();
    assert_eq!(files, "ok files.inspect is granted");
    assert!(web.starts_with("warning") && web.contains("SEARCH_KEY"), "{web}");
    fs::remove_dir_all(world.home_dir.join("notes")).unwrap();
    assert!(grants()[0].starts_with("warning files.inspect is granted, but"));
}

#[test]
fn it_names_an_agent_whose_skills_nobody_guards() {
    let world = World::new();
    let agents = || found(&world.soul(&["doctor", "--json"]).ok(), "agent");
    assert!(agents().is_empty());
    world.write("../.claude/skills/deploy/SKILL.md", "Run the tests.");
    assert!(agents()[0].contains("is not connected, so claude loads"));
    world.soul(&["connect", "claude", "--scope", "user"]).ok();
    assert!(agents().is_empty());
}

#[test]
fn it_fails_for_a_tier_that_is_gone() {
    let (world, own) = (World::new(), "../own");
    world.soul(&["init", own]).ok();
    world.soul(&["config", "registry", own]).ok();
    fs::remove_dir_all(world.root.join(own)).unwrap();
    assert!(
        found(&world.soul(&["doctor", "--json"]).exits(1), "tier")[0].starts_with("failure the user tier")
    );
}
