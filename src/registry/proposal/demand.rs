//! Which approvals must come by way of a proposal: those that have one, and those that the policy names.

use super::{Proposal, Stage};
use crate::{
    Code, Error, Result,
    registry::{Registry, layout, signed::Signed},
    skill::{Kind, Name},
    trust::{Change, ChangeId, Ledger, Policy, Required},
};

impl Registry {
    /// Refuses a new skill that has a proposal, or that the policy requires one of.
    pub fn ensure_needs_no_proposal(&self, name: Option<&str>, kind: Kind) -> Result<()> {
        let (signed, name) = (self.checked_out_with_trailers()?, name.and_then(|it| it.parse::<Name>().ok()));
        name.iter().try_for_each(|name| signed.ensure_unproposed(name))?;
        match signed.government()?.chain.as_ref().and_then(|chain| chain.current().gate_for(kind)) {
            Some(gate) => Err(needs_proposal(gate.required, name.as_deref().unwrap_or("NAME"))),
            None => Ok(()),
        }
    }
}

impl Signed<'_> {
    /// Whether the current approval of `name`, a skill of `kind`, passes the gate of `policy`.
    pub fn stands_under(&self, policy: &Policy, name: &str, kind: Kind) -> Result<bool> {
        let Some((ledger, Some(current))) = self.history(name)? else { return Ok(false) };
        Ok(ledger.change(current).is_some_and(|it| self.passes_gate(&ledger, policy, it, kind)))
    }

    fn passes_gate(&self, ledger: &Ledger, policy: &Policy, approval: &Change, kind: Kind) -> bool {
        ledger.passes_gate(policy, approval, kind, |digest| {
            let text = self.kept_proposal(&approval.subject, Some(digest)).ok()??;
            Some(Proposal::parse(&approval.subject, &text).ok()?.kind)
        })
    }

    /// Refuses an approval with no scope of its own, where the policy wants one.
    pub(super) fn ensure_passes_gate(&self, ledger: &Ledger, approval: &Change, kind: Kind) -> Result<()> {
        let (name, policy) = (&approval.subject, ledger.policy());
        match policy.gate_for(kind).filter(|_| !self.passes_gate(ledger, policy, approval, kind)) {
            None => Ok(()),
            Some(gate) if self.is_live(name)? => Err(needs_proposal(gate.required, name).hint(format!(
                "`{name}` is live as a playbook: propose the script under another name, or after `soul remove {name}`"
            ))),
            Some(gate) => Err(needs_proposal(gate.required, name)),
        }
    }

    fn ensure_unproposed(&self, name: &Name) -> Result<()> {
        match self.proposed(name)?.filter(|it| it.stage != Stage::Finished) {
            Some(it) => {
                Err(Error::new(Code::Blocked, format!("`{name}` has a proposal, and must pass its gates"))
                    .hint(it.next_step()))
            }
            None => Ok(()),
        }
    }

    /// Refuses to take an approval live by the ordinary way, where it must pass the gates. `kind` is
    /// asked for only if the policy has a gate.
    pub fn ensure_ungated(&self, approval: &Change, kind: impl FnOnce() -> Result<Kind>) -> Result<()> {
        self.ensure_unproposed(&approval.subject)?;
        if self.chain()?.current().proposals.is_none() {
            return Ok(());
        }
        self.ensure_passes_gate(&self.history_to_sign(&approval.subject)?.0, approval, kind()?)
    }

    /// Whether `name` has gone live since the change `from` by an ordinary approval, past a signed scope.
    pub fn skips_scope(&self, name: &str, from: Option<ChangeId>) -> Result<bool> {
        if self.node(&format!("{}/{name}", layout::SCOPES))?.is_none() || !self.is_live(name)? {
            return Ok(false);
        }
        Ok(self.history(name)?.is_some_and(|(ledger, current)| ledger.skips_scope(from, current)))
    }
}

fn needs_proposal(required: Required, name: &str) -> Error {
    Error::new(Code::Policy, format!("the policy requires a proposal for {required}"))
        .hint(format!("start with `soul propose {name}`"))
}
