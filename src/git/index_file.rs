//! Git's index file, versions 2 and 3. Entries that do not change are carried over as bytes.
//!
//! libgit2 parses, maps and writes them all, and moves the whole list for each new one.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use sha1::{Digest as _, Sha1};

use super::Node;

/// Where an entry has its fields.
const MODIFIED: usize = 8;
const SIZE: usize = 36;
const FLAGS: usize = 60;

const STAGE: u16 = 0x3000;
const EXTENDED: u16 = 0x4000;
const SKIP_WORKTREE: u16 = 0x4000;

#[derive(Default)]
pub struct IndexFile<'a> {
    entries: Vec<Entry<'a>>,
    /// The extension that lets a merge's resolution be undone. The others are caches, which git rebuilds.
    undo: &'a [u8],
}

struct Entry<'a> {
    path: &'a [u8],
    bytes: Cow<'a, [u8]>,
}

impl<'a> IndexFile<'a> {
    /// None if it is damaged, of version 4, split or sparse.
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let (body, checksum) = file.split_last_chunk::<20>()?;
        let is_whole = *checksum == [0; 20] || Sha1::digest(body) == *checksum;
        if !(is_whole && body.starts_with(b"DIRC") && matches!(long(body, 4)?, 2 | 3)) {
            return None;
        }
        let (mut index, count, mut rest) = (Self::default(), long(body, 8)?, &body[12..]);
        for _ in 0..count {
            let start = if short(rest, FLAGS)? & EXTENDED == 0 { FLAGS + 2 } else { FLAGS + 4 };
            let end = start + memchr::memchr(0, rest.get(start..)?)?;
            let bytes = rest.split_off(..padded(end))?;
            index.entries.push(Entry { path: &bytes[start..end], bytes: bytes.into() });
        }
        while !rest.is_empty() {
            match rest.split_off(..8 + long(rest, 4)? as usize)? {
                extension if extension.starts_with(b"REUC") => index.undo = extension,
                // A capital marks an extension as optional.
                extension if extension[0].is_ascii_uppercase() => {}
                _ => return None,
            }
        }
        Some(index)
    }

    pub fn has_conflicts(&self) -> bool {
        self.entries.iter().any(|entry| entry.has(FLAGS, STAGE))
    }

    /// The paths that git leaves out of the working folder.
    pub fn skipped(&self) -> impl Iterator<Item = &[u8]> {
        let is_skipped = |it: &&Entry| it.has(FLAGS, EXTENDED) && it.has(FLAGS + 2, SKIP_WORKTREE);
        self.entries.iter().filter(is_skipped).map(|entry| entry.path)
    }

    /// Has git read again each file that is as young as the index was: it may have changed unseen.
    pub fn distrust_since(&mut self, written: i64) {
        for entry in &mut self.entries {
            if long(&entry.bytes, MODIFIED).is_some_and(|modified| i64::from(modified) >= written) {
                entry.bytes.to_mut()[SIZE..SIZE + 4].fill(0);
            }
        }
    }

    /// Puts `files` in the place of all that is at or below `paths`, and of any file where they need a folder.
    pub fn replace(&mut self, paths: &BTreeSet<String>, files: &'a BTreeMap<String, Node>) {
        let from = |bound: &str| self.entries.partition_point(|entry| entry.path < bound.as_bytes());
        let mut stays = vec![true; self.entries.len()];
        let folders = files.keys().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at]));
        for path in paths.iter().map(String::as_str).chain(folders) {
            stays[from(path)..from(&format!("{path}\0"))].fill(false);
        }
        paths.iter().for_each(|path| stays[from(&format!("{path}/"))..from(&format!("{path}0"))].fill(false));
        let mut stays = stays.into_iter();
        self.entries.retain(|_| stays.next() == Some(true));
        self.entries.extend(files.iter().map(|(path, node)| Entry::new(path.as_bytes(), *node)));
        // Two sorted runs, which this merges in one pass.
        self.entries.sort_by_key(|entry| entry.path);
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let version = if self.entries.iter().any(|entry| entry.has(FLAGS, EXTENDED)) { 3u32 } else { 2 };
        let header = [*b"DIRC", version.to_be_bytes(), (self.entries.len() as u32).to_be_bytes()];
        let entries = self.entries.iter().map(|entry| &*entry.bytes);
        let parts: Vec<_> =
            [header.as_flattened()].into_iter().chain(entries).chain([self.undo, &[0; 20]]).collect();
        let mut file = parts.concat();
        let (body, checksum) = file.split_last_chunk_mut::<20>().expect("room was left for it");
        *checksum = Sha1::digest(body).into();
        file
    }
}

impl<'a> Entry<'a> {
    /// It has no stat data, so git compares the file's content once.
    fn new(path: &'a [u8], node: Node) -> Self {
        let length = (path.len().min(0xfff) as u16).to_be_bytes();
        let mut bytes =
            [&[0; 24][..], &node.mode.to_be_bytes(), &[0; 12], node.id.0.as_bytes(), &length, path].concat();
        bytes.resize(padded(bytes.len()), 0);
        Self { path, bytes: bytes.into() }
    }

    fn has(&self, field: usize, flags: u16) -> bool {
        short(&self.bytes, field).is_some_and(|it| it & flags != 0)
    }
}

/// An entry ends with one to eight NULs.
fn padded(length: usize) -> usize {
    (length + 1).next_multiple_of(8)
}

fn long(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn short(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::git::{Repo, run};

    #[test]
    fn git_reads_back_what_it_would_have_written_itself() {
        let dir = tempfile::tempdir().unwrap();
        let repo = Repo::create(dir.path()).unwrap();
        let git = |args: &[&str]| String::from_utf8(run(repo.git().args(args)).unwrap()).unwrap();
        let (path, mut random) = (repo.git_dir().join("index"), fastrand::Rng::with_seed(7));
        // These sort on either side of the slash, and make every length of padding.
        let names = ["a", "a-", "a.b", "a0", "abcd", "é-long", "abcdefg", "abcdefgh"];
        fs::write(dir.path().join("mine"), "").unwrap();
        git(&["add", "--intent-to-add", "mine"]);
        for round in 0..40u8 {
            let place =
                (0..random.usize(1..4)).map(|_| names[random.usize(..8)]).collect::<Vec<_>>().join("/");
            let node = Node::file(crate::git::Id(repo.repository.blob(&[round]).unwrap()), random.bool());
            let file = (random.u8(..4) > 0).then(|| format!("{place}{}", ["", "/a"][random.usize(..2)]));
            let before = fs::read(&path).unwrap();
            git(&["rm", "-rqf", "--cached", "--ignore-unmatch", &place]);
            if let Some(file) = &file {
                let entry = format!("{:o},{},{file}", node.mode, node.id);
                git(&["update-index", "--add", "--replace", "--cacheinfo", &entry]);
            }
            let expected = git(&["ls-files", "--stage", "--debug"]);

            let (mut index, files) =
                (IndexFile::parse(&before).unwrap(), file.map(|it| (it, node)).into_iter().collect());
            index.replace(&[place].into(), &files);
            fs::write(&path, index.to_bytes()).unwrap();
            assert_eq!(git(&["ls-files", "--stage", "--debug"]), expected);
        }
        git(&["fsck"]);

        let whole = fs::read(&path).unwrap();
        assert!((0..whole.len()).all(|length| IndexFile::parse(&whole[..length]).is_none()));
    }
}
