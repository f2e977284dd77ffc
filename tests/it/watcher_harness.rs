//! A real `soul watch`, and waiting for the lines that it prints.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::world::World;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Watcher {
    child: Child,
    lines: Receiver<Value>,
    /// Everything printed so far.
    seen: Vec<Value>,
    /// What no `expect` has taken yet.
    unclaimed: Vec<Value>,
}

impl Watcher {
    pub fn start(world: &World, options: &[&str]) -> Self {
        Self::spawn(world.soul_command(&["watch", "--json"]).args(options))
    }

    /// Starts a command that becomes `soul watch --json`.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        thread::spawn(move || {
            output.lines().try_for_each(|line| sender.send(serde_json::from_str(&line.unwrap()).unwrap()))
        });
        let mut watcher = Self { child, lines, seen: Vec::new(), unclaimed: Vec::new() };
        assert_eq!(watcher.expect("ready", None), watcher.seen[0]);
        watcher
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for a line that has not been waited for before.
    #[track_caller]
    pub fn expect<'a>(&mut self, event: &str, skill: impl Into<Option<&'a str>>) -> Value {
        let skill = Value::from(skill.into());
        loop {
            if let Some(at) =
                self.unclaimed.iter().position(|it| it["event"] == event && it["skill"] == skill)
            {
                return self.unclaimed.remove(at);
            }
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("no `{event}` for {skill} in {:#?}", self.seen)
            };
            self.seen.push(line.clone());
            self.unclaimed.push(line);
        }
    }

    /// Waits until all that is on disk now has been dealt with: a deletion takes longer than any draft.
    pub fn catch_up(&mut self, world: &World) {
        world.draft("marker", "Mark the time.");
        self.expect("draft", "marker");
        std::fs::remove_dir_all(world.root.join("skills-candidates/marker")).unwrap();
        self.expect("reject", "marker");
    }

    /// The events so far about one skill.
    pub fn story(&self, skill: &str) -> Vec<&str> {
        self.seen.iter().filter(|it| it["skill"] == skill).filter_map(|it| it["event"].as_str()).collect()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.child.wait().unwrap()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Stops the watcher that a test detached, however the test ends.
pub struct Detached(pub soul::Registry);

impl Drop for Detached {
    fn drop(&mut self) {
        let _ = soul::watch::stop(&self.0);
    }
}
