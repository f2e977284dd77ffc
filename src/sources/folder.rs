//! A source as a plain folder: unpacking one within limits, and reading the skills in it.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::{
    At, Code, Error, Home, Result,
    skill::{self, Files, Listing, Name, Snapshot, limits},
};

/// Files and folders that one source may unpack to.
const ENTRIES: usize = 100_000;
/// Bytes that one source may unpack to.
pub const BYTES: u64 = 512 << 20;

/// Where sources are fetched and unpacked.
pub fn workspace(home: &Home) -> Result<PathBuf> {
    let folder = home.cache.join("sources");
    fs::create_dir_all(&folder).at(&folder).map(|()| folder)
}

/// Skills on disk.
pub struct Folder {
    pub root: PathBuf,
    /// What the source has and the folder lacks, with the reason. A skill with a gap is not read.
    gaps: BTreeMap<PathBuf, String>,
    _unpacked: Option<TempDir>,
}

impl Folder {
    /// One of the user's own folders or files.
    pub fn local(path: &Path) -> Result<Self> {
        Ok(Self { root: path.canonicalize().at(path)?, gaps: BTreeMap::new(), _unpacked: None })
    }

    /// The skills at or under `subfolder`.
    pub fn skills(&self, subfolder: &str) -> Result<Vec<PathBuf>> {
        match self.join(subfolder) {
            start if start.exists() => skill::discover(&start),
            _ => Ok(Vec::new()),
        }
    }

    /// Unlike [`Path::join`], adds no slash to a root that is a file.
    pub fn join(&self, subfolder: &str) -> PathBuf {
        self.root.join(subfolder).components().collect()
    }

    /// The way from the root to `path`.
    pub fn below(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }

    /// All the files of a skill, or the reason why not. Notes that it brings along are claims, and are dropped.
    pub fn read(&self, path: &Path) -> Result<Files> {
        if let Some((gap, why)) =
            self.gaps.range(path.to_owned()..).next().filter(|it| it.0.starts_with(path))
        {
            return Err(Error::new(Code::Blocked, format!("{}: {why}", self.below(gap))));
        }
        let Snapshot { files, problems, .. } = snapshot(path);
        let Some(problem) = problems.first() else { return Ok(files) };
        let file = problem.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
        Err(Error::new(Code::Blocked, format!("{file}{} ({})", problem.message, problem.code)))
    }
}

fn snapshot(path: &Path) -> Snapshot {
    Listing::of(path).map(|listing| listing.read()).unwrap_or_default()
}

/// The names that the skill at `path` answers to: its own, and its folder's.
pub fn names(path: &Path) -> Vec<Name> {
    let stem = skill::stem(path);
    [skill::inspect(&snapshot(path), &stem).name].into_iter().chain(Name::slug(&stem)).collect()
}

/// Fills a temporary [`Folder`]. It makes only folders and regular files, so no path can lead out of it.
pub struct Unpacker {
    folder: Folder,
    entries: usize,
    bytes: u64,
}

impl Unpacker {
    /// The root is called `name`, for the sake of a skill at the top.
    pub fn new(workspace: &Path, name: &str) -> Result<Self> {
        let unpacked = TempDir::new_in(workspace).at(workspace)?;
        let root = unpacked.path().join(Name::slug(name).as_deref().unwrap_or("skill"));
        fs::create_dir(&root).at(&root)?;
        let folder = Folder { root, gaps: BTreeMap::new(), _unpacked: Some(unpacked) };
        Ok(Self { folder, entries: 0, bytes: 0 })
    }

    /// Counts an entry, and says whether to go on with it.
    pub fn admits(&mut self, path: &str) -> Result<bool> {
        self.entries += 1;
        check_entries(self.entries)?;
        if path.split('/').any(|name| skill::is_junk(name.as_ref())) {
            return Ok(false);
        }
        let Err(why) = skill::check_path(path) else { return Ok(true) };
        self.folder.gaps.insert(self.folder.root.join(path), why);
        Ok(false)
    }

    /// Writes an admitted file. Callers read at most one byte past a skill's limit.
    pub fn file(&mut self, path: &str, bytes: &[u8], executable: bool) -> Result<()> {
        self.bytes += bytes.len() as u64;
        if self.bytes > BYTES {
            return Err(too_much(format!("{} MiB", BYTES >> 20)));
        }
        if bytes.len() as u64 > limits::BYTES {
            return self.oversize(path);
        }
        let target = self.folder.root.join(path);
        match create(&target, bytes, executable) {
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotADirectory) => {
                self.folder.gaps.insert(target, "another entry has the same name".into());
                Ok(())
            }
            written => written.at(&target),
        }
    }

    /// Stands in for an admitted file that no skill could hold.
    pub fn oversize(&mut self, path: &str) -> Result<()> {
        self.gap(path, &format!("larger than {} MiB (limit)", limits::BYTES >> 20))
    }

    /// Stands in for an admitted entry with an empty file, so that its skill is still found and reported.
    pub fn gap(&mut self, path: &str, why: &str) -> Result<()> {
        self.folder.gaps.insert(self.folder.root.join(path), why.into());
        self.file(path, &[], false)
    }

    pub fn finish(self) -> Folder {
        self.folder
    }
}

/// Refuses a source that has too many files and folders.
pub fn check_entries(count: usize) -> Result<()> {
    if count > ENTRIES { Err(too_much(format!("{ENTRIES} files and folders"))) } else { Ok(()) }
}

fn create(path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let mode = if executable { 0o700 } else { 0o600 };
    fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(bytes)
}

fn too_much(limit: String) -> Error {
    Error::new(Code::Limit, format!("the source unpacks to more than {limit}"))
        .hint("take a part of a repository with `--path SUBFOLDER`, or make a smaller archive")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unpacking_stops_at_each_limit_before_it_writes() {
        let workspace = TempDir::new().unwrap();
        let fresh = Unpacker::new(workspace.path(), "kit").unwrap();
        let mut unpacker = Unpacker { entries: ENTRIES - 1, bytes: BYTES - 2, ..fresh };
        assert!(unpacker.admits("a").unwrap());
        unpacker.file("a", b"12", false).unwrap();
        assert_eq!(unpacker.admits("b").unwrap_err().code, Code::Limit);
        assert_eq!(unpacker.file("b", b"3", false).unwrap_err().code, Code::Limit);
        assert_eq!(fs::read_dir(&unpacker.folder.root).unwrap().count(), 1);
    }
}
