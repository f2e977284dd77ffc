//! A skill's life, from draft to removal, through the library.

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
