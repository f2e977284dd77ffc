//! Following a real bare remote from clones that each have their own home.

use std::{fs, os::unix::fs::symlink};

use rustix::process::Signal;
use soul::{Code, registry::Pulled};

use crate::{
    run::Run,
    watcher_harness::{Detached, Watcher},
    world::{World, playbook},
};

/// Alice's registry with `deploy` live, and a clone of it, made with `flags`. A bare remote lies between.
fn pair(flags: &[&str]) -> (World, World) {
    let alice = World::new();
    alice.publish("deploy", "One.");
    alice.write(".notes", "a\nb\nc\nd\ne\n");
    alice.commit("notes");
    let url = format!("file://{}/remote.git", alice.home_dir.display());
    alice.git(&["clone", "-q", "--bare", ".", "../remote.git"]);
    alice.git(&["remote", "add", "origin", &url]);
    let bob = alice.neighbour("bob");
    bob.git(&[&["clone", "-q"], flags, &[&url, "."]].concat());
    bob.registry().trust(alice.id(), None).unwrap();
    (alice, bob)
}

fn push(world: &World) {
    world.git(&["push", "-q", "--force", "origin", "main"]);
}

#[track_caller]
fn sync(from: &World, to: &World) -> Pulled {
    push(from);
    to.registry().pull().unwrap()
}

/// Asserts that a pull is refused, and leaves refs and files alone.
#[track_caller]
fn refused(from: &World, to: &World, code: Code, saying: &str) {
    push(from);
    let state = || (to.git(&["for-each-ref"]), to.git(&["status", "--porcelain"]), to.live("deploy"));
    let (before, error) = (state(), to.registry().pull().unwrap_err());
    assert!(error.code == code && format!("{error:?}").contains(saying), "{error:?}");
    assert_eq!(state(), before);
}

fn draft_in_journal(world: &World) {
    world.write(".soul/config.yaml", "drafts: journal\n");
}

#[test]
fn a_shallow_clone_advances_and_merges() {
    let (alice, bob) = pair(&["--depth=1"]);
    alice.refine("deploy", "Two.");
    push(&alice);
    assert_eq!(bob.soul(&["pull", "--json"]).ok().json()["changed"][0], "deploy");
    assert_eq!(bob.git(&["rev-parse", "main"]), alice.git(&["rev-parse", "main"]));
    assert_eq!(bob.git(&["rev-parse", "origin/main"]), alice.git(&["rev-parse", "main"]));
    assert!(!bob.registry().pull().unwrap().advanced());

    bob.publish("lint", "Mine.");
    alice.refine("deploy", "Three.");
    assert!(sync(&alice, &bob).merged);
    assert_eq!((bob.live("deploy").unwrap(), bob.live("lint").unwrap()), ("Three.".into(), "Mine.".into()));
    bob.assert_tidy();
    assert!(!sync(&bob, &alice).merged);
    alice.soul(&["verify"]).ok();
}

#[test]
fn the_branch_advances_while_another_is_checked_out() {
    let (alice, bob) = pair(&[]);
    bob.git(&["switch", "-qc", "topic"]);
    alice.refine("deploy", "Two.");
    sync(&alice, &bob);
    assert_eq!(bob.live("deploy").unwrap(), "Two.");
    assert_eq!(bob.read("skills/deploy/SKILL.md").unwrap(), playbook("deploy", "One."));
    bob.assert_tidy();
}

#[test]
fn a_rewrite_is_refused_even_after_git_fetch_until_it_is_accepted() {
    let (alice, bob) = pair(&[]);
    alice.commit("a mistake");
    sync(&alice, &bob);
    alice.git(&["reset", "-q", "--hard", "HEAD~"]);
    alice.refine("deploy", "Two.");
    push(&alice);
    bob.git(&["fetch", "-q"]);
    refused(&alice, &bob, Code::Unverified, "--accept-rewrite");
    bob.soul(&["pull", "--accept-rewrite"]).ok();
    assert_eq!(bob.git(&["rev-parse", "main"]), alice.git(&["rev-parse", "main"]));
    assert!(bob.git(&["log", "--all", "--format=%s"]).contains("a mistake"));
}

