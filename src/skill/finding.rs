//! What checking a skill finds, and what that means for approving it.

use std::{cmp::Reverse, fmt};

use serde::{Deserialize, Serialize};

use super::{mask_secrets, text};

/// How much a finding matters, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Shown in review.
    Warning,
    /// Approval needs `--allow CODE`.
    Hold,
    /// The skill cannot be approved.
    Error,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One thing that a reviewer should know. It may quote the skill, so show it through [`super::visible`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// How much it matters.
    pub level: Level,
    /// The stable name of its kind.
    pub code: String,
    /// The cause, and the remedy if that is not plain.
    pub message: String,
    /// The path inside the skill.
    pub file: Option<String>,
    /// The line in that file, from 1.
    pub line: Option<u32>,
}

impl Finding {
    /// A finding about the skill as a whole.
    pub fn new(level: Level, code: &str, message: impl Into<String>) -> Self {
        Self { level, code: code.into(), message: message.into(), file: None, line: None }
    }

    /// Says where it is.
    #[must_use]
    pub fn at(self, file: &str, line: Option<u32>) -> Self {
        Self { file: Some(file.into()), line, ..self }
    }
}

/// Where a candidate stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It can be approved.
    Ready,
    /// It has a hold.
    Held,
    /// It has an error.
    Blocked,
    /// It is signed, but not yet by enough people. Only a registry can tell.
    Awaiting,
}

impl State {
    /// The state that the worst of `findings` gives.
    pub fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.level).max() {
            Some(Level::Error) => Self::Blocked,
            Some(Level::Hold) => Self::Held,
            Some(Level::Warning) | None => Self::Ready,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One skill's findings as they are gathered: few of a kind, short, and free of secrets.
#[derive(Clone, Debug, Default)]
pub(super) struct Findings(Vec<Finding>);

impl Findings {
    const PER_CODE: usize = 20;
    const MESSAGE_CHARS: usize = 400;

    fn count(&self, level: Level, code: &str) -> usize {
        self.0.iter().filter(|finding| finding.level == level && finding.code == code).count()
    }

    pub fn has(&self, level: Level, code: &str) -> bool {
        self.count(level, code) > 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, finding: Finding) {
        self.extend(finding.level, &finding.code.clone(), [finding]);
    }

    /// Adds what was found at byte offsets in a file. `found` is consumed only as far as there is room.
    pub fn in_file(
        &mut self,
        (level, code): (Level, &str),
        (path, bytes): (&str, &[u8]),
        found: impl Iterator<Item = (usize, String)>,
    ) {
        let located = found.map(|(offset, message)| {
            Finding::new(level, code, message).at(path, Some(text::line_at(bytes, offset)))
        });
        self.extend(level, code, located);
    }

    fn extend(&mut self, level: Level, code: &str, found: impl IntoIterator<Item = Finding>) {
        for (place, mut finding) in (self.count(level, code)..=Self::PER_CODE).zip(found) {
            if place == Self::PER_CODE {
                finding.message = format!("more of this kind follow; only {} are listed", Self::PER_CODE);
            }
            finding.message = text::shorten(&mask_secrets(&finding.message), Self::MESSAGE_CHARS).into();
            finding.file = finding.file.map(|file| mask_secrets(&file).into());
            self.0.push(finding);
        }
    }

    pub fn worst_first(mut self) -> Vec<Finding> {
        self.0.sort_by_key(|finding| Reverse(finding.level));
        self.0
    }
}

impl From<Vec<Finding>> for Findings {
    fn from(findings: Vec<Finding>) -> Self {
        Self(findings)
    }
}
