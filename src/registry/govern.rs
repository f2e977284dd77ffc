//! Changing the policy: who approves, who is an admin, and how many must sign.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    Action, Event, Registry, approve::sign_block, layout, signed::Signed, standing::Standing, topic::Route,
};
use crate::{
    Code, Error, Result, Signer,
    git::Id,
    skill::{Digest, Name},
    trust::{Attestation, Change, ChangeId, Exemption, Key, Policy, ProposalGate, Required, Verb},
};

/// One change to the policy.
#[derive(Clone, Debug)]
pub enum Amendment {
    /// Adds a person, or another key of theirs. `admin` can only raise them.
    Add {
        /// Who.
        name: Name,
        /// Their public key.
        key: Key,
        /// Whether they may change the policy.
        admin: bool,
    },
    /// Removes a person, or with `key` only that key of theirs.
    Remove {
        /// Who.
        name: Name,
        /// The one key to remove.
        key: Option<Key>,
    },
    /// Sets how many people must sign an approval.
    Threshold(usize),
    /// Sets how many admins must sign a policy.
    AdminThreshold(usize),
    /// Sets which new skills must start as a proposal. Those that are live stay so.
    Proposals(Option<Required>),
}

/// Which of the live revisions that would lose their quorum are not kept.
#[derive(Clone, Debug)]
pub enum Strike {
    /// These; usually none.
    Only(BTreeSet<Name>),
    /// All of them, as after a key is stolen.
    All,
}

/// The next policy, ready to be previewed and signed.
#[derive(Clone, Debug, Serialize)]
pub struct PolicyPlan {
    /// Its number.
    pub number: usize,
    /// The policy in force.
    pub before: Policy,
    /// The policy proposed. Its `keep` names the skills that stay live without a quorum.
    pub after: Policy,
    /// The skills that would go offline.
    pub dropped: Vec<Name>,
    /// The admins who have signed exactly this already.
    pub signed_by: Vec<Name>,
    #[serde(skip)]
    text: Vec<u8>,
}

impl PolicyPlan {
    /// What a review calls it. No skill's name has a dot.
    pub fn id(&self) -> String {
        format!("policy.{}", self.number)
    }

    /// What a signature of it covers.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.text)
    }
}

impl Registry {
    /// The number and content of the policy in force on the checked-out branch.
    pub fn policy(&self) -> Result<(usize, Policy)> {
        let signed = self.checked_out()?;
        signed.chain().map(|chain| (chain.texts().len(), chain.current().clone()))
    }

    /// Plans the policy that results from `amendment`.
    pub fn plan_policy(&self, amendment: &Amendment, strike: &Strike) -> Result<PolicyPlan> {
        let signed = self.checked_out_with_trailers()?;
        let before = signed.chain()?.current();
        let mut after = amend(&signed, before.clone(), amendment)?;
        after.validate()?;
        after.keep = short_of_quorum(&signed, &after)?.into_iter().collect();
        match strike {
            Strike::All => after.keep.clear(),
            Strike::Only(names) => {
                if let Some(name) = names.iter().find(|name| after.keep.remove(*name).is_none()) {
                    return Err(Error::new(
                        Code::NotFound,
                        format!("`{name}` does not depend on being kept, so it cannot be struck"),
                    )
                    .hint(format!("`soul remove {name}` takes it out")));
                }
            }
        }
        if after == *before {
            return Err(Error::new(Code::Exists, "the policy already says that"));
        }
        plan(&signed, after.to_text().into_bytes())
    }

    /// The policy that some admins have signed and that waits for more, if there is one.
    pub fn pending_policy(&self) -> Result<Option<PolicyPlan>> {
        pending(&self.checked_out_with_trailers()?)
    }

    /// Signs and commits a policy. It takes effect once enough admins of the old and the new have signed.
    pub fn amend_policy(&self, plan: &PolicyPlan, signer: &Signer) -> Result<Vec<Event>> {
        Ok(self.sign_policy(plan, signer, &Route::About(format!("policy-{}", plan.number)))?.1)
    }

    /// [`Registry::amend_policy`] by `route`. Also returns the topic's commit, if it went to one.
    pub(super) fn sign_policy(
        &self,
        plan: &PolicyPlan,
        signer: &Signer,
        route: &Route,
    ) -> Result<(Option<Id>, Vec<Event>)> {
        let signed = if matches!(route, Route::Onto(_)) { self.served()? } else { self.checked_out()? };
        let as_admin = |policy: &Policy| {
            policy.owner_of(signer.key()).filter(|name| policy.people[*name].admin).cloned()
        };
        let person = as_admin(&plan.before).or_else(|| as_admin(&plan.after)).ok_or_else(|| {
            Error::new(Code::NotApprover, format!("the key {} belongs to no admin", signer.path().display()))
                .hint("`soul approvers` shows who may change the policy")
        })?;
        let change = signed.chain()?.adoption(&plan.text);
        let block = sign_block(&signed, std::slice::from_ref(&change), person, signer)?;

        self.transact_by(route, |transaction| {
            let signed = transaction.signed;
            let mut chain = signed.chain()?.clone();
            if chain.texts().len() + 1 != plan.number
                || self::plan(signed, plan.text.clone())?.dropped != plan.dropped
            {
                return Err(Error::new(
                    Code::Superseded,
                    "the registry changed after this policy was previewed",
                )
                .hint("try again"));
            }
            let signatures =
                [signed.signatures(Change::POLICY_LEDGER)?, block.attestations(chain.registry())].concat();
            let adopted = chain.extend(plan.text.clone(), &signatures)?;
            transaction.write_file(&layout::policy(plan.number), &plan.text);
            transaction.attach_with_context(&block)?;
            let event = if adopted {
                Event::new(Action::Policy, plan.number)
            } else {
                Event::new(Action::Sign, label(&change))
            };
            transaction.report(Event { digest: change.digest, ..event });
            transaction.commit("").map(|()| transaction.topic_tip())
        })
    }
}

