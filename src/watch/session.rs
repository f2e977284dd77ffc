//! The loop's body: wait for a signal or a deadline, then do the one job that is due.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, mem,
    path::PathBuf,
    time::{Duration, Instant},
};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    Mode, Notice,
    checkout::Checkout,
    guard::Guard,
    housekeeping::{Packer, release_memory},
    instance::Instance,
    kernel::Kernel,
    poll::Poller,
    retirer::Retirer,
    schedule::{Pass, SETTLE, Schedule, back_off},
    source::{Place, Places, Signal, Source, Timed},
};
use crate::{
    At, Code, Error, Home, Registry, Result,
    registry::{Area, Candidate, Overdue, Reconciled, Spot, Tracker, Update},
};

/// How often to look for a registry that has gone.
const ABSENT: Duration = Duration::from_secs(1);
/// The least time before a job that the disk failed is tried again.
const RETRY: Duration = Duration::from_secs(1);
/// Housekeeping comes this long after a pass, at a moment with nothing else to do.
const TIDY_AFTER: Duration = Duration::from_secs(1);
/// Editors run `git status` all day. Only a refusal that lasts is worth a line.
const REFUSALS_TO_TELL: u32 = 3;

/// What the session does, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Rewatch,
    Poll,
    Pass,
    /// Part of a pass, but one that fails on its own.
    Promote,
    Verify,
    /// Reading which agent folders there are, and whether any tier has changed.
    Refresh,
    Guard,
    Retire,
    Tidy,
}

pub struct Session {
    root: PathBuf,
    home: Home,
    mode: Mode,
    instance: Instance,
    /// None while the registry is away.
    source: Option<Source>,
    sender: UnboundedSender<Timed>,
    receiver: UnboundedReceiver<Timed>,
    inbox: Vec<Timed>,
    schedule: Schedule,
    guard: Guard,
    retirer: Retirer,
    /// The agent folders that the source covers.
    targets: Vec<PathBuf>,
    /// When the jobs are due that no schedule of their own times.
    agenda: BTreeMap<Job, Instant>,
    checkout: Checkout,
    tracker: Option<Tracker>,
    packer: Packer,
    notices: Vec<Notice>,
    /// What has been said already: each job's last failure, and the candidates that stay out of git.
    failures: BTreeMap<Job, String>,
    unrecorded: BTreeSet<String>,
    /// How often the disk has failed since all was last well.
    setbacks: u32,
}

impl Session {
    /// Claims the registry, watches it, and catches up with what happened while nobody did.
    pub fn start(registry: Registry, mode: Mode) -> Result<Self> {
        let (sender, receiver) = unbounded_channel();
        let mut session = Self {
            root: registry.root().into(),
            home: registry.home().clone(),
            mode,
            instance: Instance::claim(&registry)?,
            source: None,
            sender,
            receiver,
            inbox: Vec::new(),
            schedule: Schedule::new(Instant::now()),
            guard: Guard::default(),
            retirer: Retirer::default(),
            targets: Vec::new(),
            agenda: BTreeMap::new(),
            checkout: Checkout::of(&registry)?,
            tracker: registry.catalog().and_then(Tracker::new).ok(),
            packer: Packer::default(),
            notices: Vec::new(),
            failures: BTreeMap::new(),
            unrecorded: BTreeSet::new(),
            setbacks: 0,
        };
        session.rewatch(&registry)?;
        drop(registry);
        session.step()?;
        let (path, pid, polling) = (session.root.clone(), std::process::id(), session.is_polling());
        session.notices.insert(0, Notice::Ready { path, pid, polling });
        Ok(session)
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        mem::take(&mut self.notices)
    }

    /// Returns when there may be something to do. It can be cancelled.
    pub async fn wait(&mut self) {
        let due = self.jobs().map(|(_, due)| due).min().unwrap_or_else(Instant::now);
        self.inbox.extend(tokio::time::timeout_at(due.into(), self.receiver.recv()).await.ok().flatten());
    }

