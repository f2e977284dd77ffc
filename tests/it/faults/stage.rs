//! One operation, set up again and again to be cut short, and all that must hold afterwards.
//!
//! Every file of a skill carries the number of its version, so a mix of two versions shows.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use soul::{
    registry::Availability,
    skill::{File, Files, NOTES_FILE},
};

use super::files_below;
use crate::{
    export_harness::{Folder, write},
    hub::Hub,
    run::Run,
    world::{World, playbook, token},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Approve,
    Revert,
    Add,
    Sync,
    Pull,
    Watch,
}

use Operation::*;

impl Operation {
    pub const ALL: [Self; 6] = [Approve, Revert, Add, Sync, Pull, Watch];
}

pub struct Stage {
    pub world: World,
    pub operation: Operation,
    /// Takes the operation's longer way: a recorded mirror, a pack, a capture, a merge, the journal.
    is_hard: bool,
    /// The machine that `pull` follows.
    upstream: Option<World>,
    round: u32,
    /// The version of `alpha` before the operation, and after.
    alpha: [u32; 2],
    /// The skills that this round wrote, with their versions.
    written: Vec<(String, u32)>,
}

impl Stage {
    /// Starts a registry in an empty `world`, with `alpha` live and an agent's folder connected.
    pub fn new(world: World, operation: Operation, is_hard: bool) -> Self {
        let upstream = (operation == Pull).then(|| world.neighbour("upstream"));
        let owner = upstream.as_ref().unwrap_or(&world);
        owner.init();
        save(&owner.root.join("skills-candidates"), "alpha", 0);
        owner.approve("alpha").unwrap();
        if let Some(upstream) = &upstream {
            let hub = Hub::of(upstream);
            world.git(&["clone", "-q", &hub.url, "."]);
            world.registry().trust(hub.id, None).unwrap();
        }
        if operation == Watch && is_hard {
            world.write(".soul/config.yaml", "drafts: journal\n");
            world.commit("keep drafts off the branch");
        }
        Folder::connected(&world);
        Self { world, operation, is_hard, upstream, round: 0, alpha: [0; 2], written: Vec::new() }
    }

    /// Does what comes before the operation.
    pub fn prepare(&mut self) {
        self.round += 1;
        let (world, round, fresh) = (&self.world, self.round, self.fresh());
        let (agent, mut written) = (Folder::new(world), Vec::new());
        let mut put = |folder: &Path, name: &str, version| {
            save(folder, name, version);
            written.push((name.to_owned(), version));
        };
        let mut refine = |world: &World| {
            put(&world.root.join("skills"), "alpha", round);
            world.approve("alpha").unwrap();
        };
        if matches!(self.operation, Add | Sync) {
            world.queue().iter().for_each(|id| drop(world.reject(id).unwrap()));
        }
        let (old, queue) = (self.live()["alpha"], world.root.join("skills-candidates"));
        self.alpha = [old, round];
        match self.operation {
            Approve | Watch => {
                put(&world.root.join("skills"), "alpha", round);
                put(&queue, &fresh, round);
                if self.operation == Watch {
                    self.alpha = [old; 2];
                } else if self.is_hard {
                    world.settle();
                }
            }
            Revert => {
                refine(world);
                agent.sync();
                self.alpha = [round, old];
            }
            Add => {
                let source = world.home_dir.join("source");
                fs::remove_dir_all(&source).ok();
                put(&source, &fresh, round);
                put(&source, &format!("{}-{round}", if self.is_hard { "large" } else { "secret" }), round);
                self.alpha = [old; 2];
            }
            Sync => {
                refine(world);
                if self.is_hard {
                    put(&agent.path, "alpha", 1000 + round);
                    put(&agent.path, &fresh, round);
                }
            }
            Pull => {
                let upstream = self.upstream.as_ref().unwrap();
                refine(upstream);
                upstream.write(&format!("notes/{round}.txt"), "Not Soul's.\n");
                upstream.commit("notes");
                upstream.push();
                if self.is_hard {
                    put(&queue, &fresh, round);
                    world.settle();
                }
            }
        }
        self.written = written;
    }

    fn fresh(&self) -> String {
        format!("fresh-{}", self.round)
    }

    /// The operation, started by `wrapper`. It ends by itself.
    pub fn command(&self, wrapper: &[&str]) -> Command {
        let fresh = self.fresh();
        let args: &[&str] = match self.operation {
            Approve => &["approve", "alpha", &fresh, "--yes"],
            Revert => &["revert", "alpha", "--yes"],
            Add => &["add", "../source"],
            Sync => &["sync"],
            Pull => &["pull"],
            Watch => &["watch", "--once"],
        };
        self.world.soul_under(wrapper, args)
    }

