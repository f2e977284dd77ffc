//! What this machine has seen scripts do: test results, flags and trials. Each belongs to one digest.

use std::{collections::BTreeMap, path::PathBuf};

use rusqlite::Connection;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::database::{self, column, execute, rows};
use crate::{
    Code, Error, Home, Result,
    sandbox::{Failure, Outcome, Ran},
    skill::{Digest, mask_secrets},
};

const SCHEMA: &str = "
    CREATE TABLE results (digest PRIMARY KEY, release NOT NULL, result NOT NULL) WITHOUT ROWID;
    -- Apart from the results, so that a failing draft changes no catalog.
    CREATE TABLE flags (digest PRIMARY KEY, reason NOT NULL) WITHOUT ROWID;
    CREATE TABLE trials (number INTEGER PRIMARY KEY, digest NOT NULL, trial NOT NULL);
    CREATE INDEX trials_by_digest ON trials (digest);";

/// Another release has another engine, so its results are not taken over.
const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// How many trials of one digest are kept.
const TRIALS: u32 = 10;
/// How much of any one text is kept.
const TEXT_CHARS: usize = 1000;

/// How a script's test went. Its texts are cut short, with secrets masked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestResult {
    /// Whether it passed.
    pub passed: bool,
    /// Why not.
    pub failure: Option<Failure>,
    /// What the test printed.
    pub printed: String,
}

impl TestResult {
    pub(super) fn of(Ran { outcome, printed }: Ran) -> Self {
        let failure = match outcome {
            Outcome::Returned { .. } => None,
            Outcome::Refused(why) => return Self::failed(&why),
            Outcome::Failed(failure) => Some(Failure { message: excerpt(&failure.message), ..failure }),
        };
        Self { passed: failure.is_none(), failure, printed: excerpt(&printed) }
    }

    /// A failure that has no place in the script.
    pub(super) fn failed(why: &str) -> Self {
        let failure =
            Failure { message: excerpt(why), file: None, line: None, limit: None, transient: false };
        Self { passed: false, failure: Some(failure), printed: String::new() }
    }
}

/// One run of a candidate, kept for its reviewer. Its texts are cut short, with secrets masked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// What it was given.
    pub input: String,
    /// Whether it returned.
    pub ok: bool,
    /// What it returned, or why it did not.
    pub result: String,
}

impl Trial {
    pub(super) fn of(input: &str, outcome: &Outcome) -> Self {
        let (ok, result) = match outcome {
            Outcome::Returned { text, .. } => (true, excerpt(text)),
            Outcome::Refused(why) => (false, excerpt(why)),
            Outcome::Failed(failure) => (false, excerpt(&failure.to_string())),
        };
        Self { input: excerpt(input), ok, result }
    }
}

/// Masking comes first, since half of a secret would not be recognised.
fn excerpt(text: &str) -> String {
    let masked = mask_secrets(text);
    match masked.char_indices().nth(TEXT_CHARS) {
        Some((end, _)) => format!("{}…", &masked[..end]),
        None => masked.into(),
    }
}

/// The user's file of evidence, which all their registries share.
pub struct Evidence(Connection);

impl Evidence {
    pub const FILE: &str = "tests.db";

    pub fn path(home: &Home) -> PathBuf {
        home.state.join(Self::FILE)
    }

    pub fn open(home: &Home) -> Result<Self> {
        let hint = "delete that file: tests then run again, and only trials are lost";
        database::open(Some(&Self::path(home)), SCHEMA).map(Self).map_err(|error| error.hint(hint))
    }

    /// Why each flagged digest is flagged. A damaged file stops scripts from running, and no listing.
    pub fn flags(home: &Home) -> BTreeMap<Digest, String> {
        if !Self::path(home).exists() {
            return BTreeMap::new();
        }
        let flags = Self::open(home).and_then(|it| rows(&it.0, "SELECT digest, reason FROM flags", []));
        flags.inspect_err(|error| tracing::debug!("no flags: {error}")).unwrap_or_default()
    }

    pub fn flag(&self, digest: Digest, reason: &str) -> Result<()> {
        execute(&self.0, "REPLACE INTO flags VALUES (?, ?)", (digest, reason)).map(drop)
    }

    pub fn result(&self, digest: Digest) -> Result<Option<TestResult>> {
        Ok(self.read("SELECT result FROM results WHERE digest = ? AND release = ?", (digest, RELEASE))?.pop())
    }

    /// Keeps results. A pass lifts its digest's flag.
    pub fn remember<'a>(&self, results: impl IntoIterator<Item = (Digest, &'a TestResult)>) -> Result<()> {
        let writing = database::write(&self.0)?;
        for (digest, result) in results {
            execute(&self.0, "REPLACE INTO results VALUES (?, ?, ?)", (digest, RELEASE, to_json(result)))?;
            if result.passed {
                execute(&self.0, "DELETE FROM flags WHERE digest = ?", [digest])?;
            }
        }
        Ok(writing.commit()?)
    }

    /// Oldest first.
    pub fn trials(&self, digest: Digest) -> Result<Vec<Trial>> {
        self.read("SELECT trial FROM trials WHERE digest = ? ORDER BY number", [digest])
    }

    pub fn add_trial(&self, digest: Digest, trial: &Trial) -> Result<()> {
        let writing = database::write(&self.0)?;
        execute(&self.0, "INSERT INTO trials (digest, trial) VALUES (?, ?)", (digest, to_json(trial)))?;
        let oldest = "DELETE FROM trials WHERE number IN
            (SELECT number FROM trials WHERE digest = ? ORDER BY number DESC LIMIT -1 OFFSET ?)";
        execute(&self.0, oldest, (digest, TRIALS))?;
        Ok(writing.commit()?)
    }

    fn read<T: DeserializeOwned>(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<T>> {
        let parse = |json: String| {
            serde_json::from_str(&json)
                .map_err(|error| Error::new(Code::Format, format!("{}: {error}", Self::FILE)))
        };
        column(&self.0, sql, params)?.into_iter().map(parse).collect()
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("evidence is plain data")
}
