//! `soul trust` and `soul verify`: what this machine believes, and checking a registry against that.

use std::process::ExitCode;

use serde_json::json;
use soul::{Result, skill::Name, trust::RegistryId};

use super::{
    Context,
    terminal::{self, BAD, Page, count, line, paint},
    verdict,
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
        let registry = cx.registry()?;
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
        self.reset.as_ref().map_or_else(|| registry.reset_policy_pin(), |name| registry.reset_pin(name))?;
        cx.output(&json!({ "reset": self.reset, "reset_policy": self.reset_policy }), |page| {
            page.say(format_args!("accepted {subject} as the branch has it"));
        })
    }
}

/// Check that `skills/` holds signed bytes and nothing else; exit 1 if not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul verify --trust \"$REGISTRY_ID\"")]
pub struct Verify {
    /// Check against this registry id, rather than the one that this machine trusts
    #[arg(long, value_name = "ID")]
    trust: Option<RegistryId>,
}

impl Verify {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let registry = cx.registry()?;
        let mut found = terminal::working("Verifying", || registry.verify(self.trust))?;
        found.problems.iter_mut().for_each(|problem| problem.hint = cx.runnable(&problem.hint));
        cx.output(&found, |page| {
            for problem in &found.problems {
                let skill = problem.skill.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
                let label = paint(BAD, format_args!("error[{}]", problem.code));
                page.say(format_args!("{label} {}", line(skill + problem.message.as_str())));
                page.hint(Some(&problem.hint));
            }
            let (skills, problems) = (count(found.verified, "skill"), count(found.problems.len(), "problem"));
            page.say(format_args!("{skills} verified, {problems}"));
        })?;
        Ok(verdict(found.ok))
    }
}
