//! Which paths have changed. libgit2's own status cannot be stopped early, and hashes files of any size.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs,
    io::ErrorKind,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use cap_std::fs::{Metadata, MetadataExt};
use git2::{
    Commit, Delta, DiffFile, DiffOptions, Index, IndexEntry, IndexEntryExtendedFlag as Extended,
    IndexEntryFlag, IndexTime, ObjectType, Oid, Repository,
};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{
    Stop, shown,
    work_tree::{FILE_BYTES, WorkTree, as_path},
};

const LISTED: usize = 100;
/// How much is read, in all, to tell whether files that were touched have changed.
const HASHED_BYTES: u64 = 64 << 20;
/// How many names outside the index are checked against the ignore rules.
const STRANGERS: usize = 5000;

const FILE: u32 = 0o100644;
const EXECUTABLE: u32 = 0o100755;
const SYMLINK: u32 = 0o120000;
pub const SUBMODULE: u32 = 0o160000;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Added,
    Modified,
    /// Touched, but too large to compare, unreadable, or stored through a filter.
    PossiblyModified,
    Deleted,
    Conflicted,
    Untracked,
}

/// One side of a change.
#[derive(Clone, Copy)]
pub struct Version {
    pub mode: u32,
    /// None for what is in the working tree.
    pub id: Option<Oid>,
}

pub struct Change {
    pub kind: Kind,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

#[derive(Default)]
pub struct Changes {
    pub staged: Option<Change>,
    pub unstaged: Option<Change>,
}

pub struct Status {
    pub tracked: BTreeMap<Vec<u8>, Changes>,
    untracked: BTreeSet<Vec<u8>>,
    /// Whether tracked changes are left out.
    pub has_more_tracked: bool,
    truncated: bool,
}

impl Status {
    /// None if libgit2 cannot read the index.
    pub fn of(
        repository: &Repository,
        head: Option<&Commit>,
        files: &WorkTree,
    ) -> Result<Option<Self>, Stop> {
        let written = fs::metadata(repository.path().join("index"));
        let written = written.map_or(0, |it| std::os::unix::fs::MetadataExt::mtime(&it));
        let Ok(index) = repository.index() else { return Ok(None) };
        let mut entries: Vec<_> = index.iter().collect();
        // Of a conflict's entries, the one to keep is our side.
        entries.sort_by(|a, b| (&a.path, stage(a) != 2).cmp(&(&b.path, stage(b) != 2)));
        entries.dedup_by(|a, b| a.path == b.path);

        let mut tracked = staged(repository, head, &index, &entries)?;
        let mut scan = Scan { repository, files, written, bytes: HASHED_BYTES, strangers: STRANGERS };
        let unstaged = entries.iter().filter_map(|entry| Some((entry, scan.unstaged(entry)?)));
        for (entry, change) in unstaged.take(LISTED + 1) {
            tracked.entry(entry.path.clone()).or_default().unstaged = Some(change);
        }
        let has_more_tracked = tracked.len() > LISTED;
        let tracked: BTreeMap<_, _> = tracked.into_iter().take(LISTED).collect();
        let mut untracked = BTreeSet::new();
        let truncated =
            has_more_tracked || scan.untracked(&entries, LISTED - tracked.len(), &mut untracked).is_none();
        Ok(Some(Self { tracked, untracked, has_more_tracked, truncated }))
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let kind = |change: &Option<Change>| change.as_ref().map(|it| it.kind);
        let tracked = self.tracked.iter().map(|(path, it)| (path, kind(&it.staged), kind(&it.unstaged)));
        let entries: Vec<_> = tracked
            .chain(self.untracked.iter().map(|path| (path, None, Some(Kind::Untracked))))
            .map(|(path, staged, unstaged)| json!({ "path": shown(path), "staged": staged, "unstaged": unstaged }))
            .collect();
        json!({ "entries": entries, "truncated": self.truncated }).serialize(serializer)
    }
}

impl Change {
    fn between(old: Option<Version>, new: Option<Version>) -> Self {
        let kind = match (old, new) {
            (_, None) => Kind::Deleted,
            (None, _) => Kind::Added,
            _ => Kind::Modified,
        };
        Self { kind, old, new }
    }
}

fn stage(entry: &IndexEntry) -> u16 {
    entry.flags >> 12 & 3
}

fn has(entry: &IndexEntry, flag: Extended) -> bool {
    entry.flags_extended & flag.bits() != 0
}

/// Compares ids only, and reads no file.
fn staged(
    repository: &Repository,
    head: Option<&Commit>,
    index: &Index,
    entries: &[IndexEntry],
) -> Result<BTreeMap<Vec<u8>, Changes>, Stop> {
    let (tree, mut options) = (head.map(Commit::tree).transpose()?, DiffOptions::new());
    let diff =
        repository.diff_tree_to_index(tree.as_ref(), Some(index), Some(options.include_typechange(true)))?;
    let only_announced: HashSet<_> =
        entries.iter().filter(|it| has(it, Extended::INTENT_TO_ADD)).map(|it| &it.path[..]).collect();
    let version =
        |file: DiffFile| file.exists().then(|| Version { mode: file.mode().into(), id: Some(file.id()) });
    let changes = diff.deltas().filter(|delta| delta.status() != Delta::Conflicted).filter_map(|delta| {
        let path = delta.new_file().path_bytes().filter(|path| !only_announced.contains(path))?;
        let change = Change::between(version(delta.old_file()), version(delta.new_file()));
        Some((path.to_vec(), Changes { staged: Some(change), unstaged: None }))
    });
    Ok(changes.take(LISTED + 1).collect())
}

/// One look at the working tree, with what it may still spend.
struct Scan<'a> {
    repository: &'a Repository,
    files: &'a WorkTree<'a>,
    /// When the index was written. A file as young may have changed unseen.
    written: i64,
    bytes: u64,
    strangers: usize,
}

