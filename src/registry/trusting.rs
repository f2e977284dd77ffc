//! Which registry and branch this user trusts in this checkout. It is kept outside the repository.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Registry, checkout_folder, nonce, pins::Pins, signed::Signed};
use crate::{
    At, Code, Error, Home, Result,
    error::if_present,
    git::Id,
    skill::Name,
    trust::{Change, RegistryId},
    yaml::{read_yaml, write_yaml},
};

const FILE: &str = "trust.yaml";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trust {
    /// None from `init` until the first key creates a policy.
    pub registry: Option<RegistryId>,
    pub branch: String,
    /// Marks the mirrors that this checkout made, since candidates travel to other clones.
    pub checkout: String,
}

impl Trust {
    pub fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }
}

pub fn is_recorded(root: &Path, home: &Home) -> bool {
    home.state.join(checkout_folder(root)).join(FILE).is_file()
}

/// The hint does not name the id: taken from the checkout itself, it would prove nothing.
pub fn untrusted(claimed: Option<RegistryId>) -> Error {
    let claim = claimed.map(|id| format!(", which calls itself {id}")).unwrap_or_default();
    Error::new(Code::Untrusted, format!("this machine does not trust this registry{claim}"))
        .hint("get the id from the registry's owner, then run `soul trust ID`")
}

impl Registry {
    pub(super) fn trust_record(&self) -> Result<Option<Trust>> {
        read_yaml(&self.state_dir().join(FILE)).map_err(|error| error.hint("`soul trust ID` writes it anew"))
    }

    pub(super) fn pins(&self, id: RegistryId) -> Result<Pins> {
        Pins::reopen(&self.pins_path(id))
    }

    /// Reads all of this checkout's pins, and fails with the remedy if any is damaged.
    pub fn check_pins(&self) -> Result<()> {
        self.trust_record()?.and_then(|trust| trust.registry).map_or(Ok(()), |id| self.pins(id)?.check())
    }

    pub(super) fn pins_path(&self, id: RegistryId) -> PathBuf {
        self.state_dir().join(format!("pins-{id}.db"))
    }

    /// The files that any change to what is served must touch. None if there is no telling.
    pub(super) fn deciding_files(&self) -> Option<Vec<PathBuf>> {
        let mut files = vec![self.state_dir().join(FILE)];
        if let Some(trust) = self.trust_record().ok()? {
            let refs = [&trust.reference(), "packed-refs", "reftable/tables.list"];
            let refs = refs.map(|path| self.repo.common_dir().join(path));
            // A branch that is an alias moves with another file.
            if fs::read(&refs[0]).is_ok_and(|content| content.starts_with(b"ref:")) {
                return None;
            }
            files.extend(refs.into_iter().chain(trust.registry.map(|id| self.pins_path(id))));
        }
        Some(files)
    }

    /// Trusts the registry `id` on `branch`, and returns that branch.
    ///
    /// With no branch given it is the one trusted before, or else the one checked out.
    pub fn trust(&self, id: RegistryId, branch: Option<&str>) -> Result<String> {
        let before = self.trust_record().ok().flatten().filter(|it| it.registry == Some(id));
        let before = before.filter(|it| self.repo.tip(&it.reference()).is_ok_and(|tip| tip.is_some()));
        let branch = match branch.or(before.as_ref().map(|it| it.branch.as_str())) {
            Some(branch) => branch.to_owned(),
            None => self.branch_to_trust()?,
        };
        let tip = self.repo.tip(&format!("refs/heads/{branch}"))?;
        let tip =
            tip.ok_or_else(|| Error::new(Code::NotFound, format!("there is no branch named `{branch}`")))?;
        self.require_id(id, &branch, Some(tip))?;

        match self.pins(id).and_then(|pins| pins.check()) {
            Err(error) if error.code == Code::Format => self.pin_history(id, tip)?,
            checked => checked?,
        }
        self.record_trust(Some(id), &branch)?;
        self.served().map(|_| branch)
    }

    /// Makes the pins anew, from the history of `tip`. They count only once they are complete.
    fn pin_history(&self, id: RegistryId, tip: Id) -> Result<()> {
        let (path, nonce) = (self.pins_path(id), nonce()?);
        let [fresh, aside] =
            ["new", "damaged"].map(|it| path.with_extension(format!("{}.{it}", &nonce[..8])));
        let pinned = Signed::uncached(self, id, Pins::open(Some(&fresh))?)?.witness_history(tip);
        pinned.inspect_err(|_| drop(fs::remove_file(&fresh)))?;
        if if_present(fs::rename(&path, &aside)).at(&path)?.is_some() {
            let aside = aside.display();
            tracing::warn!("the damaged pins were moved to {aside}; repeat any `disable --local`");
        }
        // SQLite would play the old file's journal back into the new one.
        if_present(fs::remove_file(path.with_extension("db-journal"))).at(&path)?;
        fs::rename(&fresh, &path).at(&path)
    }

    /// Refuses a `branch` whose `tip` holds any registry but `id`.
    pub(super) fn require_id(&self, id: RegistryId, branch: &str, tip: Option<Id>) -> Result<()> {
        if self.claimed_id(tip)? == Some(id) {
            return Ok(());
        }
        Err(Error::new(Code::Untrusted, format!("the registry on `{branch}` does not have the id {id}"))
            .hint("check the id with the registry's owner"))
    }

    pub(super) fn branch_to_trust(&self) -> Result<String> {
        let detached = || {
            Error::new(Code::Usage, "no branch is checked out")
                .hint("switch to the branch that agents should follow")
        };
        self.repo.head()?.branch().map(str::to_owned).ok_or_else(detached)
    }

    pub(super) fn record_trust(&self, registry: Option<RegistryId>, branch: &str) -> Result<()> {
        let checkout = self.trust_record().ok().flatten().map_or_else(nonce, |before| Ok(before.checkout))?;
        write_yaml(&self.state_dir().join(FILE), &Trust { registry, branch: branch.into(), checkout })
    }

    /// Accepts a rollback of one skill: this machine forgets the approvals and revokes that the branch lost.
    pub fn reset_pin(&self, name: &Name) -> Result<()> {
        self.forget(name)
    }

    /// Accepts a rollback of the policy.
    pub fn reset_policy_pin(&self) -> Result<()> {
        self.forget(Change::POLICY_LEDGER)
    }

    fn forget(&self, ledger: &str) -> Result<()> {
        let served = self.served()?;
        served.chain()?;
        if !served.pins.forget(ledger)? {
            return Err(Error::new(Code::NotFound, format!("this machine has no pin for `{ledger}`")));
        }
        self.served().map(drop)
    }
}
