//! `skill_view`: a skill's signed instructions, or one of its files.

use rmcp::{
    model::{CallToolResult, ContentBlock},
    schemars,
};
use serde::Deserialize;
use serde_json::json;

use super::{Server, Tool, reply};
use crate::{
    Code, Error, Result,
    mcp::resources::{self, Address},
    outcomes::Outcome,
    skill::{decode, limits},
};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillView {
    /// The skill's exact name.
    name: String,
    /// The path of one of its files, to read that instead of the instructions.
    file: Option<String>,
    /// What to use the skill on. It takes the place of $ARGUMENTS in the instructions.
    arguments: Option<String>,
}

impl Tool for SkillView {
    const NAME: &str = "skill_view";
    const DESCRIPTION: &str = "Read an approved skill's instructions and the list of its files, or one file.";
    const READ_ONLY: bool = true;

    fn call(self, server: &Server) -> Result<CallToolResult> {
        let skill = server.offer.get_again(&self.name)?;
        let Some(path) = self.file.filter(|path| !path.is_empty()) else {
            let view = server.offer.shelf().view(&skill, self.arguments.as_deref().unwrap_or_default())?;
            server.outcomes.note(skill.entry(), Outcome::Use);
            return Ok(reply(view.to_string(), json!(view)));
        };
        let (file, uri) = (resources::file(server, &skill, &path)?, Address::uri(&self.name, &path));
        if file.bytes.len() as u64 > limits::MAIN_BYTES {
            let message = format!("`{path}` is larger than {} MiB", limits::MAIN_BYTES >> 20);
            return Err(Error::new(Code::Limit, message)
                .hint(format!("open it in the skill's folder, or read the resource {uri}")));
        }
        Ok(CallToolResult::success(vec![match decode(&file.bytes) {
            Some(text) => ContentBlock::text(text),
            None => ContentBlock::resource(resources::contents(file, &uri)),
        }]))
    }
}
