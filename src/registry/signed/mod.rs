//! The signed state of one commit: its policy, each skill's ledger, and each skill's standing.
//!
//! It is kept in a cache that follows the branch by comparing trees, so that its cost is that of what
//! changed. Following the trusted branch is also what moves this machine's pins.

mod refresh;
mod rehearsal;

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use rusqlite::Connection;

use super::{
    Registry,
    database::{self, Packed, column},
    layout::{self, Current},
    pins::{self, Pins},
    standing::{self, Standing},
    trusting::{Trust, untrusted},
};
use crate::{
    Code, Error, Result,
    git::{Id, Node, Objects},
    skill::{Digest, Name},
    trust::{Attestation, Block, Chain, Change, ChangeId, Ledger, Policy, RegistryId},
};

pub struct Signed<'r> {
    pub registry: &'r Registry,
    pub commit: Option<Id>,
    /// The registry's tree in that commit.
    pub root: Option<Id>,
    /// The id that this machine trusts, or else the one that the commit claims.
    pub id: Option<RegistryId>,
    /// Whether the user has accepted that id. If not, nothing may be served or signed.
    pub trusted: bool,
    /// Whether this is the trusted branch, which is what agents get.
    pub served: bool,
    pub pins: Pins,
    /// Good blocks that are in commit messages and have no copy yet.
    pub arrivals: Vec<Block>,
    arrived: BTreeMap<String, Vec<Attestation>>,
    cache: Connection,
    /// Takes the cache's place once a read finds that damaged. None where a failure is the caller's to meet.
    spare: Option<OnceCell<Connection>>,
    government: OnceCell<Government>,
}

/// The policies in force.
#[derive(Default)]
pub struct Government {
    /// The branch's chain, or the pinned one if the branch is behind that.
    pub chain: Option<Chain>,
    /// Why nothing can be served.
    pub fault: Option<String>,
}

impl Registry {
    /// The state of the trusted branch. An untrusted checkout gives that of `HEAD`, marked as such.
    pub(super) fn served(&self) -> Result<Signed<'_>> {
        let trust = self.trust_record()?;
        self.signed(trust.as_ref().map_or("HEAD".into(), Trust::reference).as_str(), trust)
    }

    /// The state of the checked-out branch, which is where commands commit.
    pub(super) fn checked_out(&self) -> Result<Signed<'_>> {
        self.signed(&self.repo.head()?.reference, self.trust_record()?)
    }

    fn signed(&self, reference: &str, trust: Option<Trust>) -> Result<Signed<'_>> {
        let trusted_id = trust.as_ref().and_then(|trust| trust.registry);
        let id = trusted_id.map_or_else(|| self.claimed_id(self.repo.tip(reference)?), |id| Ok(Some(id)))?;
        let trusted = trust.is_some() && id == trusted_id;
        let served = trusted && trust.is_some_and(|trust| trust.reference() == reference);
        let name = if served { "served" } else { "checked-out" };
        database::with_cache(&self.cache_dir(), name, &refresh::schema(), true, |cache| {
            let pins = trusted_id.map_or_else(|| Pins::open(None), |id| self.pins(id))?;
            let mut signed = Signed { trusted, served, ..Signed::new(self, id, pins, cache) };
            signed.refresh(|| self.repo.tip(reference))?;
            Ok(Signed { spare: Some(OnceCell::new()), ..signed })
        })
    }

    /// The id of the registry in `commit`, by its own account.
    pub(super) fn claimed_id(&self, commit: Option<Id>) -> Result<Option<RegistryId>> {
        Ok(self
            .repo
            .objects
            .file(self.tree_at(commit)?, &layout::policy(1), Policy::MAX_BYTES)?
            .map(Digest::of))
    }
}

impl<'r> Signed<'r> {
    fn new(registry: &'r Registry, id: Option<RegistryId>, pins: Pins, cache: Connection) -> Self {
        let (commit, root, arrivals, arrived, government) = Default::default();
        Self {
            registry,
            commit,
            root,
            id,
            trusted: true,
            served: true,
            pins,
            arrivals,
            arrived,
            cache,
            spare: None,
            government,
        }
    }

