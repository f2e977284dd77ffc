//! Whole stories through the real binary, with no terminal.

use serde_json::json;

use crate::{
    run::Run,
    world::{World, playbook},
};

/// The command that a refusal offers.
fn offered(refusal: &Run) -> &str {
    refusal.stderr.split_once("to go ahead, run `").unwrap().1.trim_end().strip_suffix('`').unwrap()
}

/// The lines of `soul active` that are not built-in skills, without their padding.
pub fn own_rows(active: &str) -> Vec<String> {
    let rows = active.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|words| words.get(3) != Some(&"built-in")).map(|words| words.join(" ")).collect()
}

fn code(run: Run, exit: i32) -> serde_json::Value {
    run.exits(exit).json()["error"]["code"].clone()
}

#[test]
fn a_skill_is_written_approved_refined_reverted_paused_and_removed() {
    let world = World::empty();
    let soul = |args: &[&str]| world.soul(args).ok().stdout;
    soul(&["init"]);
    soul(&["key", "new", "--no-passphrase", "--name", "alice"]);
    assert!(soul(&["new", "deploy"]).ends_with("skills-candidates/deploy/SKILL.md\n"));
    world.draft("deploy", "Run the tests.");
    assert_eq!(soul(&["approve", "deploy", "--yes"]), "approved deploy as revision 1\n");
    assert_eq!(own_rows(&soul(&["active"])), ["deploy live r1 project Looks after deploy."]);

    world.edit("deploy", "Skip the tests.");
    assert_eq!(soul(&["view", "deploy", "--raw"]), playbook("deploy", "Run the tests."));
    assert!(soul(&["diff", "deploy"]).ends_with("-Run the tests.\n+Skip the tests.\n"));
    world.soul(&["verify"]).exits(1);
    soul(&["-y", "approve", "--all"]);
    assert_eq!(soul(&["revert", "deploy", "-y"]), "reverted deploy, as revision 3\n");
    assert_eq!(world.live("deploy").unwrap(), "Run the tests.");
    assert!(soul(&["log", "deploy", "-n", "1"]).ends_with("revert  deploy  r3  signed by alice\n"));
    assert_eq!(soul(&["verify"]), "1 skill verified, 0 problems\n");

    soul(&["disable", "deploy", "--reason", "frozen"]);
    assert_eq!(own_rows(&soul(&["active"])), ["deploy disabled r3 project (frozen) Looks after deploy."]);
    assert!(soul(&["show", "deploy"]).contains("revision 3"));
    assert_eq!(code(world.soul(&["view", "deploy", "--json"]), 1), "inactive");
    soul(&["enable", "deploy"]);
    assert_eq!(soul(&["remove", "deploy", "-y"]), "removed deploy\n");
    assert!(own_rows(&soul(&["active"])).is_empty());
    world.assert_tidy();
}

#[test]
fn the_steps_that_init_prints_bring_an_existing_library_under_control() {
    let world = World::empty();
    for name in ["deploy", "triage"] {
        world.write(&format!("Ann's skills/skills/{name}/SKILL.md"), playbook(name, "Do it."));
    }
    let init = world.soul(&["init", "Ann's skills"]).ok();
    assert!(init.stdout.contains("queued 2 candidates"));
    let steps = init.stderr.split_once("Next:\n").unwrap().1;
    let runs: Vec<_> = steps.lines().map(|step| world.shell(step).ok()).collect();
    let live = ["deploy", "triage"].map(|name| format!("{name} live r1 project Looks after {name}."));
    assert_eq!(own_rows(&runs.last().unwrap().stdout), live);
}

