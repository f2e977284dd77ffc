//! Tab in a real bash, and what it is offered.

use std::{collections::BTreeMap, env, fs, path::Path, time::SystemTime};

use crate::{
    cli_terminal::Terminal,
    run::{Run, SOUL},
    world::World,
};

/// What is offered for the last word of `line`, typed in the home folder or else in the registry.
fn offered(world: &World, line: &str) -> Vec<String> {
    let mut soul = world.soul_command(&["--", "soul"]);
    if line.starts_with("-C") {
        soul.current_dir(&world.home_dir);
    }
    let run = Run::of(soul.args(line.split(' ')).env("SOUL_COMPLETE", "fish")).ok();
    assert_eq!(run.stderr, "");
    run.stdout.lines().map(|it| it.split('\t').next().unwrap().into()).collect()
}

/// When everything at or below `path` last changed.
fn stamps(path: &Path) -> BTreeMap<String, SystemTime> {
    let below = fs::read_dir(path).into_iter().flatten().flat_map(|entry| stamps(&entry.unwrap().path()));
    below.chain([(path.display().to_string(), path.metadata().unwrap().modified().unwrap())]).collect()
}

#[test]
fn each_argument_is_offered_its_own_kind_of_name_and_nothing_is_written() {
    let world = World::team(1);
    for name in ["my-live", "my-paused", "my-local"] {
        world.publish(name, "Do it.");
    }
    world.soul(&["disable", "my-paused"]).ok();
    world.soul(&["disable", "my-local", "--local"]).ok();
    world.soul(&["propose", "my-idea"]).ok();
    world.soul(&["new", "my-script", "--script"]).ok();
    world.write("skills-candidates/my-loose.md", "Do it.");
    world.write("skills-candidates/my-$(reboot)/SKILL.md", "Do it.");
    world.write("skills/my-stray/SKILL.md", "Do it.");
    world.commit("Add by hand");
    fs::remove_dir_all(&world.home.cache).unwrap();
    let before = stamps(&world.home_dir);

    for (lines, names) in [
        (
            "view my,run my,record my,stats my,disable my,connect claude --skill my,-C ~/registry view my",
            "my-live",
        ),
        ("enable ,restore ", "my-local my-paused"),
        ("log ,revert ,remove ,update ,trust --reset ,pull --theirs ", "my-live my-local my-paused"),
        ("approve ,approve x ,reject ,sign ,diff ,try ,submit ,rebase ,promote ", "my-loose my-script"),
        ("test my,refine my", "my-live my-loose my-script"),
        ("show my", "my-idea my-live my-local my-loose my-paused my-script"),
        ("scope ,build ,close ", "my-idea"),
        ("approvers remove ", "alice bob carol"),
        ("connect cl,disconnect cl", "claude cline"),
        ("grant fi,run fi", "files.inspect"),
        ("view dra", "drafting-skills"),
        ("appr", "approve approvers"),
        ("watch --det", "--detach"),
    ] {
        lines.split(',').for_each(|line| assert_eq!(offered(&world, line).join(" "), names, "{line}"));
    }
    assert_eq!(stamps(&world.home_dir), before);
}

#[test]
fn lost_pins_are_not_started_afresh() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    let pins = world.registry().state_dir().join(format!("pins-{}.db", world.id()));
    fs::write(&pins, "").unwrap();
    assert_eq!(offered(&world, "view dep"), ["deploy"]);
    assert_eq!(fs::read(pins).unwrap(), b"");
}

#[test]
fn with_no_registry_the_built_in_skills_are_still_offered() {
    let world = World::empty();
    assert_eq!(offered(&world, "view dra"), ["drafting-skills"]);
    assert!(offered(&world, "approve d").is_empty());
    assert!(!world.home.config.exists());
}

#[test]
fn bash_completes_a_command_and_a_name() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    let mut bash = world.command("bash");
    let path = format!("{}:{}", Path::new(SOUL).parent().unwrap().display(), env::var("PATH").unwrap());
    bash.arg("--norc").env("PATH", path).env("PS1", "ready> ");
    let mut bash = Terminal::start(bash);
    bash.answers("ready> ", "eval \"$(soul completions bash)\"");
    bash.answers("ready> ", "soul vie\tdep\t");
    bash.sees("Run the tests.");
}
