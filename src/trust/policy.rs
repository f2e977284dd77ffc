//! Who may sign, and the chain of policies that leads from the registry id to today's.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Attestation, Change, ChangeId, Key, ProposalGate, RegistryId, Verb};
use crate::{
    Code, Error, Result,
    skill::{self, Digest, Kind, Name},
};

const VERSION: u32 = 1;

/// Somebody who may approve skills.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    /// Whether they may also change the policy.
    pub admin: bool,
    /// Their keys. However many they use, they count once.
    pub keys: BTreeSet<Key>,
}

/// The content of `.soul/policy/<n>.yaml`.
///
/// Unknown fields are refused: a rule that this release cannot see is one that it would not enforce.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    version: u32,
    /// Makes the registry id unique, even for the same people.
    nonce: String,
    /// How many people must sign an approval.
    pub threshold: usize,
    /// How many admins must sign a policy change.
    pub admin_threshold: usize,
    /// The approvers.
    pub people: BTreeMap<Name, Person>,
    /// Approvals that stay valid although they lack a quorum of these people.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub keep: BTreeMap<Name, ChangeId>,
    /// Which new skills must start as a proposal, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposals: Option<ProposalGate>,
}

impl Policy {
    /// The most that a policy file may weigh: room to keep 100,000 skills.
    pub const MAX_BYTES: usize = 16 << 20;

    /// A registry's first policy: one admin, who approves alone.
    pub fn first(owner: Name, key: Key, nonce: String) -> Self {
        let people = BTreeMap::from([(owner, Person { admin: true, keys: BTreeSet::from([key]) })]);
        Self {
            version: VERSION,
            nonce,
            threshold: 1,
            admin_threshold: 1,
            people,
            keep: BTreeMap::new(),
            proposals: None,
        }
    }

    /// Reads and validates a policy file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let policy: Self = skill::from_yaml(bytes, Self::MAX_BYTES)
            .map_err(|why| Error::new(Code::Policy, format!("the policy cannot be read: {why}")))?;
        policy.validate().map(|()| policy)
    }

    /// The file's text. Equal policies give equal text, so admins can co-sign one.
    pub fn to_text(&self) -> String {
        serde_yaml::to_string(self).expect("a policy is plain data")
    }

    /// Refuses a policy that could never be met, or that could count one signature twice.
    pub fn validate(&self) -> Result<()> {
        let refuse = |why: String| Err(Error::new(Code::Policy, why));
        if self.version != VERSION {
            return refuse(format!("policy format {} needs another release of Soul", self.version));
        }
        let admins = self.people.values().filter(|person| person.admin).count();
        for (needed, there, who) in
            [(self.threshold, self.people.len(), "approver"), (self.admin_threshold, admins, "admin")]
        {
            if !(1..=there).contains(&needed) {
                return refuse(format!(
                    "the {who} threshold would be {needed}, with {there} {who}(s) to meet it"
                ));
            }
        }
        let mut owners = BTreeMap::new();
        for (name, person) in &self.people {
            if person.keys.is_empty() {
                return refuse(format!("{name} would have no key"));
            }
            if let Some(other) = person.keys.iter().find_map(|key| owners.insert(key, name)) {
                return refuse(format!("{name} and {other} would share a key"));
            }
        }
        Ok(())
    }

    /// The demand for proposals, if it applies to new skills of this kind.
    pub fn gate_for(&self, kind: Kind) -> Option<&ProposalGate> {
        self.proposals.as_ref().filter(|gate| gate.required.covers(kind))
    }

    /// Whose key this is.
    pub fn owner_of(&self, key: &Key) -> Option<&Name> {
        self.people.iter().find(|(_, person)| person.keys.contains(key)).map(|(name, _)| name)
    }

    /// The approvers who are not among `signers`.
    pub fn others(&self, signers: &BTreeSet<Name>) -> Vec<Name> {
        self.people.keys().filter(|person| !signers.contains(*person)).cloned().collect()
    }

    /// Whether the signer is one of these people, under their own name.
    pub fn knows(&self, signed: &Attestation) -> bool {
        self.people.get(&signed.person).is_some_and(|person| person.keys.contains(&signed.key))
    }

    /// Whether enough of this policy's admins are among `signatures`.
    fn admins_agree(&self, signatures: &[&Attestation]) -> bool {
        let admins =
            signatures.iter().filter(|signed| self.knows(signed) && self.people[&signed.person].admin);
        admins.map(|signed| &signed.person).collect::<BTreeSet<_>>().len() >= self.admin_threshold
    }
}

/// Policies 1 to n, each adopted by the admins of the one before it and by its own.
#[derive(Clone, Debug)]
pub struct Chain {
    registry: RegistryId,
    policies: Vec<Policy>,
    texts: Vec<Vec<u8>>,
    /// The id of the change that adopted the last policy.
    head: ChangeId,
}

impl Chain {
    /// Starts from the first policy, which needs no signature because its hash is the id.
    pub fn start(registry: RegistryId, text: Vec<u8>) -> Result<Self> {
        if Digest::of(&text) != registry {
            return Err(Error::new(Code::Untrusted, "policy 1 is not that of the trusted registry"));
        }
        let head = adoption(1, &text, Vec::new()).id(registry);
        Ok(Self { registry, policies: vec![Policy::parse(&text)?], texts: vec![text], head })
    }

    /// The change that admins sign to adopt `text` as the next policy.
    pub fn adoption(&self, text: &[u8]) -> Change {
        adoption(self.texts.len() + 1, text, vec![self.head])
    }

    /// Adopts `text` if `signatures` suffice, and says whether they did.
    pub fn extend(&mut self, text: Vec<u8>, signatures: &[Attestation]) -> Result<bool> {
        let change = self.adoption(&text);
        let signatures: Vec<_> = signatures.iter().filter(|signed| signed.change == change).collect();
        // Text that the sitting admins have not signed is not even parsed.
        if !self.current().admins_agree(&signatures) {
            return Ok(false);
        }
        let next = Policy::parse(&text)?;
        let adopted = next.admins_agree(&signatures);
        if adopted {
            self.head = change.id(self.registry);
            self.policies.push(next);
            self.texts.push(text);
        }
        Ok(adopted)
    }

    /// The registry that this chain governs.
    pub fn registry(&self) -> RegistryId {
        self.registry
    }

    /// The policy in force.
    pub fn current(&self) -> &Policy {
        self.policies.last().expect("a chain starts with policy 1")
    }

    pub(super) fn policies(&self) -> &[Policy] {
        &self.policies
    }

    /// The policy files, from 1 up.
    pub fn texts(&self) -> &[Vec<u8>] {
        &self.texts
    }

    /// Whether the signer is or ever was an approver.
    pub fn ever_knew(&self, signed: &Attestation) -> bool {
        self.policies.iter().any(|policy| policy.knows(signed))
    }
}

fn adoption(number: usize, text: &[u8], after: Vec<ChangeId>) -> Change {
    let subject = number.to_string().parse().expect("digits are a name");
    Change { verb: Verb::Policy, subject, digest: Some(Digest::of(text)), after, attempt: 0 }
}