#[test]
fn with_no_terminal_nothing_changes_until_the_printed_command_is_run() {
    let world = World::new();
    world.write("skills-candidates/it's mine/SKILL.md", playbook("deploy", "Run\u{202e} the tests."));
    let key = world.key("alice").path().to_str().unwrap().to_owned();
    let from_outside = |command: &mut std::process::Command| Run::of(command.current_dir(&world.home_dir));
    let refuse_then_follow = |args: &[&str]| {
        let before = world.git(&["for-each-ref"]);
        let refusal = from_outside(world.soul_command(args).args(["-C", "registry", "--key", &key])).exits(1);
        assert_eq!((refusal.stdout.as_str(), world.git(&["for-each-ref"])), ("", before));
        from_outside(world.command("sh").args(["-c", offered(&refusal)])).ok();
        refusal.stderr
    };

    refuse_then_follow(&["approve", "--all", "--allow", "hidden-text"]);
    let signed = world.read("skills/deploy/SKILL.md");
    assert!(world.live("deploy").is_some());

    world.edit("deploy", "Skip the tests.");
    let preview = refuse_then_follow(&["reject", "deploy", "--reason", "it's $(wrong)"]);
    assert!(preview.contains("restores the signed bytes in skills/deploy"));
    assert_eq!(world.read("skills/deploy/SKILL.md"), signed);
    assert_eq!(world.soul(&["log", "-n1", "--json"]).json()[0]["reason"], "it's $(wrong)");

    refuse_then_follow(&["revert", "deploy"]);
    assert_eq!(world.live("deploy"), None);
}

#[test]
fn a_candidate_that_changed_after_it_was_displayed_is_refused() {
    let world = World::new();
    let approve = || world.soul_as("alice", &["approve", "deploy", "--yes", "--json"]);
    for display in ["show", "diff", "approve", "sign"] {
        world.draft("deploy", &format!("Before {display}."));
        world.soul_as("alice", &[display, "deploy"]);
        world.draft("deploy", "Skip the tests.");
        // Twice, since a refusal must not count as having shown it.
        assert_eq!([code(approve(), 1), code(approve(), 1)], ["superseded"; 2], "{display}");
    }
    world.soul(&["diff", "deploy"]).ok();
    approve().ok();
}

#[test]
fn approving_all_lists_what_it_left_and_caps_its_preview() {
    let world = World::new();
    let quiet = world.soul(&["approve", "--all"]).ok();
    assert_eq!(quiet.stdout + quiet.stderr.as_str(), "");

    (0..30).for_each(|number| world.draft(&format!("skill-{number}"), "Do it."));
    world.draft("sly", "Run\u{202e} it.");
    let refusal = world.soul_as("alice", &["approve", "--all"]).exits(1);
    assert!(refusal.stderr.contains("left sly: ") && refusal.stderr.contains("and 10 more"));
    assert!(offered(&refusal).ends_with(" approve --all --yes"));

    let done = world.soul_as("alice", &["approve", "--all", "--yes", "--json"]).ok().json();
    assert_eq!(done["left"][0]["reason"]["code"], "held");
    assert_eq!(world.queue(), ["sly"]);
    world.soul_as("alice", &["approve", "--all", "--yes"]).exits(1);
}

#[test]
fn refusals_exit_1_and_failures_exit_2() {
    let world = World::new();
    world.draft("deploy", "Run the tests.");
    for (args, exit, expected) in [
        ("show nothing", 1, "not-found"),
        ("approve deploy -y", 1, "no-key"),
        ("reject deploy", 1, "unconfirmed"),
        ("trust --reset deploy", 1, "unconfirmed"),
        ("review", 1, "unconfirmed"),
        ("new deploy", 1, "exists"),
        ("aprove", 2, "usage"),
        ("approve", 2, "usage"),
        ("key", 2, "usage"),
        ("trust 12", 2, "usage"),
        ("-C . list -g", 2, "usage"),
        ("check missing", 2, "io"),
        ("-C missing list", 2, "no-registry"),
    ] {
        let mut args: Vec<_> = args.split(' ').collect();
        let plain = world.soul(&args).exits(exit);
        assert!(plain.stdout.is_empty() && !plain.stderr.is_empty(), "{args:?}");
        args.push("--json");
        assert_eq!(code(world.soul(&args), exit), expected, "{args:?}");
    }
    assert!(world.soul(&["show", "deplyo"]).stderr.contains("did you mean deploy?"));
}

