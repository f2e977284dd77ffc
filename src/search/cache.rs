//! Where the index is kept, and how it stays true among processes, crashes and people who tidy up.
//!
//! Whoever updates the index holds a lock, and ends by writing a [`Seal`]. An index whose files do not
//! match its seal is thrown away unread.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use tantivy::Index;

use super::index::{self, Reader};
use crate::{At, Result, Shelf, error::if_present, skill::Digest};

/// Raise this when the fields or the words of the index change.
const FORMAT: u32 = 2;

/// What an index stands for.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Seal {
    /// The version of the shelf that it equals, if it is known to equal one.
    version: Option<u64>,
    /// The names, sizes and times of its files, hashed. None for an index in memory.
    files: Option<u64>,
}

/// The index of one stack of registries.
pub struct Cache {
    folder: PathBuf,
    open: Option<(Seal, Arc<Reader>)>,
    /// Stands in while the folder cannot be used.
    in_memory: Option<Index>,
}

impl Cache {
    pub fn of(shelf: &Shelf) -> Self {
        let roots: Vec<_> =
            shelf.catalogs().iter().map(|it| it.root().as_os_str().as_encoded_bytes()).collect();
        let releases = format!("search/{}-{FORMAT}", env!("CARGO_PKG_VERSION"));
        let folder = shelf.home().cache.join(releases).join(Digest::of(roots.join(&0)).short());
        Self { folder, open: None, in_memory: None }
    }

    /// A reader of exactly what is live now.
    pub fn current(&mut self, shelf: &Shelf) -> Result<Arc<Reader>> {
        let version = shelf.version()?;
        // The files are mapped into memory, so they must not be read once someone has changed them.
        let holds = |seal: &Seal| {
            seal.version == Some(version) && (seal.files.is_none() || seal.files == self.files().ok())
        };
        if let Some((_, reader)) = self.open.as_ref().filter(|(seal, _)| holds(seal)) {
            return Ok(reader.clone());
        }
        let (seal, reader) = self.on_disk(shelf, version).or_else(|error| {
            tracing::debug!("searching without {}: {error}", self.folder.display());
            let _ = fs::remove_file(self.seal_path());
            let index = self.in_memory.get_or_insert_with(|| Index::create_in_ram(index::schema().0));
            Result::<_>::Ok((Seal { version: update(index, shelf)?, files: None }, Reader::open(index)?))
        })?;
        Ok(self.open.insert((seal, Arc::new(reader))).1.clone())
    }

    fn on_disk(&self, shelf: &Shelf, version: u64) -> Result<(Seal, Reader)> {
        let (folder, seal_path) = (&self.folder, self.seal_path());
        fs::create_dir_all(folder).at(folder)?;
        let lock = File::create(folder.with_extension("lock")).at(folder)?;
        lock.lock().at(folder)?;

        let files = Some(self.files().at(folder)?);
        let seal = fs::read(&seal_path).ok().and_then(|bytes| serde_json::from_slice::<Seal>(&bytes).ok());
        let index = match seal.filter(|seal| seal.files == files) {
            Some(seal) if seal.version == Some(version) => {
                return Ok((seal, Reader::open(&Index::open_in_dir(folder)?)?));
            }
            Some(_) => Index::open_in_dir(folder)?,
            None => {
                if_present(fs::remove_dir_all(folder)).and_then(|_| fs::create_dir(folder)).at(folder)?;
                Index::create_in_dir(folder, index::schema().0)?
            }
        };
        let seal = Seal { version: update(&index, shelf)?, files: Some(self.files().at(folder)?) };
        fs::write(&seal_path, serde_json::to_vec(&seal).at(&seal_path)?).at(&seal_path)?;
        Ok((seal, Reader::open(&index)?))
    }

    fn seal_path(&self) -> PathBuf {
        self.folder.with_extension("json")
    }

    fn files(&self) -> io::Result<u64> {
        let mut files = Vec::new();
        for file in fs::read_dir(&self.folder)? {
            let (name, stat) = file.and_then(|file| Ok((file.file_name(), file.metadata()?)))?;
            files.push((name, stat.len(), stat.ino(), stat.ctime(), stat.ctime_nsec()));
        }
        files.sort();
        let mut hasher = DefaultHasher::new();
        files.hash(&mut hasher);
        Ok(hasher.finish())
    }
}

/// Updates `index`, and returns the version that it now equals, unless the shelf changed meanwhile or
/// a skill could not be read. The next query then looks again.
fn update(index: &Index, shelf: &Shelf) -> Result<Option<u64>> {
    let version = shelf.version()?;
    Ok((index::update(index, shelf)? && shelf.version()? == version).then_some(version))
}
