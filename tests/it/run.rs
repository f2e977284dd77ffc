//! Running the real `soul` binary in a world, with no terminal.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::world::World;

pub const SOUL: &str = env!("CARGO_BIN_EXE_soul");

/// What a finished program left.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.stdin(Stdio::null()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl World {
    /// `soul` with these arguments, not yet started. It has no key unless one is set up or named.
    pub fn soul_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(SOUL);
        command.args(args);
        command
    }

    /// Runs `soul` in the registry's folder.
    pub fn soul(&self, args: &[&str]) -> Run {
        Run::of(&mut self.soul_command(args))
    }

    /// Runs `soul` with a person's key in `SOUL_KEY`.
    pub fn soul_as(&self, person: &str, args: &[&str]) -> Run {
        Run::of(self.soul_command(args).env("SOUL_KEY", self.key(person).path()))
    }

    /// Runs a line as a user would paste it into a shell.
    pub fn shell(&self, line: &str) -> Run {
        Run::of(self.command("sh").args(["-c", line]))
    }
}
