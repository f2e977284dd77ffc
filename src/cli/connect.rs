//! `soul connect` and `soul disconnect`: which agents get the live skills, and how.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::json;
use soul::{
    Code, Error, Registry, Result,
    export::{self, Agent, HookEntry, Scope, ServerEntry, Site, StepKind, Target},
    skill::{Name, visible},
};

use super::{
    Context,
    render::commas,
    sync,
    terminal::{self, Page, line},
    toolsets::Toolsets,
};

const FOLDER_OPTIONS: [&str; 4] = ["dir", "skills", "built_ins", "ignore"];

/// Which agent folder is meant.
#[derive(clap::Args)]
#[group(skip)]
pub struct Which {
    /// amp, claude, cline, codex, copilot, cursor, gemini, goose, opencode or windsurf
    #[arg(group = "which")]
    agent: Option<Agent>,
    /// Which of the agent's folders [default: user for your user-tier registry, else project]
    #[arg(long, requires = "agent", conflicts_with = "dir")]
    scope: Option<Scope>,
    /// Any other folder that an agent reads skills from
    #[arg(long, value_name = "PATH", group = "which")]
    dir: Option<PathBuf>,
}

impl Which {
    /// The folder, if one is named.
    fn folder(&self, cx: &Context) -> Result<Option<PathBuf>> {
        let path = match (self.agent, &self.dir) {
            (Some(agent), _) => {
                let site = Site::of(&cx.registry()?)?;
                agent.folder(&site, self.scope.unwrap_or(site.scope))
            }
            (None, Some(dir)) => dir.clone(),
            (None, None) => return Ok(None),
        };
        Ok(Some(path))
    }
}

/// Keep an agent's skill folder equal to the live skills, or list those that are
#[derive(clap::Args)]
#[command(after_help = "Connecting a folder again changes only the options that are given.

Examples:
  soul connect claude
  soul connect codex --scope project --skill deploy --toolset browser
  soul connect --dir ~/my-agent/skills
  soul connect cursor --mcp
  soul connect claude --hooks")]
pub struct Connect {
    #[command(flatten)]
    which: Which,
    /// Export only these skills
    #[arg(long = "skill", value_name = "NAME", value_delimiter = ',', requires = "which")]
    skills: Vec<Name>,
    /// Export all the built-in skills, not only drafting-skills
    #[arg(long, requires = "which")]
    built_ins: bool,
    /// Leave these entries of the folder alone
    #[arg(long, value_name = "ENTRY", requires = "which")]
    ignore: Vec<String>,
    #[command(flatten)]
    toolsets: Toolsets,
    /// Add Soul's MCP server to the agent's settings, instead of keeping a folder
    #[arg(long, group = "entry", conflicts_with_all = FOLDER_OPTIONS)]
    mcp: bool,
    /// Add the hook that counts uses to claude's or codex's settings, instead of keeping a folder
    #[arg(long, group = "entry", conflicts_with_all = FOLDER_OPTIONS, conflicts_with = "toolsets")]
    hooks: bool,
    /// Only print the entry for the settings
    #[arg(long, requires = "entry", conflicts_with_all = FOLDER_OPTIONS)]
    print: bool,
}

impl Connect {
    pub fn run(self, cx: &Context) -> Result<std::process::ExitCode> {
        let registry = cx.registry()?;
        match self.which.folder(cx)? {
            _ if self.mcp => self.add_server(cx, &registry),
            _ if self.hooks => self.add_hook(cx, &registry),
            Some(path) => self.keep(cx, &registry, path),
            None if self.toolsets.names.is_empty() => list(cx, &export::targets(&registry)?).map(|()| true),
            None => Err(Error::new(Code::Usage, "--toolset needs an agent, --dir or --mcp")),
        }
        .map(super::verdict)
    }

    fn keep(self, cx: &Context, registry: &Registry, path: PathBuf) -> Result<bool> {
        let mut target = Target::at(registry, &path, self.which.agent)?;
        target.built_ins |= self.built_ins;
        replace_if_given(&mut target.skills, self.skills);
        replace_if_given(&mut target.ignore, self.ignore);
        replace_if_given(&mut target.toolsets, self.toolsets.names);

        let synced = terminal::working("Filling the folder", || export::connect(registry, target))?;
        cx.output(&synced, |page| {
            page.say(format_args!("connected {}", line(synced.path.display())));
            sync::steps(cx, page, &synced);
        })?;
        if synced.steps.iter().any(|step| step.kind == StepKind::Waiting) {
            cx.advise("those that are waiting go on working until you decide on them, with `soul review`");
        }
        if let Some(caveat) = synced.caveat(soul::watch::running(registry)?.is_some()) {
            cx.advise(caveat);
        }
        Ok(!synced.has_failed())
    }

