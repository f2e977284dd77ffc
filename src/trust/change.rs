//! One signed statement: the value of a `Soul-Change` line.

use std::fmt;

use serde::Serialize;

use crate::skill::{Digest, Name};

/// The SHA-256 of a registry's first policy.
pub type RegistryId = Digest;

/// The SHA-256 of the registry line and a change's own line.
pub type ChangeId = Digest;

/// What a change does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    /// Lets one revision of a skill go live.
    Approve,
    /// Ends every revision of a skill that does not descend from this change.
    Revoke,
    /// Adopts the next policy.
    Policy,
    /// Agrees to a proposal's scope. It makes nothing live.
    Scope,
}

impl Verb {
    const ALL: [Self; 4] = [Self::Approve, Self::Revoke, Self::Policy, Self::Scope];

    fn word(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Revoke => "revoke",
            Self::Policy => "policy",
            Self::Scope => "scope",
        }
    }
}

/// A statement about one skill or policy, and its place in that subject's history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// What it does.
    pub verb: Verb,
    /// A skill's name, or a policy's number.
    pub subject: Name,
    /// The content that is signed. A revoke has none.
    pub digest: Option<Digest>,
    /// The changes that this one follows, sorted so that co-signers write the same line.
    pub after: Vec<ChangeId>,
    /// How many of this skill's changes had been rejected, so that a new try gets a new id.
    pub attempt: usize,
}

impl Change {
    /// The ledger that holds all policy changes. No skill can have this name.
    pub const POLICY_LEDGER: &str = ".policy";

    /// Reads a line, accepting only the spelling that `Display` writes: one change has one id.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let verb = words.next().and_then(|word| Verb::ALL.into_iter().find(|verb| verb.word() == word))?;
        let subject = words.next()?.parse().ok()?;
        let digest = match words.next()?.strip_prefix("digest=")? {
            "none" => None,
            digits => Some(digits.parse().ok()?),
        };
        let after = match words.next()?.strip_prefix("after=")? {
            "none" => Vec::new(),
            ids => ids.split(',').map(|id| id.parse().ok()).collect::<Option<_>>()?,
        };
        let attempt = words.next().map_or(Some(0), |word| word.strip_prefix("try=")?.parse().ok())?;
        let change = Self { verb, subject, digest, after, attempt };
        let sound = (verb == Verb::Revoke) == digest.is_none() && change.after.is_sorted_by(|a, b| a < b);
        (sound && change.to_string() == line).then_some(change)
    }

    /// The id, which binds the change to one registry.
    pub fn id(&self, registry: RegistryId) -> ChangeId {
        Digest::of(format!("Soul-Registry: {registry}\nSoul-Change: {self}\n"))
    }

    /// The name of the ledger that this change belongs to.
    pub fn ledger(&self) -> &str {
        if self.verb == Verb::Policy { Self::POLICY_LEDGER } else { &self.subject }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |ids: &[Digest]| match ids {
            [] => "none".to_owned(),
            ids => ids.iter().map(Digest::to_string).collect::<Vec<_>>().join(","),
        };
        let (digest, after) = (list(self.digest.as_slice()), list(&self.after));
        write!(f, "{} {} digest={digest} after={after}", self.verb.word(), self.subject)?;
        if self.attempt > 0 {
            write!(f, " try={}", self.attempt)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_has_one_spelling() {
        let (a, b) = ("a".repeat(64), "b".repeat(64));
        let line = format!("approve deploy digest={a} after={a},{b} try=2");
        assert_eq!(Change::parse(&line).unwrap().to_string(), line);

        for other in [
            format!("approve deploy digest={a} after={b},{a}"),
            format!("approve deploy digest={a} after={a},{a}"),
            format!("approve deploy digest={} after=none", a.to_uppercase()),
            format!("approve deploy digest={a} after=none try=0"),
            format!("approve deploy digest={a} after=none try=1 more"),
            format!("approve  deploy digest={a} after=none"),
            format!("approve ../deploy digest={a} after=none"),
            format!("revoke deploy digest={a} after=none"),
            "approve deploy digest=none after=none".to_owned(),
        ] {
            assert_eq!(Change::parse(&other), None, "{other}");
        }
    }
}
