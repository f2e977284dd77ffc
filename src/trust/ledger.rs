//! Everything signed about one skill, and the rules that decide whether a change may be served.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::{Attestation, Chain, Change, ChangeId, Policy, Verb};
use crate::skill::{Digest, Name};

/// Why a skill's current change does not stand.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// No approver ever signed it.
    Unsigned,
    /// Too few of today's approvers signed it.
    NoQuorum {
        /// How many did.
        signed: usize,
        /// How many must.
        needed: usize,
    },
    /// Its signatures were cancelled.
    Rejected,
    /// A revoke stands that it does not descend from.
    Revoked,
    /// This machine has seen a change that it does not descend from.
    RolledBack,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsigned => f.write_str("no approver has signed it"),
            Self::NoQuorum { signed, needed } => {
                write!(f, "it has {signed} of the {needed} signatures it needs")
            }
            Self::Rejected => f.write_str("its approval was rejected"),
            Self::Revoked => f.write_str("it was revoked"),
            Self::RolledBack => f.write_str("the branch is behind an approval that this machine has seen"),
        }
    }
}

#[derive(Debug)]
struct SignedChange {
    change: Change,
    /// Signatures whose copies are on the branch. Only these make a quorum, so that every clone agrees.
    on_branch: Vec<Attestation>,
    /// Signatures that only this machine remembers. They can still revoke, and show descent.
    remembered: Vec<Attestation>,
}

/// One skill's changes, by anyone who is or was an approver.
#[derive(Debug)]
pub struct Ledger<'a> {
    pub(super) chain: &'a Chain,
    changes: BTreeMap<ChangeId, SignedChange>,
    pub(super) rejected: BTreeSet<ChangeId>,
    pin: Option<ChangeId>,
}

impl<'a> Ledger<'a> {
    /// Gathers a skill's signatures, dropping strangers'.
    pub fn new(
        chain: &'a Chain,
        on_branch: Vec<Attestation>,
        remembered: Vec<Attestation>,
        pin: Option<ChangeId>,
        is_rejected: impl Fn(ChangeId) -> bool,
    ) -> Self {
        let mut changes = BTreeMap::new();
        let all =
            on_branch.into_iter().map(|it| (it, true)).chain(remembered.into_iter().map(|it| (it, false)));
        for (attestation, is_on_branch) in all.filter(|(it, _)| chain.ever_knew(it)) {
            let signed =
                changes.entry(attestation.change.id(chain.registry())).or_insert_with(|| SignedChange {
                    change: attestation.change.clone(),
                    on_branch: Vec::new(),
                    remembered: Vec::new(),
                });
            if is_on_branch {
                signed.on_branch.push(attestation);
            } else if !signed.on_branch.contains(&attestation) {
                signed.remembered.push(attestation);
            }
        }
        let rejected = changes.keys().copied().filter(|&id| is_rejected(id)).collect();
        Self { chain, changes, rejected, pin }
    }

    /// The change with this id.
    pub fn change(&self, id: ChangeId) -> Option<&Change> {
        self.changes.get(&id).map(|signed| &signed.change)
    }

