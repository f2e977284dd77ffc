//! Keeping verified skills in a long-lived program, for as long as nothing that decides on them changes.
//!
//! A revoke, a pause or a flag is on disk before it is reported. So a look at those few files, made
//! on every request, is as good as opening git and the databases again.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use super::Shelf;
use crate::{
    Result,
    registry::{Evidence, Skill},
    skill::RACY,
};

/// How many skills are kept, which bounds memory.
const KEPT: usize = 32;

/// A skill, and the state of the shelf that it was read from.
type Kept = (Arc<Stamp>, Arc<Skill>);

/// The skills that were last asked for.
#[derive(Default)]
pub struct Warm {
    skills: Mutex<HashMap<String, Kept>>,
    /// A command asks only once, and should not pay for a stamp.
    was_asked: AtomicBool,
}

impl Warm {
    /// What `load` gives, or gave when the shelf was as it is now.
    pub fn get(&self, shelf: &Shelf, name: &str, load: impl FnOnce() -> Result<Skill>) -> Result<Arc<Skill>> {
        let skills = || self.skills.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = skills().get(name).cloned();
        if let Some((_, skill)) = kept.filter(|(stamp, _)| stamp.holds()) {
            return Ok(skill);
        }
        // Taken first, so that a change during the load spoils it.
        let stamp = self.was_asked.swap(true, Ordering::Relaxed).then(|| Stamp::of(shelf)).flatten();
        let skill = Arc::new(load()?);
        if let Some(stamp) = stamp {
            let mut skills = skills();
            if skills.len() >= KEPT {
                skills.clear();
            }
            skills.insert(name.into(), (Arc::new(stamp), skill.clone()));
        }
        Ok(skill)
    }
}

/// The files that decide what a shelf serves, each with its stat data if it exists.
struct Stamp(Vec<(PathBuf, Option<Stat>)>);

impl Stamp {
    /// None where stat data might miss a change.
    fn of(shelf: &Shelf) -> Option<Self> {
        let mut paths = vec![shelf.home.settings_path(), Evidence::path(&shelf.home)];
        for catalog in &shelf.catalogs {
            paths.extend(catalog.deciding_files()?);
        }
        let settled = SystemTime::now() - RACY;
        let stamp = |path: PathBuf| {
            let stat = Stat::of(&path);
            stat.as_ref().is_none_or(|stat| stat.modified < settled).then_some((path, stat))
        };
        paths.into_iter().map(stamp).collect::<Option<_>>().map(Self)
    }

    fn holds(&self) -> bool {
        self.0.iter().all(|(path, stat)| Stat::of(path) == *stat)
    }
}

#[derive(PartialEq)]
struct Stat {
    inode: u64,
    size: u64,
    modified: SystemTime,
    changed: (i64, i64),
}

impl Stat {
    fn of(path: &Path) -> Option<Self> {
        let it = fs::metadata(path).ok()?;
        let changed = (it.ctime(), it.ctime_nsec());
        Some(Self { inode: it.ino(), size: it.len(), modified: it.modified().ok()?, changed })
    }
}
