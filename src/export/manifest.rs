//! What Soul remembers of one target, and the lock on it.
//!
//! It is no cache. Nothing else tells Soul's own older copy from an agent's edit, or a skill that was
//! there first from one written since. If it is lost, whatever is not live is queued as on connecting.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{
    At, Code, Error, Home, Result,
    error::if_present,
    home::{folder_name_for, lock_folder},
    registry::{
        Entry, Tier,
        database::{self, column, execute, rows},
    },
    skill::Digest,
};

const SCHEMA: &str = "
    CREATE TABLE target (nonce NOT NULL, adopted NOT NULL);
    INSERT INTO target VALUES (lower(hex(randomblob(8))), 0);
    CREATE TABLE entries (entry PRIMARY KEY, waiting NOT NULL, record NOT NULL) WITHOUT ROWID;
    CREATE INDEX waiting ON entries (entry) WHERE waiting;";
/// A record that is as it was causes no write.
const UPSERT: &str = "INSERT INTO entries VALUES (?1, ?2, ?3)
    ON CONFLICT DO UPDATE SET waiting = ?2, record = ?3 WHERE record != ?3";
const FILE: &str = "manifest.db";

/// What is known of one top-level entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The signed revision that Soul put there, which any edit builds on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<Source>,
    /// A stamp of the entry, and the digest that it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memo: Option<(Digest, Digest)>,
    /// Other content that is safe in git. It is noted before a swap, so that a crash leaves no riddle.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spare: Vec<Digest>,
    /// Content that is in a candidate but, for a secret, in no commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Digest>,
    /// Set for an entry that was there before Soul.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
    /// The folder of the candidate that collects writes to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub digest: Digest,
    /// Whether it came from the user's own registry.
    pub user_tier: bool,
}

impl Source {
    pub fn of(entry: &Entry) -> Option<Self> {
        Some(Self { digest: entry.digest?, user_tier: entry.tier == Tier::User })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Found {
    Unqueued,
    Queued { digest: Digest, committed: bool },
}

impl Record {
    pub fn adopted() -> Self {
        Self { found: Some(Found::Unqueued), ..Self::default() }
    }

    /// Whether this content is Soul's to replace.
    pub fn owns(&self, digest: Digest) -> bool {
        self.copy.is_some_and(|copy| copy.digest == digest) || self.spare.contains(&digest)
    }

    /// The content that was queued, for an entry that was there before Soul.
    pub fn queued(&self) -> Option<Digest> {
        match self.found? {
            Found::Queued { digest, .. } => Some(digest),
            Found::Unqueued => None,
        }
    }

    /// The record once the entry holds `copy`, or nothing.
    pub fn settled(&self, copy: Option<Source>, memo: Option<(Digest, Digest)>) -> Self {
        let candidate = self.candidate.clone().filter(|folder| folder.exists());
        Self { copy, memo, candidate, ..Self::default() }
    }
}

pub struct Manifest {
    database: Connection,
    _lock: Option<fs::File>,
}

impl Manifest {
    /// Opens it to write, waiting for any other pass over the same target.
    pub fn lock(home: &Home, target: &Path) -> Result<Self> {
        let folder = folder(home, target);
        Self::open(&folder, lock_folder(&folder)?)
    }

    /// Opens it to read, between passes. A target that has none gets an empty one in memory.
    pub fn read(home: &Home, target: &Path) -> Result<Self> {
        let folder = folder(home, target);
        match if_present(fs::File::open(&folder)).at(&folder)?.filter(|_| folder.join(FILE).exists()) {
            Some(lock) => lock.lock_shared().at(&folder).and_then(|()| Self::open(&folder, lock)),
            None => Ok(Self { database: database::open(None, SCHEMA)?, _lock: None }),
        }
    }

    fn open(folder: &Path, lock: fs::File) -> Result<Self> {
        let database = database::open(Some(&folder.join(FILE)), SCHEMA)
            .map_err(|error| error.hint("delete that file; `soul sync` then queues whatever is not live"))?;
        Ok(Self { database, _lock: Some(lock) })
    }

    /// Random text, so that no repository can ship a folder with the staging folder's name.
    pub fn nonce(&self) -> Result<String> {
        Ok(column::<String>(&self.database, "SELECT nonce FROM target", ())?.concat())
    }

    /// Whether the entries that were there before Soul have been noted.
    pub fn is_adopted(&self) -> Result<bool> {
        Ok(column(&self.database, "SELECT adopted FROM target", ())?.contains(&true))
    }

    /// Notes that `entries` were there before Soul.
    pub fn adopt<'a>(&self, entries: impl Iterator<Item = &'a String>) -> Result<()> {
        let adopted = Record::adopted();
        self.save(entries.map(|entry| (entry, &adopted)))
    }

    pub fn mark_adopted(&self) -> Result<()> {
        execute(&self.database, "UPDATE target SET adopted = 1", ()).map(drop)
    }

    /// Forgets every entry.
    pub fn reset(&self) -> Result<()> {
        let writing = database::write(&self.database)?;
        writing.execute_batch("DELETE FROM entries; UPDATE target SET adopted = 0")?;
        Ok(writing.commit()?)
    }

    pub fn get(&self, entry: &str) -> Result<Option<Record>> {
        Ok(self.select("WHERE entry = ?", [entry])?.remove(entry))
    }

    pub fn all(&self) -> Result<BTreeMap<String, Record>> {
        self.select("", ())
    }

    /// The entries that were there before Soul, and are queued.
    pub fn waiting(&self) -> Result<BTreeMap<String, Record>> {
        self.select("WHERE waiting", ())
    }

    fn select(&self, filter: &str, params: impl rusqlite::Params) -> Result<BTreeMap<String, Record>> {
        let stored: Vec<(String, String)> =
            rows(&self.database, &format!("SELECT entry, record FROM entries {filter}"), params)?;
        let parse = |(entry, text): (_, String)| Ok((entry, serde_json::from_str(&text).map_err(damaged)?));
        stored.into_iter().map(parse).collect()
    }

    /// Stores records durably, all or none. An empty one is forgotten.
    pub fn save<'a>(&self, records: impl Iterator<Item = (&'a String, &'a Record)>) -> Result<()> {
        let writing = database::write(&self.database)?;
        for (entry, record) in records {
            if *record == Record::default() {
                execute(&writing, "DELETE FROM entries WHERE entry = ?", [entry])?;
            } else {
                let row = (entry, record.queued().is_some(), serde_json::to_string(record).map_err(damaged)?);
                execute(&writing, UPSERT, row)?;
            }
        }
        Ok(writing.commit()?)
    }
}

fn folder(home: &Home, target: &Path) -> PathBuf {
    home.state.join("targets").join(folder_name_for(target))
}

fn damaged(error: serde_json::Error) -> Error {
    Error::new(Code::Format, format!("a target's manifest: {error}"))
}
