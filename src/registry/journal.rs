//! `refs/soul/journal`: it reaches every commit that Soul made, and holds the drafts that no branch does.

use super::{Registry, layout};
use crate::{
    Result,
    git::{Edits, Head, Id, Repo},
};

/// A file at the top of the journal's tree, naming the branch that its drafts were made on.
const MARKER: &str = ".soul-journal";

pub struct Journal {
    pub name: String,
    pub tip: Option<Id>,
    /// A tree of only those drafts. They count as none after a switch of branch, which moves files.
    pub drafts: Option<Id>,
}

impl Journal {
    /// Stages a commit with these edits to the drafts of `head`. It also reaches `merged`.
    pub fn add(
        &mut self,
        repo: &Repo,
        head: &Head,
        mut edits: Edits,
        merged: Option<Id>,
        message: &str,
    ) -> Result<Id> {
        edits.insert(MARKER.into(), Some(repo.objects.put_file(head.reference.as_bytes(), false)));
        let tree = repo.objects.edit(self.drafts, &edits)?;
        let parents: Vec<_> = self.tip.into_iter().chain(merged).collect();
        let commit = repo.put_commit(tree, &parents, message)?;
        (self.tip, self.drafts) = (Some(commit), Some(tree));
        Ok(commit)
    }
}

impl Registry {
    pub(super) fn journal(&self, head: &Head) -> Result<Journal> {
        let name = self
            .repo
            .linked_name()
            .map_or("refs/soul/journal".into(), |it| format!("refs/soul/journal-{it}"));
        let tip = self.repo.tip(&name)?;
        let tree = self.repo.tree_of(tip)?;
        let is_ours = self
            .repo
            .objects
            .file(tree, MARKER, layout::SMALL_FILE)?
            .is_some_and(|it| it == head.reference.as_bytes());
        Ok(Journal { name, tip, drafts: tree.filter(|_| is_ours) })
    }

    /// Whether a tree is that of a commit made for the journal alone.
    pub(super) fn is_journal_tree(&self, tree: Id) -> Result<bool> {
        Ok(self.repo.objects.find(Some(tree), MARKER)?.is_some())
    }
}
