//! `soul search`: the live skills that best fit some words. Also the near-duplicate warning of other commands.

use soul::{Result, registry::Candidate, search};

use super::{
    Context,
    terminal::{self, PLAIN, STRONG},
};

/// Find the live skills that fit some keywords, or a whole task
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul search release notes\n  soul search -n 1 \"$(cat task.md)\"")]
pub struct Search {
    /// Any text. Put `--` before text that starts with a hyphen
    #[arg(required = true)]
    query: Vec<String>,
    /// Include the skills that require this toolset
    #[arg(long = "toolset", value_name = "NAME", value_delimiter = ',')]
    toolsets: Vec<String>,
    /// Show at most this many
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    limit: usize,
}

impl Search {
    pub fn run(self, cx: &Context) -> Result<()> {
        let (search, toolsets) = (search::Search::new(cx.shelf()?), self.toolsets.iter().collect());
        let hits =
            terminal::working("Searching", || search.query(&self.query.join(" "), &toolsets, self.limit))?;
        if hits.is_empty() {
            cx.advise("no skill on offer has any of these words; `soul active` lists them all");
        }
        cx.output(&hits, |page| {
            page.table(
                hits.iter().map(|hit| [(STRONG, hit.name.to_string()), (PLAIN, hit.description.clone())]),
            );
        })
    }
}

/// Warns of those `candidates` that copy a live skill. A review must be able to go on without that.
pub fn mark_duplicates(cx: &Context, candidates: &mut [Candidate]) {
    let mark = || search::Search::new(cx.shelf()?).near_duplicates(candidates);
    if let Err(error) = terminal::working("Comparing with the live skills", mark) {
        tracing::warn!("not checked for near-duplicates: {error}");
    }
}
