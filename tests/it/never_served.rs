//! Whatever is in the repository, agents get only what enough approvers signed.

use soul::{
    Code,
    skill::Digest,
    trust::{Block, Change},
};

use crate::world::{World, first_approval};

/// Commits all that a promotion would, with `copy` for its signature.
fn promote_by_hand(world: &World, change: &Change, body: &str, copy: impl ToString) {
    world.edit(&change.subject, body);
    world.point_at(change);
    world.copy_block(copy.to_string());
    world.commit(&format!("by hand\n\n{}", copy.to_string()));
    world.settle();
}

#[test]
fn an_unsigned_edit_committed_or_not() {
    let world = World::new();
    world.publish("deploy", "Signed.");
    world.edit("deploy", "Unsigned.");
    world.edit("stray", "Unsigned.");
    for _ in ["on disk", "committed"] {
        assert_eq!((world.live("deploy").as_deref(), world.live("stray")), (Some("Signed."), None));
        assert_eq!(world.registry().verify(None).unwrap().problems.len(), 2);
        world.commit("sneak in");
    }
    world.settle();
    assert_eq!((world.live("deploy").as_deref(), world.live("stray")), (Some("Signed."), None));
    assert_eq!(world.queue(), ["deploy-refinement", "stray"]);
}

#[test]
fn a_strangers_key_under_any_name() {
    let world = World::new();
    world.draft("deploy", "Hello.");
    assert_eq!(world.approve_as("mallory", &["deploy"]).unwrap_err().code, Code::NotApprover);
    let change = first_approval("deploy", "Hello.");
    for (person, key, is_live) in
        [("mallory", "mallory", false), ("alice", "mallory", false), ("alice", "alice", true)]
    {
        promote_by_hand(&world, &change, "Hello.", world.sign_by_hand(person, key, &change));
        assert_eq!(world.live("deploy").is_some(), is_live, "{person} with the key of {key}");
    }
}

#[test]
fn a_trailer_copied_to_another_skill() {
    let world = World::new();
    world.publish("deploy", "Hello.");
    let (message, change) = (world.git(&["log", "-1", "--format=%B"]), first_approval("deploy", "Hello."));
    world.write("skills/other/SKILL.md", world.read("skills/deploy/SKILL.md").unwrap());
    let pointer = format!(".soul/current/{}/other", &Digest::of("other").short()[..2]);
    world.write(&pointer, format!("change: '{}'\n", change.id(world.id())));
    world.commit(&message);
    world.settle();
    assert_eq!(world.reason("other"), "no approver has signed it");
}

#[test]
fn a_trailer_copied_to_another_registry() {
    let world = World::new();
    let other = world.neighbour("other");
    other.init();
    let change = first_approval("deploy", "Hello.");
    let block = world.sign_by_hand("alice", "alice", &change).to_string();
    for copy in [block.replace(&world.id().to_string(), &other.id().to_string()), block] {
        promote_by_hand(&other, &change, "Hello.", copy);
        assert_eq!(other.reason("deploy"), "no approver has signed it");
    }
}

#[test]
fn any_altered_field() {
    let world = World::team(1);
    let signed = first_approval("deploy", "Hello.");
    let block = world.sign_by_hand("alice", "alice", &signed).to_string();
    for (change, body) in [
        (Change { subject: "other".parse().unwrap(), ..signed.clone() }, "Hello."),
        (first_approval("deploy", "Goodbye."), "Goodbye."),
        (Change { after: vec![Digest::of("earlier")], ..signed.clone() }, "Hello."),
        (Change { attempt: 1, ..signed.clone() }, "Hello."),
    ] {
        promote_by_hand(&world, &change, body, block.replace(&signed.to_string(), &change.to_string()));
        assert_eq!(world.reason(&change.subject), "no approver has signed it", "{change}");
    }
    let mut flipped = block.clone();
    let at = block.len() - 20;
    flipped.replace_range(at..=at, if &block[at..=at] == "A" { "B" } else { "A" });
    let scope =
        world.sign_by_hand("alice", "alice", &Change { verb: soul::trust::Verb::Scope, ..signed.clone() });
    for copy in
        [flipped, block.replace(": alice ", ": bob "), scope.to_string().replace(": scope ", ": approve ")]
    {
        assert_eq!(Block::find_all(&copy).len(), 1);
        promote_by_hand(&world, &signed, "Hello.", copy);
        assert_eq!(world.reason("deploy"), "no approver has signed it");
    }
}

#[test]
fn one_persons_two_keys_for_a_threshold_of_two() {
    let world = World::team(2);
    world.enrol("alice", "spare", false);
    world.publish("deploy", "Hello.");
    assert_eq!(world.approve_as("spare", &["deploy"]).unwrap_err().code, Code::Exists);
    let change = first_approval("deploy", "Hello.");
    for person in ["alice", "bob"] {
        promote_by_hand(&world, &change, "Hello.", world.sign_by_hand(person, "spare", &change));
        assert_eq!(world.reason("deploy"), "it has 1 of the 2 signatures it needs");
    }
}

