//! Listing an area. A long-lived program asks about one candidate at a time, so the last listing is kept.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::is_visible;
use crate::{
    At, Result,
    error::if_present,
    skill::{self, RACY},
};

/// Entries by the names that Soul shows.
pub type Listed = BTreeMap<String, OsString>;

/// A folder's device and inode, and when an entry last came or went.
type Stamp = (u64, u64, SystemTime);

static LAST: Mutex<Option<(Stamp, Arc<Listed>)>> = Mutex::new(None);

/// The entries of a folder that could be skills.
pub fn list(folder: &Path) -> Result<Arc<Listed>> {
    let Some(stat) = if_present(fs::metadata(folder)).at(folder)? else { return Ok(Arc::default()) };
    let changed = UNIX_EPOCH + Duration::new(stat.ctime().unsigned_abs(), stat.ctime_nsec() as u32);
    let (stamp, is_settled) = ((stat.dev(), stat.ino(), changed), changed + RACY < SystemTime::now());
    let last = || LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, listed)) = last().as_ref().filter(|(known, _)| *known == stamp) {
        return Ok(listed.clone());
    }
    let listed = Arc::new(read(folder)?);
    *last() = is_settled.then(|| (stamp, listed.clone()));
    Ok(listed)
}

fn read(folder: &Path) -> Result<Listed> {
    let mut entries = BTreeMap::new();
    for entry in if_present(fs::read_dir(folder)).at(folder)?.into_iter().flatten() {
        let entry = entry.at(folder)?;
        let (name, is_file) = (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_file()));
        let shown = name.to_string_lossy().into_owned();
        if is_visible(&shown) && (!is_file || skill::is_loose(&name)) {
            entries.insert(shown, name);
        }
    }
    Ok(entries)
}
