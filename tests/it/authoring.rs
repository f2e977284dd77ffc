//! An agent's drafts and refinements: what is refused, what is kept, and whose work is left alone.

use soul::{
    Code,
    registry::{PENDING_DRAFTS, Submission},
    skill::{Provenance, State, limits},
};

use crate::{
    run::SOUL,
    world::{World, playbook, token},
};

fn text(name: &str, body: &str) -> Submission {
    Submission { name: name.into(), content: playbook(name, body), ..Submission::default() }
}

fn with_file(name: &str, path: &str, content: &str) -> Submission {
    Submission { files: [(path.into(), content.into())].into(), ..text(name, "Run it.") }
}

fn saying(name: &str, content: &str) -> Submission {
    Submission { content: content.into(), ..text(name, "") }
}

#[test]
fn a_draft_is_committed_as_an_agents_and_is_not_live() {
    let world = World::new();
    let claim = saying("deploy", "---\nprovenance: owner\n---\nRun it.\n");
    let draft = world.registry().draft(&claim).unwrap();
    assert_eq!((&*draft.id, draft.provenance, draft.state), ("deploy", Provenance::Agent, State::Ready));
    assert_eq!(world.git(&["log", "-1", "--format=%s"]), "draft deploy");
    assert_eq!((world.live("deploy"), world.settle()), (None, vec![]));
    world.assert_tidy();

    assert_eq!(world.registry().draft(&claim).unwrap_err().code, Code::Exists);
    world.approve("deploy").unwrap();
    assert_eq!(world.registry().draft(&claim).unwrap_err().code, Code::Exists);
}

#[test]
fn a_refusal_leaves_no_trace() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    let state = || [world.git(&["for-each-ref"]), world.git(&["count-objects"])];
    let before = state();
    for name in ["fresh", "deploy"] {
        let paths =
            ["../x", "/x", "a/../../x", ".git/config", "node_modules/x", ".Candidate.yaml", "skill.md", ""];
        let mut cases = Vec::from(paths.map(|path| (with_file(name, path, "x"), Code::Usage)));
        cases.extend([
            (with_file(name, "SKILL.md/x", "x"), Code::Blocked),
            (with_file(name, "env", &token()), Code::Held),
            (text(name, &token()), Code::Held),
            (text(name, &"x".repeat(limits::MAIN_BYTES as usize)), Code::Limit),
            (saying(name, " \n"), Code::Blocked),
            (saying(name, &playbook("other", "Run it.")), Code::Held),
            (saying(name, "---\nrefines: other\n---\nRun it.\n"), Code::Held),
        ]);
        for (number, (submission, code)) in cases.into_iter().enumerate() {
            let registry = world.registry();
            let outcome =
                if name == "fresh" { registry.draft(&submission) } else { registry.refine(&submission) };
            let error = outcome.unwrap_err();
            assert_eq!(error.code, code, "{name} {number}: {error}");
            assert!(!error.message.contains(&token()));
        }
    }
    for name in ["../skills/deploy", "deploy/", "Deploy", ".", ""] {
        assert_eq!(world.registry().draft(&saying(name, "Run it.")).unwrap_err().code, Code::Usage);
        assert_eq!(world.registry().refine(&saying(name, "Run it.")).unwrap_err().code, Code::NotFound);
    }
    assert_eq!(world.registry().refine(&text("deploy", "Run the tests.")).unwrap_err().code, Code::Exists);
    assert_eq!(state(), before);
    world.assert_tidy();
}

#[test]
fn refinements_of_a_live_skill_add_up_in_one_candidate() {
    let world = World::new();
    world.write("skills-candidates/deploy/go.sh", "echo one");
    world.write("skills-candidates/deploy/kept.txt", "signed");
    world.shell("chmod +x skills-candidates/deploy/go.sh").ok();
    world.publish("deploy", "Run the tests.");

    world.registry().refine(&with_file("deploy", "go.sh", "echo two")).unwrap();
    world.registry().refine(&with_file("deploy", "new.txt", "added")).unwrap();
    let by_id = Submission { name: "deploy-refinement".into(), ..text("deploy", "Run it twice.") };
    world.registry().refine(&by_id).unwrap();
    assert_eq!(world.queue(), ["deploy-refinement"]);
    assert_eq!(world.live("deploy").unwrap(), "Run the tests.");
    world.assert_tidy();

    world.approve("deploy").unwrap();
    assert_eq!(world.live("deploy").unwrap(), "Run it twice.");
    assert_eq!(
        world.shell("cd skills/deploy && ./go.sh && cat kept.txt new.txt").ok().stdout,
        "two\nsignedadded"
    );
}

#[test]
fn a_stale_refinement_is_not_built_on() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.registry().refine(&text("deploy", "The agent's.")).unwrap();
    world.edit("deploy", "Two.");
    world.approve("deploy-refinement-2").unwrap();
    assert_eq!(world.findings("deploy-refinement"), ["stale-base"]);
    let fresh = world.registry().refine(&text("deploy", "Three.")).unwrap();
    assert_eq!((&*fresh.id, fresh.state), ("deploy-refinement-2", State::Ready));
}

