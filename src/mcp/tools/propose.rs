//! `skill_propose`: recording a capability that is missing.

use rmcp::{model::CallToolResult, schemars};
use serde::Deserialize;
use serde_json::json;

use super::{Server, Tool, inventory::proposed};
use crate::{
    Result,
    registry::{Proposal, RequiredTest, Risk},
    skill::{Kind, Provenance},
};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillPropose {
    /// The skill's name, in lower-case letters, digits and hyphens.
    name: String,
    /// `script` runs in a sandbox with no files or network. `playbook` is instructions to follow.
    kind: Form,
    /// What it covers, and where it stops.
    scope: String,
    /// The harm that a wrong result could do.
    risk: Risk,
    /// What it is given, and what it must do with that.
    behaviour: String,
    /// What it is known not to handle.
    weaknesses: Option<Vec<String>>,
    /// At least one case that it must get right.
    tests: Vec<Case>,
    /// Record it although a live skill was said to cover it.
    anyway: Option<bool>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Form {
    Script,
    Playbook,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Case {
    input: String,
    /// The exact output.
    expected: String,
}

impl Tool for SkillPropose {
    const NAME: &str = "skill_propose";
    const DESCRIPTION: &str = "Record one bounded capability that no live skill has, for a person to review. \
        Not for a gap that a question to the user or some research would close, nor for a change to the \
        system itself. It builds and runs nothing.";
    const READ_ONLY: bool = false;

    fn call(self, server: &Server) -> Result<CallToolResult> {
        let registry = server.registry_for("proposal")?;
        let proposal = Proposal {
            name: self.name.parse()?,
            kind: match self.kind {
                Form::Script => Kind::Script,
                Form::Playbook => Kind::Playbook,
            },
            scope: self.scope,
            risk: self.risk,
            behaviour: self.behaviour,
            weaknesses: self.weaknesses.unwrap_or_default(),
            tests: self
                .tests
                .into_iter()
                .map(|Case { input, expected }| RequiredTest { input, expected })
                .collect(),
        };
        if self.anyway != Some(true) {
            server.search.ensure_gap(&proposal, "call this again with `anyway`")?;
        }
        let recorded = registry.propose(&proposal, Provenance::Agent)?;
        let next =
            format!("Build nothing yet. Tell the user that it waits for `soul scope {}`.", recorded.name);
        Ok(CallToolResult::structured(json!({ "proposal": proposed(&recorded), "next": next })))
    }
}
