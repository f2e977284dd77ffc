//! Whether a workflow's needs are met, and how much of the reason a reader is told.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    registry::{Availability, Entry, Tier},
    shelf::{Toolsets, standing},
};

/// Who opens the guide.
#[derive(Clone, Copy, Debug)]
pub enum Reader<'a> {
    /// A person, who is told everything.
    Person,
    /// An agent with these toolsets. It gets no unsigned text, nor that of a skill which it is not offered.
    Agent(&'a Toolsets),
}

impl Reader<'_> {
    /// A pause takes a skill's words from agents, and the guide must be no way around that.
    pub(super) fn may_read(self, entry: &Entry) -> bool {
        match self {
            Self::Person => true,
            Self::Agent(toolsets) => toolsets.offer(entry),
        }
    }

    /// Anyone who can commit can write the reason for a pause. The program's own reasons are safe to pass on.
    fn reason(self, entry: &Entry) -> Option<&str> {
        let is_souls = entry.tier == Tier::BuiltIn && entry.state != Availability::Disabled;
        entry.reason.as_deref().filter(|_| is_souls || matches!(self, Self::Person))
    }
}

/// One need that is not met.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Obstacle {
    /// The skill that is needed. None for the model.
    pub skill: Option<String>,
    /// What is wrong.
    pub reason: String,
    /// What a person can do about it.
    pub hint: Option<String>,
}

/// What there is to meet needs with.
pub(super) struct Means<'a> {
    /// The whole shelf, sorted.
    pub entries: &'a [Entry],
    pub has_model: bool,
    pub reader: Reader<'a>,
}

impl Means<'_> {
    pub fn obstacles<'s>(&self, skills: impl Iterator<Item = &'s str>, needs_model: bool) -> Vec<Obstacle> {
        let model = (needs_model && !self.has_model).then(|| Obstacle {
            skill: None,
            reason: "no model is set".into(),
            hint: Some("`soul config model NAME --url URL` sets one".into()),
        });
        skills.filter_map(|name| self.obstacle(name)).chain(model).collect()
    }

    pub fn toolsets<'s>(&self, skills: impl Iterator<Item = &'s str>) -> Vec<String> {
        let entries = skills.filter_map(|name| standing(self.entries, name));
        Vec::from_iter(BTreeSet::from_iter(entries.flat_map(|entry| entry.requires_toolsets.clone())))
    }

    fn obstacle(&self, name: &str) -> Option<Obstacle> {
        let (trouble, hint) = match (standing(self.entries, name), self.reader) {
            (None, _) => ("is missing".into(), Some("`soul list` shows whether it waits for review".into())),
            (Some(entry), _) if !entry.is_live() => {
                let reason = self.reader.reason(entry).map(|it| format!(": {it}")).unwrap_or_default();
                (format!("is {}{reason}", entry.state), entry.way_back())
            }
            (Some(entry), Reader::Agent(toolsets)) => {
                (format!("needs the toolset `{}`, which is not active", toolsets.lacking(entry)?), None)
            }
            (Some(_), Reader::Person) => return None,
        };
        Some(Obstacle { skill: Some(name.into()), reason: format!("`{name}` {trouble}"), hint })
    }
}
