//! An agent's skill folder in a world, and the moves that an agent and a pass make in it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use soul::export::{self, Look, Synced, Target};

use crate::world::{World, playbook};

/// The built-in skill that every target gets. Stories about other skills leave it out.
pub const GUIDE: &str = "drafting-skills";

pub struct Folder<'w> {
    world: &'w World,
    pub path: PathBuf,
}

impl<'w> Folder<'w> {
    /// The user's `.claude/skills`, not connected yet.
    pub fn new(world: &'w World) -> Self {
        Self::at(world, world.home_dir.join(".claude/skills"))
    }

    pub fn at(world: &'w World, path: PathBuf) -> Self {
        Self { world, path }
    }

    pub fn connected(world: &'w World) -> Self {
        let folder = Self::new(world);
        folder.connect(Target::default());
        folder
    }

    pub fn connect(&self, options: Target) -> Vec<String> {
        steps(
            &export::connect(&self.world.registry(), Target { path: self.path.clone(), ..options }).unwrap(),
        )
    }

    pub fn target(&self) -> Target {
        export::targets(&self.world.registry()).unwrap().into_iter().find(|it| it.path == self.path).unwrap()
    }

    pub fn pass(&self, look: &Look, except: &[&str]) -> Synced {
        export::sync(&self.world.registry(), &self.target(), look, &set(except)).unwrap()
    }

    pub fn sync(&self) -> Vec<String> {
        steps(&self.pass(&Look::All, &[]))
    }

    pub fn check(&self) -> Vec<String> {
        steps(&export::check(&self.world.registry(), &self.target()).unwrap())
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write(&self.path.join(path), content);
    }

    /// Saves the playbook `name`.
    pub fn save(&self, name: &str, body: &str) {
        self.write(&format!("{name}/SKILL.md"), playbook(name, body));
    }

    /// The last line of the playbook `name`.
    pub fn body(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path.join(name).join("SKILL.md")).ok()?.lines().last().map(String::from)
    }

    pub fn entries(&self) -> Vec<String> {
        let names =
            fs::read_dir(&self.path).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name != GUIDE).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// Each step as `kind entry`, then its candidate if it has one.
pub fn steps(synced: &Synced) -> Vec<String> {
    let line = |step: &export::Step| {
        format!("{} {} {}", step.kind, step.entry, step.candidate.as_deref().unwrap_or_default())
            .trim_end()
            .into()
    };
    synced.steps.iter().filter(|step| step.entry != GUIDE).map(line).collect()
}

pub fn set(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(|name| name.to_string()).collect()
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