    /// An empty state with no cache behind it, to be moved to commits with `refresh`.
    pub fn uncached(registry: &'r Registry, id: RegistryId, pins: Pins) -> Result<Self> {
        Ok(Self::new(registry, Some(id), pins, database::open(None, &refresh::schema())?))
    }

    pub fn objects(&self) -> &'r Objects {
        &self.registry.repo.objects
    }

    /// What the commit holds at a path in the registry.
    pub fn node(&self, path: &str) -> Result<Option<Node>> {
        self.objects().find(self.root, path)
    }

    /// Counts these blocks as if their copies were on the branch, where an approver of today signed them.
    pub fn admit(&mut self, blocks: Vec<Block>) -> Result<()> {
        for block in blocks {
            let Some(chain) = &self.government()?.chain else { break };
            let signatures = block.attestations(chain.registry());
            if signatures.first().is_some_and(|first| chain.ever_knew(first)) {
                self.count(signatures);
                self.arrivals.push(block);
            }
        }
        Ok(())
    }

    /// Counts these signatures as if they were on the branch. Each ledger still drops strangers'.
    pub fn count(&mut self, signatures: impl IntoIterator<Item = Attestation>) {
        for signed in signatures {
            self.arrived.entry(signed.change.ledger().to_owned()).or_default().push(signed);
        }
    }

    pub fn government(&self) -> Result<&Government> {
        if let Some(government) = self.government.get() {
            return Ok(government);
        }
        let government = self.id.map_or_else(|| Ok(Government::default()), |id| self.read_government(id))?;
        Ok(self.government.get_or_init(|| government))
    }

    fn read_government(&self, id: RegistryId) -> Result<Government> {
        let pinned = self.pins.policies()?;
        let on_branch = |number| {
            standing::unless_oversize(self.objects().file(
                self.root,
                &layout::policy(number),
                Policy::MAX_BYTES,
            ))
        };
        let mut signatures = self.recall(|cache| pins::read_signatures(cache, Change::POLICY_LEDGER))?;
        let fault = match follow_policies(id, on_branch, &signatures) {
            Ok(chain) if chain.texts().starts_with(&pinned) => {
                return Ok(Government { chain: Some(chain), fault: None });
            }
            Ok(_) => format!("the branch is behind policy {}, which this machine has seen", pinned.len()),
            Err(_) if self.commit.is_none() => "the trusted branch does not exist".to_owned(),
            Err(error) if error.code.is_refusal() => error.message,
            Err(error) => return Err(error),
        };
        signatures.extend(self.pins.signatures(Change::POLICY_LEDGER)?);
        let chain = follow_policies(id, |number| Ok(pinned.get(number - 1).cloned()), &signatures).ok();
        Ok(Government { chain, fault: Some(fault) })
    }

    /// The chain that signatures are made under.
    pub fn chain(&self) -> Result<&Chain> {
        let government = self.government()?;
        match (&government.chain, &government.fault) {
            _ if self.id.is_none() => Err(Error::new(Code::NoKey, "this registry has no policy yet")
                .hint("`soul key new` creates the first")),
            _ if !self.trusted => Err(untrusted(self.id)),
            (Some(chain), _) => Ok(chain),
            (None, fault) => Err(Error::new(Code::Policy, fault.clone().unwrap_or_default())),
        }
    }

    /// The signatures on the branch for one skill, or for the policies.
    pub fn signatures(&self, name: &str) -> Result<Vec<Attestation>> {
        let mut signatures = self.recall(|cache| pins::read_signatures(cache, name))?;
        signatures.extend(self.arrived.get(name).into_iter().flatten().cloned());
        Ok(signatures)
    }

    /// A skill's ledger under `chain`.
    pub fn ledger<'c>(&self, chain: &'c Chain, name: &str) -> Result<Ledger<'c>> {
        let rejections = self.objects().list(self.root, layout::REJECTED)?;
        let is_rejected = |id: ChangeId| rejections.get(&id.to_string()).is_some();
        Ok(Ledger::new(
            chain,
            self.signatures(name)?,
            self.pins.signatures(name)?,
            self.pins.pin(name)?,
            is_rejected,
        ))
    }

    /// A skill's ledger and the change it stands on. None while there is no policy to judge by.
    pub fn history(&self, name: &str) -> Result<Option<(Ledger<'_>, Option<ChangeId>)>> {
        let Some(chain) = &self.government()?.chain else { return Ok(None) };
        Ok(Some((self.ledger(chain, name)?, self.current_change(name)?)))
    }

    /// As [`Signed::history`], for signing: it must be trusted and have a policy.
    pub fn history_to_sign(&self, name: &str) -> Result<(Ledger<'_>, Option<ChangeId>)> {
        Ok((self.ledger(self.chain()?, name)?, self.current_change(name)?))
    }

    /// Until what it returns is dropped, look-ups share one lock rather than each taking its own.
    pub fn reading(&self) -> Result<impl Sized> {
        // In the order that a writer takes them.
        Ok([database::read(&self.cache)?, self.pins.read()?])
    }

    pub fn current(&self, name: &str) -> Result<Option<Current>> {
        standing::read_current(self.objects(), self.root, name)
    }

    /// The change that `name` stands on in `root`, which is any tree of the registry.
    pub fn change_in(&self, root: Option<Id>, name: &str) -> Result<Option<ChangeId>> {
        Ok(standing::read_current(self.objects(), root, name)?.map(|current| current.change))
    }

    pub fn current_change(&self, name: &str) -> Result<Option<ChangeId>> {
        self.change_in(self.root, name)
    }

    pub fn standing(&self, name: &str) -> Result<Option<Standing>> {
        Ok(self.read_standings("SELECT standing FROM standings WHERE name = ?", [name])?.pop())
    }

    /// Whether a skill of this name stands, paused or not.
    pub fn is_live(&self, name: &str) -> Result<bool> {
        Ok(self.standing(name)?.is_some_and(|it| it.stands()))
    }

    /// Every skill's standing, by name.
    pub fn standings(&self) -> Result<Vec<Standing>> {
        self.read_standings("SELECT standing FROM standings ORDER BY name", [])
    }

    fn read_standings(&self, sql: &str, params: impl rusqlite::Params + Copy) -> Result<Vec<Standing>> {
        let packed = self.recall(|cache| column(cache, sql, params))?;
        Ok(packed.into_iter().map(|Packed(standing)| standing).collect())
    }

    /// The standing of `name`, or the error for a name that is not there.
    pub fn require(&self, name: &str) -> Result<Standing> {
        if let Some(standing) = self.standing(name)? {
            return Ok(standing);
        }
        Err(Error::not_found("skill", name, self.names()?.iter().map(String::as_str), "active"))
    }

    /// The name of every skill that has a standing.
    pub fn names(&self) -> Result<BTreeSet<String>> {
        Ok(self.recall(|cache| column(cache, "SELECT name FROM standings", []))?.into_iter().collect())
    }

    /// The skills that may have a complete approval waiting to be promoted.
    pub fn promotable(&self) -> Result<BTreeSet<Name>> {
        let flagged = self.recall(|cache| column(cache, "SELECT name FROM promotable", []))?;
        Ok(flagged.into_iter().chain(self.arrived.keys().filter_map(|name| name.parse().ok())).collect())
    }
}

/// Follows the policies from the first for as long as each is signed.
fn follow_policies(
    id: RegistryId,
    read: impl Fn(usize) -> Result<Option<Vec<u8>>>,
    signatures: &[Attestation],
) -> Result<Chain> {
    let first = read(1)?.ok_or_else(|| Error::new(Code::Policy, "the branch has no policy"))?;
    let mut chain = Chain::start(id, first)?;
    while let Some(text) = read(chain.texts().len() + 1)? {
        if !chain.extend(text, signatures)? {
            break;
        }
    }
    Ok(chain)
}
