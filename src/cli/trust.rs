//! `soul trust`: what this machine believes.

use serde_json::json;
use soul::{Code, Result, skill::Name, trust::RegistryId};

use super::{
    Context,
    terminal::{self, Page, line},
};

/// Trust a registry on this machine, or accept a rollback
#[derive(clap::Args)]
#[group(id = "what", required = true, multiple = false, args = ["id", "reset", "reset_policy"])]
pub struct Trust {
    /// The registry's id, as its owner gave it to you
    id: Option<RegistryId>,
    /// The branch to serve from [default: the one trusted before, or the one checked out]
    #[arg(long, conflicts_with_all = ["reset", "reset_policy"])]
    branch: Option<String>,
    /// Forget the approvals and revokes of this skill that the branch has lost
    #[arg(long, value_name = "NAME")]
    reset: Option<Name>,
    /// Forget the policies that the branch has lost
    #[arg(long)]
    reset_policy: bool,
}

impl Trust {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry().map_err(|error| match error.code {
            Code::NoRegistry => {
                error.hint("run this in your clone; if that is empty, `git switch` to the team's branch")
            }
            _ => error,
        })?;
        if let Some(id) = self.id {
            let branch = terminal::working("Verifying", || registry.trust(id, self.branch.as_deref()))?;
            return cx.output(&json!({ "registry": id, "branch": branch }), |page| {
                page.say(format_args!("trusted {id} on {}", line(&branch)));
            });
        }
        let subject = self.reset.as_deref().unwrap_or("the policy");
        let preview = Page::of(|page| {
            page.say(format_args!(
                "To forget: what this machine has seen of {subject} and the branch has lost."
            ));
            page.say("What was replaced or revoked since can then be live again.");
        });
        cx.confirm(&preview, "Accept the rollback?")?;
        terminal::working("Verifying", || match &self.reset {
            Some(name) => registry.reset_pin(name),
            None => registry.reset_policy_pin(),
        })?;
        cx.output(&json!({ "reset": self.reset, "reset_policy": self.reset_policy }), |page| {
            page.say(format_args!("accepted {subject} as the branch has it"));
        })
    }
}
