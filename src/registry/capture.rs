//! Putting in the queue what was written in an agent's folder, so that successive writes add up.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{
    Candidate, Event, Registry, Scope,
    arrival::Arrival,
    layout,
    merge::{Clash, merge},
    survey::Survey,
};
use crate::{
    Result,
    skill::{self, Digest, Files, Name, Notes, Provenance},
};

/// One skill as it lay in an agent's folder.
pub struct Written {
    pub files: Files,
    /// The name to fall back on.
    pub stem: String,
    pub origin: String,
    pub manner: Manner,
    /// The candidate that took the last write to the same place.
    pub earlier: Option<String>,
}

/// How it came to be there.
pub enum Manner {
    /// It was there before Soul, and stays. `queued` is what it held when it was last captured.
    Found { queued: Option<Digest> },
    /// An agent wrote it where there was nothing.
    New,
    /// An agent changed a copy of the revision `base`. `signed` has its files, if it is still live.
    Edit { name: Name, base: Digest, signed: Option<Files> },
}

/// Where a write is now.
pub enum Kept {
    /// These very bytes are signed, so there is nothing to review.
    Signed,
    /// A candidate with a secret is on disk only.
    Candidate { folder: PathBuf, committed: bool },
}

/// What the queue is to do with a write.
enum Intake<'s> {
    Signed,
    /// This candidate has it already.
    Held(&'s Candidate),
    Update(&'s Candidate, Files, Notes),
    Fresh(Notes),
}

impl Registry {
    /// Queues `writes` in one commit. While git is at work it fails at once, as `Busy`.
    pub(crate) fn capture(&self, writes: &[Written]) -> Result<(Vec<Kept>, Vec<Event>)> {
        if writes.is_empty() {
            return Ok(Default::default());
        }
        let identify = |written: &Written| match &written.manner {
            Manner::Edit { name, .. } => (name.clone(), written.files.digest()),
            _ => {
                let report = skill::inspect(&written.files.clone().into(), &written.stem);
                (report.name, report.digest)
            }
        };
        let identities: Vec<_> = writes.par_iter().map(identify).collect();
        let scope = Scope::queue_and(identities.iter().map(|(name, _)| name));

        self.transact_once(|transaction| {
            let survey = Survey::take(transaction.signed, &scope)?;
            let mut twins: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for candidate in survey.found.values().filter(|it| it.mirrors.is_none() && it.is_whole()) {
                twins.entry((candidate.name.clone(), candidate.digest)).or_default().push(candidate);
            }
            let intake = |(written, identity): (&Written, &(Name, Digest))| {
                written.intake(&survey, identity, twins.get(identity).map_or(&[], Vec::as_slice))
            };
            let intakes = writes.iter().zip(&identities).map(intake).collect::<Result<Vec<_>>>()?;
            // Whatever a later write wins over must be in history first.
            transaction.record(intakes.iter().filter_map(|intake| match intake {
                Intake::Held(candidate) | Intake::Update(candidate, ..) => Some(*candidate),
                _ => None,
            }))?;

            let (mut kept, mut taken) = (Vec::new(), BTreeSet::new());
            for ((written, (name, _)), intake) in writes.iter().zip(&identities).zip(intakes) {
                let (id, files, notes) = match intake {
                    Intake::Signed => {
                        kept.push(Kept::Signed);
                        continue;
                    }
                    Intake::Held(candidate) => {
                        kept.push(Kept::of(candidate));
                        continue;
                    }
                    Intake::Update(candidate, files, notes) => (candidate.id.clone(), files, notes),
                    Intake::Fresh(notes) => {
                        let id =
                            if notes.refines.is_some() { layout::refinement(name) } else { name.to_string() };
                        (survey.free_id(&id, |id| taken.contains(id)), written.files.clone(), notes)
                    }
                };
                let arrival = Arrival::new(&self.repo.objects, files, &notes, &id)?;
                kept.push(Kept::of(&transaction.place(&survey, &arrival, id.clone())?));
                taken.insert(id);
            }
            transaction.commit_to(transaction.drafts, "written in an agent's folder").map(|()| kept)
        })
    }

    /// Whether the candidate that was in `folder` has been approved or rejected.
    ///
    /// On another branch, or while git is at work, a missing folder says nothing.
    pub(crate) fn has_decided(&self, folder: &Path) -> bool {
        let is_on_trusted_branch = || match (self.trust_record(), self.repo.head()) {
            (Ok(Some(trust)), Ok(head)) => trust.reference() == head.reference,
            _ => false,
        };
        !folder.exists() && self.repo.operation().is_none() && is_on_trusted_branch()
    }
}

impl Kept {
    fn of(candidate: &Candidate) -> Self {
        Self::Candidate { folder: candidate.path.clone(), committed: candidate.is_recordable() }
    }
}

impl Written {
    /// `twins` are the candidates with this very name and digest.
    fn intake<'s>(
        &self,
        survey: &'s Survey,
        (name, digest): &(Name, Digest),
        twins: &[&'s Candidate],
    ) -> Result<Intake<'s>> {
        let live = survey.approved(name)?.and_then(|it| it.digest);
        if live == Some(*digest) {
            return Ok(Intake::Signed);
        }
        let notes = self.notes(name, live);
        let is_from_here =
            |it: &&Candidate| it.place.notes.origin == notes.origin && it.place.notes.base == notes.base;
        let earlier = self.earlier.as_ref().and_then(|id| survey.found.get(id)).filter(|it| it.is_whole());

        let files = match (earlier, &self.manner) {
            (Some(earlier), Manner::Found { queued }) => {
                Some(self.files.clone()).filter(|_| Some(earlier.digest) == *queued)
            }
            (Some(earlier), Manner::New) if is_from_here(&earlier) => {
                self.added_to(earlier, &Files::default())
            }
            (Some(earlier), Manner::Edit { name, base, signed }) if is_from_here(&earlier) => signed
                .clone()
                .or_else(|| revision(survey, name, *base))
                .and_then(|base| self.added_to(earlier, &base)),
            _ => None,
        };
        // Installers link one skill into many agents' folders, and that is one decision.
        let is_found = matches!(self.manner, Manner::Found { .. });
        Ok(match (earlier.zip(files), twins.iter().copied().find(|it| is_found || is_from_here(it))) {
            (Some((earlier, files)), _) if files.digest() == earlier.digest => Intake::Held(earlier),
            (Some((earlier, files)), _) => Intake::Update(earlier, files, notes),
            (None, Some(twin)) => Intake::Held(twin),
            (None, None) => Intake::Fresh(notes),
        })
    }

    /// `live` is this registry's revision of `name`. A built-in skill has none, and so no base.
    fn notes(&self, name: &Name, live: Option<Digest>) -> Notes {
        let (provenance, refines, base) = match &self.manner {
            Manner::Found { queued: None } => (Provenance::Ported, live.is_some(), live),
            Manner::Found { queued: Some(_) } => (Provenance::Agent, live.is_some(), live),
            Manner::New => (Provenance::Agent, false, None),
            Manner::Edit { base, .. } => (Provenance::Agent, true, live.and(Some(*base))),
        };
        let (origin, refines) = (skill::mask_secrets(&self.origin).into(), refines.then(|| name.clone()));
        Notes { provenance: Some(provenance), origin: Some(origin), refines, base, ..Notes::default() }
    }

    /// The candidate with this write's changes to `base` added. None if they cannot be joined.
    fn added_to(&self, candidate: &Candidate, base: &Files) -> Option<Files> {
        let merged = merge(base, &candidate.read().ok()?.files, &self.files, Clash::LaterWins).ok()?;
        let bytes: u64 = merged.iter().map(|file| file.bytes.len() as u64).sum();
        (merged.len() <= skill::limits::FILES && bytes <= skill::limits::BYTES).then_some(merged)
    }
}

/// The files of a revision that is no longer served.
fn revision(survey: &Survey, name: &Name, digest: Digest) -> Option<Files> {
    let signed = survey.signed;
    signed.objects().files(signed.registry.find_revision(signed, name, digest).ok()?.1).ok()
}
