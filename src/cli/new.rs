//! `soul new`: a candidate from the template.

use soul::{Result, skill::MAIN_FILE};

use super::{Context, terminal::line};

/// Start a skill from a template, and print the file to edit
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  soul new deploy --description 'Ship a release. Use when asked to deploy.'"
)]
pub struct New {
    /// The skill's name
    name: String,
    /// What it does, and when an agent should use it
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

impl New {
    pub fn run(self, cx: &Context) -> Result<()> {
        let candidate = cx.registry()?.create(&self.name, self.description.as_deref())?;
        cx.output(&candidate, |page| page.say(line(candidate.path.join(MAIN_FILE).display())))?;
        cx.advise(&format!("edit that file, then run `soul approve {}`", candidate.word()));
        Ok(())
    }
}
