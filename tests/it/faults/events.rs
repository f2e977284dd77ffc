//! File events that the kernel drops, or will not give.

use std::{fs, os::unix::fs::MetadataExt};

use rustix::process::Signal;

use crate::{
    export_harness::Folder,
    run::Run,
    watcher_harness::Watcher,
    world::{World, text_below},
};

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs inotify")]
fn nothing_is_missed_when_the_kernels_queue_overflows() {
    let world = World::new();
    world.publish("deploy", "One.");
    let agent = Folder::connected(&world);
    let mut watcher = Watcher::start(&world, &[]);
    world.draft("first", "It comes after the scan at the start.");
    watcher.expect("draft", "first");

    watcher.signal(Signal::STOP);
    let room = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    // These ask for no look. The kernel folds an event into the one before only if they are alike.
    let noise = ["a", "b"].map(|name| fs::File::create(world.root.join(name)).unwrap());
    noise.iter().cycle().take(room).chain(&noise).for_each(|file| file.set_len(1).unwrap());
    world.draft("lint", "Lint it.");
    agent.save("deploy", "Edited.");
    watcher.signal(Signal::CONT);

    watcher.expect("draft", "lint");
    watcher.expect("captured", "deploy");
    assert_eq!(agent.body("deploy").unwrap(), "One.");
    // The new folder's own event was dropped, and yet it is watched.
    let inode = fs::metadata(world.root.join("skills-candidates/lint")).unwrap().ino();
    assert!(
        text_below(format!("/proc/{}/fdinfo", watcher.pid()).as_ref()).contains(&format!(" ino:{inode:x} "))
    );
}

#[test]
#[ignore = "needs a user namespace"]
fn with_too_few_watches_it_says_which_limit_to_raise_and_polls() {
    // This limit belongs to the new namespace alone.
    let limited = r#"echo 40 >/proc/sys/user/max_inotify_watches && exec "$@""#;
    let wrapper = ["unshare", "--map-root-user", "sh", "-c", limited, "sh"];
    for is_short_at_first in [true, false] {
        let world = World::new();
        let grow = || {
            (0..50).for_each(|it| world.write(&format!("skills-candidates/wide/{it}/notes.txt"), "Notes."));
            world.draft("wide", "Many folders.");
        };
        is_short_at_first.then(grow);
        let mut watcher = Watcher::spawn(&mut world.soul_under(&wrapper, &["watch", "--json"]));
        (!is_short_at_first).then(grow);

        assert!(watcher.expect("polling", None)["hint"].as_str().unwrap().contains("max_user_watches"));
        watcher.expect("draft", "wide");
        world.write("skills-candidates/wide/49/notes.txt", "Past the limit.");
        while !world.added_lines().contains("Past the limit.") {
            watcher.expect("draft", "wide");
        }
        let doctor = Run::of(&mut world.soul_under(&wrapper, &["doctor"])).ok();
        assert!(doctor.stdout.contains("of the 40 watches allowed"), "{doctor:?}");
    }
}
