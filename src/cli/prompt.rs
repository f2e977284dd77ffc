//! `soul prompt`: the catalog, for an agent's system prompt.

use soul::{Result, shelf};

use super::{
    Context,
    terminal::{self, Page, count},
    toolsets::Toolsets,
};

/// Print the names and descriptions of the live skills, for an agent's prompt
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  soul prompt --toolset browser\n  soul prompt --format xml --budget 2000"
)]
pub struct Prompt {
    /// How to list them
    #[arg(long, value_enum, default_value_t = Format::Lines)]
    format: Format,
    #[command(flatten)]
    toolsets: Toolsets,
    /// Fit about this many tokens, keeping higher tiers first
    #[arg(long, value_name = "TOKENS")]
    budget: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Lines,
    Xml,
}

impl Prompt {
    pub fn run(self, cx: &Context) -> Result<()> {
        let format = match self.format {
            Format::Lines => shelf::Format::Lines,
            Format::Xml => shelf::Format::Xml,
        };
        let prompt = terminal::working("Verifying", || {
            cx.shelf()?.prompt(&self.toolsets.to_set(), format, self.budget)
        })?;
        if !prompt.left_out.is_empty() {
            let mut page = Page::default();
            page.say(format_args!("the budget leaves out {}:", count(prompt.left_out.len(), "skill")));
            page.sample(&prompt.left_out, |page, name| page.say(format_args!("  {name}")));
            page.note();
        }
        match cx.globals.json {
            true => terminal::print_json(&prompt),
            false => terminal::print_bytes(prompt.text.as_bytes()),
        }
    }
}
