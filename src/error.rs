//! The one error type: a stable code for programs, a cause for people, and the next step.

use std::{fmt, io, path::Path};

use serde::{Deserialize, Serialize};

/// The result of anything that Soul does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure an [`Error`] is. In JSON it is written in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// No skill, candidate, person or revision has that name.
    NotFound,
    /// A name stands for several candidates.
    Ambiguous,
    /// The name is in use.
    Exists,
    /// The candidate has an `error` finding.
    Blocked,
    /// The candidate has a `hold` finding that was not allowed.
    Held,
    /// What was reviewed or previewed has changed since.
    Superseded,
    /// Local work and the remote's cannot both be kept as they are.
    Conflict,
    /// The skill is disabled or retired.
    Inactive,
    /// The skill's approval does not hold.
    Unverified,
    /// This machine has not been told to trust the registry, or trusts another id.
    Untrusted,
    /// The key belongs to nobody who may sign this.
    NotApprover,
    /// The policy is broken, or a change would break it.
    Policy,
    /// A preview was declined, or needs `--yes`.
    Unconfirmed,
    /// The input is over a stated limit.
    Limit,
    /// No approval key is set up.
    NoKey,
    /// `ssh-keygen` made no signature.
    Signing,
    /// There is no registry here.
    NoRegistry,
    /// Git or another Soul process is at work; trying again later can succeed.
    Busy,
    /// An argument or a setting is wrong.
    Usage,
    /// A stored file is damaged, or comes from a newer release.
    Format,
    /// The file system failed.
    Io,
    /// A remote could not be reached, or refused.
    Remote,
    /// The git repository could not be read or written.
    Git,
    /// A model's reply was cut off, or is not what was asked for.
    BadReply,
}

impl Code {
    /// Whether Soul ran and said no (exit 1), rather than being unable to run (exit 2).
    pub fn is_refusal(self) -> bool {
        use Code::*;
        !matches!(self, Signing | NoRegistry | Busy | Usage | Format | Io | Remote | Git)
    }
}

/// A refusal or a failure. Its text may quote users' text, which a front escapes when showing it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    /// The kind of failure.
    pub code: Code,
    /// What happened.
    pub message: String,
    /// What to do about it. Commands are in backticks.
    pub hint: Option<String>,
}

impl Error {
    /// An error with no hint yet.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None }
    }

    /// The error for a name that is not among `known`. It suggests a close one, or the command `list`.
    pub fn not_found<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>, list: &str) -> Self {
        let scored =
            known.map(|other| (strsim::jaro_winkler(name, other), other)).filter(|(score, _)| *score > 0.85);
        let hint = match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, close)) => format!("did you mean {close}?"),
            None => format!("`soul {list}` shows what there is"),
        };
        Self::new(Code::NotFound, format!("there is no {what} named `{name}`")).hint(hint)
    }

    /// Adds the next step.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        let busy = matches!(error.code(), git2::ErrorCode::Locked | git2::ErrorCode::Modified);
        Self::new(if busy { Code::Busy } else { Code::Git }, format!("git: {}", error.message()))
    }
}

/// Names the path in an I/O error.
pub trait At<T> {
    /// Turns the error into `path: cause`.
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::new(Code::Io, format!("{}: {}", path.as_ref().display(), error.into())))
    }
}

/// Treats a missing file as an answer rather than a failure.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}