    /// Does the most urgent job. It fails only if another watcher has taken over.
    pub fn step(&mut self) -> Result<()> {
        self.read_signals();
        let now = Instant::now();
        let Some(job) = self.jobs().filter(|(_, due)| *due <= now).map(|(job, _)| job).min() else {
            return Ok(());
        };
        self.agenda.remove(&job);
        // A registry keeps what it has read, so each job opens its own.
        let outcome = match Registry::open(&self.root, &self.home) {
            Ok(registry) => self.work(job, registry),
            Err(error) => {
                self.source = None;
                self.agenda = [(Job::Rewatch, now + ABSENT)].into();
                self.fail(Job::Rewatch, error);
                return Ok(());
            }
        };
        match outcome {
            Ok(()) => {}
            Err(error) if job == Job::Rewatch && error.code == Code::Exists => return Err(error),
            Err(error) => self.fail(job, error),
        }
        Ok(())
    }

    fn jobs(&self) -> impl Iterator<Item = (Job, Instant)> {
        let pass = self.source.as_ref().map(|_| (Job::Pass, self.schedule.due()));
        let guard = self.source.as_ref().and(self.guard.due()).map(|due| (Job::Guard, due));
        let retire = self.source.as_ref().and(self.retirer.due()).map(|due| (Job::Retire, due));
        let poll = match &self.source {
            Some(Source::Poller(poller)) => Some((Job::Poll, poller.due)),
            _ => None,
        };
        self.agenda.iter().map(|(job, due)| (*job, *due)).chain(pass).chain(guard).chain(retire).chain(poll)
    }

    fn plan(&mut self, job: Job, due: Instant) {
        self.agenda.entry(job).or_insert(due);
    }

    fn work(&mut self, job: Job, registry: Registry) -> Result<()> {
        match job {
            Job::Rewatch => self.rewatch(&registry)?,
            Job::Poll => self.poll(Poller::round),
            Job::Pass | Job::Promote => return self.pass(&registry),
            Job::Verify => {
                self.plan(Job::Refresh, Instant::now());
                self.retirer.look(Instant::now());
                self.verify(&registry)?;
            }
            Job::Refresh => {
                self.guard.refresh(&registry)?;
                self.cover_targets();
            }
            Job::Guard => self.sync_targets(&registry),
            Job::Retire => {
                let events = self.retirer.pass(&registry)?;
                self.notices.extend(events.into_iter().map(Notice::Committed));
            }
            Job::Tidy => {
                release_memory();
                return self.packer.start(registry);
            }
        }
        self.failures.remove(&job);
        Ok(())
    }

    fn fail(&mut self, job: Job, error: Error) {
        // No event tells that a full disk has room again.
        if matches!(error.code, Code::Io | Code::Git) {
            self.setbacks = if self.failures.is_empty() { 0 } else { self.setbacks.saturating_add(1) };
            self.schedule.scan_all(Instant::now() + RETRY + back_off(self.setbacks));
        }
        let is_told = self.failures.values().any(|message| *message == error.message);
        self.failures.insert(job, error.message.clone());
        self.notices.extend((!is_told).then_some(Notice::Failed(error)));
    }

    fn read_signals(&mut self) {
        let mut signals = mem::take(&mut self.inbox);
        signals.extend(std::iter::from_fn(|| self.receiver.try_recv().ok()));
        let mut folders = BTreeMap::new();
        for (signal, at) in signals {
            match signal {
                Signal::Changed(place) => self.touch(place, at),
                Signal::Folder(place, path) if path.is_dir() => drop(folders.insert(path, place)),
                Signal::Folder(place, _) => self.touch(place, at),
                // One git command raises many, and a pass that is about to be due should not wait for this.
                Signal::Trust => self.plan(Job::Verify, at + SETTLE),
                Signal::Lost => {
                    self.schedule.hold(at);
                    self.plan(Job::Rewatch, at + SETTLE);
                }
            }
        }
        if let Some(Source::Kernel(kernel)) = &mut self.source
            && !folders.is_empty()
            && kernel.descend(folders.keys().cloned().collect()).is_err()
        {
            self.plan(Job::Rewatch, Instant::now());
        }
        // What was written before the watch raised no event, so a new folder settles from now.
        folders.into_values().for_each(|place| self.touch(place, Instant::now()));
    }

