//! Recording in git what a survey found on disk: drafts, and what has been deleted.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{
    Action, Area, Candidate, Drafts, Event, Registry, Scope, Spot,
    gate::Testing,
    layout,
    survey::{Survey, skill_entries},
    transaction::Transaction,
};
use crate::{
    Code, Result,
    git::{Node, Objects},
    skill::{self, File, Files, Kind, NOTES_FILE, Name, Notes, Snapshot},
};

/// Which deleted folders and undone edits have stayed so for long enough to be committed.
#[derive(Clone, Debug)]
pub enum Overdue {
    /// All of them.
    All,
    /// These, out of those that an earlier pass reported as waiting.
    Only(BTreeSet<Spot>),
}

/// What one pass did, and what it left.
#[derive(Debug, Default)]
pub struct Reconciled {
    /// What was committed.
    pub events: Vec<Event>,
    /// Folders that are gone, but not yet overdue.
    pub gone: Vec<Spot>,
    /// Mirrors whose edit was undone, but not yet overdue.
    pub undone: Vec<Spot>,
    /// Candidates that stay out of git, for a secret or because they could not be read in full.
    pub unrecorded: Vec<Candidate>,
    /// The scripts that were just drafted or tested, with their results.
    pub tested: Vec<Candidate>,
}

impl Registry {
    /// Records what changed on disk within `scope`. While git is at work it fails at once, as `Busy`.
    pub fn reconcile(&self, scope: &Scope, overdue: &Overdue) -> Result<Reconciled> {
        let (mut left, events) = self.transact_once(|transaction| {
            let survey = Survey::take(transaction.signed, scope)?;
            let settled =
                |it: &&Candidate| !scope.except.contains(&Spot::new(Area::Candidates, &it.place.entry));
            transaction.record(survey.found.values().filter(settled))?;
            transaction.record_proposals(scope)?;

            let is_overdue = |spot: &Spot| !matches!(overdue, Overdue::Only(spots) if !spots.contains(spot));
            let (due, gone): (Vec<_>, _) =
                transaction.gone(&survey, scope)?.into_iter().partition(is_overdue);
            transaction.record_deletions(&due)?;
            let undone = survey.undone.iter().map(|entry| Spot::new(Area::Candidates, entry));
            let (due, undone): (Vec<_>, _) =
                undone.filter(|spot| !scope.except.contains(spot)).partition(is_overdue);
            for candidate in due.iter().map(|spot| &survey.found[&spot.entry]) {
                transaction.write(&layout::candidate(&candidate.place.entry), None);
                transaction.report(candidate.event(Action::Reject));
            }
            transaction.commit_to(transaction.drafts, "the edit was undone")?;

            let is_script =
                |it: &&Candidate| it.kind == Kind::Script && !survey.undone.contains(&it.place.entry);
            let tested = survey.found.values().filter(settled).filter(is_script).cloned().collect();
            let unrecorded = survey.found.into_values().filter(|it| !it.is_recordable()).collect();
            Ok(Reconciled { events: Vec::new(), gone, undone, unrecorded, tested })
        })?;
        // The drafts are committed whatever becomes of their tests, and that must still be told.
        let fresh = self.gate().apply(&mut left.tested, Testing::IfUntested).unwrap_or_else(|error| {
            tracing::warn!("scripts cannot be tested: {error}");
            BTreeMap::new()
        });
        let drafted: BTreeSet<_> = events.iter().filter_map(|event| event.digest).collect();
        left.tested.retain(|it| {
            it.test.is_some() && (fresh.contains_key(&it.digest) || drafted.contains(&it.digest))
        });
        Ok(Reconciled { events, ..left })
    }

    /// Drops the items whose path is absent only because the checkout is sparse.
    pub(super) fn without_sparse<T>(&self, mut items: Vec<T>, path: impl Fn(&T) -> String) -> Result<Vec<T>> {
        let sparse = if items.is_empty() { BTreeSet::new() } else { self.repo.sparse_paths()? };
        items.retain(|item| {
            let path = self.full(&path(item));
            !sparse.contains(&path) && sparse.range(format!("{path}/")..format!("{path}0")).next().is_none()
        });
        Ok(items)
    }
}

impl Candidate {
    pub(super) fn event(&self, action: Action) -> Event {
        Event { id: Some(self.id.clone()), digest: Some(self.digest), ..Event::new(action, &self.name) }
    }