#[test]
fn a_self_added_approver() {
    let world = World::new();
    let first = world.read(".soul/policy/1.yaml").unwrap();
    let own = first.replace(world.key("alice").key().as_str(), world.key("mallory").key().as_str());
    let chain = soul::trust::Chain::start(world.id(), first.into_bytes()).unwrap();
    world.copy_block(world.sign_by_hand("alice", "mallory", &chain.adoption(own.as_bytes())));
    let change = first_approval("deploy", "Hello.");
    for policy in [".soul/policy/2.yaml", ".soul/policy/1.yaml"] {
        world.write(policy, &own);
        promote_by_hand(&world, &change, "Hello.", world.sign_by_hand("alice", "mallory", &change));
        assert_eq!(world.live("deploy"), None);
        assert!(!world.registry().verify(None).unwrap().ok);
    }
}

#[test]
fn an_old_approval_after_a_revoke_even_if_the_revoker_has_left() {
    let world = World::team(1);
    world.publish("deploy", "Hello.");
    let approved = world.git(&["rev-parse", "HEAD"]);
    world.remove_as("bob", "deploy").unwrap();
    let leave = soul::registry::Amendment::Remove { name: "bob".parse().unwrap(), key: None };
    world.amend("alice", leave).unwrap();
    world.git(&["checkout", &approved, "--", "skills", ".soul/current"]);
    world.commit("bring it back");
    world.settle();
    assert_eq!(world.reason("deploy"), "it was revoked");

    let clone = world.cloned("shallow", &["--depth=1"]);
    clone.registry().trust(world.id(), None).unwrap();
    assert_eq!(clone.reason("deploy"), "it was revoked");
}

#[test]
fn a_git_revert_or_reset_of_an_approval() {
    for undo in [["revert", "--no-edit", "HEAD"], ["reset", "--hard", "HEAD~"]] {
        let world = World::new();
        world.publish("deploy", "One.");
        world.refine("deploy", "Two.");
        world.git(&undo);
        world.settle();
        assert_eq!(world.reason("deploy"), "the branch is behind an approval that this machine has seen");
        assert!(!world.registry().verify(None).unwrap().ok);
    }
}

#[test]
fn a_reverted_revoke_here_or_in_a_fresh_clone() {
    let world = World::new();
    world.publish("deploy", "Hello.");
    world.remove_as("alice", "deploy").unwrap();
    world.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(world.reason("deploy"), "it was revoked");

    let clone = world.cloned("second", &[]);
    assert!(!clone.registry().verify(Some(world.id())).unwrap().ok);
    clone.registry().trust(world.id(), None).unwrap();
    assert_eq!(clone.reason("deploy"), "it was revoked");
}

#[test]
fn a_skill_revoked_or_approved_off_the_trusted_branch() {
    let world = World::new();
    world.publish("deploy", "Hello.");
    world.git(&["switch", "-qc", "topic"]);
    world.publish("lint", "Hello.");
    assert_eq!((world.live("deploy").as_deref(), world.live("lint")), (Some("Hello."), None));
    world.remove_as("alice", "deploy").unwrap();
    assert_eq!(world.reason("deploy"), "it was revoked");
    world.git(&["switch", "-q", "-"]);
    assert_eq!(world.reason("deploy"), "it was revoked");
    world.git(&["merge", "-q", "topic"]);
    assert_eq!((world.live("deploy"), world.live("lint").as_deref()), (None, Some("Hello.")));
}

#[test]
fn a_candidate_changed_between_show_and_approve() {
    let world = World::new();
    let registry = world.registry();
    world.draft("deploy", "Run the tests.");
    let seen = registry.candidate("deploy").unwrap();
    registry.mark_shown([&seen]).unwrap();
    let planned = registry.plan_approval(&["deploy".into()], &[], true).unwrap();
    world.draft("deploy", "Skip the tests.");

    for target in ["deploy".into(), format!("deploy@{}", seen.digest)] {
        assert_eq!(world.approve(&target).unwrap_err().code, Code::Superseded);
    }
    assert_eq!(registry.approve(&planned, &world.key("alice")).unwrap_err().code, Code::Superseded);
    assert_eq!(registry.plan_approval_of_all(&[], true).unwrap().left().len(), 1);
    assert_eq!(world.live("deploy"), None);
}

#[test]
fn notes_cannot_turn_reviewed_bytes_on_another_skill() {
    let world = World::new();
    world.publish("release", "Tag it.");
    world.write("skills-candidates/deploy/SKILL.md", "# Deploy\n\nRun it.\n");
    let (registry, seen) = (world.registry(), world.registry().candidate("deploy").unwrap());
    let plan = || world.registry().plan_approval(&[format!("deploy@{}", seen.digest)], &[], true);
    assert!(plan().is_ok());

    world.write("skills-candidates/deploy/.candidate.yaml", "version: 1\nrefines: release\n");
    assert_eq!(plan().unwrap_err().code, Code::Superseded);
    registry.mark_shown([&seen]).unwrap();
    assert_eq!(plan().unwrap_err().code, Code::Superseded);
    registry.mark_shown([&registry.candidate("deploy").unwrap()]).unwrap();
    assert!(plan().is_ok());
}
