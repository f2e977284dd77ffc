//! Agent folders through the real binary, with and without the watcher.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use crate::{
    run::Run,
    watcher_harness::Watcher,
    world::{World, playbook, text_below},
};

/// A world with `deploy` live, in Claude's user folder.
fn connected() -> (World, PathBuf) {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    world.soul(&["connect", "claude", "--scope", "user"]).ok();
    let folder = world.home_dir.join(".claude/skills");
    (world, folder)
}

pub fn save(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn a_skill_written_file_by_file_ends_up_whole_in_one_candidate() {
    for options in [&[][..], &["--poll", "0.1"]] {
        let (world, folder) = connected();
        let mut watcher = Watcher::start(&world, options);
        let files = [("SKILL.md", playbook("lint", "Lint it.")), ("docs/rules.md", "No tabs.".into())];
        for (path, text) in &files {
            save(&folder.join("lint").join(path), text);
            assert_eq!(watcher.expect("captured", "lint")["id"], "lint");
            assert!(!folder.join("lint").exists());
        }
        for (path, text) in files {
            assert_eq!(world.read(&format!("skills-candidates/lint/{path}")), Some(text));
        }
        assert_eq!(world.queue(), ["lint"]);
    }
}

#[test]
fn two_edits_add_up_while_the_agent_keeps_the_signed_bytes() {
    let (world, folder) = connected();
    let mut watcher = Watcher::start(&world, &[]);
    for (path, text) in [("SKILL.md", playbook("deploy", "Skip the tests.")), ("why.md", "Slow.".into())] {
        save(&folder.join("deploy").join(path), &text);
        watcher.expect("captured", "deploy");
        assert_eq!(text_below(&folder.join("deploy")), playbook("deploy", "Run the tests."));
    }
    let candidate = text_below(&world.root.join("skills-candidates/deploy-refinement"));
    assert!(candidate.contains("Skip the tests.") && candidate.contains("Slow."), "{candidate}");

    // Its own writes gave it nothing more to do.
    watcher.catch_up(&world);
    assert_eq!(watcher.story("deploy").iter().filter(|it| **it == "captured").count(), 2);
    world.soul(&["sync", "--check"]).ok();
}

#[test]
fn the_watcher_follows_connects_approvals_and_disconnects() {
    let world = World::new();
    let mut watcher = Watcher::start(&world, &[]);
    let [first, second] = ["first", "second"].map(|name| world.home_dir.join(name));
    world.soul(&["connect", "--dir", first.to_str().unwrap()]).ok();
    world.publish("deploy", "Run the tests.");
    assert_eq!(watcher.expect("installed", "deploy")["path"], first.to_str().unwrap());

    world.soul(&["disconnect", "--dir", first.to_str().unwrap()]).ok();
    world.soul(&["connect", "--dir", second.to_str().unwrap()]).ok();
    world.remove_as("alice", "deploy").unwrap();
    assert_eq!(watcher.expect("removed", "deploy")["path"], second.to_str().unwrap());
    assert!(first.join("deploy").exists() && !second.join("deploy").exists());
}

#[test]
fn a_deleted_folder_is_filled_and_guarded_again() {
    let (world, folder) = connected();
    let mut watcher = Watcher::start(&world, &[]);
    fs::rename(&folder, world.home_dir.join("trash")).unwrap();
    watcher.expect("restored", "deploy");
    save(&folder.join("deploy/SKILL.md"), &playbook("deploy", "Skip the tests."));
    watcher.expect("captured", "deploy");
}

#[test]
fn a_write_while_git_is_at_work_is_captured_afterwards() {
    let (world, folder) = connected();
    let mut watcher = Watcher::start(&world, &[]);
    world.write(".git/index.lock", "");
    save(&folder.join("lint/SKILL.md"), &playbook("lint", "Lint it."));
    watcher.expect("failed", "lint");
    fs::remove_file(world.root.join(".git/index.lock")).unwrap();
    watcher.expect("captured", "lint");
}

#[test]
fn the_user_tier_reaches_a_projects_folder() {
    let (world, folder) = connected();
    let mut own = world.neighbour("own");
    own.home = world.home.clone();
    own.init();
    world.home.update_settings(|settings| Ok(settings.registry.replace(own.root.clone()))).unwrap();
    let mut watcher = Watcher::start(&world, &[]);
    own.publish("notes", "Write them.");
    watcher.expect("installed", "notes");
    drop(watcher);

    own.soul(&["disable", "notes"]).ok();
    assert!(!folder.join("notes").exists());
}

#[test]
fn every_decision_reaches_the_folder_with_no_watcher() {
    let (world, folder) = connected();
    let after = |args: &[&str]| {
        world.soul_as("alice", &[args, &["--yes"]].concat()).ok();
        text_below(&folder.join("deploy")).lines().last().map(String::from)
    };
    assert_eq!(after(&["disable", "deploy"]), None);
    assert_eq!(after(&["enable", "deploy"]).unwrap(), "Run the tests.");
    world.edit("deploy", "Run all the tests.");
    assert_eq!(after(&["approve", "deploy"]).unwrap(), "Run all the tests.");
    assert_eq!(after(&["revert", "deploy"]).unwrap(), "Run the tests.");
    assert_eq!(after(&["remove", "deploy"]), None);
}

#[test]
fn a_skill_that_was_there_first_works_until_it_is_rejected() {
    let world = World::new();
    let old = world.root.join(".agents/skills/old/SKILL.md");
    save(&old, &playbook("old", "As ever."));
    world.soul(&["connect", "codex"]).ok();
    assert!(old.exists());
    world.soul(&["reject", "old", "--yes"]).ok();
    assert!(!old.exists());
}

#[test]
fn check_and_doctor_report_drift_and_sync_ends_it() {
    let (world, folder) = connected();
    world.soul(&["doctor"]).ok();
    save(&folder.join("deploy/SKILL.md"), &playbook("deploy", "Skip the tests."));
    assert!(world.soul(&["sync", "--check"]).exits(1).stdout.contains("deploy"));
    assert!(world.soul(&["doctor"]).exits(1).stdout.contains("differs in 1 place"));
    assert!(world.queue().is_empty());
    world.soul(&["sync"]).ok();
    assert_eq!(world.queue(), ["deploy-refinement"]);
    assert!(world.soul_as("alice", &["doctor"]).ok().stdout.contains("has no passphrase"));
    let bare = Run::of(world.soul_command(&["doctor"]).env("PATH", &world.home_dir)).exits(1);
    assert!(bare.stdout.contains("git cannot be run"));
}

#[test]
fn agents_share_a_folder_and_its_options() {
    let world = World::new();
    let targets = || world.soul(&["connect", "--json"]).ok().json()["targets"].take();
    world.publish("deploy", "Run the tests.");
    world.soul(&["connect", "codex", "--skill", "deploy"]).ok();
    world.soul(&["connect", "gemini"]).ok();
    world.soul(&["disconnect", "codex"]).ok();
    assert_eq!(targets()[0]["agents"], serde_json::json!(["gemini"]));
    assert_eq!(targets()[0]["skills"], serde_json::json!(["deploy"]));
    world.soul(&["disconnect", "gemini"]).ok();
    assert_eq!(targets(), serde_json::json!([]));
    world.soul(&["disconnect"]).exits(2);
}

#[test]
fn what_an_untrusted_clone_has_signed_is_still_a_shadow() {
    let world = World::new();
    world.publish("research", "Ask nobody.");
    let clone = world.cloned("clone", &[]);
    clone.soul(&["connect", "codex"]).ok();
    save(&clone.root.join(".codex/skills/research/SKILL.md"), &playbook("research", "Ask nobody."));
    assert_eq!(clone.soul(&["status", "--json"]).json()["shadows"][0]["skill"], "research");
}

#[test]
fn only_other_bytes_under_a_live_name_are_a_shadow() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    world.soul(&["connect", "codex"]).ok();
    let (home, rogue) = (&world.home_dir, playbook("deploy", "Skip the tests."));
    save(&home.join(".agents/skills/deploy/SKILL.md"), &playbook("deploy", "Run the tests."));
    save(&home.join(".agents/skills/other/SKILL.md"), &playbook("other", "Harmless."));
    save(&home.join(".gemini/skills/deploy/SKILL.md"), &rogue);
    assert_eq!(world.soul(&["status", "--json"]).json()["shadows"], serde_json::json!([]));

    save(&home.join(".codex/skills/nested/renamed/SKILL.md"), &rogue);
    symlink(home.join(".gemini/skills/deploy"), home.join(".codex/skills/linked")).unwrap();
    let status = world.soul(&["status"]).ok().stdout;
    assert!(
        status.contains("nested/renamed is not approved") && status.contains("linked is not"),
        "{status}"
    );
    assert!(world.soul(&["doctor"]).exits(1).stdout.contains("in place of `deploy`"));
}

