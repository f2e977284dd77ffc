//! `skill_search`: the offered skills that best fit some words.

use rmcp::{model::CallToolResult, schemars};
use serde::Deserialize;
use serde_json::json;

use super::{Server, Tool};
use crate::Result;

const USUAL_HITS: usize = 10;
const MOST_HITS: usize = 50;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillSearch {
    /// Keywords, or a description of the whole task.
    query: String,
    /// How many skills to return: 10 unless given, and at most 50.
    limit: Option<usize>,
}

impl Tool for SkillSearch {
    const NAME: &str = "skill_search";
    const DESCRIPTION: &str = "Find approved skills for a task, best first. Read one with skill_view.";
    const READ_ONLY: bool = true;

    fn call(self, server: &Server) -> Result<CallToolResult> {
        let limit = self.limit.unwrap_or(USUAL_HITS).clamp(1, MOST_HITS);
        let hits = server.search.query(&self.query, server.offer.toolsets(), limit)?;
        Ok(CallToolResult::structured(json!({ "skills": hits })))
    }
}
