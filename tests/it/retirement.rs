//! Retiring skills on their record, restoring them, and auto mode.

use std::iter::repeat_n;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use soul::{
    Shelf,
    outcomes::{
        Outcome::{self, Failure, Success, Use},
        Outcomes, Record,
    },
    registry::{Entry, Retirement},
    skill::Digest,
    upkeep::{self, Planner},
};

use crate::{watcher_harness::Watcher, world::World};

fn entry(world: &World, name: &str) -> Entry {
    let entries = world.registry().catalog().unwrap().entries().unwrap();
    entries.into_iter().find(|entry| entry.name.as_str() == name).unwrap()
}

fn outcomes([successes, failures, uses]: [usize; 3]) -> impl Iterator<Item = Outcome> {
    repeat_n(Success, successes).chain(repeat_n(Failure, failures)).chain(repeat_n(Use, uses))
}

fn run(world: &World, name: &str, successes: usize, failures: usize) {
    let entry = entry(world, name);
    let all = outcomes([successes, failures, 0]).map(|outcome| (&entry, outcome, Timestamp::now()));
    Outcomes::new(&world.home).record_all(all).unwrap();
}

fn runs(world: &World, name: &str) -> u64 {
    Outcomes::new(&world.home).records(&[entry(world, name)]).unwrap()[0].runs
}

fn configure(world: &World, retirement: &str) {
    world.write(".soul/config.yaml", format!("retirement: {retirement}\n"));
    world.commit("Configure retirement");
}

/// A registry with no grace, in which `deploy` has failed eight runs of ten.
fn failing() -> World {
    let world = World::new();
    configure(&world, "{grace_days: 0}");
    world.publish("deploy", "Ship it.");
    run(&world, "deploy", 2, 8);
    world
}

fn retired() -> World {
    let world = failing();
    world.soul(&["retire", "--yes"]).ok();
    world
}

