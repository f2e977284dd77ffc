//! `soul view`: the signed text, as an agent gets it.

use serde_json::json;
use soul::{
    Code, Error, Result,
    outcomes::{Outcome, Outcomes},
    registry::Skill,
    skill::{SCRIPT_FILE, decode},
};

use super::{Context, terminal};

const EXAMPLES: &str = "Examples:
  soul view deploy staging
  soul view deploy -- --dry-run
  soul view deploy --file assets/logo.png > logo.png";

/// Print a live skill's instructions, ready to follow, or one of its files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct View {
    /// The skill
    name: String,
    /// The text that replaces $ARGUMENTS
    #[arg(conflicts_with_all = ["file", "raw"])]
    arguments: Vec<String>,
    /// Print this file of the skill instead, byte for byte unless stdout is a terminal
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// Print SKILL.md in that way, exactly as it was signed
    #[arg(long)]
    raw: bool,
}

impl View {
    pub fn run(self, cx: &Context) -> Result<()> {
        let shelf = cx.shelf()?;
        let skill = terminal::working("Verifying", || shelf.get(&self.name))?;
        if self.raw || self.file.is_some() {
            return print_file(cx, &skill, self.file.as_deref());
        }
        let view = shelf.view(&skill, &self.arguments.join(" "))?;
        Outcomes::new(&cx.home).note(skill.entry(), Outcome::Use);
        cx.output_text(&view)
    }
}

/// Prints the file at `path`, or else the main one.
fn print_file(cx: &Context, skill: &Skill, path: Option<&str>) -> Result<()> {
    let (entry, files) = (skill.entry(), skill.files());
    let file = path.map_or(files.main().or(files.get(SCRIPT_FILE)), |path| files.get(path));
    let file = file.ok_or_else(|| {
        Error::new(Code::NotFound, format!("`{}` has no file `{}`", entry.name, path.unwrap_or_default()))
            .hint(format!("`soul view {}` lists its files", entry.name))
    })?;
    if path.is_none() || Some(file) == files.main() {
        Outcomes::new(&cx.home).note(entry, Outcome::Use);
    }
    match decode(&file.bytes) {
        text if cx.globals.json => terminal::print_json(&json!({
            "name": entry.name,
            "revision": entry.revision,
            "digest": entry.digest,
            "file": file.path,
            "text": text,
            "files": files.iter().map(|file| &file.path).collect::<Vec<_>>(),
        })),
        _ if !terminal::prints_to_terminal() => terminal::print_bytes(&file.bytes),
        Some(text) => terminal::print_text(&text),
        None => {
            Err(Error::new(Code::Usage, format!("`{}` is not text", file.path)).hint("redirect it to a file"))
        }
    }
}
