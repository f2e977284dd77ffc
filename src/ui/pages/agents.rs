//! Connecting an agent, on the first-run page: a preview of what would be written, and then the writing.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use axum::Router;
use maud::{Markup, html};

use crate::{
    Code, Error, Registry, Result,
    export::{self, Agent, HookEntry, Scope, ServerEntry, Site, StepKind, Synced, Target},
    skill::Digest,
    ui::{
        Desk, dialog,
        parts::{self, hidden, sentence, text},
        route::{Done, Params, action},
    },
    watch,
};

/// How many entries of one kind are named.
const NAMED: usize = 8;

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/setup/agent", action(ask)).route("/setup/connect", action(connect))
}

/// Whether any folder is connected, and those that are, with the form for another.
pub fn overview(registry: &Registry) -> Result<(bool, Markup)> {
    let (targets, usual) = (export::targets(registry)?, Site::of(registry)?.scope);
    let markup = html! {
        @if targets.is_empty() {
            p { "Soul keeps an agent's skill folder equal to the live skills. What the agent writes there goes to the queue." }
        } @else { ul.rows { @for target in &targets { li {
            code { (text(target.path.display())) }
            @for agent in &target.agents { " " span.badge { (text(agent)) } }
        } } } }
        form method="post" action="/setup/agent" {
            div.fields {
                label { "Agent" select name="agent" {
                    @for agent in Agent::ALL { option selected[agent == Agent::Claude] { (agent) } }
                } }
                label { "Where" select name="scope" {
                    option value="project" { "In this project" }
                    option value="user" selected[usual == Scope::User] { "In every project" }
                } }
                label { "Through" select name="way" {
                    option value="folder" { "Its skill folder" }
                    option value="mcp" { "Soul's MCP server" }
                    option value="hook" { "A hook that counts uses" }
                } }
            }
            button { "Preview the connection" }
            div.result {}
        }
    };
    Ok((!targets.is_empty(), markup))
}

/// One way to reach an agent.
enum Connection {
    Folder(Target),
    Server(ServerEntry),
    Hook(HookEntry, Agent),
}

impl Connection {
    fn chosen(registry: &Registry, form: &Params) -> Result<Self> {
        let agent: Agent = form.get("agent").parse()?;
        let scope = if form.get("scope") == "user" { Scope::User } else { Scope::Project };
        Ok(match form.get("way") {
            "mcp" => Self::Server(ServerEntry::serving(registry, Some(agent), Some(scope), &[])?),
            "hook" => Self::Hook(HookEntry::counting(registry, Some(agent), Some(scope))?, agent),
            _ => Self::Folder(Target::at(registry, &agent.folder(&Site::of(registry)?, scope), Some(agent))?),
        })
    }

    /// What it would write, and a digest of that.
    fn preview(&self, registry: &Registry) -> Result<(Markup, Digest)> {
        let (path, entry) = match self {
            Self::Server(entry) => (entry.path.as_deref(), entry.text()?),
            Self::Hook(entry, _) => (Some(&*entry.path), entry.text()?),
            Self::Folder(target) => {
                let plan = export::plan_connect(registry, target)?;
                let markup = html! {
                    p { "Soul will keep " code { (text(plan.path.display())) } " equal to the live skills." }
                    (steps(&plan))
                };
                return Ok((markup, Digest::of(format!("{plan:?}"))));
            }
        };
        let markup = html! { p { "This goes in " (settings(path)) ". The rest stays as it is." } (parts::block(&entry)) };
        let digest = Digest::of(&markup.0);
        Ok((markup, digest))
    }

    fn make(self, registry: &Registry) -> Result<Markup> {
        let (what, path, installed, next) = match &self {
            Self::Server(entry) => ("the MCP server", entry.path.as_deref(), entry.install(), None),
            Self::Hook(entry, agent) => ("the hook", Some(&*entry.path), entry.install(), agent.after_hook()),
            Self::Folder(target) => {
                let synced = export::connect(registry, target.clone())?;
                let caveat = synced.caveat(watch::running(registry)?.is_some());
                return Ok(html! {
                    p { "Connected " code { (text(synced.path.display())) } "." }
                    (steps(&synced))
                    @if let Some(caveat) = caveat { p.hint { (sentence(caveat)) } }
                });
            }
        };
        installed.map_err(|error| match error.code {
            Code::Format => error.hint("nothing was changed; add the entry above yourself"),
            _ => error,
        })?;
        Ok(html! {
            p { (settings(path)) " now has " (what) "." }
            @for advice in next.map(String::from).into_iter().chain(export::home_caveat(what)) { p.hint { (advice) } }
        })
    }
}

fn settings(path: Option<&Path>) -> Markup {
    html! { @if let Some(path) = path { code { (text(path.display())) } } @else { "the agent's MCP settings" } }
}

fn steps(synced: &Synced) -> Markup {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    synced.steps.iter().for_each(|step| kinds.entry(step.kind).or_default().push(step));
    html! {
        dl.facts { @for (kind, steps) in &kinds {
            dt { (parts::badge(kind)) }
            dd {
                @for (index, step) in steps.iter().take(NAMED).enumerate() {
                    @if index > 0 { ", " }
                    (text(&step.entry))
                    @if let Some(message) = &step.message { " (" (sentence(message)) ")" }
                }
                @if steps.len() > NAMED { " and " (steps.len() - NAMED) " more" }
                @if *kind == StepKind::Captured { p.hint { "Found in that folder, and copied to the queue for review." } }
            }
        } }
    }
}

fn ask(desk: &Desk, form: &Params) -> Result<Done> {
    let registry = desk.registry()?;
    let (preview, seen) = Connection::chosen(&registry, form)?.preview(&registry)?;
    let preview = html! {
        (preview)
        (hidden("seen", seen))
        @for field in ["agent", "scope", "way"] { (hidden(field, form.get(field))) }
    };
    let title = format!("Connect {}", form.get("agent"));
    Ok(dialog::ask(&title, "/setup/connect", "Connect", preview))
}

fn connect(desk: &Desk, form: &Params) -> Result<Done> {
    let registry = desk.registry()?;
    let connection = Connection::chosen(&registry, form)?;
    if connection.preview(&registry)?.1.to_string() != form.get("seen") {
        return Err(Error::new(Code::Superseded, "the folder or the live skills changed after this preview")
            .hint("nothing was connected; cancel, and preview it again"));
    }
    Ok(Done::Go("/setup".into(), connection.make(&registry)?))
}
