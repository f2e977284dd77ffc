//! Taking an approved Beta live. It needs no key, and nothing does it unasked.

use std::collections::BTreeSet;

use crate::{
    Code, Error, Result,
    registry::{
        Candidate, Event, Registry, Scope,
        approve::{ensure_approvable, split_target},
        gate::Testing,
        promote::Promotion,
        queue,
        topic::Route,
    },
};

impl Registry {
    /// Chooses the Beta to promote, given as `ID` or `ID@DIGEST`, and runs its tests afresh.
    pub fn plan_promotion(&self, target: &str) -> Result<Candidate> {
        let (id, digits) = split_target(target);
        let mut found = queue::resolve(&self.checked_out_with_topics()?, &[id])?;
        self.gate().apply(&mut found, Testing::Afresh)?;
        let beta = found.remove(0);
        if digits.is_some_and(|digits| !beta.digest.to_string().starts_with(&digits)) {
            return Err(beta.superseded());
        }
        ensure_promotable(&beta).map(|()| beta)
    }

    /// Takes exactly this revision live, in one commit, provided that both gates still hold.
    pub fn promote_beta(&self, seen: &Candidate) -> Result<Vec<Event>> {
        ensure_promotable(seen)?;
        let name = &seen.name;
        let ((), events) = self.transact_by(&Route::about([name.as_str()]), |transaction| {
            let signed = transaction.signed;
            if let Some(fault) = &signed.government()?.fault {
                return Err(Error::new(Code::Policy, fault).hint("`soul status` says how to mend the policy"));
            }
            let survey = transaction.reconcile(&Scope::of(seen.spots()), &BTreeSet::from([name]))?;
            let now = survey.unchanged(seen)?;
            ensure_promotable(now)?;
            if now.scope() != seen.scope() {
                return Err(seen.superseded());
            }
            let (ledger, current) = signed.history_to_sign(name)?;
            let change = now.approval(&ledger, current);
            let (revision, node) =
                (ledger.revision_of(&change), signed.objects().put_folder(&now.read()?.files)?);
            transaction.promote(&survey, vec![Promotion::of(now, change, revision, node)])?;
            signed.arrivals.iter().for_each(|block| transaction.attach(block));
            transaction.commit("")
        })?;
        self.unshow(|shown| shown.clear([seen]));
        Ok(events)
    }
}

/// A candidate is no Beta once its name is live, so this never lets one replace a live skill.
fn ensure_promotable(candidate: &Candidate) -> Result<()> {
    ensure_approvable(candidate, &candidate.holds())?;
    let (id, word) = (&candidate.id, candidate.word());
    match &candidate.beta {
        Some(beta) if beta.is_approved() => Ok(()),
        Some(_) => Err(Error::new(Code::Unverified, format!("this revision of `{id}` is not approved"))
            .hint(format!("review it with `soul show {word}`, then `soul approve {word}`"))),
        None => Err(Error::new(Code::NotFound, format!("`{id}` is not the Beta of a proposal"))
            .hint(format!("`soul approve {word}` takes it live, or `soul promote` if it is signed already"))),
    }
}
