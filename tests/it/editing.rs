//! A person's edits: what a save keeps, whose work it stays, and what it never overwrites.

use std::{fs, os::unix::fs::PermissionsExt};

use soul::{
    Code, Result,
    registry::{Candidate, Edit, Opened, Subject, Submission},
    skill::{Kind, MAIN_FILE, Provenance, State, limits},
};

use crate::world::{World, playbook, token};

fn candidate(id: &str) -> Subject {
    Subject::Candidate(id.into())
}

/// An editor that has opened `subject`, with `text` typed in as a browser sends it.
fn typing(world: &World, subject: Subject, text: &str) -> Edit {
    let opened = Some(world.registry().open_for_edit(&subject).unwrap().files.digest());
    Edit { subject, opened, texts: [(MAIN_FILE, text.replace('\n', "\r\n"))].into() }
}

fn save(world: &World, subject: Subject, text: &str) -> Result<Candidate> {
    world.registry().save(&typing(world, subject, text))
}

fn history(world: &World) -> String {
    world.git(&["log", "--all", "-p"])
}

#[test]
fn a_new_skill_is_the_owners_and_takes_no_used_name() {
    let (world, text) = (World::new(), playbook("deploy", "Run it."));
    let saved = save(&world, Subject::New, &text).unwrap();
    assert_eq!((&*saved.id, saved.provenance, saved.state), ("deploy", Provenance::Owner, State::Ready));
    assert_eq!(save(&world, Subject::New, &playbook("deploy", "Other.")).unwrap_err().code, Code::Exists);
    assert_eq!(world.read("skills-candidates/deploy/SKILL.md"), Some(text));
    world.assert_tidy();
    let rescued = save(&world, Subject::Rescued, &playbook("other", "Run it.")).unwrap();
    assert_eq!(rescued.provenance, Provenance::Unknown);
}

#[test]
fn an_edit_does_not_launder_provenance() {
    let world = World::new();
    let draft =
        Submission { name: "noted".into(), content: playbook("noted", "Run."), ..Submission::default() };
    world.registry().draft(&draft).unwrap();
    world.write("skills-candidates/claimed.md", "---\nprovenance: agent\n---\nRun.\n");
    for id in ["noted", "claimed"] {
        save(&world, candidate(id), "---\nprovenance: owner\n---\nMine.\n").unwrap();
        assert_eq!(world.registry().candidate(id).unwrap().provenance, Provenance::Agent);
    }
    assert_eq!(world.queue(), ["claimed", "noted"]);
    world.assert_tidy();
}

#[test]
fn an_edit_of_a_live_skill_is_a_refinement_of_the_revision_that_was_opened() {
    let (world, live) = (World::new(), Subject::Live("deploy".into()));
    world.publish("deploy", "One.");
    let (before, late) = (world.live("deploy"), typing(&world, live.clone(), &playbook("deploy", "Late.")));
    let saved = save(&world, live, &playbook("deploy", "Two.")).unwrap();
    assert_eq!((&*saved.id, saved.state, world.live("deploy")), ("deploy-refinement", State::Ready, before));
    world.approve(&saved.id).unwrap();
    assert!(world.live("deploy").unwrap().contains("Two."));
    assert_eq!(world.registry().save(&late).unwrap_err().code, Code::Superseded);
}

#[test]
fn an_edit_made_elsewhere_is_never_overwritten_unseen_and_then_stays_in_git() {
    let (world, mine) = (World::new(), playbook("deploy", "Mine."));
    world.draft("deploy", "First.");
    let edit = typing(&world, candidate("deploy"), &mine);
    world.draft("deploy", "Theirs.");
    assert_eq!(world.registry().save(&edit).unwrap_err().code, Code::Superseded);
    assert!(world.read("skills-candidates/deploy/SKILL.md").unwrap().contains("Theirs."));

    save(&world, candidate("deploy"), &mine).unwrap();
    assert_eq!(world.read("skills-candidates/deploy/SKILL.md"), Some(mine));
    assert!(history(&world).contains("+Theirs."));
    assert_eq!(world.quarantined(), "");
}

#[test]
fn an_edit_under_skills_can_be_carried_on_in_its_mirror() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.edit("deploy", "Two.");
    save(&world, candidate("deploy-refinement"), &playbook("deploy", "Three.")).unwrap();
    assert_eq!(world.queue(), ["deploy-refinement"]);
    world.approve("deploy-refinement").unwrap();
    assert!(world.live("deploy").unwrap().contains("Three.") && history(&world).contains("Two."));
}

#[test]
fn other_files_modes_line_ends_and_the_mark_survive() {
    let world = World::new();
    let windows = |body| format!("\u{FEFF}{}", playbook("deploy", body).replace('\n', "\r\n"));
    world.write("skills-candidates/deploy/skill.md", windows("One."));
    world.write("skills-candidates/deploy/bin/go.sh", "echo\r\n\n");
    for path in ["skill.md", "bin/go.sh"] {
        let path = world.registry().root().join("skills-candidates/deploy").join(path);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let before = world.registry().candidate("deploy").unwrap();
    assert_eq!(save(&world, candidate("deploy"), &playbook("deploy", "One.")).unwrap().digest, before.digest);

    let files = save(&world, candidate("deploy"), &playbook("deploy", "Two.")).unwrap().read().unwrap().files;
    let files: Vec<_> = files.iter().map(|it| (&*it.path, it.executable, &*it.bytes)).collect();
    assert_eq!(
        files,
        [("bin/go.sh", true, &b"echo\r\n\n"[..]), ("skill.md", true, windows("Two.").as_bytes())]
    );
}

#[test]
fn a_failing_test_is_saved_as_blocked_and_names_its_line() {
    let (world, template) = (World::new(), Opened::template(None, Kind::Script).unwrap());
    let mut texts = Edit::FILES.map(|path| (path, template.text(path).unwrap()));
    texts[0].1 = "fn run(input) {\n    throw \"no\";\n}\n".into();
    let saved =
        world.registry().save(&Edit { subject: Subject::New, opened: None, texts: texts.into() }).unwrap();
    assert_eq!((saved.state, saved.findings[0].line), (State::Blocked, Some(2)));
    world.assert_tidy();
}

#[test]
fn a_secret_stays_out_of_git_even_past_a_limit() {
    let world = World::new();
    world.draft("folder", "Clean.");
    world.write("skills-candidates/loose.md", playbook("loose", "Clean."));
    for id in ["folder", "loose"] {
        let huge = playbook(id, &format!("{} {}", token(), "x".repeat(limits::MAIN_BYTES as usize)));
        assert_eq!(save(&world, candidate(id), &huge).unwrap_err().code, Code::Limit);
        assert_eq!(save(&world, candidate(id), &playbook(id, &token())).unwrap().holds(), ["secret"]);
        assert!(world.read(&format!("skills-candidates/{id}/SKILL.md")).unwrap().contains(&token()));
    }
    world.settle();
    assert_eq!(world.queue(), ["folder", "loose"]);
    assert_eq!(save(&world, candidate("folder"), &playbook("folder", "Gone.")).unwrap().state, State::Ready);
    assert!(!history(&world).contains(&token()));
}
