//! `soul sync`, and the sync that follows any command that changes what is live.

use std::process::ExitCode;

use serde_json::json;
use soul::{
    Result,
    export::{self, Follower, Look, Step, StepKind, Synced},
    registry::Attention,
};

use super::{
    Context,
    invocation::quote,
    render::commas,
    terminal::{self, Page, line},
};

/// Bring the connected agent folders up to date
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul sync\n  soul sync --check")]
pub struct Sync {
    /// Change nothing, and exit 1 if a folder differs from the live skills
    #[arg(long)]
    check: bool,
}

impl Sync {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let registry = cx.registry()?;
        let (mut folders, mut errors) = (Vec::new(), Vec::new());
        for target in export::targets(&registry)? {
            let outcome = terminal::working("Looking at the agent folders", || match self.check {
                true => export::check(&registry, &target),
                false => export::sync(&registry, &target, &Look::All, &[].into()),
            });
            match outcome {
                Ok(synced) => folders.push(synced),
                Err(error) => errors.push((target.path, cx.localise(error))),
            }
        }
        let is_good = |synced: &Synced| if self.check { synced.in_sync() } else { !synced.has_failed() };
        let ok = errors.is_empty() && folders.iter().all(is_good);
        let failures: Vec<_> =
            errors.iter().map(|(path, error)| json!({ "path": path, "error": error })).collect();
        cx.output(&json!({ "ok": ok, "targets": folders, "errors": failures }), |page| {
            for synced in &folders {
                let state = if synced.steps.is_empty() { " is in sync" } else { "" };
                page.say(format_args!("{}{state}", line(synced.path.display())));
                steps(cx, page, synced);
            }
            for (path, error) in &errors {
                page.say(format_args!("{} failed: {}", line(path.display()), line(error)));
                page.hint(error.hint.as_deref());
            }
        })?;
        if folders.is_empty() && errors.is_empty() {
            cx.advise("no folder is connected; `soul connect AGENT` connects one");
        } else if self.check && !ok {
            cx.advise("`soul sync` queues what is new, and puts the signed bytes back");
        }
        Ok(super::verdict(ok))
    }
}

/// One step in a few words, not yet escaped.
pub fn step(cx: &Context, step: &Step) -> String {
    let candidate = step.candidate.as_ref().filter(|id| **id != step.entry);
    let candidate = candidate.map(|id| format!(" (candidate {id})")).unwrap_or_default();
    let message = step.message.as_ref().map(|it| format!(": {}", cx.runnable(it))).unwrap_or_default();
    format!("{} {}{candidate}{message}", step.kind, step.entry)
}

/// A folder's steps. Trouble comes first, since a long list is cut short.
pub fn steps(cx: &Context, page: &mut Page, synced: &Synced) {
    let mut steps: Vec<_> = synced.steps.iter().collect();
    steps.sort_by_key(|it| (!it.is_trouble(), it.candidate.is_none()));
    page.sample(steps, |page, it| page.say(format_args!("  {}", line(step(cx, it)))));
}

/// A shadow as something to see to.
pub fn shadowing(shadow: &export::Shadow) -> Attention {
    let (path, agents) = (&shadow.path, commas(&shadow.agents));
    Attention::new(
        "shadow",
        format!(
            "{} is not approved, and {agents} may load it in place of `{}`",
            path.display(),
            shadow.skill
        ),
        format!(
            "move it away, or guard its folder with `soul connect --dir {}`",
            quote(path.parent().unwrap_or(path))
        ),
    )
}

/// Runs `command`, then carries what it changed into the agent folders. That can only warn, since the
/// command's own work is done.
pub fn following<T>(cx: &Context, command: impl FnOnce() -> T) -> T {
    let follower = terminal::working("Noting what is live", || Follower::start(&cx.home));
    let outcome = command();
    let hint = || cx.runnable("`soul sync` tries again");
    let synced = terminal::working("Updating the agent folders", || follower.map(Follower::catch_up));
    for (path, result) in synced.unwrap_or_default() {
        match result {
            Err(error) => tracing::warn!("{} was not updated: {error}; {}", path.display(), hint()),
            Ok(synced) => {
                for it in synced.steps.iter().filter(|it| it.is_trouble() || it.kind == StepKind::Captured) {
                    tracing::warn!("in {}: {}", path.display(), step(cx, it));
                }
            }
        }
    }
    outcome
}
