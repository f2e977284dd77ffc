//! Read-only copies of signed files in the cache, for instructions that refer to their own folder.
//!
//! Only the files are read-only. Read-only folders would make the cache hard to delete.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use crate::{
    At, Result,
    error::if_present,
    home::lock_folder,
    skill::{Digest, File, Files},
};

/// A folder in `store` that holds `files` and nothing else. One that was tampered with is replaced.
pub fn ensure(store: &Path, digest: Digest, files: &Files) -> Result<PathBuf> {
    let folder = store.join(digest.to_string());
    if !is_intact(&folder, files) {
        let _turn = lock_folder(store)?;
        // Another process may have made it meanwhile, and handed it out.
        if !is_intact(&folder, files) {
            replace(store, &folder, files).at(&folder)?;
        }
    }
    Ok(folder)
}

/// Junk counts too: a planted `__pycache__` would run in place of a signed script.
fn is_intact(folder: &Path, files: &Files) -> bool {
    count_matches(folder, folder, files) == Some(files.len())
}

/// How many of `files` are at or under `path`. None if anything else is.
fn count_matches(root: &Path, path: &Path, files: &Files) -> Option<usize> {
    let stat = fs::symlink_metadata(path).ok()?;
    if stat.is_dir() {
        return fs::read_dir(path).ok()?.map(|entry| count_matches(root, &entry.ok()?.path(), files)).sum();
    }
    let file = files.get(path.strip_prefix(root).ok()?.to_str()?)?;
    let is_same = stat.is_file()
        && stat.permissions().mode() & 0o700 == mode(file) & 0o700
        && stat.len() == file.bytes.len() as u64
        && fs::read(path).ok()? == file.bytes;
    is_same.then_some(1)
}

fn replace(store: &Path, folder: &Path, files: &Files) -> io::Result<()> {
    let scratch = tempfile::Builder::new().prefix(".soul-tmp").tempdir_in(store)?;
    let fresh = scratch.path().join("new");
    fs::create_dir(&fresh)?;
    for file in files {
        let path = fresh.join(&file.path);
        fs::create_dir_all(path.parent().unwrap_or(&fresh))?;
        fs::File::options()
            .write(true)
            .create_new(true)
            .mode(mode(file))
            .open(path)?
            .write_all(&file.bytes)?;
    }
    if_present(fs::rename(folder, scratch.path().join("old")))?;
    fs::rename(fresh, folder)
}

fn mode(file: &File) -> u32 {
    if file.executable { 0o555 } else { 0o444 }
}
