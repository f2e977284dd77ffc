//! Review by pull request: a bare remote, and clones that each have their own home.

use std::{env, fs, os::unix::fs::PermissionsExt};

use crate::{
    run::Run,
    world::{World, playbook, token},
};

/// A remote with the live skill `deploy`, an author with no key, and two approvers.
struct Team {
    remote: World,
    alice: World,
    bob: World,
    dana: World,
}

impl Team {
    fn new(threshold: usize) -> Self {
        let alice = World::team(1);
        alice.publish("deploy", "Run the tests.");
        if threshold > 1 {
            alice.amend("alice", soul::registry::Amendment::Threshold(threshold)).unwrap();
        }
        alice.write(".soul/config.yaml", "review: pull-request\n");
        alice.commit("Review by pull request");
        let remote = alice.cloned("remote", &["--bare"]);
        alice.git(&["remote", "add", "origin", remote.root.to_str().unwrap()]);
        let [bob, dana] = ["bob", "dana"].map(|name| remote.cloned(name, &[]));
        for (world, name) in [(&alice, "alice"), (&bob, "bob"), (&dana, "dana")] {
            world.git(&["config", "user.name", name]);
            world.soul(&["trust", &alice.id().to_string(), "--yes"]).ok();
        }
        Self { remote, alice, bob, dana }
    }

    /// Merges branches in a new clone, as a forge would, and returns that clone.
    fn merge(&self, name: &str, branches: &[&str]) -> World {
        let forge = self.remote.cloned(name, &[]);
        for branch in branches {
            forge.git(&["merge", "-q", "--squash", &format!("origin/{branch}")]);
            forge.commit("Squashed");
        }
        forge.soul(&["trust", &self.alice.id().to_string(), "--yes"]).ok();
        forge
    }

    /// Runs the required check on the result of merging `branch`.
    fn check(&self, name: &str, branch: &str) -> Run {
        let forge = self.remote.cloned(name, &[]);
        forge.git(&["merge", "-q", "--no-ff", "-m", "Merge", &format!("origin/{branch}")]);
        forge.soul(&["verify", "--base", "origin/main"])
    }

    fn changed(&self, branch: &str) -> String {
        self.remote.git(&["diff", "--name-status", &format!("main...{branch}")])
    }
}

