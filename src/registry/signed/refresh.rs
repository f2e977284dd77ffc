//! Bringing the cache from the tree that it last saw to another, by judging only the skills affected.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Signed;
use crate::{
    Result,
    git::{Difference, Id},
    registry::{
        database::{self, Packed, column, execute, rows},
        layout,
        pins::{self, Mark},
        standing::{self, Standing, Trouble, Verdict},
    },
    skill::{Digest, Name},
    trust::{Attestation, Block, Change, RegistryId, Verb},
};

pub fn schema() -> String {
    let tables = "
        CREATE TABLE position (only PRIMARY KEY, position);
        CREATE TABLE standings (name PRIMARY KEY, standing);
        CREATE TABLE promotable (name PRIMARY KEY) WITHOUT ROWID;
        -- Skills whose bytes are absent. A fetch can bring them without moving the branch.
        CREATE TABLE wanting (name PRIMARY KEY) WITHOUT ROWID;
        -- When each standing last changed. Ticks can be compared only within one epoch.
        CREATE TABLE touched (tick INTEGER PRIMARY KEY AUTOINCREMENT, name UNIQUE NOT NULL);
        CREATE TABLE epoch (nonce NOT NULL);
        INSERT INTO epoch VALUES (random());";
    [pins::SIGNATURES, tables].concat()
}

/// All that the cache's content depends on.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Position {
    id: Option<RegistryId>,
    commit: Option<Id>,
    root: Option<Id>,
    pins: Mark,
}

/// How many skills are judged at once, which bounds memory.
const CHUNK: usize = 1024;

