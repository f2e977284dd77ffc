//! `skill_guide`: whole workflows, a page at a time.

use rmcp::{model::CallToolResult, schemars};
use serde::Deserialize;
use serde_json::json;

use super::{Server, Tool};
use crate::{
    Result,
    guide::{Guide, Reader},
    mcp::page::Page,
};

const PAGE: usize = 10;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillGuide {
    /// A workflow's id, or a few words that it must all have.
    filter: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

impl Tool for SkillGuide {
    const NAME: &str = "skill_guide";
    const DESCRIPTION: &str = "Describe whole workflows: inputs, skills needed, the approval to expect, the \
        result, and where authority ends. It runs and permits nothing: examples are not requests.";
    const READ_ONLY: bool = true;

    fn call(self, server: &Server) -> Result<CallToolResult> {
        let guide = Guide::open(server.offer.shelf(), Reader::Agent(server.offer.toolsets()))?;
        let Guide { workflows, broken } = guide.matching(&self.filter.unwrap_or_default());
        let page = Page::of(&workflows, |article| &article.id, self.cursor.as_deref(), PAGE)?;
        Ok(CallToolResult::structured(json!({
            "workflows": page.items,
            "broken": broken[..broken.len().min(PAGE)],
            "total": { "workflows": workflows.len(), "broken": broken.len() },
            "next_cursor": page.next,
        })))
    }
}
