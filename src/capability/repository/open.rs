//! Opening the granted repository, and no other that its files point to.

use std::{
    fs,
    path::{Path, PathBuf},
};

use git2::{Config, Repository, RepositoryOpenFlags};

use super::{GRANTED, OWN_REPOSITORY, Stop};
use crate::{At, Result};

/// What in a git folder decides which commits and files are shown, besides `objects`.
const READ: &[&str] = &["HEAD", "index", "refs", "refs/heads", "packed-refs", "reftable", "shallow"];

/// The granted folder that a call means.
pub fn granted(asked: Option<PathBuf>, roots: Vec<PathBuf>) -> Result<PathBuf, Stop> {
    let chosen = match asked {
        Some(asked) => roots.iter().find(|root| **root == asked || asked.is_absolute() && same(root, &asked)),
        None => roots.first().filter(|_| roots.len() == 1),
    };
    chosen.cloned().ok_or_else(|| GRANTED.refuse(format_args!("`repository` must be one of {roots:?}")))
}

/// The repository whose working tree is `root`.
pub fn confined(root: &Path) -> Result<Repository, Stop> {
    let refuse = |why: &str| Err(OWN_REPOSITORY.refuse(format_args!("{} {why}", root.display())));
    if fs::canonicalize(root).at(root)? != root {
        return refuse("leads through a symlink");
    }
    let dot_git = root.join(".git");
    if dot_git.is_symlink() || !(dot_git.is_dir() || dot_git.is_file()) {
        return refuse("has no `.git` of its own");
    }
    let repository = Repository::open_ext(root, RepositoryOpenFlags::NO_SEARCH, [""; 0])?;
    let (own, common) = (repository.path(), repository.commondir());
    if !repository.workdir().is_some_and(|it| same(it, root)) {
        return refuse("is not the working tree that its configuration names");
    }
    let is_plain = same(own, &dot_git) && same(common, own);
    if !(is_plain || is_linked_from(own, common, &dot_git) || is_submodule(own, common, root)) {
        return refuse("points to a git folder that does not point back");
    }
    let objects = common.join("objects");
    if fs::metadata(objects.join("info/alternates")).is_ok_and(|it| it.len() > 0) {
        return refuse("borrows objects through `objects/info/alternates`");
    }
    let is_link = |name: &&str| own.join(name).is_symlink() || common.join(name).is_symlink();
    if READ.iter().any(is_link) || objects.is_symlink() || holds_link(&objects)? {
        return refuse("has a symlink in its git folder");
    }
    Ok(repository)
}

/// Whether the main repository lists this as a working tree, which nothing in the granted folder can forge.
fn is_linked_from(own: &Path, common: &Path, dot_git: &Path) -> bool {
    let listed = own.file_name().map(|name| common.join("worktrees").join(name));
    listed.is_some_and(|it| same(&it, own))
        && fs::read_to_string(own.join("gitdir")).is_ok_and(|back| same(&own.join(back.trim_end()), dot_git))
}

/// A submodule's git folder lies in its parent's, and names the working tree.
fn is_submodule(own: &Path, common: &Path, root: &Path) -> bool {
    let named = Config::open(&own.join("config")).and_then(|config| config.get_path("core.worktree"));
    same(own, common) && named.is_ok_and(|it| same(&own.join(it), root))
}

fn holds_link(folder: &Path) -> Result<bool> {
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        let kind = entry.file_type().at(folder)?;
        if kind.is_symlink() || kind.is_dir() && holds_link(&entry.path())? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn same(one: &Path, other: &Path) -> bool {
    matches!((fs::canonicalize(one), fs::canonicalize(other)), (Ok(one), Ok(other)) if one == other)
}
