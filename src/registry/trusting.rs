//! Which registry and branch this user trusts in this checkout. It is kept outside the repository.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Registry, checkout_folder, nonce, pins::Pins, signed::Signed};
use crate::{
    At, Code, Error, Home, Result,
    git::Id,
    home::{read_yaml, write_yaml},
    skill::Name,
    trust::{Change, RegistryId},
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

        let path = self.pins_path(id);
        if path.exists() && !Pins::open(Some(&path)).is_ok_and(|pins| pins.is_sound()) {
            let aside = path.with_extension(format!("{}.damaged", &nonce()?[..8]));
            fs::rename(&path, &aside).at(&path)?;
            tracing::warn!("the pins cannot be read, and were moved to {}", aside.display());
        }
        let pins = Pins::open(Some(&path))?;
        if pins.policies()?.is_empty() {
            Signed::uncached(self, id, pins)?.witness_history(tip)?;
        }
        self.record_trust(Some(id), &branch)?;
        self.served().map(|_| branch)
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
