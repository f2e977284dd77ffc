//! Turning what is in `skills/` without a signature into candidates.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Survey, could_be_skill};
use crate::{
    Result,
    registry::{
        Candidate, layout,
        probe::{Glance, Request},
        standing::Standing,
    },
    skill::{self, Mirror, Name, Notes},
};

/// Unsigned content under `skills/`.
struct Drift {
    /// Its path below `skills/`.
    path: String,
    glance: Glance,
    /// The id that its mirror would like.
    id: String,
    /// The notes that a new mirror starts with.
    notes: Notes,
}

impl Survey<'_> {
    /// Sorts entries of `skills/` into intact, missing and drifted, and mirrors the drifted.
    pub(super) fn compare_skills(&mut self, entries: Vec<String>) -> Result<()> {
        let (signed, folder) = (self.signed, self.skills_dir());
        let committed = signed.objects().list(signed.root, layout::SKILLS)?;
        let paths: Vec<_> = entries.iter().map(|entry| folder.join(entry)).collect();
        let (mut drifts, mut strays, mut absent) = (Vec::new(), Vec::new(), Vec::new());
        let (glances, reading) = (signed.registry.glance(&paths)?, signed.reading()?);
        for ((entry, path), glance) in entries.into_iter().zip(&paths).zip(glances) {
            let Some(glance) = glance else {
                absent.extend(committed.get(&entry).filter(|&it| could_be_skill(&entry, it)).map(|_| entry));
                continue;
            };
            let standing = signed.standing(&entry)?;
            if glance.digest.is_some()
                && glance.digest == standing.as_ref().and_then(Standing::settled_digest)
            {
                self.intact.insert(entry);
                continue;
            }
            // Off the trusted branch, or with no policy to judge by, what is committed is not ours to question.
            let is_judged = signed.served && (signed.id.is_none() || signed.government()?.fault.is_none());
            if !is_judged && committed.get(&entry) == Some(glance.node) {
                continue;
            }
            match standing.filter(|standing| standing.digest.is_some()) {
                Some(Standing { name, digest, .. }) => {
                    let id = layout::refinement(&name);
                    drifts.push(Drift {
                        path: entry,
                        glance,
                        id,
                        notes: Notes { refines: Some(name), base: digest, ..Notes::default() },
                    });
                }
                None if path.is_file() && !skill::is_loose(entry.as_ref()) => {}
                None => strays.extend(skills_in(path)),
            }
        }

        drop(reading);
        self.missing.extend(signed.registry.without_sparse(absent, |entry| layout::skill(entry))?);

        let requests: Vec<_> =
            strays.into_iter().map(|path| Request { stem: skill::stem(&path), path, notes: None }).collect();
        for (request, probe) in requests.iter().zip(signed.registry.probe(&requests)?) {
            let path = request
                .path
                .strip_prefix(&folder)
                .ok()
                .and_then(Path::to_str)
                .filter(|it| skill::check_path(it).is_ok());
            let (Some(path), Some((report, glance))) = (path, probe) else {
                tracing::warn!(
                    "{} is not live, and needs a plain name to become a candidate",
                    request.path.display()
                );
                continue;
            };
            let id = Name::slug(&request.stem).unwrap_or(report.name).to_string();
            drifts.push(Drift { path: path.into(), glance, id, notes: report.notes });
        }
        self.mirror(drifts)
    }

    fn mirror(&mut self, drifts: Vec<Drift>) -> Result<()> {
        self.load(drifts.iter().flat_map(|drift| self.family(&drift.id)).collect())?;
        let (mut pending, mut claimed) = (Vec::new(), BTreeSet::new());
        for Drift { path, glance, id, notes } in drifts {
            let family = self.family(&id);
            let family =
                || family.iter().filter_map(|entry| self.found.get(entry)).filter(|it| it.mirrors.is_none());
            let copied = |it: &Candidate| {
                it.place.notes.mirror.clone().filter(|it| it.of == path && it.checkout == self.checkout)
            };

            if let Some(twin) = family().find(|it| {
                it.is_whole()
                    && Some(it.digest) == glance.digest
                    && (notes.refines.is_none() || it.refines == notes.refines)
            }) {
                let twin = self.found.get_mut(&twin.place.entry.clone()).expect("it was just found");
                (twin.mirrors, twin.place.source_notes) = (Some(path), glance.notes);
                continue;
            }
            // Somebody went on with this very edit in its mirror.
            if family().any(|it| copied(it).is_some_and(|mirror| Some(mirror.digest) == glance.digest)) {
                continue;
            }
            let mut reusable = None;
            for candidate in family()
                .filter(|it| it.is_whole() && copied(it).is_some_and(|mirror| mirror.digest == it.digest))
            {
                if reusable.is_none() && !self.is_signed(candidate)? {
                    reusable = Some((candidate.place.entry.clone(), candidate.place.notes.clone()));
                }
            }
            let (id, mut notes) =
                reusable.unwrap_or_else(|| (self.free_id(&id, |id| claimed.contains(id)), notes));
            notes.mirror = glance.digest.map(|digest| Mirror {
                of: path.clone(),
                digest,
                checkout: self.checkout.clone(),
            });
            claimed.insert(id.clone());
            pending.push((
                Request { path: self.skills_dir().join(&path), stem: id, notes: Some(notes.to_bytes()) },
                path,
            ));
        }

        let (requests, sources): (Vec<_>, Vec<_>) = pending.into_iter().unzip();
        let probes = self.signed.registry.probe(&requests)?;
        for ((Request { path, stem: id, .. }, source), probe) in requests.into_iter().zip(sources).zip(probes)
        {
            let Some((report, glance)) = probe else { continue };
            let mut candidate = Candidate::new(id.clone(), path, report);
            // The folder may have been saved again between the two readings.
            if let Some(mirror) = &mut candidate.place.notes.mirror {
                mirror.digest = candidate.digest;
            }
            let place = &mut candidate.place;
            (place.entry, place.glance, place.source_notes) = (id.clone(), Some(glance), glance.notes);
            (place.uncopied, place.renoted, candidate.mirrors) = (true, true, Some(source));
            self.found.insert(id, candidate);
        }
        Ok(())
    }

    /// Loads the mirrors that these entries of `skills/` may have, since an undone edit shows only there.
    pub(super) fn load_mirrors_of(&mut self, entries: impl Iterator<Item = String>) -> Result<()> {
        self.load(entries.flat_map(|entry| self.family(&layout::refinement(&entry))).collect())
    }

    /// The entries `id`, `id.md`, `id-2`, `id-3`… that exist.
    fn family(&self, id: &str) -> Vec<String> {
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let with_prefix = self.listed.range(id.to_owned()..format!("{id}/")).map(|(entry, _)| entry);
        let is_kin = |entry: &&String| {
            entry.strip_prefix(id).is_some_and(|rest| {
                matches!(rest, "" | ".md") || rest.strip_prefix('-').is_some_and(is_number)
            })
        };
        with_prefix.filter(is_kin).cloned().collect()
    }

    fn is_signed(&self, candidate: &Candidate) -> Result<bool> {
        let Some((ledger, current)) = self.signed.history(&candidate.name)? else { return Ok(false) };
        Ok(ledger.pending(current).iter().any(|(_, change)| change.digest == Some(candidate.digest)))
    }

    /// Whether these are the notes of a mirror made here, of a skill that now holds its signed bytes.
    pub(super) fn has_intact_source(&self, notes: &Notes) -> bool {
        notes
            .mirror
            .as_ref()
            .is_some_and(|mirror| mirror.checkout == self.checkout && self.intact.contains(&mirror.of))
    }

    pub(super) fn is_undone(&self, candidate: &Candidate, standing: Option<&Standing>) -> bool {
        let notes = &candidate.place.notes;
        self.has_intact_source(notes)
            && notes.mirror.as_ref().is_some_and(|mirror| mirror.digest == candidate.digest)
            && candidate.signed_by.is_empty()
            && standing.is_some_and(Standing::stands)
    }
}

/// The skills in an entry of `skills/`, which may be a folder of them. If there is none, the entry itself.
fn skills_in(path: &Path) -> Vec<PathBuf> {
    let is_folder = path.is_dir() && !path.is_symlink();
    let mut nested = if is_folder { skill::discover(path).unwrap_or_default() } else { Vec::new() };
    nested.retain(|found| found.is_dir());
    if nested.is_empty() { vec![path.to_owned()] } else { nested }
}
