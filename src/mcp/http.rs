//! The HTTP transport, and who may use it.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
};

use axum::{
    Router,
    extract::Request,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
    routing::any,
    serve::ListenerExt,
};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Connection, REQUEST_BYTES, Server};
use crate::{At, Code, Error, Result};

const PATH: &str = "/mcp";

/// A bound address that is safe to serve on: it is loopback, or it has a token.
pub struct Endpoint {
    listener: TcpListener,
    address: SocketAddr,
    token: Option<Token>,
}

impl Endpoint {
    /// Listens on `address`. With a `token`, every request must bear it.
    pub fn bind(address: SocketAddr, token: Option<&str>) -> Result<Self> {
        let token = token.map(str::trim).filter(|token| !token.is_empty()).map(Token::of);
        if token.is_none() && !address.ip().is_loopback() {
            return Err(Error::new(Code::Usage, format!("{address} is not loopback, so it needs a token"))
                .hint("set SOUL_MCP_TOKEN to a long random secret"));
        }
        let listener = TcpListener::bind(address)
            .at(address.to_string())
            .map_err(|error| error.hint("`soul mcp --http 0` picks a free port"))?;
        let address = listener.local_addr().at(address.to_string())?;
        Ok(Self { listener, address, token })
    }

    /// What to give a client.
    pub fn url(&self) -> String {
        format!("http://{}{PATH}", self.address)
    }

    pub(super) async fn serve(self, server: Arc<Server>) -> Result<()> {
        let (url, config, token) = (self.url(), self.config(), self.token);
        let connect = move || Ok(Connection::new(server.clone()));
        let service = StreamableHttpService::new(connect, Arc::new(LocalSessionManager::default()), config);
        let handle = move |request: Request| async move {
            if token.is_some_and(|token| !token.is_borne_by(request.headers())) {
                let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
                return (StatusCode::UNAUTHORIZED, challenge, "the bearer token is missing or wrong\n")
                    .into_response();
            }
            service.handle(request).await.into_response()
        };
        self.listener.set_nonblocking(true).at(&url)?;
        // An answer is several small writes, which must not wait for each other's acknowledgement.
        let listener = tokio::net::TcpListener::from_std(self.listener)
            .at(&url)?
            .tap_io(|stream| stream.set_nodelay(true).unwrap_or_default());
        axum::serve(listener, Router::new().route(PATH, any(handle))).await.at(&url)
    }

    /// Keeps web pages out: by Origin, and by Host if one has pointed its own name at this machine.
    fn config(&self) -> StreamableHttpServerConfig {
        let config = StreamableHttpServerConfig::default()
            .with_max_request_body_bytes(REQUEST_BYTES)
            .enforce_origin_validation();
        if !self.address.ip().is_loopback() {
            // Its public names are unknown here. The token does the job, since no page has it.
            return config.disable_allowed_hosts();
        }
        let own = [self.address.to_string(), format!("localhost:{}", self.address.port())];
        // Any port will do for Host, since a tunnel changes it.
        config
            .with_allowed_hosts([self.address.ip().to_string(), "localhost".into()])
            .with_allowed_origins(own.map(|authority| format!("http://{authority}")))
    }
}

/// A secret's hash, so that comparing takes the same time whatever was sent.
#[derive(Clone, Copy)]
struct Token([u8; 32]);

impl Token {
    fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }

    fn is_borne_by(&self, headers: &HeaderMap) -> bool {
        let credentials = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        credentials.is_some_and(|(scheme, secret)| {
            scheme.eq_ignore_ascii_case("bearer") && self.0.ct_eq(&Self::of(secret.trim()).0).into()
        })
    }
}
