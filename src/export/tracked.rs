//! A target that a git repository tracks, where a write may well be a checkout or a colleague's commit.

use std::path::Path;

use super::Target;
use crate::{
    Result,
    git::{Id, Repo},
    skill::{Digest, File, Files, is_junk},
};

pub struct Tracked {
    repo: Repo,
    /// The target's folder in the commit that is checked out.
    tree: Option<Id>,
}

impl Tracked {
    /// None unless git has, committed or staged, an entry of the target that Soul looks after.
    pub fn of(target: &Target) -> Result<Option<Self>> {
        let Some(start) = target.path.ancestors().find(|folder| folder.is_dir()) else { return Ok(None) };
        let Some(repo) = Repo::discover(start)? else { return Ok(None) };
        let Some(prefix) = repo.prefix_of(&target.path) else { return Ok(None) };
        let tree = repo.objects.folder(repo.tree_of(repo.head()?.commit)?, &prefix)?;
        let is_tracked = repo.objects.tree(tree)?.entries().any(|(entry, _)| target.looks_after(&entry))
            || is_staged(&repo, &prefix, target);
        Ok(is_tracked.then_some(Self { repo, tree }))
    }

    /// The digest of an entry as it is committed, leaving out junk as a read of the disk does.
    pub fn committed(&self, entry: &str) -> Option<Digest> {
        let files = self.repo.objects.files(self.repo.objects.find(self.tree, entry).ok()??).ok()?;
        let is_content = |file: &File| !Path::new(&file.path).iter().any(is_junk);
        Some(files.into_iter().filter(is_content).collect::<Files>().digest())
    }
}

/// An index that cannot be read leaves the commit to decide.
fn is_staged(repo: &Repo, prefix: &str, target: &Target) -> bool {
    let Ok(index) = git2::Index::open(&repo.git_dir().join("index")) else { return false };
    index.iter().any(|file| {
        let entry =
            str::from_utf8(&file.path).ok().and_then(|path| path.strip_prefix(prefix)?.split('/').next());
        entry.is_some_and(|entry| target.looks_after(entry))
    })
}