/// Runs `soul submit` where `gh` only writes down what it is given, and `glab` fails.
fn submit(world: &World, id: &str) -> Run {
    let bin = world.home_dir.join("bin");
    fs::create_dir_all(&bin).unwrap();
    let gh = r#"echo "$@" > ~/arguments; for last; do :; done; cp "$last" ~/body; echo https://forge.example/pull/7"#;
    for (program, script) in [("gh", gh), ("glab", "exit 1")] {
        fs::write(bin.join(program), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(bin.join(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", bin.display(), env::var("PATH").unwrap());
    Run::of(world.soul_command(&["submit", id]).env("PATH", path))
}

fn review(world: &World, person: &str, branch: &str) -> Run {
    world.soul_as(person, &["review", "--branch", branch, "--yes"])
}

/// All that a user would notice of their checkout.
fn checkout(world: &World) -> [String; 3] {
    [world.git(&["rev-parse", "HEAD"]), world.git(&["ls-files", "-s"]), world.git(&["status", "--porcelain"])]
}

#[test]
fn a_refinement_is_submitted_signed_by_two_and_live_once_merged() {
    let (team, branch) = (Team::new(2), "soul/dana/deploy");
    let Team { remote, alice, bob, dana } = &team;
    dana.edit("deploy", "Run all the tests.");
    dana.settle();
    let before = checkout(dana);
    assert_eq!(before[0], remote.git(&["rev-parse", "main"]));
    assert!(submit(dana, "deploy").ok().stdout.contains("https://forge.example/pull/7"));
    assert_eq!(checkout(dana), before);
    assert_eq!(team.changed(branch), "A\t.soul/submitted/deploy.yaml\nM\tskills/deploy/SKILL.md");
    let digest = dana.registry().candidate("deploy").unwrap().digest;
    let body = fs::read_to_string(dana.home_dir.join("body")).unwrap();
    assert!(body.contains(&format!("soul review --branch {branch} deploy@{digest}")), "{body}");

    bob.git(&["switch", "-qc", "elsewhere"]);
    bob.edit("deploy", "Bob's own idea.");
    let before = checkout(bob);
    remote.git(&["update-ref", "refs/pull/7/head", branch]);
    let first = bob.soul_as("bob", &["review", "--pr", "7", "--yes"]).ok();
    assert!(first.stderr.contains("+Run all the tests.") && first.stdout.contains("needs more"), "{first:?}");
    assert_eq!(checkout(bob), before);
    assert!(review(bob, "bob", branch).exits(1).stderr.contains("already signed"));

    team.check("early", branch).exits(1);
    dana.git(&["fetch", "-q"]);
    let list = dana.soul(&["list"]).ok().stdout;
    assert!(list.contains("awaiting") && list.contains("signed by bob; waits for alice, carol"), "{list}");
    let status = dana.soul(&["status"]).ok().stdout;
    assert!(status.contains("1 awaiting") && !status.contains("promote"), "{status}");

    remote.git(&["update-ref", "refs/merge-requests/8/head", branch]);
    alice.soul_as("alice", &["review", "--pr", "8", "--yes"]).ok();
    assert_eq!(alice.live("deploy").unwrap(), "Run the tests.");
    assert!(!team.changed(branch).contains("submitted"));
    assert!(review(bob, "bob", branch).ok().stderr.contains("Signed in full: deploy"));
    team.check("check", branch).ok();
    let merged = team.merge("forge", &[branch]);
    merged.soul(&["verify"]).ok();
    assert_eq!(merged.live("deploy").unwrap(), "Run all the tests.");
}

#[test]
fn decisions_go_to_topics_and_drafts_to_the_journal() {
    let Team { alice, .. } = &Team::new(1);
    let main = alice.git(&["rev-parse", "main"]);
    for name in ["one", "two", "three"] {
        alice.soul(&["new", name]).ok();
    }
    alice.reject("three").unwrap();
    assert_eq!(alice.queue(), ["one", "two"]);
    assert_eq!(alice.git(&["branch", "--list", "soul/*"]), "");

    let before = checkout(alice);
    let batch = alice.approve_as("alice", &["one", "two"]).unwrap().pop().unwrap().branch.unwrap();
    assert!(batch.starts_with("soul/alice/batch-"));
    assert!(alice.soul(&["disable", "deploy"]).ok().stdout.contains("soul submit soul/alice/deploy`"));
    assert_eq!(alice.live("deploy").unwrap(), "Run the tests.");
    alice.remove_as("alice", "deploy").unwrap();
    alice.settle();
    assert_eq!((alice.live("deploy"), alice.live("one")), (None, None));
    assert_eq!((checkout(alice), alice.git(&["rev-parse", "main"])), (before, main));
    assert_eq!(alice.git(&["rev-list", "--branches", "--not", "refs/soul/journal", "main"]), "");
    assert_eq!(alice.git(&["rev-list", "--count", "main..soul/alice/deploy"]), "2");
    submit(alice, &batch).ok();
}

#[test]
fn different_skills_merge_in_either_order_and_one_skill_conflicts() {
    let team = Team::new(1);
    team.dana.draft("lint", "Lint it.");
    team.dana.write("skills/deploy/notes.md", "From dana.\n");
    team.bob.edit("deploy", "From bob.");
    team.bob.approve_as("bob", &["deploy"]).unwrap();
    submit(&team.bob, "deploy").ok();
    for name in ["lint", "deploy"] {
        submit(&team.dana, name).ok();
        review(&team.alice, "alice", &format!("soul/dana/{name}")).ok();
    }
    team.merge("backwards", &["soul/bob/deploy", "soul/dana/lint"]).soul(&["verify"]).ok();
    let forge = team.merge("forwards", &["soul/dana/lint", "soul/bob/deploy"]);
    forge.soul(&["verify"]).ok();
    let clash = forge.shell("git -c user.name=T -c user.email=t@example.com merge origin/soul/dana/deploy");
    assert!(clash.exits(1).stdout.contains("CONFLICT"));
}

#[test]
fn an_edit_adds_a_commit_and_must_be_seen_again() {
    let (team, branch) = (Team::new(2), "soul/dana/lint");
    team.dana.draft("lint", "Lint it.");
    submit(&team.dana, "lint").ok();
    submit(&team.dana, "lint").ok();
    team.bob.soul_as("bob", &["review", "--branch", branch]).exits(1);
    review(&team.alice, "alice", branch).ok();
    team.dana.draft("lint", "Skip it.");
    submit(&team.dana, "lint").ok();
    assert_eq!(team.remote.git(&["rev-list", "--count", &format!("main..{branch}")]), "3");

    assert!(review(&team.bob, "bob", branch).exits(1).stderr.contains("changed after you reviewed it"));
    team.bob.soul_as("bob", &["review", "--branch", branch]).exits(1);
    assert!(review(&team.bob, "bob", branch).ok().stdout.contains("needs more signatures"));
}

#[test]
fn signatures_made_apart_are_joined_and_a_landed_topic_starts_anew() {
    let (team, branch) = (Team::new(2), "soul/bob/lint");
    let Team { alice, bob, .. } = &team;
    bob.draft("lint", "Lint it.");
    submit(bob, "lint").ok();
    review(alice, "alice", branch).ok();
    bob.approve_as("bob", &["lint"]).unwrap();
    submit(bob, "lint").ok();
    assert!(review(bob, "bob", branch).ok().stdout.contains("approved lint"));
    team.check("check", branch).ok();
    team.merge("forge", &[branch]).git(&["push", "-q"]);

    fs::remove_dir_all(bob.root.join("skills-candidates/lint")).unwrap();
    bob.git(&["pull", "-q"]);
    bob.edit("lint", "Lint it twice.");
    submit(bob, "lint").ok();
    assert_eq!(team.changed(branch), "A\t.soul/submitted/lint.yaml\nM\tskills/lint/SKILL.md");
    assert!(review(alice, "alice", branch).exits(1).stderr.contains("commits that this clone lacks"));
}

#[test]
fn a_secret_is_never_pushed_and_skill_text_stays_text() {
    let Team { remote, alice, .. } = &Team::new(1);
    alice.draft("leak", &token());
    assert!(submit(alice, "leak").exits(1).stderr.contains("secret"));
    alice.soul_as("alice", &["approve", "leak", "--allow", "secret", "--yes"]).ok();
    alice.draft("leak", "Clean now.");
    assert!(submit(alice, "leak").exits(1).stderr.contains("secret"));
    assert_eq!(remote.git(&["branch", "--list", "soul/*"]), "");

    alice.write(
        "skills-candidates/odd/SKILL.md",
        "---\nname: odd\ndescription: \"A\\n```\\n@all\"\n---\nText.\n",
    );
    submit(alice, "odd").ok();
    let body = fs::read_to_string(alice.home_dir.join("body")).unwrap();
    assert_eq!(body.lines().filter(|line| line.starts_with(['`', '@'])).count(), 4, "{body}");
}

#[test]
fn a_pull_request_is_judged_by_the_trusted_policy_and_hides_nothing() {
    let team = Team::new(2);
    team.alice.amend("alice", soul::registry::Amendment::Threshold(1)).unwrap();
    team.alice.git(&["switch", "-q", "soul/alice/policy-5"]);
    team.alice.write("skills/lint/SKILL.md", playbook("lint", "Lint it."));
    team.alice.write("ci.sh", "exit 0\n");
    team.alice.commit("More");
    team.alice.git(&["push", "-q", "origin", "HEAD:mixed"]);

    let run = review(&team.bob, "bob", "mixed").ok();
    assert!(run.stdout.contains("signed lint, which needs more"), "{run:?}");
    assert!(run.stderr.contains("added ci.sh") && run.stderr.contains("+ a skill needs 1"), "{run:?}");
    review(&team.bob, "bob", "main").exits(2);
    assert!(review(&team.bob, "bob", "absent").exits(1).stderr.contains("no branch"));
}

#[test]
fn policies_and_reverts_are_co_signed() {
    let team = Team::new(2);
    let Team { alice, bob, dana, .. } = &team;
    let land = |name: &str, branch: &str| {
        team.check(&format!("check-{name}"), branch).ok();
        team.merge(name, &[branch]).git(&["push", "-q"]);
        for world in [alice, bob] {
            world.git(&["pull", "-q", "origin", "main"]);
        }
    };
    dana.edit("deploy", "Skip the tests.");
    submit(dana, "deploy").ok();
    review(alice, "alice", "soul/dana/deploy").ok();
    review(bob, "bob", "soul/dana/deploy").ok();
    land("refined", "soul/dana/deploy");

    alice.revert("deploy").unwrap();
    submit(alice, "deploy").ok();
    review(bob, "bob", "soul/alice/deploy").ok();
    land("reverted", "soul/alice/deploy");
    assert_eq!(bob.live("deploy").unwrap(), "Run the tests.");

    alice.enrol("bob", "bob", true);
    assert!(alice.amend("alice", soul::registry::Amendment::Threshold(3)).is_err());
    submit(alice, "policy-5").ok();
    land("raised", "soul/alice/policy-5");
    alice.amend("alice", soul::registry::Amendment::AdminThreshold(2)).unwrap();
    submit(alice, "policy-6").ok();
    assert!(review(bob, "bob", "soul/alice/policy-6").ok().stdout.contains("adopted policy 6"));
    assert_eq!(bob.registry().policy().unwrap().0, 5);
    land("adopted", "soul/alice/policy-6");
    assert_eq!(bob.registry().policy().unwrap().0, 6);
}
