//! A disk that is full, and folders that cannot be written.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use serde_json::json;

use super::{
    setting,
    stage::{Operation, Stage},
};
use crate::{mcp_client::Client, run::Run, watcher_harness::Watcher, world::World};

const PAGE: u64 = 4096;
/// How the system, SQLite and git say it.
const FULL: &[&str] = &["no space left", "disk is full", "out of diskspace"];

/// A small file system over a world's home folder.
struct SmallDisk(PathBuf);

impl SmallDisk {
    /// Runs `test` in a new process, whose mounts are its own.
    fn with_own_mounts(test: fn()) {
        const INSIDE: &str = "SOUL_TEST_HAS_OWN_MOUNTS";
        if env::var_os(INSIDE).is_some() {
            return test();
        }
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount"]).arg(env::current_exe().unwrap()).env(INSIDE, "1");
        unshare.args(["--ignored", "--nocapture", "--exact", thread::current().name().unwrap()]);
        let run = Run::of(&mut unshare).ok();
        assert!(run.stdout.contains(" 1 passed"), "{run:?}");
        print!("{}", run.stdout);
    }

    fn under(world: &World) -> Self {
        Run::of(Command::new("mount").args(["-t", "tmpfs", "-o", "size=24m", "small"]).arg(&world.home_dir))
            .ok();
        fs::create_dir(&world.root).unwrap();
        Self(world.home_dir.clone())
    }

    fn leave_free(&self, pages: u64) {
        let (filler, stat) = (fs::File::create(self.0.join("filler")), rustix::fs::statvfs(&self.0).unwrap());
        let size = stat.f_bavail * stat.f_frsize - pages * PAGE;
        std::io::Write::write_all(&mut filler.unwrap(), &vec![0; size as usize]).unwrap();
    }

    fn clear(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.0).status().ok();
    }
}

/// Asserts that a command which did not succeed has said why, in one of these words.
#[track_caller]
fn assert_names_the_cause(run: &Run, causes: &[&str]) {
    let said = [&*run.stdout, &run.stderr].concat().to_lowercase();
    assert!(run.code == 0 || run.code <= 2 && causes.iter().any(|it| said.contains(it)), "{run:?}");
}

/// Whether a command owns to its commit. A failure that comes after that must not pass for a refusal.
fn is_told(run: &Run) -> bool {
    run.code == 0 || run.stderr.contains("is committed")
}

#[test]
#[ignore = "needs a mount namespace"]
fn the_disk_fills_up_at_every_point_of_every_operation() {
    SmallDisk::with_own_mounts(|| {
        for (operation, is_hard) in Operation::ALL.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let world = World::empty();
            let disk = SmallDisk::under(&world);
            let (mut stage, mut left) = (Stage::new(world, operation, is_hard), [0; 2]);
            // Past what any other operation needs, there are only the files of a large import.
            let more =
                |&pages: &u64| Some(pages + if pages < 64 { setting("SOUL_DISK_STEP", 5) } else { 32 });
            for pages in std::iter::successors(Some(0), more) {
                stage.prepare();
                disk.leave_free(pages);
                let run = Run::of(&mut stage.command(&[]));
                assert_names_the_cause(&run, FULL);
                assert_names_the_cause(&stage.world.soul(&["active"]), FULL);
                disk.clear();
                let is_done = stage.recover("status");
                if matches!(operation, Operation::Approve | Operation::Revert | Operation::Pull) {
                    assert_eq!(is_done, is_told(&run), "{run:?}");
                }
                if run.code == 0 && !run.stderr.contains("warning") {
                    assert!(is_done && pages > 0, "{run:?}");
                    break;
                }
                left[usize::from(is_done)] += 1;
            }
            println!(
                "{operation:?}, hard {is_hard}: full {} times before the change, {} after",
                left[0], left[1]
            );
        }
    });
}

#[test]
#[ignore = "needs a mount namespace"]
fn the_watcher_catches_up_once_there_is_room() {
    SmallDisk::with_own_mounts(|| {
        let world = World::empty();
        let disk = SmallDisk::under(&world);
        world.init();
        world.publish("deploy", "One.");
        let mut watcher = Watcher::start(&world, &[]);
        watcher.catch_up(&world);
        disk.leave_free(1);
        world.draft("lint", "Lint it.");
        let error = watcher.expect("error", None);
        assert!(error["message"].as_str().unwrap().contains("No space left"), "{error}");
        assert!(world.soul(&["prompt"]).ok().stdout.contains("deploy"));
        disk.clear();
        watcher.expect("draft", "lint");
        world.assert_tidy();
    });
}

/// The words that start a program which is bound by files' modes, as root is not.
fn unprivileged() -> &'static [&'static str] {
    const ROOT: &[&str] = &["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"];
    if rustix::process::geteuid().is_root() { ROOT } else { &[] }
}

fn while_read_only<T>(folder: &Path, work: impl FnOnce() -> T) -> T {
    let chmod = |mode| Run::of(Command::new("chmod").args(["-R", mode]).arg(folder)).ok();
    chmod("a-w");
    let outcome = work();
    chmod("u+w");
    outcome
}

#[test]
fn a_read_only_folder_is_named_and_costs_nothing() {
    let mut stage = Stage::new(World::empty(), Operation::Approve, false);
    for (folder, is_needed) in [
        ("registry/.git", true),
        ("registry/.git/refs", true),
        ("registry/skills", true),
        ("registry/skills-candidates", true),
        ("soul-home/state", true),
        ("soul-home/cache", false),
        (".claude", true),
    ] {
        stage.prepare();
        let (world, path) = (&stage.world, stage.world.home_dir.join(folder));
        let run = while_read_only(&path, || Run::of(&mut stage.command(unprivileged())));
        assert_names_the_cause(&run, &["permission denied", "readonly"]);
        assert_eq!(run.stderr.contains(world.home_dir.to_str().unwrap()), is_needed, "{folder}: {run:?}");
        assert_eq!(stage.recover("status"), is_told(&run), "{folder}: {run:?}");
    }
}

#[test]
fn skills_are_served_when_nothing_can_be_written() {
    let world = World::new();
    world.publish("deploy", "One.");
    fs::remove_dir_all(&world.home.cache).unwrap();
    while_read_only(&world.home_dir, || {
        let soul = |args: &[&str]| world.soul_under(unprivileged(), args);
        Run::of(&mut soul(&["status"])).ok();
        assert!(Run::of(&mut soul(&["prompt"])).ok().stdout.contains("deploy"));
        let file = json!({ "name": "deploy", "file": "SKILL.md" });
        assert!(Client::start(&mut soul(&["mcp"])).call("skill_view", file).to_string().contains("One."));
        assert!(Run::of(&mut soul(&["view", "deploy"])).exits(2).stderr.contains("must be writable"));
    });
}