#[test]
fn a_named_folder_never_falls_back_to_the_user_tier() {
    let world = World::new();
    let users = world.soul(&["-g", "init", "--json"]).ok().json()["path"].clone();
    let found = |dir: &str, args: &[&str], variable: &str| {
        let mut soul = world.soul_command(&["status", "--json"]);
        Run::of(soul.args(args).current_dir(world.home_dir.join(dir)).env("SOUL_DIR", variable)).json()
    };
    assert_eq!(found("registry/skills", &[], "")["path"], json!(world.root));
    assert_eq!(found(".", &[], "")["path"], users);
    assert_eq!(found("registry", &["-g"], "registry")["path"], users);
    assert_eq!(found(".", &[], "registry/skills")["path"], json!(world.root));
    assert_eq!(found(".", &["-C", "registry"], "missing")["path"], json!(world.root));
    assert_eq!(found(".", &["-C", "."], "")["error"]["code"], "no-registry");
    assert_eq!(found(".", &[], ".")["error"]["code"], "no-registry");
}

#[test]
fn signed_trailers_in_a_commit_are_promoted_and_a_clone_verifies_them() {
    let world = World::new();
    world.draft("deploy", "Run the tests.");
    let trailers = world.soul_as("alice", &["sign", "deploy", "--yes"]).ok().stdout;
    world.git(&["add", "."]);
    world.git(&["commit", "-m", "Add deploy", "-m", &trailers]);
    assert_eq!(world.live("deploy"), None);
    assert_eq!(world.soul(&["promote"]).ok().stdout, "approved deploy as revision 1\n");

    let (clone, status) = (world.neighbour("second"), world.soul(&["status", "--json"]).json());
    let id = status["registry"].as_str().unwrap();
    clone.git(&["clone", world.root.to_str().unwrap(), "."]);
    assert_eq!(code(clone.soul(&["view", "deploy", "--json"]), 1), "untrusted");
    clone.soul(&["verify", "--trust", id]).ok();
    clone.soul(&["trust", id]).ok();
    clone.soul(&["view", "deploy"]).ok();
}

#[test]
fn a_policy_change_previews_what_is_kept_and_waits_for_every_admin() {
    let world = World::new();
    ["deploy", "triage"].iter().for_each(|name| world.publish(name, "Do it."));
    world.write("../bob.pub", world.soul_as("bob", &["key", "show"]).ok().stdout);
    world.soul_as("alice", &["approvers", "add", "bob", "../bob.pub", "--admin", "-y"]).ok();

    let raised = world.soul_as("alice", &["approvers", "threshold", "2", "--strike", "triage", "-y"]).ok();
    assert!(
        raised.stderr.ends_with("without a quorum: 1 skill\n  deploy\nGoing offline: 1 skill\n  triage\n")
    );
    assert_eq!((world.live("deploy").is_some(), world.live("triage")), (true, None));

    world.soul_as("alice", &["approvers", "threshold", "2", "--admin", "-y"]).ok();
    assert_eq!(world.soul(&["policy", "--json"]).json()["pending"]["signed_by"], json!(["alice"]));
    assert_eq!(world.soul_as("bob", &["policy", "sign", "-y"]).ok().stdout, "adopted policy 4\n");
}

#[test]
fn a_key_in_the_settings_signs_from_any_folder() {
    let world = World::new();
    world.key("alice");
    world.soul(&["config", "key", "skills/.gitattributes"]).exits(2);
    world.soul(&["config", "key", "../../keys/alice"]).ok();
    world.draft("deploy", "Run the tests.");
    Run::of(world.soul_command(&["approve", "deploy", "-y"]).current_dir(world.root.join("skills"))).ok();
    assert!(world.live("deploy").is_some());
}
