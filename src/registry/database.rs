//! Opening the SQLite files that hold pins and caches, which many processes use at once.

use std::{fs, path::Path, time::Duration};

use rusqlite::{
    Connection, ErrorCode, ToSql, Transaction, TransactionBehavior,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    At, Code, Error, Result,
    skill::{Digest, Name},
};

/// The format of every stored database. A cache's name holds the release instead.
const VERSION: u32 = 1;

/// Opens a database that cannot be rebuilt, or with no path one that is forgotten on closing.
pub fn open(path: Option<&Path>, schema: &str) -> Result<Connection> {
    let Some(path) = path else { return prepare(Connection::open_in_memory()?, "OFF", schema) };
    connect(path, "FULL", schema)
        .map_err(|error| Error { message: format!("{}: {error}", path.display()), ..error })
}

/// Runs `work` on the cache `name`, and once more on an empty one if that fails.
///
/// Where rows depend on each other, it must be `synced`: a power cut could keep some of a write.
pub fn with_cache<T>(
    folder: &Path,
    name: &str,
    schema: &str,
    synced: bool,
    mut work: impl FnMut(Connection) -> Result<T>,
) -> Result<T> {
    let path = folder.join(format!("{name}-{}.db", env!("CARGO_PKG_VERSION")));
    connect(&path, if synced { "NORMAL" } else { "OFF" }, schema).and_then(&mut work).or_else(|error| {
        tracing::debug!("rebuilding {}: {error}", path.display());
        let _ = fs::remove_file(&path);
        work(open(None, schema)?)
    })
}

fn connect(path: &Path, synchronous: &str, schema: &str) -> Result<Connection> {
    if !path.exists() {
        fs::create_dir_all(path.parent().unwrap_or(path)).at(path)?;
    }
    let database = Connection::open(path)?;
    database.busy_timeout(Duration::from_secs(120))?;
    // A long write keeps readers out only as it commits, so one that holds two files never waits on it in a circle.
    database.pragma_update(None, "cache_spill", false)?;
    prepare(database, synchronous, schema)
}

/// The format of a database, which is 0 until it has been prepared.
pub fn version(database: &Connection) -> Result<u32> {
    Ok(database.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

/// Gives a new database its schema, and refuses one in another format.
pub fn prepare(database: Connection, synchronous: &str, schema: &str) -> Result<Connection> {
    database.pragma_update(None, "synchronous", synchronous)?;
    if version(&database)? == 0 {
        let creating = write(&database)?;
        if version(&database)? == 0 {
            database.execute_batch(schema)?;
            database.pragma_update(None, "user_version", VERSION)?;
        }
        creating.commit()?;
    }
    match version(&database)? {
        VERSION => Ok(database),
        other => Err(Error::new(Code::Format, format!("format {other} needs another release of Soul"))),
    }
}

/// Reads every page, and fails if any is damaged.
pub fn check(database: &Connection) -> Result<()> {
    match column::<String>(database, "PRAGMA integrity_check(1)", [])?.concat().as_str() {
        "ok" => Ok(()),
        _ => Err(Error::new(Code::Format, "the file is damaged")),
    }
}

/// Starts a read and takes its lock, unless a transaction is under way.
pub fn read(database: &Connection) -> Result<Option<Transaction<'_>>> {
    let reading = database.is_autocommit().then(|| database.unchecked_transaction()).transpose()?;
    version(database).map(|_| reading)
}

/// Starts a write, waiting for other writers now rather than failing halfway.
pub fn write(database: &Connection) -> Result<Transaction<'_>> {
    Ok(Transaction::new_unchecked(database, TransactionBehavior::Immediate)?)
}

/// Makes `tables` in `to` hold what they hold in `from`, as of one moment.
pub fn copy(from: &Connection, to: &Connection, tables: &[&str]) -> Result<()> {
    let (_reading, writing) = (read(from)?, write(to)?);
    for table in tables {
        execute(to, &format!("DELETE FROM {table}"), [])?;
        let mut select = from.prepare(&format!("SELECT * FROM {table}"))?;
        let width = select.column_count();
        let mut insert =
            to.prepare(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; width].join(",")))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let values =
                (0..width).map(|at| row.get(at)).collect::<Result<Vec<rusqlite::types::Value>, _>>()?;
            insert.execute(rusqlite::params_from_iter(values))?;
        }
    }
    Ok(writing.commit()?)
}

/// Every row of a query, as tuples.
pub fn rows<T, C>(database: &Connection, sql: &str, params: impl rusqlite::Params) -> Result<C>
where
    T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
    C: FromIterator<T>,
{
    Ok(database.prepare_cached(sql)?.query_map(params, |row| row.try_into())?.collect::<Result<_, _>>()?)
}

/// The first column of every row of a query.
pub fn column<T: FromSql>(database: &Connection, sql: &str, params: impl rusqlite::Params) -> Result<Vec<T>> {
    Ok(database.prepare_cached(sql)?.query_map(params, |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// Runs a statement and says whether it changed a row.
pub fn execute(database: &Connection, sql: &str, params: impl rusqlite::Params) -> Result<bool> {
    Ok(database.prepare_cached(sql)?.execute(params)? > 0)
}

/// Any value in a compact encoding that may change between releases, and so is for caches only.
///
/// It ends in a checksum, since SQLite notices no damage within a value.
pub struct Packed<T>(pub T);

impl<T: Serialize> ToSql for Packed<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        let mut bytes = postcard::to_stdvec(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        bytes.extend(checksum(&bytes));
        to.assign_transient_blob(bytes)
    }
}

impl<T: DeserializeOwned> FromSql for Packed<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let sound = value.as_blob()?.split_last_chunk().filter(|(bytes, sum)| checksum(bytes) == **sum);
        postcard::from_bytes(sound.ok_or(FromSqlError::InvalidType)?.0).map(Self).map_err(FromSqlError::other)
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_le_bytes()
}

macro_rules! stored_as_text {
    ($($type:ty),*) => {$(
        impl ToSql for $type {
            fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
                to.assign_transient_text(self.to_string())
            }
        }

        impl FromSql for $type {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str()?.parse().map_err(FromSqlError::other)
            }
        }
    )*};
}
stored_as_text!(Digest, Name);

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let code = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Code::Busy,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => Code::Format,
            Some(_) => Code::Io,
        };
        Self::new(code, error.to_string())
    }
}
