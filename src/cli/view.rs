//! `soul view`: the signed text, as an agent gets it.

use serde_json::json;
use soul::{
    Code, Error, Result,
    skill::{SCRIPT_FILE, decode, visible},
};

use super::{Context, terminal};

/// Print a live skill's signed instructions, or one of its files
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul view deploy\n  soul view deploy assets/logo.png > logo.png")]
pub struct View {
    /// The skill
    name: String,
    /// A path inside the skill, printed byte for byte unless stdout is a terminal
    file: Option<String>,
}

impl View {
    pub fn run(self, cx: &Context) -> Result<()> {
        let skill = cx.shelf()?.get(&self.name)?;
        let (entry, files) = (skill.entry(), skill.files());
        let file = match &self.file {
            Some(path) => files.get(path),
            None => files.main().or(files.get(SCRIPT_FILE)),
        };
        let file = file.ok_or_else(|| {
            let path = self.file.as_deref().unwrap_or_default();
            Error::new(Code::NotFound, format!("`{}` has no file `{path}`", entry.name))
                .hint(format!("`soul show {}` shows its files", entry.name))
        })?;
        match decode(&file.bytes) {
            text if cx.globals.json => terminal::print_json(&json!({
                "name": entry.name,
                "revision": entry.revision,
                "digest": entry.digest,
                "file": file.path,
                "text": text,
                "files": files.iter().map(|file| &file.path).collect::<Vec<_>>(),
            })),
            Some(text) if terminal::prints_to_terminal() => terminal::print_bytes(visible(&text).as_bytes()),
            None if terminal::prints_to_terminal() => {
                Err(Error::new(Code::Usage, format!("`{}` is not text", file.path))
                    .hint("redirect it to a file"))
            }
            Some(text) if self.file.is_none() => terminal::print_bytes(text.as_bytes()),
            _ => terminal::print_bytes(&file.bytes),
        }
    }
}
