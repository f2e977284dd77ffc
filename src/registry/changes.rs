//! Telling a long-lived program what changed in a catalog, whichever process changed it.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::mpsc,
    thread,
    time::Duration,
};

use notify::{EventKindMask, RecursiveMode, Watcher};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Catalog, Entry};
use crate::{At, Result, skill::Name};

/// One skill whose entry is new, different or gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    /// The skill.
    pub name: Name,
    /// Its entry now, if it has one.
    pub entry: Option<Entry>,
}

/// Remembers a catalog's entries, to say on request which have changed.
pub struct Tracker {
    catalog: Catalog,
    hasher: RandomState,
    version: Option<u64>,
    seen: BTreeMap<Name, u64>,
}

impl Tracker {
    /// Starts from the catalog as it is now.
    pub fn new(catalog: Catalog) -> Result<Self> {
        let mut tracker = Self { catalog, hasher: RandomState::new(), version: None, seen: BTreeMap::new() };
        tracker.poll().map(|_| tracker)
    }

    /// What changed since the last call. When nothing did, the size of the catalog does not matter.
    pub fn poll(&mut self) -> Result<Vec<Update>> {
        let registry = self.catalog.registry()?;
        let served = registry.served()?;
        let version = Some(self.catalog.version_of(&served)?);
        if version == self.version {
            return Ok(Vec::new());
        }
        let entries = self.catalog.entries_of(&served)?;
        let (mut before, mut updates) = (std::mem::take(&mut self.seen), Vec::new());
        for entry in entries {
            let hash = self.hasher.hash_one(&entry);
            self.seen.insert(entry.name.clone(), hash);
            if before.remove(&entry.name) != Some(hash) {
                updates.push(Update { name: entry.name.clone(), entry: Some(entry) });
            }
        }
        updates.extend(before.into_keys().map(|name| Update { name, entry: None }));
        self.version = version;
        Ok(updates)
    }
}

/// A stream of a catalog's changes, from [`Catalog::changes`]. Dropping it stops the watching.
pub struct Changes(UnboundedReceiver<Vec<Update>>);

impl Changes {
    /// Waits for the next change, under any async runtime.
    pub async fn next(&mut self) -> Option<Vec<Update>> {
        self.0.recv().await
    }

    /// Waits for the next change, outside an async runtime.
    pub fn blocking_next(&mut self) -> Option<Vec<Update>> {
        self.0.blocking_recv()
    }
}

impl Catalog {
    /// Reports every change from now on.
    pub fn changes(&self) -> Result<Changes> {
        // Events only make it prompt. This finds the change when there are none, or no watch is to be had.
        const POLL: Duration = Duration::from_secs(2);
        let registry = self.registry()?;
        let (wake, woken) = mpsc::sync_channel(1);
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let on_event = wake.clone();
        let mut watcher =
            notify::RecommendedWatcher::new(move |_| on_event.try_send(()).unwrap_or_default(), config).ok();
        for folder in [registry.repo.common_dir().join("refs/heads"), registry.state_dir()] {
            let _ = watcher.as_mut().map(|watcher| watcher.watch(&folder, RecursiveMode::Recursive));
        }

        let (mut tracker, (sender, receiver)) = (Tracker::new(self.clone())?, unbounded_channel());
        let follow = move || {
            let _alive = (watcher, wake);
            while !sender.is_closed() {
                let _ = woken.recv_timeout(POLL);
                match tracker.poll() {
                    Ok(updates) if updates.is_empty() => {}
                    Ok(updates) => drop(sender.send(updates)),
                    Err(error) => tracing::debug!("the catalog cannot be read: {error}"),
                }
            }
        };
        thread::Builder::new().name("soul-changes".into()).spawn(follow).at(self.root())?;
        Ok(Changes(receiver))
    }
}
