//! Soul's notes on a candidate: where it came from and what it builds on. They permit nothing.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Digest, Name, check_path, from_yaml};
use crate::{Code, Error, Result};

/// The file in a candidate's folder that holds its [`Notes`]. It is outside the digest.
pub const NOTES_FILE: &str = ".candidate.yaml";

const VERSION: u32 = 1;
const MAX_BYTES: usize = 16 << 10;

/// Who wrote a skill. It informs the reviewer and permits nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provenance {
    /// A person who keeps the registry.
    Owner,
    /// An agent.
    Agent,
    /// Somebody elsewhere.
    Ported,
    /// Nothing says.
    #[default]
    Unknown,
}

impl Provenance {
    /// The provenance that `text` names, in any case.
    pub(super) fn named(text: &str) -> Option<Self> {
        let all = [Self::Owner, Self::Agent, Self::Ported, Self::Unknown];
        all.into_iter().find(|provenance| provenance.to_string().eq_ignore_ascii_case(text))
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What Soul saw when a candidate arrived.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notes {
    /// Who wrote it.
    pub provenance: Option<Provenance>,
    /// Where it was taken from.
    pub origin: Option<String>,
    /// The model that wrote it.
    pub model: Option<String>,
    /// The live skill that it would replace.
    pub refines: Option<Name>,
    /// The revision that it started from.
    pub base: Option<Digest>,
    /// Set if it is Soul's copy of an edit under `skills/`.
    pub mirror: Option<Mirror>,
}

/// Ties a candidate to the edit that it copies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mirror {
    /// The edited path under `skills/`.
    pub of: String,
    /// What Soul copied, which shows whether anybody has touched the copy since.
    pub digest: Digest,
    /// The checkout that the edit was made in.
    pub checkout: String,
}

impl Notes {
    /// Reads the bytes of a [`NOTES_FILE`], which anybody may have written.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: Option<u32>,
        }
        let damaged = |cause: String| {
            Error::new(Code::Format, format!("{NOTES_FILE} cannot be read: {cause}"))
                .hint("correct the file or delete it")
        };

        let Header { version } = from_yaml(bytes, MAX_BYTES).map_err(damaged)?;
        if let Some(version) = version.filter(|&version| version > VERSION) {
            let message = format!("{NOTES_FILE} has version {version}, and this Soul reads {VERSION}");
            return Err(Error::new(Code::Format, message).hint("upgrade Soul"));
        }
        let notes: Self = from_yaml(bytes, MAX_BYTES).map_err(damaged)?;
        if let Some(mirror) = &notes.mirror {
            check_path(&mirror.of).map_err(|fault| damaged(format!("mirror.of: {fault}")))?;
        }
        Ok(notes)
    }

    /// The content of a [`NOTES_FILE`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut stored = serde_yaml::Mapping::from_iter([("version".into(), VERSION.into())]);
        if let Ok(serde_yaml::Value::Mapping(fields)) = serde_yaml::to_value(self) {
            stored.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
        }
        serde_yaml::to_string(&stored).expect("notes are plain data").into_bytes()
    }
}
