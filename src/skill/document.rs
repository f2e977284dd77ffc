//! `SKILL.md` as frontmatter and a body.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    File, Files, Finding, decode,
    frontmatter::{Frontmatter, same_key},
    limits,
};

/// A skill's `SKILL.md`, parsed. Its lines end in LF, so it is for reading: never store or hash it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Document {
    /// Every key, known or not. Empty if there is no frontmatter, or it cannot be read.
    pub frontmatter: Map<String, Value>,
    /// The Markdown after the frontmatter.
    pub body: String,
    /// The text before the body.
    #[serde(skip)]
    pub(super) head: String,
    /// What is wrong with the frontmatter.
    #[serde(skip)]
    pub(super) problem: Option<Finding>,
}

impl Document {
    /// Parses the main file. `None` if there is none, or it is over the limit or not Unicode text.
    pub fn of(files: &Files) -> Option<Self> {
        let File { path, bytes, .. } =
            files.main().filter(|main| main.bytes.len() as u64 <= limits::MAIN_BYTES)?;
        let mut text = decode(bytes)?;
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let Frontmatter { fields, end, problem } = Frontmatter::of(&text);
        let body = text[end..].trim_start_matches('\n');
        Some(Self {
            frontmatter: fields,
            body: body.into(),
            head: text[..text.len() - body.len()].into(),
            problem: problem.map(|problem| Finding { file: Some(path.clone()), ..problem }),
        })
    }

    /// The value of `key`, written in any case, with `-` or `_`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let mut fields = self.frontmatter.iter();
        fields.find(|(written, value)| same_key(written, key) && !value.is_null()).map(|(_, value)| value)
    }

    /// The text under `key`, trimmed, unless it is blank.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    /// The line on which the frontmatter sets `key`.
    pub(super) fn line_of(&self, key: &str) -> Option<u32> {
        let sets_key = |line: &str| line.split_once(':').is_some_and(|(written, _)| same_key(written, key));
        self.head.lines().zip(1..).find(|(line, _)| sets_key(line)).map(|(_, number)| number)
    }
}
