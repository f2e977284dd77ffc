//! `soul search`: the live skills that best fit some words.

use soul::{Result, search};

use super::{
    Context,
    terminal::{self, PLAIN, STRONG},
    toolsets::Toolsets,
};

/// Find the live skills that fit some keywords, or a whole task
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul search release notes\n  soul search -n 1 \"$(cat task.md)\"")]
pub struct Search {
    /// Any text. Put `--` before text that starts with a hyphen
    #[arg(required = true)]
    query: Vec<String>,
    #[command(flatten)]
    toolsets: Toolsets,
    /// Show at most this many
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    limit: usize,
}

impl Search {
    pub fn run(self, cx: &Context) -> Result<()> {
        let (search, toolsets) = (search::Search::new(cx.shelf()?), self.toolsets.to_set());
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