impl Scan<'_> {
    fn unstaged(&mut self, entry: &IndexEntry) -> Option<Change> {
        let is_waived =
            has(entry, Extended::SKIP_WORKTREE) || entry.flags & IndexEntryFlag::VALID.bits() != 0;
        if stage(entry) == 0 && (is_waived || entry.mode == SUBMODULE) {
            return None;
        }
        let old = (!has(entry, Extended::INTENT_TO_ADD))
            .then_some(Version { mode: entry.mode, id: Some(entry.id) });
        let stat = match self.files.stat(as_path(&entry.path)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Some(Change { kind: Kind::PossiblyModified, old, new: old });
            }
            stat => stat.ok().filter(|it| it.is_file() || it.is_symlink()),
        };
        let new = stat.as_ref().map(|stat| Version { mode: self.mode(stat, entry), id: None });
        let change = Change::between(old, new);
        let kind = match stat {
            _ if stage(entry) != 0 => Kind::Conflicted,
            Some(stat) if old.map(|it| it.mode) == new.map(|it| it.mode) => self.compare(entry, &stat)?,
            _ => change.kind,
        };
        Some(Change { kind, ..change })
    }

    fn mode(&self, stat: &Metadata, entry: &IndexEntry) -> u32 {
        let is_executable =
            if self.files.has_modes { stat.mode() & 0o100 != 0 } else { entry.mode == EXECUTABLE };
        match (stat.is_symlink(), is_executable) {
            (true, _) => SYMLINK,
            (_, true) => EXECUTABLE,
            _ => FILE,
        }
    }

    /// None if the content is what the index holds.
    fn compare(&mut self, entry: &IndexEntry, stat: &Metadata) -> Option<Kind> {
        let is_at =
            |time: IndexTime, at: (i64, i64)| at == (time.seconds().into(), time.nanoseconds().into());
        // The index keeps the low 32 bits of a size, or zero for a size that it does not know.
        let is_same_size = entry.file_size == stat.len() as u32;
        if !is_same_size && entry.file_size != 0 {
            return Some(Kind::Modified);
        }
        let is_untouched = is_same_size
            && is_at(entry.mtime, (stat.mtime(), stat.mtime_nsec()))
            && is_at(entry.ctime, (stat.ctime(), stat.ctime_nsec()));
        if is_untouched && stat.mtime() < self.written {
            return None;
        }
        match self.holds(entry, stat.len()) {
            Some(is_same) => (!is_same).then_some(Kind::Modified),
            None => (!is_untouched).then_some(Kind::PossiblyModified),
        }
    }

    /// Whether the file holds the entry's content, if that can be told cheaply.
    fn holds(&mut self, entry: &IndexEntry, size: u64) -> Option<bool> {
        self.bytes = self.bytes.checked_sub(size).filter(|_| size <= FILE_BYTES)?;
        let path = as_path(&entry.path);
        let bytes = self.files.read(path).ok()??;
        let id = Oid::hash_object_ext(ObjectType::Blob, &bytes, self.repository.object_format()).ok()?;
        (id == entry.id || !self.files.is_filtered(path)).then_some(id == entry.id)
    }

    /// Finds up to `room` untracked paths, a folder counting as one. None if there may be more.
    fn untracked(
        &mut self,
        entries: &[IndexEntry],
        room: usize,
        found: &mut BTreeSet<Vec<u8>>,
    ) -> Option<()> {
        let files = self.files;
        let key = |path: &[u8]| if files.ignores_case { path.to_ascii_lowercase() } else { path.to_vec() };
        let mut folders = BTreeSet::from([&b""[..]]);
        for IndexEntry { path, .. } in entries {
            folders.extend(memchr::memchr_iter(b'/', path).map(|slash| &path[..=slash]));
        }
        let known = entries.iter().map(|it| &it.path[..]).chain(folders.iter().copied());
        let known: HashSet<_> = known.map(key).collect();
        let is_known = |path: &[u8]| {
            known.contains(&key(path)) || path.strip_suffix(b"/").is_some_and(|it| known.contains(&key(it)))
        };
        for path in folders.iter().flat_map(|folder| children(files, folder)) {
            if !is_known(&path) && self.counts(&path)? {
                (found.len() < room).then(|| found.insert(path))?;
            }
        }
        Some(())
    }

    /// Whether git would list it: it is not ignored, and is or holds a file. None when too many were checked.
    fn counts(&mut self, path: &[u8]) -> Option<bool> {
        self.strangers = self.strangers.checked_sub(1)?;
        if self.repository.is_path_ignored(as_path(path)).unwrap_or(false) {
            return Some(false);
        }
        if !path.ends_with(b"/")
            || self.files.folder(as_path(path)).is_ok_and(|it| it.exists(Path::new(".git")))
        {
            return Some(true);
        }
        for child in children(self.files, path) {
            if self.counts(&child)? {
                return Some(true);
            }
        }
        Some(false)
    }
}

/// The paths in a folder, read as they are needed. A folder's path ends in a slash.
fn children<'a>(files: &WorkTree, folder: &'a [u8]) -> impl Iterator<Item = Vec<u8>> + use<'a> {
    let entries = files.folder(as_path(folder)).and_then(|it| it.entries()).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name() != ".git").map(move |entry| {
        let slash: &[u8] = if entry.file_type().is_ok_and(|it| it.is_dir()) { b"/" } else { b"" };
        [folder, entry.file_name().as_bytes(), slash].concat()
    })
}
