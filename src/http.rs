//! The one place that sets up an HTTP client, and the rules on where a key may go.

use std::{env, sync::Arc, time::Duration};

use ureq::{
    Agent, Body,
    config::ConfigBuilder,
    http::Response,
    tls::{RootCerts, TlsConfig},
    typestate::AgentScope,
};
use url::{Host, Url};

use crate::{Code, Error, Result, skill};

const CONNECT_TIME: Duration = Duration::from_secs(15);
/// A shorter key is a placeholder, such as `ollama`, and hiding it would garble ordinary words.
const SHORTEST_KEY: usize = 8;

/// What every client starts from. It follows no redirect, uses no proxy, and takes any status as an answer.
pub fn config(roots: RootCerts) -> ConfigBuilder<AgentScope> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots).build();
    Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("soul/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(CONNECT_TIME))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
}

/// An address that the user chose, and the key that goes there and nowhere else.
pub struct Service {
    url: Url,
    key: Option<String>,
    agent: Agent,
}

impl Service {
    /// Reads an address. No error quotes it, since what is wrong with it may be a credential.
    pub fn address(text: &str) -> Result<Url> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let why = match url {
            None => "is not an http:// or https:// address",
            Some(url) if !url.username().is_empty() || url.password().is_some() => "holds a login",
            Some(url) if url.query().or(url.fragment()).is_some() => "has a `?` or a `#` part",
            Some(url) => return Ok(url),
        };
        Err(Error::new(Code::Usage, format!("the URL {why}")))
    }

    /// Refuses an address on the way to which strangers could read a key.
    pub fn ensure_safe_for_key(url: &Url) -> Result<()> {
        if url.scheme() == "https" || is_local(url) {
            return Ok(());
        }
        let host = url.host_str().unwrap_or_default();
        Err(Error::new(Code::Usage, format!("the key would go to {host} unencrypted")))
    }

    /// Whether `name` can name a variable, and is not a key that was pasted in its place.
    pub fn is_key_variable(name: &str) -> bool {
        let is_allowed = |byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_');
        !name.is_empty() && name.bytes().all(is_allowed) && skill::find_secrets(name.as_bytes()).is_empty()
    }

    /// The key for `service`, from the environment.
    pub fn read_key(variable: &str, service: &str) -> Result<String> {
        let key = env::var(variable).unwrap_or_default().trim().to_owned();
        if !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(key);
        }
        Err(Error::new(Code::Usage, format!("the variable {variable} does not hold a key for {service}"))
            .hint(format!("set {variable} to the key alone, where Soul is started")))
    }

    /// `allow_plain_http` is the user's word that the key may travel unencrypted.
    pub fn new(url: Url, key: Option<String>, allow_plain_http: bool) -> Result<Self> {
        if key.is_some() && !allow_plain_http {
            Self::ensure_safe_for_key(&url)?;
        }
        // A proxy would read a plain request, and cannot reach this machine's own network.
        let proxy = ureq::Proxy::try_from_env().filter(|_| url.scheme() == "https" && !is_local(&url));
        Ok(Self { agent: config(RootCerts::WebPki).proxy(proxy).build().into(), url, key })
    }

    /// Posts JSON to `path`, below the address. `time` also covers reading the answer.
    pub fn post(&self, path: &str, json: &str, time: Duration) -> Result<Response<Body>, ureq::Error> {
        let mut request = self.agent.post(self.below(path)).config().timeout_global(Some(time)).build();
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        request.content_type("application/json").send(json)
    }

    /// Gets JSON from `path`, below the address, with the key in `key_header`. `query` is escaped here.
    #[cfg(feature = "capabilities")]
    pub fn get(
        &self,
        path: &str,
        query: &[(&str, &str)],
        key_header: &str,
        time: Duration,
    ) -> Result<Response<Body>, ureq::Error> {
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let request = self.agent.get(format!("{}?{query}", self.below(path)));
        let mut request = request.config().timeout_global(Some(time)).build();
        if let Some(key) = &self.key {
            request = request.header(key_header, key);
        }
        request.header("accept", "application/json").call()
    }

    fn below(&self, path: &str) -> String {
        format!("{}/{path}", self.url.as_str().trim_end_matches('/'))
    }

    /// The address.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// What the service said, less the key, which some quote back.
    pub fn without_key(&self, text: &str) -> String {
        match self.key.as_deref().filter(|key| key.len() >= SHORTEST_KEY) {
            Some(key) => text.replace(key, "[key]"),
            None => text.into(),
        }
    }
}

/// Whether the address itself says that it is this machine or a private network. A name could lead anywhere.
fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_private(),
        Some(Host::Ipv6(ip)) => ip.is_loopback() || ip.is_unique_local(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_travels_unencrypted_only_to_a_local_address() {
        let is_safe = |url| Service::ensure_safe_for_key(&Service::address(url).unwrap()).is_ok();
        for url in
            ["https://a.example", "http://LOCALHOST:1", "http://[::1]", "http://10.0.0.2", "http://[fd00::1]"]
        {
            assert!(is_safe(url), "{url}");
        }
        for url in
            ["http://a.example", "http://localhost.example", "http://10.0.0.2.example", "http://192.0.2.1"]
        {
            assert!(!is_safe(url), "{url}");
        }
    }
}
