//! One skill on disk: looking at it without opening a file, then reading it. Neither follows a symlink.

use std::{
    fs::{self, Metadata},
    io::{self, Read},
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rustix::fs::{Mode, OFlags, open, openat};

use super::{
    Digest, File, Files, Finding, Level, MAIN_FILE, NOTES_FILE, Snapshot, check_path,
    files::{is_main, oversize, oversize_file},
    finding::Findings,
    is_junk, limits,
    path::markdown_stem,
};
use crate::error::if_present;

/// Folders and refused entries are not files, but there must be an end to them too.
const MAX_ENTRIES: usize = 4 * limits::FILES;

/// A file this young could change again with no change in its time stamp, on the coarsest file systems.
pub const RACY: Duration = Duration::from_secs(2);

/// The names, sizes and times of a skill's files: a folder's, or a loose `NAME.md` as `SKILL.md`.
#[derive(Clone, Debug)]
pub struct Listing {
    root: PathBuf,
    is_loose: bool,
    entries: Vec<Entry>,
    /// Whether the walk stopped at a limit.
    is_cut_short: bool,
    problems: Findings,
    changed_at: SystemTime,
}

#[derive(Clone, Debug)]
struct Entry {
    path: String,
    size: u64,
    /// Mode, inode, and the seconds and nanoseconds of mtime and ctime.
    identity: (u32, u64, [i64; 4]),
}

impl Listing {
    /// Looks at `path`. `None` if nothing is there but junk and notes. Any trouble becomes a problem of the
    /// [`Snapshot`].
    pub fn of(path: &Path) -> Option<Self> {
        let mut listing = Self {
            // With a trailing slash, the system would follow a symlink.
            root: path.components().collect(),
            is_loose: false,
            entries: Vec::new(),
            is_cut_short: false,
            problems: Findings::default(),
            changed_at: UNIX_EPOCH,
        };
        match if_present(fs::symlink_metadata(&listing.root)).transpose()? {
            Ok(metadata) if metadata.is_dir() => {
                listing.note_time(&metadata);
                listing.walk();
            }
            Ok(metadata) if markdown_stem(&path.file_name()?.to_string_lossy()).is_some() => {
                listing.is_loose = true;
                listing.add(MAIN_FILE.into(), &metadata);
            }
            Ok(metadata) if metadata.is_symlink() => listing.add(String::new(), &metadata),
            Ok(_) => return None,
            Err(error) => listing.problems.push(unreadable("", &error)),
        }
        listing.entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let has_content = listing.entries.iter().any(|entry| entry.path != NOTES_FILE);
        (has_content || !listing.problems.is_empty()).then_some(listing)
    }

    /// A value that changes whenever a file does, unless that is within the clock's tick of
    /// [`changed_at`](Self::changed_at).
    pub fn stamp(&self) -> Digest {
        let entries: Vec<_> =
            self.entries.iter().map(|entry| (&entry.path, entry.size, entry.identity)).collect();
        let seen = (entries, self.problems.clone().worst_first());
        Digest::of(postcard::to_stdvec(&seen).expect("a listing is plain data"))
    }

    /// The newest ctime or mtime of any file or folder. An mtime in the future is ignored.
    pub fn changed_at(&self) -> SystemTime {
        self.changed_at
    }

    /// Reads the files. Of a skill over a limit, only `SKILL.md` and the notes are read, to say what it is.
    pub fn read(&self) -> Snapshot {
        let mut problems = self.problems.clone();
        let mut reader = Reader { listing: self, folder: None };
        let (mut files, mut total) = (Vec::new(), 0);
        for Entry { path, size, .. } in &self.entries {
            let room =
                if is_main(path) { limits::MAIN_BYTES } else { limits::BYTES }.min(limits::BYTES - total);
            if *size > room && (self.is_cut_short || is_main(path)) {
                continue;
            }
            if self.is_cut_short && !is_main(path) && path != NOTES_FILE {
                continue;
            }
            match reader.read(path, room) {
                Ok(file) if file.bytes.len() as u64 > room => {
                    problems.push(problem("limit", path, "grew past the limit while it was read"));
                    break;
                }
                Ok(file) => {
                    total += file.bytes.len() as u64;
                    files.push(file);
                }
                Err(error) => problems.push(unreadable(path, &error)),
            }
        }
        Snapshot { problems: problems.worst_first(), ..Files::from(files).into() }
    }

    fn walk(&mut self) {
        let mut folders = vec![String::new()];
        let (mut visited, mut files, mut bytes) = (0, 0, 0_u64);
        while let Some(folder) = folders.pop() {
            let Some(children) = self.present(&folder, fs::read_dir(self.root.join(&folder))) else {
                continue;
            };
            for child in children {
                let Some(child) = self.present(&folder, child) else { break };
                let name = child.file_name();
                if is_junk(&name) {
                    continue;
                }
                visited += 1;
                if visited > MAX_ENTRIES {
                    let message = format!("the skill holds more than {MAX_ENTRIES} files and folders");
                    return self.cut_short(problem("limit", "", message));
                }
                let path = Path::new(&folder).join(&name).to_string_lossy().into_owned();
                if let Some(finding) = refusal(&path, name.to_str().is_some()) {
                    self.problems.push(finding);
                    continue;
                }
                let Some(metadata) = self.present(&path, child.metadata()) else { continue };
                if metadata.is_dir() {
                    self.note_time(&metadata);
                    folders.push(path);
                    continue;
                }
                files += usize::from(path != NOTES_FILE);
                bytes = bytes.saturating_add(metadata.len());
                self.add(path, &metadata);
                if let Some(finding) = oversize(files, bytes) {
                    return self.cut_short(finding);
                }
            }
        }
    }

    fn cut_short(&mut self, finding: Finding) {
        self.is_cut_short = true;
        self.problems.push(finding);
    }

    /// The value, if there is one. What vanished in mid-walk is simply not there; other trouble is a problem.
    fn present<T>(&mut self, path: &str, result: io::Result<T>) -> Option<T> {
        if_present(result).inspect_err(|error| self.problems.push(unreadable(path, error))).ok()?
    }

    fn add(&mut self, path: String, metadata: &Metadata) {
        self.note_time(metadata);
        if metadata.is_symlink() {
            let message = "a symbolic link, whose target can change after review; copy the target here";
            self.problems.push(problem("symlink", &path, message));
        } else if !metadata.is_file() {
            self.problems.push(unreadable(&path, &not_a_file()));
        } else {
            oversize_file(&path, metadata.len()).into_iter().for_each(|finding| self.problems.push(finding));
            let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
            self.entries.push(Entry {
                path,
                size: metadata.len(),
                identity: (metadata.mode(), metadata.ino(), times),
            });
        }
    }

    fn note_time(&mut self, metadata: &Metadata) {
        let since_epoch =
            Duration::new(metadata.ctime().try_into().unwrap_or(0), metadata.ctime_nsec() as u32);
        // Anybody can set an mtime, and a skill with one in the future would never seem to have settled.
        let modified = metadata.modified().ok().filter(|&time| time <= SystemTime::now());
        self.changed_at = self.changed_at.max(UNIX_EPOCH + since_epoch).max(modified.unwrap_or(UNIX_EPOCH));
    }
}

/// Why nothing at `path` can be part of a skill.
fn refusal(path: &str, is_unicode: bool) -> Option<Finding> {
    if !is_unicode {
        return Some(problem("bad-path", path, "the name is not UTF-8"));
    }
    let fault = check_path(path).err()?;
    Some(problem(if path.split('/').count() > limits::DEPTH { "limit" } else { "bad-path" }, path, fault))
}

/// An error at `path`, or about the whole skill if that is empty.
fn problem(code: &str, path: &str, message: impl Into<String>) -> Finding {
    let finding = Finding::new(Level::Error, code, message);
    if path.is_empty() { finding } else { finding.at(path, None) }
}

fn unreadable(path: &str, error: &io::Error) -> Finding {
    problem("unreadable", path, format!("cannot be read: {error}"))
}

fn not_a_file() -> io::Error {
    io::Error::other("it is a pipe, a socket or a device")
}

/// Opens files one component at a time, so that a folder swapped for a symlink since the walk leads nowhere.
struct Reader<'a> {
    listing: &'a Listing,
    /// The folder of the last file, which the next one usually shares.
    folder: Option<(&'a str, OwnedFd)>,
}

impl<'a> Reader<'a> {
    /// Without `NONBLOCK`, opening a file that has just become a pipe would wait for ever.
    const FILE: OFlags =
        OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
    const FOLDER: OFlags = Self::FILE.union(OFlags::DIRECTORY);

    /// Reads a file, but no more than one byte past `room`.
    fn read(&mut self, path: &'a str, room: u64) -> io::Result<File> {
        let file = fs::File::from(self.open(path)?);
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(not_a_file());
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(room) as usize + 1);
        file.take(room + 1).read_to_end(&mut bytes)?;
        Ok(File { path: path.into(), executable: metadata.mode() & 0o100 != 0, bytes })
    }

    fn open(&mut self, path: &'a str) -> rustix::io::Result<OwnedFd> {
        let Listing { root, is_loose, .. } = self.listing;
        if *is_loose {
            return open(root, Self::FILE, Mode::empty());
        }
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let folder = match self.folder.take() {
            Some((last, folder)) if last == parent => folder,
            _ => parent
                .split_terminator('/')
                .try_fold(open(root, Self::FOLDER, Mode::empty())?, |above, name| {
                    openat(above, name, Self::FOLDER, Mode::empty())
                })?,
        };
        openat(&self.folder.insert((parent, folder)).1, name, Self::FILE, Mode::empty())
    }
}
