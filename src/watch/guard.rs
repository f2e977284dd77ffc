//! Keeping the connected agent folders: which there are, and when to sync what in each.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::{
    Notice,
    schedule::{SETTLE, back_off},
};
use crate::{
    Registry, Result, Shelf,
    export::{self, Look, Step, StepKind, Synced, Target},
};

/// Writes that never settle must not keep unapproved bytes in place for good.
const LONGEST_WRITE: Duration = Duration::from_secs(2);

/// All of one registry's agent folders.
#[derive(Default)]
pub struct Guard {
    posts: BTreeMap<PathBuf, Post>,
    /// The version of the shelf at the last look.
    version: Option<u64>,
}

/// One agent folder.
#[derive(Default)]
struct Post {
    target: Target,
    /// The folder's inode when it was last watched. None if it was not there.
    watched: Option<u64>,
    /// Entries that changed: when each first did, and when it will have settled.
    changed: BTreeMap<String, (Instant, Instant)>,
    /// When all of it is to be looked at.
    scan: Option<Instant>,
    /// When to look again at what was left as it is.
    retry: Option<Instant>,
    attempts: u32,
    /// What has been said already: states that last, and the folder's own failure.
    told: BTreeMap<String, (StepKind, Option<String>)>,
    failure: Option<String>,
}

impl Guard {
    /// Takes in connects, disconnects, and changes in any tier.
    pub fn refresh(&mut self, registry: &Registry) -> Result<()> {
        let (targets, mut before) = (export::targets(registry)?, std::mem::take(&mut self.posts));
        for target in targets {
            let kept = before.remove(&target.path).filter(|post| post.target == target);
            let new = || Post { target: target.clone(), scan: Some(Instant::now()), ..Post::default() };
            self.posts.insert(target.path.clone(), kept.unwrap_or_else(new));
        }
        // A rejection changes no tier, but ends the stay of a skill that waited for it.
        for post in self.posts.values_mut().filter(|post| post.left(StepKind::Waiting).next().is_some()) {
            post.retry = Some(Instant::now());
        }
        if !self.posts.is_empty() {
            let version = Some(Shelf::new(Some(registry), registry.home())?.version()?);
            if std::mem::replace(&mut self.version, version) != version {
                self.scan_all(Instant::now());
            }
        }
        Ok(())
    }

    /// The folders to watch, which count as watched from now on.
    pub fn folders(&mut self) -> Vec<PathBuf> {
        self.posts.iter_mut().for_each(|(path, post)| post.watched = inode(path));
        self.posts.keys().cloned().collect()
    }

    /// Whether `watched` are still the folders, and none has been made or replaced since.
    pub fn is_covered_by(&self, watched: &[PathBuf]) -> bool {
        self.posts.keys().eq(watched) && self.posts.iter().all(|(path, post)| post.watched == inode(path))
    }

    pub fn touch(&mut self, folder: &Path, entry: String, at: Instant) {
        if let Some(post) = self.posts.get_mut(folder) {
            let (first, settled) = post.changed.entry(entry).or_insert((at, at));
            *settled = (at + SETTLE).max(*settled).min(*first + LONGEST_WRITE);
        }
    }

    /// The entries that are settling, each with its folder.
    pub fn changed(&self) -> impl Iterator<Item = (&PathBuf, &String)> {
        self.posts.iter().flat_map(|(path, post)| post.changed.keys().map(move |entry| (path, entry)))
    }

    pub fn scan_all(&mut self, now: Instant) {
        self.posts.values_mut().for_each(|post| post.scan = Some(now));
    }

    /// When the next sync is due.
    pub fn due(&self) -> Option<Instant> {
        self.posts.values().filter_map(Post::due).min()
    }

    /// Syncs what is due. One folder fails alone.
    pub fn sync(&mut self, registry: &Registry) -> Vec<Notice> {
        let now = Instant::now();
        let due = self.posts.values_mut().filter(|post| post.due().is_some_and(|due| due <= now));
        due.flat_map(|post| post.sync(registry, now)).collect()
    }
}

impl Post {
    fn due(&self) -> Option<Instant> {
        self.changed.values().map(|(_, settled)| *settled).chain(self.scan).chain(self.retry).min()
    }

    /// The entries that were last seen in this state.
    fn left(&self, state: StepKind) -> impl Iterator<Item = String> {
        self.told.iter().filter(move |(_, (kind, _))| *kind == state).map(|(entry, _)| entry.clone())
    }

    /// Its own writes come back as changes. The sync that they cause finds nothing to do, and there it ends.
    fn sync(&mut self, registry: &Registry, now: Instant) -> Vec<Notice> {
        let ripe = self.changed.extract_if(.., |_, (_, settled)| *settled <= now).map(|(entry, _)| entry);
        let mut entries: BTreeSet<_> = ripe.collect();
        entries.extend(self.left(StepKind::Failed));
        let is_full = self.scan.take().is_some() || self.failure.is_some();
        let look = if is_full { Look::All } else { Look::Entries(entries) };
        let notices =
            match export::sync(registry, &self.target, &look, &self.changed.keys().cloned().collect()) {
                Ok(synced) => {
                    self.failure = None;
                    self.news(synced, &look)
                }
                Err(error) => {
                    let is_new = self.failure.replace(error.message.clone()).as_ref() != Some(&error.message);
                    Vec::from_iter(is_new.then_some(Notice::Failed(error)))
                }
            };
        // Most often git was at work, and no event in this folder will say when that ends.
        let has_failed = self.failure.is_some() || self.left(StepKind::Failed).next().is_some();
        self.retry = has_failed.then(|| Instant::now() + back_off(self.attempts));
        self.attempts = if has_failed { self.attempts.saturating_add(1) } else { 0 };
        notices
    }

    fn news(&mut self, mut synced: Synced, look: &Look) -> Vec<Notice> {
        let is_covered = |entry: &String| !matches!(look, Look::Entries(entries) if !entries.contains(entry));
        let told: BTreeMap<_, _> = self.told.extract_if(.., |entry, _| is_covered(entry)).collect();
        synced.steps.retain(|Step { entry, kind, message, .. }| {
            let lasts = matches!(kind, StepKind::Waiting | StepKind::Drifted | StepKind::Failed);
            let state = (*kind, message.clone());
            self.told.extend(lasts.then(|| (entry.clone(), state.clone())));
            told.get(entry) != Some(&state)
        });
        Notice::of_sync(synced).collect()
    }
}

fn inode(folder: &Path) -> Option<u64> {
    fs::metadata(folder).ok().map(|stat| stat.ino())
}
