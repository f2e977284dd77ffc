//! Other registries as the `plugin` tier.

use std::fs;

use soul::Shelf;

use crate::{
    hub::Hub,
    run::Run,
    watcher_harness::Watcher,
    world::{World, text_below},
};

fn publisher(skills: &[(&str, &str)]) -> (World, Hub) {
    let owner = World::new();
    skills.iter().for_each(|(name, body)| owner.publish(name, body));
    let hub = Hub::of(&owner);
    (owner, hub)
}

fn subscribe(user: &World, hub: &Hub) -> Run {
    user.soul(&["subscribe", &hub.url, "--trust", &hub.id.to_string(), "--json"])
}

fn served(user: &World, name: &str) -> Option<String> {
    let run = user.soul(&["view", name, "--raw"]);
    run.stdout.lines().last().filter(|_| run.code == 0).map(String::from)
}

#[test]
fn a_subscription_is_served_and_can_be_disabled_but_not_removed() {
    let ((_owner, hub), user) = (publisher(&[("deploy", "Theirs.")]), World::new());
    let folder = user.home_dir.join("agent");
    user.soul(&["connect", "--dir", folder.to_str().unwrap(), "--yes"]).ok();
    assert_eq!(subscribe(&user, &hub).ok().json()["live"], 1);
    subscribe(&user, &hub).ok();
    assert_eq!(user.soul(&["subscribe", "--json"]).json().as_array().unwrap().len(), 1);
    assert_eq!(user.soul(&["show", "deploy", "--json"]).json()["tier"], "plugin");
    assert!(text_below(&folder.join("deploy")).contains("Theirs."));

    assert!(user.soul_as("alice", &["remove", "deploy", "--yes"]).exits(1).stderr.contains("plugin skill"));
    user.soul(&["disable", "deploy"]).ok();
    assert_eq!(served(&user, "deploy"), None);
    user.soul(&["enable", "deploy"]).ok();
    assert_eq!(served(&user, "deploy").unwrap(), "Theirs.");

    user.soul(&["unsubscribe", &hub.url]).ok();
    assert!(!folder.join("deploy").exists());
    user.soul(&["unsubscribe", &hub.url]).exits(1);
}

#[test]
fn subscriptions_shadow_in_order_below_ones_own_skills() {
    let (_one, first) = publisher(&[("deploy", "First."), ("lint", "First.")]);
    let (_two, second) = publisher(&[("deploy", "Second."), ("triage", "Second.")]);
    let user = World::new();
    user.publish("lint", "Mine.");
    subscribe(&user, &first).ok();
    subscribe(&user, &second).ok();
    let bodies = ["deploy", "lint", "triage"].map(|name| served(&user, name).unwrap());
    assert_eq!(bodies, ["First.", "Mine.", "Second."]);
    assert_eq!(user.soul(&["show", "triage", "--json"]).ok().json()["revisions"][0]["number"], 1);

    let shelf = Shelf::at(&user.root, &user.home).unwrap();
    let offered = shelf.offered(&Default::default()).unwrap();
    let read = shelf.read_each(&Vec::from_iter(&offered), |entry, it| it.unwrap().entry() == entry).unwrap();
    assert_eq!(read, vec![true; offered.len()]);

    user.soul(&["unsubscribe", &first.id.to_string()]).ok();
    assert_eq!(served(&user, "deploy").unwrap(), "Second.");
}

#[test]
fn a_wrong_id_branch_or_address_leaves_nothing_behind() {
    let ((owner, hub), user) = (publisher(&[]), World::empty());
    let (id, wrong) = (hub.id.to_string(), "0".repeat(64));
    user.soul(&["subscribe", &hub.url, "--trust", &wrong]).exits(1);
    user.soul(&["subscribe", &hub.url, "--trust", &id, "--branch", "absent"]).exits(2);
    user.soul(&["subscribe", owner.home_dir.join("absent").to_str().unwrap(), "--trust", &id]).exits(2);
    assert_eq!(user.shell("find \"$SOUL_HOME\" -mindepth 1 ! -name subscriptions").ok().stdout, "");
}

#[test]
fn credentials_are_not_recorded_and_no_filter_or_hook_runs() {
    let ((owner, hub), user) = (publisher(&[]), World::empty());
    owner.write(".gitattributes", "* filter=mark\n");
    owner.commit("Name a filter");
    owner.push();
    // Git turns this URL into the local one, so nothing leaves the machine.
    let (url, mark) = ("https://me:sesame@skills.invalid/x", user.home_dir.join("mark"));
    user.git(&["config", "--global", &format!("url.{}.insteadOf", hub.url), url]);
    user.git(&["config", "--global", "filter.mark.smudge", &format!("tee {}", mark.display())]);
    user.git(&["config", "--global", "core.hooksPath", "~/hooks"]);
    let hook = "~/hooks/reference-transaction";
    user.shell(&format!("mkdir ~/hooks; echo 'touch ~/mark' > {hook}; chmod +x {hook}")).ok();

    let added = user.soul(&["subscribe", url, "--trust", &hub.id.to_string()]).ok();
    owner.publish("deploy", "Theirs.");
    owner.push();
    let (pulled, failed) = (user.soul(&["pull"]).ok(), hub.while_away(|| user.soul(&["pull"]).exits(2)));
    let shown = format!("{added:?} {pulled:?} {failed:?} {}", text_below(&user.home.settings_path()));
    assert!(shown.contains("https://skills.invalid/x") && !shown.contains("sesame"), "{shown}");
    assert_eq!(served(&user, "deploy").unwrap(), "Theirs.");
    assert!(!mark.exists());
}

#[test]
fn pull_needs_no_registry_and_refuses_a_rollback() {
    let ((owner, hub), user) = (publisher(&[("deploy", "One.")]), World::empty());
    let before = owner.git(&["rev-parse", "HEAD"]);
    subscribe(&user, &hub).ok();
    owner.refine("deploy", "Two.");
    owner.push();
    user.soul(&["pull"]).ok();
    assert_eq!(served(&user, "deploy").unwrap(), "Two.");

    let second = user.neighbour("same-settings");
    fs::create_dir(&second.home.config).unwrap();
    fs::copy(user.home.settings_path(), second.home.settings_path()).unwrap();
    second.soul(&["pull"]).ok();
    assert_eq!(served(&second, "deploy").unwrap(), "Two.");

    owner.git(&[
        "push",
        "-qf",
        "origin",
        &format!("{before}:refs/heads/{}", owner.git(&["branch", "--show-current"])),
    ]);
    user.soul(&["pull"]).exits(1);
    assert_eq!(served(&user, "deploy").unwrap(), "Two.");
}

#[test]
fn a_watcher_with_no_remote_of_its_own_follows_a_subscription() {
    let ((owner, hub), user) = (publisher(&[("deploy", "Theirs.")]), World::new());
    subscribe(&user, &hub).ok();
    user.soul(&["pull"]).ok();
    let mut watcher = Watcher::start(&user, &["--pull", "1s"]);
    owner.remove_as("alice", "deploy").unwrap();
    owner.push();
    watcher.expect("pulled", None);
    assert_eq!(served(&user, "deploy"), None);
}
