//! When to look, and where. It has no clock and no disk: every call is told the time.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::{Duration, Instant},
};

use crate::registry::{Action, Area, Event, Reconciled, Scope, Spot};

/// How long a spot must be still for a save to count as finished.
pub const SETTLE: Duration = Duration::from_millis(50);
/// The least time between two drafts of one skill.
const COOLING: Duration = Duration::from_secs(2);
const GONE: Duration = Duration::from_secs(2);
const UNDONE: Duration = Duration::from_secs(5);
/// A fast-forward lets go of the index before it moves the ref. In between, its files look like edits.
const GIT_QUIET: Duration = Duration::from_millis(100);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
const SCAN_EVERY: Duration = Duration::from_secs(60);
/// A registry so large that scanning would take over a three-hundredth of the time is scanned less often.
const SCAN_REST: u32 = 300;
const LONGEST_SCAN_REST: Duration = Duration::from_secs(300);

/// One visit to the registry.
#[derive(Debug)]
pub struct Pass {
    pub promotes: bool,
    pub scope: Scope,
    pub overdue: BTreeSet<Spot>,
    started: Instant,
}

impl Pass {
    pub fn is_full(&self) -> bool {
        !self.scope.areas.is_empty()
    }
}

pub struct Schedule {
    /// Spots that changed, and when each will have settled.
    changed: BTreeMap<Spot, Instant>,
    /// Spots that were just drafted, and when each may be again.
    cooling: BTreeMap<Spot, Instant>,
    /// Deleted folders and undone edits, and when each is overdue.
    waiting: BTreeMap<Spot, Instant>,
    promotion: Option<Instant>,
    scan: Instant,
    /// No pass starts before either of these.
    held: Instant,
    retry: Instant,
    refusals: u32,
}

impl Schedule {
    /// A schedule that starts with a full scan.
    pub fn new(now: Instant) -> Self {
        let (changed, cooling, waiting) = Default::default();
        Self { changed, cooling, waiting, promotion: None, scan: now, held: now, retry: now, refusals: 0 }
    }

    pub fn touch(&mut self, spot: Spot, at: Instant) {
        self.waiting.remove(&spot);
        let settled = self.changed.entry(spot).or_insert(at);
        *settled = (at + SETTLE).max(*settled);
    }

    pub fn changed(&self) -> BTreeSet<Spot> {
        self.changed.keys().cloned().collect()
    }

    pub fn scan_all(&mut self, now: Instant) {
        self.scan = self.scan.min(now);
    }

    pub fn promote(&mut self, now: Instant) {
        self.promotion.get_or_insert(now);
    }

    /// Somebody else has just changed the index or `HEAD`, and may not be done.
    pub fn hold(&mut self, now: Instant) {
        (self.held, self.retry) = (now + GIT_QUIET, now);
    }

    /// Git has finished, so there is no reason to back off any longer.
    pub fn resume(&mut self, now: Instant) {
        self.retry = now;
    }

    /// When the next pass is due.
    pub fn due(&self) -> Instant {
        let changed = self.changed.iter().map(|(spot, &settled)| self.ripe_at(spot, settled));
        let times = changed.chain(self.waiting.values().copied()).chain(self.promotion);
        times.fold(self.scan, Instant::min).max(self.held).max(self.retry)
    }

    fn ripe_at(&self, spot: &Spot, settled: Instant) -> Instant {
        self.cooling.get(spot).map_or(settled, |&cooled| cooled.max(settled))
    }

    /// The pass that is due, if any. It stays due until it is `done`.
    pub fn pass(&mut self, now: Instant) -> Option<Pass> {
        if self.due() > now {
            return None;
        }
        self.cooling.retain(|_, cooled| *cooled > now);
        let is_full = self.scan <= now;
        let mut scope = if is_full { Scope::all() } else { Scope::default() };
        // What a full scan has to leave out is looked at afterwards.
        for spot in self.cooling.keys().filter(|_| is_full) {
            self.changed.entry(spot.clone()).or_insert(now);
        }
        for (spot, &settled) in &self.changed {
            let set = if self.ripe_at(spot, settled) <= now { &mut scope.spots } else { &mut scope.except };
            set.insert(spot.clone());
        }
        // Every pass checks on these, so that what has come back stops waiting.
        scope.spots.extend(self.waiting.keys().cloned());
        let overdue = self.waiting.iter().filter(|(_, at)| **at <= now).map(|(spot, _)| spot.clone());
        let promotes = is_full || self.promotion.is_some();
        Some(Pass { promotes, scope, overdue: overdue.collect(), started: now })
    }

    pub fn done(&mut self, pass: &Pass, outcome: &Reconciled, now: Instant) {
        self.changed.retain(|spot, _| !pass.scope.spots.contains(spot));
        (self.promotion, self.refusals) = (None, 0);
        if pass.is_full() {
            self.scan = now + ((now - pass.started) * SCAN_REST).clamp(SCAN_EVERY, LONGEST_SCAN_REST);
        }
        let drafts = outcome.events.iter().filter(|event| event.event == Action::Draft);
        self.cooling.extend(drafts.flat_map(spots_of).map(|spot| (spot, now + COOLING)));

        let before = mem::take(&mut self.waiting);
        for (spots, grace) in [(&outcome.gone, GONE), (&outcome.undone, UNDONE)] {
            let deadline = |spot: &Spot| (spot.clone(), before.get(spot).copied().unwrap_or(now + grace));
            self.waiting.extend(spots.iter().map(deadline));
        }
    }

