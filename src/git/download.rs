//! Single commits of somebody else's repository, fetched without history and never checked out.

use std::{path::Path, process::Command};

use git2::{Reference, Repository, RepositoryInitOptions};
use tempfile::TempDir;

use super::{
    Id, Objects,
    remote::{Address, network_git},
};
use crate::{At, Code, Error, Result};

/// A bare repository that is deleted when dropped.
pub struct Download {
    pub objects: Objects,
    repository: Repository,
    folder: TempDir,
}

impl Download {
    /// Starts an empty one, in a folder of its own below `parent`.
    pub fn new(parent: &Path) -> Result<Self> {
        let folder = TempDir::new_in(parent).at(parent)?;
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false);
        let repository = Repository::init_opts(folder.path(), &options)?;
        Ok(Self { objects: Objects::open(folder.path())?, repository, folder })
    }

    /// Fetches a branch, a tag or a full commit id. Returns the commit and its tree.
    pub fn fetch(&self, from: &Address, reference: &str) -> Result<(Id, Id)> {
        // Anything but a plain name would be a refspec to git.
        if reference.starts_with(['-', '+']) || !Reference::is_valid_name(&format!("refs/heads/{reference}"))
        {
            return Err(Error::new(Code::Usage, format!("`{reference}` is not a branch, a tag or a commit")));
        }
        let fetch = ["fetch", "-q", "--keep", "--depth=1", "--no-tags", "--no-recurse-submodules", "--"];
        from.run(self.git().args(fetch).args([from.expose(), reference]))?;
        let commit = self.repository.revparse_single("FETCH_HEAD")?.peel_to_commit()?;
        Ok((Id(commit.id()), Id(commit.tree_id())))
    }

    /// The short names of the branches and tags at `address`.
    pub fn references(&self, address: &Address) -> Result<Vec<String>> {
        let list = ["ls-remote", "--heads", "--tags", "--refs", "--", address.expose()];
        let listing = address.run(self.git().args(list))?;
        let listing = String::from_utf8_lossy(&listing);
        Ok(listing.lines().filter_map(|line| line.splitn(3, '/').nth(2)).map(String::from).collect())
    }

    fn git(&self) -> Command {
        let mut git = network_git();
        git.env("GIT_DIR", self.folder.path()).current_dir(self.folder.path());
        git
    }
}