    fn touch(&mut self, place: Place, at: Instant) {
        match place {
            Place::Spot(spot) => self.schedule.touch(spot, at),
            Place::Copy(folder, entry) => self.guard.touch(&folder, entry, at),
        }
    }

    /// Watches everything anew. There is no telling what was missed, so a full scan follows.
    fn rewatch(&mut self, registry: &Registry) -> Result<()> {
        // The old watches go first, as they count towards the limit.
        self.source = None;
        self.agenda.insert(Job::Rewatch, Instant::now() + ABSENT);
        // It must exist to be watched, for the day that the registry is trusted.
        fs::create_dir_all(registry.state_dir()).at(registry.state_dir())?;
        if let Err(error) = self.guard.refresh(registry) {
            self.fail(Job::Refresh, error);
        }
        self.targets = self.guard.folders();
        let places = Places::of(registry, self.targets.clone());
        let source = match self.mode {
            Mode::Poll(interval) => Source::Poller(Poller::new(places, interval)),
            Mode::Events => Kernel::watch(&places, self.sender.clone()).map_or_else(
                |reason| {
                    self.notices.push(Notice::Polling(reason));
                    Source::Poller(Poller::new(places, None))
                },
                Source::Kernel,
            ),
        };
        self.instance.renew(registry, matches!(source, Source::Poller(_)))?;
        self.source = Some(source);
        self.agenda.remove(&Job::Rewatch);
        self.schedule.scan_all(Instant::now());
        Ok(())
    }

    fn is_polling(&self) -> bool {
        matches!(self.source, Some(Source::Poller(_)))
    }

    fn poll(&mut self, look: impl FnOnce(&mut Poller) -> Vec<Place>) {
        if let Some(Source::Poller(poller)) = &mut self.source {
            look(poller).into_iter().for_each(|place| self.touch(place, Instant::now()));
            self.plan(Job::Verify, Instant::now());
        }
    }

    /// Takes in what others have done with git since the last look.
    fn observe(&mut self, registry: &Registry) -> Result<()> {
        let (seen, now) = (Checkout::of(registry)?, Instant::now());
        let before = mem::replace(&mut self.checkout, seen.clone());
        if seen.head != before.head {
            self.schedule.promote(now);
            match seen.changes_since(&before, registry) {
                Some(spots) => spots.into_iter().for_each(|spot| self.schedule.touch(spot, now)),
                None => self.schedule.scan_all(now),
            }
        }
        if (&seen.head, seen.index) != (&before.head, before.index) {
            self.schedule.hold(now);
        } else if seen.is_idle && !before.is_idle {
            self.schedule.resume(now);
        }
        Ok(())
    }

    fn pass(&mut self, registry: &Registry) -> Result<()> {
        if self.is_polling() {
            // With no events, only a second look shows that a save has settled.
            let changed = self.schedule.changed().into_iter().map(Place::Spot).collect();
            self.poll(|poller| poller.compare(changed));
        }
        let observed = self.observe(registry);
        let Some(pass) = self.schedule.pass(Instant::now()) else { return observed };
        let outcome = observed.and_then(|()| self.commit(registry, &pass));
        let now = Instant::now();
        self.plan(Job::Tidy, now + TIDY_AFTER);
        if pass.is_full() {
            self.plan(Job::Verify, now);
            self.guard.scan_all(now);
            self.retirer.reconsider(now);
        }
        match outcome {
            Ok(reconciled) => {
                self.schedule.done(&pass, &reconciled, now);
                self.failures.remove(&Job::Pass);
                self.note_unrecorded(&pass, reconciled.unrecorded);
                self.notices.extend(reconciled.events.into_iter().map(Notice::Committed));
                self.notices.extend(reconciled.tested.into_iter().map(Notice::tested));
            }
            Err(error) if error.code == Code::Busy => {
                let is_lasting = self.schedule.refused(now) == REFUSALS_TO_TELL;
                self.notices.extend(is_lasting.then_some(Notice::Busy(error)));
            }
            // Keeping these spots would let one bad one fail every pass. The next full scan tries again.
            Err(error) => {
                self.schedule.done(&pass, &Reconciled::default(), now);
                return Err(error);
            }
        }
        Ok(())
    }