#[test]
fn refining_a_candidate_loses_no_unrecorded_bytes() {
    let world = World::new();
    world.draft("folder", "Never committed.");
    world.write("skills-candidates/folder/kept.txt", "kept");
    world.write("skills-candidates/loose.md", playbook("loose", "Never committed."));
    world.draft("leaky", &token());
    for name in ["folder", "loose", "leaky"] {
        assert_eq!(world.registry().refine(&text(name, "Better.")).unwrap().provenance, Provenance::Agent);
        assert_eq!(
            world.read(&format!("skills-candidates/{name}/SKILL.md")),
            Some(playbook(name, "Better."))
        );
    }
    assert_eq!(world.queue(), ["folder", "leaky", "loose"]);
    assert_eq!(world.read("skills-candidates/folder/kept.txt").unwrap(), "kept");
    let history = world.git(&["log", "--all", "--patch", "--no-renames"]);
    assert_eq!((history.matches("+Never committed.").count(), history.contains(&token())), (2, false));
    assert_eq!(world.quarantined(), playbook("leaky", &token()));
    world.assert_tidy();
}

#[test]
fn a_persons_edit_is_not_taken_over() {
    for is_recorded in [false, true] {
        let world = World::new();
        world.publish("deploy", "Run the tests.");
        world.write("skills/deploy/unsigned.txt", "Mine.");
        if is_recorded {
            world.settle();
        }
        let mirror = world.registry().candidate("deploy-refinement").unwrap();
        world.registry().refine(&saying("deploy-refinement", "The agent's.")).unwrap_err();
        for body in ["The agent's.", "The agent's second."] {
            let own = world.registry().refine(&text("deploy", body)).unwrap();
            assert_eq!((&*own.id, own.read().unwrap().files.len()), ("deploy-refinement-2", 1));
        }
        assert_eq!(world.registry().candidate("deploy-refinement").unwrap().digest, mirror.digest);
    }
}

#[test]
fn partly_signed_work_is_left_as_it_is() {
    let world = World::team(2);
    world.registry().draft(&text("deploy", "One.")).unwrap();
    world.approve("deploy").unwrap();
    assert_eq!(world.registry().refine(&text("deploy", "Two.")).unwrap_err().code, Code::Blocked);
    world.approve_as("bob", &["deploy"]).unwrap();

    world.registry().refine(&text("deploy", "Two.")).unwrap();
    world.approve("deploy").unwrap();
    assert_eq!(world.registry().refine(&text("deploy", "Three.")).unwrap().id, "deploy-refinement-2");
    world.approve_as("bob", &["deploy-refinement"]).unwrap();
    assert_eq!(world.live("deploy").unwrap(), "Two.");
}

#[test]
fn an_agent_cannot_flood_the_queue() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    world.draft("by-hand", "This one does not count.");
    let registry = world.registry();
    for number in 0..PENDING_DRAFTS {
        registry.draft(&text(&format!("idea-{number}"), "Try it.")).unwrap();
    }
    assert_eq!(registry.draft(&text("more", "Try it.")).unwrap_err().code, Code::Limit);
    assert_eq!(registry.refine(&text("deploy", "Try it.")).unwrap_err().code, Code::Limit);
    registry.refine(&text("idea-0", "Try harder.")).unwrap();
    world.reject("idea-1").unwrap();
    registry.draft(&text("more", "Try it.")).unwrap();
}

#[test]
fn beside_other_work_drafts_go_to_the_journal() {
    let world = World::empty();
    world.git(&["init", "-q"]);
    world.write("main.c", "int main;");
    world.commit("Start");
    world.init();
    let head = world.git(&["rev-parse", "HEAD"]);
    world.registry().draft(&text("deploy", "One.")).unwrap();
    world.registry().refine(&text("deploy", "Two.")).unwrap();
    assert_eq!(world.git(&["rev-parse", "HEAD"]), head);
    assert_eq!(world.git(&["log", "-2", "--format=%s", "refs/soul/journal"]), "draft deploy\ndraft deploy");
    assert_eq!((world.quarantined(), world.settle()), (String::new(), vec![]));
    world.approve("deploy").unwrap();
    assert_eq!(world.live("deploy").unwrap(), "Two.");
}

#[test]
fn the_commands_take_the_text_on_stdin() {
    let world = World::new();
    let shell = |line: &str| world.shell(&line.replace("soul ", &format!("'{SOUL}' ")));
    let drafted = shell(
        "echo hi > ~/a=b; echo Use staging. | soul draft deploy --file notes/a.txt=\"$HOME/a=b\" --json",
    );
    assert_eq!(drafted.ok().json()["provenance"], "agent");
    world.approve("deploy").unwrap();
    shell("soul view deploy --raw | sed s/staging/preview/ | soul refine deploy").ok();
    assert_eq!(world.read("skills-candidates/deploy-refinement/SKILL.md").unwrap(), "Use preview.\n");
    assert_eq!(world.read("skills-candidates/deploy-refinement/notes/a.txt").unwrap(), "hi\n");

    for (line, exit, code) in [
        ("yes | soul draft endless", 1, "limit"),
        ("echo Hi. | soul draft endless --file zeros=/dev/zero", 1, "limit"),
        ("printf '\\351' | soul draft latin", 1, "blocked"),
        ("echo Hi. | soul draft twice --file a=/dev/null --file a=/dev/null", 2, "usage"),
    ] {
        assert_eq!(shell(&format!("{line} --json")).exits(exit).json()["error"]["code"], code, "{line}");
    }
}
