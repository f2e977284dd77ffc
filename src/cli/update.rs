//! `soul update`: turning upstream's changes into candidates.

use std::process::ExitCode;

use soul::{
    Result,
    sources::{self, Upstream, UpstreamState},
};

use super::{
    Context,
    terminal::{self, Page, count, line},
    verdict,
};

/// Queue upstream's changes to skills that came from git, keeping your edits
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul update --check\n  soul update pdf")]
pub struct Update {
    /// The skills [default: all that have an upstream]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Only report
    #[arg(long)]
    check: bool,
}

impl Update {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        use UpstreamState::*;
        let registry = cx.registry()?;
        let found = terminal::working("Fetching", || sources::update(&registry, &self.names, self.check))?;
        let among = |states: &[UpstreamState]| found.iter().filter(|it| states.contains(&it.state)).count();
        cx.output(&found, |page| {
            found.iter().for_each(|it| describe(cx, page, it));
            page.say(format_args!(
                "{} with an upstream, {} up to date",
                count(found.len(), "skill"),
                among(&[Current])
            ));
        })?;
        if among(&[Available]) > 0 {
            cx.advise("`soul update` queues the changes");
        } else if among(&[Queued, Waiting]) > 0 {
            cx.advise("nothing is live until it is approved, with `soul review`");
        }
        Ok(verdict(among(&[Moved, Deleted, Failed]) == 0))
    }
}

fn describe(cx: &Context, page: &mut Page, Upstream { name, state, candidate, reason }: &Upstream) {
    let candidate =
        candidate.as_ref().map(|it| format!(" as {} ({})", line(&it.id), it.state)).unwrap_or_default();
    match state {
        UpstreamState::Available => page.say(format_args!("{name}: upstream has changed")),
        UpstreamState::Queued => page.say(format_args!("{name}: queued{candidate}")),
        UpstreamState::Waiting => page.say(format_args!("{name}: already in the queue{candidate}")),
        _ => {}
    }
    if let Some(reason) = reason {
        page.say(line(format_args!("{name}: {reason}")));
        page.hint(reason.hint.as_deref().map(|hint| cx.runnable(hint)).as_deref());
    }
}
