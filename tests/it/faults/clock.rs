//! The clock is set back, so that commits, records and files lie in the future.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use super::files_below;
use crate::{export_harness::Folder, hub::Hub, run::Run, watcher_harness::Watcher, world::World};

#[test]
fn files_from_the_future_hide_no_edit() {
    let world = World::new();
    world.publish("deploy", "One.");
    let (agent, later) = (Folder::connected(&world), SystemTime::now() + Duration::from_secs(86_400));
    let postdate = || {
        let files = files_below(&world.home_dir);
        files.iter().for_each(|path| fs::File::open(path).unwrap().set_modified(later).unwrap());
    };
    // Each edit keeps the size and the time of the one before.
    for (mine, theirs) in [("Two.", "Six."), ("Ten.", "Own.")] {
        world.edit("deploy", mine);
        agent.save("deploy", theirs);
        postdate();
        world.soul(&["watch", "--once"]).ok();
        assert!([mine, theirs].iter().all(|it| world.added_lines().contains(it)));
        assert_eq!(agent.body("deploy").unwrap(), "One.");
    }
}

#[test]
#[ignore = "needs faketime"]
fn what_comes_later_wins_though_it_is_dated_earlier() {
    let world = World::new();
    let (hub, agent) = (Hub::of(&world), Folder::connected(&world));
    let other = hub.join(&world, "other");
    let at = |years: &str, args: &[&str]| {
        let mut command = world.soul_under(&["faketime", "-m", "--exclude-monotonic", years], args);
        Run::of(command.env("NO_FAKE_STAT", "1")).ok().stdout
    };
    let share = |body: Option<&str>| {
        world.push();
        other.soul(&["pull"]).ok();
        assert_eq!(
            [world.live("deploy"), other.live("deploy"), agent.body("deploy")]
                .map(|it| it.as_deref() == body),
            [true; 3]
        );
    };
    world.draft("deploy", "One.");
    at("2 years", &["approve", "deploy", "--yes"]);
    at("2 years", &["record", "deploy", "success"]);
    share(Some("One."));
    at("now", &["record", "deploy", "success"]);
    assert!(at("now", &["stats", "--json"]).replace(' ', "").contains(r#""runs":2"#));
    assert_eq!(at("now", &["retire", "--json"]).trim(), "[]");

    let mut watcher = Watcher::start(&world, &[]);
    world.edit("deploy", "Two.");
    watcher.expect("draft", "deploy");
    at("1 year ago", &["approve", "deploy", "--yes"]);
    assert_eq!(watcher.expect("live", "deploy")["entry"]["revision"], 2);
    share(Some("Two."));
    at("2 years ago", &["revert", "deploy", "--yes"]);
    share(Some("One."));
    at("3 years ago", &["remove", "deploy", "--yes"]);
    share(None);

    let times = world.git(&["log", "--format=%ct", "-4"]);
    assert!(times.lines().is_sorted(), "{times}");
    let log = world.soul(&["log", "deploy", "--json"]).json();
    let actions: Vec<_> = log.as_array().unwrap().iter().map(|it| it["action"].as_str().unwrap()).collect();
    assert_eq!(actions, ["remove", "revert", "refine", "draft", "promote", "draft"]);
    world.soul(&["verify"]).ok();
}
