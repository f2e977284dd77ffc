//! Rejecting candidates. Their bytes stay in history, or go to the quarantine if they may not enter git.

use std::collections::BTreeSet;

use super::{
    Action, Candidate, Event, Registry, Scope, layout, queue, survey::Survey, transaction::Transaction,
};
use crate::{Result, skill::Name, trust::ChangeId};

impl Registry {
    /// Finds the candidates to reject, by id or name.
    pub fn plan_rejection(&self, ids: &[String]) -> Result<Vec<Candidate>> {
        queue::resolve(
            &self.checked_out_with_trailers()?,
            &ids.iter().map(String::as_str).collect::<Vec<_>>(),
        )
    }

    /// What rejecting a candidate would do beyond the queue, in a clause each.
    pub fn rejection_effects(&self, candidate: &Candidate) -> Result<Vec<String>> {
        let mut effects = Vec::new();
        if let Some(source) = &candidate.mirrors {
            let restores = source == candidate.name.as_str() && !self.replaced_by(candidate)?.is_empty();
            let verb = if restores { "restores the signed bytes in" } else { "removes" };
            effects.push(format!("this {verb} skills/{source}"));
        }
        if !candidate.signed_by.is_empty() {
            let signers: Vec<_> = candidate.signed_by.iter().map(Name::as_str).collect();
            effects.push(format!("this cancels the signature of {}", signers.join(", ")));
        }
        Ok(effects)
    }

    /// Takes exactly these revisions out of the queue, and cancels their signatures.
    ///
    /// For a mirror it also takes the edit out of `skills/`, putting back the signed bytes if there are any.
    pub fn reject(&self, seen: &[Candidate], reason: &str) -> Result<Vec<Event>> {
        let scope = Scope::of(seen.iter().flat_map(Candidate::spots));
        let names: BTreeSet<_> = seen.iter().map(|candidate| &candidate.name).collect();
        let ((), events) = self.transact(|transaction| {
            let survey = transaction.reconcile(&scope, &names)?;
            for seen in seen {
                let candidate = survey.unchanged(seen)?;
                transaction.write(&layout::candidate(&candidate.place.entry), None);
                if let Some(source) = &candidate.mirrors {
                    let signed_bytes = survey
                        .standing(source)?
                        .filter(|it| it.settled_digest().is_some())
                        .and_then(|it| it.bytes);
                    transaction.write(&layout::skill(source), signed_bytes);
                }
                transaction.report(candidate.event(Action::Reject));
            }
            transaction.cancel_signatures(
                &seen.iter().map(|it| (it.name.clone(), it.place.entry.clone())).collect::<Vec<_>>(),
            )?;
            transaction.commit(reason)
        })?;
        self.unshow(|shown| shown.clear(seen));
        Ok(events)
    }
}

impl Transaction<'_> {
    /// Cancels the pending approvals of rejected candidates, given as name and entry.
    ///
    /// That includes approvals of their earlier drafts, which a lower threshold could otherwise bring to life.
    pub fn cancel_signatures(&mut self, rejected: &[(Name, String)]) -> Result<()> {
        let mut pending = Vec::new();
        for (name, _) in rejected {
            let Some((ledger, current)) = self.signed.history(name)? else { continue };
            pending.extend(ledger.pending(current).into_iter().map(|(id, change)| (id, name, change.digest)));
        }
        if pending.is_empty() {
            return Ok(());
        }
        let scope = Scope::queue_and(rejected.iter().map(|(name, _)| name));
        let mut staying = Survey::take(self.signed, &scope)?.found;
        rejected.iter().for_each(|(_, entry)| drop(staying.remove(entry)));
        let staying: BTreeSet<_> = staying.values().map(|it| (&it.name, Some(it.digest))).collect();
        for (id, name, digest) in pending {
            if !staying.contains(&(name, digest)) {
                self.cancel(id, name);
            }
        }
        Ok(())
    }

    /// Marks one approval of `name` as rejected.
    pub fn cancel(&mut self, id: ChangeId, name: &Name) {
        self.write_file(&layout::rejected(id), format!("{name}\n"));
    }
}
