//! `soul config`: the user's settings, and where Soul keeps things.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use soul::{At, Code, Error, Home, ModelSettings, Result, Settings, Signer};

use super::Context;

const EXAMPLES: &str = "Examples:
  soul config
  soul config key ~/.ssh/id_ed25519
  soul config share_outcomes true
  soul config model qwen3:8b --url http://localhost:11434/v1
  soul config model none";

/// Show or change your settings
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Config {
    /// The setting to change
    #[arg(value_name = "KEY", requires = "value")]
    setting: Option<Setting>,
    /// Its new value
    value: Option<PathBuf>,
    #[command(flatten)]
    endpoint: Endpoint,
}

#[derive(clap::Args)]
struct Endpoint {
    /// Where the model's OpenAI-compatible API starts
    #[arg(long)]
    url: Option<String>,
    /// The environment variable that holds the model's key
    #[arg(long, value_name = "VARIABLE", requires = "url")]
    key_env: Option<String>,
    /// How long the model may take [default: 600]
    #[arg(long, value_name = "SECONDS", requires = "url")]
    timeout: Option<u64>,
    /// How long the model's reply may be
    #[arg(long, value_name = "TOKENS", requires = "url")]
    max_tokens: Option<NonZeroU32>,
    /// Let the model's key go unencrypted beyond a private network
    #[arg(long, requires = "url")]
    allow_plain_http: bool,
}

impl Endpoint {
    fn serving(self, name: String) -> Result<Option<ModelSettings>> {
        let Self { url, key_env, timeout: timeout_seconds, max_tokens, allow_plain_http } = self;
        let url = match url {
            Some(url) => url,
            None if name == "none" => return Ok(None),
            None => {
                return Err(Error::new(Code::Usage, "a model needs a URL")
                    .hint("add --url; Ollama's is http://localhost:11434/v1"));
            }
        };
        let model = ModelSettings { url, name, key_env, timeout_seconds, max_tokens, allow_plain_http };
        model.check().map(|()| Some(model))
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Setting {
    Key,
    Registry,
    #[value(name = "share_outcomes")]
    ShareOutcomes,
    Model,
    Distill,
}

impl Config {
    pub fn run(self, cx: &Context) -> Result<()> {
        if self.endpoint.url.is_some() && !matches!(self.setting, Some(Setting::Model)) {
            return Err(
                Error::new(Code::Usage, "--url is for a model").hint("`soul config model NAME --url URL`")
            );
        }
        if let Some((setting, value)) = self.setting.zip(self.value) {
            change(&cx.home, setting, &value, self.endpoint)?;
        }
        show(cx)
    }
}

fn change(home: &Home, setting: Setting, value: &Path, endpoint: Endpoint) -> Result<()> {
    let path = if value.starts_with("~") { value.into() } else { std::path::absolute(value).at(value)? };
    home.update_settings(|settings| {
        match setting {
            Setting::Key => settings.key = Some(Signer::open(&home.expand(&path)).map(|_| path)?),
            Setting::Registry => settings.registry = Some(path),
            Setting::Model => settings.model = endpoint.serving(value.to_string_lossy().into())?,
            Setting::ShareOutcomes => settings.share_outcomes = switch("share_outcomes", value)?,
            Setting::Distill => settings.distill = switch("distill", value)?,
        }
        Ok(())
    })
}

fn show(cx: &Context) -> Result<()> {
    let home = &cx.home;
    let Settings { key, share_outcomes, model, distill, .. } = home.settings()?;
    let text = |path: &Path| Some(path.display().to_string());
    let paths = [
        ("key", key.and_then(|key| text(&home.expand(&key)))),
        ("registry", text(&home.user_registry()?)),
        ("settings", text(&home.settings_path())),
        ("state", text(&home.state)),
        ("cache", text(&home.cache)),
    ];
    let others =
        [("share_outcomes", json!(share_outcomes)), ("model", json!(model)), ("distill", json!(distill))];
    let data: Value = paths.iter().map(|(name, path)| (*name, json!(path))).chain(others).collect();
    cx.output(&data, |page| {
        paths.iter().for_each(|(name, path)| page.field(name, path.as_deref().unwrap_or("none")));
        page.field("model", model.map_or("none".into(), |it| format!("{} at {}", it.name, it.url)));
        page.field("outcomes", if share_outcomes { "shared with the team" } else { "kept on this machine" });
        page.field("distill", if distill { "hourly, by the watcher" } else { "only when asked" });
    })
}

fn switch(name: &str, value: &Path) -> Result<bool> {
    value
        .to_string_lossy()
        .parse()
        .map_err(|_| Error::new(Code::Usage, format!("`{name}` is `true` or `false`")))
}
