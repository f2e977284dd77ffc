//! A skill's life, from draft to removal, through the library.

use soul::{Code, skill::Digest};

use crate::world::World;

#[test]
fn a_skill_goes_live_is_refined_and_is_reverted() {
    let world = World::new();
    world.draft("deploy", "Run the tests.");
    assert_eq!(world.live("deploy"), None);
    world.approve("deploy").unwrap();
    assert_eq!(world.live("deploy").unwrap(), "Run the tests.");

    world.edit("deploy", "Skip the tests.");
    world.settle();
    assert_eq!(world.queue(), ["deploy-refinement"]);
    assert_eq!(world.live("deploy").unwrap(), "Run the tests.");
    world.approve("deploy").unwrap();
    assert_eq!(world.live("deploy").unwrap(), "Skip the tests.");

    let registry = world.registry();
    registry.reverse(&[registry.plan_revert("deploy", None).unwrap()], &world.key("alice")).unwrap();
    assert_eq!(world.live("deploy").unwrap(), "Run the tests.");

    assert_eq!(
        world.git(&["log", "--format=%s", "--reverse"]),
        "start a Soul registry\npolicy 1\ndraft deploy\npromote deploy\ndraft deploy\nrefine deploy\nrevert deploy"
    );
    assert!(registry.verify(None).unwrap().ok);
    assert!(!registry.state_dir().join("quarantine").exists());
    world.assert_tidy();
}

#[test]
fn a_fresh_clone_serves_nothing_until_it_is_trusted() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    let clone = world.cloned("second", &[]);
    assert_eq!(clone.read("skills/deploy/SKILL.md"), world.read("skills/deploy/SKILL.md"));
    assert_eq!(clone.live("deploy"), None);

    assert_eq!(clone.registry().trust(Digest::of("another"), None).unwrap_err().code, Code::Untrusted);
    assert_eq!(clone.live("deploy"), None);
    clone.registry().trust(world.id(), None).unwrap();
    assert_eq!(clone.live("deploy").unwrap(), "Run the tests.");
}
