//! What pages work from: the registry, and the lists that are kept ready so that a page costs only its rows.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fs, mem,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use tokio::sync::watch;
use tokio_stream::{Stream, StreamExt, wrappers::WatchStream};

use super::route::Params;
use crate::{
    Home, Passphrase, Registry, Result, Shelf, Signer,
    capability::{self, Moment},
    outcomes::Outcomes,
    registry::{Attention, Candidate, Entry, Proposed},
    search::Search,
    watch::Lookout,
};

/// How long changes gather before the lists are read again.
const SETTLE: Duration = Duration::from_millis(100);

pub struct Desk {
    root: PathBuf,
    home: Home,
    key: Option<PathBuf>,
    search: Search,
    /// The version, and what was read for it.
    kept: watch::Sender<(u64, Arc<Kept>)>,
    /// Held while reading ahead, so that older lists never replace newer ones.
    turn: Mutex<()>,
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
        Ok(Arc::new(Self { root, home, key, search, kept: watch::Sender::default(), turn: Mutex::default() }))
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
        self.kept(Self::read_queue)
    }

    fn read_queue(&self) -> Result<Queue> {
        let registry = self.registry()?;
        let (candidates, proposals) = (registry.candidates()?, registry.proposals()?);
        Ok(Queue { candidates, proposals, attention: registry.status()?.attention })
    }

    /// Every skill of every tier, by name and then tier.
    pub fn entries(&self) -> Result<Arc<Vec<Entry>>> {
        self.kept(Self::read_entries)
    }

    fn read_entries(&self) -> Result<Vec<Entry>> {
        self.shelf()?.entries()
    }

    /// What `read` gives, or gave since the last change. One value of each type is kept.
    pub fn kept<T: Send + Sync + 'static>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<Arc<T>> {
        let kept = self.kept.borrow().1.clone();
        kept.get(|| read(self))
    }

    /// How many things wait in the queue.
    pub fn waiting(&self) -> usize {
        let previews = capability::pending(&self.home, Moment::now()).map_or(0, |it| it.len());
        previews + self.queue().map_or(0, |queue| queue.candidates.len() + queue.proposals.len())
    }

    /// A number that changes whenever a page might.
    pub fn version(&self) -> u64 {
        self.kept.borrow().0
    }

    /// The version, now and at each change.
    pub fn versions(&self) -> impl Stream<Item = u64> + use<> {
        WatchStream::new(self.kept.subscribe()).map(|(version, _)| version)
    }

    /// Reads the lists again. Until they are ready, pages are drawn from the old ones.
    pub fn catch_up(&self) {
        let _turn = self.turn.lock();
        let fresh = Kept::default();
        // A failure is not kept, so the page that needs the list meets it again and shows it.
        fresh.get(|| self.read_queue()).ok();
        fresh.get(|| self.read_entries()).ok();
        self.replace(fresh);
    }

    fn replace(&self, fresh: Kept) {
        self.kept.send_modify(|(version, kept)| (*version, *kept) = (*version + 1, Arc::new(fresh)));
    }

    /// Keeps up with what people and other programs do, for as long as the process lives.
    pub fn follow(&self, mut lookout: Lookout, read_ahead: fn(&Self)) -> ! {
        // These are in no list that is read ahead, so a change to them costs little.
        let (previews, outcomes) = (capability::previews_folder(&self.home), Outcomes::new(&self.home));
        let stamp = || (fs::metadata(&previews).and_then(|it| it.modified()).ok(), outcomes.version());
        let mut seen = stamp();
        read_ahead(self);
        loop {
            thread::sleep(SETTLE);
            let before = mem::replace(&mut seen, stamp());
            if lookout.saw_change() {
                let started = Instant::now();
                self.catch_up();
                read_ahead(self);
                // A stream of saves to a large registry gets at most half the time.
                thread::sleep(started.elapsed());
            } else if before != seen {
                let (_turn, fresh) = (self.turn.lock(), Kept::default());
                self.queue().map(|it| fresh.put(it)).ok();
                self.entries().map(|it| fresh.put(it)).ok();
                self.replace(fresh);
            }
        }
    }
}

/// One value of each type.
#[derive(Default)]
struct Kept(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl Kept {
    fn get<T: Send + Sync + 'static>(&self, read: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&TypeId::of::<T>()).cloned();
        known.and_then(|it| it.downcast().ok()).map_or_else(|| Ok(self.put(Arc::new(read()?))), Ok)
    }

    fn put<T: Send + Sync + 'static>(&self, value: Arc<T>) -> Arc<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(TypeId::of::<T>(), value.clone());
        value
    }
}
