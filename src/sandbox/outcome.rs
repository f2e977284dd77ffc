//! What came of a run or a test. Its text is the script's own, which a front escapes when showing it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One finished run or test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ran {
    /// How it ended.
    pub outcome: Outcome,
    /// What it wrote with `print` and `debug`. Empty if its worker died.
    pub printed: String,
}

/// How a run or a test ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It gave a result.
    Returned {
        /// A string as it is, and anything else as JSON.
        text: String,
        /// The result as JSON.
        json: String,
    },
    /// The input is not JSON or does not fit the schema, so the script did not run. The text names the field.
    Refused(String),
    /// It gave no result.
    Failed(Failure),
}

/// Why a script gave no result. It displays as `file:line: message`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What went wrong.
    pub message: String,
    /// The skill's file in which it did.
    pub file: Option<String>,
    /// The line there, from 1.
    pub line: Option<u32>,
    /// The name of the limit that it hit.
    pub limit: Option<String>,
    /// Whether this says more about the machine than the script: wall time ran out, or the worker was killed.
    pub transient: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: {}", self.message),
            (Some(file), None) => write!(f, "{file}: {}", self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

impl From<Failure> for Ran {
    fn from(failure: Failure) -> Self {
        Self { outcome: Outcome::Failed(failure), printed: String::new() }
    }
}
