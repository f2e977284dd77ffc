//! Reading sources, over connections that can go only to addresses that were checked.

use std::{
    net::{IpAddr, SocketAddr},
    sync::mpsc,
    thread,
    time::Instant,
};

use jiff::Timestamp;
use ureq::{
    Agent, Body,
    config::Config,
    http::{Response, Uri},
    tls::RootCerts,
    unversioned::{
        resolver::{ResolvedSocketAddrs, Resolver},
        transport::{Connector, NextTimeout, RustlsConnector, TcpConnector},
    },
};
use url::{Host, Url};

use super::{BODY_BYTES, FEW_REDIRECTS, REDIRECTS, SIZE, Stop, TEXT_ONLY, TIME, address, html};
use crate::{capability::network, http, skill::Digest};

/// What lies below the guard. Tests put their own here; the guard itself cannot be replaced.
pub trait Network: Clone + Send + 'static {
    fn resolve(&self, name: &str) -> Result<Vec<IpAddr>, String>;
    fn connector(&self) -> impl Connector;
    fn roots(&self) -> RootCerts;
}

#[derive(Clone)]
pub struct Internet;

impl Network for Internet {
    fn resolve(&self, name: &str) -> Result<Vec<IpAddr>, String> {
        network::resolve(name)
    }

    /// It knows nothing of proxies, which would resolve the name again.
    fn connector(&self) -> impl Connector {
        TcpConnector::default()
    }

    fn roots(&self) -> RootCerts {
        RootCerts::WebPki
    }
}

/// A source that was read.
pub struct Page {
    /// Where the redirects ended.
    pub url: Url,
    pub retrieved_at: Timestamp,
    /// Of the whole body, decompressed and in UTF-8.
    pub digest: Digest,
    pub text: String,
}

/// Reads all at once, and returns by `deadline` whatever any of them does.
pub fn all(urls: &[String], network: impl Network, deadline: Instant) -> Vec<Result<Page, Stop>> {
    let start = |url: &String| {
        let ((answer, answered), url, network) = (mpsc::channel(), url.clone(), network.clone());
        thread::spawn(move || answer.send(one(&url, &network, deadline)).ok());
        answered
    };
    let finish = |answered: mpsc::Receiver<_>| match answered
        .recv_timeout(deadline.saturating_duration_since(Instant::now()))
    {
        Ok(page) => page,
        Err(mpsc::RecvTimeoutError::Timeout) => Err(too_late()),
        Err(mpsc::RecvTimeoutError::Disconnected) => Err(Stop::failed("it could not be read as text")),
    };
    let started: Vec<_> = urls.iter().map(start).collect();
    started.into_iter().map(finish).collect()
}

fn one(url: &str, network: &impl Network, deadline: Instant) -> Result<Page, Stop> {
    let mut url = address::checked_url(url, None)?;
    for _ in 0..=REDIRECTS {
        let response = get(&url, network, deadline)?;
        match (response.status().as_u16(), response.headers().get("location")) {
            (200..=299, _) => return read(url, response.into_body()),
            (301..=303 | 307 | 308, Some(next)) => {
                url = address::checked_url(&String::from_utf8_lossy(next.as_bytes()), Some(&url))?;
            }
            (status, _) => return Err(Stop::failed(format_args!("the site answered with status {status}"))),
        }
    }
    Err(FEW_REDIRECTS.refuse("it redirects again"))
}

fn get(url: &Url, network: &impl Network, deadline: Instant) -> Result<Response<Body>, Stop> {
    let addresses = match url.host().expect("an https URL has a host") {
        Host::Domain(name) => network.resolve(name).map_err(Stop::failed)?,
        Host::Ipv4(address) => vec![address.into()],
        Host::Ipv6(address) => vec![address.into()],
    };
    address::ensure_public(&addresses)?;
    let pinned = Pinned { addresses, port: url.port().unwrap_or(443) };
    let time = deadline.checked_duration_since(Instant::now()).ok_or_else(too_late)?;
    let config = http::config(network.roots()).timeout_global(Some(time)).build();
    let agent = Agent::with_parts(config, network.connector().chain(RustlsConnector::default()), pinned);
    agent.get(url.as_str()).header("accept", "text/html, text/*;q=0.9, */*;q=0.1").call().map_err(stop)
}

/// Answers with the checked addresses, so that a name cannot change its mind before the connection.
#[derive(Debug)]
struct Pinned {
    addresses: Vec<IpAddr>,
    port: u16,
}

impl Resolver for Pinned {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        /// As many as ureq has room for.
        const MOST: usize = 16;
        let mut resolved = self.empty();
        self.addresses.iter().take(MOST).for_each(|it| resolved.push(SocketAddr::new(*it, self.port)));
        Ok(resolved)
    }
}

fn read(url: Url, body: Body) -> Result<Page, Stop> {
    let kind = body.mime_type().unwrap_or_default().to_ascii_lowercase();
    let is_html = match kind.split_once('/') {
        Some(("text", "html") | ("application", "xhtml+xml")) => true,
        Some(("text", _)) => false,
        Some(("application", it)) if matches!(it.rsplit('+').next(), Some("json" | "xml")) => false,
        _ => return Err(TEXT_ONLY.refuse("the site does not say that it is text")),
    };
    let bytes = bounded(body).map_err(stop)?;
    let (retrieved_at, (text, ..)) = (Timestamp::now(), encoding_rs::UTF_8.decode(&bytes));
    let text = if is_html { html::readable(&text).map_err(Stop::failed)? } else { text.into() };
    Ok(Page { url, retrieved_at, digest: Digest::of(&bytes), text })
}

/// ureq decompresses it and converts the charset that its header names, and counts what comes out.
pub fn bounded(body: Body) -> Result<Vec<u8>, ureq::Error> {
    body.into_with_config().limit(BODY_BYTES).read_to_vec()
}

fn stop(error: ureq::Error) -> Stop {
    match error {
        ureq::Error::BodyExceedsLimit(_) => SIZE.refuse("it is too large"),
        ureq::Error::Timeout(ureq::Timeout::Global) => too_late(),
        error => Stop::failed(error),
    }
}

pub fn too_late() -> Stop {
    TIME.refuse("it was not read in time")
}
