//! What a pass over a target did, or would do.

use std::{fmt, path::PathBuf};

use serde::Serialize;

use crate::{Error, registry::Event};

/// The outcome of one pass.
#[derive(Clone, Debug, Serialize)]
pub struct Synced {
    /// The target's folder.
    pub path: PathBuf,
    /// Whether writes there are captured and undone. They are not in a folder that git tracks.
    pub guarded: bool,
    /// By entry. An entry that was already right has none.
    pub steps: Vec<Step>,
    /// The drafts that were committed.
    pub events: Vec<Event>,
}

impl Synced {
    /// What to tell whoever has just connected the folder, if writes there will not be undone at once.
    pub fn caveat(&self, is_watched: bool) -> Option<&'static str> {
        if !self.guarded {
            return Some("git tracks this folder, so it is synced and checked, but not guarded");
        }
        (!is_watched)
            .then_some("`soul watch --detach` guards it; until then `soul sync` does, when you run it")
    }

    /// Whether something is left that a sync could not put right.
    pub fn has_failed(&self) -> bool {
        self.steps.iter().any(Step::is_trouble)
    }

    /// Whether there was nothing to do. Skills that wait for a decision do not count.
    pub fn in_sync(&self) -> bool {
        self.steps.iter().all(|step| step.kind == StepKind::Waiting)
    }
}

/// What happened to one entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    /// Its name in the target.
    pub entry: String,
    /// What happened.
    pub kind: StepKind,
    /// The candidate that holds what was there.
    pub candidate: Option<String>,
    /// What else a person needs to know.
    pub message: Option<String>,
}

/// The kinds of [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    /// A live skill was copied in.
    Installed,
    /// The signed revision took the place of an earlier one.
    Updated,
    /// Something that is not in the live set left.
    Removed,
    /// A copy that was deleted or spoilt came back.
    Restored,
    /// A write became a candidate, and was undone.
    Captured,
    /// A skill that was there before Soul stays until somebody decides on its candidate.
    Waiting,
    /// It differs from the live set, in a target that is not guarded.
    Drifted,
    /// It could not be put right.
    Failed,
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Step {
    /// Whether the entry still differs from the live set.
    pub fn is_trouble(&self) -> bool {
        matches!(self.kind, StepKind::Failed | StepKind::Drifted)
    }

    pub(super) fn new(entry: &str, kind: StepKind) -> Self {
        Self { entry: entry.into(), kind, candidate: None, message: None }
    }

    pub(super) fn failed(entry: &str, error: &Error) -> Self {
        let step = Self::new(entry, StepKind::Failed).saying(&error.message);
        error.hint.iter().fold(step, |step, hint| step.saying(hint))
    }

    /// Adds to the message.
    pub(super) fn saying(self, more: &str) -> Self {
        Self { message: Some(self.message.map_or(more.into(), |said| format!("{said}; {more}"))), ..self }
    }
}
