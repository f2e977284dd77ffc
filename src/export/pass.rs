//! Carrying out a plan, in an order that a crash may cut anywhere:
//!
//! 1. Commit what was written as candidates.
//! 2. Note in the manifest what is now safe in git, and what is about to arrive.
//! 3. Swap the entries.
//! 4. Look again at what came out, which may hold a write made since step 1, and only then delete it.
//! 5. Note what is there now.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{
    Look, Step, StepKind, Synced, Target,
    manifest::{Found, Manifest, Record, Source},
    plan::{Item, Plan, Seen, Verdict},
    staging::{Staging, carry_junk},
    writers::has_writer,
};
use crate::{
    At, Code, Error, Registry, Result, Shelf,
    registry::{
        Event, Skill,
        capture::{Kept, Manner, Written},
    },
    skill::{self, Digest, Listing},
};

pub struct Pass<'a> {
    registry: &'a Registry,
    target: &'a Target,
    manifest: &'a Manifest,
    staging: Staging,
    steps: BTreeMap<String, Step>,
    events: Vec<Event>,
}

impl<'a> Pass<'a> {
    pub fn new(registry: &'a Registry, target: &'a Target, manifest: &'a Manifest) -> Result<Self> {
        target.ensure_unlinked()?;
        let staging = Staging::beside(&target.path, &manifest.nonce()?);
        Ok(Self { registry, target, manifest, staging, steps: BTreeMap::new(), events: Vec::new() })
    }

    pub fn run(mut self, look: &Look, except: &BTreeSet<String>) -> Result<Synced> {
        let Self { registry, target, manifest, .. } = self;
        let is_new = !manifest.is_adopted()?;
        if is_new {
            manifest.adopt(target.list()?.keys())?;
            manifest.mark_adopted()?;
        }
        let look = if is_new || !target.path.is_dir() { &Look::All } else { look };
        fs::create_dir_all(&target.path).at(&target.path)?;
        // What a crash left behind.
        self.clear_outgoing()?;

        let Plan { shelf, guarded, mut items } = Plan::make(registry, target, manifest, look, except)?;
        let mut records = Vec::new();
        for item in items.extract_if(.., |item| item.verdict == Verdict::Right) {
            let record = item.record.settled(item.wanted.as_ref().and_then(Source::of), item.seen.memo());
            records.extend((record != item.record).then_some((item.entry, record)));
        }
        self.capture(&shelf, &mut items)?;
        records.extend(self.swap(&shelf, &mut items)?);
        manifest.save(records.iter().map(|(entry, record)| (entry, record)))?;
        self.staging.close();
        Ok(Synced {
            path: target.path.clone(),
            guarded,
            steps: self.steps.into_values().collect(),
            events: self.events,
        })
    }

    /// Puts the written items in the queue, and gives each its next verdict.
    fn capture(&mut self, shelf: &Shelf, items: &mut [Item]) -> Result<()> {
        let written = items.iter_mut().filter(|it| matches!(it.verdict, Verdict::Queue | Verdict::Capture));
        let (users, own): (Vec<_>, _) =
            written.partition(|it| it.record.copy.is_some_and(|copy| copy.user_tier));
        self.capture_into(self.registry, shelf, own);
        // An edit of the user's own skill must not be committed to a project.
        if !users.is_empty() {
            let home = self.registry.home();
            match Registry::open(&home.user_registry()?, home) {
                Ok(registry) => self.capture_into(&registry, shelf, users),
                Err(error) => users.into_iter().for_each(|item| item.fail(&error)),
            }
        }
        Ok(())
    }

    fn capture_into(&mut self, registry: &Registry, shelf: &Shelf, items: Vec<&mut Item>) {
        let target = self.target;
        let read = |item: &mut Item| item.written(target, shelf).inspect_err(|error| item.fail(error)).ok();
        let (items, writes): (Vec<_>, Vec<_>) =
            items.into_par_iter().filter_map(|item| read(item).map(|written| (item, written))).unzip();
        match registry.capture(&writes) {
            Ok((kept, events)) => {
                self.events.extend(events);
                for ((item, written), kept) in items.into_iter().zip(&writes).zip(kept) {
                    item.note(written.files.digest(), kept, registry.root() != self.registry.root());
                }
            }
            Err(error) => items.into_iter().for_each(|item| item.fail(&error)),
        }
    }