    /// Checks what was left, runs `next`, and finishes the operation. Says whether it had taken effect.
    pub fn recover(&self, next: &str) -> bool {
        let (world, agent) = (&self.world, Folder::new(&self.world));
        let copy = versions(&agent.path)["alpha"];
        assert!(self.alpha.contains(&copy) || self.written.contains(&("alpha".into(), copy)));
        world.assert_sound();

        world.soul(&[next]).ok();
        let locks = files_below(&world.root.join(".git"));
        let is_gits = |it: &&std::path::PathBuf| !it.starts_with(world.root.join(".git/soul"));
        let mut locks = locks.iter().filter(is_gits).filter(|it| it.extension() == Some("lock".as_ref()));
        assert_eq!(locks.next(), None);
        let (live, queue) = (self.live(), versions(&world.root.join("skills-candidates")));
        let on_disk = versions(&world.root.join("skills"));
        assert!(self.alpha.contains(&live["alpha"]));
        let is_done = match self.operation {
            Approve | Revert | Pull => live["alpha"] == self.alpha[1],
            Add => queue.contains_key(&self.fresh()),
            Sync => copy == self.alpha[1],
            Watch => world.added_lines().contains(&mark(&self.fresh(), self.round)),
        };
        match self.operation {
            Approve | Watch => assert_eq!(on_disk["alpha"], self.round),
            _ => assert_eq!(on_disk, live),
        }
        if self.operation == Approve {
            let places = [&live, &on_disk, &queue].map(|it| it.contains_key(&self.fresh()));
            assert_eq!(places, [is_done, is_done, !is_done]);
        }

        if !is_done || !matches!(self.operation, Approve | Revert) {
            Run::of(&mut self.command(&[])).ok();
        }
        self.assert_finished();
        is_done
    }

    fn assert_finished(&self) {
        let (world, agent) = (&self.world, Folder::new(&self.world));
        world.soul(&["sync"]).ok();
        let (live, queue) = (self.live(), versions(&world.root.join("skills-candidates")));
        assert_eq!(live["alpha"], self.alpha[1]);
        assert_eq!(versions(&agent.path), live);
        assert_eq!(fs::read_dir(agent.path.parent().unwrap()).unwrap().count(), 1);

        let history = world.added_lines();
        assert!(!history.contains(&token()));
        for (name, version) in &self.written {
            if name.starts_with("secret") {
                assert_eq!(queue[name], *version);
                assert!(!queue.contains_key(&format!("{name}-2")));
            } else {
                assert!(history.contains(&mark(name, *version)), "{name} {version} is lost");
            }
        }
        let status = world.git(&["status", "--porcelain", "--untracked-files=all"]);
        let is_expected = |line: &&str| match self.operation {
            Watch => line.contains("skills/alpha/") || self.is_hard && line.starts_with("?? skills-"),
            _ => line.starts_with("?? skills-candidates/secret"),
        };
        assert_eq!(status.lines().find(|line| line.contains(".soul-tmp") || !is_expected(line)), None);
    }

    /// The version of each skill in the catalog, all of which must be live and whole.
    fn live(&self) -> BTreeMap<String, u32> {
        let catalog = self.world.registry().catalog().unwrap();
        let version = |entry: soul::registry::Entry| {
            assert_eq!(entry.state, Availability::Live, "{entry:?}");
            (entry.name.to_string(), version_of(catalog.get(&entry.name).unwrap().files()))
        };
        catalog.entries().unwrap().into_iter().map(version).collect()
    }
}

fn mark(name: &str, version: u32) -> String {
    format!("{name} version {version} end")
}

/// A version of a skill. Each has a file that the others lack.
fn skill(name: &str, version: u32) -> Files {
    let mark = mark(name, version);
    let parts = (0..if name.starts_with("large") { 100 } else { 2 }).map(|it| format!("parts/{it}.txt"));
    let others =
        parts.chain([format!("only-{version}.txt")]).map(|it| File::new(&it, format!("{it} {mark}")));
    let secret = name.starts_with("secret").then(|| File::new("token.txt", token()));
    others.chain(secret).chain([File::new("SKILL.md", playbook(name, &mark))]).collect()
}

fn save(folder: &Path, name: &str, version: u32) {
    fs::remove_dir_all(folder.join(name)).ok();
    skill(name, version).iter().for_each(|file| write(&folder.join(name).join(&file.path), &file.bytes));
}

/// The one version that `files` are, exactly.
fn version_of(files: &Files) -> u32 {
    let paths: Vec<_> = files.iter().map(|file| &file.path).collect();
    let main = files.main().unwrap_or_else(|| panic!("a part of a skill: {paths:?}"));
    let words: Vec<_> = str::from_utf8(&main.bytes).unwrap().lines().last().unwrap().split(' ').collect();
    let version = words[2].parse().unwrap();
    assert!(*files == skill(words[0], version), "{words:?} is not whole: {paths:?}");
    version
}

/// The version of each skill in `folder`, all of which must be whole.
fn versions(folder: &Path) -> BTreeMap<String, u32> {
    let version = |name: String| {
        let root = folder.join(&name);
        let read = |path: &Path| {
            File::new(path.strip_prefix(&root).unwrap().to_str().unwrap(), fs::read(path).unwrap())
        };
        let files = files_below(&root);
        (name, version_of(&files.iter().map(|it| read(it)).filter(|it| it.path != NOTES_FILE).collect()))
    };
    let names = fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    names.filter(|it| !it.starts_with('.') && it != crate::export_harness::GUIDE).map(version).collect()
}
