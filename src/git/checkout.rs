//! Updating the files that are not Soul's. Git does it, as it knows links, submodules and conversions.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use git2::ConfigLevel;
use serde::{Deserialize, Serialize};

use super::{Id, Quarantine, Repo, run};
use crate::{At, Code, Error, Result, error::if_present};

/// Takes the index and the files from one tree to another, wherever the two differ.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Checkout {
    pub from: Id,
    pub to: Id,
}

impl Repo {
    /// Refuses a checkout that would cost the user a byte, or that git would not finish. It changes nothing.
    pub fn ensure_can_check_out(&self, checkout: Checkout) -> Result<()> {
        let job = Job::start(self, checkout)?;
        let obstacles = job.obstacles()?;
        if let Some(first) = obstacles.first() {
            let more =
                if obstacles.len() > 1 { format!(" and {} more", obstacles.len() - 1) } else { "".into() };
            let message = format!("uncommitted changes are in the way, in {}{more}", first.display());
            return Err(Error::new(Code::Conflict, message).hint("commit them, or `git stash --all`"));
        }
        job.read_tree(&["--dry-run"]).map_err(|error| Error { code: Code::Conflict, ..error })?;
        job.ensure_no_own_filter()
    }

    /// Carries it out, under the index's lock. After a crash it can be done again.
    pub(super) fn check_out(&self, checkout: Checkout, quarantine: &Quarantine) -> Result<()> {
        let job = Job::start(self, checkout)?;
        for path in job.obstacles()?.iter().map(|path| self.work_dir.join(path)) {
            if_present(quarantine.take(&path, &self.work_dir)).at(&path)?;
        }
        // Git does not say why it could not write a file.
        let is_full =
            || rustix::fs::statvfs(&self.work_dir).is_ok_and(|it| it.f_bavail * it.f_frsize < 1 << 20);
        job.read_tree(&[]).map_err(|error| match is_full() {
            true => Error { message: format!("{error}; the disk is full"), ..error },
            false => error,
        })?;
        self.install_index(&job.index())
    }

    /// Whether a working folder other than this one has `reference` checked out.
    pub fn is_checked_out_elsewhere(&self, reference: &str) -> bool {
        let linked = fs::read_dir(self.common_dir().join("worktrees")).into_iter().flatten().flatten();
        let others = linked.map(|it| it.path()).chain([self.common_dir().into()]);
        let mut heads = others
            .filter(|it| it != self.git_dir())
            .filter_map(|it| fs::read_to_string(it.join("HEAD")).ok());
        heads.any(|head| head.trim().strip_prefix("ref: ") == Some(reference))
    }
}

/// One checkout, on a copy of the index.
struct Job<'r> {
    repo: &'r Repo,
    trees: [String; 2],
    scratch: tempfile::TempDir,
    /// The filters that the repository's own configuration defines. Soul runs none of those.
    own_filters: BTreeSet<String>,
}

impl<'r> Job<'r> {
    fn start(repo: &'r Repo, Checkout { from, to }: Checkout) -> Result<Self> {
        repo.objects.flush()?;
        let (mut own_filters, config) = (BTreeSet::new(), repo.repository.config()?);
        config.entries(Some(r"^filter\..*\.(clean|smudge|process)$"))?.for_each(|entry| {
            let name = String::from_utf8_lossy(entry.name_bytes());
            let is_users =
                matches!(entry.level(), ConfigLevel::System | ConfigLevel::XDG | ConfigLevel::Global);
            let driver = name.strip_prefix("filter.").and_then(|rest| rest.rsplit_once('.'));
            own_filters.extend(driver.filter(|_| !is_users).map(|(driver, _)| driver.to_owned()));
        })?;
        let (folder, real) = (repo.git_dir().join("soul"), repo.git_dir().join("index"));
        let scratch = tempfile::tempdir_in(&folder).at(&folder)?;
        let job = Self { repo, trees: [from, to].map(|id| id.to_string()), scratch, own_filters };
        // Git replaces an index rather than writing into it, and judges files by its time, which a link keeps.
        if_present(fs::hard_link(&real, job.index()).or_else(|_| fs::copy(&real, job.index()).map(drop)))
            .at(&real)?;
        run(job.git().args(["update-index", "-q", "--ignore-submodules", "--refresh"]))?;
        Ok(job)
    }