    /// Stages it as it belongs in `skills-candidates/`, notes included.
    fn stage(&self, objects: &Objects) -> Result<Node> {
        let snapshot = self.read()?;
        // Notes are outside the digest, so a change to them since they were checked must be caught here.
        let on_disk = snapshot.notes.map(|bytes| File::new(NOTES_FILE, bytes));
        if !snapshot.problems.is_empty()
            || on_disk.as_ref().map(Node::of_file) != self.place.glance.and_then(|it| it.notes)
        {
            return Err(self.superseded());
        }
        let notes = if self.place.renoted {
            Some(File::new(NOTES_FILE, self.place.notes.to_bytes()))
        } else {
            on_disk
        };
        match &*snapshot.files {
            [file] if self.is_loose() && notes.is_none() => {
                Ok(objects.put_file(&file.bytes, file.executable))
            }
            _ => objects.put_folder(&snapshot.files.into_iter().chain(notes).collect::<Files>()),
        }
    }

    fn is_loose(&self) -> bool {
        self.place.glance.is_some_and(|glance| glance.node.is_file())
    }
}

impl<'t> Transaction<'t> {
    /// What every writing command starts with: records the drafts of `names`, and returns what it saw.
    pub fn reconcile(&mut self, scope: &Scope, names: &BTreeSet<&Name>) -> Result<Survey<'t>> {
        let survey = Survey::take(self.signed, scope)?;
        self.record(survey.found.values().filter(|candidate| names.contains(&candidate.name)))?;
        Ok(survey)
    }

    /// Commits those of `candidates` that differ from their last draft.
    pub fn record<'c>(&mut self, candidates: impl Iterator<Item = &'c Candidate>) -> Result<()> {
        let mut changed = Vec::new();
        for candidate in candidates.filter(|candidate| candidate.is_recordable()) {
            let (path, node) =
                (layout::candidate(&candidate.place.entry), candidate.place.glance.map(|it| it.node));
            let in_journal = self.drafts == Drafts::Journal && self.in_journal(&path)? == node;
            let is_recorded = !candidate.place.renoted && (in_journal || self.on_branch(&path)? == node);
            match node.filter(|_| is_recorded) {
                Some(node) => self.vouch_for(candidate, node),
                None => changed.push(candidate),
            }
        }
        let objects = self.signed.objects();
        for (candidate, staged) in
            changed.iter().zip(changed.par_iter().map(|it| it.stage(objects)).collect::<Vec<_>>())
        {
            match staged {
                // It was saved again just now. That save will be recorded in its turn.
                Err(error) if error.code == Code::Superseded => {}
                staged => {
                    self.keep(candidate, staged?)?;
                    self.report(candidate.event(Action::Draft));
                }
            }
        }
        self.commit_to(self.drafts, "")
    }

    /// Puts a candidate in the next commit, whatever it holds.
    pub fn include(&mut self, candidate: &Candidate) -> Result<()> {
        self.keep(candidate, candidate.stage(self.signed.objects())?)
    }

    /// Puts a staged candidate in the next commit, and brings its entry on disk in line.
    fn keep(&mut self, candidate: &Candidate, node: Node) -> Result<()> {
        let path = layout::candidate(&candidate.place.entry);
        self.vouch_for(candidate, node);
        if candidate.place.uncopied {
            if let Some(earlier) = self.in_journal(&path)? {
                self.vouch(&path, earlier);
            }
            self.write(&path, Some(node));
        } else if candidate.is_loose() && node.as_folder().is_some() {
            // A loose file has nowhere to keep notes, so it becomes a folder.
            self.write(&path, None);
            self.write(&layout::candidate(&candidate.id), Some(node));
        } else {
            self.set(&path, Some(node));
            if candidate.place.renoted {
                self.write_notes(candidate, &candidate.place.notes);
            }
        }
        Ok(())
    }

    /// Writes the notes of a candidate that must stay out of git.
    pub fn renote_uncommitted(&mut self, candidate: &Candidate) -> Result<()> {
        let notes = Notes { origin: candidate.origin.clone(), ..candidate.place.notes.clone() };
        if candidate.is_loose() && candidate.is_whole() {
            self.write_uncommitted(
                &layout::candidate(&candidate.id),
                candidate.read()?.files.with_notes(&notes),
            );
            self.rewrite(&layout::candidate(&candidate.place.entry), None);
        } else if !candidate.place.uncopied && candidate.path.is_dir() && !candidate.path.is_symlink() {
            self.write_notes(candidate, &notes);
        }
        Ok(())
    }

    /// Only the notes are written: the rest may be under somebody's editor.
    fn write_notes(&mut self, candidate: &Candidate, notes: &Notes) {
        let path = format!("{}/{NOTES_FILE}", layout::candidate(&candidate.place.entry));
        if let Some(earlier) = candidate.place.glance.and_then(|glance| glance.notes) {
            self.vouch(&path, earlier);
        }
        self.rewrite(&path, Some(self.signed.objects().put_file(&notes.to_bytes(), false)));
    }

    /// Declares that `node`, which is committed, has the bytes of a candidate and of the edit that it mirrors.
    pub fn vouch_for(&mut self, candidate: &Candidate, node: Node) {
        let own = (
            layout::candidate(&candidate.place.entry),
            candidate.place.glance.and_then(|glance| glance.notes),
        );
        let source =
            candidate.mirrors.as_ref().map(|source| (layout::skill(source), candidate.place.source_notes));
        for (path, notes) in [own].into_iter().chain(source) {
            [node].into_iter().chain(notes).for_each(|node| self.vouch(&path, node));
        }
    }

    /// The recorded folders within `scope` that somebody has deleted.
    pub fn gone(&self, survey: &Survey, scope: &Scope) -> Result<Vec<Spot>> {
        let mut gone = BTreeMap::new();
        let mut candidates = skill_entries(self.signed, self.journal_root()?, Area::Candidates)?;
        if self.drafts == Drafts::Branch {
            candidates.extend(survey.committed(Area::Candidates)?);
            gone.insert(Area::Skills, survey.missing.iter().cloned().collect());
        }
        candidates.retain(|entry| !survey.found.contains_key(entry));
        candidates.extend(self.deleted_proposals()?);
        gone.insert(Area::Candidates, candidates);
        // Without its `.gitattributes` the whole area has been moved or wiped, which says nothing of one skill.
        gone.retain(|area, _| self.registry.root.join(area.folder()).join(layout::ATTRIBUTES).exists());

        let spots = gone
            .into_iter()
            .flat_map(|(area, entries)| entries.into_iter().map(move |entry| Spot { area, entry }));
        let spots: BTreeSet<_> = spots.filter(|spot| scope.covers(spot)).collect();
        self.registry.without_sparse(spots.into_iter().collect(), Spot::path)
    }

    /// Commits deletions that have already happened on disk.
    fn record_deletions(&mut self, spots: &[Spot]) -> Result<()> {
        let mut rejected = Vec::new();
        for spot in spots {
            let path = spot.path();
            let recorded = self.on_branch(&path)?.or(self.in_journal(&path)?);
            let stem = skill::stem(path.as_ref());
            self.set(&path, None);
            if spot.area == Area::Skills {
                self.report(Event::new(
                    Action::Remove,
                    Name::slug(&stem).map_or("unnamed".into(), |name| name.to_string()),
                ));
                continue;
            }
            if let Some(name) = layout::proposal_name(&spot.entry) {
                self.report(Event { id: Some(stem), ..Event::new(Action::Draft, name) });
                continue;
            }
            let report = skill::inspect(&read_recorded(self.signed.objects(), recorded), &stem);
            self.report(Event {
                id: Some(stem),
                digest: Some(report.digest),
                ..Event::new(Action::Reject, &report.name)
            });
            rejected.push((report.name, spot.entry.clone()));
        }
        if self.drafts == Drafts::Branch {
            self.cancel_signatures(&rejected)?;
        }
        self.commit_to(self.drafts, "its folder was deleted")
    }
}

/// A committed candidate, with its notes set apart as they are when it is read from disk.
pub fn read_recorded(objects: &Objects, node: Option<Node>) -> Snapshot {
    let files = node.and_then(|node| objects.files(node).ok()).unwrap_or_default();
    let (mut notes, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.path == NOTES_FILE);
    Snapshot {
        files: files.into_iter().collect(),
        notes: notes.pop().map(|it| it.bytes),
        problems: Vec::new(),
    }
}
