//! What Soul did to a skill: a `Soul-Action` trailer, and what an operation reports.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::skill::Digest;

/// The first word of a `Soul-Action` trailer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// A candidate was recorded.
    Draft,
    /// A new skill went live.
    Promote,
    /// A live skill got a new revision.
    Refine,
    /// Earlier content became a new revision.
    Revert,
    /// A candidate left the queue.
    Reject,
    /// A skill was taken out.
    Remove,
    /// A person paused a skill.
    Disable,
    /// A disabled skill was brought back.
    Enable,
    /// A skill was paused for its record.
    Retire,
    /// A retired skill was brought back.
    Restore,
    /// A signature was added, and more are needed.
    Sign,
    /// A policy was adopted.
    Policy,
    /// A proposal's scope was signed.
    Scope,
    /// A Beta was approved, and waits to be promoted.
    Approve,
    /// A proposal was cleared away.
    Close,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One action that is now committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Event {
    /// What was done.
    pub event: Action,
    /// The skill's name, or the policy's number.
    pub skill: String,
    /// The candidate that it was done to.
    pub id: Option<String>,
    /// The content that it was about.
    pub digest: Option<Digest>,
    /// The revision that it made.
    pub revision: Option<usize>,
    /// The commit that records it.
    pub commit: String,
    /// The topic's branch that has that commit, if it is yet to go by pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

impl Event {
    pub(crate) fn new(event: Action, skill: impl fmt::Display) -> Self {
        Self {
            event,
            skill: skill.to_string(),
            id: None,
            digest: None,
            revision: None,
            commit: String::new(),
            branch: None,
        }
    }
}

const TRAILER: &str = "Soul-Action: ";

/// A commit message for `events`. Only names, which are slugs, reach its trailers.
pub fn message(events: &[Event], note: &str, trailers: &str) -> String {
    let mut actions: Vec<_> = events.iter().map(|event| (event.event, event.skill.as_str())).collect();
    actions.sort_unstable();
    actions.dedup();
    let subject = actions.chunk_by(|a, b| a.0 == b.0).map(|group| match group {
        [(action, skill)] => format!("{action} {skill}"),
        _ => format!("{} {} skills", group[0].0, group.len()),
    });
    // On one line and behind a label, a note cannot pose as a trailer.
    let note = crate::skill::visible(&note.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned();
    let note = if note.is_empty() { note } else { format!("Reason: {note}\n\n") };
    let lines: String =
        actions.iter().map(|(action, skill)| format!("{TRAILER}{action} {skill}\n")).collect();
    format!("{}\n\n{note}{lines}{trailers}", subject.collect::<Vec<_>>().join(", "))
}

/// The actions that a commit message claims.
pub fn actions_in(message: &str) -> impl Iterator<Item = (Action, &str)> {
    message.lines().filter_map(|line| {
        let (action, skill) = line.trim().strip_prefix(TRAILER)?.split_once(' ')?;
        Some((serde_json::from_value(action.into()).ok()?, skill))
    })
}

impl Event {
    /// What an operation did, less the drafts that it only recorded on the way.
    pub fn worth_telling(events: &[Self]) -> Vec<&Self> {
        let (drafts, decisions): (Vec<_>, Vec<_>) = events.iter().partition(|it| it.event == Action::Draft);
        if decisions.is_empty() { drafts } else { decisions }
    }
}

/// A phrase such as `approved deploy as revision 2`. An id is anybody's text, which a front escapes.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (skill, id) = (&self.skill, self.id.as_ref().unwrap_or(&self.skill));
        match (self.event, self.revision.filter(|_| self.digest.is_some())) {
            (Action::Promote | Action::Refine, Some(number)) => {
                write!(f, "approved {skill} as revision {number}")
            }
            (Action::Revert, Some(number)) => write!(f, "reverted {skill}, as revision {number}"),
            (Action::Revert | Action::Remove, _) => write!(f, "removed {skill}"),
            (Action::Promote | Action::Refine, None) => write!(f, "approved {skill}"),
            (Action::Draft, _) => write!(f, "drafted {id}"),
            (Action::Reject, _) => write!(f, "rejected {id}"),
            (Action::Disable, _) => write!(f, "disabled {skill}"),
            (Action::Enable, _) => write!(f, "enabled {skill}"),
            (Action::Retire, _) => write!(f, "retired {skill}"),
            (Action::Restore, _) => write!(f, "restored {skill}"),
            (Action::Sign, _) => write!(f, "signed {id}, which needs more signatures"),
            (Action::Scope, _) => write!(f, "signed the scope of {skill}"),
            (Action::Approve, _) => write!(f, "approved {id} for promotion; it is not live yet"),
            (Action::Close, _) => write!(f, "closed the proposal {skill}"),
            (Action::Policy, _) => write!(f, "adopted policy {skill}"),
        }
    }
}