    fn index(&self) -> PathBuf {
        self.scratch.path().join("index")
    }

    fn git(&self) -> Command {
        let mut git = self.repo.git();
        for driver in &self.own_filters {
            for key in ["clean", "smudge", "process", "required"] {
                git.arg(format!("--config-env=filter.{driver}.{key}=SOUL_NOTHING"));
            }
        }
        git.env("SOUL_NOTHING", "").env("GIT_INDEX_FILE", self.index());
        git
    }

    fn paths(&self, args: &[&str]) -> Result<BTreeSet<PathBuf>> {
        let listing = run(self.git().arg(args[0]).args(["-z", "--name-only"]).args(&args[1..]))?;
        Ok(fields(&listing).map(PathBuf::from).collect())
    }

    fn read_tree(&self, options: &[&str]) -> Result<()> {
        let merge = ["read-tree", "-m", "-u", "--no-recurse-submodules"];
        run(self.git().args(merge).args(options).args(&self.trees)).map(drop)
    }

    /// What would be overwritten and is in no commit. Git alone would not spare ignored files.
    fn obstacles(&self) -> Result<BTreeSet<PathBuf>> {
        let [from, to] = &self.trees;
        let pending =
            &self.paths(&["diff-tree", "-r", from, to])? & &self.paths(&["diff-index", "--cached", to])?;
        let edited = self.paths(&["diff-files", "--diff-filter=d", "--ignore-submodules"])?;
        let mut obstacles = &pending & &edited;
        let added = &pending & &self.paths(&["diff-tree", "-r", "--diff-filter=A", from, to])?;
        let is_leaving = |path: &Path| pending.contains(path) && !added.contains(path);
        for path in &added {
            let mut downwards: Vec<_> = path.ancestors().collect();
            downwards.reverse();
            let is_folder =
                |it: &Path| self.repo.work_dir.join(it).symlink_metadata().is_ok_and(|it| it.is_dir());
            let first = downwards.into_iter().find(|it| !is_folder(it)).unwrap_or(path);
            obstacles.extend(self.files_at(first)?.into_iter().filter(|it| !is_leaving(it)));
        }
        Ok(obstacles)
    }

    /// Everything but folders that is on disk at or below `path`.
    fn files_at(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let (mut files, mut stack) = (Vec::new(), vec![path.to_owned()]);
        while let Some(path) = stack.pop() {
            let full = self.repo.work_dir.join(&path);
            match if_present(full.symlink_metadata()).at(&full)? {
                Some(stat) if stat.is_dir() => {
                    stack
                        .extend(fs::read_dir(&full).at(&full)?.flatten().map(|it| path.join(it.file_name())));
                }
                found => files.extend(found.map(|_| path)),
            }
        }
        Ok(files)
    }

    /// Without its filter, a file would come out wrong.
    fn ensure_no_own_filter(&self) -> Result<()> {
        if self.own_filters.is_empty() {
            return Ok(());
        }
        let [from, to] = &self.trees;
        let list = self.scratch.path().join("paths");
        let written =
            run(self.git().args(["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", from, to]))?;
        let list = fs::write(&list, written).and_then(|()| fs::File::open(&list)).at(&list)?;
        run(self.git().args(["read-tree", to]))?;
        let answers =
            run(self.git().args(["check-attr", "--cached", "-z", "--stdin", "filter"]).stdin(list))?;
        let answers: Vec<_> = fields(&answers).map(OsStr::to_string_lossy).collect();
        let users: BTreeMap<_, _> = answers.chunks_exact(3).map(|it| (&*it[2], &it[0])).collect();
        match self.own_filters.iter().find_map(|driver| Some((driver, users.get(driver.as_str())?))) {
            Some((driver, path)) => Err(Error::new(
                Code::Conflict,
                format!(
                    "{path} needs the filter `{driver}`, and Soul runs no program that .git/config names"
                ),
            )
            .hint("define the filter with `git config --global` instead, or use `git pull`")),
            None => Ok(()),
        }
    }
}

fn fields(listing: &[u8]) -> impl Iterator<Item = &OsStr> {
    listing.split(|&byte| byte == 0).filter(|field| !field.is_empty()).map(OsStr::from_bytes)
}
