//! Storage: objects, refs, the index and the working folder. Knows nothing of approvals.
//!
//! Nothing here runs a hook, a filter or any other program that a repository configures.

mod checkout;
mod download;
pub mod forge;
mod index;
mod index_file;
mod merge;
mod objects;
#[cfg(feature = "watch")]
mod pack;
mod packfile;
mod publish;
pub mod remote;
mod store;
mod tree;
pub mod unattended;
mod worktree;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use git2::{ErrorCode, ObjectType, Repository, RepositoryInitOptions, RepositoryState, Signature, Sort};

pub use self::{
    checkout::Checkout,
    download::Download,
    index::Stamp,
    objects::{Difference, Edits, Objects},
    publish::{Publication, RefMove, unfinished},
    tree::{Id, Node, Tree},
    worktree::{Quarantine, Rewrite},
};
use crate::{At, Code, Error, Result};

/// A git repository with a working folder.
pub struct Repo {
    repository: Repository,
    work_dir: PathBuf,
    pub objects: Objects,
}

/// What is checked out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// The branch's full ref name, or `HEAD` when detached.
    pub reference: String,
    /// None before the first commit.
    pub commit: Option<Id>,
}

impl Head {
    pub fn branch(&self) -> Option<&str> {
        self.reference.strip_prefix("refs/heads/")
    }
}

/// The parts of a commit that Soul reads.
pub struct Commit {
    pub id: Id,
    pub tree: Id,
    pub parents: Vec<Id>,
    pub author: String,
    pub seconds: i64,
    pub message: String,
}

