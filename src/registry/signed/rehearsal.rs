//! Copies in memory: to try a commit out without moving a pin, and to stand in for a damaged cache.

use std::collections::BTreeSet;

use rusqlite::Connection;

use super::{Signed, refresh};
use crate::{Code, Result, registry::database, skill::Name};

impl Signed<'_> {
    /// This state and its pins in memory, less the pins of `forget`. Moving it checks only what differs.
    pub fn rehearsal(&self, forget: &BTreeSet<Name>) -> Result<Self> {
        // The cache goes first: it can catch up with newer pins, but not with older ones.
        let cache = database::open(None, &refresh::schema())?;
        let tables = ["position", "signatures", "standings", "promotable", "wanting"];
        self.recall(|own| database::copy(own, &cache, &tables))?;
        let pins = self.pins.in_memory()?;
        forget.iter().try_for_each(|name| pins.forget(name).map(drop))?;
        Ok(Self::new(self.registry, self.id, pins, cache))
    }

    /// Reads the cache. One that proves damaged is deleted, and this state is worked out anew.
    pub(super) fn recall<T>(&self, read: impl Fn(&Connection) -> Result<T>) -> Result<T> {
        let Some(spare) = &self.spare else { return read(&self.cache) };
        match read(spare.get().unwrap_or(&self.cache)) {
            Err(error) if error.code == Code::Format => {
                tracing::debug!("rebuilding the cache: {error}");
                let _ = self.cache.path().map(std::fs::remove_file);
                let cache = database::open(None, &refresh::schema())?;
                let mut fresh = Self::new(self.registry, self.id, self.pins.in_memory()?, cache);
                fresh.served = self.served;
                fresh.refresh(|| Ok(self.commit))?;
                read(spare.get_or_init(|| fresh.cache))
            }
            outcome => outcome,
        }
    }
}
