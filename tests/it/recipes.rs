//! The recipes of `docs/teams.md`, read from that page and run line by line.

use std::fs;

use soul::Code;

use crate::{
    hub::Hub,
    run::{Run, SOUL},
    world::World,
};

/// Runs a recipe. With no terminal, consent and the lack of a passphrase must be flags.
fn follow(title: &str, alice: &World, bob: &World, variables: &[(&str, &str)]) {
    let (_, section) = include_str!("../../docs/teams.md").split_once(&format!("### {title}\n")).unwrap();
    for line in section.split("```").nth(1).unwrap().lines().skip(1) {
        let (who, line) = line.split_once("$ ").unwrap();
        let line = line.replace("key new", "key new --no-passphrase");
        let mut shell = if who == "alice" { alice } else { bob }.command("sh");
        shell.args(["-c", &format!("soul() {{ \"$0\" --yes \"$@\"; }}; {line}"), SOUL]);
        let run = Run::of(shell.envs(variables.iter().copied()));
        assert_eq!(run.code, 0, "{who}$ {line}: {run:?}");
        if let Some((_, sent)) = line.split_once("> ~/") {
            fs::copy(bob.home_dir.join(sent), alice.home_dir.join(sent)).unwrap();
        }
    }
}

struct Team {
    hub: Hub,
    alice: World,
    bob: World,
    /// Somebody who only pulls.
    reader: World,
}

impl Team {
    /// Alice has approved `lint`. Bob has joined by the recipe, and approved `deploy`.
    fn new() -> Self {
        let alice = World::new();
        alice.publish("lint", "Lint it.");
        alice.soul(&["config", "key", alice.key("alice").path().to_str().unwrap()]).ok();
        let hub = Hub::of(&alice);
        let team = Self { bob: alice.neighbour("bob"), reader: hub.join(&alice, "reader"), hub, alice };
        team.follow("Joining");
        team.bob_publishes("deploy");
        team
    }

    fn follow(&self, title: &str) {
        follow(title, &self.alice, &self.bob, &[("URL", &self.hub.url), ("ID", &self.hub.id.to_string())]);
    }

    fn bob_publishes(&self, name: &str) {
        self.bob.draft(name, "By Bob.");
        self.bob.soul(&["approve", name, "--yes"]).ok();
        self.bob.push();
    }

    /// Asserts that the first key that was made on `machine` can approve no more.
    fn assert_first_key_is_out(&self, machine: &World) {
        machine.soul(&["pull"]).ok();
        machine.draft("late", "Too late.");
        let key = machine.home.config.join("approval-key");
        let refused = machine.soul(&["approve", "late", "--yes", "--json", "--key", key.to_str().unwrap()]);
        assert_eq!(refused.exits(1).json()["error"]["code"], serde_json::json!(Code::NotApprover));
    }

    #[track_caller]
    fn assert_reader_gets(&self, names: &[&str]) {
        self.reader.soul(&["pull"]).ok();
        let entries = self.reader.registry().catalog().unwrap().entries().unwrap();
        assert_eq!(
            Vec::from_iter(entries.iter().filter(|it| it.is_live()).map(|it| it.name.as_str())),
            names
        );
    }
}

#[test]
fn starting() {
    let alice = World::empty();
    let url = alice.home_dir.join("hub.git").display().to_string();
    let bob = alice.neighbour("bob");
    follow("Starting", &alice, &bob, &[("URL", &url)]);
    follow("Joining", &alice, &bob, &[("URL", &url), ("ID", &alice.id().to_string())]);
    bob.draft("deploy", "By Bob.");
    bob.soul(&["approve", "deploy", "--yes"]).ok();
}

#[test]
fn joining_and_leaving() {
    let team = Team::new();
    team.assert_reader_gets(&["deploy", "lint"]);
    team.follow("Leaving");
    team.assert_reader_gets(&["deploy", "lint"]);
    team.assert_first_key_is_out(&team.bob);
}

#[test]
fn key_rotation() {
    let team = Team::new();
    team.follow("Key rotation");
    team.bob_publishes("triage");
    team.assert_reader_gets(&["deploy", "lint", "triage"]);
    team.assert_first_key_is_out(&team.bob);
}

#[test]
fn a_stolen_key() {
    let team = Team::new();
    team.bob_publishes("by-the-thief");
    team.assert_reader_gets(&["by-the-thief", "deploy", "lint"]);
    team.follow("A stolen key");
    team.assert_reader_gets(&["deploy", "lint"]);
    team.assert_first_key_is_out(&team.bob);
}

#[test]
fn a_lost_laptop() {
    let mut team = Team::new();
    let lost = std::mem::replace(&mut team.bob, team.alice.neighbour("new-laptop"));
    team.follow("A lost laptop");
    team.bob_publishes("triage");
    team.assert_reader_gets(&["deploy", "lint", "triage"]);
    team.assert_first_key_is_out(&lost);
}
