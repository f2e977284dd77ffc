//! `soul mcp`: the MCP server.

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
};

use serde_json::json;
use soul::{
    Result,
    mcp::{Endpoint, Server},
};

use super::{Context, toolsets::Toolsets};

/// Serve approved skills to an MCP client, on stdio or HTTP
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul mcp --toolset browser\n  soul mcp --http")]
pub struct Mcp {
    /// Serve HTTP at PORT or IP:PORT; off loopback, SOUL_MCP_TOKEN must be set [default: 127.0.0.1:7685]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "7685", value_parser = address)]
    http: Option<SocketAddr>,
    #[command(flatten)]
    toolsets: Toolsets,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "it must be a port, or an IP address and a port"),
    }
}

impl Mcp {
    pub fn run(self, cx: &Context) -> Result<()> {
        let server = Server::new(cx.shelf()?, self.toolsets.to_set());
        let Some(address) = self.http else { return server.serve_stdio() };
        let token = env::var_os("SOUL_MCP_TOKEN").map(|token| token.to_string_lossy().into_owned());
        let endpoint = Endpoint::bind(address, token.as_deref())?;
        let url = endpoint.url();
        cx.output(&json!({ "event": "ready", "url": url }), |page| page.say(&url))?;
        server.serve_http(endpoint)
    }
}
