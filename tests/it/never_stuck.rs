//! Ordinary teamwork and ordinary git neither take a skill offline nor leave it with no way forward.

use std::fs;

use soul::registry::Amendment;

use crate::world::World;

#[test]
fn co_signing_in_different_batches() {
    let world = World::team(2);
    ["a", "b", "c"].iter().for_each(|name| world.draft(name, "Hello."));
    world.approve_as("alice", &["a", "b"]).unwrap();
    world.approve_as("bob", &["b", "c"]).unwrap();
    assert_eq!(world.queue(), ["a", "c"]);
    world.approve_as("carol", &["a", "c"]).unwrap();
    assert_eq!(world.registry().verify(None).unwrap().verified, 3);
    world.assert_tidy();
}

#[test]
fn co_signing_in_different_clones() {
    let world = World::team(2);
    world.draft("deploy", "Hello.");
    world.settle();
    let clone = world.cloned("second", &[]);
    clone.registry().trust(world.id(), None).unwrap();
    world.approve("deploy").unwrap();
    clone.approve_as("bob", &["deploy"]).unwrap();
    clone.git(&["pull", "-q", "--no-rebase", "--no-edit"]);
    clone.settle();
    assert_eq!(clone.live("deploy").unwrap(), "Hello.");
    clone.assert_tidy();
}

#[test]
fn a_threshold_going_up_and_down() {
    let world = World::team(1);
    world.publish("deploy", "One.");
    for threshold in [2, 3] {
        world.amend("alice", Amendment::Threshold(threshold)).unwrap();
        assert_eq!(world.live("deploy").unwrap(), "One.");
    }
    world.refine("deploy", "Two.");
    world.amend("alice", Amendment::Threshold(1)).unwrap();
    assert_eq!(world.live("deploy").unwrap(), "One.");
    world.settle();
    assert_eq!(world.live("deploy").unwrap(), "Two.");
    world.assert_tidy();
}

#[test]
fn an_approver_leaving() {
    let world = World::team(1);
    world.draft("deploy", "One.");
    world.approve_as("bob", &["deploy"]).unwrap();
    world.amend("alice", Amendment::Remove { name: "bob".parse().unwrap(), key: None }).unwrap();
    assert_eq!(world.live("deploy").unwrap(), "One.");
    world.refine("deploy", "Two.");
    world.revert("deploy").unwrap();
    assert_eq!(world.live("deploy").unwrap(), "One.");
}

#[test]
fn delete_and_re_create() {
    let world = World::new();
    world.publish("deploy", "One.");
    for (body, watched) in [("One.", true), ("Two.", true), ("Three.", false)] {
        fs::remove_dir_all(world.root.join("skills/deploy")).unwrap();
        if watched {
            world.settle();
            assert_eq!(world.live("deploy"), None);
        }
        world.publish("deploy", body);
        assert_eq!(world.live("deploy").unwrap(), body);
    }
    world.remove_as("alice", "deploy").unwrap();
    world.publish("deploy", "One.");
    assert_eq!(world.live("deploy").unwrap(), "One.");
    world.assert_tidy();
}

#[test]
fn git_commit_all_of_an_edit() {
    let world = World::new();
    world.publish("deploy", "One.");
    for (decide, body) in [(World::reject as fn(&World, &str) -> _, "One."), (World::approve, "Two.")] {
        world.edit("deploy", "Two.");
        world.git(&["commit", "-qam", "edit"]);
        assert_eq!(world.live("deploy").unwrap(), "One.");
        decide(&world, "deploy").unwrap();
        assert_eq!(world.live("deploy").unwrap(), body);
        assert!(world.registry().verify(None).unwrap().ok);
        world.assert_tidy();
    }
}

