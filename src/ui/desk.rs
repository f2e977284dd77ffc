//! What pages work from: the registry, and the lists that are kept ready so that a page costs only its rows.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::watch;

use super::route::Params;
use crate::{
    Home, Passphrase, Registry, Result, Shelf, Signer,
    registry::{Attention, Candidate, Entry, Proposed},
    search::Search,
};

pub struct Desk {
    root: PathBuf,
    home: Home,
    key: Option<PathBuf>,
    search: Search,
    version: watch::Sender<u64>,
}

/// All that waits for a person.
pub struct Queue {
    /// By id.
    pub candidates: Vec<Candidate>,
    pub proposals: Vec<Proposed>,
    pub attention: Vec<Attention>,
}

impl Desk {
    pub fn open(registry: &Registry, key: Option<PathBuf>) -> Result<Arc<Self>> {
        let (root, home) = (registry.root().into(), registry.home().clone());
        let search = Search::new(Shelf::new(Some(registry), &home)?);
        Ok(Arc::new(Self { root, home, key, search, version: watch::Sender::new(0) }))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// A registry keeps what it has read, so each request opens its own.
    pub fn registry(&self) -> Result<Registry> {
        Registry::open(&self.root, &self.home)
    }

    pub fn shelf(&self) -> Result<Shelf> {
        Shelf::open(&self.root, &self.home)
    }

    pub fn search(&self) -> &Search {
        &self.search
    }

    /// The approval key, with the passphrase that the form holds, if any.
    pub fn signer(&self, form: &Params) -> Result<Signer> {
        let signer = Signer::require(self.key.as_deref(), &self.home)?;
        Ok(signer.with_passphrase(Passphrase::new(form.get("passphrase"), &self.home)?))
    }

    pub fn has_key(&self) -> Result<bool> {
        Ok(Signer::configured(self.key.as_deref(), &self.home)?.is_some())
    }

    /// For listing only: whatever is shown for signing is read afresh.
    pub fn queue(&self) -> Result<Arc<Queue>> {
        let registry = self.registry()?;
        let (candidates, proposals) = (registry.candidates()?, registry.proposals()?);
        Ok(Arc::new(Queue { candidates, proposals, attention: registry.status()?.attention }))
    }

    /// Every skill of every tier, by name and then tier.
    pub fn entries(&self) -> Result<Arc<Vec<Entry>>> {
        self.shelf()?.entries().map(Arc::new)
    }

    /// How many things wait in the queue.
    pub fn waiting(&self) -> usize {
        self.queue().map_or(0, |queue| queue.candidates.len() + queue.proposals.len())
    }

    /// A number that changes whenever a page might.
    pub fn version(&self) -> u64 {
        *self.version.borrow()
    }

    pub fn subscribe(&self) -> watch::Receiver<u64> {
        self.version.subscribe()
    }

    /// Makes the lists show what an action has just done.
    pub fn catch_up(&self) {
        self.version.send_modify(|version| *version += 1);
    }
}
