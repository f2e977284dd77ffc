//! `kill -9` in the middle of each operation that writes.
//!
//! A kill follows a seeded number of the operation's own file events, so it lands among the writes
//! however fast the machine is.

use std::{
    io::{BufRead, BufReader, Read},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::Stdio,
    sync::mpsc::channel,
    thread,
};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{
    setting,
    stage::{Operation, Stage},
};
use crate::{mcp_client::PATIENCE, world::World};

/// How many kills one registry takes, so that it stays small.
const ROUNDS: u64 = 14;

#[derive(Debug, Default)]
struct Tally {
    /// Kills that left the state from before, and from after.
    old: u64,
    new: u64,
    /// Those of them that left a publication half done.
    halfway: u64,
    /// Kills that came too late, and do not count.
    missed: u64,
}

#[test]
fn every_operation_survives_being_killed() {
    let (kills, seed) = (setting("SOUL_KILLS", 12), setting("SOUL_SEED", 1));
    let (mut rng, each) = (fastrand::Rng::with_seed(seed), kills.div_ceil(Operation::ALL.len() as u64));
    for operation in Operation::ALL {
        let (mut tally, mut is_hard) = (Tally::default(), rng.bool());
        while tally.old + tally.new < each {
            is_hard = !is_hard;
            let mut stage = Stage::new(World::empty(), operation, is_hard);
            stage.prepare();
            let mut events = run(&stage, usize::MAX, false).unwrap();
            assert!(stage.recover("status"));

            let goal = each.min(tally.old + tally.new + ROUNDS);
            while tally.old + tally.new < goal {
                stage.prepare();
                let survived = run(&stage, rng.usize(1..events), rng.bool());
                let is_halfway = stage.world.read(".git/soul/plan-v1.json").is_some();
                let is_done = stage.recover(rng.choice(["status", "list", "active", "log"]).unwrap());
                tally.halfway += u64::from(is_halfway);
                match survived {
                    Some(count) => (tally.missed, events) = (tally.missed + 1, count),
                    None if is_done => tally.new += 1,
                    None => tally.old += 1,
                }
                assert!(tally.missed < 100 + each, "the kills come too late: {tally:?}");
            }
        }
        println!("{operation:?}: {tally:?}");
    }
}

/// Kills the operation after `limit` events. If it finished first, returns how many there were.
fn run(stage: &Stage, limit: usize, with_children: bool) -> Option<usize> {
    let ((sender, events), world) = (channel(), &stage.world);
    let (on_event, config) = (sender.clone(), Config::default().with_event_kinds(EventKindMask::CORE));
    let mut observer = RecommendedWatcher::new(move |_| on_event.send(true).unwrap_or(()), config).unwrap();
    observer.watch(&world.home_dir, RecursiveMode::Recursive).unwrap();

    // A watcher never ends. It has made its first commit when it says that it is ready.
    let is_watcher = stage.operation == Operation::Watch;
    let mut command = if is_watcher { world.soul_command(&["watch"]) } else { stage.command(&[]) };
    command.env("TMPDIR", &world.home_dir).process_group(0).stdin(Stdio::null());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (pid, mut output) = (Pid::from_child(&child), BufReader::new(child.stdout.take().unwrap()));
    let reader = thread::spawn(move || {
        let mut text = String::new();
        if is_watcher { output.read_line(&mut text) } else { output.read_to_string(&mut text) }.unwrap();
        sender.send(false).ok();
        text
    });

    let count = (0..limit).take_while(|_| events.recv_timeout(PATIENCE).unwrap()).count();
    if count == limit || is_watcher {
        let kill = if with_children { kill_process_group } else { kill_process };
        kill(pid, Signal::KILL).ok();
    }
    let (status, text) = (child.wait().unwrap(), reader.join().unwrap());
    assert!(status.success() || status.signal() == Some(9), "{status}: {text}");
    (status.success() || is_watcher && !text.is_empty()).then_some(count.max(2))
}