/// Name, age in days, successes, failures and loads, and how many days ago those were.
type Case = (&'static str, i64, [usize; 3], i64);

/// The plan, what auto mode applies of it, and the dormant skills.
fn judge(settings: Retirement, cases: &[Case]) -> [String; 3] {
    let world = World::new();
    world.publish("model", "Stand in.");
    let (model, now) = (entry(&world, "model"), Timestamp::now());
    let ago = |days| now - SignedDuration::from_hours(24 * days);
    let skill = |&(name, age, counts, when): &Case| {
        let mut record = Record::default();
        outcomes(counts).for_each(|outcome| record.add(outcome, ago(when)));
        (Entry { name: name.parse().unwrap(), since: Some(ago(age)), ..model.clone() }, record)
    };
    let live: Vec<_> = cases.iter().map(skill).collect();
    let planner = Planner { settings: Retirement { auto: true, ..settings }, now };
    let plan = planner.plan(&live);
    let [planned, unattended] = [plan.retire, planner.unattended(&live)]
        .map(|all| all.iter().map(|it| format!("{} {}", it.entry.name, it.reason)).collect::<Vec<_>>());
    [planned, unattended, plan.dormant.iter().map(|it| it.name.to_string()).collect()].map(|it| it.join(", "))
}

#[test]
fn each_reason_and_protection_holds_at_its_edge() {
    let [plan, unattended, dormant] = judge(
        Retirement::default(),
        &[
            ("bad", 7, [0, 10, 0], 0),
            ("young", 6, [0, 50, 0], 0),
            ("from-the-future", -9, [0, 50, 0], 0),
            ("unlucky", 30, [4, 6, 0], 0),
            ("unlucky-and-old", 300, [3, 7, 0], 100),
            ("even", 30, [5, 5, 0], 0),
            ("few-runs", 30, [0, 9, 40], 0),
            ("forgotten", 300, [0, 0, 10], 90),
            ("remembered", 300, [0, 0, 10], 89),
            ("rare", 300, [4, 0, 5], 200),
            ("unused", 7, [0, 0, 0], 0),
            ("new", 1, [0, 0, 0], 0),
        ],
    );
    assert_eq!(plan, "bad failing, unlucky-and-old failing, unlucky failing, forgotten faded");
    assert_eq!(unattended, "bad failing, unlucky-and-old faded, forgotten faded");
    assert_eq!(dormant, "rare, unused");
}

#[test]
fn capacity_takes_the_weakest_and_never_the_protected() {
    let cases = [
        ("good", 99, [8, 2, 0], 0),
        ("loaded", 99, [0, 0, 10], 0),
        ("once-good", 99, [10, 0, 0], 40),
        ("fair", 99, [7, 3, 0], 0),
        ("weak", 99, [5, 5, 0], 0),
        ("bad", 99, [0, 10, 0], 0),
        ("unused", 99, [0, 0, 0], 0),
        ("young", 1, [5, 5, 0], 0),
    ];
    let with_cap = |cap| judge(Retirement { cap, ..Retirement::default() }, &cases);
    assert_eq!(with_cap(7)[0], "bad failing");
    assert_eq!(with_cap(6)[0], "bad failing, weak capacity");
    let [plan, unattended, _] = with_cap(1);
    assert_eq!(plan, "bad failing, weak capacity, fair capacity, once-good capacity");
    assert_eq!(unattended, "bad failing, weak capacity, fair capacity");
}

#[test]
fn the_plan_changes_nothing_until_it_is_confirmed() {
    let world = failing();
    world.publish("idle", "Wait.");
    let head = world.git(&["rev-parse", "HEAD"]);

    let shown = world.soul(&["retire"]).ok();
    assert!(shown.stdout.starts_with("deploy  failing  2 of 10 runs succeeded"), "{shown:?}");
    assert!(shown.stdout.contains("dormant") && shown.stdout.contains("  idle\n"), "{shown:?}");
    assert!(shown.stderr.contains("soul retire --yes`"));
    assert!(world.soul(&["status"]).ok().stdout.contains("1 skill could be retired"));
    let plan = world.soul(&["retire", "--json"]).ok().json();
    let fields = ["name", "reason", "runs", "successes"].map(|field| &plan[0][field]);
    assert_eq!(json!(fields), json!(["deploy", "failing", 10, 2]));
    assert_eq!(world.git(&["rev-parse", "HEAD"]), head);

    assert_eq!(world.soul(&["retire", "--yes", "--json"]).ok().json(), plan);
    assert!(world.git(&["log", "-1", "--format=%B"]).contains("Soul-Action: retire deploy"));
    assert_eq!(world.soul(&["retire", "--json"]).ok().json(), json!([]));
    assert!(!world.soul(&["status"]).ok().stdout.contains("could be retired"));
    world.assert_tidy();
}

#[test]
fn a_retired_skill_is_listed_and_refused_until_it_is_restored() {
    let world = retired();
    let active = world.soul(&["active"]).ok().stdout;
    let line = active.lines().find(|line| line.starts_with("deploy")).unwrap();
    assert!(line.contains("retired") && line.contains("failing: 2 of 10 runs succeeded"), "{line}");
    for command in ["view", "enable"] {
        assert!(world.soul(&[command, "deploy"]).exits(1).stderr.contains("soul restore deploy`"));
    }

    assert_eq!(world.soul(&["restore", "deploy", "deploy"]).ok().stdout, "restored deploy\n");
    assert!(world.git(&["log", "-1", "--format=%B"]).contains("Soul-Action: restore deploy"));
    assert_eq!((world.live("deploy").unwrap(), runs(&world, "deploy")), ("Ship it.".into(), 0));

    run(&world, "deploy", 0, 1);
    world.soul(&["restore", "deploy"]).ok();
    assert_eq!(runs(&world, "deploy"), 1, "restoring a live skill must not wipe its record");
    assert!(world.soul(&["restore", "deplyo"]).exits(1).stderr.contains("deploy"));
    world.soul(&["verify"]).ok();
    world.assert_tidy();
}

#[test]
fn a_script_that_keeps_failing_is_retired_and_refuses_to_run() {
    let world = World::new();
    configure(&world, "{grace_days: 0, min_runs: 2}");
    world.draft("double", "Run it.");
    world.write("skills-candidates/double/skill.rhai", "fn run(input) { parse_int(input) * 2 }");
    world.write("skills-candidates/double/test.rhai", r#"fn test() { run("2") == 4 }"#);
    world.approve("double").unwrap();
    for input in ["one", "two"] {
        world.soul(&["run", "double", input]).exits(1);
    }
    assert!(world.soul(&["retire", "--yes"]).ok().stdout.contains("0 of 2 runs succeeded"));
    assert!(world.soul(&["run", "double", "3"]).exits(1).stderr.contains("soul restore double`"));
    world.soul(&["restore", "double"]).ok();
    assert_eq!((world.soul(&["run", "double", "3"]).ok().stdout.trim(), runs(&world, "double")), ("6", 1));
}

#[test]
fn other_tiers_are_not_planned_but_can_be_restored() {
    let project = World::new();
    let mut user = project.neighbour("first");
    user.root = project.home.user_registry().unwrap();
    std::fs::create_dir_all(&user.root).unwrap();
    user.init();
    user.publish("deploy", "Ship it.");
    [&project, &user].into_iter().for_each(|world| configure(world, "{grace_days: 0}"));
    let everyone = Shelf::new(Some(&project.registry()), &project.home).unwrap().entries().unwrap();
    let failures = everyone.iter().flat_map(|entry| repeat_n((entry, Failure, Timestamp::now()), 10));
    Outcomes::new(&project.home).record_all(failures).unwrap();

    assert_eq!(project.soul(&["retire", "--yes", "--json"]).ok().json(), json!([]));
    assert_eq!(project.soul(&["-g", "retire", "--yes", "--json"]).ok().json().as_array().unwrap().len(), 1);
    project.soul(&["view", "deploy"]).exits(1);
    project.soul(&["restore", "deploy"]).ok();
    project.soul(&["view", "deploy"]).ok();
}

#[test]
fn every_way_back_has_a_clean_record() {
    let world = retired();
    world.refine("deploy", "Test, then ship.");
    assert_eq!((world.live("deploy").unwrap(), runs(&world, "deploy")), ("Test, then ship.".into(), 0));

    let world = retired();
    world.soul(&["disable", "deploy"]).ok();
    assert!(world.soul(&["restore", "deploy"]).exits(1).stderr.contains("soul enable deploy`"));
    world.soul(&["enable", "deploy"]).ok();
    assert_eq!((world.live("deploy").unwrap(), runs(&world, "deploy")), ("Ship it.".into(), 0));
}

#[test]
fn a_plan_applies_only_to_what_it_judged() {
    let changes: [fn(&World); 3] = [
        |world| world.refine("deploy", "Test, then ship."),
        |world| drop(world.soul(&["disable", "deploy"]).ok()),
        |world| {
            world.soul(&["retire", "--yes"]).ok();
            world.soul(&["restore", "deploy"]).ok();
        },
    ];
    for change in changes {
        let world = failing();
        let plan = upkeep::plan(&world.registry(), Timestamp::now()).unwrap();
        change(&world);
        assert_eq!((plan.retire.len(), upkeep::apply(&world.registry(), &plan.retire).unwrap()), (1, vec![]));
    }
}

#[test]
fn a_broken_config_is_named_and_retires_nothing() {
    let world = failing();
    assert_eq!(World::new().registry().config().unwrap().retirement, Retirement::default());
    run(&world, "deploy", 0, 30);
    for (setting, named) in [
        ("min_runs: 0", "`retirement.min_runs` must be a whole number, 1 or more"),
        ("cap: -1", "`retirement.cap`"),
        ("fade_days: soon", "`retirement.fade_days`"),
        ("min_run: 99", "`retirement.min_run` is not a setting"),
    ] {
        configure(&world, &format!("{{auto: true, grace_days: 0, {setting}}}"));
        assert!(world.soul(&["retire", "--yes"]).exits(2).stderr.contains(named), "{setting}");
        world.soul(&["watch", "--once"]);
        assert!(world.live("deploy").is_some());
    }
    configure(&world, "");
    assert_eq!(world.registry().config().unwrap().retirement, Retirement::default());
}

#[test]
fn a_spoilt_time_leaves_the_skill_live() {
    let world = failing();
    let path = format!(".soul/current/{}/deploy", &Digest::of("deploy").to_string()[..2]);
    let rest = world.read(&path).unwrap().split("since:").next().unwrap().to_owned();
    for since in ["", "since: yesterday", "since: 12", "since: {1: [2]}"] {
        world.write(&path, format!("{rest}{since}\n"));
        world.commit("Spoil the time");
        assert_eq!((world.live("deploy").is_some(), entry(&world, "deploy").since), (true, None), "{since}");
    }
}

#[test]
fn auto_mode_needs_leave_to_commit() {
    let world = failing();
    run(&world, "deploy", 0, 30);
    let pass = || {
        world.soul(&["watch", "--once"]).ok();
        world.live("deploy").is_none()
    };
    assert!(!pass());
    configure(&world, "{auto: true, grace_days: 0}\ndrafts: journal");
    assert!(!pass());
    configure(&world, "{auto: true, grace_days: 0}");
    world.git(&["switch", "-qc", "side"]);
    assert!(!pass());
    assert_eq!(world.read(".soul/inactive/deploy.yaml"), None);
    world.git(&["switch", "-q", "-"]);
    assert!(pass());
}

#[test]
fn the_watcher_retires_three_at_its_start_and_then_rests() {
    let world = World::new();
    configure(&world, "{auto: true, grace_days: 0}");
    for name in ["a", "b", "c", "d"] {
        world.publish(name, "Fail.");
        run(&world, name, 0, 10);
    }
    let mut watcher = Watcher::start(&world, &[]);
    for name in ["a", "b", "c"] {
        watcher.expect("retire", name);
        watcher.expect("offline", name);
    }
    run(&world, "d", 0, 1);
    watcher.catch_up(&world);
    assert!(world.live("d").is_some());
}

#[test]
fn the_watcher_acts_once_new_outcomes_pass_the_bound() {
    let world = failing();
    configure(&world, "{auto: true, grace_days: 0}");
    let mut watcher = Watcher::start(&world, &[]);
    watcher.catch_up(&world);
    assert!(world.live("deploy").is_some());
    run(&world, "deploy", 0, 5);
    watcher.expect("retire", "deploy");
    assert!(world.reason("deploy").starts_with("failing: 2 of 15 runs"));
}