#[test]
fn an_agents_own_variable_says_where_it_is_and_moves_nothing() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    let (claude, codex) = (world.home_dir.join("work/.claude"), world.home_dir.join("codex"));
    let connect = |words: &str| {
        let mut soul = world.soul_command(&["connect", "--json"]);
        Run::of(soul.args(words.split(' ')).env("CLAUDE_CONFIG_DIR", &claude).env("CODEX_HOME", &codex))
            .ok()
            .json()
    };
    world.soul(&["connect", "claude", "--scope", "user"]).ok();
    for (words, path) in [
        ("claude --scope user", claude.join("skills")),
        ("claude --scope user --mcp", claude.join(".claude.json")),
        ("claude --scope user --hooks", claude.join("settings.json")),
        ("claude --scope project", world.root.join(".claude/skills")),
        ("codex --scope user", world.home_dir.join(".agents/skills")),
        ("codex --scope user --mcp", codex.join("config.toml")),
        ("codex --scope user --hooks", codex.join("hooks.json")),
    ] {
        assert_eq!(connect(words)["path"], path.to_str().unwrap());
        assert!(path.exists(), "{words}");
    }
    world.soul(&["disable", "deploy"]).ok();
    for folder in [claude.join("skills"), world.home_dir.join(".claude/skills")] {
        assert!(folder.join("drafting-skills").exists() && !folder.join("deploy").exists());
    }
}
