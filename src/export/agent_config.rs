//! Agents' own settings files: what Soul's MCP server looks like in each, and editing one without loss.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::{Map, Value, json, ser::PrettyFormatter};
use toml_edit::{DocumentMut, Item, Table};

use super::{Agent, Scope, Site};
use crate::{At, Code, Error, Result, error::if_present};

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
    /// The entry that runs `program` with `arguments`. With no agent, it has the commonest shape.
    pub fn new(agent: Option<Agent>, site: &Site, scope: Scope, program: &str, arguments: &[&str]) -> Self {
        let path = agent.and_then(|agent| Some(agent.path(site, scope, settings_file(agent, scope)?)));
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

fn settings_file(agent: Agent, scope: Scope) -> Option<&'static str> {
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

/// Replaces a file's text, whole or not at all, and says whether it changed. A missing file reads as empty.
///
/// The mode, a link to the file, a byte order mark and CRLF line ends all stay. An `Err` from `change` is
/// the reason to leave the file alone, and comes back as `Format`.
pub(super) fn edit_file(path: &Path, change: impl FnOnce(&str) -> Result<String, String>) -> Result<bool> {
    let existing = if_present(fs::canonicalize(path)).at(path)?;
    let bytes = match &existing {
        None if path.is_symlink() => return Err(left_alone(path, "it is a link to nothing")),
        None => Vec::new(),
        Some(real) if !real.is_file() => return Err(left_alone(path, "it is not a file")),
        Some(real) => fs::read(real).at(path)?,
    };
    let before = String::from_utf8(bytes).map_err(|_| left_alone(path, "it is not UTF-8"))?;
    let text = before.trim_start_matches('\u{feff}');
    let mut after = change(text).map_err(|why| left_alone(path, &why))?;
    if text.contains("\r\n") {
        after = after.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    if after == text {
        return Ok(false);
    }
    after.insert_str(0, &before[..before.len() - text.len()]);

    let real = existing.as_deref().unwrap_or(path);
    let folder = real.parent().unwrap_or(real);
    let mut file =
        fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder)).at(folder)?;
    if let Some(real) = &existing {
        let mode = fs::metadata(real).at(path)?.permissions();
        if mode.readonly() {
            return Err(left_alone(path, "it is read-only"));
        }
        file.as_file().set_permissions(mode).at(path)?;
    }
    file.write_all(after.as_bytes()).and_then(|()| file.as_file().sync_all()).at(path)?;
    file.persist(real).at(path).map(|_| true)
}

fn left_alone(path: &Path, why: &str) -> Error {
    Error::new(Code::Format, format!("{} was left alone: {why}", path.display()))
}

/// A JSON string, number or colon.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|(?<number>-?[0-9][0-9.eE+-]*)|:"#).expect("it is valid")
});
/// How a string begins that stands in for a number.
const NUMBER: &str = r#""\u0000"#;

/// Changes the text of a JSON object. Its keys keep their order, and its lines their indent.
///
/// Parsing would round long numbers, so they travel as strings, which is how `change` sees them.
pub(super) fn edit_json(
    text: &str,
    change: impl FnOnce(&mut Map<String, Value>) -> Result<(), String>,
) -> Result<String, String> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let parse = |text: &str| {
        serde_json::from_str::<Map<_, _>>(text)
            .map_err(|error| format!("it is not a plain JSON object: {error}"))
    };
    let wrap = |token: &Captures| match token.name("number") {
        Some(number) => format!("{NUMBER}{}\"", number.as_str()),
        None => token[0].into(),
    };
    let before = parse(text).and_then(|_| parse(&TOKEN.replace_all(text, wrap)))?;
    let mut after = before.clone();
    change(&mut after)?;
    if after == before {
        return Ok(text.into());
    }
    let keys = |text: &str| TOKEN.find_iter(text).filter(|token| token.as_str() == ":").count();
    if keys(text) != keys(&Value::Object(before).to_string()) || text.contains(NUMBER) {
        return Err("it repeats a key, or has a NUL in a string".into());
    }

    let mut indents = text.lines().map(|line| &line[..line.len() - line.trim_start().len()]);
    let layout = PrettyFormatter::with_indent(indents.find(|it| !it.is_empty()).unwrap_or("  ").as_bytes());
    let mut writer = serde_json::Serializer::with_formatter(Vec::new(), layout);
    after.serialize(&mut writer).map_err(|error| error.to_string())?;
    let unwrap = |token: &Captures| {
        token[0].strip_prefix(NUMBER).map_or(&token[0], |it| it.trim_end_matches('"')).to_owned()
    };
    Ok(TOKEN.replace_all(&String::from_utf8_lossy(&writer.into_inner()), unwrap).into_owned() + "\n")
}

/// The object under `key`, which is added if it is missing.
pub(super) fn object_at<'m>(
    map: &'m mut Map<String, Value>,
    key: &str,
) -> Result<&'m mut Map<String, Value>, String> {
    map.entry(key).or_insert(json!({})).as_object_mut().ok_or(format!("`{key}` is not an object"))
}
