//! What a power cut would find: all that a commit needs is synced before the commit is reported.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::stage::{Operation, Stage};
use crate::{run::Run, world::World};

const CALLS: &str = "trace=write,fsync,fdatasync,mkdir,mkdirat,link,linkat,rename,renameat,renameat2,openat";

#[test]
#[ignore = "needs strace"]
fn a_commit_is_durable_before_its_ref_moves_and_before_it_is_reported() {
    for (operation, is_hard) in Operation::ALL.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut stage = Stage::new(World::empty(), operation, is_hard);
        stage.prepare();
        let log = stage.world.home_dir.join("calls");
        let strace = ["strace", "-f", "-y", "--successful-only", "-e", CALLS, "-o", log.to_str().unwrap()];
        Run::of(&mut stage.command(&strace)).ok();

        let mut disk = Disk { git: stage.world.root.join(".git"), ..Disk::default() };
        fs::read_to_string(log).unwrap().lines().for_each(|line| disk.replay(line));
        println!("{operation:?}, hard {is_hard}: {} refs moved, {} syncs", disk.moves, disk.syncs);
        let commits = operation != Operation::Sync || is_hard;
        assert_eq!((disk.moves > 0, disk.is_reported), (commits, true), "{operation:?}");
    }
}

/// What would be lost if the power went now.
#[derive(Default)]
struct Disk {
    git: PathBuf,
    /// Files whose bytes are not synced, and names whose folder is not.
    bytes: BTreeSet<PathBuf>,
    names: BTreeSet<PathBuf>,
    /// The process that strace started.
    soul: Option<String>,
    moves: usize,
    syncs: usize,
    is_reported: bool,
}

impl Disk {
    fn replay(&mut self, line: &str) {
        let Some((pid, (call, rest))) =
            line.split_once(' ').and_then(|(pid, it)| Some((pid, it.trim().split_once('(')?)))
        else {
            return;
        };
        let is_soul = self.soul.get_or_insert(pid.into()) == pid;
        let open = rest.split(['<', '>']).nth(1).map(PathBuf::from).unwrap_or_default();
        let named: Vec<PathBuf> = rest.split('"').skip(1).step_by(2).map(PathBuf::from).collect();
        match call {
            "write" if is_soul && rest.starts_with("1<") => {
                self.assert_synced(&["objects", "refs", "index"], line);
                self.is_reported = true;
            }
            "write" => drop(self.bytes.insert(open)),
            "fsync" | "fdatasync" => {
                self.syncs += 1;
                self.bytes.remove(&open);
                self.names.retain(|name| name.parent() != Some(&open));
            }
            "openat" if !(rest.contains("O_CREAT") && named[0].ends_with("plan-v1.json")) => {}
            "openat" | "mkdir" | "mkdirat" => drop(self.names.insert(named[0].clone())),
            _ => {
                let (from, to) = (&named[0], &named[1]);
                if to.starts_with(self.git.join("refs")) {
                    self.assert_synced(&["objects", "soul/plan-v1.json"], line);
                    self.moves += 1;
                }
                self.names.insert(to.clone());
                if self.bytes.remove(from) {
                    assert!(!self.is_in(to, &["objects", "refs", "index"]), "not synced before {line}");
                    self.bytes.insert(to.clone());
                } else {
                    self.bytes.remove(to);
                }
            }
        }
    }

    fn is_in(&self, path: &Path, places: &[&str]) -> bool {
        places.iter().any(|place| path.starts_with(self.git.join(place)))
    }

    fn assert_synced(&self, places: &[&str], moment: &str) {
        let unsynced = self.bytes.iter().chain(&self.names).filter(|it| self.is_in(it, places));
        assert_eq!(unsynced.collect::<Vec<_>>(), Vec::<&PathBuf>::new(), "at {moment}");
    }
}
