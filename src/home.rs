//! What Soul keeps for one user, outside any repository: folders and settings.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    At, Code, Error, Result, skill,
    yaml::{read_yaml, write_yaml},
};

/// One user's folders.
#[derive(Clone, Debug)]
pub struct Home {
    /// Settings and keys.
    pub config: PathBuf,
    /// Trust, pins, outcomes and the quarantine. These cannot be rebuilt.
    pub state: PathBuf,
    /// Anything here may be deleted at any time.
    pub cache: PathBuf,
    /// The default user-tier registry, and the clones of subscriptions.
    pub data: PathBuf,
    /// The program that runs scripts in a sandbox. By default it is `soul`, found on the path.
    pub worker: PathBuf,
}

/// `settings.yaml`: the only place that can name a path or a program for Soul to use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The approval key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<PathBuf>,
    /// The user-tier registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<PathBuf>,
    /// The built-in and plugin skills that are disabled, with the reasons.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub disabled: BTreeMap<String, String>,
    /// What each capability may reach, by its id. One that is not here is unavailable.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub grants: BTreeMap<String, serde_yaml::Value>,
    /// The agents' folders that Soul keeps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Target>,
    /// The registries of the `plugin` tier. An earlier one shadows a later one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subscriptions: Vec<Subscription>,
    /// Whether a pull exchanges outcome counts with the team.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub share_outcomes: bool,
    /// Whether the watcher drafts playbooks from the steps that the hook recorded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub distill: bool,
    /// The model that builds and words drafts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelSettings>,
    /// Keys that this release does not know, kept as they are.
    #[serde(flatten)]
    other: BTreeMap<String, serde_yaml::Value>,
}

/// An OpenAI-compatible endpoint. Its key is never stored, only the name of the variable that holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// Where the API starts, such as `http://localhost:11434/v1`.
    pub url: String,
    /// The model to ask for.
    pub name: String,
    /// The environment variable that holds the key, if the endpoint needs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_env: Option<String>,
    /// How long one reply may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// How long one reply may be. Without it, the endpoint decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<std::num::NonZeroU32>,
    /// Whether the key may go over plain HTTP to an address that is neither loopback nor private.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_plain_http: bool,
}

/// Another registry, whose skills are served and never changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    /// Where it is, without credentials.
    pub url: String,
    /// The id that it must have.
    pub registry: skill::Digest,
    /// The branch that is followed.
    pub branch: String,
}

/// An agent's skill folder, which Soul keeps equal to the live set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// The folder, with every link resolved. No two targets share one.
    pub path: PathBuf,
    /// The registry that fills it, and takes what is written there.
    pub registry: PathBuf,
    /// The agents that read it.
    #[serde(default)]
    pub agents: BTreeSet<String>,
    /// The skills that it gets, or all if empty. Naming a built-in skill asks for it.
    #[serde(default)]
    pub skills: BTreeSet<skill::Name>,
    /// Whether it gets all the built-in skills too.
    #[serde(default)]
    pub built_ins: bool,
    /// Top-level names that Soul leaves alone.
    #[serde(default)]
    pub ignore: BTreeSet<String>,
    /// The toolsets that its agents have.
    #[serde(default)]
    pub toolsets: BTreeSet<String>,
}

impl Home {
    /// Keeps everything under one folder.
    pub fn at(folder: impl AsRef<Path>) -> Self {
        let folder = std::path::absolute(&folder).unwrap_or_else(|_| folder.as_ref().into());
        Self {
            state: folder.join("state"),
            cache: folder.join("cache"),
            data: folder.clone(),
            config: folder,
            worker: "soul".into(),
        }
    }

    /// `SOUL_HOME` when it is set, else the XDG folders.
    pub fn from_env() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(folder) = variable("SOUL_HOME") {
            return Ok(Self::at(folder));
        }
        let home = env::home_dir()
            .ok_or_else(|| Error::new(Code::Usage, "there is no home folder").hint("set SOUL_HOME"))?;
        let xdg = |name, default| {
            variable(name).filter(|it| it.is_absolute()).unwrap_or(home.join(default)).join("soul")
        };
        Ok(Self {
            config: xdg("XDG_CONFIG_HOME", ".config"),
            state: xdg("XDG_STATE_HOME", ".local/state"),
            cache: xdg("XDG_CACHE_HOME", ".cache"),
            data: xdg("XDG_DATA_HOME", ".local/share"),
            worker: "soul".into(),
        })
    }

    /// Where the settings are.
    pub fn settings_path(&self) -> PathBuf {
        self.config.join("settings.yaml")
    }

    /// The user's settings, or the defaults.
    pub fn settings(&self) -> Result<Settings> {
        Ok(read_yaml(&self.settings_path())?.unwrap_or_default())
    }

    /// Changes the settings, one process at a time.
    pub fn update_settings<T>(&self, change: impl FnOnce(&mut Settings) -> Result<T>) -> Result<T> {
        let _turn = lock_folder(&self.config)?;
        let mut settings = self.settings()?;
        let outcome = change(&mut settings)?;
        // Settings are often a link into a dotfiles repository.
        let path = fs::canonicalize(self.settings_path()).unwrap_or_else(|_| self.settings_path());
        write_yaml(&path, &settings).map(|()| outcome)
    }

    /// Where the user-tier registry is, or would be.
    pub fn user_registry(&self) -> Result<PathBuf> {
        Ok(self.settings()?.registry.map_or_else(|| self.data.join("registry"), |path| self.expand(&path)))
    }

    /// A path from the settings: `~` is the home folder, and a relative path starts beside the file.
    pub fn expand(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.config.join(path),
        }
    }
}

/// Makes `folder`, and waits for this process's turn in it. The turn lasts as long as the file.
pub(crate) fn lock_folder(folder: &Path) -> Result<fs::File> {
    let lock = fs::create_dir_all(folder).and_then(|()| fs::File::open(folder));
    lock.and_then(|lock| lock.lock().map(|()| lock)).at(folder)
}

/// A folder name for what Soul keeps about `path`.
pub(crate) fn folder_name_for(path: &Path) -> String {
    skill::Digest::of(path.as_os_str().as_encoded_bytes()).to_string()[..32].into()
}
