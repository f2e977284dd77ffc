//! Merging whole trees, with nothing checked out.

use git2::MergeOptions;

use super::{Id, Repo, store};
use crate::Result;

impl Repo {
    /// Stores a merge's commit at once, so that it can be read and judged before any ref moves.
    pub fn store_merge(&self, tree: Id, parents: &[Id]) -> Result<Id> {
        let commit = self.put_commit(tree, parents, "merge the remote's changes\n")?;
        self.objects.flush().map(|()| commit)
    }

    /// Merges base, ours and theirs into one tree, or else gives the paths that conflict.
    pub fn merge_trees(&self, trees: [Id; 3]) -> Result<Result<Id, Vec<String>>> {
        self.objects.flush()?;
        let repository = store::open_durable(self.git_dir())?;
        let [base, ours, theirs] = trees.map(|id| repository.find_tree(id.0));
        // A promotion looks like a rename, and an edit of the draft must not follow it into `skills/`.
        let mut options = MergeOptions::new();
        options.find_renames(false);
        let mut index = repository.merge_trees(&base?, &ours?, &theirs?, Some(&options))?;
        if !index.has_conflicts() {
            return Ok(Ok(Id(index.write_tree_to(&repository)?)));
        }
        let entries = index.conflicts()?.flatten().filter_map(|it| it.our.or(it.their));
        Ok(Err(entries.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()).collect()))
    }
}