#[test]
fn a_rollback_is_refused_and_what_came_with_it_is_not_pinned() {
    let (alice, bob) = pair(&[]);
    alice.publish("lint", "One.");
    alice.refine("deploy", "Two.");
    sync(&alice, &bob);
    alice.git(&["revert", "--no-edit", "HEAD"]);
    alice.refine("lint", "Two.");
    refused(&alice, &bob, Code::Unverified, "--theirs deploy");
    assert_eq!(bob.live("lint").unwrap(), "One.");
    bob.soul(&["pull", "--theirs", "deploy", "--yes"]).ok();
    assert_eq!(bob.live("deploy").unwrap(), "One.");
}

#[test]
fn a_lost_revoke_policy_or_approval_and_another_registry_are_refused() {
    let undone = |change: fn(&World), code, saying| {
        let (alice, bob) = pair(&[]);
        change(&alice);
        sync(&alice, &bob);
        alice.git(&["revert", "--no-edit", "HEAD"]);
        refused(&alice, &bob, code, saying);
    };
    undone(|it| drop(it.remove_as("alice", "deploy").unwrap()), Code::Unverified, "lost a revoke");
    undone(|it| it.enrol("bob", "bob", false), Code::Policy, "behind policy 2");

    let (alice, bob) = pair(&[]);
    alice.git(&["rm", "-rq", ".soul/approvals"]);
    alice.commit("tidy up");
    refused(&alice, &bob, Code::Unverified, "would go offline");
    alice.write(".soul/policy/1.yaml", "another: registry\n");
    alice.commit("start again");
    refused(&alice, &bob, Code::Untrusted, "another registry");
}

#[test]
fn unsigned_bytes_do_not_hold_back_a_revoke() {
    let (alice, bob) = pair(&[]);
    alice.publish("lint", "One.");
    sync(&alice, &bob);
    alice.remove_as("alice", "lint").unwrap();
    alice.edit("deploy", "Unsigned.");
    symlink("/nowhere", alice.root.join("skills/deploy/link")).unwrap();
    alice.commit("oops");
    sync(&alice, &bob);
    assert_eq!((bob.live("lint"), bob.live("deploy").unwrap()), (None, "One.".into()));
    bob.assert_tidy();
}

#[test]
fn an_edit_in_place_is_mirrored_with_its_old_base() {
    for in_journal in [false, true] {
        let (alice, bob) = pair(&[]);
        in_journal.then(|| draft_in_journal(&bob));
        bob.edit("deploy", "Mine.");
        alice.refine("deploy", "Two.");
        assert_eq!(sync(&alice, &bob).merged, !in_journal);
        bob.settle();
        assert_eq!(bob.read("skills/deploy/SKILL.md").unwrap(), playbook("deploy", "Two."));
        assert!(bob.read("skills-candidates/deploy-refinement/SKILL.md").unwrap().contains("Mine."));
        assert_eq!(bob.findings("deploy-refinement"), ["stale-base"]);
        assert_eq!(bob.quarantined(), "");
    }
}

#[test]
fn landed_drafts_are_tidied_and_two_of_one_id_both_survive() {
    for in_journal in [false, true] {
        let (alice, bob) = pair(&[]);
        in_journal.then(|| draft_in_journal(&bob));
        ["landed", "waiting", "both"].iter().for_each(|name| bob.draft(name, "Bob's."));
        bob.settle();
        alice.publish("landed", "Bob's.");
        alice.draft("both", "Alice's.");
        alice.settle();
        assert_eq!(sync(&alice, &bob).tidied, ["landed"]);
        assert_eq!(bob.queue(), ["both", "both-2", "waiting"]);
        assert!(bob.read("skills-candidates/both/SKILL.md").unwrap().contains("Alice's."));
        assert!(bob.read("skills-candidates/both-2/SKILL.md").unwrap().contains("Bob's."));
        assert!(bob.settle().iter().all(|event| event.id.as_deref() == Some("both-2")));
        assert_eq!(bob.quarantined(), "");
    }
}

