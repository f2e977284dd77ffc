//! What this machine remembers of a registry, so that a rollback of the branch cannot make it forget.

use std::{collections::BTreeMap, path::Path};

use rusqlite::{Connection, Params, Transaction, types::FromSql};

use super::database::{self, column, execute, rows};
use crate::{
    At, Code, Error, Result,
    error::if_present,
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
        let database = database::open(path, &format!("{SIGNATURES}{SCHEMA}")).map_err(with_remedy)?;
        if path.is_none() {
            execute(&database, "UPDATE identity SET nonce = 0", [])?;
        }
        Ok(Self(database))
    }

    /// Opens pins that were made before. To start afresh would let any rollback through.
    pub fn reopen(path: &Path) -> Result<Self> {
        match if_present(path.metadata()).at(path)? {
            Some(stat) if stat.len() > 0 => Self::open(Some(path)),
            _ => {
                Err(with_remedy(Error::new(Code::Format, format!("{} is missing or empty", path.display()))))
            }
        }
    }

    /// A copy to judge by, which is not kept. It lacks the blocks' texts.
    pub fn in_memory(&self) -> Result<Self> {
        let copy = Self::open(None)?;
        let tables = ["pins", "signatures", "policies", "touched", "identity"];
        self.explain(database::copy(&self.0, &copy.0, &tables))?;
        Ok(copy)
    }

    /// Reads all of it, and fails if anything is damaged.
    pub fn check(&self) -> Result<()> {
        self.explain(database::check(&self.0))?;
        let names: Vec<String> = self.column("SELECT DISTINCT name FROM signatures", [])?;
        names.iter().try_for_each(|name| self.signatures(name).map(drop))?;
        self.column::<ChangeId>("SELECT change FROM pins", [])?;
        self.mark().and(self.policies()).and(self.disabled()).map(drop)
    }

    fn explain<T>(&self, outcome: Result<T>) -> Result<T> {
        let path = self.0.path().unwrap_or_default();
        outcome.map_err(|error| with_remedy(Error { message: format!("{path}: {error}"), ..error }))
    }

    fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.explain(column(&self.0, sql, params))
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<bool> {
        self.explain(execute(&self.0, sql, params))
    }

    pub fn read(&self) -> Result<Option<Transaction<'_>>> {
        database::read(&self.0)
    }

    pub fn write(&self) -> Result<Transaction<'_>> {
        self.explain(database::write(&self.0))
    }

    pub fn mark(&self) -> Result<Mark> {
        let sql = "SELECT nonce, (SELECT ifnull(max(tick), 0) FROM touched) FROM identity";
        self.explain(self.0.query_one(sql, [], |row| row.try_into()).map_err(Error::from))
    }

    pub fn touched_since(&self, tick: i64) -> Result<Vec<String>> {
        self.column("SELECT name FROM touched WHERE tick > ?", [tick])
    }

    fn touch(&self, name: &str) -> Result<()> {
        self.execute("REPLACE INTO touched (name) VALUES (?)", [name]).map(drop)
    }

    pub fn pin(&self, name: &str) -> Result<Option<ChangeId>> {
        Ok(self.column("SELECT change FROM pins WHERE name = ?", [name])?.pop())
    }

    pub fn set_pin(&self, name: &str, change: ChangeId) -> Result<()> {
        self.execute("REPLACE INTO pins VALUES (?, ?)", (name, change))?;
        self.touch(name)
    }

    pub fn signatures(&self, name: &str) -> Result<Vec<Attestation>> {
        self.explain(read_signatures(&self.0, name))
    }

    /// Keeps a signature, and the block that `text` gives if this is the first from it.
    pub fn remember(&self, signed: &Attestation, text: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        // Asked first, so that pins that cannot be written still serve while there is nothing new.
        let known = "SELECT 1 FROM signatures WHERE (name, block, line) = (?, ?, ?)";
        let key = (signed.change.ledger(), signed.block, signed.change.to_string());
        if !self.column::<bool>(known, key)?.is_empty() {
            return Ok(());
        }
        self.explain(insert_signature(&self.0, signed))?;
        if self.column::<bool>("SELECT 1 FROM blocks WHERE hash = ?", [signed.block])?.is_empty() {
            self.execute("INSERT INTO blocks VALUES (?, ?)", (signed.block, text()?))?;
        }
        self.touch(signed.change.ledger())
    }

    pub fn block(&self, hash: Digest) -> Result<Vec<u8>> {
        let text = self.0.query_one("SELECT text FROM blocks WHERE hash = ?", [hash], |row| row.get(0));
        self.explain(text.map_err(Error::from))
    }

    /// The longest chain of policies seen, from 1 up.
    pub fn policies(&self) -> Result<Vec<Vec<u8>>> {
        self.column("SELECT text FROM policies ORDER BY number", [])
    }

    pub fn pin_policies(&self, texts: &[Vec<u8>]) -> Result<()> {
        for (number, text) in (1..).zip(texts).skip(self.policies()?.len()) {
            if self.execute("INSERT OR IGNORE INTO policies VALUES (?, ?)", (number, text))? {
                self.touch(Change::POLICY_LEDGER)?;
            }
        }
        Ok(())
    }

    /// Drops all that is remembered of one skill, or of the policies. Says whether there was anything.
    pub fn forget(&self, name: &str) -> Result<bool> {
        let forgetting = self.write()?;
        let mut any = self.execute("DELETE FROM pins WHERE name = ?", [name])?;
        any |= self.execute("DELETE FROM signatures WHERE name = ?", [name])?;
        any |= name == Change::POLICY_LEDGER && self.execute("DELETE FROM policies", [])?;
        self.touch(name)?;
        forgetting.commit()?;
        Ok(any)
    }

    /// The skills that are disabled on this machine alone, with the reasons.
    pub fn disabled(&self) -> Result<BTreeMap<Name, String>> {
        self.explain(rows(&self.0, "SELECT name, reason FROM disabled", []))
    }

    /// Disables a skill here, or with no reason enables it. Says whether that changed anything.
    pub fn set_disabled(&self, name: &Name, reason: Option<&str>) -> Result<bool> {
        match reason {
            Some(reason) => self.execute("REPLACE INTO disabled VALUES (?, ?)", (name, reason)),
            None => self.execute("DELETE FROM disabled WHERE name = ?", [name]),
        }
    }
}

fn with_remedy(error: Error) -> Error {
    match error.code {
        Code::Format => {
            error.hint("`soul trust ID` sets damaged pins aside, and pins the branch's history anew")
        }
        _ => error,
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
