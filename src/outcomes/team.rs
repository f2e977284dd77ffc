//! Sharing totals through the registry's remote, on one ref for each machine.
//!
//! A machine publishes only what it counted itself, and its totals replace its earlier ones, so nothing
//! is counted twice. What the others publish is unsigned: it is bounded, and a bad ref fails alone.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::{
    Outcomes, PATIENCE, Record,
    store::{Key, key},
};
use crate::{
    Code, Error, Registry, Result,
    git::{Edits, Id, Repo},
    skill::Digest,
    trust::RegistryId,
};

const REMOTE_REFS: &str = "refs/soul/outcomes/";
/// What was last fetched, so that the remote need not send it again.
const FETCHED_REFS: &str = "refs/soul/fetched-outcomes/";
const FILE: &str = "outcomes.json";
const VERSION: u32 = 1;
const MAX_BYTES: usize = 4 << 20;
const MAX_MACHINES: usize = 2_000;

/// What came of one exchange of totals.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Shared {
    /// This machine's name in the ref. It is random, and differs from registry to registry.
    pub machine: String,
    /// Whether its totals had changed, and were sent.
    pub pushed: bool,
    /// How many other machines' totals now count.
    pub machines: usize,
    /// Why each ref that was left out was, and why this machine's totals were not sent.
    pub faults: Vec<Error>,
}

/// The file that one machine publishes.
#[derive(Serialize, Deserialize)]
struct Totals {
    version: u32,
    registry: RegistryId,
    records: Vec<(Key, Record)>,
}

impl Outcomes {
    /// Publishes this machine's totals for `registry`'s skills, and takes in the other machines'.
    ///
    /// None, and nothing done, unless the user's settings ask for it.
    pub fn share(&self, registry: &Registry) -> Result<Option<Shared>> {
        if !self.is_sharing()? {
            return Ok(None);
        }
        let ((id, remote), (repo, _)) = (registry.shared_at()?, registry.storage());
        let entries = registry.catalog()?.entries()?;
        let (seed, own) =
            self.with_store(PATIENCE, |store| Ok((store.seed()?, store.read(&entries, false)?)))?;
        let machine = Digest::of(format!("{seed} {id}")).to_string()[..32].to_owned();
        let own_ref = format!("{REMOTE_REFS}{machine}");
        let mut shared = Shared { machine, ..Shared::default() };

        let have = repo.tips(FETCHED_REFS)?;
        let mut found = repo.fetch(&remote.address, &[&format!("{REMOTE_REFS}*")], &have)?;
        let published = found.remove(&own_ref);
        let mut team: HashMap<_, _> = entries.iter().map(|entry| (key(entry), Record::default())).collect();
        if found.len() > MAX_MACHINES {
            let message = format!("only {MAX_MACHINES} of the {} machines' outcomes count", found.len());
            shared.faults.push(Error::new(Code::Limit, message));
        }
        for (reference, &commit) in found.iter().take(MAX_MACHINES) {
            match Totals::read(repo, commit) {
                // One repository can hold several registries.
                Ok(totals) if totals.registry != id => {}
                Ok(totals) => {
                    for (key, record) in BTreeMap::from_iter(totals.records) {
                        team.entry(key).and_modify(|sum| sum.include(&record));
                    }
                    shared.machines += 1;
                    // This only saves a download, and a name that clashes with an earlier one must not matter.
                    repo.set_ref(&reference.replacen(REMOTE_REFS, FETCHED_REFS, 1), commit).ok();
                }
                Err(error) => {
                    shared.faults.push(Error::new(error.code, format!("{reference} is left out: {error}")));
                }
            }
        }
        team.retain(|_, record| record.last_used.is_some());
        self.with_store(PATIENCE, |store| store.set_team(id, &team))?;

        let records = entries.iter().map(key).zip(own).filter(|(_, it)| it.last_used.is_some()).collect();
        let totals = Totals { version: VERSION, registry: id, records };
        if published.is_some() || !totals.records.is_empty() {
            let publish = |commit| match published == Some(commit) {
                true => Ok(false),
                false => repo.push(&remote.address, commit, &own_ref, true).map(|()| true),
            };
            // Somebody who may only read the remote still sees the team.
            match totals.stage(repo).and_then(publish) {
                Ok(pushed) => shared.pushed = pushed,
                Err(error) => shared
                    .faults
                    .push(Error::new(error.code, format!("this machine's outcomes were not sent: {error}"))),
            }
        }
        Ok(Some(shared))
    }
}

impl Totals {
    /// The same totals always make the same commit, which is how a change is told.
    fn stage(&self, repo: &Repo) -> Result<Id> {
        let bytes = serde_json::to_vec(self).expect("totals are plain data");
        if bytes.len() > MAX_BYTES {
            return Err(Error::new(Code::Limit, format!("they are over {MAX_BYTES} bytes")));
        }
        let edits = Edits::from([(FILE.into(), Some(repo.objects.put_file(&bytes, false)))]);
        Ok(repo.put_anonymous_commit(repo.objects.edit(None, &edits)?, "Outcome totals\n"))
    }

    fn read(repo: &Repo, commit: Id) -> Result<Self> {
        let bad = |why: String| Error::new(Code::Format, why);
        let bytes = repo.objects.file(repo.tree_of(Some(commit))?, FILE, MAX_BYTES)?;
        let bytes = bytes.ok_or_else(|| bad(format!("it has no {FILE}")))?;
        let totals: Self = serde_json::from_slice(&bytes).map_err(|error| bad(format!("{FILE}: {error}")))?;
        if totals.version != VERSION {
            return Err(bad("its format needs another release of Soul".into()));
        }
        if !totals.records.iter().all(|(_, record)| record.is_plausible()) {
            return Err(bad("it has counts that cannot be right".into()));
        }
        Ok(totals)
    }
}
