//! Bringing a stale refinement up to date, by a three-way merge with the live revision.

use std::collections::BTreeSet;

use super::{
    Action, Candidate, Event, Registry, Scope, layout,
    merge::{Clash, merge},
    standing::read_signed,
};
use crate::{Code, Error, Result, skill::Notes};

impl Registry {
    /// Merges what went live since `seen` was begun into it, and returns the candidate that results.
    ///
    /// Lines that both changed are left between conflict markers, which block it until someone decides.
    pub fn rebase(&self, seen: &Candidate) -> Result<Candidate> {
        self.transact(|transaction| {
            let survey = transaction.reconcile(&Scope::of(seen.spots()), &BTreeSet::from([&seen.name]))?;
            let candidate = survey.unchanged(seen)?;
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
            let files = files.with_notes(&notes);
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
            transaction.report(Event { digest, ..candidate.event(Action::Draft) });
            transaction.commit_to(transaction.drafts, "merged with the live revision")
        })?;
        self.candidate(&seen.id)
    }
}
