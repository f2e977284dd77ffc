//! A skill as an agent reads it: the instructions with their placeholders filled in, and what goes with them.

use std::{borrow::Cow, fmt, path::Path, sync::LazyLock};

use regex::Regex;
use serde::Serialize;

use super::{Shelf, copy};
use crate::{
    Code, Error, Result,
    registry::{Candidate, Skill},
    skill::{Digest, Document, Files, Meta, Name, describe, limits},
};

/// The most that a body may weigh once it is filled in.
const BODY_BYTES: usize = 4 * limits::MAIN_BYTES as usize;

/// `$NAME`, `${NAME}`, the shell's `${NAME:-}`, and `{baseDir}`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let name = "(ARGUMENTS|CLAUDE_SKILL_DIR|SKILL_DIR)";
    Regex::new(&format!(r"\${name}(?-u:\b)|\$\{{{name}(?::-)?\}}|\{{(baseDir)\}}"))
        .expect("the pattern is valid")
});

/// A skill that sets this shell variable means its own value by it.
static OWN_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u:\b)SKILL_DIR=").expect("the pattern is valid"));

/// All that a host needs in order to follow a skill, or to run a sub-agent under it.
#[derive(Clone, Debug, Serialize)]
pub struct View {
    /// The skill.
    pub name: Name,
    /// What it does.
    pub description: String,
    /// How many approvals lead to this one, itself included.
    pub revision: usize,
    /// The digest that was signed.
    pub digest: Digest,
    /// The instructions, without frontmatter, with the arguments and the folder filled in.
    pub body: String,
    /// A read-only copy of the signed files.
    pub folder: String,
    /// Their paths in that folder.
    pub files: Vec<String>,
    /// The tools that it asks to use unprompted.
    pub allowed_tools: Vec<String>,
    /// The model that it asks for.
    pub model: Option<String>,
    /// The JSON Schema of a script's input.
    pub input: Option<serde_json::Value>,
}

impl Shelf {
    /// Makes `skill` ready to follow. `arguments` are only ever text: placeholders in them stay as they are.
    pub fn view(&self, skill: &Skill, arguments: &str) -> Result<View> {
        let (entry, files) = (skill.entry(), skill.files());
        let folder =
            copy::ensure(&self.home.cache.join("skills"), skill.digest(), files).map_err(|error| {
                error.hint("a view comes with a copy of the files, so the cache must be writable")
            })?;
        View::new((&entry.name, entry.revision, skill.digest()), skill.meta(), files, &folder, arguments)
    }
}

impl View {
    /// What an agent would get if `candidate` were approved, but with its own folder, and 0 as the revision.
    pub fn of_candidate(candidate: &Candidate, arguments: &str) -> Result<Self> {
        let files = candidate.read()?.files;
        Self::new(
            (&candidate.name, 0, candidate.digest),
            &describe(&files),
            &files,
            &candidate.path,
            arguments,
        )
    }

    fn new(
        (name, revision, digest): (&Name, usize, Digest),
        meta: &Meta,
        files: &Files,
        folder: &Path,
        arguments: &str,
    ) -> Result<Self> {
        let folder = folder.display().to_string();
        // A script need not have a SKILL.md.
        let body = Document::of(files).map_or_else(|| meta.description.clone(), |document| document.body);
        Ok(Self {
            name: name.clone(),
            description: meta.description.clone(),
            revision,
            digest,
            body: expand(&body, arguments, &folder)?,
            folder,
            files: files.iter().map(|file| file.path.clone()).collect(),
            allowed_tools: meta.allowed_tools.clone(),
            model: meta.model.clone(),
            input: meta.input.as_deref().and_then(|schema| serde_json::from_str(schema).ok()),
        })
    }
}

/// Fills in the placeholders in one pass. Arguments that have none follow the body.
fn expand(body: &str, arguments: &str, folder: &str) -> Result<String> {
    let has_own_variable = OWN_VARIABLE.is_match(body);
    let (mut pieces, mut done, mut unplaced) = (Vec::new(), 0, !arguments.is_empty());
    for found in PLACEHOLDER.captures_iter(body) {
        let value = match found.extract().1 {
            ["ARGUMENTS"] => {
                unplaced = false;
                arguments
            }
            ["SKILL_DIR"] if has_own_variable => continue,
            _ => folder,
        };
        let place = found.get_match().range();
        pieces.extend([&body[done..place.start], value]);
        done = place.end;
    }
    if unplaced {
        pieces.extend([body[done..].trim_end(), "\n\nArguments: ", arguments, "\n"]);
    } else {
        pieces.push(&body[done..]);
    }
    if pieces.iter().map(|piece| piece.len()).sum::<usize>() > BODY_BYTES {
        let message = format!("with these arguments the instructions would be over {} MiB", BODY_BYTES >> 20);
        return Err(Error::new(Code::Limit, message).hint("put long input in a file, and pass its path"));
    }
    Ok(pieces.concat())
}

/// The text for an agent.
impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A skill can have thousands, and an agent can list the folder.
        const LISTED: usize = 100;
        writeln!(f, "{}\n\n---\nFolder (read-only): {}", self.body.trim_end(), self.folder)?;
        let mut files: Vec<Cow<str>> = self.files.iter().take(LISTED).map(Cow::from).collect();
        files.extend(
            (self.files.len() > LISTED).then(|| format!("and {} more", self.files.len() - LISTED).into()),
        );
        writeln!(f, "Files: {}", files.join(", "))?;
        if !self.allowed_tools.is_empty() {
            writeln!(f, "Allowed tools: {}", self.allowed_tools.join(", "))?;
        }
        self.input.iter().try_for_each(|schema| writeln!(f, "Input schema: {schema}"))?;
        self.model.iter().try_for_each(|model| writeln!(f, "Model: {model}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_in_once() {
        for (body, arguments, expanded) in [
            ("Fix $ARGUMENTS, ${ARGUMENTS}.", "#7", "Fix #7, #7."),
            ("Fix $ARGUMENTS", "$1 {baseDir} $ARGUMENTS", "Fix $1 {baseDir} $ARGUMENTS"),
            ("Fix $ARGUMENTS.", "", "Fix ."),
            ("修正$ARGUMENTSを", "x", "修正xを"),
            ("$ARGUMENTS_FILE $SKILL_DIRS $5", "", "$ARGUMENTS_FILE $SKILL_DIRS $5"),
            ("${SKILL_DIR}/a $SKILL_DIR/b {baseDir}/c ${CLAUDE_SKILL_DIR:-}", "", "/f/a /f/b /f/c /f"),
            ("SKILL_DIR=${CLAUDE_SKILL_DIR}/lib; ls $SKILL_DIR", "", "SKILL_DIR=/f/lib; ls $SKILL_DIR"),
            ("Deploy.\n", "to staging", "Deploy.\n\nArguments: to staging\n"),
        ] {
            assert_eq!(expand(body, arguments, "/f").unwrap(), expanded);
        }
    }

    #[test]
    fn arguments_cannot_be_multiplied_without_end() {
        let refusal = expand(&"$ARGUMENTS ".repeat(10_000), &"x".repeat(1 << 20), "/f").unwrap_err();
        assert_eq!(refusal.code, Code::Limit);
    }
}
