//! Signatures as trailers: what OpenSSH makes of them, and how they arrive and are cancelled.

use std::fs;

use soul::{
    registry::Amendment,
    skill::{Digest, State},
    trust::{Change, NAMESPACE},
};

use crate::world::{World, first_approval, playbook};

#[test]
fn ssh_keygen_accepts_a_block_from_git_log() {
    let world = World::new();
    world.publish("deploy", "Hello.");
    let text = world.git(&["log", "-1", "--format=%(trailers:key=Soul-Registry,key=Soul-Change)"]) + "\n";
    let value = world.git(&["log", "-1", "--format=%(trailers:key=Soul-Signature,valueonly)"]);
    let (person, signature) = value.split_once(' ').unwrap();
    world.write("signers", format!("alice {}\n", world.key("alice").key()));
    world.write("sig", format!("-----BEGIN SSH SIGNATURE-----\n{signature}\n-----END SSH SIGNATURE-----\n"));
    let accepts = |text: &str| {
        world.write("text", text);
        let mut keygen = world.command("ssh-keygen");
        keygen.args(["-Y", "verify", "-f", "signers", "-I", person, "-n", NAMESPACE, "-s", "sig"]);
        keygen.stdin(fs::File::open(world.root.join("text")).unwrap()).output().unwrap().status.success()
    };
    assert!(accepts(&text));
    assert!(!accepts(&text.replace("deploy", "other")));
}

#[test]
fn rsa_and_ecdsa_keys_approve() {
    let world = World::new();
    for (kind, bits) in [("rsa", "2048"), ("ecdsa", "256"), ("ecdsa", "384"), ("ecdsa", "521")] {
        let name = format!("{kind}-{bits}");
        let mut keygen = world.command("ssh-keygen");
        keygen.args(["-q", "-N", "", "-t", kind, "-b", bits, "-f"]);
        assert!(keygen.arg(world.key("alice").path().with_file_name(&name)).status().unwrap().success());
        world.enrol(&name, &name, false);
        world.draft(&name, "Hello.");
        world.approve_as(&name, &[&name]).unwrap();
        assert_eq!(world.live(&name).unwrap(), "Hello.");
    }
}

#[test]
fn trailers_alone_are_promoted() {
    let world = World::team(2);
    world.draft("deploy", "Hello.");
    for person in ["alice", "bob"] {
        assert_eq!(world.live("deploy"), None);
        world.commit(&format!("looks good\n\n{}", world.trailers(person, "deploy")));
        world.settle();
    }
    assert_eq!(world.live("deploy").unwrap(), "Hello.");
    assert_eq!(world.settle(), []);
    assert!(world.cloned("shallow", &["--depth=1"]).registry().verify(Some(world.id())).unwrap().ok);
    world.assert_tidy();
}

#[test]
fn trailers_promote_the_signed_bytes_and_not_a_later_edit() {
    let world = World::new();
    world.draft("deploy", "Signed.");
    world.commit(&format!("add deploy\n\n{}", world.trailers("alice", "deploy")));
    world.draft("deploy", "Later.");
    world.settle();
    assert_eq!(world.live("deploy").unwrap(), "Signed.");
    assert_eq!(world.read("skills-candidates/deploy/SKILL.md").unwrap(), playbook("deploy", "Later."));
    world.assert_tidy();
}

#[test]
fn trailers_promote_an_edit_made_in_place() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.edit("deploy", "Two.");
    world.commit(&format!("edit deploy\n\n{}", world.trailers("alice", "deploy")));
    world.edit("deploy", "Three.");
    world.settle();
    assert_eq!(world.live("deploy").unwrap(), "Two.");
    assert!(world.read("skills-candidates/deploy-refinement/SKILL.md").unwrap().contains("Three."));
    world.assert_tidy();
}

#[test]
fn rejecting_a_partly_signed_candidate_cancels_its_signatures() {
    let world = World::team(2);
    world.publish("deploy", "Hello.");
    assert_eq!(world.registry().candidate("deploy").unwrap().state, State::Awaiting);
    world.reject("deploy").unwrap();
    world.amend("alice", Amendment::Threshold(1)).unwrap();
    world.draft("deploy", "Hello.");
    world.settle();
    assert_eq!(world.live("deploy"), None);

    world.approve("deploy").unwrap();
    assert!(world.git(&["log", "-1", "--format=%B"]).contains("after=none try=1\n"));
    assert_eq!(world.live("deploy").unwrap(), "Hello.");
}

#[test]
fn a_signed_tree_with_odd_paths_fails_alone() {
    let world = World::new();
    world.publish("deploy", "One.");
    let deep = "d/".repeat(20) + "f";
    for (number, path) in
        ["a\\b", "tab\there", &deep, "node_modules/x", ".candidate.yaml", "skill.md"].iter().enumerate()
    {
        let name = format!("odd-{number}");
        let mut files = [("SKILL.md", playbook(&name, "Odd.")), (path, "x".into())];
        files.sort();
        files.iter().for_each(|(path, text)| world.write(&format!("skills/{name}/{path}"), text));
        let lines: String =
            files.iter().map(|(path, text)| format!("644 {} {path}\n", Digest::of(text))).collect();
        let change = Change { digest: Some(Digest::of(lines)), ..first_approval(&name, "") };
        world.copy_block(world.sign_by_hand("alice", "alice", &change));
        world.point_at(&change);
    }
    world.commit("by hand");
    world.settle();
    assert_eq!(world.settle(), []);
    assert_eq!(world.live("odd-0"), None);

    // A signed path with junk's name is still never written through a link.
    let (inside, outside) = (world.root.join("skills/odd-3/node_modules"), world.home_dir.join("outside"));
    fs::remove_dir_all(&inside).and_then(|()| fs::create_dir(&outside)).unwrap();
    std::os::unix::fs::symlink(&outside, inside).unwrap();
    world.reject("odd-3").unwrap();
    assert!(!outside.join("x").exists());

    world.refine("deploy", "Two.");
    assert_eq!(world.live("deploy").unwrap(), "Two.");
    for number in 0..6 {
        world.remove_as("alice", &format!("odd-{number}")).unwrap();
    }
    let verification = world.registry().verify(None).unwrap();
    assert_eq!((verification.ok, verification.verified), (true, 1));
}
