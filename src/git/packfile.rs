//! Git's pack and index formats, version 2, with no deltas.
//!
//! libgit2's builder can only pack stored objects. Its indexer names a pack before that is synced, and
//! cannot say why a write failed.

use std::io;

use flate2::{Compress, Compression, Crc, FlushCompress};
use sha1::{Digest as _, Sha1};

use super::store::Batch;

pub struct Pack {
    pub name: String,
    pub data: Vec<u8>,
    pub index: Vec<u8>,
}

impl Pack {
    pub fn of(batch: &Batch) -> io::Result<Self> {
        let mut data = [*b"PACK", 2u32.to_be_bytes(), (batch.len() as u32).to_be_bytes()].concat();
        let (mut zlib, mut entries) = (Compress::new(Compression::fast(), true), Vec::new());
        for (id, (kind, bytes)) in batch {
            let start = data.len();
            let mut byte = (kind.raw() as u8) << 4 | (bytes.len() & 0xf) as u8;
            let mut rest = bytes.len() >> 4;
            while rest > 0 {
                data.push(byte | 0x80);
                (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
            }
            data.push(byte);
            // The fastest level spends at most nine bits on a byte.
            let mut deflated = Vec::with_capacity(bytes.len() + bytes.len() / 4 + 128);
            zlib.reset();
            if zlib.compress_vec(bytes, &mut deflated, FlushCompress::Finish)? != flate2::Status::StreamEnd {
                return Err(io::Error::other("an object could not be compressed"));
            }
            data.append(&mut deflated);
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
