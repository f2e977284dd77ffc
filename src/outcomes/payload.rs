//! What a Claude Code or Codex hook payload says about skills. Both agents use the same fields.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::skill::{MAIN_FILE, Name};

/// Programs with which an agent that has only a shell reads a file.
const READERS: &[&str] = &["bat", "cat", "head", "less", "more", "nl", "sed"];
/// No command that only reads a few files is longer.
const COMMAND_BYTES: usize = 8 << 10;
/// The lines of a Codex patch that name a file.
const PATCH_HEADERS: &[&str] = &["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// One thing that an agent did.
#[derive(Debug, PartialEq)]
pub enum Deed {
    /// It loaded the skill of this name.
    Loaded(Name),
    /// It read this `SKILL.md`.
    Read(PathBuf),
    /// It wrote this file.
    Wrote(PathBuf),
}

/// The fields that matter. The rest, such as a file's content, is skipped unread.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    hook_event_name: String,
    cwd: Option<PathBuf>,
    session_id: Option<String>,
    tool_use_id: Option<String>,
    tool_name: Option<String>,
    tool_input: Option<Input>,
    command_name: Option<String>,
    expansion_type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    skill: String,
    #[serde(alias = "notebook_path")]
    file_path: String,
    command: String,
}

impl Payload {
    /// Where the agent works.
    pub fn cwd(&self) -> &Path {
        self.cwd.as_deref().unwrap_or(Path::new("."))
    }

    /// What tells this tool call from any other.
    pub fn call(&self) -> Option<String> {
        let id = self.tool_use_id.as_deref().filter(|id| !id.is_empty())?;
        Some(format!("{}\n{id}", self.session_id.as_deref().unwrap_or_default()))
    }

    /// A call that failed comes as another event, and did nothing. What goes through MCP is left out,
    /// since the server counts that itself.
    pub fn deeds(&self) -> Vec<Deed> {
        let loaded = |name: &str| Vec::from_iter(name.trim_start_matches('/').parse().map(Deed::Loaded));
        let read = |path: &str| {
            let is_main = Path::new(path).file_name()?.eq_ignore_ascii_case(MAIN_FILE);
            is_main.then(|| Deed::Read(self.locate(path)))
        };
        let wrote = |path: &str| Deed::Wrote(self.locate(path));
        match (self.hook_event_name.as_str(), self.tool_name.as_deref(), &self.tool_input) {
            ("UserPromptExpansion", ..) if self.expansion_type.as_deref() != Some("mcp_prompt") => {
                loaded(self.command_name.as_deref().unwrap_or_default())
            }
            ("PostToolUse", Some(tool), Some(input)) => match tool {
                "Skill" => loaded(&input.skill),
                "Read" => Vec::from_iter(read(&input.file_path)),
                "Bash" => files_read_by(&input.command).filter_map(|path| read(&path)).collect(),
                "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => vec![wrote(&input.file_path)],
                "apply_patch" => input.command.lines().filter_map(patched_file).map(wrote).collect(),
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    fn locate(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/").or(path.strip_prefix("$HOME/")).zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.cwd().join(path),
        }
    }
}

fn patched_file(line: &str) -> Option<&str> {
    PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header)).map(str::trim)
}

/// The arguments of the plain readers in a shell command. One that also writes is no plain reader.
fn files_read_by(script: &str) -> impl Iterator<Item = String> {
    // What follows the start of a here-document is not commands.
    let commands = script.split("<<").next().unwrap_or_default().split(['\n', ';', '&', '|']);
    let writes = |word: &String| word.starts_with('>') || word.starts_with("-i") || word == "--in-place";
    let is_reader = move |words: &Vec<String>| {
        words.first().is_some_and(|program| READERS.contains(&program.as_str())) && !words.iter().any(writes)
    };
    let commands = commands.filter(|command| command.len() <= COMMAND_BYTES).filter_map(shlex::split);
    commands.filter(is_reader).flat_map(|words| words.into_iter().skip(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_read_is_one() {
        for (script, reads) in [
            ("cat 'a b/SKILL.md'", true),
            ("pwd && sed -n '1,200p' \"a b/SKILL.md\" 2>/dev/null | head", true),
            ("sed -i s/a/b/ 'a b/SKILL.md'", false),
            ("cat notes > 'a b/SKILL.md'", false),
            ("tee run.sh <<EOF\ncat 'a b/SKILL.md'\nEOF", false),
            ("ls 'a b/SKILL.md'", false),
            (&format!("cat 'a b/SKILL.md'{}", " a".repeat(COMMAND_BYTES)), false),
        ] {
            assert_eq!(files_read_by(script).any(|path| path == "a b/SKILL.md"), reads, "{script}");
        }
    }
}
