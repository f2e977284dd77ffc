//! The SQLite file of records, tuned for many short processes that each write once.
//!
//! A write goes to the write-ahead log, with no fsync. It survives a crash of the process. A power cut
//! can lose the latest writes, but does not damage the file.

use std::{
    collections::{HashMap, HashSet, hash_map},
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use rusqlite::{Connection, config::DbConfig};

use super::{Outcome, Record};
use crate::{
    At, Code, Error, Result,
    home::lock_folder,
    registry::{
        Entry,
        database::{self, column, execute},
        nonce,
    },
    skill::Digest,
    trust::RegistryId,
};

const FILE: &str = "outcomes.db";
const LOG: &str = "outcomes.db-wal";
const SCHEMA: &str = "
    CREATE TABLE records (
        name NOT NULL, digest NOT NULL, revision NOT NULL, since NOT NULL, record NOT NULL,
        PRIMARY KEY (name, digest, revision, since));
    CREATE TABLE counted (event NOT NULL UNIQUE);
    CREATE TABLE team (
        name NOT NULL, digest NOT NULL, revision NOT NULL, since NOT NULL, registry NOT NULL, record NOT NULL,
        PRIMARY KEY (name, digest, revision, since, registry));
    CREATE TABLE machine (seed NOT NULL);";
/// Two registries with the very same revision hear from the same machines, so only one of them counts.
const SELECT_TEAM: &str =
    "SELECT record FROM team WHERE (name, digest, revision, since) = (?, ?, ?, ?) LIMIT 1";
const SELECT: &str = "SELECT record FROM records WHERE (name, digest, revision, since) = (?, ?, ?, ?)";
const UPSERT: &str = "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET record = ?5";

/// A process that finds nobody else there must read the whole log, so it is kept about this short.
const LOG_BYTES: u64 = 512 << 10;
/// How many events are remembered, so that one that is reported again is not counted again.
const EVENTS: i64 = 10_000;

/// What a record belongs to: a name, digest, revision and `since`.
pub type Key = (String, String, i64, String);

pub fn key(entry: &Entry) -> Key {
    let digest = entry.digest.map(|digest| digest.to_string()).unwrap_or_default();
    let since = entry.since.map(|since| since.to_string()).unwrap_or_default();
    (entry.name.to_string(), digest, entry.revision as i64, since)
}

fn text(record: &Record) -> String {
    serde_json::to_string(record).expect("a record is plain data")
}

#[derive(Debug)]
pub struct Store {
    database: Connection,
    path: PathBuf,
    inode: u64,
}

impl Store {
    pub fn exists(folder: &Path) -> Result<bool> {
        fs::exists(folder.join(FILE)).at(FILE)
    }

    /// A hash of the sizes and times of the store's files.
    pub fn stamp(folder: &Path) -> u64 {
        let stat = |name| fs::metadata(folder.join(name)).map(|it| (it.len(), it.modified().ok())).ok();
        BuildHasherDefault::<DefaultHasher>::new().hash_one([FILE, LOG].map(stat))
    }

    /// Opens the store in `folder`, making it if there is none.
    pub fn open(folder: &Path, patience: Duration) -> Result<Self> {
        let path = folder.join(FILE);
        fs::create_dir_all(folder).at(folder)?;
        let database = Connection::open(&path)?;
        database.busy_timeout(patience)?;
        // Emptying the log costs fsyncs, so it is left to whoever finds it long.
        let is_short = !fs::metadata(folder.join(LOG)).is_ok_and(|log| log.len() > LOG_BYTES);
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short)?;
        if database::version(&database)? == 0 {
            // Of two connections that switch to the log at once, SQLite fails one without waiting.
            let _turn = lock_folder(folder)?;
            database.pragma_update(None, "journal_mode", "WAL")?;
        }
        let database = database::prepare(database, "NORMAL", SCHEMA)?;
        Ok(Self { database, inode: fs::metadata(&path).at(FILE)?.ino(), path })
    }

    /// False once somebody has moved the file away, which a server must not go on writing to.
    pub fn is_in_place(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode)
    }

    /// Reads all of it, and fails if anything is damaged.
    pub fn check(&self) -> Result<()> {
        database::check(&self.database)
    }

    pub fn wait_up_to(&self, patience: Duration) -> Result<()> {
        Ok(self.database.busy_timeout(patience)?)
    }

    /// Folds `outcomes` in, unless they come of an `event` that has been counted.
    pub fn add<'e>(
        &self,
        event: Option<&str>,
        outcomes: impl IntoIterator<Item = (&'e Entry, Outcome, Timestamp)>,
    ) -> Result<()> {
        let writing = database::write(&self.database)?;
        if !event.map_or(Ok(true), |event| self.claim(event))? {
            return Ok(());
        }
        let mut records = HashMap::new();
        for (entry, outcome, at) in outcomes {
            let record = match records.entry(key(entry)) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(new) => new.insert(self.get(SELECT, entry)?),
            };
            record.add(outcome, at);
        }
        for ((name, digest, revision, since), record) in records {
            execute(&self.database, UPSERT, (name, digest, revision, since, text(&record)))?;
        }
        Ok(writing.commit()?)
    }

    /// The entries' records, as of one moment.
    pub fn read(&self, entries: &[Entry], with_team: bool) -> Result<Vec<Record>> {
        let _reading = self.database.unchecked_transaction()?;
        let read = |entry| {
            let mut record = self.get(SELECT, entry)?;
            if with_team {
                record.include(&self.get(SELECT_TEAM, entry)?);
            }
            Ok(record)
        };
        entries.iter().map(read).collect()
    }

    /// Replaces the sums of the other machines' records in one registry. If they are the same, nothing is written.
    pub fn set_team(&self, registry: RegistryId, team: &HashMap<Key, Record>) -> Result<()> {
        let row = |((name, digest, revision, since), record): (&Key, _)| {
            (name.clone(), digest.clone(), *revision, since.clone(), registry, text(record))
        };
        let new: HashSet<_> = team.iter().map(row).collect();
        let writing = database::write(&self.database)?;
        let old: HashSet<_> =
            database::rows(&self.database, "SELECT * FROM team WHERE registry = ?", [registry])?;
        if new != old {
            execute(&self.database, "DELETE FROM team WHERE registry = ?", [registry])?;
            for row in new {
                execute(&self.database, "INSERT INTO team VALUES (?, ?, ?, ?, ?, ?)", row)?;
            }
        }
        Ok(writing.commit()?)
    }

    /// The random text that this machine's names come from. It lasts exactly as long as the records do.
    pub fn seed(&self) -> Result<String> {
        let sow = "INSERT INTO machine SELECT ? WHERE NOT EXISTS (SELECT * FROM machine)";
        execute(&self.database, sow, [nonce()?])?;
        Ok(column::<String>(&self.database, "SELECT seed FROM machine", [])?.concat())
    }

    fn get(&self, select: &str, entry: &Entry) -> Result<Record> {
        let stored = column::<String>(&self.database, select, key(entry))?.pop();
        stored.map_or(Ok(Record::default()), |text| serde_json::from_str(&text)).map_err(|error| {
            Error::new(Code::Format, format!("the record of `{}` is damaged: {error}", entry.name))
        })
    }

    /// Remembers `event`, and says whether it is new.
    fn claim(&self, event: &str) -> Result<bool> {
        let event = Digest::of(event.as_bytes());
        if !execute(&self.database, "INSERT OR IGNORE INTO counted VALUES (?)", [event])? {
            return Ok(false);
        }
        let forgotten = self.database.last_insert_rowid() - EVENTS;
        execute(&self.database, "DELETE FROM counted WHERE rowid <= ?", [forgotten]).map(|_| true)
    }
}