    /// Swaps the items that are to make way, and returns the records of those that did.
    fn swap(&mut self, shelf: &Shelf, items: &mut Vec<Item>) -> Result<Vec<(String, Record)>> {
        for item in items.iter_mut() {
            item.record.memo = item.seen.memo().or(item.record.memo);
            if let Verdict::Swap(step) | Verdict::Leave(step) = &item.verdict {
                self.steps.insert(item.entry.clone(), step.clone());
            }
            if matches!(item.verdict, Verdict::Swap(_)) {
                item.record.spare.extend(item.wanted.as_ref().and_then(|it| it.digest));
                item.record.spare.sort_unstable();
                item.record.spare.dedup();
            }
        }
        self.manifest.save(items.iter().map(|item| (&item.entry, &item.record)))?;
        items.retain(|item| matches!(item.verdict, Verdict::Swap(_)));
        if items.is_empty() {
            return Ok(Vec::new());
        }

        let (staging, folder) = (&self.staging, &self.target.path);
        staging.open()?;
        let wanted: Vec<_> = items.iter().filter_map(|item| item.wanted.as_ref()).collect();
        let mut outcomes = shelf.read_each(&wanted, |entry, skill| {
            let put = skill.and_then(|skill| {
                let (copy, stamp) =
                    (Source::of(skill.entry()), staging.put(&folder.join(&*entry.name), skill.files())?);
                Ok((copy, stamp.zip(skill.entry().digest)))
            });
            (entry.name.to_string(), put)
        })?;
        let leaving = items.iter().filter(|item| item.wanted.is_none());
        outcomes.extend(leaving.map(|it| (it.entry.clone(), staging.take(&it.path).map(|()| (None, None)))));
        let late = self.clear_outgoing()?;

        let records: BTreeMap<_, _> = items.iter().chain(&late).map(|it| (&it.entry, &it.record)).collect();
        let mut settled = Vec::new();
        for (entry, outcome) in outcomes {
            match outcome {
                Ok((copy, memo)) => settled.push((entry.clone(), records[&entry].settled(copy, memo))),
                Err(error) => drop(self.steps.insert(entry.clone(), Step::failed(&entry, &error))),
            }
        }
        Ok(settled)
    }

    /// Disposes of what came out of the target, and returns the items in which it found a late write.
    fn clear_outgoing(&mut self) -> Result<Vec<Item>> {
        let (mut known, mut late) = (Vec::new(), Vec::new());
        for path in self.staging.outgoing()? {
            let entry = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            // More may come, as with `command > SKILL.md`. It stays out of the agent's sight until that ends.
            if has_writer(&path) {
                let busy =
                    Error::new(Code::Busy, "it is still being written, and will be captured when that ends");
                self.steps.insert(entry.clone(), Step::failed(&entry, &busy));
                continue;
            }
            let record = self.manifest.get(&entry)?.unwrap_or_default();
            let seen = Seen::at(&path, &record);
            let is_late = seen.digest().is_some_and(|it| {
                !record.owns(it) && ![record.queued(), record.withheld].contains(&Some(it))
            });
            let item = Item { entry, path, wanted: None, record, seen, verdict: Verdict::Capture };
            if is_late { late.push(item) } else { known.push(item) }
        }
        if known.is_empty() && late.is_empty() {
            return Ok(late);
        }
        self.staging.open()?;
        if !late.is_empty() {
            self.capture(&Shelf::new(Some(self.registry), self.registry.home())?, &mut late)?;
            self.manifest.save(late.iter().map(|item| (&item.entry, &item.record)))?;
        }
        for item in known.iter().chain(&late) {
            if let Verdict::Swap(step) = &item.verdict {
                self.steps.insert(item.entry.clone(), step.clone());
            }
            let step = match self.dispose(item) {
                Ok(None) => continue,
                Ok(Some(said)) => {
                    self.steps.remove(&item.entry).unwrap_or(item.replaced(StepKind::Removed)).saying(&said)
                }
                Err(error) => Step::failed(&item.entry, &error),
            };
            self.steps.insert(item.entry.clone(), step);
        }
        Ok(late)
    }

