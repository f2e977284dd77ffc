//! The real binary under faults. Tests that need more than an ordinary user has are ignored: `.ci/faults`
//! runs them.

#![expect(clippy::print_stdout, reason = "the counts are a result, which `--nocapture` shows")]

mod clock;
mod damage;
mod disk;
mod durability;
mod events;
mod kills;
mod locks;
mod moved;
mod soak;
mod stage;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{run::SOUL, world::World};

/// A size or a seed from the environment.
fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Every file at or below `path`.
fn files_below(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.exists().then(|| path.into())),
    }
}

impl World {
    /// `soul` with alice's key, started by the program and options in `wrapper`.
    fn soul_under(&self, wrapper: &[&str], args: &[&str]) -> Command {
        let words = [wrapper, &[SOUL], args].concat();
        let mut command = self.command(words[0]);
        command.args(&words[1..]).env("SOUL_KEY", self.key("alice").path());
        command
    }

    /// Every line that a commit within reach of a ref has added.
    fn added_lines(&self) -> String {
        self.git(&["log", "--all", "--patch", "--no-renames", "--unified=0", "--format="])
    }

    /// All the text that is in history or in the quarantine.
    fn kept(&self) -> String {
        [self.added_lines(), self.quarantined()].concat()
    }

    #[track_caller]
    fn assert_sound(&self) {
        assert_eq!(self.git(&["fsck", "--strict", "--no-dangling"]), "");
    }
}
