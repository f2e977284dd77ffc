//! Other people's registries, followed read-only as the `plugin` tier.
//!
//! Each is a clone with nothing checked out. The catalog reads git objects alone, so no file of a
//! stranger's choosing is written to disk, and no filter has anything to run on.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{Pulled, Registry, checkout_folder, trusting};
use crate::{
    At, Code, Error, Home, Result, Subscription,
    error::if_present,
    git::{
        Repo,
        remote::{Address, Remote},
    },
    home::lock_folder,
    trust::RegistryId,
};

impl Subscription {
    /// Follows the registry `id` at `url`, below the earlier subscriptions. A failure leaves nothing behind.
    ///
    /// With no branch given, it is the remote's default.
    pub fn add(home: &Home, url: &str, id: RegistryId, branch: Option<&str>) -> Result<Self> {
        let address = Address::parse(url)?.anchored()?;
        let (url, _turn) = (address.to_string(), take_turn(home)?);
        if let Some(known) = home.settings()?.subscriptions.into_iter().find(|it| it.registry == id) {
            if known.url == url && branch.is_none_or(|branch| branch == known.branch) {
                return known.open_or_clone(home, &address).map(|_| known);
            }
            let message = format!("you follow that registry already, on `{}` at {}", known.branch, known.url);
            return Err(Error::new(Code::Exists, message).hint(format!("`soul unsubscribe {id}` ends that")));
        }
        let added = clone(home, &address, id, branch).and_then(|branch| {
            let subscription = Self { url, registry: id, branch };
            home.update_settings(|settings| {
                settings.subscriptions.push(subscription.clone());
                Ok(subscription)
            })
        });
        added.or_else(|error| erase(home, id).and(Err(error)))
    }

    /// Ends the subscription that has this URL or id, and forgets its clone and its pins.
    pub fn remove(home: &Home, which: &str) -> Result<Self> {
        let url = Address::parse(which)?.anchored()?.to_string();
        let _turn = take_turn(home)?;
        let removed = home.update_settings(|settings| {
            let known = &mut settings.subscriptions;
            match known.iter().position(|it| it.url == url || it.registry.to_string() == which) {
                Some(at) => Ok(known.remove(at)),
                None => Err(Error::new(Code::NotFound, "no subscription has that URL or id")
                    .hint("`soul subscribe` lists them")),
            }
        })?;
        erase(home, removed.registry).map(|()| removed)
    }

    /// Where its clone is.
    pub fn root(&self, home: &Home) -> PathBuf {
        root(home, self.registry)
    }

    /// Its clone, which settings that were copied from another machine lack until the first pull.
    pub fn open(&self, home: &Home) -> Result<Registry> {
        let root = self.root(home);
        if !fs::canonicalize(&root).is_ok_and(|root| trusting::is_recorded(&root, home)) {
            return Err(Error::new(Code::NoRegistry, format!("{} has not been fetched", self.url))
                .hint("`soul pull` fetches it"));
        }
        Registry::open(&root, home)
    }

    /// Pulls it, with the refusals of any pull. The result names the remote by its URL.
    pub fn pull(&self, home: &Home) -> Result<Pulled> {
        let pull = || {
            let _turn = take_turn(home)?;
            // It may have been ended meanwhile, and must not be cloned again.
            if !home.settings()?.subscriptions.contains(self) {
                return Ok(Pulled { branch: self.branch.clone(), ..Pulled::default() });
            }
            self.open_or_clone(home, &Address::parse(&self.url)?)?.pull()
        };
        pull().map(|pulled| Pulled { remote: self.url.clone(), ..pulled }).map_err(|error| {
            // A pull's own hints are about the user's registry.
            let hint = error.code.is_refusal().then(|| {
                format!(
                    "ask its owner; to accept it, run `soul unsubscribe {}` and subscribe again",
                    self.registry
                )
            });
            Error {
                message: format!("the subscription to {} stays as it was: {error}", self.url),
                hint,
                ..error
            }
        })
    }

    fn open_or_clone(&self, home: &Home, address: &Address) -> Result<Registry> {
        match self.open(home) {
            Err(error) if error.code == Code::NoRegistry => {
                clone(home, address, self.registry, Some(&self.branch))?;
                self.open(home)
            }
            opened => opened,
        }
    }
}

impl Registry {
    /// Whether this is the clone of a subscription.
    pub(super) fn is_subscribed(&self) -> bool {
        folder(&self.home).canonicalize().is_ok_and(|folder| self.root.parent() == Some(&folder))
    }

    /// The id that this machine trusts, and where the trusted branch is shared.
    pub(crate) fn shared_at(&self) -> Result<(RegistryId, Remote)> {
        let trusted = self.trust_record()?.and_then(|trust| Some((trust.registry?, trust.branch)));
        let (id, branch) = trusted.ok_or_else(|| trusting::untrusted(None))?;
        Ok((id, self.repo.remote(&branch)?))
    }
}

fn folder(home: &Home) -> PathBuf {
    home.data.join("subscriptions")
}

fn root(home: &Home, id: RegistryId) -> PathBuf {
    folder(home).join(id.to_string())
}

/// Waits until no other process is making, pulling or erasing a clone.
fn take_turn(home: &Home) -> Result<fs::File> {
    lock_folder(&folder(home))
}

/// Clones and trusts the registry `id`, and returns the branch.
fn clone(home: &Home, address: &Address, id: RegistryId, branch: Option<&str>) -> Result<String> {
    let (folder, root) = (folder(home), root(home, id));
    // The clone's configuration has the address in full, credentials and all.
    let private = fs::Permissions::from_mode(0o700);
    let staging = tempfile::Builder::new().permissions(private).tempdir_in(&folder).at(&folder)?;
    let (repo, branch) = Repo::clone_without_files(address, branch, staging.path())?;
    let tip = repo.tip(&format!("refs/heads/{branch}"))?;
    Registry::within(repo, staging.path().canonicalize().at(&folder)?, home)?.require_id(id, &branch, tip)?;

    remove_folder(&root)?;
    fs::rename(staging.path(), &root).at(&root)?;
    let root = root.canonicalize().at(&root)?;
    let repo = Repo::discover(&root)?.ok_or_else(|| Error::new(Code::Git, "the clone has gone"))?;
    Registry::within(repo, root, home)?.trust(id, Some(&branch))
}

fn erase(home: &Home, id: RegistryId) -> Result<()> {
    let root = folder(home).canonicalize().at(folder(home))?.join(id.to_string());
    let checkout = checkout_folder(&root);
    [home.state.join(&checkout), home.cache.join(&checkout), root].iter().try_for_each(|it| remove_folder(it))
}

fn remove_folder(path: &Path) -> Result<()> {
    if_present(fs::remove_dir_all(path)).map(drop).at(path)
}
