//! One line of a catalog: a skill, its tier, and whether agents get it.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::skill::{Digest, Kind, Meta, Name, Provenance};

/// Where a skill comes from. A higher tier's skill shadows a lower one's of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    /// A registry other than the user's own, usually the one that holds the working folder.
    Project,
    /// The user's own registry.
    User,
    /// A registry that the user subscribes to.
    Plugin,
    /// The program itself.
    BuiltIn,
}

impl Tier {
    /// Whether its skills are the user's to change. Those of the others can only be disabled or shadowed.
    pub fn is_editable(self) -> bool {
        matches!(self, Self::Project | Self::User)
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Whether agents get a skill, and if not, what kind of reason there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Availability {
    /// Agents get it.
    Live,
    /// A person has paused it.
    Disabled,
    /// Its record has paused it.
    Retired,
    /// It is a script whose test fails on this machine.
    Flagged,
    /// Its approval does not hold.
    Unverified,
    /// A higher tier has a skill of its name.
    Shadowed,
    /// It is a capability that the user has not granted.
    Unavailable,
}

impl fmt::Display for Availability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One line of the catalog. An unverified skill's text is not signed, so its entry has none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Entry {
    /// The name that agents ask for.
    pub name: Name,
    /// Playbook or script.
    pub kind: Kind,
    /// Where it comes from.
    pub tier: Tier,
    /// What it does.
    pub description: String,
    /// When to reach for it.
    pub when_to_use: Option<String>,
    /// The toolsets without which it is not offered.
    pub requires_toolsets: Vec<String>,
    /// How many approvals lead to this one, itself included.
    pub revision: usize,
    /// The digest that was signed.
    pub digest: Option<Digest>,
    /// Who wrote it. This is unsigned, and permits nothing.
    pub provenance: Provenance,
    /// Where it was imported from. This is unsigned too.
    pub origin: Option<String>,
    /// When this revision went live or was last restored, which is where its record starts. Unsigned.
    pub since: Option<Timestamp>,
    /// Whether agents get it.
    pub state: Availability,
    /// Why not.
    pub reason: Option<String>,
}

impl Entry {
    /// The first revision of a live skill with this frontmatter, of which nothing else is known.
    pub(super) fn new(name: Name, tier: Tier, meta: Meta) -> Self {
        let Meta { kind, description, when_to_use, requires_toolsets, .. } = meta;
        Self {
            name,
            kind,
            tier,
            description,
            when_to_use,
            requires_toolsets,
            revision: 1,
            digest: None,
            provenance: Provenance::Owner,
            origin: None,
            since: None,
            state: Availability::Live,
            reason: None,
        }
    }

    /// Whether agents get this skill.
    pub fn is_live(&self) -> bool {
        self.state == Availability::Live
    }

    /// How to end its pause, if it is paused.
    pub(crate) fn way_back(&self) -> Option<String> {
        let name = &self.name;
        match self.state {
            Availability::Disabled => Some(format!("`soul enable {name}` brings it back")),
            Availability::Retired => Some(format!("`soul restore {name}` brings it back")),
            Availability::Flagged => Some(format!("it is back once `soul test {name}` passes")),
            Availability::Unavailable => self.reason.as_ref().map(|need| format!("it {need}")),
            _ => None,
        }
    }
}
