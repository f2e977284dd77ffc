//! What a worker and its parent say to each other: a greeting, then jobs and answers, each after its length.

use std::io::{self, ErrorKind, Read, Write};

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    Failure, Outcome, Ran, TEST_FILE,
    limits::{self, Limit},
};
use crate::skill::{MAIN_FILE, SCRIPT_FILE};

/// What a worker says once it is confined. The number is the version of these messages.
pub const GREETING: &str = "soul worker 1";
/// No job or answer that keeps to the limits is longer.
const FRAME_BYTES: usize = 2 * limits::OUTPUT_BYTES;
/// How much of an error is kept. A script can throw text of any size.
const MESSAGE_BYTES: usize = 2_000;

#[derive(Serialize, Deserialize)]
pub(super) struct Job<'a> {
    pub script: &'a str,
    pub schema: Option<&'a str>,
    pub task: Task<'a>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Task<'a> {
    Run { input: &'a str },
    Test { test: &'a str },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    /// The result as JSON, or why there is none.
    pub result: Result<String, Stop>,
    pub printed: String,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Stop {
    Refused(String),
    Failed(Fault),
}

/// A [`Failure`] as far as a worker may describe it: it cannot name other files, or call itself transient.
#[derive(Serialize, Deserialize)]
pub(super) struct Fault {
    pub message: String,
    pub source: Option<Source>,
    pub line: Option<u32>,
    pub limit: Option<Limit>,
}

/// The parts of a skill that can be at fault.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Source {
    Script,
    Test,
    Schema,
}

impl Source {
    pub fn file(self) -> &'static str {
        match self {
            Self::Script => SCRIPT_FILE,
            Self::Test => TEST_FILE,
            Self::Schema => MAIN_FILE,
        }
    }

    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault { message: clip(message.into()), source: Some(self), line: None, limit: None }
    }
}

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Self {
        Self { message: limit.to_string(), source: None, line: None, limit: Some(limit) }
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl From<Fault> for Failure {
    fn from(Fault { message, source, line, limit }: Fault) -> Self {
        Self {
            message: clip(message),
            file: source.map(|source| source.file().into()),
            line,
            limit: limit.map(|limit| limit.name().into()),
            transient: false,
        }
    }
}

impl Answer {
    /// The answer as callers get it, unless it is one that no sound worker gives.
    pub fn check(self) -> Option<Ran> {
        let outcome = match self.result {
            Ok(json) if json.len() > limits::OUTPUT_BYTES => return None,
            Ok(json) => {
                serde_json::from_str::<IgnoredAny>(&json).ok()?;
                let text = serde_json::from_str(&json).unwrap_or_else(|_| json.clone());
                Outcome::Returned { text, json }
            }
            Err(Stop::Refused(reason)) => Outcome::Refused(clip(reason)),
            Err(Stop::Failed(fault)) => Outcome::Failed(fault.into()),
        };
        (self.printed.len() <= limits::PRINTED_BYTES).then_some(Ran { outcome, printed: self.printed })
    }
}

/// `message`, cut to a length that a person would read.
pub fn clip(mut message: String) -> String {
    if message.len() > MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES - '…'.len_utf8()));
        message.push('…');
    }
    message
}

pub fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    // One write wakes the reader once.
    to.write_all(&[&length.to_le_bytes(), body.as_slice()].concat())
}

/// Reads one message, which may borrow from `buffer`.
pub fn receive<'a, T: Deserialize<'a>>(from: &mut impl Read, buffer: &'a mut Vec<u8>) -> io::Result<T> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > FRAME_BYTES {
        return Err(ErrorKind::InvalidData.into());
    }
    buffer.resize(length, 0);
    from.read_exact(buffer)?;
    postcard::from_bytes(buffer).map_err(|_| ErrorKind::InvalidData.into())
}
