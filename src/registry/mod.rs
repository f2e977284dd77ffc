//! A registry: skill folders in a git repository, and every operation on them.
//!
//! Reading goes through two views. The [`Catalog`] is what is signed, read from git alone. The queue
//! of [`Candidate`]s is what is on disk and not signed. Writing goes through one transaction type, so
//! each operation is a `plan_…` that changes nothing and can be previewed, and a step that commits.

mod approve;
mod arrival;
mod assess;
mod author;
#[cfg(feature = "export")]
mod bookmark;
mod candidate;
#[cfg(feature = "export")]
pub(crate) mod capture;
mod catalog;
mod changes;
mod ci;
pub(crate) mod database;
mod draft;
mod edit;
mod entry;
mod event;
mod evidence;
mod gate;
mod govern;
mod init;
mod journal;
pub(crate) mod layout;
mod log;
mod merge;
mod names;
mod new_key;
mod past;
mod pause;
mod pins;
mod probe;
mod promote;
mod proposal;
mod pull;
mod pull_request;
mod queue;
mod rebase;
mod reconcile;
mod reject;
mod required_check;
mod retirement;
mod reverse;
mod revisions;
mod signed;
mod standing;
mod status;
mod steps;
mod subscription;
mod survey;
mod topic;
mod trailers;
mod transaction;
mod trusting;
mod verify;

use std::{
    fs,
    path::{Path, PathBuf},
};

#[cfg(feature = "export")]
pub(crate) use self::bookmark::Bookmark;
#[cfg(fuzzing)]
pub use self::event::{actions_in, message};
pub use self::{
    approve::{Approval, Left},
    author::{PENDING_DRAFTS, Submission},
    candidate::Candidate,
    catalog::{Catalog, Skill},
    changes::{Changes, Tracker, Update},
    ci::{Ci, CiFile},
    draft::{Added, Skipped},
    edit::{Edit, Opened, Subject},
    entry::{Availability, Entry, Tier},
    event::{Action, Event},
    evidence::{TestResult, Trial},
    gate::Gate,
    govern::{Amendment, PolicyPlan, Strike},
    init::{Founder, Initialised},
    layout::{Config, Drafts, Review},
    log::{LogCache, LogEntry, LogPage, LogPlace},
    names::Names,
    new_key::NewKey,
    proposal::{Beta, Passed, Proposal, Proposed, RequiredTest, Risk, Stage, TestOutcome, TestState},
    pull::{Accept, Pulled, Renamed},
    pull_request::{Endorsement, OtherChange, PullRequest, Request, Submitted},
    reconcile::{Overdue, Reconciled},
    required_check::Comparison,
    retirement::Retirement,
    reverse::Reversal,
    revisions::Revision,
    status::{Attention, Status},
    steps::Step,
    survey::{Area, Scope, Spot},
    verify::{Problem, Verification},
};
pub(crate) use self::{
    arrival::Arrival,
    catalog::Found,
    evidence::Evidence,
    merge::{Clash, merge},
    pause::checked_reason,
};
use crate::{
    At, Code, Error, Home, Result,
    git::{Id, Quarantine, Repo},
    home::folder_name_for,
};

/// One checkout of a registry, as one user sees it.
pub struct Registry {
    root: PathBuf,
    /// The way from the repository's top to the registry: empty, or ending in a slash.
    prefix: String,
    repo: Repo,
    home: Home,
}

impl Registry {
    /// Opens the registry at exactly `root`, and finishes any write that a crash cut short.
    pub fn open(root: &Path, home: &Home) -> Result<Self> {
        let registry = Self::open_read_only(root, home)?;
        // Reading needs only git objects, so it goes on. A write meets the same error again.
        if let Err(error) = registry.repo.recover_if_abandoned(&registry.quarantine()) {
            tracing::warn!("an interrupted write cannot be finished yet: {error}");
        }
        Ok(registry)
    }

    fn open_read_only(root: &Path, home: &Home) -> Result<Self> {
        let missing = || {
            Error::new(Code::NoRegistry, format!("there is no registry at {}", root.display()))
                .hint("start one with `soul init`, or `soul up DIR`")
        };
        let root = fs::canonicalize(root).map_err(|_| missing())?;
        if !root.join(layout::SOUL).is_dir() && !trusting::is_recorded(&root, home) {
            return Err(missing());
        }
        let repo = Repo::discover(&root)?.ok_or_else(missing)?;
        Self::within(repo, root, home)
    }

    fn within(repo: Repo, root: PathBuf, home: &Home) -> Result<Self> {
        let prefix = repo.prefix_of(&root).ok_or_else(|| {
            Error::new(
                Code::Git,
                format!("{} has no Unicode path inside its repository's working folder", root.display()),
            )
        })?;

        Ok(Self { root, prefix, repo, home: home.clone() })
    }

    /// The nearest folder at or above `start` whose `.soul` has a policy, or that this user initialised.
    pub fn nearest(start: &Path, home: &Home) -> Result<Option<PathBuf>> {
        let start = fs::canonicalize(start).at(start)?;
        let is_registry = |folder: &&Path| {
            folder.join(layout::policy(1)).is_file()
                || folder.join(layout::SOUL).is_dir() && trusting::is_recorded(folder, home)
        };
        Ok(start.ancestors().find(is_registry).map(Path::to_owned))
    }

    /// The registry's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The user's folders.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// The git folder with this checkout's `HEAD` and index, and the one with the refs. Mostly the same.
    pub fn git_dirs(&self) -> (&Path, &Path) {
        (self.repo.git_dir(), self.repo.common_dir())
    }

    /// The repository, and the way from its top to the registry.
    pub(crate) fn storage(&self) -> (&Repo, &str) {
        (&self.repo, &self.prefix)
    }

    /// A path in the registry, from the top of the repository.
    fn full(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    /// This checkout's folder for what cannot be rebuilt: trust, pins and the quarantine.
    pub fn state_dir(&self) -> PathBuf {
        self.home.state.join(checkout_folder(&self.root))
    }

    /// This checkout's folder for what can be rebuilt.
    pub fn cache_dir(&self) -> PathBuf {
        self.home.cache.join(checkout_folder(&self.root))
    }

    /// Refuses to read `path` by way of a symlink, which could draw any file of the user's into a commit.
    fn ensure_unlinked(&self, path: &str) -> Result<()> {
        self.repo.ensure_no_links([format!("{}{path}/*", self.prefix).as_str()].into_iter())
    }

    pub(crate) fn quarantine(&self) -> Quarantine {
        Quarantine(self.state_dir().join("quarantine"))
    }

    /// The registry's own tree within a commit.
    fn tree_at(&self, commit: Option<Id>) -> Result<Option<Id>> {
        self.repo.objects.folder(self.repo.tree_of(commit)?, &self.prefix)
    }
}

fn checkout_folder(root: &Path) -> PathBuf {
    Path::new("checkouts").join(folder_name_for(root))
}

/// 128 random bits, in hex.
pub(crate) fn nonce() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Error::new(Code::Io, format!("no randomness: {error}")))?;
    Ok(hex::encode(bytes))
}
