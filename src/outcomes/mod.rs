//! How each skill has fared, on this machine or across the team: successes, failures and uses.
//!
//! Only counts and times are kept, never an input or an output. Each outcome is folded into its
//! [`Record`] as it arrives, so reading costs the same however many there have been.

#[cfg(feature = "export")]
mod hook;
#[cfg(feature = "export")]
mod payload;
mod record;
mod store;
mod team;

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;

#[cfg(feature = "export")]
pub use self::hook::{hook, read_payload};
pub use self::record::{Counts, Outcome, Record};
use self::store::Store;
pub use self::team::Shared;
use crate::{Code, Error, Home, Result, registry::Entry};

/// How long to wait for other writers.
const PATIENCE: Duration = Duration::from_secs(60);
/// The same, while an agent waits for something that matters more than the count.
const HASTE: Duration = Duration::from_secs(1);

/// One user's records. Any number of threads and processes may use them at once.
///
/// A record belongs to an entry's name, digest, revision and `since`. So a new revision or a restored
/// skill starts clean, whatever the clock says, and the earlier record stays stored.
#[derive(Debug)]
pub struct Outcomes {
    home: Home,
    folder: PathBuf,
    store: Mutex<Option<Store>>,
}

impl Outcomes {
    /// Opens nothing until the first call.
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), folder: home.state.join("outcomes"), store: Mutex::new(None) }
    }

    /// Adds an outcome that happened just now.
    pub fn record(&self, entry: &Entry, outcome: Outcome) -> Result<()> {
        self.record_all([(entry, outcome, Timestamp::now())])
    }

    /// [`Outcomes::record`], for work that must go on without it: it waits little, and only warns.
    pub fn note(&self, entry: &Entry, outcome: Outcome) {
        let outcomes = [(entry, outcome, Timestamp::now())];
        if let Err(error) = self.with_store(HASTE, |store| store.add(None, outcomes)) {
            tracing::warn!("no outcome was recorded for `{}`: {error}", entry.name);
        }
    }

    /// Adds all of `outcomes`, in their order, or none.
    pub fn record_all<'e>(
        &self,
        outcomes: impl IntoIterator<Item = (&'e Entry, Outcome, Timestamp)>,
    ) -> Result<()> {
        self.with_store(PATIENCE, |store| store.add(None, outcomes))
    }

    /// The record of each entry, in the same order. One with no outcomes has the default.
    ///
    /// Where the user shares outcomes, it includes the other machines' as of the last [`Outcomes::share`].
    pub fn records(&self, entries: &[Entry]) -> Result<Vec<Record>> {
        if !Store::exists(&self.folder)? {
            return Ok(vec![Record::default(); entries.len()]);
        }
        let with_team = self.is_sharing()?;
        self.with_store(PATIENCE, |store| store.read(entries, with_team))
    }

    /// Reads the whole store, and fails with the remedy if it is damaged.
    pub fn check(&self) -> Result<()> {
        if Store::exists(&self.folder)? { self.with_store(PATIENCE, Store::check) } else { Ok(()) }
    }

    fn is_sharing(&self) -> Result<bool> {
        Ok(self.home.settings()?.share_outcomes)
    }

    /// A number that changes whenever any record does. It opens nothing.
    pub fn version(&self) -> u64 {
        Store::stamp(&self.folder)
    }

    fn with_store<T>(&self, patience: Duration, work: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let mut kept = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let attempt = || {
            let store = match kept.take().filter(Store::is_in_place) {
                Some(store) => store.wait_up_to(patience).map(|()| store)?,
                None => Store::open(&self.folder, patience)?,
            };
            work(kept.insert(store))
        };
        attempt().map_err(|error| self.explain(error))
    }

    fn explain(&self, error: Error) -> Error {
        let message = format!("the outcomes in {} cannot be used: {error}", self.folder.display());
        let hint = (error.code == Code::Format)
            .then(|| "put back a copy of that folder, or move it away to start every record afresh".into());
        Error { message, hint, ..error }
    }
}
