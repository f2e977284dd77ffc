//! The entries in an agent's settings that lead to this program and one registry.

use std::path::Path;

use super::{Agent, HookEntry, Scope, ServerEntry, Site};
use crate::{Code, Error, Registry, Result};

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
}

impl HookEntry {
    /// The entry that counts an agent's uses. With no `scope`, the registry's own is meant.
    pub fn counting(registry: &Registry, agent: Option<Agent>, scope: Option<Scope>) -> Result<Self> {
        let site = Site::of(registry)?;
        Self::new(agent, &site, scope.unwrap_or(site.scope), unicode(&registry.home().worker)?)
    }
}

fn unicode(path: &Path) -> Result<&str> {
    let refuse =
        || Error::new(Code::Usage, format!("settings cannot name {}: it is not UTF-8", path.display()));
    path.to_str().ok_or_else(refuse)
}

impl Agent {
    /// What the user must still do in the agent, once its hook is in place.
    pub fn after_hook(self) -> Option<&'static str> {
        (self == Self::Codex).then_some("Codex runs it once you have trusted it there, with /hooks")
    }
}

/// A warning for `what` an agent will start, if that would not find this user's folders by itself.
pub fn home_caveat(what: &str) -> Option<String> {
    let is_moved = std::env::var_os("SOUL_HOME").is_some_and(|it| !it.is_empty());
    is_moved.then(|| format!("SOUL_HOME is set here, so the agent must pass it to {what} too"))
}