/// What a `sign` action calls a change's subject. No skill's name has a dot.
pub fn label(change: &Change) -> String {
    if change.verb == Verb::Policy {
        format!("policy.{}", change.subject)
    } else {
        change.subject.to_string()
    }
}

pub fn pending(signed: &Signed) -> Result<Option<PolicyPlan>> {
    let path = layout::policy(signed.chain()?.texts().len() + 1);
    signed.objects().file(signed.root, &path, Policy::MAX_BYTES)?.map(|text| plan(signed, text)).transpose()
}

pub fn plan(signed: &Signed, text: Vec<u8>) -> Result<PolicyPlan> {
    let (chain, after) = (signed.chain()?, Policy::parse(&text)?);
    let (before, change) = (chain.current().clone(), chain.adoption(&text));
    let mut dropped = short_of_quorum(signed, &after)?;
    dropped.retain(|(name, id)| after.keep.get(name) != Some(id));
    let mut signatures = signed.signatures(Change::POLICY_LEDGER)?;
    signatures.retain(|it| it.change == change && (before.knows(it) || after.knows(it)));
    let signed_by = Attestation::people(&signatures);
    let mut dropped: BTreeSet<_> = dropped.into_iter().map(|(name, _)| name).collect();
    if after.proposals.is_some() {
        // A skill may have gone live while this policy waited for its admins.
        for it in signed.standings()?.into_iter().filter(Standing::stands) {
            if after.gate_for(it.meta.kind).is_some()
                && !signed.stands_under(&after, &it.name, it.meta.kind)?
            {
                dropped.insert(it.name);
            }
        }
    }
    let dropped = dropped.into_iter().collect();
    Ok(PolicyPlan { number: chain.texts().len() + 1, before, after, dropped, signed_by, text })
}

/// The approvals that are valid today and that too few of `policy`'s people have signed.
fn short_of_quorum(signed: &Signed, policy: &Policy) -> Result<Vec<(Name, ChangeId)>> {
    let mut short = Vec::new();
    for standing in signed.standings()? {
        let (ledger, Some(id)) = signed.history_to_sign(&standing.name)? else { continue };
        if ledger.validity(id).is_ok_and(|it| it.verb == Verb::Approve)
            && ledger.signers(id, policy).len() < policy.threshold
        {
            short.push((standing.name, id));
        }
    }
    Ok(short)
}

/// The demand for proposals that spares every skill that is live now.
fn gate(signed: &Signed, required: Required) -> Result<ProposalGate> {
    let mut gate = ProposalGate { required, exempt: Default::default() };
    for it in signed.standings()?.into_iter().filter(|it| it.stands() && required.covers(it.meta.kind)) {
        let exemption =
            signed.current(&it.name)?.map(|current| Exemption { change: current.change, kind: it.meta.kind });
        gate.exempt.extend(exemption.map(|exemption| (it.name, exemption)));
    }
    Ok(gate)
}

fn amend(signed: &Signed, mut policy: Policy, amendment: &Amendment) -> Result<Policy> {
    match amendment {
        Amendment::Add { name, key, admin } => {
            let person = policy.people.entry(name.clone()).or_default();
            person.admin |= admin;
            person.keys.insert(key.clone());
        }
        Amendment::Remove { name, key } => match (policy.people.get_mut(name), key) {
            (None, _) => {
                return Err(Error::not_found(
                    "approver",
                    name,
                    policy.people.keys().map(Name::as_str),
                    "approvers",
                ));
            }
            (Some(_), None) => drop(policy.people.remove(name)),
            (Some(person), Some(key)) if !person.keys.contains(key) => {
                return Err(Error::new(Code::NotFound, format!("{name} has no key {}", key.fingerprint())));
            }
            (Some(person), Some(key)) => drop(person.keys.remove(key)),
        },
        Amendment::Threshold(count) => policy.threshold = *count,
        Amendment::AdminThreshold(count) => policy.admin_threshold = *count,
        Amendment::Proposals(required) if *required == policy.proposals.as_ref().map(|it| it.required) => {}
        Amendment::Proposals(required) => {
            policy.proposals = required.map(|required| gate(signed, required)).transpose()?;
        }
    }
    Ok(policy)
}
