//! Git's object ids and trees, as plain values that threads can share.

use std::{collections::BTreeMap, fmt, io::Write};

use git2::{ObjectType, Oid};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha1::{Digest as _, Sha1};

use crate::skill::File;

/// The name of a git object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(super) Oid);

impl Id {
    /// Plain SHA-1 is much faster than libgit2's, which looks for collisions. One could only
    /// spoil its own author's draft: what is served must match a SHA-256 digest.
    pub(super) fn of(kind: ObjectType, bytes: &[u8]) -> Self {
        let hash = Sha1::new_with_prefix(format!("{kind} {}\0", bytes.len())).chain_update(bytes).finalize();
        Self(Oid::from_bytes(&hash).expect("a SHA-1 is an id"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.0.as_bytes().serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let oid = if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse()
        } else {
            Oid::from_bytes(Deserialize::deserialize(deserializer)?)
        };
        oid.map(Self).map_err(de::Error::custom)
    }
}

/// What a path in a tree holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub mode: u32,
    pub id: Id,
}

impl Node {
    const FOLDER: u32 = 0o040_000;
    const FILE: u32 = 0o100_644;
    const EXECUTABLE: u32 = 0o100_755;

    pub fn folder(id: Id) -> Self {
        Self { mode: Self::FOLDER, id }
    }

    pub fn file(id: Id, executable: bool) -> Self {
        Self { mode: if executable { Self::EXECUTABLE } else { Self::FILE }, id }
    }

    /// The node that `file` would have, without storing it.
    pub fn of_file(file: &File) -> Self {
        Self::file(Id::of(ObjectType::Blob, &file.bytes), file.executable)
    }

    /// The node that a folder of `files` would have, without storing it.
    pub fn of_folder(files: &[File]) -> Self {
        Self::folder(build(files, 0, &mut Id::of))
    }

    pub fn as_folder(self) -> Option<Id> {
        (self.mode == Self::FOLDER).then_some(self.id)
    }

    /// Whether this is a regular file, and so neither a link nor a submodule.
    pub fn is_file(self) -> bool {
        matches!(self.mode, Self::FILE | Self::EXECUTABLE)
    }

    pub fn is_executable(self) -> bool {
        self.mode == Self::EXECUTABLE
    }
}

/// One folder's entries. Names are bytes, since the user's own files need not have Unicode names.
#[derive(Clone, Debug, Default)]
pub struct Tree(pub(super) BTreeMap<Box<[u8]>, Node>);

impl Tree {
    pub(super) fn parse(mut bytes: &[u8]) -> Option<Self> {
        let mut entries = Vec::new();
        while !bytes.is_empty() {
            let (space, end) = (memchr::memchr(b' ', bytes)?, memchr::memchr(0, bytes)?);
            let mode = u32::from_str_radix(str::from_utf8(&bytes[..space]).ok()?, 8).ok()?;
            let id = Id(Oid::from_bytes(bytes.get(end + 1..end + 21)?).ok()?);
            entries.push((bytes.get(space + 1..end)?.into(), Node { mode, id }));
            bytes = &bytes[end + 21..];
        }
        let count = entries.len();
        // With a name given twice, git and Soul might each see a different file.
        Some(Self(entries.into_iter().collect())).filter(|tree| tree.0.len() == count)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        // Git sorts a folder as if its name ended in a slash.
        fn key<'a>(name: &'a [u8], node: &Node) -> impl Iterator<Item = &'a u8> + use<'a> {
            name.iter().chain(node.as_folder().map(|_| &b'/'))
        }
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_by(|a, b| key(a.0, a.1).cmp(key(b.0, b.1)));
        let mut bytes = Vec::new();
        for (name, node) in entries {
            write!(bytes, "{:o} ", node.mode).expect("memory can be written");
            bytes.extend_from_slice(name);
            bytes.push(0);
            bytes.extend_from_slice(node.id.0.as_bytes());
        }
        bytes
    }

    pub fn get(&self, name: &str) -> Option<Node> {
        self.0.get(name.as_bytes()).copied()
    }

    /// The entries. A name that is not Unicode is shown with replacement characters.
    pub fn entries(&self) -> impl Iterator<Item = (String, Node)> {
        self.0.iter().map(|(name, node)| (String::from_utf8_lossy(name).into_owned(), *node))
    }

    /// The entries that differ in `new`, as name, old node and new node.
    pub fn changes(&self, new: &Self) -> Vec<(String, Option<Node>, Option<Node>)> {
        let (mut olds, mut news) = (self.0.iter().peekable(), new.0.iter().peekable());
        let mut changes = Vec::new();
        while let Some(name) = olds.peek().into_iter().chain(news.peek()).map(|entry| entry.0).min() {
            let old = olds.next_if(|entry| entry.0 == name).map(|entry| *entry.1);
            let new = news.next_if(|entry| entry.0 == name).map(|entry| *entry.1);
            if old != new {
                changes.push((String::from_utf8_lossy(name).into_owned(), old, new));
            }
        }
        changes
    }
}

/// Passes every object of a folder to `put`. The files are sorted, and share `skip` bytes of path.
pub(super) fn build(files: &[File], skip: usize, put: &mut impl FnMut(ObjectType, &[u8]) -> Id) -> Id {
    fn first(file: &File, skip: usize) -> &str {
        file.path[skip..].split('/').next().unwrap_or_default()
    }
    let mut tree = Tree::default();
    for group in files.chunk_by(|a, b| first(a, skip) == first(b, skip)) {
        let name = first(&group[0], skip);
        let node = match group {
            [file, ..] if file.path.len() == skip + name.len() => {
                Node::file(put(ObjectType::Blob, &file.bytes), file.executable)
            }
            _ => Node::folder(build(group, skip + name.len() + 1, put)),
        };
        tree.0.insert(name.as_bytes().into(), node);
    }
    put(ObjectType::Tree, &tree.to_bytes())
}
