//! Trying a commit out on a copy, so that one that is refused has moved no pin.

use std::collections::BTreeSet;

use super::{Signed, refresh};
use crate::{Result, registry::database, skill::Name};

impl Signed<'_> {
    /// This state and its pins in memory, less the pins of `forget`. Moving it checks only what differs.
    pub fn rehearsal(&self, forget: &BTreeSet<Name>) -> Result<Self> {
        // The cache goes first: it can catch up with newer pins, but not with older ones.
        let cache = database::open(None, &refresh::schema())?;
        database::copy(
            &self.cache,
            &cache,
            &["position", "signatures", "standings", "promotable", "wanting"],
        )?;
        let pins = self.pins.in_memory()?;
        forget.iter().try_for_each(|name| pins.forget(name).map(drop))?;
        Ok(Self::new(self.registry, self.id, pins, cache))
    }
}
