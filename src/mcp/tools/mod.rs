//! The tools. To add one, implement [`Tool`] for the struct of its arguments, and list it in [`TOOLS`].
//!
//! No tool approves, enables or restores, and none returns text that nobody signed.

mod guide;
mod inventory;
mod manager;
mod native;
mod outcome;
mod propose;
mod run;
mod search;
mod view;

use rmcp::{
    handler::server::common::schema_for_input,
    model::{self, CallToolRequestParams, CallToolResult, ContentBlock, ToolAnnotations},
    schemars::JsonSchema,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Server, worded};
use crate::{Code, Error, Result};

const TOOLS: &[Listed] = &[
    Listed::of::<search::SkillSearch>(),
    Listed::of::<view::SkillView>(),
    Listed::of::<guide::SkillGuide>(),
    Listed::of::<outcome::SkillOutcome>(),
    Listed::of::<run::SkillRun>(),
    Listed::of::<inventory::SkillInventory>(),
    Listed::of::<manager::SkillManager>(),
    Listed::of::<propose::SkillPropose>(),
];

/// One call's arguments. The fields' doc comments are what a model reads about them.
trait Tool: DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// Whether it changes nothing, so that a host need not ask its user.
    const READ_ONLY: bool;

    /// Runs on a blocking thread. An error becomes a result with `isError`.
    fn call(self, server: &Server) -> Result<CallToolResult>;
}

/// A tool with its type erased.
struct Listed {
    name: &'static str,
    describe: fn() -> model::Tool,
    call: fn(&Server, Value) -> Result<CallToolResult>,
}

impl Listed {
    const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            describe: || {
                let schema = schema_for_input::<T>().expect("a tool's arguments are a struct");
                let hints =
                    ToolAnnotations::new().read_only(T::READ_ONLY).destructive(false).open_world(false);
                model::Tool::new(T::NAME, T::DESCRIPTION, schema).with_annotations(hints)
            },
            call: |server, arguments| match serde_json::from_value::<T>(arguments) {
                Ok(tool) => tool.call(server),
                Err(cause) => Err(Error::new(Code::Usage, format!("the arguments are wrong: {cause}"))
                    .hint(format!("see the input schema of {}", T::NAME))),
            },
        }
    }
}

pub fn list(server: &Server) -> Vec<model::Tool> {
    TOOLS.iter().map(|tool| (tool.describe)()).chain(native::list(server)).collect()
}

/// Fails only for an unknown tool. Any other error is a result, which the model sees and can act on.
pub fn call(server: &Server, request: CallToolRequestParams) -> Result<CallToolResult> {
    let (name, arguments) = (request.name, request.arguments.unwrap_or_default().into());
    let outcome = match (TOOLS.iter().find(|tool| tool.name == name), native::named(&name)) {
        (Some(tool), _) => (tool.call)(server, arguments),
        (None, Some(native)) => native::call(server, native, &arguments),
        (None, None) => return Err(Error::new(Code::NotFound, format!("there is no tool `{name}`"))),
    };
    Ok(outcome.unwrap_or_else(|error| {
        let mut refusal = reply(worded(&error), json!({ "error": error }));
        refusal.is_error = Some(true);
        refusal
    }))
}

/// A result with `text` for a model, and the same as `data` for a program.
fn reply(text: impl Into<String>, data: Value) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(data);
    result
}