impl Signed<'_> {
    /// Moves to the commit that `tip` gives.
    pub fn refresh(&mut self, tip: impl Fn() -> Result<Option<Id>>) -> Result<()> {
        self.government.take();
        self.commit = tip()?;
        // The commit itself is not read, since a large batch's message runs to megabytes.
        let stored = self.stored_position()?;
        self.root = stored.and_then(|stored| stored.root);
        if stored == Some(self.position()?) && self.wanting()?.is_empty() {
            return Ok(());
        }
        let (caching, pinning) = (database::write(&self.cache)?, self.pins.write()?);
        // Read again under the lock: another process may have pinned a newer tip, and ours would look rolled back.
        self.commit = tip()?;
        self.root = self.registry.tree_at(self.commit)?;
        self.catch_up()?;
        execute(&self.cache, "REPLACE INTO position VALUES (1, ?)", [Packed(self.position()?)])?;
        pinning.commit()?;
        Ok(caching.commit()?)
    }

    /// A number that changes whenever any catalog entry does.
    pub fn version(&self) -> Result<u64> {
        let parts = (self.clock()?, self.served, self.pins.disabled()?);
        Ok(BuildHasherDefault::<DefaultHasher>::new().hash_one(parts))
    }

    /// The cache's epoch, and its latest tick.
    pub fn clock(&self) -> Result<(i64, i64)> {
        let sql = "SELECT nonce, (SELECT ifnull(max(tick), 0) FROM touched) FROM epoch";
        self.recall(|cache| Ok(cache.query_one(sql, [], |row| row.try_into())?))
    }

    /// The skills whose standing has changed since `tick`.
    #[cfg(feature = "export")]
    pub fn touched_since(&self, tick: i64) -> Result<Vec<Name>> {
        column(&self.cache, "SELECT name FROM touched WHERE tick > ?", [tick])
    }

    fn position(&self) -> Result<Position> {
        Ok(Position { id: self.id, commit: self.commit, root: self.root, pins: self.pins.mark()? })
    }

    fn stored_position(&self) -> Result<Option<Position>> {
        Ok(column(&self.cache, "SELECT position FROM position", [])?.pop().map(|Packed(position)| position))
    }

    fn wanting(&self) -> Result<Vec<String>> {
        column(&self.cache, "SELECT name FROM wanting", [])
    }

    /// Updates the tables.
    fn catch_up(&self) -> Result<()> {
        let now = self.position()?;
        let usable =
            |old: &Position| old.id == now.id && old.pins.0 == now.pins.0 && old.pins.1 <= now.pins.1;
        let old = self.stored_position()?.filter(usable);
        if old.is_none() {
            self.cache.execute_batch(
                "DELETE FROM signatures; DELETE FROM standings; DELETE FROM promotable; DELETE FROM wanting;
                 UPDATE epoch SET nonce = random()",
            )?;
        }
        let is_fresh = old.is_none();
        let old = old.unwrap_or_default();

        let mut names = self.index_approvals(old.root)?;
        names.extend(self.pins.touched_since(old.pins.1)?.into_iter().chain(self.wanting()?));
        for (folder, depth, suffix) in
            [(layout::SKILLS, 1, ""), (layout::CURRENT, 2, ""), (layout::INACTIVE, 1, ".yaml")]
        {
            let differences = self.differences(old.root, folder, depth)?;
            names.extend(
                differences
                    .into_iter()
                    .filter_map(|(path, ..)| Some(layout::file_name(&path).strip_suffix(suffix)?.to_owned())),
            );
        }
        names.extend(
            self.differences(old.root, layout::SCOPES, 1)?
                .iter()
                .map(|it| layout::file_name(&it.0).to_owned()),
        );
        names.extend(self.rejected_names(old.root)?);
        if is_fresh
            || names.contains(Change::POLICY_LEDGER)
            || !self.differences(old.root, layout::POLICIES, 1)?.is_empty()
        {
            names.extend(column(
                &self.cache,
                "SELECT name FROM standings UNION SELECT name FROM signatures",
                [],
            )?);
            self.pin_government()?;
        }

        let names: Vec<Name> = names.iter().filter_map(|name| name.parse().ok()).collect();
        names.chunks(CHUNK).try_for_each(|chunk| self.judge_all(chunk))
    }

    /// The entries `depth` levels below `folder` that differ from those in `old`.
    fn differences(&self, old: Option<Id>, folder: &str, depth: usize) -> Result<Vec<Difference>> {
        self.objects().differences(old, self.root, folder, depth)
    }

    /// Checks the copies that came and forgets those that went. Returns the ledgers that they belong to.
    fn index_approvals(&self, old: Option<Id>) -> Result<BTreeSet<String>> {
        let (mut names, mut added) = (BTreeSet::new(), Vec::new());
        let Some(id) = self.id else { return Ok(names) };
        for (path, old, new) in self.differences(old, layout::APPROVALS, 2)? {
            let Some(hash) =
                layout::file_name(&path).parse().ok().filter(|&hash| layout::approval(hash) == path)
            else {
                continue;
            };
            if old.is_some() {
                names.extend(column(
                    &self.cache,
                    "DELETE FROM signatures WHERE block = ? RETURNING name",
                    [hash],
                )?);
            }
            added.extend(new.filter(|node| node.is_file()).map(|node| (hash, node.id)));
        }
        let objects = self.objects();
        let check = |&(hash, blob): &(Digest, Id)| -> Result<Vec<Attestation>> {
            let copy = standing::unless_oversize(objects.blob(blob, Block::MAX_BYTES).map(Some))?;
            let block = copy.filter(|copy| Digest::of(copy) == hash).and_then(|copy| Block::parse(&copy));
            Ok(block.map(|block| block.attestations(id)).unwrap_or_default())
        };
        for chunk in added.chunks(CHUNK) {
            for signed in chunk.par_iter().map(check).collect::<Result<Vec<_>>>()?.iter().flatten() {
                pins::insert_signature(&self.cache, signed)?;
                names.insert(signed.change.ledger().to_owned());
            }
        }
        Ok(names)
    }

    /// The skills with a change whose rejection came or went.
    fn rejected_names(&self, old: Option<Id>) -> Result<Vec<String>> {
        let differences = self.differences(old, layout::REJECTED, 1)?;
        let ids: BTreeSet<Digest> =
            differences.iter().filter_map(|(path, ..)| layout::file_name(path).parse().ok()).collect();
        let Some(registry) = self.id.filter(|_| !ids.is_empty()) else { return Ok(Vec::new()) };
        let lines: Vec<(String, String)> = rows(&self.cache, "SELECT name, line FROM signatures", [])?;
        let is_meant =
            |line: &str| Change::parse(line).is_some_and(|change| ids.contains(&change.id(registry)));
        Ok(lines.into_iter().filter(|(_, line)| is_meant(line)).map(|(name, _)| name).collect())
    }

    fn pin_government(&self) -> Result<()> {
        let government = self.government()?;
        if let Some(chain) = government.chain.as_ref().filter(|_| self.served && government.fault.is_none()) {
            self.pins.pin_policies(chain.texts())?;
            self.signatures(Change::POLICY_LEDGER)?
                .iter()
                .filter(|it| chain.ever_knew(it))
                .try_for_each(|it| self.remember(it))?;
        }
        Ok(())
    }

    fn remember(&self, signed: &Attestation) -> Result<()> {
        let copy = || self.objects().file(self.root, &layout::approval(signed.block), Block::MAX_BYTES);
        self.pins.remember(signed, || Ok(copy()?.unwrap_or_default()))
    }

    /// Judges `names`, reading and hashing on all cores.
    fn judge_all(&self, names: &[Name]) -> Result<()> {
        let (objects, root) = (self.objects(), self.root);
        let currents = names
            .par_iter()
            .map(|name| standing::read_current(objects, root, name))
            .collect::<Result<Vec<_>>>()?;
        let mut cases = Vec::new();
        for (name, current) in names.iter().zip(currents) {
            cases.push((
                name,
                self.judge(name, current.as_ref().map(|it| it.change))?,
                current,
                self.standing(name)?,
            ));
        }
        let settle = |(name, verdict, current, old): (_, _, _, Option<Standing>)| {
            Standing::settle(objects, root, name, verdict, current, old.as_ref()).map(|new| (name, old, new))
        };
        for (name, old, mut new) in cases.into_par_iter().map(settle).collect::<Result<Vec<_>>>()? {
            new.iter_mut().try_for_each(|standing| self.apply_gate(standing))?;
            if old != new {
                execute(&self.cache, "REPLACE INTO touched (name) VALUES (?)", [name])?;
                self.flag(
                    "wanting",
                    name,
                    new.as_ref().is_some_and(|it| it.trouble == Some(Trouble::BytesMissing)),
                )?;
                match new {
                    Some(new) => {
                        execute(&self.cache, "REPLACE INTO standings VALUES (?, ?)", (name, Packed(new)))?
                    }
                    None => execute(&self.cache, "DELETE FROM standings WHERE name = ?", [name])?,
                };
            }
        }
        Ok(())
    }

    /// Applies the rules of trust to one skill, and on the trusted branch pins what stands.
    fn judge(&self, name: &Name, current: Option<Digest>) -> Result<Verdict> {
        let government = self.government()?;
        let Some(chain) = &government.chain else { return Ok(Verdict::ungoverned(government.fault.clone())) };
        let ledger = self.ledger(chain, name)?;
        let judged = ledger.judge(current);
        if self.served {
            ledger.on_branch().try_for_each(|signed| self.remember(signed))?;
            if let Some(current) =
                current.filter(|_| judged.is_ok() && government.fault.is_none() && ledger.pin() != current)
            {
                self.pins.set_pin(name, current)?;
            }
        }
        self.flag("promotable", name, ledger.promotable(current).next().is_some())?;
        let approval = current.and_then(|id| ledger.change(id)).filter(|change| change.verb == Verb::Approve);
        Ok(Verdict {
            digest: approval.and_then(|change| change.digest),
            revision: ledger.revisions(current.as_slice()).len(),
            trouble: government.fault.clone().map(Trouble::Policy).or(judged.err().map(Trouble::Approval)),
        })
    }

    /// Withholds a skill that lacks the proposal that the policy requires. Only its bytes tell its kind.
    fn apply_gate(&self, standing: &mut Standing) -> Result<()> {
        let (policy, kind) = (self.government()?.chain.as_ref().map(|it| it.current()), standing.meta.kind);
        if let Some(policy) = policy.filter(|it| it.gate_for(kind).is_some() && standing.stands())
            && !self.stands_under(policy, &standing.name, kind)?
        {
            standing.trouble = Some(Trouble::Ungated);
        }
        Ok(())
    }

    fn flag(&self, table: &str, name: &Name, set: bool) -> Result<bool> {
        let sql = if set {
            format!("REPLACE INTO {table} VALUES (?)")
        } else {
            format!("DELETE FROM {table} WHERE name = ?")
        };
        execute(&self.cache, &sql, [name])
    }
}
