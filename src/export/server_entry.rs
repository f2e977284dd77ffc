//! The settings that make an agent start Soul's MCP server.

use std::path::PathBuf;

use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, Item, Table};

use super::{
    Agent, Scope, Site,
    settings_file::{edit_file, edit_json, left_alone, object_at, unicode},
};
use crate::{Code, Error, Registry, Result};

/// What the server is called in every agent's settings.
const SERVER: &str = "soul";

/// The lines that make one agent start Soul's MCP server.
#[derive(Clone, Debug)]
pub struct ServerEntry {
    /// The file that they go in. None where that depends on the agent's release, or Soul cannot edit it.
    pub path: Option<PathBuf>,
    agent: Agent,
    /// The key under which the agent lists its servers.
    list: &'static str,
    fields: Map<String, Value>,
}

impl ServerEntry {
    /// The entry that serves `registry` to an agent with `toolsets`. With no `scope`, the registry's own is meant.
    pub fn serving(
        registry: &Registry,
        agent: Option<Agent>,
        scope: Option<Scope>,
        toolsets: &[String],
    ) -> Result<Self> {
        let (site, mut arguments) = (Site::of(registry)?, vec!["-C", unicode(registry.root())?, "mcp"]);
        arguments.extend(toolsets.iter().flat_map(|toolset| ["--toolset", toolset]));
        Ok(Self::new(
            agent,
            &site,
            scope.unwrap_or(site.scope),
            unicode(&registry.home().worker)?,
            &arguments,
        ))
    }

    /// The entry that runs `program` with `arguments`. With no agent, it has the commonest shape.
    pub fn new(agent: Option<Agent>, site: &Site, scope: Scope, program: &str, arguments: &[&str]) -> Self {
        let path = agent.and_then(|agent| Some(agent.path(site, scope, usual_file(agent, scope)?)));
        let (agent, plain) =
            (agent.unwrap_or(Agent::Cline), json!({ "command": program, "args": arguments }));
        let (list, fields) = match agent {
            Agent::Amp => ("amp.mcpServers", plain),
            Agent::Codex => ("mcp_servers", plain),
            Agent::Claude | Agent::Cursor => {
                ("mcpServers", json!({ "type": "stdio", "command": program, "args": arguments }))
            }
            Agent::Copilot => (
                "mcpServers",
                json!({ "type": "stdio", "command": program, "args": arguments, "tools": ["*"] }),
            ),
            Agent::Goose => (
                "extensions",
                json!({ "name": SERVER, "type": "stdio", "enabled": true, "cmd": program, "args": arguments }),
            ),
            Agent::Opencode => {
                let command = [&[program], arguments].concat();
                ("mcp", json!({ "type": "local", "command": command }))
            }
            Agent::Cline | Agent::Gemini | Agent::Windsurf => ("mcpServers", plain),
        };
        Self { path, agent, list, fields: fields.as_object().cloned().unwrap_or_default() }
    }

    /// The entry alone, in the agent's format, for a person to paste.
    pub fn text(&self) -> Result<String> {
        match self.agent {
            Agent::Goose => serde_yaml::to_string(&json!({ self.list: { SERVER: self.fields } }))
                .map_err(|error| error.to_string()),
            _ => self.added_to(""),
        }
        .map_err(|why| Error::new(Code::Format, why))
    }

    /// Puts the entry in the agent's file, and says whether that changed it.
    ///
    /// It fails as `Format`, with nothing changed, where a person has to do it.
    pub fn install(&self) -> Result<bool> {
        let path = self
            .path
            .as_ref()
            .ok_or_else(|| Error::new(Code::Format, "Soul does not edit this agent's list of MCP servers"))?;
        let commented = path.with_extension("jsonc");
        if commented.exists() {
            return Err(left_alone(&commented, "it may hold comments"));
        }
        edit_file(path, |text| self.added_to(text))
    }

    /// Fields that Soul does not set, such as `env`, stay in an entry that is there already.
    fn added_to(&self, text: &str) -> Result<String, String> {
        if self.agent == Agent::Codex {
            return self.added_to_toml(text);
        }
        edit_json(text, |top| {
            object_at(object_at(top, self.list)?, SERVER)?.extend(self.fields.clone());
            Ok(())
        })
    }

    fn added_to_toml(&self, text: &str) -> Result<String, String> {
        let mut document: DocumentMut = text
            .parse()
            .map_err(|error: toml_edit::TomlError| format!("it is not TOML: {}", error.message()))?;
        let mut table: &mut dyn toml_edit::TableLike = document.as_table_mut();
        for key in [self.list, SERVER] {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(key, Item::Table(new));
            }
            let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
            table = inner.ok_or(format!("`{key}` is not a table"))?;
        }
        for (key, value) in &self.fields {
            let mut new: toml_edit::Value = match value {
                Value::Array(words) => words.iter().filter_map(Value::as_str).collect(),
                word => word.as_str().unwrap_or_default().into(),
            };
            match table.get_mut(key).and_then(Item::as_value_mut) {
                Some(old) => {
                    *new.decor_mut() = old.decor().clone();
                    *old = new;
                }
                None => drop(table.insert(key, Item::Value(new))),
            }
        }
        Ok(document.to_string())
    }
}

fn usual_file(agent: Agent, scope: Scope) -> Option<&'static str> {
    Some(match (agent, scope) {
        (Agent::Amp, Scope::User) => ".config/amp/settings.json",
        (Agent::Amp, Scope::Project) => ".amp/settings.json",
        (Agent::Claude, Scope::User) => ".claude.json",
        (Agent::Claude | Agent::Copilot, Scope::Project) => ".mcp.json",
        (Agent::Codex, _) => ".codex/config.toml",
        (Agent::Copilot, Scope::User) => ".copilot/mcp-config.json",
        (Agent::Cursor, _) => ".cursor/mcp.json",
        (Agent::Gemini, _) => ".gemini/settings.json",
        // Cline's and Windsurf's files have moved between releases, OpenCode's list has, and Goose's is YAML.
        (Agent::Cline | Agent::Goose | Agent::Opencode | Agent::Windsurf, _) => return None,
    })
}
