//! `skill_run`: a live script, in the sandbox.

use rmcp::{
    model::{CallToolResult, ContentBlock},
    schemars,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Server, Tool, reply};
use crate::{Code, Error, Result, capability::Native, runner::Run};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillRun {
    /// The script's exact name.
    name: String,
    /// Its input: text, or the JSON that the skill's `input` schema describes.
    #[serde(default)]
    input: Value,
}

impl Tool for SkillRun {
    const NAME: &str = "skill_run";
    const DESCRIPTION: &str = "Run an approved script skill and get its result. It runs in a sandbox with \
        no files or network. skill_view says what input it takes.";
    const READ_ONLY: bool = true;

    fn call(self, server: &Server) -> Result<CallToolResult> {
        let input = match self.input {
            Value::Null => String::new(),
            Value::String(text) => text,
            data => data.to_string(),
        };
        // A host may let this tool run unasked, because it is pure. A capability is not.
        if let Some(native) = Native::named(&self.name) {
            return Err(Error::new(Code::Usage, format!("`{}` is a capability, not a script", self.name))
                .hint(format!("call the tool {}", native.tool_name())));
        }
        server.offer.run(&self.name, &input).map(|run| reported(&run))
    }
}

pub fn reported(run: &Run) -> CallToolResult {
    let mut result = reply(run.trouble().or_else(|| run.output.clone()).unwrap_or_default(), json!(run));
    if !run.printed.is_empty() {
        result.content.push(ContentBlock::text(format!("It printed:\n{}", run.printed)));
    }
    result.is_error = Some(!run.ok);
    result
}
