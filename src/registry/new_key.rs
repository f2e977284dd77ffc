//! Making a person's approval key: the key, its place in their settings, and a registry's first policy.

use std::path::PathBuf;

use super::{Event, Founder, Registry};
use crate::{Home, Protection, Result, Signer, skill::Name};

/// An approval key to be made.
#[derive(Clone, Debug)]
pub struct NewKey {
    /// Where to put it. By default that is [`NewKey::usual_path`].
    pub path: Option<PathBuf>,
    /// Where its passphrase comes from.
    pub protection: Protection,
    /// The person's name in the policy, if this is the registry's first key.
    pub name: Option<Name>,
}

impl NewKey {
    /// Beside the user's settings.
    pub fn usual_path(home: &Home) -> PathBuf {
        home.config.join("approval-key")
    }

    /// Makes the key, and signs with it from now on. It founds the policy of `registry`, if that has none.
    pub fn make(self, home: &Home, registry: Option<&Registry>) -> Result<(Signer, Vec<Event>)> {
        // Settings that cannot be read should show before there is a key.
        home.settings()?;
        let signer = Signer::generate(&self.path.unwrap_or(Self::usual_path(home)), &self.protection)?;
        let before = home.update_settings(|settings| Ok(settings.key.replace(signer.path().into())))?;
        if let Some(before) = before.filter(|before| before != signer.path()) {
            tracing::warn!("your settings named the key {}, and now name the new one", before.display());
        }
        let founder = Founder { key: signer.key().clone(), name: self.name };
        Ok((signer, registry.map_or(Ok(Vec::new()), |it| it.found_policy_if_none(&founder))?))
    }
}
