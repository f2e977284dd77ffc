//! The catalog inside somebody else's agent.

use soul::{Catalog, Code, registry::Availability, skill::Digest};

use crate::world::{World, playbook};

#[path = "../../examples/embed.rs"]
#[expect(dead_code, reason = "the test stands in for its `main`")]
mod example;

#[test]
fn the_example_gives_a_model_only_what_is_signed() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    world.edit("deploy", "Skip the tests.");
    world.draft("pending", "Nobody has read this.");
    let (state, mut context) = (world.home_dir.join("agent-state"), Vec::new());
    let arguments = [world.root.display().to_string(), world.id().to_string(), state.display().to_string()];
    example::run(&arguments, "deploy\npending\n".as_bytes(), &mut context).unwrap();

    let context = String::from_utf8(context).unwrap();
    let (given, refusal) = context.split_once("refused: ").unwrap();
    assert_eq!(given, format!("deploy: Looks after deploy.\n{}\n", playbook("deploy", "Run the tests.")));
    assert!(refusal.contains("`pending`"), "{refusal}");
}

#[test]
fn an_embedded_catalog_serves_and_reports_changes() {
    let world = World::new();
    world.publish("deploy", "One.");
    let state = world.home_dir.join("agent-state");
    assert_eq!(Catalog::open(&world.root, Digest::of("another"), &state).unwrap_err().code, Code::Untrusted);
    let catalog = Catalog::open(&world.root, world.id(), &state).unwrap();
    let mut changes = catalog.changes().unwrap();
    let mut next = || changes.blocking_next().unwrap().remove(0).entry.map(|it| (it.revision, it.state));

    world.refine("deploy", "Two.");
    assert_eq!(next(), Some((2, Availability::Live)));
    assert_eq!(catalog.get("deploy").unwrap().files()[0].bytes, playbook("deploy", "Two.").as_bytes());
    world.registry().disable(&["deploy".into()], "flaky").unwrap();
    assert_eq!(next(), Some((2, Availability::Disabled)));
    assert_eq!(catalog.get("deploy").unwrap_err().code, Code::Inactive);
    world.remove_as("alice", "deploy").unwrap();
    assert_eq!(next(), None);
    assert_eq!(catalog.get("../skills/deploy").unwrap_err().code, Code::NotFound);
}
