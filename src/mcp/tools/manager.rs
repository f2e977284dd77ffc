//! `skill_manager`: handing in a draft or a refinement for review.

use std::collections::BTreeMap;

use rmcp::{model::CallToolResult, schemars};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Server, Tool, inventory::pending};
use crate::{
    Registry, Result,
    registry::{Candidate, Submission},
    skill::{File, Finding, MAIN_FILE, State},
};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillManager {
    /// `draft` for a new skill. `refine` to update a candidate, or to propose a change to a live skill.
    action: Action,
    /// The skill's name, in lower-case letters, digits and hyphens.
    name: String,
    /// The whole SKILL.md: frontmatter with `name` and `description`, then the instructions.
    content: String,
    /// Other text files, by their path inside the skill. A script has skill.rhai and test.rhai.
    files: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Action {
    Draft,
    Refine,
}

impl Tool for SkillManager {
    const NAME: &str = "skill_manager";
    const DESCRIPTION: &str = "Hand in a new skill, or a better version of one. It becomes a candidate, \
        which no agent gets until a person approves it. The skill drafting-skills says how to write one.";
    const READ_ONLY: bool = false;

    fn call(self, server: &Server) -> Result<CallToolResult> {
        let registry = server.registry_for("draft")?;
        let files = self.files.into_iter().flatten().map(|(path, text)| (path, text.into_bytes())).collect();
        let submission = Submission { name: self.name, content: self.content, files };
        let candidate = match self.action {
            Action::Draft => registry.draft(&submission)?,
            Action::Refine => registry.refine(&submission)?,
        };
        // A finding may quote its file, and the candidate may hold unsigned files that others wrote.
        let was_sent = |path: &String| path == MAIN_FILE || submission.files.contains_key(path);
        let is_own =
            |it: &&Finding| it.code != Candidate::TEST_FINDING && it.file.as_ref().is_some_and(was_sent);
        Ok(CallToolResult::structured(json!({
            "candidate": pending(&candidate),
            "advice": candidate.findings.iter().filter(is_own).collect::<Vec<_>>(),
            "test": test(&registry, &candidate, &submission)?,
            "next": next_step(&candidate),
        })))
    }
}

fn next_step(candidate: &Candidate) -> &'static str {
    if candidate.test.as_ref().is_some_and(|test| !test.passed) {
        "It is kept, but blocked until its test passes. Correct it with `refine`."
    } else if candidate.state != State::Blocked {
        "It is not live. Tell the user that it waits in `soul review`."
    } else if candidate.beta.is_some() {
        "It is kept, but does not meet its proposal. See the lane `proposals` of skill_inventory."
    } else {
        "It is kept, but blocked. If it needs a proposal, use skill_propose."
    }
}

/// A script's test result. Code can say anything, so its words come only if all of it was sent or is signed.
fn test(registry: &Registry, candidate: &Candidate, submission: &Submission) -> Result<Value> {
    let Some(result) = &candidate.test else { return Ok(Value::Null) };
    let signed = registry.replaced_by(candidate)?;
    let is_known = |file: &File| {
        submission.files.get(&file.path).or(signed.get(&file.path).map(|it| &it.bytes)) == Some(&file.bytes)
    };
    let may_speak = candidate.read()?.files.iter().filter(|file| file.path.ends_with(".rhai")).all(is_known);
    Ok(if may_speak { json!(result) } else { json!({ "passed": result.passed }) })
}
