//! Putting new objects on disk so that they survive a power cut.

use std::{
    collections::HashMap,
    fs,
    io::{self, Write},
    path::Path,
};

use flate2::{Compress, Compression, FlushCompress};
use git2::{ConfigLevel, ObjectType, Repository};
use sha1::{Digest as _, Sha1};

use super::Id;
use crate::{At, Result};

pub type Batch = HashMap<Id, (ObjectType, Vec<u8>)>;

/// From this many objects on, one pack beats a file and an fsync for each. Git draws the same line.
const PACK_FROM: usize = 100;

/// Opens the repository with fsync turned on, for this handle only.
pub fn open_durable(git_dir: &Path) -> Result<Repository> {
    const SETTING: &str = "[core]\n\tfsyncObjectFiles = true\n";
    let path = git_dir.join("soul/durable.config");
    // Compared rather than trusted, as nothing else may enter the configuration this way.
    if fs::read(&path).ok().as_deref() != Some(SETTING.as_bytes()) {
        fs::create_dir_all(git_dir.join("soul")).and_then(|()| fs::write(&path, SETTING)).at(&path)?;
    }
    let repository = Repository::open(git_dir)?;
    repository.config()?.add_file(&path, ConfigLevel::App, true)?;
    Ok(repository)
}

pub fn write(git_dir: &Path, batch: &Batch) -> Result<()> {
    let repository = open_durable(git_dir)?;
    let odb = repository.odb()?;
    if batch.len() < PACK_FROM {
        return batch.values().try_for_each(|(kind, bytes)| Ok(odb.write(*kind, bytes).map(drop)?));
    }
    let folder = repository.commondir().join("objects/pack");
    let pack = pack(batch).at(&folder)?;
    let checksum = Sha1::digest(&pack);
    let mut writer = odb.packwriter()?;
    writer.write_all(&pack).and_then(|()| writer.write_all(&checksum)).at(&folder)?;
    writer.commit()?;
    let name = folder.join(format!("pack-{}", hex::encode(checksum)));
    for path in [name.with_extension("pack"), name.with_extension("idx"), folder] {
        fs::File::open(&path).and_then(|file| file.sync_all()).at(&path)?;
    }
    Ok(())
}

/// A version 2 pack with no deltas, less its checksum. libgit2's builder can only pack stored objects.
fn pack(batch: &Batch) -> io::Result<Vec<u8>> {
    let mut pack = [b"PACK".as_slice(), &2u32.to_be_bytes(), &(batch.len() as u32).to_be_bytes()].concat();
    let mut zlib = Compress::new(Compression::fast(), true);
    for (kind, bytes) in batch.values() {
        let mut byte = (kind.raw() as u8) << 4 | (bytes.len() & 0xf) as u8;
        let mut rest = bytes.len() >> 4;
        while rest > 0 {
            pack.push(byte | 0x80);
            (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
        }
        pack.push(byte);
        // The fastest level spends at most nine bits on a byte.
        let mut deflated = Vec::with_capacity(bytes.len() + bytes.len() / 4 + 128);
        zlib.reset();
        if zlib.compress_vec(bytes, &mut deflated, FlushCompress::Finish)? != flate2::Status::StreamEnd {
            return Err(io::Error::other("an object could not be compressed"));
        }
        pack.append(&mut deflated);
    }
    Ok(pack)
}
