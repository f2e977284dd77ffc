//! Signals from comparing stat data, where the kernel's events cannot be had.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    time::{Duration, Instant},
};

use super::source::{Place, Places, Signal};
use crate::skill::{Digest, Listing};

const SHORTEST: Duration = Duration::from_secs(1);
/// Unless told how often, it rests this many times as long as a round took: half a percent of a core.
const REST: u32 = 200;

pub struct Poller {
    places: Places,
    interval: Option<Duration>,
    stamps: BTreeMap<Place, Digest>,
    /// When the next round is due.
    pub due: Instant,
}

impl Poller {
    /// Starts from the disk as it is now.
    pub fn new(places: Places, interval: Option<Duration>) -> Self {
        let mut poller = Self { places, interval, stamps: BTreeMap::new(), due: Instant::now() };
        poller.round();
        poller
    }

    /// The places that changed since they were last looked at.
    pub fn round(&mut self) -> Vec<Place> {
        let started = Instant::now();
        let areas = self.places.areas().into_iter().flat_map(fs::read_dir);
        let listed = areas.flatten().flatten().filter_map(|entry| match self.places.signal(&entry.path()) {
            Some(Signal::Changed(place)) => Some(place),
            _ => None,
        });
        let changed = self.compare(listed.chain(self.stamps.keys().cloned()).collect());
        self.due = Instant::now() + self.interval.unwrap_or((started.elapsed() * REST).max(SHORTEST));
        changed
    }

    /// Those of `places` that changed since they were last looked at.
    pub fn compare(&mut self, places: BTreeSet<Place>) -> Vec<Place> {
        let has_changed = |place: &Place| match Listing::of(&self.places.path_of(place)) {
            Some(listing) => {
                let stamp = listing.stamp();
                self.stamps.insert(place.clone(), stamp) != Some(stamp)
            }
            None => self.stamps.remove(place).is_some(),
        };
        places.into_iter().filter(has_changed).collect()
    }
}