#[test]
fn a_draft_that_was_rejected_upstream_is_tidied() {
    let (alice, bob) = pair(&[]);
    alice.enrol("bob", "bob", false);
    alice.amend("alice", soul::registry::Amendment::Threshold(2)).unwrap();
    bob.draft("lint", "No.");
    alice.publish("lint", "No.");
    alice.reject("lint").unwrap();
    assert_eq!(sync(&alice, &bob).tidied, ["lint"]);
    assert!(bob.queue().is_empty());
}

#[test]
fn a_descendant_wins_a_fork_is_refused_and_a_revoke_gets_through() {
    let (alice, bob) = pair(&[]);
    alice.refine("deploy", "Two.");
    ["Two.", "Three."].iter().for_each(|body| bob.refine("deploy", body));
    sync(&alice, &bob);
    assert_eq!(bob.live("deploy").unwrap(), "Three.");

    alice.refine("deploy", "Other.");
    refused(&alice, &bob, Code::Conflict, "--theirs deploy");
    bob.soul(&["pull", "--theirs", "deploy", "--yes"]).ok();
    bob.settle();
    assert_eq!(bob.live("deploy").unwrap(), "Other.");

    bob.refine("deploy", "Four.");
    alice.remove_as("alice", "deploy").unwrap();
    sync(&alice, &bob);
    assert_eq!(bob.live("deploy"), None);
    bob.assert_tidy();
}

#[test]
fn other_files_come_out_as_git_would_write_them() {
    let (alice, bob) = pair(&[]);
    alice.write(".gitattributes", "*.bat text eol=crlf\n");
    alice.write("tools/run.bat", "echo\n");
    alice.write(".notes", "A\nb\nc\nd\ne\n");
    symlink("tools/run.bat", alice.root.join("link")).unwrap();
    fs::create_dir(alice.root.join("module")).unwrap();
    let module = format!("160000,{},module", alice.git(&["rev-parse", "HEAD"]));
    alice.git(&["update-index", "--add", "--cacheinfo", &module]);
    alice.commit("tools");
    bob.write(".notes", "a\nb\nc\nd\nE\n");
    bob.commit("mine");
    sync(&alice, &bob);
    assert_eq!(bob.read("link").unwrap(), "echo\r\n");
    assert_eq!(bob.read(".notes").unwrap(), "A\nb\nc\nd\nE\n");
    assert!(bob.root.join("link").is_symlink() && bob.root.join("module").is_dir());
    bob.assert_tidy();
}

#[test]
fn the_users_own_work_is_never_overwritten() {
    let (alice, bob) = pair(&[]);
    alice.write(".notes", "theirs\n");
    alice.write("local.env", "theirs\n");
    alice.commit("theirs");
    bob.write(".git/info/exclude", "local.env\n");
    bob.write("local.env", "mine\n");
    refused(&alice, &bob, Code::Conflict, "local.env");
    fs::remove_file(bob.root.join("local.env")).unwrap();
    bob.write(".notes", "mine\n");
    refused(&alice, &bob, Code::Conflict, "uncommitted");
    bob.git(&["add", ".notes"]);
    refused(&alice, &bob, Code::Conflict, ".notes");
    bob.commit("mine");
    refused(&alice, &bob, Code::Conflict, "local commits conflict");
}

#[test]
fn a_filter_of_the_repositorys_own_is_not_run() {
    let (alice, bob) = pair(&[]);
    bob.git(&["config", "filter.mark.smudge", "touch ran; cat"]);
    alice.write(".gitattributes", "*.txt filter=mark\n");
    alice.write("a.txt", "a\n");
    alice.commit("filtered");
    refused(&alice, &bob, Code::Conflict, "`mark`");
    assert_eq!(bob.read("ran"), None);
}

