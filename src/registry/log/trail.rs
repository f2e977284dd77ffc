//! The commits of the branch and the journal as one walk, newest first, which can be left and taken up again.

use std::{collections::HashSet, fmt, str::FromStr, sync::Arc};

use super::LogCache;
use crate::{
    Code, Error, Result,
    git::{Commit, Id},
    registry::Registry,
};

/// Where a page of the log starts. It names commits, so newer ones do not shift it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogPlace {
    branch: Vec<Id>,
    draft: Option<Id>,
    /// The first name that is still to be told of the next commit.
    pub(super) name: String,
}

pub struct Trail<'r> {
    registry: &'r Registry,
    cache: &'r LogCache,
    /// The next commit of each line of the branch's history, the newest first.
    branch: Vec<Arc<Commit>>,
    /// The journal's next commit.
    draft: Option<Arc<Commit>>,
    seen: HashSet<Id>,
}

impl<'r> Trail<'r> {
    pub fn new(registry: &'r Registry, cache: &'r LogCache, tip: Option<Id>) -> Result<Self> {
        Self::at(registry, cache, tip.as_slice(), registry.journal(&registry.repo.head()?)?.tip)
    }

    pub fn resume(registry: &'r Registry, cache: &'r LogCache, place: &LogPlace) -> Result<Self> {
        Self::at(registry, cache, &place.branch, place.draft).map_err(|cause| {
            Error::new(Code::NotFound, format!("that place is not in the history at hand: {cause}"))
        })
    }

    fn at(registry: &'r Registry, cache: &'r LogCache, branch: &[Id], draft: Option<Id>) -> Result<Self> {
        let mut trail = Self { registry, cache, branch: Vec::new(), draft: None, seen: HashSet::new() };
        trail.follow_branch(branch)?;
        trail.follow_journal(draft)?;
        Ok(trail)
    }

    /// The next commit, and whether it is the journal's.
    pub fn peek(&self) -> Option<(&Arc<Commit>, bool)> {
        match (&self.draft, self.branch.first()) {
            // The journal is newer than the branch commits that it has merged, and older than the rest.
            (Some(draft), next) if next.is_none_or(|next| self.is_newer(draft, next)) => Some((draft, true)),
            (_, next) => next.map(|commit| (commit, false)),
        }
    }

    pub fn advance(&mut self) -> Result<()> {
        match self.peek() {
            Some((draft, true)) => self.follow_journal(draft.parents.first().copied()),
            Some(_) => {
                let passed = self.branch.remove(0);
                self.follow_branch(&passed.parents)
            }
            None => Ok(()),
        }
    }

    /// Where it stands, unless that is the end.
    pub fn place(&self, name: String) -> Option<LogPlace> {
        let (branch, draft) =
            (self.branch.iter().map(|it| it.id).collect(), self.draft.as_ref().map(|it| it.id));
        (!self.branch.is_empty() || draft.is_some()).then_some(LogPlace { branch, draft, name })
    }

    fn read(&self, id: Id) -> Result<Arc<Commit>> {
        self.cache
            .get(id)
            .map_or_else(|| self.registry.repo.commit(id).map(Arc::new), |it| Ok(it.commit.clone()))
    }

    fn is_newer(&self, one: &Commit, other: &Commit) -> bool {
        one.seconds > other.seconds
            || one.seconds == other.seconds && self.registry.repo.reaches(one.id, other.id)
    }

    fn follow_branch(&mut self, ids: &[Id]) -> Result<()> {
        for &id in ids {
            if self.seen.insert(id) {
                let commit = self.read(id)?;
                let older = self.branch.iter().position(|other| self.is_newer(&commit, other));
                self.branch.insert(older.unwrap_or(self.branch.len()), commit);
            }
        }
        Ok(())
    }

    fn follow_journal(&mut self, id: Option<Id>) -> Result<()> {
        self.draft = match id.map(|id| self.read(id)).transpose()? {
            Some(commit) if self.registry.is_journal_tree(commit.tree)? => Some(commit),
            _ => None,
        };
        Ok(())
    }
}

/// `BRANCH.BRANCH_DRAFT_NAME`
impl fmt::Display for LogPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |ids: &[Id]| ids.iter().map(Id::to_string).collect::<Vec<_>>().join(".");
        write!(f, "{}_{}_{}", join(&self.branch), join(self.draft.as_slice()), self.name)
    }
}

impl FromStr for LogPlace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let ids = |part: &str| -> Option<Vec<Id>> {
            part.split_terminator('.').map(|id| serde_json::from_value(id.into()).ok()).collect()
        };
        let mut parts = text.splitn(3, '_');
        let mut read = || {
            Some(Self {
                branch: ids(parts.next()?)?,
                draft: ids(parts.next()?)?.pop(),
                name: parts.next()?.into(),
            })
        };
        read().ok_or_else(|| Error::new(Code::Usage, "that is not a place in the history"))
    }
}