    fn add_server(&self, cx: &Context, registry: &Registry) -> Result<bool> {
        let entry = ServerEntry::serving(registry, self.which.agent, self.which.scope, &self.toolsets.names)?;
        self.add_entry(cx, "the MCP server", entry.path.as_deref(), &entry.text()?, || entry.install())
    }

    fn add_hook(&self, cx: &Context, registry: &Registry) -> Result<bool> {
        let entry = HookEntry::counting(registry, self.which.agent, self.which.scope)?;
        let is_done =
            self.add_entry(cx, "the hook", Some(&entry.path), &entry.text()?, || entry.install())?;
        if let Some(step) = self.which.agent.and_then(Agent::after_hook) {
            cx.advise(step);
        }
        Ok(is_done)
    }

    /// False if the entry was to be installed, and is left for the user to paste.
    fn add_entry(
        &self,
        cx: &Context,
        what: &str,
        path: Option<&Path>,
        text: &str,
        install: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        let agent = self.which.agent;
        let (changed, obstacle) = match (!self.print && agent.is_some()).then(install) {
            None => (None, None),
            Some(Ok(changed)) => (Some(changed), None),
            Some(Err(error)) if error.code == Code::Format => (None, Some(error.message)),
            Some(Err(error)) => return Err(error),
        };
        let path = path.map(Path::to_string_lossy);
        let place = line(path.as_deref().unwrap_or("the agent's MCP settings"));
        let installed = changed.is_some();
        let data = json!({ "agent": agent, "path": path, "installed": installed, "reason": obstacle, "entry": text });
        cx.output(&data, |page: &mut Page| match changed {
            Some(true) => page.say(format_args!("added {what} to {place}")),
            Some(false) => page.say(format_args!("{place} has {what} already")),
            None => page.say(visible(text.trim_end())),
        })?;
        if let Some(obstacle) = &obstacle {
            tracing::warn!("{obstacle}");
        }
        if !installed {
            cx.advise(&format!("add this to {place}"));
        }
        if let Some(caveat) = export::home_caveat(what) {
            cx.advise(&caveat);
        }
        Ok(obstacle.is_none())
    }
}

fn replace_if_given<T: Ord>(set: &mut BTreeSet<T>, given: Vec<T>) {
    if !given.is_empty() {
        *set = given.into_iter().collect();
    }
}

fn list(cx: &Context, targets: &[Target]) -> Result<()> {
    cx.output(&json!({ "targets": targets }), |page| {
        for target in targets {
            page.say(line(target.path.display()));
            page.field("  agents", commas(&target.agents));
            page.field("  only", commas(&target.skills));
            page.field("  built-ins", if target.built_ins { "all" } else { "" });
            page.field("  ignores", commas(&target.ignore));
            page.field("  toolsets", commas(&target.toolsets));
        }
    })?;
    if targets.is_empty() {
        cx.advise("no folder is connected; `soul connect AGENT` connects one");
    }
    Ok(())
}

/// Stop keeping an agent's folder, and leave its skills there
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("which").required(true),
    after_help = "Examples:\n  soul disconnect claude\n  soul disconnect --dir ~/my-agent/skills"
)]
pub struct Disconnect {
    #[command(flatten)]
    which: Which,
}

impl Disconnect {
    pub fn run(self, cx: &Context) -> Result<()> {
        let path = self.which.folder(cx)?.expect("clap requires an agent or a folder");
        // Agents share folders, and the others must stay guarded.
        let shared =
            self.which.agent.map(|agent| export::leave(&cx.home, &path, agent)).transpose()?.flatten();
        let stays = shared.is_some();
        let target = shared.map_or_else(|| export::disconnect(&cx.home, &path), Ok)?;
        let (path, others) = (line(target.path.display()), line(commas(&target.agents)));
        cx.output(&json!({ "target": target, "connected": stays }), |page| match stays {
            true => page.say(format_args!("{path} stays connected, for {others}")),
            false => page.say(format_args!("disconnected {path}; its skills stay there")),
        })
    }
}
