//! Git's index: its lock, and updating it for Soul's own paths and no others.

use std::{
    collections::BTreeSet,
    fs,
    io::{ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use git2::{Index, IndexEntry, IndexEntryExtendedFlag, IndexTime};

use super::{Id, Repo, run, store};
use crate::{At, Code, Error, Result, error::if_present};

/// What Soul writes in `index.lock`, so that it can tell its own leftovers from git's lock.
const OURS: &[u8] = b"held by soul\n";

/// Tells one version of the index file from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(Option<(u64, u64, i64, i64)>);

/// Git's own lock. While Soul holds it, no git command changes the index or the files.
pub struct IndexLock(PathBuf);

impl Drop for IndexLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl Repo {
    pub fn index_stamp(&self) -> Stamp {
        let stat = fs::metadata(self.git_dir().join("index"));
        Stamp(stat.ok().map(|stat| (stat.ino(), stat.len(), stat.mtime(), stat.mtime_nsec())))
    }

    /// The refusal to give while git holds the index or is in the middle of something.
    pub fn ensure_idle(&self) -> Result<()> {
        self.ensure_no_operation()?;
        let lock = self.git_dir().join("index.lock");
        if lock.exists() && !is_ours(&lock) { Err(locked(&lock)) } else { Ok(()) }
    }

    pub(super) fn ensure_no_operation(&self) -> Result<()> {
        self.operation().map_or(Ok(()), |operation| {
            Err(Error::new(Code::Busy, format!("git is in the middle of {operation}"))
                .hint("finish or abort it first"))
        })
    }

    /// Takes the lock. The caller holds Soul's own lock, so one that Soul left is from a dead process.
    pub(super) fn lock_index(&self) -> Result<IndexLock> {
        let path = self.git_dir().join("index.lock");
        if is_ours(&path) {
            return Ok(IndexLock(path));
        }
        let mut file = tempfile::NamedTempFile::new_in(self.git_dir().join("soul")).at(&path)?;
        file.write_all(OURS).at(&path)?;
        match file.persist_noclobber(&path) {
            Ok(_) => Ok(IndexLock(path)),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Err(locked(&path)),
            Err(failure) => Err(failure.error).at(&path),
        }
    }

    /// Writes a copy of the index in which `paths` match `commit`, and returns where it is.
    ///
    /// Refuses if there are unmerged entries. With no paths that is all it does.
    pub(super) fn next_index(
        &self,
        _: &IndexLock,
        commit: Option<(Id, Id)>,
        paths: &BTreeSet<String>,
    ) -> Result<Option<PathBuf>> {
        let (real, next) = (self.git_dir().join("index"), self.clear_next_index()?);
        let written = if_present(fs::metadata(&real)).at(&real)?;
        if let Some(written) = &written {
            let copy =
                fs::copy(&real, &next).and_then(|_| fs::File::open(&next)?.set_modified(written.modified()?));
            copy.at(&next)?;
        }
        // libgit2 cannot open a split or sparse index, so git itself handles those.
        let index = Index::open(&next).ok();
        let unmerged = match &index {
            Some(index) => index.has_conflicts(),
            None => !run(self.git().args(["ls-files", "--unmerged"]))?.is_empty(),
        };
        if unmerged {
            return Err(Error::new(Code::Busy, "git has unmerged files").hint("resolve them first"));
        }
        let Some((commit, tree)) = commit.filter(|_| !paths.is_empty()) else {
            return if_present(fs::remove_file(&next)).at(&next).map(|_| None);
        };
        match index {
            Some(index) => {
                self.reset_in_process(index, written.map_or(0, |stat| stat.mtime()), tree, paths)?
            }
            None => self.reset_with_git(&next, commit, paths)?,
        }
        Ok(Some(next))
    }

    /// Deletes the copy that a dead process was writing, and returns its place.
    pub(super) fn clear_next_index(&self) -> Result<PathBuf> {
        let next = self.git_dir().join("index.soul");
        for stale in [&next, &next.with_extension("soul.lock")] {
            if_present(fs::remove_file(stale)).at(stale)?;
        }
        Ok(next)
    }

    /// Makes `next` the index, for good. With an older one, the user's next commit would undo Soul's.
    pub(super) fn install_index(&self, next: &Path) -> Result<()> {
        store::sync(next)?;
        fs::rename(next, self.git_dir().join("index")).at(next)?;
        store::sync(self.git_dir())
    }

    fn reset_in_process(
        &self,
        mut index: Index,
        written: i64,
        tree: Id,
        paths: &BTreeSet<String>,
    ) -> Result<()> {
        // A file as young as the old index may have changed unseen. Size zero makes git read it again.
        let racy =
            index.iter().filter(|entry| entry.file_size > 0 && i64::from(entry.mtime.seconds()) >= written);
        for entry in racy.collect::<Vec<_>>() {
            index.add(&IndexEntry { file_size: 0, ..entry })?;
        }
        // Entries are a sorted array: removing from the end and adding from the start moves the fewest.
        for path in paths.iter().rev() {
            index.remove_dir(Path::new(path), 0)?;
            index.remove_path(Path::new(path))?;
        }
        for path in paths {
            let Some(node) = self.objects.find(Some(tree), path)? else { continue };
            for (below, leaf) in self.objects.leaves(node)? {
                let path = if below.is_empty() { path.clone() } else { format!("{path}/{below}") };
                let never = IndexTime::new(0, 0);
                let (dev, ino, uid, gid, file_size, flags, flags_extended) = Default::default();
                let (mode, id, path) = (leaf.mode, leaf.id.0, path.into_bytes());
                index.add(&IndexEntry {
                    ctime: never,
                    mtime: never,
                    dev,
                    ino,
                    mode,
                    uid,
                    gid,
                    file_size,
                    id,
                    flags,
                    flags_extended,
                    path,
                })?;
            }
        }
        // libgit2 loses the cause when a long write fails.
        index.write().map_err(|error| match error.class() {
            git2::ErrorClass::None => {
                Error::new(Code::Io, "git's index could not be written").hint("see whether the disk is full")
            }
            _ => error.into(),
        })
    }

    fn reset_with_git(&self, index: &Path, commit: Id, paths: &BTreeSet<String>) -> Result<()> {
        self.objects.flush()?;
        let mut list = tempfile::NamedTempFile::new_in(self.git_dir().join("soul")).at(index)?;
        paths.iter().try_for_each(|path| write!(list, "{path}\0")).at(index)?;
        let mut git = self.git();
        git.env("GIT_INDEX_FILE", index).args(["reset", "-q", "--no-refresh", "--pathspec-file-nul"]);
        run(git.arg("--pathspec-from-file").arg(list.path()).arg(commit.to_string())).map(drop)
    }

    /// The paths that git has been told to leave out of the working folder.
    pub fn sparse_paths(&self) -> Result<BTreeSet<String>> {
        let text = |path: &[u8]| String::from_utf8_lossy(path).into_owned();
        if let Ok(index) = Index::open(&self.git_dir().join("index")) {
            let skipped =
                |entry: &IndexEntry| entry.flags_extended & IndexEntryExtendedFlag::SKIP_WORKTREE.bits() != 0;
            return Ok(index.iter().filter(skipped).map(|entry| text(&entry.path)).collect());
        }
        let listing = run(self.git().args(["ls-files", "-t", "-z"]))?;
        Ok(listing.split(|&byte| byte == 0).filter_map(|line| line.strip_prefix(b"S ")).map(text).collect())
    }
}

fn is_ours(lock: &Path) -> bool {
    fs::metadata(lock).is_ok_and(|stat| stat.len() == OURS.len() as u64)
        && fs::read(lock).is_ok_and(|it| it == OURS)
}

pub(super) fn locked(lock: &Path) -> Error {
    Error::new(Code::Busy, format!("git is at work: {} exists", lock.display()))
        .hint("if no git command is running, delete that file")
}
