//! `soul config`: the user's settings, and where Soul keeps things.

use std::path::{Path, PathBuf};

use serde_json::json;
use soul::{At, Result, Signer};

use super::Context;

/// Show or change your settings
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul config\n  soul config key ~/.ssh/id_ed25519")]
pub struct Config {
    /// The setting to change
    #[arg(value_name = "KEY", requires = "value")]
    setting: Option<Setting>,
    /// Its new value
    value: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Setting {
    Key,
    Registry,
}

impl Config {
    pub fn run(self, cx: &Context) -> Result<()> {
        let home = &cx.home;
        if let Some((setting, value)) = self.setting.zip(self.value) {
            let path = if value.starts_with("~") { value } else { std::path::absolute(&value).at(&value)? };
            home.update_settings(|settings| {
                match setting {
                    Setting::Key => settings.key = Some(Signer::open(&home.expand(&path)).map(|_| path)?),
                    Setting::Registry => settings.registry = Some(path),
                }
                Ok(())
            })?;
        }
        let text = |path: &Path| Some(path.display().to_string());
        let fields = [
            ("key", home.settings()?.key.and_then(|key| text(&home.expand(&key)))),
            ("registry", text(&home.user_registry()?)),
            ("settings", text(&home.settings_path())),
            ("state", text(&home.state)),
            ("cache", text(&home.cache)),
        ];
        let data: serde_json::Value = fields.iter().map(|(name, value)| (*name, json!(value))).collect();
        cx.output(&data, |page| {
            fields.iter().for_each(|(name, value)| page.field(name, value.as_deref().unwrap_or("none")));
        })
    }
}
