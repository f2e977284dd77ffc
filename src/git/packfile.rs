//! Git's pack and index formats, version 2, with no deltas.
//!
//! libgit2's builder can only pack stored objects. Its indexer names a pack before that is synced, and
//! cannot say why a write failed.

use std::{io, thread};

use flate2::{Compress, Compression, Crc, FlushCompress};
use git2::ObjectType;
use sha1::{Digest as _, Sha1};

use super::{Id, store::Batch};

pub struct Pack {
    pub name: String,
    pub data: Vec<u8>,
    pub index: Vec<u8>,
}

impl Pack {
    pub fn of(batch: &Batch) -> io::Result<Self> {
        let mut data = [*b"PACK", 2u32.to_be_bytes(), (batch.len() as u32).to_be_bytes()].concat();
        let (objects, mut entries) = (Vec::from_iter(batch), Vec::new());
        for ((id, _), entry) in objects.iter().zip(entries_of(&objects)) {
            let start = data.len();
            data.extend(entry?);
            let mut crc = Crc::new();
            crc.update(&data[start..]);
            // An offset past 2 GiB would need a further table. Objects are flushed long before that.
            entries.push((id.0.as_bytes(), crc.sum(), i32::try_from(start).map_err(io::Error::other)?));
        }
        let checksum = Sha1::digest(&data);
        data.extend(checksum);

        entries.sort_unstable();
        let mut index = [*b"\xfftOc", 2u32.to_be_bytes()].concat();
        let up_to = |byte| entries.partition_point(|(id, ..)| id[0] <= byte) as u32;
        index.extend((0..=u8::MAX).flat_map(|byte| up_to(byte).to_be_bytes()));
        index.extend(entries.iter().flat_map(|(id, ..)| *id));
        index.extend(entries.iter().flat_map(|(_, crc, _)| crc.to_be_bytes()));
        index.extend(entries.iter().flat_map(|(.., offset)| offset.to_be_bytes()));
        index.extend(checksum);
        index.extend(Sha1::digest(&index));
        Ok(Self { name: hex::encode(checksum), data, index })
    }
}

/// Deflates on threads of its own. The caller holds a lock, which a task that rayon ran meanwhile could want.
fn entries_of(objects: &[(&Id, &(ObjectType, Vec<u8>))]) -> Vec<io::Result<Vec<u8>>> {
    thread::scope(|scope| {
        let shares = objects.chunks(objects.len() / rayon::current_num_threads() + 1).map(|share| {
            scope.spawn(|| {
                let mut zlib = Compress::new(Compression::fast(), true);
                Vec::from_iter(share.iter().map(|(_, (kind, bytes))| entry(&mut zlib, *kind, bytes)))
            })
        });
        Vec::from_iter(shares)
            .into_iter()
            .flat_map(|it| it.join().expect("deflating does not panic"))
            .collect()
    })
}

/// One object as a pack holds it: its kind and size, and then its deflated bytes.
fn entry(zlib: &mut Compress, kind: ObjectType, bytes: &[u8]) -> io::Result<Vec<u8>> {
    // The fastest level spends at most nine bits on a byte.
    let mut entry = Vec::with_capacity(bytes.len() + bytes.len() / 4 + 128);
    let (mut byte, mut rest) = ((kind.raw() as u8) << 4 | (bytes.len() & 0xf) as u8, bytes.len() >> 4);
    while rest > 0 {
        entry.push(byte | 0x80);
        (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
    }
    entry.push(byte);
    zlib.reset();
    match zlib.compress_vec(bytes, &mut entry, FlushCompress::Finish)? {
        flate2::Status::StreamEnd => Ok(entry),
        _ => Err(io::Error::other("an object could not be compressed")),
    }
}
