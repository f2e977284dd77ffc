//! What a registry adds to a candidate: how it stands to the skill of its name, and who has signed it.

use super::{Candidate, signed::Signed, standing::Standing};
use crate::{
    Result,
    skill::{self, Digest, Level, State},
    trust::{Change, ChangeId, Ledger},
};

impl Candidate {
    /// Sets it against the skill of its name, if the registry has one.
    pub(super) fn assess(&mut self, signed: &Signed, standing: Option<&Standing>) -> Result<()> {
        let history = signed.history(&self.name)?;
        let pinned = history.as_ref().and_then(|(ledger, _)| ledger.change(ledger.pin()?)?.digest);
        self.assess_base(standing, pinned);
        match standing.filter(|standing| standing.stands()) {
            Some(live) => self.assess_against(live),
            None if skill::is_built_in(&self.name) => {
                let message = format!("agents would get it in place of the built-in `{}`", self.name);
                self.add(Level::Warning, "shadows-built-in", message);
            }
            None => {}
        }
        self.assess_gates(signed, history.as_ref())?;
        if let Some((ledger, current)) = &history {
            self.assess_signatures(ledger, *current);
        }
        Ok(())
    }

    /// Whether what a refinement builds on is still there.
    fn assess_base(&mut self, standing: Option<&Standing>, pinned: Option<Digest>) {
        let name = &self.name;
        match (&self.refines, self.place.notes.base, standing) {
            (None, ..) | (_, None, Some(_)) => {}
            (_, None, None) => {
                let message = format!("this registry has no `{name}`, so it would be a new skill");
                self.add(Level::Warning, "refines-nothing", message);
            }
            // After a rollback, work may rightly build on either the branch's revision or the pinned one.
            (_, base, Some(standing)) if [standing.digest, pinned].contains(&base) => {}
            _ => {
                let how = format!("`soul rebase {}` merges it with what is live now", self.word());
                let message = format!("it builds on a revision of `{name}` that is no longer live: {how}");
                self.add(Level::Error, "stale-base", message);
                self.stale = true;
            }
        }
    }

    fn assess_against(&mut self, live: &Standing) {
        let name = &live.name;
        if self.refines.is_none() {
            let how = format!(
                "to change that skill, add `refines: {name}` to the frontmatter; else rename this one"
            );
            return self.add(Level::Error, "name-taken", format!("`{name}` is live: {how}"));
        }
        let mut added = self.allowed_tools.clone();
        added.retain(|tool| !live.meta.allowed_tools.contains(tool));
        if !added.is_empty() {
            let message = format!("it asks for more tools than the live revision: {}", added.join(", "));
            self.add(Level::Warning, "wider-tools", message);
        }
    }

    fn assess_signatures(&mut self, ledger: &Ledger, current: Option<ChangeId>) {
        let is_own =
            |change: &Change| change.digest == Some(self.digest) && ledger.scope_of(change) == self.scope();
        let Some((id, _)) = ledger.pending(current).into_iter().find(|(_, change)| is_own(change)) else {
            return;
        };
        let policy = ledger.policy();
        let signers = ledger.signers(id, policy);
        if (1..policy.threshold).contains(&signers.len()) {
            self.may_sign = policy.others(&signers);
        }
        if self.state != State::Blocked && (!self.may_sign.is_empty() || self.awaits_promotion()) {
            self.state = State::Awaiting;
        }
        self.signed_by = signers.into_iter().collect();
    }
}
