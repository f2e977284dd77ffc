//! The settings under `retirement:` in `.soul/config.yaml`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_yaml::Value;

/// When a skill's record is enough to retire it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Retirement {
    /// The least evidence that a skill is judged on.
    pub min_runs: u64,
    /// How long a revision is left alone after it went live or was restored.
    pub grace_days: u64,
    /// How long a skill may go with no success and no load.
    pub fade_days: u64,
    /// How many live skills there is room for.
    pub cap: u64,
    /// Whether the watcher retires skills.
    pub auto: bool,
}

impl Default for Retirement {
    fn default() -> Self {
        Self { min_runs: 10, grace_days: 7, fade_days: 90, cap: 200, auto: false }
    }
}

/// An unknown key is an error, since a misspelt protection would otherwise silently not protect.
impl TryFrom<Value> for Retirement {
    type Error = String;

    fn try_from(section: Value) -> Result<Self, String> {
        const KEYS: &str = "`min_runs`, `grace_days`, `fade_days`, `cap` and `auto`";
        let given: Option<BTreeMap<String, Value>> = serde_yaml::from_value(section)
            .map_err(|_| format!("`retirement` must be a mapping, whose keys can be {KEYS}"))?;
        let mut settings = Self::default();
        for (key, value) in given.unwrap_or_default() {
            let at_least = |least: u64| {
                let number = value.as_u64().filter(|&number| number >= least);
                number.ok_or_else(|| format!("`retirement.{key}` must be a whole number, {least} or more"))
            };
            match key.as_str() {
                "min_runs" => settings.min_runs = at_least(1)?,
                "grace_days" => settings.grace_days = at_least(0)?,
                "fade_days" => settings.fade_days = at_least(1)?,
                "cap" => settings.cap = at_least(1)?,
                "auto" => settings.auto = value.as_bool().ok_or("`retirement.auto` must be true or false")?,
                _ => return Err(format!("`retirement.{key}` is not a setting; there are {KEYS}")),
            }
        }
        Ok(settings)
    }
}