impl Repo {
    /// The repository that holds `folder`, if any.
    pub fn discover(folder: &Path) -> Result<Option<Self>> {
        match Repository::discover(folder) {
            Ok(repository) => Self::wrap(repository).map(Some),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Makes `folder` a repository, on `main` unless the user prefers another name.
    pub fn create(folder: &Path) -> Result<Self> {
        let preferred =
            git2::Config::open_default().and_then(|config| config.get_string("init.defaultBranch"));
        let mut options = RepositoryInitOptions::new();
        options.initial_head(preferred.as_deref().unwrap_or("main"))?.external_template(false);
        Self::wrap(Repository::init_opts(folder, &options)?)
    }

    fn wrap(repository: Repository) -> Result<Self> {
        if repository.object_format() != git2::ObjectFormat::Sha1 {
            return Err(Error::new(Code::Git, "Soul cannot use a repository with SHA-256 object names"));
        }
        let work_dir = repository.workdir().ok_or_else(|| Error::new(Code::Git, "the repository is bare"))?;
        let work_dir = fs::canonicalize(work_dir).at(work_dir)?;
        let objects = Objects::open(repository.commondir())?;
        Ok(Self { repository, work_dir, objects })
    }

    pub fn work_dir(&self) -> &Path {
        &self.work_dir
    }

    /// The way from the top to `folder`: empty, or ending in a slash. None if it is outside, or not Unicode.
    pub fn prefix_of(&self, folder: &Path) -> Option<String> {
        let below = folder.strip_prefix(&self.work_dir).ok()?.to_str()?;
        Some(if below.is_empty() { String::new() } else { format!("{below}/") })
    }

    /// This working folder's own git folder, with its `HEAD` and index.
    pub fn git_dir(&self) -> &Path {
        self.repository.path()
    }

    /// The git folder that all working folders share, with the refs.
    pub fn common_dir(&self) -> &Path {
        self.repository.commondir()
    }

    /// The name of this working folder, if `git worktree` made it.
    pub fn linked_name(&self) -> Option<&str> {
        self.git_dir().file_name().filter(|_| self.repository.is_worktree())?.to_str()
    }

    pub fn ignores(&self, path: &Path) -> bool {
        self.repository.is_path_ignored(path).unwrap_or(false)
    }

    pub fn head(&self) -> Result<Head> {
        let head = self.repository.find_reference("HEAD")?;
        let reference = head.symbolic_target()?.unwrap_or("HEAD").to_owned();
        Ok(Head { commit: self.tip(&reference)?, reference })
    }

    /// The commit that a full ref name points to.
    pub fn tip(&self, reference: &str) -> Result<Option<Id>> {
        match self.repository.refname_to_id(reference) {
            Ok(oid) => Ok(Some(Id(oid))),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// What the refs point to whose names start with `prefix`.
    pub fn tips(&self, prefix: &str) -> Result<Vec<Id>> {
        Ok(self
            .repository
            .references_glob(&format!("{prefix}*"))?
            .flatten()
            .flat_map(|it| it.target())
            .map(Id)
            .collect())
    }

    /// The commit that a revision such as `origin/main` or `HEAD^` names, if this clone has it.
    pub fn commit_named(&self, revision: &str) -> Result<Option<Id>> {
        match self.repository.revparse_single(revision).and_then(|object| object.peel_to_commit()) {
            Ok(commit) => Ok(Some(Id(commit.id()))),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn commit(&self, id: Id) -> Result<Commit> {
        let commit = self.repository.find_commit(id.0)?;
        Ok(Commit {
            id,
            tree: Id(commit.tree_id()),
            parents: commit.parent_ids().map(Id).collect(),
            author: String::from_utf8_lossy(commit.author().name_bytes()).into_owned(),
            seconds: commit.time().seconds(),
            message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
        })
    }

    pub fn tree_of(&self, commit: Option<Id>) -> Result<Option<Id>> {
        commit.map(|id| Ok(Id(self.repository.find_commit(id.0)?.tree_id()))).transpose()
    }

    /// The commits that `tips` reach and `since` does not, newest first, read as they are needed.
    pub fn walk(
        &self,
        tips: &[Id],
        since: Option<Id>,
    ) -> Result<impl Iterator<Item = Result<Commit>> + use<'_>> {
        let mut walk = self.repository.revwalk()?;
        walk.set_sorting(Sort::NONE)?;
        tips.iter().try_for_each(|tip| walk.push(tip.0))?;
        since.map(|since| walk.hide(since.0)).transpose()?;
        Ok(walk.map(|oid| self.commit(Id(oid?))))
    }

    /// Whether `commit` is `ancestor` or descends from it. A commit that is gone reaches nothing.
    pub fn reaches(&self, commit: Id, ancestor: Id) -> bool {
        commit == ancestor || self.repository.graph_descendant_of(commit.0, ancestor.0).unwrap_or(false)
    }

    /// The newest commit that both descend from.
    pub fn merge_base(&self, one: Id, other: Id) -> Option<Id> {
        self.repository.merge_base(one.0, other.0).ok().map(Id)
    }

    /// Writes what is staged, so that staged commits can be read.
    pub fn store_staged(&self) -> Result<()> {
        self.objects.flush()
    }

    /// Stages a commit. No ref moves until it is published.
    pub fn put_commit(&self, tree: Id, parents: &[Id], message: &str) -> Result<Id> {
        let who = self.identity()?;
        let (when, offset) = (who.when(), who.when().offset_minutes().abs());
        let who = format!("{who} {} {}{:02}{:02}", when.seconds(), when.sign(), offset / 60, offset % 60);
        let parents: String = parents.iter().map(|parent| format!("parent {parent}\n")).collect();
        let text = format!("tree {tree}\n{parents}author {who}\ncommitter {who}\n\n{message}");
        Ok(self.objects.put(ObjectType::Commit, text.as_bytes()))
    }

    /// Stages a commit with no parent, which tells neither who made it nor when.
    pub fn put_anonymous_commit(&self, tree: Id, message: &str) -> Id {
        let who = "Soul <soul@localhost> 0 +0000";
        let text = format!("tree {tree}\nauthor {who}\ncommitter {who}\n\n{message}");
        self.objects.put(ObjectType::Commit, text.as_bytes())
    }

    /// The user's name in git, if they have set one.
    pub fn user_name(&self) -> Option<String> {
        self.repository.config().ok()?.get_string("user.name").ok()
    }

    /// Authorship proves nothing here, so a missing or unusable identity is no obstacle.
    fn identity(&self) -> Result<Signature<'static>> {
        let own = self.repository.signature().ok().filter(|who| !who.to_string().contains('\n'));
        Ok(own.map_or_else(|| Signature::now("Soul", "soul@localhost"), Ok)?)
    }

    /// What git is in the middle of, if anything. Unmerged entries are only found when publishing.
    pub fn operation(&self) -> Option<&'static str> {
        use RepositoryState::*;
        match self.repository.state() {
            Clean => None,
            Merge => Some("a merge"),
            Revert | RevertSequence => Some("a revert"),
            CherryPick | CherryPickSequence => Some("a cherry-pick"),
            Bisect => Some("a bisect"),
            Rebase | RebaseInteractive | RebaseMerge => Some("a rebase"),
            ApplyMailbox | ApplyMailboxOrRebase => Some("`git am` or a rebase"),
        }
    }

    /// The `git` command on this repository, with hooks and file monitors off.
    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "--literal-pathspecs"]);
        git.env("GIT_DIR", self.git_dir()).env("GIT_WORK_TREE", &self.work_dir).env_remove("GIT_INDEX_FILE");
        git.current_dir(&self.work_dir).stdin(Stdio::null());
        git
    }
}

/// Runs `git` and returns what it printed.
fn run(git: &mut Command) -> Result<Vec<u8>> {
    printed(git.output())
}

/// What a `git` that has ended printed, or else its complaint.
fn printed(output: std::io::Result<std::process::Output>) -> Result<Vec<u8>> {
    let output = output.at("git")?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(Error::new(Code::Git, format!("git: {}", String::from_utf8_lossy(&output.stderr).trim())))
}

/// Merges the changes from `base` to `ours` and to `theirs`. Conflicts are marked with the labels,
/// unless `theirs_wins`.
pub fn merge_text(
    base: &[u8],
    ours: (&str, &[u8]),
    theirs: (&str, &[u8]),
    theirs_wins: bool,
) -> Result<Vec<u8>> {
    let input = |bytes| {
        let mut input = git2::MergeFileInput::new();
        input.content(bytes);
        input
    };
    let mut options = git2::MergeFileOptions::new();
    options.our_label(ours.0)?.their_label(theirs.0)?;
    options.favor(if theirs_wins { git2::FileFavor::Theirs } else { git2::FileFavor::Normal });
    Ok(git2::merge_file(&input(base), &input(ours.1), &input(theirs.1), Some(&mut options))?
        .content()
        .to_vec())
}
