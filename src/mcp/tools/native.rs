//! The capabilities, each as a tool of its own while it is granted.

use rmcp::model::{self, CallToolResult, ToolAnnotations};
use serde_json::Value;

use super::{Server, run::reported};
use crate::{
    Result,
    capability::{ALL, Contract, Native},
};

/// Those that an agent can call now. The rest would only cost it tokens.
pub fn list(server: &Server) -> Vec<model::Tool> {
    // A change after this listing must be announced.
    drop(server.offer.look());
    ALL.iter().filter(|native| server.offer.get(native.contract.id).is_ok()).map(describe).collect()
}

fn describe(native: &Native) -> model::Tool {
    let Contract { description, result, writes, uses_network, .. } = native.contract;
    let hints = ToolAnnotations::new().read_only(!writes).destructive(false).open_world(uses_network);
    model::Tool::new(native.tool_name(), format!("{description} {result}"), native.schema())
        .with_annotations(hints)
}

pub fn named(tool: &str) -> Option<&'static Native> {
    ALL.iter().find(|native| native.tool_name() == tool)
}

pub fn call(server: &Server, native: &Native, arguments: &Value) -> Result<CallToolResult> {
    server.offer.run(native.contract.id, &arguments.to_string()).map(|run| reported(&run))
}
