//! `soul disable` and `soul enable`, which need no signature.

use soul::Result;

use super::{Context, render, terminal};

/// Stop serving skills until they are enabled
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul disable deploy --reason 'The cluster is moving.'")]
pub struct Disable {
    /// The skills
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// Why, for `soul active` and the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Only on this machine: at once, on any branch, with no commit
    #[arg(long)]
    local: bool,
}

impl Disable {
    pub fn run(self, cx: &Context) -> Result<()> {
        let (shelf, reason) = (cx.shelf()?, self.reason.unwrap_or_default());
        render::report(
            cx,
            &terminal::working("Disabling", || shelf.disable(&self.names, &reason, self.local))?,
        )
    }
}

/// Serve disabled skills again
#[derive(clap::Args)]
pub struct Enable {
    /// The skills
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// Undo only `disable --local`
    #[arg(long)]
    local: bool,
}

impl Enable {
    pub fn run(self, cx: &Context) -> Result<()> {
        render::report(cx, &terminal::working("Enabling", || cx.shelf()?.enable(&self.names, self.local))?)
    }
}
