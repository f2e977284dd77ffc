//! What this machine remembers of a registry, so that a rollback of the branch cannot make it forget.

use std::{collections::BTreeMap, path::Path};

use rusqlite::{Connection, Transaction};

use super::database::{self, column, execute, rows};
use crate::{
    Result,
    skill::{Digest, Name},
    trust::{Attestation, Change, ChangeId, Key},
};

/// The table of signatures, which the cache of the branch's own has too.
pub const SIGNATURES: &str = "
    CREATE TABLE signatures (name, block, line, person, key, PRIMARY KEY (name, block, line)) WITHOUT ROWID;";

const SCHEMA: &str = "
    CREATE TABLE pins (name PRIMARY KEY, change NOT NULL) WITHOUT ROWID;
    CREATE TABLE blocks (hash PRIMARY KEY, text NOT NULL);
    CREATE TABLE policies (number INTEGER PRIMARY KEY, text NOT NULL);
    CREATE TABLE disabled (name PRIMARY KEY, reason NOT NULL) WITHOUT ROWID;
    -- When each name's memory last changed, so that a cache can catch up on just those.
    CREATE TABLE touched (tick INTEGER PRIMARY KEY AUTOINCREMENT, name UNIQUE NOT NULL);
    CREATE TABLE identity (nonce NOT NULL);
    INSERT INTO identity VALUES (random());";

/// Names one state of the pins: which file, and how many changes in.
pub type Mark = (i64, i64);

pub struct Pins(Connection);

impl Pins {
    /// With no path, a memory that starts empty and is not kept.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let hint = "`soul trust ID` sets a damaged pin file aside and pins the branch's history anew";
        let database =
            database::open(path, &format!("{SIGNATURES}{SCHEMA}")).map_err(|error| error.hint(hint))?;
        if path.is_none() {
            execute(&database, "UPDATE identity SET nonce = 0", [])?;
        }
        Ok(Self(database))
    }

    /// A copy to judge by, which is not kept. It lacks the blocks' texts.
    pub fn in_memory(&self) -> Result<Self> {
        let copy = Self::open(None)?;
        database::copy(&self.0, &copy.0, &["pins", "signatures", "policies", "touched", "identity"])?;
        Ok(copy)
    }

    pub fn is_sound(&self) -> bool {
        column::<String>(&self.0, "PRAGMA quick_check", []).is_ok_and(|verdict| verdict == ["ok"])
    }

    pub fn write(&self) -> Result<Transaction<'_>> {
        database::write(&self.0)
    }

    pub fn mark(&self) -> Result<Mark> {
        let sql = "SELECT nonce, (SELECT ifnull(max(tick), 0) FROM touched) FROM identity";
        Ok(self.0.query_one(sql, [], |row| row.try_into())?)
    }

    pub fn touched_since(&self, tick: i64) -> Result<Vec<String>> {
        column(&self.0, "SELECT name FROM touched WHERE tick > ?", [tick])
    }

    fn touch(&self, name: &str) -> Result<()> {
        execute(&self.0, "REPLACE INTO touched (name) VALUES (?)", [name]).map(drop)
    }

    pub fn pin(&self, name: &str) -> Result<Option<ChangeId>> {
        Ok(column(&self.0, "SELECT change FROM pins WHERE name = ?", [name])?.pop())
    }

    pub fn set_pin(&self, name: &str, change: ChangeId) -> Result<()> {
        execute(&self.0, "REPLACE INTO pins VALUES (?, ?)", (name, change))?;
        self.touch(name)
    }

    pub fn signatures(&self, name: &str) -> Result<Vec<Attestation>> {
        read_signatures(&self.0, name)
    }

    /// Keeps a signature, and the block that `text` gives if this is the first from it.
    pub fn remember(&self, signed: &Attestation, text: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        if !insert_signature(&self.0, signed)? {
            return Ok(());
        }
        if column::<bool>(&self.0, "SELECT 1 FROM blocks WHERE hash = ?", [signed.block])?.is_empty() {
            execute(&self.0, "INSERT INTO blocks VALUES (?, ?)", (signed.block, text()?))?;
        }
        self.touch(signed.change.ledger())
    }

    pub fn block(&self, hash: Digest) -> Result<Vec<u8>> {
        Ok(self.0.query_one("SELECT text FROM blocks WHERE hash = ?", [hash], |row| row.get(0))?)
    }

    /// The longest chain of policies seen, from 1 up.
    pub fn policies(&self) -> Result<Vec<Vec<u8>>> {
        column(&self.0, "SELECT text FROM policies ORDER BY number", [])
    }

    pub fn pin_policies(&self, texts: &[Vec<u8>]) -> Result<()> {
        for (number, text) in (1..).zip(texts) {
            if execute(&self.0, "INSERT OR IGNORE INTO policies VALUES (?, ?)", (number, text))? {
                self.touch(Change::POLICY_LEDGER)?;
            }
        }
        Ok(())
    }

    /// Drops all that is remembered of one skill, or of the policies. Says whether there was anything.
    pub fn forget(&self, name: &str) -> Result<bool> {
        let forgetting = self.write()?;
        let mut any = execute(&self.0, "DELETE FROM pins WHERE name = ?", [name])?;
        any |= execute(&self.0, "DELETE FROM signatures WHERE name = ?", [name])?;
        any |= name == Change::POLICY_LEDGER && execute(&self.0, "DELETE FROM policies", [])?;
        self.touch(name)?;
        forgetting.commit()?;
        Ok(any)
    }

    /// The skills that are disabled on this machine alone, with the reasons.
    pub fn disabled(&self) -> Result<BTreeMap<Name, String>> {
        rows(&self.0, "SELECT name, reason FROM disabled", [])
    }

    /// Disables a skill here, or with no reason enables it. Says whether that changed anything.
    pub fn set_disabled(&self, name: &Name, reason: Option<&str>) -> Result<bool> {
        match reason {
            Some(reason) => execute(&self.0, "REPLACE INTO disabled VALUES (?, ?)", (name, reason)),
            None => execute(&self.0, "DELETE FROM disabled WHERE name = ?", [name]),
        }
    }
}

pub fn insert_signature(database: &Connection, signed: &Attestation) -> Result<bool> {
    let row = (
        signed.change.ledger(),
        signed.block,
        signed.change.to_string(),
        &signed.person,
        signed.key.as_str(),
    );
    execute(database, "INSERT OR IGNORE INTO signatures VALUES (?, ?, ?, ?, ?)", row)
}

pub fn read_signatures(database: &Connection, name: &str) -> Result<Vec<Attestation>> {
    let found: Vec<(Digest, String, Name, String)> =
        rows(database, "SELECT block, line, person, key FROM signatures WHERE name = ?", [name])?;
    let attest = |(block, line, person, key): (_, String, _, _)| {
        let change = Change::parse(&line).ok_or(rusqlite::Error::InvalidQuery)?;
        Ok(Attestation { change, person, key: Key::from_stored(key), block })
    };
    found.into_iter().map(attest).collect()
}
