//! The user's own search service: its grant, and asking it for URLs.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ureq::{Body, http::Response};
use url::Url;

use super::{SOURCES, Stop, fetch};
use crate::{Code, Error, Result, capability::Grant, http::Service, skill};

const BRAVE_URL: &str = "https://api.search.brave.com";
const BRAVE_VARIABLE: &str = "BRAVE_API_KEY";
/// The longest wait for a rate limit. Brave's smallest plan allows one query a second.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The grant.
#[derive(Serialize, Deserialize)]
#[serde(tag = "provider", rename_all = "lowercase", deny_unknown_fields)]
pub enum Provider {
    Searxng {
        url: String,
    },
    Brave {
        key_env: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        url: Option<String>,
    },
}

impl Grant for Provider {
    const USAGE: &str = "(searxng URL | brave [KEY_VARIABLE])";

    fn widened(earlier: Option<Self>, words: &[String]) -> Result<Self> {
        let (key_env, url) = match earlier {
            Some(Self::Brave { key_env, url }) => (key_env, url),
            _ => (BRAVE_VARIABLE.into(), None),
        };
        let provider = match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["searxng", url] => Self::Searxng { url: url.into() },
            ["brave"] => Self::Brave { key_env, url },
            ["brave", key_env] => Self::Brave { key_env: key_env.into(), url },
            _ => return Err(Error::new(Code::Usage, "name one search service")),
        };
        provider.checked_url()?;
        Ok(provider)
    }

    fn ensure_usable(&self, _: &crate::Home) -> Result<()> {
        self.engine().map(drop)
    }
}

impl Provider {
    fn checked_url(&self) -> Result<Url> {
        match self {
            Self::Searxng { url } => Service::address(url),
            Self::Brave { key_env, .. } if !Service::is_key_variable(key_env) => Err(Error::new(
                Code::Usage,
                "give the name of a variable, in capitals, and never the key itself",
            )),
            Self::Brave { url, .. } => Service::address(url.as_deref().unwrap_or(BRAVE_URL)),
        }
    }

    /// Reads the key from the environment, and connects to nothing.
    pub fn engine(&self) -> Result<Engine> {
        let url = self.checked_url()?;
        let (api, key) = match self {
            Self::Searxng { .. } => (&SEARXNG, None),
            Self::Brave { key_env, .. } => (&BRAVE, Some(Service::read_key(key_env, BRAVE.name)?)),
        };
        Ok(Engine { api, service: Service::new(url, key, false)? })
    }
}

/// How the services differ.
struct Api {
    name: &'static str,
    path: &'static str,
    options: [(&'static str, &'static str); 1],
    /// Where an answer has its results.
    results: &'static str,
    /// What every answer has, even one with no results.
    always: &'static str,
    /// The status that a wrong set-up gets, and the remedy.
    set_up: (u16, &'static str),
}

const SEARXNG: Api = Api {
    name: "SearXNG",
    path: "search",
    options: [("format", "json")],
    results: "/results",
    always: "results",
    set_up: (403, "add `json` to `search.formats` in its settings.yml"),
};

const BRAVE: Api = Api {
    name: "Brave",
    path: "res/v1/web/search",
    options: [("count", "10")],
    results: "/web/results",
    always: "type",
    set_up: (422, "check the key and the query"),
};

pub struct Engine {
    api: &'static Api,
    service: Service,
}

/// What one query gave.
pub struct Found {
    /// The best first.
    pub urls: Vec<String>,
    /// How many of SearXNG's engines did not answer it.
    pub unresponsive: usize,
}

impl Engine {
    pub fn is_key_in(&self, text: &str) -> bool {
        self.service.without_key(text) != text
    }

    pub fn search(&self, query: &str, deadline: Instant) -> Result<Found, Stop> {
        let mut response = self.ask(query, deadline)?;
        if let Some(wait) = rate_limit(&response).filter(|wait| *wait <= LONGEST_WAIT) {
            thread::sleep(wait);
            response = self.ask(query, deadline)?;
        }
        let status = response.status().as_u16();
        let body = fetch::bounded(response.into_body()).map_err(|cause| self.unreached(cause))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status != 200 || answer.get(self.api.always).is_none() {
            return Err(self.trouble(status, &answer));
        }
        let results = answer.pointer(self.api.results).and_then(Value::as_array).into_iter().flatten();
        let urls = results.filter_map(|it| it["url"].as_str()).map(|url| self.service.without_key(url));
        let unresponsive = answer["unresponsive_engines"].as_array().map_or(0, Vec::len);
        Ok(Found { urls: urls.take(SOURCES).collect(), unresponsive })
    }

    fn ask(&self, query: &str, deadline: Instant) -> Result<Response<Body>, Stop> {
        let time = deadline.checked_duration_since(Instant::now()).ok_or_else(fetch::too_late)?;
        let Api { path, options: [option], .. } = *self.api;
        let response = self.service.get(path, &[("q", query), option], "x-subscription-token", time);
        response.map_err(|cause| self.unreached(cause))
    }

    fn unreached(&self, cause: ureq::Error) -> Stop {
        if matches!(cause, ureq::Error::Timeout(ureq::Timeout::Global)) {
            return fetch::too_late();
        }
        let cause = self.service.without_key(&cause.to_string());
        Stop::failed(format_args!("{} at {} gave no answer: {cause}", self.api.name, self.service.url()))
    }

    fn trouble(&self, status: u16, answer: &Value) -> Stop {
        let remedy = match status {
            _ if status == self.api.set_up.0 => self.api.set_up.1,
            429 => "its rate limit or quota is used up, so try later",
            200 | 300..=399 | 404 => "that is no list of results, so check the URL in the grant",
            401 | 403 => "it denies access",
            _ => "try later",
        };
        let code = answer["error"]["code"].as_str().map(|code| self.service.without_key(code));
        let code = code.map(|code| format!(" ({:.60})", skill::visible_line(&code))).unwrap_or_default();
        Stop::failed(format_args!("{} answered with status {status}{code}: {remedy}", self.api.name))
    }
}

/// Brave lists the seconds until each of its limits starts anew, the shortest limit first.
fn rate_limit(response: &Response<Body>) -> Option<Duration> {
    let resets = response.headers().get("x-ratelimit-reset").filter(|_| response.status() == 429)?;
    resets.to_str().ok()?.split(',').next()?.trim().parse().ok().map(Duration::from_secs)
}