    /// The id that `change` has in this registry.
    pub fn id_of(&self, change: &Change) -> ChangeId {
        change.id(self.chain.registry())
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        self.chain.current()
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = (ChangeId, &Change)> {
        self.changes.iter().map(|(id, signed)| (*id, &signed.change))
    }

    /// The change that this machine last saw standing.
    pub fn pin(&self) -> Option<ChangeId> {
        self.pin
    }

    /// Every signature on the branch.
    pub fn on_branch(&self) -> impl Iterator<Item = &Attestation> {
        self.changes.values().flat_map(|signed| &signed.on_branch)
    }

    /// The blocks that this machine remembers and the branch has lost, for `heads` and their ancestors.
    pub fn lost_blocks(&self, heads: &[ChangeId]) -> BTreeSet<Digest> {
        let lineage = self.lineage(heads);
        let signed = lineage.iter().filter_map(|id| self.changes.get(id));
        signed.flat_map(|signed| &signed.remembered).map(|attestation| attestation.block).collect()
    }

    /// The people of `policy` whose signatures for `id` are on the branch.
    pub fn signers(&self, id: ChangeId, policy: &Policy) -> BTreeSet<Name> {
        let signatures = self.changes.get(&id).into_iter().flat_map(|signed| &signed.on_branch);
        signatures.filter(|it| policy.knows(it)).map(|it| it.person.clone()).collect()
    }

    /// Whether `id` has the signatures it needs, leaving aside what came after it.
    pub fn validity(&self, id: ChangeId) -> Result<&Change, Fault> {
        let change = self.change(id).ok_or(Fault::Unsigned)?;
        let policy = self.chain.current();
        let (signed, needed) = (self.signers(id, policy).len(), policy.threshold);
        match change.verb {
            Verb::Revoke => Ok(change),
            Verb::Approve if self.rejected.contains(&id) => Err(Fault::Rejected),
            Verb::Approve if signed >= needed || policy.keep.get(&change.subject) == Some(&id) => Ok(change),
            Verb::Approve => Err(Fault::NoQuorum { signed, needed }),
            Verb::Policy | Verb::Scope => Err(Fault::Unsigned),
        }
    }

    /// Whether the skill may stand on `current`: it is valid, and follows every revoke and the pin.
    pub fn judge(&self, current: Option<ChangeId>) -> Result<&Change, Fault> {
        let lineage = self.lineage(current.as_slice());
        let verdict = current.ok_or(Fault::Unsigned).and_then(|id| self.validity(id));
        if !self.is_revoke(current) && self.revokes().any(|revoke| !lineage.contains(&revoke)) {
            return Err(Fault::Revoked);
        }
        if self.pin.is_some_and(|pin| !lineage.contains(&pin)) {
            return Err(Fault::RolledBack);
        }
        verdict
    }

    /// Whether the skill stands on `current`, and that is a removal.
    pub fn is_removed(&self, current: Option<ChangeId>) -> bool {
        self.is_revoke(current) && self.judge(current).is_ok()
    }

    /// Whether `id` names a revoke.
    pub fn is_revoke(&self, id: Option<ChangeId>) -> bool {
        id.and_then(|id| self.change(id)).is_some_and(|change| change.verb == Verb::Revoke)
    }

    /// What the next change must follow: the current change, the pin and every revoke, less those
    /// that another of them already follows.
    pub fn heads(&self, current: Option<ChangeId>) -> Vec<ChangeId> {
        let known = current.filter(|id| self.changes.contains_key(id));
        let all: BTreeSet<_> = known.into_iter().chain(self.pin).chain(self.revokes()).collect();
        let parents: Vec<_> =
            all.iter().filter_map(|&id| self.change(id)).flat_map(|it| it.after.clone()).collect();
        let followed = self.lineage(&parents);
        all.into_iter().filter(|id| !followed.contains(id)).collect()
    }

    pub(super) fn heads_and(
        &self,
        current: Option<ChangeId>,
        more: impl IntoIterator<Item = ChangeId>,
    ) -> Vec<ChangeId> {
        BTreeSet::from_iter(self.heads(current).into_iter().chain(more)).into_iter().collect()
    }

    /// Approvals that could become current: partly or fully signed, and neither overtaken nor rejected.
    pub fn pending(&self, current: Option<ChangeId>) -> Vec<(ChangeId, &Change)> {
        let heads = self.heads(current);

        let followed: BTreeSet<_> = self.changes.values().flat_map(|signed| &signed.change.after).collect();
        self.changes
            .iter()
            .filter(|(id, _)| !self.rejected.contains(id))
            .filter(|(_, signed)| signed.change.verb == Verb::Approve && !signed.on_branch.is_empty())
            .filter(|(id, _)| !followed.contains(id) && !heads.contains(id))
            .filter(|(id, _)| {
                let lineage = self.lineage(&[**id]);
                heads.iter().all(|head| lineage.contains(head))
            })
            .map(|(id, signed)| (*id, &signed.change))
            .collect()
    }

    /// The pending approvals that have all their signatures, and are no Beta's.
    pub fn promotable(&self, current: Option<ChangeId>) -> impl Iterator<Item = &Change> {
        let complete = self.pending(current).into_iter().filter_map(|(id, _)| self.validity(id).ok());
        complete.filter(|change| self.scope_of(change).is_none())
    }

    /// The change to sign next: an approval of `digest`, or with none a revoke.
    pub fn next(&self, name: &Name, digest: Option<Digest>, current: Option<ChangeId>) -> Change {
        self.next_under(None, name, digest, current)
    }

    /// [`Ledger::next`], for an approval that is given under `scope`.
    pub fn next_under(
        &self,
        scope: Option<ChangeId>,
        name: &Name,
        digest: Option<Digest>,
        current: Option<ChangeId>,
    ) -> Change {
        // A co-signer joins the line that is already signed, whatever has been rejected since.
        let begun = self
            .pending(current)
            .into_iter()
            .find(|(_, change)| change.digest == digest && self.scope_of(change) == scope);
        begun.map(|(_, change)| change.clone()).unwrap_or_else(|| Change {
            verb: if digest.is_some() { Verb::Approve } else { Verb::Revoke },
            subject: name.clone(),
            digest,
            after: self.heads_and(current, scope),
            attempt: self.rejected.len(),
        })
    }

    /// The approvals that lead to `heads`, oldest first. Revision n is at index n - 1.
    pub fn revisions(&self, heads: &[ChangeId]) -> Vec<(ChangeId, &Change)> {
        let (mut order, mut seen) = (Vec::new(), BTreeSet::new());
        let mut stack: Vec<_> = heads.iter().map(|&id| (id, false)).collect();
        while let Some((id, parents_done)) = stack.pop() {
            let Some(change) = self.change(id) else { continue };
            if parents_done {
                order.extend((change.verb == Verb::Approve).then_some((id, change)));
            } else if seen.insert(id) {
                stack.push((id, true));
                stack.extend(change.after.iter().map(|&parent| (parent, false)));
            }
        }
        order
    }

    /// The number of the revision that `approval` makes.
    pub fn revision_of(&self, approval: &Change) -> usize {
        self.revisions(&approval.after).len() + 1
    }

    /// Whether `change` is `ancestor` or follows it. Every change follows none.
    pub fn descends(&self, change: Option<ChangeId>, ancestor: Option<ChangeId>) -> bool {
        ancestor.is_none_or(|ancestor| self.lineage(change.as_slice()).contains(&ancestor))
    }

    fn revokes(&self) -> impl Iterator<Item = ChangeId> {
        self.changes.iter().filter(|(_, signed)| signed.change.verb == Verb::Revoke).map(|(id, _)| *id)
    }

    /// `ids` and all that they descend from, valid or not.
    pub(super) fn lineage(&self, ids: &[ChangeId]) -> BTreeSet<ChangeId> {
        let (mut found, mut stack) = (BTreeSet::new(), ids.to_vec());
        while let Some(id) = stack.pop() {
            if found.insert(id) {
                stack.extend(self.change(id).iter().flat_map(|change| &change.after));
            }
        }
        found
    }
}