    /// Deletes an outgoing item if git has its bytes. Otherwise it says where they are now.
    fn dispose(&self, item: &Item) -> Result<Option<String>> {
        let Item { path, record, seen, .. } = item;
        let (quarantine, out) = (self.registry.quarantine(), path.parent().unwrap_or(path));
        let homeless = carry_junk(path, &self.target.path.join(&item.entry))?;
        let is_safe = match seen {
            // Its content stays where the link led.
            _ if path.is_symlink() => record.found.is_some(),
            &Seen::Skill { digest, .. } => {
                record.owns(digest) || record.found == Some(Found::Queued { digest, committed: true })
            }
            Seen::Clutter => path.is_dir(),
            Seen::Absent | Seen::Unfit(_) => false,
        };
        if !is_safe {
            let kept = quarantine.take(path, out).at(path)?;
            return Ok(Some(format!("what was there is in no commit, and is kept in {}", kept.display())));
        }
        for junk in homeless {
            quarantine.take(&junk, out).at(&junk)?;
        }
        self.staging.discard(path).map(|()| None)
    }
}

impl Item {
    /// Reads it for the queue.
    fn written(&self, target: &Target, shelf: &Shelf) -> Result<Written> {
        let snapshot = Listing::of(&self.source()).map(|it| it.read()).filter(|it| it.problems.is_empty());
        let snapshot = snapshot.ok_or_else(|| Error::new(Code::Busy, "it is still being written"))?;
        let manner = match self.record.copy.zip(self.entry.parse().ok()) {
            _ if self.verdict == Verdict::Queue => Manner::Found { queued: self.record.queued() },
            Some((Source { digest, .. }, name)) => {
                let signed = shelf
                    .find::<Skill>(&self.entry)
                    .ok()
                    .flatten()
                    .filter(|it| it.entry().digest == Some(digest));
                Manner::Edit { name, base: digest, signed: signed.map(|skill| skill.files().clone()) }
            }
            None => Manner::New,
        };
        // The origin is committed, so it leaves out where on this machine the target lies.
        let hidden = target
            .path
            .parent()
            .and_then(Path::file_name)
            .filter(|it| it.as_encoded_bytes().starts_with(b"."));
        let origin: PathBuf = hidden.into_iter().chain(target.path.file_name()).collect();
        Ok(Written {
            files: snapshot.files,
            stem: skill::stem(&self.path),
            origin: format!("{}/{}", origin.display(), self.entry),
            manner,
            earlier: self.record.candidate.as_deref().map(skill::stem),
        })
    }

    /// Records what the queue made of it.
    fn note(&mut self, digest: Digest, kept: Kept, is_elsewhere: bool) {
        let Kept::Candidate { folder, committed } = kept else {
            self.record.spare.push(digest);
            self.verdict = Verdict::Swap(self.replaced(StepKind::Updated));
            return;
        };
        let place = format!("it is in {}", folder.display());
        self.record.candidate = Some(folder);
        self.verdict = if self.verdict == Verdict::Queue {
            self.record.found = Some(Found::Queued { digest, committed });
            Verdict::Leave(self.step(StepKind::Waiting))
        } else {
            match committed {
                true => self.record.spare.push(digest),
                false => self.record.withheld = Some(digest),
            }
            let step = self.step(StepKind::Captured);
            Verdict::Swap(if is_elsewhere { step.saying(&place) } else { step })
        };
    }

    fn fail(&mut self, error: &Error) {
        self.verdict = Verdict::Leave(Step::failed(&self.entry, error));
    }
}
