//! Which settings a model may have.

use url::Url;

use crate::{Code, Error, ModelSettings, Result, http::Service, skill};

pub const HOW_TO_SET: &str =
    "`soul config model NAME --url URL` sets one; Ollama's URL is http://localhost:11434/v1";
const DEFAULT_SECONDS: u64 = 600;
const MOST_SECONDS: u64 = 24 * 60 * 60;
const NAME_BYTES: usize = 200;

impl ModelSettings {
    /// Refuses settings that cannot work, or would expose a key. It neither reads the key nor connects.
    pub fn check(&self) -> Result<()> {
        self.checked_url().map(drop)
    }

    /// How long one reply may take.
    pub(super) fn seconds(&self) -> u64 {
        self.timeout_seconds.unwrap_or(DEFAULT_SECONDS)
    }

    pub(super) fn checked_url(&self) -> Result<Url> {
        let wrong = |why: &str| Err(Error::new(Code::Usage, why).hint(HOW_TO_SET));
        let has_secret = |text: &str| !skill::find_secrets(text.as_bytes()).is_empty();
        let url = Service::address(&self.url).map_err(|error| error.hint(HOW_TO_SET))?;
        if self.name.trim().is_empty() || self.name.len() > NAME_BYTES {
            return wrong(&format!("a model's name has 1 to {NAME_BYTES} bytes"));
        }
        if has_secret(&self.name) || has_secret(&self.url) {
            return wrong("the model's name or URL holds a secret");
        }
        if !self.key_env.as_deref().is_none_or(Service::is_key_variable) {
            return wrong("`key_env` is the name of a variable, in capitals, and never the key itself");
        }
        if self.timeout_seconds.is_some_and(|seconds| !(1..=MOST_SECONDS).contains(&seconds)) {
            return wrong(&format!("a model's time-out is 1 to {MOST_SECONDS} seconds"));
        }
        if self.key_env.is_some() && !self.allow_plain_http {
            let hint = "use https, or add --allow-plain-http to `soul config model` if you trust the network";
            Service::ensure_safe_for_key(&url).map_err(|error| error.hint(hint))?;
        }
        Ok(url)
    }
}
