//! The part of the shelf that this server's agents get, and word of when it changes.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::watch;

use crate::{
    Code, Error, Result, Shelf,
    registry::{Entry, Skill},
    runner::{Run, Runner},
    shelf::Toolsets,
    skill::Name,
};

/// A shelf as seen with some toolsets. Every call answers from the present state.
pub struct Offer {
    shelf: Shelf,
    toolsets: Toolsets,
    runner: Runner,
    /// The shelf's version when anyone last looked.
    seen: watch::Sender<Option<u64>>,
    entries: Memo<u64, Vec<Entry>>,
    last_skill: Memo<(u64, String), Skill>,
}

impl Offer {
    pub fn new(shelf: Shelf, toolsets: Toolsets) -> Self {
        let (seen, entries, last_skill) = (watch::Sender::new(None), Memo::empty(), Memo::empty());
        let runner = Runner::new(shelf.clone(), Some(toolsets.clone()));
        Self { shelf, toolsets, runner, seen, entries, last_skill }
    }

    pub fn shelf(&self) -> &Shelf {
        &self.shelf
    }

    pub fn toolsets(&self) -> &Toolsets {
        &self.toolsets
    }

    /// Wakes whenever [`Offer::look`] finds a change.
    pub fn subscribe(&self) -> watch::Receiver<Option<u64>> {
        self.seen.subscribe()
    }

    /// The shelf's version. Every listing looks first, so no change after one goes unannounced.
    pub fn look(&self) -> Result<u64> {
        let version = self.shelf.version()?;
        self.seen.send_if_modified(|seen| seen.replace(version).is_some_and(|before| before != version));
        Ok(version)
    }

    /// The offered skills by name. They are read once for all the pages of a listing.
    pub fn entries(&self) -> Result<Arc<Vec<Entry>>> {
        self.entries.get(self.look()?, || self.shelf.offered(&self.toolsets))
    }

    /// The offered skill of this name.
    pub fn get(&self, name: &str) -> Result<Skill> {
        self.shelf.get_offered(plausible(name)?, &self.toolsets).map_err(without_reason)
    }

    /// Runs the offered script of this name.
    pub fn run(&self, name: &str, input: &str) -> Result<Run> {
        self.runner.run(plausible(name)?, input).map_err(without_reason)
    }

    /// [`Offer::get`], for an agent that comes back to a skill, file by file: it is read and hashed only once.
    pub fn get_again(&self, name: &str) -> Result<Arc<Skill>> {
        self.last_skill.get((self.look()?, name.into()), || self.get(name))
    }
}

/// Keeps a name of any length out of the search for a near miss, and out of the error.
fn plausible(name: &str) -> Result<&str> {
    if name.len() > Name::MAX_LEN {
        return Err(Error::new(Code::NotFound, "no skill has so long a name"));
    }
    Ok(name)
}

/// The reason why a skill is offline is unsigned text, which anyone who can commit could aim at an agent.
fn without_reason(mut error: Error) -> Error {
    if let (Code::Inactive | Code::Unverified, Some(reason)) = (error.code, error.message.find(": ")) {
        error.message.truncate(reason);
    }
    error
}

/// The value for the key that was last asked for.
struct Memo<K, V>(Mutex<Option<(K, Arc<V>)>>);

impl<K: PartialEq, V> Memo<K, V> {
    fn empty() -> Self {
        Self(Mutex::new(None))
    }

    fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &*kept {
            Some((known, value)) if *known == key => Ok(value.clone()),
            _ => Ok(kept.insert((key, Arc::new(make()?))).1.clone()),
        }
    }
}
