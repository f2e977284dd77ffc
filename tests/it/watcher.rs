//! What the watcher makes of saves, moves, deletions and the user's own git work.

use std::fs;

use crate::{
    watcher_harness::Watcher,
    world::{World, playbook},
};

/// A live skill named `deploy`, and a watcher.
fn watched(options: &[&str]) -> (World, Watcher) {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    let watcher = Watcher::start(&world, options);
    (world, watcher)
}

fn rename(world: &World, from: &str, to: &str) {
    fs::rename(world.root.join(from), world.root.join(to)).unwrap();
}

fn delete(world: &World, path: &str) {
    let path = world.root.join(path);
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
}

fn committed(world: &World, revision: &str, id: &str) -> String {
    world.git(&["show", &format!("{revision}:skills-candidates/{id}/SKILL.md")]) + "\n"
}

#[test]
fn each_editors_save_gives_one_right_draft() {
    let (world, editors) = (World::new(), ["vim", "code", "idea"]);
    editors.iter().for_each(|name| world.draft(name, "Old."));
    world.settle();
    let mut watcher = Watcher::start(&world, &[]);
    let at = |name: &str, file: &str| format!("skills-candidates/{name}/{file}");

    world.write(&at("vim", ".SKILL.md.swp"), "swap");
    world.write(&at("vim", "4913"), "");
    delete(&world, &at("vim", "4913"));
    rename(&world, &at("vim", "SKILL.md"), &at("vim", "SKILL.md~"));
    world.draft("vim", "New.");

    world.write(&at("code", "SKILL.md"), "");
    world.draft("code", "New.");

    world.write(&at("idea", "SKILL.md___jb_tmp___"), playbook("idea", "New."));
    rename(&world, &at("idea", "SKILL.md"), &at("idea", "SKILL.md___jb_old___"));
    rename(&world, &at("idea", "SKILL.md___jb_tmp___"), &at("idea", "SKILL.md"));
    delete(&world, &at("idea", "SKILL.md___jb_old___"));

    watcher.catch_up(&world);
    for name in editors {
        assert_eq!(watcher.story(name), ["draft"]);
        assert_eq!(committed(&world, "HEAD", name), playbook(name, "New."));
        assert_eq!(world.git(&["ls-files", &at(name, "")]), at(name, "SKILL.md"));
    }
}

#[test]
fn an_edit_in_place_is_mirrored_and_withdrawn_once_undone() {
    let (world, mut watcher) = watched(&[]);
    world.edit("deploy", "Skip the tests.");
    assert_eq!(watcher.expect("draft", "deploy")["id"], "deploy-refinement");
    assert_eq!(committed(&world, "HEAD", "deploy-refinement"), playbook("deploy", "Skip the tests."));
    assert_eq!(world.read("skills/deploy/SKILL.md"), Some(playbook("deploy", "Skip the tests.")));
    assert_eq!(world.live("deploy").unwrap(), "Run the tests.");

    watcher.catch_up(&world);
    world.edit("deploy", "Run the tests.");
    watcher.expect("reject", "deploy");
    assert_eq!(watcher.story("deploy"), ["draft", "reject"]);
    world.assert_tidy();
}

#[test]
fn a_folder_moved_into_skills_is_only_a_candidate_and_is_watched() {
    let (world, mut watcher) = watched(&[]);
    world.write("elsewhere/SKILL.md", playbook("lint", "Lint it."));
    world.write("elsewhere/docs/rules.md", "One.");
    rename(&world, "elsewhere", "skills/lint");
    watcher.expect("draft", "lint");
    assert_eq!((world.live("lint"), world.queue()), (None, vec!["lint".into()]));

    world.write("skills/lint/docs/rules.md", "Two.");
    watcher.expect("draft", "lint");
    assert_eq!(world.git(&["show", "HEAD:skills-candidates/lint/docs/rules.md"]), "Two.");
}

#[test]
fn a_commit_with_signed_trailers_is_promoted() {
    let (world, mut watcher) = watched(&[]);
    world.draft("lint", "Lint it.");
    watcher.expect("draft", "lint");
    let registry = world.registry();
    let approval = registry.plan_approval(&["lint".into()], &[], true).unwrap();
    let block = registry.sign(&approval, &world.key("alice")).unwrap();
    world.git(&["commit", "--allow-empty", "-m", &format!("Approve lint\n\n{block}")]);
    watcher.expect("promote", "lint");
    watcher.expect("live", "lint");
    assert_eq!(world.live("lint").unwrap(), "Lint it.");
    world.assert_tidy();
}

#[test]
fn a_deleted_skill_is_removed() {
    let (world, mut watcher) = watched(&[]);
    delete(&world, "skills/deploy");
    watcher.expect("remove", "deploy");
    watcher.expect("offline", "deploy");
    assert_eq!(world.live("deploy"), None);
}

