//! Telling what others did to the git checkout from what the watcher did.
//!
//! An event does not say who caused it. So the watcher remembers how it left things, and compares.

use std::collections::BTreeSet;

use crate::{
    Registry, Result,
    git::{Head, Id, Stamp},
    registry::{Area, Event, Spot},
};

/// The state of a checkout at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkout {
    pub head: Head,
    pub index: Stamp,
    /// Whether git holds no lock and is in the middle of nothing.
    pub is_idle: bool,
}

impl Checkout {
    pub fn of(registry: &Registry) -> Result<Self> {
        let (repo, _) = registry.storage();
        Ok(Self { head: repo.head()?, index: repo.index_stamp(), is_idle: repo.ensure_idle().is_ok() })
    }

    /// Moves on to the present, provided that the commits of `events` are all that the branch has gained.
    pub fn follow(&mut self, registry: &Registry, events: &[Event]) -> Result<()> {
        let own: BTreeSet<_> = events.iter().map(|event| &event.commit).collect();
        let now = Self::of(registry)?;
        let mut base = now.head.commit;
        while let Some(commit) = base.filter(|commit| own.contains(&commit.to_string())) {
            base = registry.storage().0.commit(commit)?.parents.first().copied();
        }
        if base != now.head.commit && self.head == (Head { commit: base, ..now.head.clone() }) {
            *self = now;
        }
        Ok(())
    }

    /// The spots that are committed differently in `earlier`. None if that does not narrow it down.
    pub fn changes_since(&self, earlier: &Self, registry: &Registry) -> Option<Vec<Spot>> {
        if self.head.reference != earlier.head.reference {
            return None;
        }
        let (repo, prefix) = registry.storage();
        let mut spots = Vec::new();
        for area in Area::ALL {
            let tree = |commit: Option<Id>| {
                let path = format!("{prefix}{}", area.folder());
                repo.objects.tree(repo.objects.folder(repo.tree_of(commit)?, &path)?)
            };
            let (old, new) = (tree(earlier.head.commit).ok()?, tree(self.head.commit).ok()?);
            spots.extend(old.changes(&new).into_iter().map(|(entry, ..)| Spot::new(area, &entry)));
        }
        Some(spots)
    }
}
