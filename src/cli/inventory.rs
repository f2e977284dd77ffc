//! `soul inventory`: the three lanes that a proposed skill passes through.

use serde_json::json;
use soul::{Result, registry::Entry};

use super::{
    Context, list, queue,
    terminal::{self, FAINT, HEADING, PLAIN, STRONG, paint},
};

/// List the proposals, their Betas and the live skills
#[derive(clap::Args)]
pub struct Inventory {}

impl Inventory {
    pub fn run(self, cx: &Context) -> Result<()> {
        let (registry, shelf) = (cx.registry()?, cx.shelf()?);
        let proposals = terminal::working(queue::READING, || registry.proposals())?;
        let (betas, others): (Vec<_>, Vec<_>) =
            queue::all(&registry)?.into_iter().partition(|it| it.beta.is_some());
        let mut live = terminal::working("Verifying", || shelf.entries())?;
        live.retain(Entry::is_live);
        cx.output(&json!({ "proposals": proposals, "betas": betas, "live": live }), |page| {
            let heading = |lane, size| paint(HEADING, format_args!("{lane} ({size})"));
            page.say(heading("Proposals", proposals.len()));
            page.table(proposals.iter().map(|it| {
                let (risk, scope) = it
                    .proposal
                    .as_ref()
                    .map(|it| (format!("{} risk", it.risk), it.scope.clone()))
                    .unwrap_or_default();
                [(STRONG, it.name.to_string()), (PLAIN, it.stage.to_string()), (FAINT, risk), (PLAIN, scope)]
            }));
            page.say(format_args!("\n{}", heading("Betas", betas.len())));
            page.table(betas.iter().map(list::candidate_row));
            page.say(format_args!("\n{}", heading("Live", live.len())));
            page.table(live.iter().map(list::row));
        })?;
        if !others.is_empty() {
            cx.advise("`soul list` also has the candidates that have no proposal");
        }
        Ok(())
    }
}