    fn commit(&mut self, registry: &Registry, pass: &Pass) -> Result<Reconciled> {
        match pass.promotes.then(|| registry.promote_unattended()) {
            None => {}
            Some(Ok(events)) => {
                self.failures.remove(&Job::Promote);
                self.checkout.follow(registry, &events).unwrap_or_default();
                self.notices.extend(events.into_iter().map(Notice::Committed));
            }
            Some(Err(error)) if error.code == Code::Busy => return Err(error),
            // Drafts are worth recording even where nothing can be promoted.
            Some(Err(error)) => self.fail(Job::Promote, error),
        }
        let reconciled = registry.reconcile(&pass.scope, &Overdue::Only(pass.overdue.clone()))?;
        // If this fails, the commit is taken for somebody else's, which only costs a second look.
        self.checkout.follow(registry, &reconciled.events).unwrap_or_default();
        Ok(reconciled)
    }

    fn note_unrecorded(&mut self, pass: &Pass, candidates: Vec<Candidate>) {
        let spot_of = |path: &str| {
            let (folder, below) = path.split_once('/')?;
            let area = Area::ALL.into_iter().find(|area| area.folder() == folder)?;
            Some(Spot::new(area, below.split('/').next()?))
        };
        let told = self.unrecorded.clone();
        self.unrecorded.retain(|path| spot_of(path).is_some_and(|spot| !pass.scope.covers(&spot)));
        for candidate in candidates {
            let path = candidate.path.strip_prefix(&self.root).unwrap_or(&candidate.path);
            let path = path.to_string_lossy().into_owned();
            self.notices.extend((!told.contains(&path)).then(|| Notice::unrecorded(candidate)));
            self.unrecorded.insert(path);
        }
    }

    fn sync_targets(&mut self, registry: &Registry) {
        if self.is_polling() {
            let changed =
                self.guard.changed().map(|(folder, entry)| Place::Copy(folder.clone(), entry.clone()));
            let changed = changed.collect();
            self.poll(|poller| poller.compare(changed));
        }
        self.notices.extend(self.guard.sync(registry));
        self.cover_targets();
    }

    fn cover_targets(&mut self) {
        if !self.guard.is_covered_by(&self.targets) {
            self.plan(Job::Rewatch, Instant::now());
        }
    }

    /// Verifies the trusted branch. It goes on while git is at work, since it only reads objects.
    fn verify(&mut self, registry: &Registry) -> Result<()> {
        self.observe(registry)?;
        let updates = match &mut self.tracker {
            Some(tracker) => tracker.poll()?,
            // The catalog could not be read until now, so all of it is news.
            None => {
                let catalog = registry.catalog()?;
                let (tracker, entries) = (Tracker::new(catalog.clone())?, catalog.entries()?);
                self.tracker = Some(tracker);
                entries.into_iter().map(|it| Update { name: it.name.clone(), entry: Some(it) }).collect()
            }
        };
        if !updates.is_empty() {
            self.catalog_changed(updates);
        }
        Ok(())
    }

    fn catalog_changed(&mut self, updates: Vec<Update>) {
        let now = Instant::now();
        self.plan(Job::Tidy, now + TIDY_AFTER);
        for update in updates {
            // The same bytes on disk can be signed one moment, and an edit the next.
            self.schedule.touch(Spot::new(Area::Skills, &update.name), now);
            self.notices.push(Notice::Catalog(update));
        }
    }
}
