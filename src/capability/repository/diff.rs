//! The text of the changes, less what must not be shown.
//!
//! Both versions of a file are searched whole for secrets before any of it is shown, since a hunk or a cut
//! can hold a part of one that nothing would recognise.

use git2::{DiffOptions, Patch, Repository};
use serde::Serialize;

use super::{
    Stop, shown,
    status::{Change, SUBMODULE, Status, Version},
    work_tree::{FILE_BYTES, WorkTree, as_path},
};
use crate::{capability::secrets::is_secret_shaped, skill};

/// The most text, staged and unstaged together.
const DIFF_BYTES: usize = 24 << 10;

#[derive(Default, Serialize)]
pub struct Diff {
    staged: String,
    unstaged: String,
    withheld: Vec<Withheld>,
    truncated: bool,
}

#[derive(PartialEq, Serialize)]
struct Withheld {
    path: String,
    reason: Reason,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Reason {
    Secret,
    SecretName,
    Remotes,
    Filter,
    Binary,
    Oversize,
    Unreadable,
}

impl Diff {
    pub fn of(status: &Status, repository: &Repository, files: &WorkTree) -> Result<Self, Stop> {
        let mut diff = Self { truncated: status.has_more_tracked, ..Self::default() };
        for (path, changes) in &status.tracked {
            for (change, is_staged) in [(&changes.staged, true), (&changes.unstaged, false)] {
                let Some(change) = change else { continue };
                match contents(path, change, repository, files) {
                    Ok([old, new]) => {
                        let patch = [header(path, change), hunks(&old, &new)?].concat();
                        let room = DIFF_BYTES - diff.staged.len() - diff.unstaged.len();
                        let text = if is_staged { &mut diff.staged } else { &mut diff.unstaged };
                        text.push_str(&patch[..patch.floor_char_boundary(room)]);
                        if patch.len() > room {
                            return Ok(Self { truncated: true, ..diff });
                        }
                    }
                    Err(reason) => diff.withheld.push(Withheld { path: shown(path), reason }),
                }
                diff.withheld.dedup();
            }
        }
        Ok(diff)
    }
}

/// The old and the new content, if both may be shown.
fn contents(
    path: &[u8],
    change: &Change,
    repository: &Repository,
    files: &WorkTree,
) -> Result<[Vec<u8>; 2], Reason> {
    if String::from_utf8_lossy(path).split('/').any(is_secret_shaped) {
        return Err(Reason::SecretName);
    }
    let path = as_path(path);
    if path.ends_with(".gitmodules") {
        return Err(Reason::Remotes);
    }
    let content = |version: Option<Version>| {
        let bytes = match version {
            None => Some(Vec::new()),
            Some(Version { mode: SUBMODULE, id: Some(id) }) => {
                Some(format!("Subproject commit {id}\n").into())
            }
            Some(Version { id: Some(id), .. }) => blob(repository, id).map_err(|_| Reason::Unreadable)?,
            // It may be the plain text of what is committed encrypted.
            Some(_) if files.is_filtered(path) => return Err(Reason::Filter),
            Some(_) => files.read(path).map_err(|_| Reason::Unreadable)?,
        };
        match bytes.ok_or(Reason::Oversize)? {
            bytes if bytes.contains(&0) => Err(Reason::Binary),
            bytes if !skill::find_secrets(&bytes).is_empty() => Err(Reason::Secret),
            bytes => Ok(bytes),
        }
    };
    Ok([content(change.old)?, content(change.new)?])
}

/// None if it is oversize, which is told without unpacking it.
fn blob(repository: &Repository, id: git2::Oid) -> Result<Option<Vec<u8>>, git2::Error> {
    let (size, _) = repository.odb()?.read_header(id)?;
    (size as u64 <= FILE_BYTES).then(|| Ok(repository.find_blob(id)?.content().to_vec())).transpose()
}

fn header(path: &[u8], Change { old, new, .. }: &Change) -> String {
    let path = shown(path);
    // Quoted, so that a name cannot pose as lines of the diff.
    let name = |side| match format!("{side}/{path}") {
        name if name.contains(char::is_control) => format!("{name:?}"),
        name => name,
    };
    let (a, b) = (name("a"), name("b"));
    let (modes, from, to) = match (old.map(|it| it.mode), new.map(|it| it.mode)) {
        (None, Some(mode)) => (format!("new file mode {mode:o}\n"), "/dev/null", &*b),
        (Some(mode), None) => (format!("deleted file mode {mode:o}\n"), &*a, "/dev/null"),
        (Some(old), Some(new)) if old != new => (format!("old mode {old:o}\nnew mode {new:o}\n"), &*a, &*b),
        _ => (String::new(), &*a, &*b),
    };
    format!("diff --git {a} {b}\n{modes}--- {from}\n+++ {to}\n")
}

fn hunks(old: &[u8], new: &[u8]) -> Result<String, Stop> {
    let patch =
        Patch::from_buffers(old, None, new, None, Some(DiffOptions::new().force_text(true)))?.to_buf()?;
    let patch = String::from_utf8_lossy(&patch);
    Ok(patch.find("\n@@").map_or("", |at| &patch[at + 1..]).into())
}