    /// Git was in the way, so all stays due for later. Returns how many times in a row that has been.
    pub fn refused(&mut self, now: Instant) -> u32 {
        self.retry = now + back_off(self.refusals);
        self.refusals += 1;
        self.refusals
    }
}

/// How long to wait after git was in the way, when it has been `refusals` times before.
pub fn back_off(refusals: u32) -> Duration {
    (SETTLE * 2u32.pow(refusals.min(16))).min(LONGEST_BACK_OFF)
}

/// Wherever the bytes of a draft can have come from.
fn spots_of(draft: &Event) -> Vec<Spot> {
    let id = draft.id.as_ref().unwrap_or(&draft.skill);
    let own = Area::ALL.into_iter().flat_map(|area| [id, &format!("{id}.md")].map(|it| Spot::new(area, it)));
    own.chain([Spot::new(Area::Skills, &draft.skill)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A schedule past its first scan, on a clock that counts milliseconds.
    struct Bench(Schedule, Instant);

    impl Bench {
        fn new() -> Self {
            let zero = Instant::now();
            let mut bench = Self(Schedule::new(zero), zero);
            assert!(bench.run(Reconciled::default()).1.is_full());
            bench
        }

        fn at(&self, millis: u64) -> Instant {
            self.1 + Duration::from_millis(millis)
        }

        fn save(&mut self, name: &str, millis: u64) {
            self.0.touch(spot(name), self.at(millis));
        }

        /// Runs the next pass, and says when that was.
        fn run(&mut self, outcome: Reconciled) -> (u128, Pass) {
            let now = self.0.due();
            assert!(self.0.pass(now - Duration::from_millis(1)).is_none());
            let pass = self.0.pass(now).unwrap();
            self.0.done(&pass, &outcome, now);
            ((now - self.1).as_millis(), pass)
        }
    }

    fn spot(name: &str) -> Spot {
        Spot::new(Area::Candidates, name)
    }

    fn drafted(name: &str) -> Reconciled {
        let (skill, commit) = (name.into(), String::new());
        let draft = Event {
            branch: None,
            event: Action::Draft,
            skill,
            id: None,
            digest: None,
            revision: None,
            commit,
        };
        Reconciled { events: vec![draft], ..Reconciled::default() }
    }

    fn gone(name: &str) -> Reconciled {
        Reconciled { gone: vec![spot(name)], ..Reconciled::default() }
    }

    #[test]
    fn a_save_waits_until_its_own_spot_is_still() {
        let mut bench = Bench::new();
        [("a", 0), ("b", 10), ("a", 40)].into_iter().for_each(|(name, at)| bench.save(name, at));
        let (when, Pass { scope, promotes, .. }) = bench.run(drafted("b"));
        assert_eq!(
            (when, promotes, scope.spots, scope.except),
            (60, false, [spot("b")].into(), [spot("a")].into())
        );
        assert_eq!(bench.run(drafted("a")).0, 90);
    }

    #[test]
    fn only_a_commit_delays_the_next_save() {
        let mut bench = Bench::new();
        bench.save("a", 0);
        bench.run(Reconciled::default());
        bench.save("a", 100);
        assert_eq!(bench.run(drafted("a")).0, 150);
        bench.save("a", 200);
        assert_eq!(bench.run(drafted("a")).0, 2150);
    }

    #[test]
    fn a_full_scan_comes_back_for_what_it_left_out() {
        let mut bench = Bench::new();
        bench.save("a", 59_000);
        bench.run(drafted("a"));
        let (when, scan) = bench.run(Reconciled::default());
        assert!(when == 60_000 && scan.is_full() && scan.promotes && scan.scope.except.contains(&spot("a")));
        let (when, pass) = bench.run(Reconciled::default());
        assert!(when == 61_050 && pass.scope.spots.contains(&spot("a")));
    }

    #[test]
    fn a_folder_is_overdue_two_seconds_after_it_last_went() {
        let mut bench = Bench::new();
        for (name, at) in [("a", 0), ("a", 1000), ("other", 1500)] {
            bench.save(name, at);
            assert!(bench.run(gone("a")).1.overdue.is_empty());
        }
        let (when, pass) = bench.run(Reconciled::default());
        assert_eq!((when, pass.overdue), (3050, [spot("a")].into()));
    }

    #[test]
    fn an_undone_edit_waits_five_seconds_unless_it_is_redone() {
        let mut bench = Bench::new();
        bench.save("a", 0);
        bench.run(Reconciled { undone: vec![spot("a-refinement")], ..Reconciled::default() });
        assert_eq!(bench.0.due(), bench.at(5050));
        bench.save("a", 1000);
        bench.run(Reconciled::default());
        assert_eq!(bench.0.due(), bench.at(60_000));
    }

    #[test]
    fn git_holds_passes_back_and_nothing_is_forgotten() {
        let mut bench = Bench::new();
        bench.save("a", 0);
        bench.0.hold(bench.at(20));
        for when in [120, 170, 270, 470] {
            assert_eq!(bench.0.due(), bench.at(when));
            bench.0.pass(bench.at(when)).unwrap();
            bench.0.refused(bench.at(when));
        }
        bench.0.resume(bench.at(500));
        let (when, pass) = bench.run(drafted("a"));
        assert_eq!((when, pass.scope.spots), (500, [spot("a")].into()));
    }
}