#[test]
fn neither_a_checkout_nor_a_missing_area_is_a_deletion() {
    let world = World::new();
    world.git(&["branch", "early"]);
    world.publish("deploy", "Run the tests.");
    let mut watcher = Watcher::start(&world, &[]);
    let trusted = world.git(&["branch", "--show-current"]);

    rename(&world, "skills", "aside");
    watcher.catch_up(&world);
    rename(&world, "aside", "skills");
    world.git(&["switch", "-q", "early"]);
    watcher.catch_up(&world);
    world.git(&["switch", "-q", &trusted]);
    assert!(watcher.story("deploy").is_empty());
    assert_eq!(world.live("deploy").unwrap(), "Run the tests.");

    world.edit("deploy", "Skip the tests.");
    watcher.expect("draft", "deploy");
}

#[test]
fn a_registry_that_goes_and_comes_back_is_watched_again() {
    let (world, mut watcher) = watched(&[]);
    let aside = world.home_dir.join("aside");
    fs::rename(&world.root, &aside).unwrap();
    assert_eq!(watcher.expect("error", None)["code"], "no-registry");
    fs::rename(&aside, &world.root).unwrap();
    watcher.catch_up(&world);
    assert_eq!(soul::watch::running(&world.registry()).unwrap().unwrap().pid, watcher.pid());
}

#[test]
fn nothing_is_committed_while_git_holds_the_index() {
    let (world, mut watcher) = watched(&[]);
    let before = world.git(&["for-each-ref"]);
    world.write(".git/index.lock", "");
    world.draft("lint", "Lint it.");
    watcher.expect("busy", None);
    assert_eq!(world.git(&["for-each-ref"]), before);
    delete(&world, ".git/index.lock");
    watcher.expect("draft", "lint");
}

#[test]
fn during_a_merge_it_commits_nothing_and_goes_on_verifying() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    world.git(&["switch", "-qc", "side"]);
    world.git(&["commit", "--allow-empty", "-m", "Side work"]);
    world.git(&["switch", "-q", "-"]);
    let mut watcher = Watcher::start(&world, &[]);
    world.git(&["merge", "--no-ff", "--no-commit", "side"]);
    let before = world.git(&["for-each-ref"]);
    world.draft("lint", "Lint it.");
    watcher.expect("busy", None);
    assert_eq!(world.git(&["for-each-ref"]), before);

    let tip = world.git(&["rev-parse", "HEAD"]);
    world.git(&["update-ref", "HEAD", "HEAD~1"]);
    watcher.expect("offline", "deploy");
    world.git(&["update-ref", "HEAD", &tip]);
    watcher.expect("live", "deploy");
    world.git(&["commit", "-m", "Merge"]);
    watcher.expect("draft", "lint");
}

#[test]
fn staged_work_stays_staged() {
    let (world, mut watcher) = watched(&[]);
    world.write("notes.txt", "Staged.");
    world.git(&["add", "notes.txt"]);
    world.write("notes.txt", "Not staged.");
    world.draft("lint", "Lint it.");
    watcher.expect("draft", "lint");
    assert_eq!(world.git(&["status", "--porcelain"]), "AM notes.txt");
    assert_eq!(world.git(&["show", ":notes.txt"]), "Staged.");
}

#[test]
fn a_draft_that_is_reset_away_is_recorded_again() {
    let (world, mut watcher) = watched(&[]);
    world.draft("lint", "Lint it.");
    watcher.expect("draft", "lint");
    world.git(&["reset", "-q", "HEAD~1"]);
    watcher.expect("draft", "lint");
    world.assert_tidy();
}

#[test]
fn in_journal_mode_the_branch_stays_still() {
    let (world, mut watcher) = watched(&[]);
    world.write(".soul/config.yaml", "drafts: journal\n");
    world.git(&["commit", "-am", "Keep drafts off the branch"]);
    let tip = world.git(&["rev-parse", "HEAD"]);
    world.draft("lint", "Lint it.");
    watcher.expect("draft", "lint");
    assert_eq!(committed(&world, "refs/soul/journal", "lint"), playbook("lint", "Lint it."));
    assert_eq!(world.git(&["rev-parse", "HEAD"]), tip);
}

#[test]
fn a_secret_is_reported_once_and_never_committed() {
    let (world, mut watcher) = watched(&[]);
    let token = ["ghp", "q7Lm2Xv9Rt4Kc8Bn1Zs6Wd3Hy5Jf0PgAeUo7"].join("_");
    world.draft("login", &format!("Use {token}."));
    let notice = watcher.expect("unrecorded", "login");
    assert!(notice["finding"]["code"] == "secret" && !notice.to_string().contains(&token));
    world.draft("login", &format!("Always use {token}."));
    watcher.catch_up(&world);
    world.draft("login", "Ask for a token.");
    watcher.expect("draft", "login");
    assert_eq!(watcher.story("login"), ["unrecorded", "draft"]);
    assert!(!world.git(&["log", "--all", "--patch"]).contains(&token));
}

#[test]
fn polling_finds_edits_approvals_and_deletions() {
    let (world, mut watcher) = watched(&["--poll", "0.1"]);
    assert!(soul::watch::running(&world.registry()).unwrap().unwrap().polling);
    world.edit("deploy", "Run them twice.");
    watcher.expect("draft", "deploy");
    world.approve("deploy").unwrap();
    assert_eq!(watcher.expect("live", "deploy")["entry"]["revision"], 2);
    watcher.catch_up(&world);
    world.assert_tidy();
}
