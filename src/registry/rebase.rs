//! Bringing a stale refinement up to date, by a three-way merge with the live revision.

use std::collections::BTreeSet;

use super::{Action, Candidate, Registry, Scope, layout, standing::read_signed};
use crate::{
    Code, Error, Result,
    git::merge_text,
    skill::{File, Files, NOTES_FILE, Notes},
};

impl Registry {
    /// Merges what went live since `seen` was begun into it, and returns the candidate that results.
    ///
    /// Lines that both changed are left between conflict markers, which block it until someone decides.
    pub fn rebase(&self, seen: &Candidate) -> Result<Candidate> {
        self.transact(|transaction| {
            let survey = transaction.reconcile(&Scope::of(seen.spots()), &BTreeSet::from([&seen.name]))?;
            let candidate = survey
                .found
                .get(&seen.place.entry)
                .filter(|it| it.digest == seen.digest)
                .ok_or_else(|| seen.superseded())?;
            let Some(base) = candidate.place.notes.base.filter(|_| candidate.stale) else {
                return Err(Error::new(
                    Code::Exists,
                    format!("`{}` already builds on the live revision", candidate.id),
                ));
            };
            if !candidate.is_recordable() {
                return Err(Error::new(
                    Code::Blocked,
                    format!("`{}` is in no commit, so Soul will not rewrite it", candidate.id),
                )
                .hint(format!("`soul show {}` lists what to fix", candidate.word())));
            }
            let (signed, ours) = (transaction.signed, candidate.read()?.files);
            let live =
                survey.standing(&candidate.name)?.and_then(|standing| standing.bytes.zip(standing.digest));
            let files = match live {
                Some((node, digest)) => {
                    let base =
                        signed.objects().files(self.find_revision(signed, &candidate.name, base)?.1)?;
                    merge(&base, &ours, &read_signed(signed.objects(), node, digest)?, Clash::Marked)?
                }
                None => ours,
            };
            let notes =
                Notes { base: live.map(|(_, digest)| digest), mirror: None, ..candidate.place.notes.clone() };
            let digest = Some(files.digest());
            let files: Files = files.into_iter().chain([File::new(NOTES_FILE, notes.to_bytes())]).collect();
            transaction.write(
                &layout::candidate(&candidate.place.entry),
                Some(signed.objects().put_folder(&files)?),
            );
            // The edit lives on in the merge. Left in `skills/`, it would be mirrored again.
            if let Some((source, (node, _))) =
                candidate.mirrors.as_ref().zip(live).filter(|(it, _)| **it == *candidate.name)
            {
                transaction.rewrite(&layout::skill(source), Some(node));
            }
            transaction.report(super::Event { digest, ..candidate.event(Action::Draft) });
            transaction.commit_to(transaction.drafts, "merged with the live revision")
        })?;
        self.candidate(&seen.id)
    }
}

/// What becomes of a place that both sides changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Clash {
    /// Both stay, between conflict markers.
    Marked,
    /// The last side is taken.
    LaterWins,
}

/// Merges folders file by file. A deletion counts as emptying the file, so a clash with an edit shows as one.
pub fn merge(base: &Files, ours: &Files, live: &Files, clash: Clash) -> Result<Files> {
    fn bytes(file: Option<&File>) -> &[u8] {
        file.map_or(&[], |file| &file.bytes)
    }
    fn pick<T: PartialEq>(base: T, ours: T, live: T) -> Option<T> {
        if ours == base { Some(live) } else { (live == base || live == ours).then_some(ours) }
    }
    let paths: BTreeSet<_> = ours.iter().chain(live.iter()).map(|file| file.path.as_str()).collect();
    let mut merged = Vec::new();
    for &path in &paths {
        let sides @ [base, ours, live] = [base, ours, live].map(|files| files.get(path));
        if let Some(file) = pick(base, ours, live) {
            merged.extend(file.cloned());
            continue;
        }
        let (is_binary, later_wins) =
            (sides.iter().any(|&side| bytes(side).contains(&0)), clash == Clash::LaterWins);
        if later_wins && (is_binary || sides.contains(&None)) {
            merged.extend(live.cloned());
            continue;
        }
        let bytes = match pick(bytes(base), bytes(ours), bytes(live)) {
            Some(bytes) => bytes.to_vec(),
            None if is_binary => {
                return Err(unmergeable(path, "is binary, and both changed it"));
            }
            None => merge_text(bytes(base), ("candidate", bytes(ours)), ("live", bytes(live)), later_wins)?,
        };
        let [base, ours, live] = sides.map(|side| side.is_some_and(|file| file.executable));
        merged.push(File { path: path.into(), executable: pick(base, ours, live).unwrap_or(ours), bytes });
    }
    let merged: Files = merged.into_iter().collect();
    let is_both =
        |file: &&File| file.path.match_indices('/').any(|(at, _)| merged.get(&file.path[..at]).is_some());
    match merged.iter().find(is_both) {
        Some(file) => Err(unmergeable(&file.path, "is in a folder on one side where the other has a file")),
        None => Ok(merged),
    }
}

fn unmergeable(path: &str, why: &str) -> Error {
    Error::new(Code::Blocked, format!("{path} {why}"))
        .hint("make it the same as the live one, rebase, then change it again")
}
