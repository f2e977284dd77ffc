//! Changing who may sign.

use soul::{
    Code,
    registry::{Amendment, Strike},
};

use crate::world::World;

fn leave(name: &str) -> Amendment {
    Amendment::Remove { name: name.parse().unwrap(), key: None }
}

#[test]
fn an_old_policy_cannot_be_replayed() {
    let world = World::team(1);
    world.amend("alice", leave("bob")).unwrap();
    world.write(".soul/policy/5.yaml", world.read(".soul/policy/2.yaml").unwrap());
    world.commit("replay");
    world.draft("deploy", "Hello.");
    assert_eq!(world.approve_as("bob", &["deploy"]).unwrap_err().code, Code::NotApprover);
    assert_eq!(world.registry().policy().unwrap().0, 4);
}

#[test]
fn an_unsigned_policy_is_ignored_whatever_it_holds() {
    let world = World::new();
    world.publish("deploy", "Hello.");
    for text in ["people: [".into(), "#".repeat(soul::trust::Policy::MAX_BYTES + 1)] {
        world.write(".soul/policy/2.yaml", text);
        world.commit("not a policy");
        assert_eq!(world.live("deploy").unwrap(), "Hello.");
    }
}

#[test]
fn a_policy_that_is_rolled_back_serves_nothing_until_the_next_signature() {
    let world = World::team(1);
    world.publish("deploy", "Hello.");
    world.amend("alice", leave("bob")).unwrap();
    world.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(world.reason("deploy"), "the branch is behind policy 4, which this machine has seen");
    assert!(!world.cloned("second", &[]).registry().verify(Some(world.id())).unwrap().ok);
    world.draft("lint", "Hello.");
    assert_eq!(world.approve_as("bob", &["lint"]).unwrap_err().code, Code::NotApprover);
    world.approve("lint").unwrap();
    assert_eq!(world.registry().verify(None).unwrap().verified, 2);
}

#[test]
fn an_admin_threshold_of_two_binds_going_up_and_coming_down() {
    let world = World::team(1);
    world.enrol("bob", "bob", true);
    let registry = world.registry();
    for (before, after) in [(1, 2), (2, 1)] {
        world.amend("alice", Amendment::AdminThreshold(after)).unwrap();
        let waiting = registry.pending_policy().unwrap().unwrap();
        assert_eq!(registry.amend_policy(&waiting, &world.key("carol")).unwrap_err().code, Code::NotApprover);
        assert_eq!(registry.policy().unwrap().1.admin_threshold, before);
        registry.amend_policy(&waiting, &world.key("bob")).unwrap();
        assert_eq!(registry.policy().unwrap().1.admin_threshold, after);
    }
    world.assert_tidy();
}

#[test]
fn a_key_is_rotated() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.enrol("alice", "new", false);
    let old = Some(world.key("alice").key().clone());
    world.amend("new", Amendment::Remove { name: "alice".parse().unwrap(), key: old }).unwrap();
    assert_eq!(world.live("deploy").unwrap(), "One.");
    world.edit("deploy", "Two.");
    assert_eq!(world.approve("deploy").unwrap_err().code, Code::NotApprover);
    world.approve_as("new", &["deploy"]).unwrap();
    assert_eq!(world.live("deploy").unwrap(), "Two.");
}

#[test]
fn a_leavers_approvals_are_kept_or_struck() {
    let world = World::team(1);
    ["kept", "struck"].iter().for_each(|name| world.draft(name, "Hello."));
    world.approve_as("bob", &["kept", "struck"]).unwrap();
    let registry = world.registry();
    let plan =
        registry.plan_policy(&leave("bob"), &Strike::Only(["struck".parse().unwrap()].into())).unwrap();
    assert_eq!(plan.dropped, ["struck".parse().unwrap()]);
    registry.amend_policy(&plan, &world.key("alice")).unwrap();
    world.amend("alice", leave("carol")).unwrap();
    assert_eq!((world.live("kept").as_deref(), world.live("struck")), (Some("Hello."), None));

    world.settle();
    world.approve("struck").unwrap();
    assert_eq!(registry.verify(None).unwrap().verified, 2);
    world.assert_tidy();
}
