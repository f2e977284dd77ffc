//! Git's index: its lock, and updating it for Soul's own paths and no others.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{Id, Node, Repo, index_file::IndexFile, run, store};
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
        let (written, file) =
            (if_present(fs::metadata(&real)).at(&real)?, if_present(fs::read(&real)).at(&real)?);
        // Git itself handles the rarer formats.
        let index = file.as_deref().map_or(Some(IndexFile::default()), IndexFile::parse);
        let unmerged = match &index {
            Some(index) => index.has_conflicts(),
            None => !run(self.git().args(["ls-files", "--unmerged"]))?.is_empty(),
        };
        if unmerged {
            return Err(Error::new(Code::Busy, "git has unmerged files").hint("resolve them first"));
        }
        let Some((commit, tree)) = commit.filter(|_| !paths.is_empty()) else { return Ok(None) };
        let files = self.files_at(tree, paths)?;
        if let Some(mut index) = index {
            index.distrust_since(written.map_or(0, |stat| stat.mtime()));
            index.replace(paths, &files);
            fs::write(&next, index.to_bytes()).at(&next)?;
        } else {
            let keep_time = |_| fs::File::open(&next)?.set_modified(fs::metadata(&real)?.modified()?);
            fs::copy(&real, &next).and_then(keep_time).at(&next)?;
            self.reset_with_git(&next, commit, paths)?;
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

    /// The files of `tree` at or below `paths`.
    fn files_at(&self, tree: Id, paths: &BTreeSet<String>) -> Result<BTreeMap<String, Node>> {
        let objects = &self.objects;
        let files = |path: &String| {
            let leaves = objects.find(Some(tree), path)?.map(|node| objects.leaves(node)).transpose()?;
            let join =
                |below: String| if below.is_empty() { path.clone() } else { format!("{path}/{below}") };
            Ok(leaves.into_iter().flatten().map(|(below, leaf)| (join(below), leaf)).collect())
        };
        Ok(paths.par_iter().map(files).collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten().collect())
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
        let file = fs::read(self.git_dir().join("index")).unwrap_or_default();
        if let Some(index) = IndexFile::parse(&file) {
            return Ok(index.skipped().map(text).collect());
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