#[test]
fn approving_again_after_git_revert_or_reset() {
    for undo in [["revert", "--no-edit", "HEAD"], ["reset", "--hard", "HEAD~"]] {
        let world = World::new();
        world.draft("deploy", "One.");
        for (next, body) in [("Two.", "One."), ("Three.", "Two.")] {
            world.approve("deploy").unwrap();
            world.git(&undo);
            world.settle();
            world.approve("deploy").unwrap();
            assert_eq!(world.live("deploy").unwrap(), body);
            world.edit("deploy", next);
        }
        assert!(world.cloned("second", &[]).registry().verify(Some(world.id())).unwrap().ok);
    }
}

#[test]
fn a_rollback_is_signed_over_or_accepted() {
    for accept in [false, true] {
        let world = World::new();
        world.publish("deploy", "One.");
        world.refine("deploy", "Two.");
        world.git(&["reset", "--hard", "HEAD~2"]);
        match accept {
            true => world.registry().reset_pin(&"deploy".parse().unwrap()).unwrap(),
            false => drop(world.revert("deploy").unwrap()),
        }
        world.settle();
        assert_eq!(world.live("deploy").unwrap(), "One.");
        world.refine("deploy", "Three.");
        assert!(world.registry().verify(None).unwrap().ok);
    }
}

#[test]
fn a_clone_with_autocrlf_or_with_no_history() {
    let world = World::team(1);
    world.publish("deploy", "One.");
    world.refine("deploy", "Two.");
    for (name, flag) in [("windows", "--config=core.autocrlf=true"), ("shallow", "--depth=1")] {
        let clone = world.cloned(name, &[flag]);
        assert_eq!(clone.registry().verify(Some(world.id())).unwrap().verified, 1);
        clone.registry().trust(world.id(), None).unwrap();
        assert_eq!(clone.settle(), []);
        assert_eq!(clone.live("deploy").unwrap(), "Two.");
        clone.refine("deploy", "Three.");
        assert_eq!(clone.live("deploy").unwrap(), "Three.");
        clone.assert_tidy();
    }
}

#[test]
fn approving_from_many_threads_at_once() {
    let world = &World::new();
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            scope.spawn(move || world.publish(name, "Hello."));
        }
        scope.spawn(|| world.settle());
    });
    assert_eq!(world.registry().verify(None).unwrap().verified, 6);
    world.assert_tidy();
}

#[test]
fn signing_over_a_rolled_back_batch_does_not_undo_an_accepted_rollback() {
    let world = World::new();
    ["wanted", "unwanted"].iter().for_each(|name| world.draft(name, "Hello."));
    world.approve_as("alice", &["wanted", "unwanted"]).unwrap();
    world.git(&["revert", "--no-edit", "HEAD"]);
    world.registry().reset_pin(&"unwanted".parse().unwrap()).unwrap();
    world.approve("wanted").unwrap();
    world.settle();
    assert_eq!((world.live("wanted").as_deref(), world.live("unwanted")), (Some("Hello."), None));
    world.approve("unwanted").unwrap();
    assert_eq!(world.live("unwanted").unwrap(), "Hello.");
}

#[test]
fn two_clones_that_promote_one_approval_do_not_conflict() {
    let world = World::new();
    world.draft("deploy", "One.");
    world.commit(&format!("Approve\n\n{}", world.trailers("alice", "deploy")));
    let other = world.cloned("other", &[]);
    other.registry().trust(world.registry().status().unwrap().registry.unwrap(), None).unwrap();

    world.settle();
    other.settle();
    assert_eq!(other.live("deploy").unwrap(), "One.");
    assert_eq!(world.git(&["rev-parse", "HEAD^{tree}"]), other.git(&["rev-parse", "HEAD^{tree}"]));
}

#[test]
fn a_cache_whose_rows_cannot_be_read_is_rebuilt() {
    let world = World::new();
    world.publish("deploy", "One.");
    let path = world.registry().cache_dir().join(format!("served-{}.db", env!("CARGO_PKG_VERSION")));
    let spoilt =
        rusqlite::Connection::open(path).unwrap().execute("UPDATE standings SET standing = x'ff'", []);
    assert_eq!(spoilt.unwrap(), 1);

    assert_eq!(world.live("deploy").unwrap(), "One.");
}
