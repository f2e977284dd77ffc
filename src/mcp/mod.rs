//! The MCP server: the shelf as skills, resources, prompts and tools, over stdio or HTTP.
//!
//! Only `connection` and the transports are async. Everything that they call is plain blocking code
//! on a [`Server`]. It holds no key, so nothing here can approve.

mod connection;
mod http;
mod manifest;
mod offer;
mod page;
mod prompts;
mod resources;
mod tools;

use std::sync::Arc;

use rmcp::{ServiceExt, service::ServerInitializeError, transport::async_rw::AsyncRwTransport};

pub use self::http::Endpoint;
use self::{connection::Connection, offer::Offer};
use crate::{At, Code, Error, Registry, Result, Shelf, outcomes::Outcomes, search::Search, shelf::Toolsets};

/// The longest request, on either transport.
const REQUEST_BYTES: usize = 4 << 20;

/// Serves one shelf to agents that have the same toolsets.
pub struct Server {
    offer: Offer,
    outcomes: Outcomes,
    search: Search,
}

impl Server {
    /// Reads nothing yet, so that a client's first exchange is quick however many skills there are.
    pub fn new(shelf: Shelf, toolsets: Toolsets) -> Self {
        Self {
            outcomes: Outcomes::new(shelf.home()),
            search: Search::new(shelf.clone()),
            offer: Offer::new(shelf, toolsets),
        }
    }

    /// Serves one client on stdin and stdout, until it closes stdin.
    pub fn serve_stdio(self) -> Result<()> {
        self.run(async |server| {
            let (input, output) = rmcp::transport::stdio();
            let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(REQUEST_BYTES);
            match Connection::new(server).serve(transport).await {
                Ok(session) => session.waiting().await.map(drop).at("stdio"),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(Error::new(Code::Usage, format!("no MCP session began: {error}"))
                    .hint("`soul mcp` is for an MCP client to start")),
            }
        })
    }

    /// Serves any number of clients at `endpoint`, until the process ends.
    pub fn serve_http(self, endpoint: Endpoint) -> Result<()> {
        self.run(async |server| endpoint.serve(server).await)
    }

    fn run(self, serve: impl AsyncFnOnce(Arc<Self>) -> Result<()>) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().at("the runtime")?;
        let server = Arc::new(self);
        let outcome = runtime.block_on(async {
            connection::follow_changes(&server);
            serve(server).await
        });
        // Dropping it would wait for a read of stdin, which may never end.
        runtime.shutdown_background();
        outcome
    }

    /// The registry that takes this agent's drafts, if there is one.
    fn registry(&self) -> Result<Option<Registry>> {
        let shelf = self.offer.shelf();
        let nearest = shelf.catalogs().iter().find(|it| it.tier().is_editable());
        nearest.map(|catalog| Registry::open(catalog.root(), shelf.home())).transpose()
    }

    /// [`Server::registry`], where there is a draft or a proposal to take.
    fn registry_for(&self, what: &str) -> Result<Registry> {
        self.registry()?.ok_or_else(|| {
            Error::new(Code::NoRegistry, format!("there is no registry to take the {what}"))
                .hint("ask the user to run `soul up`, and to restart this server")
        })
    }
}

/// An error as an agent reads it.
fn worded(error: &Error) -> String {
    match &error.hint {
        Some(hint) => format!("{error}\nhint: {hint}"),
        None => error.to_string(),
    }
}
