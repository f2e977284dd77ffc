//! Edits of live skills: their mirrors, going stale, and rebasing.

use soul::Code;

use crate::world::{World, playbook};

/// A refinement with the lines `ours`, overtaken by an approval of `theirs`.
fn overtaken(ours: &str, theirs: &str) -> World {
    let world = World::new();
    world.publish("deploy", "a\nb\nc\nd\ne");
    let refinement = |body| playbook("deploy", body).replacen("---\n", "---\nrefines: deploy\n", 1);
    world.write("skills-candidates/theirs/SKILL.md", refinement(theirs));
    world.edit("deploy", ours);
    world.approve("theirs").unwrap();
    assert_eq!(world.findings("deploy-refinement"), ["stale-base"]);
    assert_eq!(world.approve("deploy").unwrap_err().code, Code::Blocked);
    let registry = world.registry();
    registry.rebase(&registry.candidate("deploy").unwrap()).unwrap();
    world
}

#[test]
fn a_stale_refinement_is_merged_with_the_live_revision() {
    let world = overtaken("A\nb\nc\nd\ne", "a\nb\nc\nd\nE");
    world.approve("deploy").unwrap();
    assert!(world.read("skills/deploy/SKILL.md").unwrap().ends_with("A\nb\nc\nd\nE\n"));
    assert_eq!(world.quarantined(), "");
    world.assert_tidy();
}

#[test]
fn a_conflict_blocks_until_somebody_decides() {
    let world = overtaken("a\nb\nc\nd\nours", "a\nb\nc\nd\ntheirs");
    assert_eq!(world.findings("deploy"), ["conflict"]);
    assert_eq!(world.approve("deploy").unwrap_err().code, Code::Blocked);
    world.write("skills-candidates/deploy-refinement/SKILL.md", playbook("deploy", "both"));
    world.approve("deploy").unwrap();
    assert_eq!(world.live("deploy").unwrap(), "both");
}

#[test]
fn an_undone_edit_withdraws_its_mirror() {
    let world = World::new();
    world.publish("deploy", "One.");
    for (body, mirrors) in [("Two.", 1), ("Three.", 1), ("One.", 0)] {
        world.edit("deploy", body);
        world.settle();
        assert_eq!(world.queue().len(), mirrors);
    }
    world.assert_tidy();
}

#[test]
fn a_refinement_that_stays_out_of_git_goes_stale_too() {
    let world = World::new();
    world.publish("deploy", "One.");
    let text =
        format!("---\nrefines: deploy\ndescription: Deploys.\n---\n\nUse {}.\n", crate::world::token());
    world.write("skills-candidates/folder/SKILL.md", &text);
    world.write("skills-candidates/loose.md", &text);
    world.edit("deploy", "Two.");
    world.approve("deploy-refinement").unwrap();

    for id in ["folder", "loose"] {
        assert!(world.registry().candidate(id).unwrap().stale, "{id}");
        assert_eq!(world.read(&format!("skills-candidates/{id}/SKILL.md")).unwrap(), text);
    }
}
