//! `soul reject`: taking candidates out of the queue.

use soul::{Registry, Result, registry::Candidate};

use super::{
    Context,
    queue::READING,
    render,
    terminal::{self, Page, count, line},
};

/// Take candidates out of the queue; their bytes stay in history or the quarantine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul reject deploy --reason 'It skips the tests.'")]
pub struct Reject {
    /// The candidates
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Reject {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let candidates = terminal::working(READING, || registry.plan_rejection(&self.ids))?;
        cx.confirm(&preview(&registry, &candidates)?, "Reject?")?;
        let reason = self.reason.unwrap_or_default();
        render::report(cx, &terminal::working("Rejecting", || registry.reject(&candidates, &reason))?)
    }
}

/// What rejecting would do, beyond the queue too.
pub fn preview(registry: &Registry, candidates: &[Candidate]) -> Result<Page> {
    let describe = |it: &Candidate| {
        let more: String = registry.rejection_effects(it)?.iter().map(|it| format!("; {it}")).collect();
        Ok(line(format_args!("  {}  {}{more}", it.id, it.effect())))
    };
    let lines = candidates.iter().map(describe).collect::<Result<Vec<_>>>()?;
    Ok(Page::of(|page| {
        page.say(format_args!("To reject: {}", count(candidates.len(), "candidate")));
        page.sample(lines, Page::say);
    }))
}
