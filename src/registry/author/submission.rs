//! What an agent or a model hands in, and what rules it out before any registry is asked.

use std::collections::BTreeMap;

use crate::{
    Code, Error, Result,
    registry::arrival::refuse,
    skill::{self, File, Files, Level, MAIN_FILE, NOTES_FILE},
};

/// What an agent hands in.
#[derive(Clone, Debug, Default)]
pub struct Submission {
    /// The skill's name. A refinement may give a candidate's id instead.
    pub name: String,
    /// The whole of `SKILL.md`.
    pub content: String,
    /// Other files, by their paths in the skill.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Submission {
    /// Its files, if their paths will do.
    pub(super) fn to_files(&self) -> Result<Files> {
        for path in self.files.keys() {
            check_extra(path).map_err(|why| {
                Error::new(
                    Code::Usage,
                    format!("`{}` cannot be a file of the skill: {why}", skill::mask_secrets(path)),
                )
            })?;
        }
        let extras = self.files.iter().map(|(path, bytes)| File::new(path, bytes.as_slice()));
        Ok(extras.chain([File::new(MAIN_FILE, self.content.as_str())]).collect())
    }

    /// Its files, if nothing in them alone rules it out.
    pub(super) fn checked(&self) -> Result<Files> {
        let snapshot = self.to_files()?.into();
        // The name is judged later, against the skill that this turns out to be for.
        let findings = skill::inspect(&snapshot, "submission").findings;
        refuse(&findings, |it| it.level == Level::Error || it.code == "secret")?;
        Ok(snapshot.files)
    }
}

fn check_extra(path: &str) -> Result<(), String> {
    skill::check_path(path)?;
    if path.eq_ignore_ascii_case(MAIN_FILE) {
        Err("the content is already that file".into())
    } else if path.eq_ignore_ascii_case(NOTES_FILE) {
        Err("Soul keeps its own notes there".into())
    } else if path.split('/').any(|component| skill::is_junk(component.as_ref())) {
        Err("Soul ignores that name, as a tool's leftover".into())
    } else {
        Ok(())
    }
}
