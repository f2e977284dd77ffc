//! The agents that Soul knows, and where each looks for skills.

use std::{
    env, fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use serde::Serialize;

use crate::{Code, Error, Registry, Result, registry::Tier};

/// Whose skills and settings are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Scope {
    /// Yours, in every project
    User,
    /// One project's
    Project,
}

/// The two folders that agents' paths start from.
#[derive(Clone, Debug)]
pub struct Site {
    /// The user's home folder.
    pub user: PathBuf,
    /// The top of the project.
    pub project: PathBuf,
    /// The scope that is meant when none is named.
    pub scope: Scope,
}

impl Site {
    /// The project is the repository that holds `registry`. The user-tier registry belongs to no project,
    /// so for it that is the repository around the working folder, or else the working folder.
    pub fn of(registry: &Registry) -> Result<Self> {
        let user = env::home_dir()
            .ok_or_else(|| Error::new(Code::Usage, "there is no home folder").hint("set HOME"))?;
        let (scope, start) = match registry.catalog()?.tier() {
            Tier::User => (Scope::User, env::current_dir().unwrap_or(user.clone())),
            _ => (Scope::Project, registry.root().into()),
        };
        // A home folder that is a repository of dotfiles is not the project of everything below it.
        let top = start.ancestors().take_while(|it| *it != user).find(|it| it.join(".git").exists());
        Ok(Self { project: top.unwrap_or(&start).into(), user, scope })
    }
}

/// One agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is a product's name")]
pub enum Agent {
    Amp,
    Claude,
    Cline,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    Goose,
    Opencode,
    Windsurf,
}

const SHARED: &str = ".agents/skills";
const CLAUDE: &str = ".claude/skills";

impl Agent {
    /// All of them, by name.
    pub const ALL: [Self; 10] = {
        use Agent::*;
        [Amp, Claude, Cline, Codex, Copilot, Cursor, Gemini, Goose, Opencode, Windsurf]
    };

    /// The folder that Soul keeps for it.
    pub fn folder(self, site: &Site, scope: Scope) -> PathBuf {
        self.path(site, scope, self.reads(scope)[0])
    }

    /// Every folder in which it looks for skills, in both scopes.
    pub fn folders(self, site: &Site) -> Vec<PathBuf> {
        let within = |scope| self.reads(scope).iter().map(move |folder| self.path(site, scope, folder));
        [Scope::Project, Scope::User].into_iter().flat_map(within).collect()
    }

    /// What the user must still do in the agent, once its hook is in place.
    pub fn after_hook(self) -> Option<&'static str> {
        (self == Self::Codex).then_some("Codex runs it once you have trusted it there, with /hooks")
    }

    /// Where it has the file or folder that is `usual` by default.
    pub(super) fn path(self, site: &Site, scope: Scope, usual: &str) -> PathBuf {
        match scope {
            Scope::User => self.moved(usual).unwrap_or_else(|| site.user.join(usual)),
            Scope::Project => site.project.join(usual),
        }
    }

    /// Where its own variable puts a path of the home folder. Other agents that read there do not follow.
    fn moved(self, usual: &str) -> Option<PathBuf> {
        let (variable, rest) = match self {
            Self::Claude => ("CLAUDE_CONFIG_DIR", usual.strip_prefix(".claude/").unwrap_or(usual)),
            Self::Codex => ("CODEX_HOME", usual.strip_prefix(".codex/")?),
            _ => return None,
        };
        // An empty value fails here, and so counts as none.
        Some(std::path::absolute(env::var_os(variable)?).ok()?.join(rest))
    }

    /// The project that `folder` would be its project folder in.
    pub(super) fn project_of(self, folder: &Path) -> Option<&Path> {
        let own = Path::new(self.reads(Scope::Project)[0]);
        let moved = self.moved(self.reads(Scope::User)[0]).and_then(|it| super::resolve(&it).ok());
        let is_projects = folder.ends_with(own) && moved.is_none_or(|moved| moved != folder);
        folder.ancestors().nth(own.iter().count()).filter(|_| is_projects)
    }

    /// The folder that Soul keeps comes first.
    fn reads(self, scope: Scope) -> &'static [&'static str] {
        use Scope::{Project, User};
        match (self, scope) {
            (Self::Amp, Project) => &[SHARED, CLAUDE],
            (Self::Amp, User) => &[".config/agents/skills", ".config/amp/skills", SHARED, CLAUDE],
            (Self::Claude, _) => &[CLAUDE],
            (Self::Cline, Project) => &[".cline/skills", ".clinerules/skills", CLAUDE],
            (Self::Cline, User) => &[".cline/skills"],
            (Self::Codex, _) => &[SHARED, ".codex/skills"],
            (Self::Copilot, Project) => &[SHARED, ".github/skills", CLAUDE],
            (Self::Copilot, User) => &[SHARED, ".copilot/skills", CLAUDE],
            (Self::Cursor, _) => &[SHARED, ".cursor/skills", ".codex/skills", CLAUDE],
            (Self::Gemini, _) => &[SHARED, ".gemini/skills"],
            (Self::Goose, Project) => &[SHARED, ".goose/skills", CLAUDE],
            (Self::Goose, User) => &[SHARED, ".config/goose/skills", CLAUDE],
            (Self::Opencode, Project) => &[SHARED, ".opencode/skills", CLAUDE],
            (Self::Opencode, User) => &[SHARED, ".config/opencode/skills", CLAUDE],
            (Self::Windsurf, Project) => &[SHARED, ".windsurf/skills"],
            (Self::Windsurf, User) => &[SHARED, ".codeium/windsurf/skills"],
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Agent {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|agent| agent.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = Self::ALL.map(|agent| agent.to_string()).join(", ");
            Error::new(Code::Usage, format!("Soul knows {known}; for any other, give its folder with --dir"))
        })
    }
}

/// A warning for `what` an agent will start, if that would not find this user's folders by itself.
pub fn home_caveat(what: &str) -> Option<String> {
    let is_moved = env::var_os("SOUL_HOME").is_some_and(|it| !it.is_empty());
    is_moved.then(|| format!("SOUL_HOME is set here, so the agent must pass it to {what} too"))
}
