//! Telling a reader that a registry may have changed. It records nothing, and can run beside a watcher.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    kernel::Kernel,
    poll::Poller,
    source::{Places, Signal, Source, Timed},
};
use crate::{Home, Registry, Shelf};

/// How often to ask for what raises no event here: the other tiers, and without events git too.
const RECHECK: Duration = Duration::from_secs(1);

pub struct Lookout {
    root: PathBuf,
    home: Home,
    /// None while the registry is away.
    source: Option<Source>,
    sender: UnboundedSender<Timed>,
    receiver: UnboundedReceiver<Timed>,
    catalog: Option<u64>,
    rechecked: Instant,
}

impl Lookout {
    /// From here on, no change is missed.
    pub fn new(registry: &Registry) -> Self {
        let (root, home) = (registry.root().into(), registry.home().clone());
        let ((sender, receiver), rechecked) = (unbounded_channel(), Instant::now());
        let mut lookout = Self { root, home, source: None, sender, receiver, catalog: None, rechecked };
        lookout.rewatch();
        lookout.recheck();
        lookout
    }

    /// Whether anything may have changed since it was last asked. It does not wait.
    pub fn saw_change(&mut self) -> bool {
        let (mut changed, mut is_lost, mut folders) = (false, false, Vec::new());
        while let Ok((signal, _)) = self.receiver.try_recv() {
            changed = true;
            match signal {
                Signal::Folder(_, path) => folders.push(path),
                Signal::Lost => is_lost = true,
                Signal::Changed(_) | Signal::Trust => {}
            }
        }
        let is_due = self.rechecked.elapsed() > RECHECK;
        match &mut self.source {
            Some(Source::Kernel(kernel)) => is_lost |= kernel.descend(folders).is_err(),
            Some(Source::Poller(poller)) if poller.due < Instant::now() => {
                changed |= !poller.round().is_empty()
            }
            Some(Source::Poller(_)) => {}
            None => is_lost |= is_due,
        }
        if is_lost {
            self.rewatch();
            changed |= self.source.is_some();
        }
        changed | ((is_due || changed) && self.recheck())
    }

    fn rewatch(&mut self) {
        // The old watches go first, as they count towards the limit.
        self.source = None;
        let Ok(registry) = Registry::open(&self.root, &self.home) else { return };
        let places = Places::of(&registry, Vec::new());
        self.source = Some(match Kernel::watch(&places, self.sender.clone()) {
            Ok(kernel) => Source::Kernel(kernel),
            Err(_) => Source::Poller(Poller::new(places, None)),
        });
    }

    fn recheck(&mut self) -> bool {
        self.rechecked = Instant::now();
        let catalog = Shelf::open(&self.root, &self.home).and_then(|shelf| shelf.version()).ok();
        std::mem::replace(&mut self.catalog, catalog) != catalog
    }
}
