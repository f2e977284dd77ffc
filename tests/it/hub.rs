//! A bare remote, and the machines that share a registry through it.

use std::path::PathBuf;

use soul::trust::RegistryId;

use crate::{run::Run, world::World};

pub struct Hub {
    pub path: PathBuf,
    pub url: String,
    pub id: RegistryId,
}

impl Hub {
    /// Publishes `owner`'s registry, which follows the new remote from then on.
    pub fn of(owner: &World) -> Self {
        let path = owner.home_dir.join("hub.git");
        let url = format!("file://{}", path.display());
        owner.git(&["clone", "-q", "--bare", ".", path.to_str().unwrap()]);
        owner.git(&["remote", "add", "origin", &url]);
        owner.git(&["push", "-q", "-u", "origin", "HEAD"]);
        Self { path, url, id: owner.id() }
    }

    /// A neighbour of `owner` with a clone that it trusts.
    pub fn join(&self, owner: &World, name: &str) -> World {
        let machine = owner.neighbour(name);
        machine.git(&["clone", "-q", &self.url, "."]);
        machine.registry().trust(self.id, None).unwrap();
        machine
    }

    /// Runs `work` while the remote is not there.
    pub fn while_away<T>(&self, work: impl FnOnce() -> T) -> T {
        let aside = self.path.with_extension("away");
        std::fs::rename(&self.path, &aside).unwrap();
        let outcome = work();
        std::fs::rename(&aside, &self.path).unwrap();
        outcome
    }
}

impl World {
    /// Whether `git push` went through.
    pub fn try_push(&self) -> bool {
        Run::of(self.command("git").args(["push", "-q"])).code == 0
    }

    pub fn push(&self) {
        self.git(&["push", "-q"]);
    }
}