#[test]
fn no_path_leads_out_of_the_working_folder_or_into_git() {
    for (folder, name) in [("", ".."), ("", ".git"), ("skills", ".."), ("skills", ".git")] {
        let (alice, bob) = pair(&[]);
        let script = format!(
            r#"inner=$(printf '100644 blob %s\tplanted\n' $(git rev-parse HEAD:.notes) | git mktree)
            tree=$({{ git ls-tree HEAD:{folder}; printf '040000 tree %s\t{name}\n' $inner; }} | git mktree)
            [ -z "{folder}" ] || tree=$({{ git ls-tree HEAD | grep -v 'skills$'; printf '040000 tree %s\tskills\n' $tree; }} | git mktree)
            git update-ref HEAD $(git -c user.name=T -c user.email=t@example.com commit-tree -p HEAD -m paths $tree)"#
        );
        alice.shell(&script).ok();
        refused(&alice, &bob, Code::Conflict, "planted");
        assert!(!bob.root.join(folder).join(name).join("planted").exists());
    }
}

#[test]
fn a_pull_that_is_killed_among_the_files_is_finished_by_the_next_command() {
    let (alice, bob) = pair(&[]);
    alice.refine("deploy", "Two.");
    alice.write(".gitattributes", "z.txt filter=crash\n");
    alice.write(".notes", "new\n");
    alice.write("z.txt", "z\n");
    alice.commit("files");
    push(&alice);
    // The first time that git writes the last file, this kills it and the `soul` that started it.
    let crash = r#"mkdir "$HOME/crashed" 2>/dev/null && kill -9 $(cat "$HOME/pid") $PPID; cat"#;
    bob.git(&["config", "--global", "filter.crash.smudge", crash]);
    let line = format!(r#"sh -c 'echo $$ >"$HOME/pid"; exec "$0" pull' '{}'; exit $?"#, crate::run::SOUL);
    Run::of(bob.command("sh").args(["-c", &line])).exits(137);

    bob.soul(&["pull"]).ok();
    assert_eq!((bob.live("deploy").unwrap(), bob.read("z.txt").unwrap()), ("Two.".into(), "z\n".into()));
    bob.assert_tidy();
}

#[test]
fn the_watcher_follows_the_remote_through_an_outage() {
    let (alice, bob) = pair(&[]);
    let (remote, away) = (alice.home_dir.join("remote.git"), alice.home_dir.join("away.git"));
    alice.refine("deploy", "Two.");
    push(&alice);
    fs::rename(&remote, &away).unwrap();
    let mut watcher = Watcher::start(&bob, &["--pull", "100ms"]);
    watcher.expect("unreachable", None);
    bob.draft("lint", "Mine.");
    watcher.expect("draft", "lint");
    fs::rename(&away, &remote).unwrap();
    assert_eq!(watcher.expect("pulled", None)["pull"]["merged"], true);
    assert_eq!(watcher.expect("live", "deploy")["entry"]["revision"], 2);
}

#[test]
fn a_fetch_that_hangs_holds_up_neither_drafts_nor_stopping() {
    let (_alice, bob) = pair(&[]);
    bob.shell("mkfifo ../called").ok();
    // It stands in for ssh, and connects to nothing.
    bob.git(&["config", "--global", "core.sshCommand", r#"echo >"$HOME/called"; sleep 600 #"#]);
    bob.git(&["remote", "set-url", "origin", "ssh://remote.invalid/skills"]);
    let mut watcher = Watcher::start(&bob, &["--pull", "1"]);
    fs::read(bob.home_dir.join("called")).unwrap();
    bob.draft("lint", "Mine.");
    watcher.expect("draft", "lint");
    assert!(watcher.end(Signal::TERM).success());
}

#[test]
fn a_detached_watcher_pulls_too() {
    let (alice, bob) = pair(&[]);
    let _watcher = Detached(bob.registry());
    bob.soul(&["watch", "--detach", "--pull", "0.1"]).ok();
    alice.remove_as("alice", "deploy").unwrap();
    push(&alice);
    let is_gone = (0..1200).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        bob.live("deploy").is_none()
    });
    assert!(is_gone);
}
