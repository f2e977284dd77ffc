//! The settings that make Claude Code or Codex run `soul hook`.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{
    Agent, Scope, Site,
    settings_file::{edit_file, edit_json, object_at, unicode},
};
use crate::{Code, Error, Registry, Result};

/// An event, and the tools that it is wanted for if it is about tools.
type Trigger = (&'static str, Option<&'static str>);

const CLAUDE: &[Trigger] = &[
    ("PostToolUse", Some("Skill|Read|Write|Edit|MultiEdit|NotebookEdit|Bash")),
    ("UserPromptExpansion", None),
];
/// What the first release wrote for Claude Code. Any other matcher is the user's own choice.
const WITHOUT_SHELL: &str = "Skill|Read|Write|Edit|MultiEdit|NotebookEdit";
/// Codex has no tool for skills. It reads them through its shell.
const CODEX: &[Trigger] = &[("PostToolUse", Some("Bash|apply_patch"))];

/// The lines that make one agent call Soul's hook.
#[derive(Clone, Debug)]
pub struct HookEntry {
    /// The file that they go in.
    pub path: PathBuf,
    triggers: &'static [Trigger],
    program: PathBuf,
    command: String,
}

impl HookEntry {
    /// The entry that counts an agent's uses. With no `scope`, the registry's own is meant.
    pub fn counting(registry: &Registry, agent: Option<Agent>, scope: Option<Scope>) -> Result<Self> {
        let site = Site::of(registry)?;
        Self::new(agent, &site, scope.unwrap_or(site.scope), unicode(&registry.home().worker)?)
    }

    /// The entry that runs `program hook`. It fails for an agent whose hooks Soul does not read.
    pub fn new(agent: Option<Agent>, site: &Site, scope: Scope, program: &str) -> Result<Self> {
        let (path, triggers) = match (agent, scope) {
            (Some(it @ Agent::Claude), Scope::User) => {
                (it.path(site, scope, ".claude/settings.json"), CLAUDE)
            }
            // The program's path holds on this machine only, so it stays out of the team's settings.
            (Some(it @ Agent::Claude), Scope::Project) => {
                (it.path(site, scope, ".claude/settings.local.json"), CLAUDE)
            }
            (Some(it @ Agent::Codex), _) => (it.path(site, scope, ".codex/hooks.json"), CODEX),
            _ => {
                return Err(Error::new(Code::Usage, "--hooks is for claude and codex")
                    .hint("other agents' uses are counted through MCP: `soul connect AGENT --mcp`"));
            }
        };
        let command =
            shlex::try_join([program, "hook"]).map_err(|error| Error::new(Code::Usage, error.to_string()))?;
        Ok(Self { path, triggers, program: program.into(), command })
    }

    /// The entry alone, for a person to paste.
    pub fn text(&self) -> Result<String> {
        edit_json("", |top| self.add_to(top)).map_err(|why| Error::new(Code::Format, why))
    }

    /// Puts the entry in the agent's file, and says whether that changed it.
    ///
    /// It fails as `Format`, with nothing changed, where a person has to do it.
    pub fn install(&self) -> Result<bool> {
        edit_file(&self.path, |text| edit_json(text, |top| self.add_to(top)))
    }

    /// A hook of Soul's that is there already keeps its place and its other fields.
    fn add_to(&self, top: &mut Map<String, Value>) -> Result<(), String> {
        for &(event, matcher) in self.triggers {
            let groups = object_at(top, "hooks")?.entry(event).or_insert(json!([]));
            let groups = groups.as_array_mut().ok_or(format!("`{event}` is not a list"))?;
            for group in groups.iter_mut().filter(|group| group["matcher"] == WITHOUT_SHELL) {
                if group["hooks"][1].is_null() && self.is_own(&group["hooks"][0]["command"]) {
                    group["matcher"] = json!(matcher);
                }
            }
            let hooks =
                groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut()).flatten();
            let mut commands = hooks.filter_map(|hook| hook.get_mut("command"));
            if let Some(command) = commands.find(|command| self.is_own(command)) {
                *command = json!(self.command);
                continue;
            }
            let hooks = json!([{ "type": "command", "command": self.command }]);
            groups.push(match matcher {
                Some(matcher) => json!({ "matcher": matcher, "hooks": hooks }),
                None => json!({ "hooks": hooks }),
            });
        }
        Ok(())
    }

    /// Whether `command` runs Soul's hook, wherever the program was at the time.
    fn is_own(&self, command: &Value) -> bool {
        match command.as_str().and_then(shlex::split).as_deref() {
            Some([program, word]) => {
                word == "hook" && Path::new(program).file_name() == self.program.file_name()
            }
            _ => false,
        }
    }
}
