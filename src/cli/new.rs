//! `soul new`: a candidate from the template.

use soul::{
    Registry, Result,
    registry::Review,
    skill::{MAIN_FILE, SCRIPT_FILE},
};

use super::{
    Context,
    terminal::{self, line},
};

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
    /// Start a Rhai script with a test, rather than a playbook
    #[arg(long)]
    script: bool,
}

impl New {
    pub fn run(self, cx: &Context) -> Result<()> {
        let (registry, description) = (cx.registry()?, self.description.as_deref());
        let (file, what) =
            if self.script { (SCRIPT_FILE, "the files in that folder") } else { (MAIN_FILE, "that file") };
        let create = if self.script { Registry::create_script } else { Registry::create };
        let candidate = terminal::working("Drafting", || create(&registry, &self.name, description))?;
        cx.output(&candidate, |page| page.say(line(candidate.path.join(file).display())))?;
        let by_request = registry.config().is_ok_and(|config| config.review == Review::PullRequest);
        let next = if by_request { "submit" } else { "approve" };
        cx.advise(&format!("edit {what}, then run `soul {next} {}`", candidate.word()));
        Ok(())
    }
}
