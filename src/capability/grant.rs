//! Grants: what the user's settings allow each capability. No repository has a say in them.

use std::{collections::BTreeSet, fs, path::PathBuf};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_yaml::Value;

use super::Native;
use crate::{At, Code, Error, Home, Result, Settings};

/// One capability's entry under `grants` in the settings.
pub(super) trait Grant: Serialize + DeserializeOwned {
    /// What follows the id in `soul grant`.
    const USAGE: &str;

    /// The grant that `words` ask for, on top of the `earlier` one.
    fn widened(earlier: Option<Self>, words: &[String]) -> Result<Self>;

    /// Fails if what it names is not on this machine now. It connects to nothing.
    fn ensure_usable(&self, _: &Home) -> Result<()> {
        Ok(())
    }
}

/// A kind of grant with its type erased.
pub(super) struct Erased {
    usage: &'static str,
    check: fn(&Value) -> Result<(), serde_yaml::Error>,
    ensure_usable: fn(&Value, &Home) -> Result<()>,
    widen: fn(Option<&Value>, &[String]) -> Result<Value>,
}

impl Erased {
    pub const fn of<G: Grant>() -> Self {
        Self {
            usage: G::USAGE,
            check: |stored| G::deserialize(stored).map(drop),
            ensure_usable: |stored, home| G::deserialize(stored).map_err(wrong)?.ensure_usable(home),
            widen: |stored, words| {
                let earlier = stored.map(G::deserialize).transpose().map_err(wrong)?;
                serde_yaml::to_value(G::widened(earlier, words)?).map_err(wrong)
            },
        }
    }
}

fn wrong(cause: serde_yaml::Error) -> Error {
    Error::new(Code::Format, format!("the grant in your settings: {cause}"))
}

impl Native {
    /// The command that grants it.
    pub fn grant_command(&self) -> String {
        format!("soul grant {} {}", self.contract.id, self.grant.usage)
    }

    /// Its grant, or else the setting that it needs.
    pub fn granted<'s>(&self, settings: &'s Settings) -> Result<&'s Value, String> {
        let setting = format!("`grants.{}` in your settings", self.contract.id);
        let stored = self.stored(settings);
        let stored =
            stored.ok_or_else(|| format!("needs {setting}, which `{}` adds", self.grant_command()))?;
        (self.grant.check)(stored)
            .map(|()| stored)
            .map_err(|cause| format!("needs {setting} mended: {cause}"))
    }

    /// Whether its grant could be used as things are. None if it has none.
    pub fn usable(&self, settings: &Settings, home: &Home) -> Option<Result<()>> {
        self.stored(settings).map(|stored| (self.grant.ensure_usable)(stored, home))
    }

    /// A key with nothing after it is one that has not been set.
    fn stored<'s>(&self, settings: &'s Settings) -> Option<&'s Value> {
        settings.grants.get(self.contract.id).filter(|stored| !stored.is_null())
    }

    /// Grants what `words` ask for, besides what was granted before.
    pub fn grant(&self, words: &[String], home: &Home) -> Result<()> {
        home.update_settings(|settings| {
            let grant =
                (self.grant.widen)(self.stored(settings), words).map_err(|error| match error.code {
                    Code::Format => {
                        error.hint(format!("`soul grant {} --revoke` clears it", self.contract.id))
                    }
                    _ if error.hint.is_some() => error,
                    _ => error.hint(format!("usage: {}", self.grant_command())),
                })?;
            settings.grants.insert(self.contract.id.into(), grant);
            Ok(())
        })
    }

    /// Takes back all that was granted.
    pub fn revoke(&self, home: &Home) -> Result<()> {
        home.update_settings(|settings| Ok(settings.grants.remove(self.contract.id))).map(drop)
    }
}

/// The grant of a capability that works in folders.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Folders {
    folders: BTreeSet<PathBuf>,
}

impl Folders {
    /// The folders, each as an absolute path.
    pub fn roots(&self, home: &Home) -> Vec<PathBuf> {
        self.folders.iter().map(|folder| home.expand(folder)).collect()
    }
}

impl Grant for Folders {
    const USAGE: &str = "DIR...";

    fn widened(earlier: Option<Self>, words: &[String]) -> Result<Self> {
        if words.is_empty() {
            return Err(Error::new(Code::Usage, "name the folder to grant"));
        }
        let mut grant = earlier.unwrap_or_default();
        for word in words {
            let folder = fs::canonicalize(word).at(word)?;
            if !folder.is_dir() {
                return Err(Error::new(Code::Usage, format!("{word} is not a folder")));
            }
            grant.folders.insert(folder);
        }
        Ok(grant)
    }

    fn ensure_usable(&self, home: &Home) -> Result<()> {
        self.roots(home).iter().try_for_each(|root| fs::read_dir(root).map(drop).at(root))
    }
}
