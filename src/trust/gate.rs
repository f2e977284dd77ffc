//! The gates of a proposed skill: which scope is open, which approval follows one, and what a policy demands.
//!
//! A Beta's approval lists its scope in `after`, so every clone can tell it from an ordinary one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::{Change, ChangeId, Ledger, Policy, Verb};
use crate::skill::{Digest, Kind, Name};

/// Which new skills need a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Required {
    /// Those with a script.
    Scripts,
    /// Playbooks too.
    All,
}

impl Required {
    /// Whether a new skill of this kind needs one.
    pub fn covers(self, kind: Kind) -> bool {
        self == Self::All || kind == Kind::Script
    }
}

impl fmt::Display for Required {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::All { "every new skill" } else { "every new script" })
    }
}

/// A policy's demand for proposals.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProposalGate {
    /// Of which skills.
    pub required: Required,
    /// The skills that were live when the demand was made.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub exempt: BTreeMap<Name, Exemption>,
}

/// A revision that needs no proposal, nor do its refinements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    /// Its approval.
    pub change: ChangeId,
    /// What it was. A playbook's exemption does not extend to a script.
    pub kind: Kind,
}

impl Ledger<'_> {
    /// The scope that an approval was given under. Such an approval waits for an explicit promotion.
    pub fn scope_of(&self, approval: &Change) -> Option<ChangeId> {
        approval.after.iter().copied().find(|&id| self.change(id).is_some_and(|it| it.verb == Verb::Scope))
    }

    /// The scopes, partly or fully signed, that are not yet used, replaced or cancelled.
    pub fn open_scopes(&self, current: Option<ChangeId>) -> Vec<(ChangeId, &Change)> {
        if self.scopes().next().is_none() {
            return Vec::new();
        }
        self.scopes_after(&self.heads(current))
    }

    /// The change that agrees to the proposal `digest`. It replaces the open scopes of other revisions.
    pub fn next_scope(&self, name: &Name, digest: Digest, current: Option<ChangeId>) -> Change {
        let open = self.open_scopes(current);
        if let Some((_, begun)) = open.iter().find(|(_, it)| it.digest == Some(digest)) {
            return (*begun).clone();
        }
        let after = self.heads_and(current, open.iter().map(|(id, _)| *id));
        let attempt = self.rejected.len();
        Change { verb: Verb::Scope, subject: name.clone(), digest: Some(digest), after, attempt }
    }

    /// Whether a scope was open at `from`, and `to` was reached without one.
    pub fn skips_scope(&self, from: Option<ChangeId>, to: Option<ChangeId>) -> bool {
        let (before, after) = (self.lineage(from.as_slice()), self.lineage(to.as_slice()));
        !self.scopes_after(from.as_slice()).is_empty()
            && !self.scopes().any(|(id, _)| after.contains(&id) && !before.contains(&id))
    }

    /// Whether `policy` lets `approval` serve a skill of this `kind`. `proposed` gives a proposal's kind.
    ///
    /// A scope or an exemption covers the refinements that follow it. A removal ends that, but for the
    /// return of the very same bytes.
    pub fn passes_gate(
        &self,
        policy: &Policy,
        approval: &Change,
        kind: Kind,
        proposed: impl Fn(Digest) -> Option<Kind>,
    ) -> bool {
        let Some(gate) = policy.gate_for(kind) else { return true };
        let suffices = |granted: Kind| granted == Kind::Script || kind == Kind::Playbook;
        let exempt = gate.exempt.get(&approval.subject).filter(|it| suffices(it.kind)).map(|it| it.change);
        // A scope is a fact of the past, which its signers' leaving does not undo.
        let gated = || self.chain.policies().iter().chain([policy]).filter(|it| it.proposals.is_some());
        let scopes = self.scopes().filter(|(id, scope)| {
            !self.rejected.contains(id)
                && gated().any(|it| self.signers(*id, it).len() >= it.threshold)
                && scope.digest.and_then(&proposed).is_some_and(suffices)
        });
        let mut covered: BTreeSet<_> = scopes.map(|(id, _)| id).chain(exempt).collect();
        let (own, mut contents) = (approval.id(self.chain.registry()), BTreeSet::new());
        for (id, revision) in self.revisions(&approval.after).into_iter().chain([(own, approval)]) {
            if contents.contains(&revision.digest)
                || revision.after.iter().chain([&id]).any(|it| covered.contains(it))
            {
                covered.insert(id);
                contents.insert(revision.digest);
            }
        }
        covered.contains(&own)
    }

    fn scopes(&self) -> impl Iterator<Item = (ChangeId, &Change)> {
        self.changes().filter(|(_, change)| change.verb == Verb::Scope)
    }

    fn scopes_after(&self, heads: &[ChangeId]) -> Vec<(ChangeId, &Change)> {
        let replaced: BTreeSet<_> = self.scopes().flat_map(|(_, scope)| &scope.after).collect();
        let is_open = |(id, _): &(ChangeId, &Change)| {
            let lineage = self.lineage(&[*id]);
            !self.rejected.contains(id)
                && !replaced.contains(id)
                && heads.iter().all(|it| lineage.contains(it))
        };
        self.scopes().filter(is_open).collect()
    }
}
