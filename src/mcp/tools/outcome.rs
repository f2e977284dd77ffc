//! `skill_outcome`: an agent's word on whether a skill worked.

use rmcp::{model::CallToolResult, schemars};
use serde::Deserialize;
use serde_json::json;

use super::{Server, Tool, reply};
use crate::{Result, outcomes::Outcome};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillOutcome {
    /// The skill's exact name.
    name: String,
    /// Whether following it got the task done.
    outcome: Verdict,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Verdict {
    Success,
    Failure,
}

impl Tool for SkillOutcome {
    const NAME: &str = "skill_outcome";
    const DESCRIPTION: &str = "Report whether a playbook that you followed worked, once for each task. \
        Runs of scripts are recorded already.";
    const READ_ONLY: bool = false;

    fn call(self, server: &Server) -> Result<CallToolResult> {
        let skill = server.offer.get_again(&self.name)?;
        let outcome = match self.outcome {
            Verdict::Success => Outcome::Success,
            Verdict::Failure => Outcome::Failure,
        };
        server.outcomes.record(skill.entry(), outcome)?;
        let data = json!({ "name": self.name, "revision": skill.entry().revision, "outcome": outcome });
        Ok(reply("Recorded.", data))
    }
}
