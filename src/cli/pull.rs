//! `soul pull`: following the remote.

use serde::Serialize;
use soul::{
    Result,
    exchange::{self, Exchanged},
    outcomes::Shared,
    registry::{Accept, Pulled},
    skill::Name,
};

use super::{
    Context, render,
    terminal::{self, Page, count, line},
};

/// Fetch the trusted branch, verify it, and only then advance
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul pull\n  soul pull --theirs deploy")]
pub struct Pull {
    /// Follow a remote whose history was rewritten; skills are still checked against the pins
    #[arg(long)]
    accept_rewrite: bool,
    /// Take the remote's state of this skill, though it is behind yours or has forked from it
    #[arg(long, value_name = "NAME")]
    theirs: Vec<Name>,
}

#[derive(Serialize)]
struct Report<'p> {
    #[serde(flatten)]
    own: Option<&'p Pulled>,
    subscriptions: Vec<&'p Pulled>,
    outcomes: Option<Shared>,
}

impl Pull {
    pub fn run(self, cx: &Context) -> Result<()> {
        let needs_own = cx.named_dir()?.is_some() || cx.home.settings()?.subscriptions.is_empty();
        let registry = if needs_own { Some(cx.registry()?) } else { cx.registry_if_any()? };
        if !self.theirs.is_empty() {
            let names = render::commas(&self.theirs);
            let preview =
                format!("This machine will forget the approvals and revokes that it saw of: {names}");
            cx.confirm(&Page::saying(preview), "Take the remote's?")?;
        }
        let accept = Accept { rewrite: self.accept_rewrite, theirs: self.theirs.into_iter().collect() };
        let Exchanged { pulled, subscriptions, outcomes, warnings } =
            terminal::working("Pulling", || exchange::run(registry.as_ref(), &cx.home, &accept))?;
        let unfollowed = subscriptions.iter().filter_map(|it| it.as_ref().err());
        let mut errors = pulled.as_ref().err().into_iter().chain(unfollowed).cloned();
        let failure = errors.next();
        for error in errors.chain(warnings).map(|error| cx.localise(error)) {
            Page::of(|page| {
                page.warning(&error);
                page.hint(error.hint.as_deref());
            })
            .note();
        }
        let own = pulled.iter().flatten().next();
        let report = Report { own, subscriptions: subscriptions.iter().flatten().collect(), outcomes };
        // A program gets one document, so an error takes the place of the result.
        if failure.is_none() || !cx.globals.json {
            cx.output(&report, |page| {
                own.iter().chain(&report.subscriptions).for_each(|pulled| draw(page, pulled));
                if let Some(shared) = &report.outcomes {
                    page.say(format_args!(
                        "counting the outcomes of {}",
                        count(shared.machines, "other machine")
                    ));
                }
            })?;
        }
        failure.map_or(Ok(()), Err)
    }
}

fn draw(page: &mut Page, pulled: &Pulled) {
    page.say(summary(pulled));
    let changed = pulled.changed.iter().map(|name| format!("  changed {name}"));
    let tidied = pulled.tidied.iter().map(|id| format!("  tidied away the draft {id}"));
    let renamed = pulled.renamed.iter().map(|it| format!("  your draft {} is now {}", it.from, it.to));
    page.sample(renamed.chain(tidied).chain(changed).map(line), Page::say);
}

/// A pull on one line.
pub fn summary(pulled: &Pulled) -> String {
    let Pulled { remote, branch, .. } = pulled;
    line(if pulled.advanced() {
        let verb = if pulled.merged { "merged" } else { "pulled" };
        format!("{verb} {remote} into {branch}: {} changed", count(pulled.changed.len(), "skill"))
    } else {
        format!("{branch} has all that {remote} has")
    })
}
