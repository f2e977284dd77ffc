//! `soul config`: the user's settings, and where Soul keeps things.

use std::path::{Path, PathBuf};

use serde_json::json;
use soul::{At, Code, Error, Result, Signer};

use super::Context;

/// Show or change your settings
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  soul config\n  soul config key ~/.ssh/id_ed25519\n  soul config share_outcomes true"
)]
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
    #[value(name = "share_outcomes")]
    ShareOutcomes,
}

impl Config {
    pub fn run(self, cx: &Context) -> Result<()> {
        let home = &cx.home;
        if let Some((setting, value)) = self.setting.zip(self.value) {
            let path = if value.starts_with("~") {
                value.clone()
            } else {
                std::path::absolute(&value).at(&value)?
            };
            home.update_settings(|settings| {
                match setting {
                    Setting::Key => settings.key = Some(Signer::open(&home.expand(&path)).map(|_| path)?),
                    Setting::Registry => settings.registry = Some(path),
                    Setting::ShareOutcomes => {
                        let wrong = |_| Error::new(Code::Usage, "`share_outcomes` is `true` or `false`");
                        settings.share_outcomes = value.to_string_lossy().parse().map_err(wrong)?;
                    }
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
        let mut data: serde_json::Value = fields.iter().map(|(name, value)| (*name, json!(value))).collect();
        let shares = home.settings()?.share_outcomes;
        data["share_outcomes"] = shares.into();
        cx.output(&data, |page| {
            fields.iter().for_each(|(name, value)| page.field(name, value.as_deref().unwrap_or("none")));
            page.field("outcomes", if shares { "shared with the team" } else { "kept on this machine" });
        })
    }
}
