//! Changing files in the working folder without losing a byte or writing through a link.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs,
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use git2::ObjectType;
use rayon::prelude::*;
use rustix::{
    fs::{CWD, RenameFlags, renameat_with},
    io::Errno,
};
use serde::{Deserialize, Serialize};

use super::{Id, Node, Objects, Repo};
use crate::{
    At, Code, Error, Result,
    error::if_present,
    skill::{self, Digest, Files, limits},
};

/// How the name starts that a file has on its way in or out. To everything else it is junk.
const SPARE: &str = ".soul-tmp-spare-";

/// Makes one file or folder hold given content. Doing it twice is harmless.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rewrite {
    pub path: String,
    /// None removes the path.
    pub content: Option<Node>,
    /// Committed content. A file with other bytes than these is quarantined, not deleted.
    pub saved: Vec<Node>,
    /// A folder to move here first, so that its junk (installed packages, say) comes along.
    pub moved_from: Option<String>,
}

impl Rewrite {
    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        [self.path.as_str()].into_iter().chain(self.moved_from.as_deref())
    }
}

/// Where bytes go that must leave the working folder and are in no commit.
pub struct Quarantine(pub PathBuf);

impl Quarantine {
    /// Moves a file or folder in, and returns where it is now.
    pub fn take(&self, path: &Path, work_dir: &Path) -> io::Result<PathBuf> {
        self.take_as(path, path.strip_prefix(work_dir).unwrap_or(path))
    }

    fn take_as(&self, path: &Path, below: &Path) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.0)?;
        fs::set_permissions(&self.0, fs::Permissions::from_mode(0o700))?;
        let prefix = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-").to_string();
        let kept = tempfile::Builder::new().prefix(&prefix).tempdir_in(&self.0)?.keep().join(below);
        fs::create_dir_all(kept.parent().unwrap_or(&kept))?;
        relocate(path, &kept)?;
        tracing::warn!("{} is in no commit, so it was moved to {}", below.display(), kept.display());
        Ok(kept)
    }
}

/// Moves a file or folder, across file systems if need be.
fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        done => return done,
    }
    let kind = fs::symlink_metadata(from)?.file_type();
    if kind.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            relocate(&from.join(&name), &to.join(&name))?;
        }
        return fs::remove_dir(from);
    }
    if kind.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
        fs::File::open(to)?.sync_all()?;
    }
    fs::remove_file(from)
}

impl Repo {
    /// Refuses paths that lead through a symlink, which a repository could aim anywhere.
    pub fn ensure_no_links<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Result<()> {
        let folders: BTreeSet<_> = paths.flat_map(|path| Path::new(path).ancestors().skip(1)).collect();
        match folders.into_iter().find(|folder| self.work_dir.join(folder).is_symlink()) {
            Some(link) => Err(Error::new(
                Code::Io,
                format!("{} is a symlink, and Soul never follows one", link.display()),
            )
            .hint("replace it with what it points to")),
            None => Ok(()),
        }
    }

    pub(super) fn rewrite_all(&self, rewrites: &[Rewrite], quarantine: &Quarantine) -> Result<()> {
        let (objects, work_dir) = (&self.objects, self.work_dir.as_path());
        for Rewrite { path, moved_from, .. } in rewrites {
            if let Some(from) = moved_from
                .as_ref()
                .map(|from| work_dir.join(from))
                .filter(|from| from.is_dir() && !from.is_symlink())
            {
                // This only saves work: if it fails, the folder is written and its source removed below.
                let _ = fs::rename(from, work_dir.join(path));
            }
        }
        // A removed folder may lie inside a written one, so removals go first.
        let (removals, writes): (Vec<_>, Vec<_>) =
            rewrites.iter().partition(|rewrite| rewrite.content.is_none());
        [removals, writes].iter().try_for_each(|phase| {
            phase.par_iter().try_for_each(|rewrite| {
                let wanted =
                    rewrite.content.map(|node| objects.leaves(node)).transpose()?.unwrap_or_default();
                let place = Place {
                    root: work_dir.join(&rewrite.path),
                    work_dir,
                    quarantine,
                    saved: blobs(objects, &rewrite.saved),
                };
                place.rewrite(wanted, |_, id| objects.blob(id, limits::BYTES as usize))
            })
        })
    }

    /// Makes a folder hold `files`, which stay out of git.
    pub fn write_uncommitted(&self, path: &str, files: &Files, quarantine: &Quarantine) -> Result<()> {
        self.ensure_no_links([path].into_iter())?;
        let path = self.work_dir.join(path);
        let wanted = files.iter().map(|file| (file.path.clone(), Node::of_file(file))).collect();
        let bytes = |path: &str, _| Ok(files.get(path).map(|file| file.bytes.clone()).unwrap_or_default());
        let place = |root| Place { root, work_dir: &self.work_dir, quarantine, saved: HashSet::new() };
        if path.symlink_metadata().is_ok() {
            return place(path).rewrite(wanted, bytes);
        }
        // No plan would finish half of it, so a new folder arrives whole.
        let spare = spare(&path);
        let written = place(spare.clone()).rewrite(wanted, bytes);
        written
            .and_then(|()| fs::rename(&spare, &path).at(&path))
            .inspect_err(|_| drop(fs::remove_dir_all(&spare)))
    }
}

/// The blobs in `nodes`. One that cannot be read vouches for nothing.
fn blobs(objects: &Objects, nodes: &[Node]) -> HashSet<Id> {
    nodes.iter().filter_map(|&node| objects.leaves(node).ok()).flatten().map(|(_, leaf)| leaf.id).collect()
}

/// One file or folder that is being rewritten.
struct Place<'a> {
    root: PathBuf,
    work_dir: &'a Path,
    quarantine: &'a Quarantine,
    saved: HashSet<Id>,
}

impl Place<'_> {
    fn rewrite(
        &self,
        mut wanted: BTreeMap<String, Node>,
        bytes: impl Fn(&str, Id) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let keep_junk = wanted.keys().any(|path| !path.is_empty());
        self.clear_leftover(&spare(&self.root), &wanted).at(&self.root)?;
        if_present(self.clear(&self.root, &mut wanted, keep_junk)).at(&self.root)?;
        for (below, node) in wanted {
            let path = if below.is_empty() { self.root.clone() } else { self.root.join(&below) };
            self.write(&path, &bytes(&below, node.id)?, node).at(&path)?;
        }
        Ok(())
    }

    fn below<'p>(&self, path: &'p Path) -> &'p str {
        path.strip_prefix(&self.root).ok().and_then(Path::to_str).unwrap_or_default()
    }

    /// Whether a wanted file is at or under `path`. A tree that was signed by hand can have junk's names.
    fn is_on_the_way(&self, path: &Path, wanted: &BTreeMap<String, Node>) -> bool {
        let below = self.below(path);
        wanted.contains_key(below) || wanted.range(format!("{below}/")..format!("{below}0")).next().is_some()
    }

    /// Makes way for `wanted`, and strikes from it the files that are already right.
    fn clear(&self, path: &Path, wanted: &mut BTreeMap<String, Node>, keep_junk: bool) -> io::Result<()> {
        let Some(stat) = if_present(fs::symlink_metadata(path))? else { return Ok(()) };
        if stat.is_dir() {
            // Junk cannot stay in a folder that is to become a file.
            let keep_junk = keep_junk && !wanted.contains_key(self.below(path));
            for entry in fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()? {
                let (name, child) = (entry.file_name(), entry.path());
                let cleared = match skill::is_junk(&name) && !self.is_on_the_way(&child, wanted) {
                    false => self.clear(&child, wanted, keep_junk),
                    true if name.to_string_lossy().starts_with(SPARE) => self.clear_leftover(&child, wanted),
                    true if keep_junk => Ok(()),
                    true => self.quarantine.take(&child, self.work_dir).map(drop),
                };
                // An editor's temporary file can be gone already.
                if_present(cleared)?;
            }
            // It fails, rightly, on a folder that still holds something.
            let _ = fs::remove_dir(path);
            return Ok(());
        }
        let below = self.below(path);
        let Some(&node) = wanted.get(below) else {
            // It is judged once it is out of reach, so that a save in between is not deleted unseen.
            let spare = spare(path);
            self.clear_leftover(&spare, wanted)?;
            return fs::rename(path, &spare).and_then(|()| self.dispose(&spare, path, |_| false));
        };
        // Any other file is left for the rename that replaces it, so that it is never missing.
        if node_at(path)? == Some(node) {
            wanted.remove(below);
        }
        Ok(())
    }

    /// Writes a file whole or not at all. The user's umask applies, as it does in git.
    fn write(&self, path: &Path, bytes: &[u8], node: Node) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let (spare, mode) = (spare(path), if node.is_executable() { 0o777 } else { 0o666 });
        let create = || fs::File::options().write(true).create_new(true).mode(mode).open(&spare);
        // A tree can hold that very name, which must not stop every write from now on.
        let mut file = create()
            .or_else(|_| if_present(self.dispose(&spare, &spare, |_| false)).and_then(|_| create()))?;
        file.write_all(bytes).inspect_err(|_| drop(fs::remove_file(&spare)))?;
        let put = |flags| renameat_with(CWD, &spare, CWD, path, flags);
        match put(RenameFlags::NOREPLACE) {
            Ok(()) => Ok(()),
            Err(Errno::EXIST) if put(RenameFlags::EXCHANGE).is_ok() => {
                self.dispose(&spare, path, |id| id == node.id)
            }
            // Network drives cannot swap files.
            Err(_) => {
                if_present(self.dispose(path, path, |id| id == node.id))?;
                fs::rename(&spare, path)
            }
        }
    }

    /// Deletes what was at `path` and is `now` elsewhere, if it is saved or `is_spare`. Else it is quarantined.
    fn dispose(&self, now: &Path, path: &Path, is_spare: impl Fn(Id) -> bool) -> io::Result<()> {
        match node_at(now)? {
            Some(Node { id, .. }) if self.saved.contains(&id) || is_spare(id) => fs::remove_file(now),
            _ => self.quarantine.take_as(now, path.strip_prefix(self.work_dir).unwrap_or(path)).map(drop),
        }
    }

    /// Disposes of the file, if any, that a crash left on its way in or out.
    fn clear_leftover(&self, spare: &Path, wanted: &BTreeMap<String, Node>) -> io::Result<()> {
        let is_ours = |id| id == Id::of(ObjectType::Blob, b"") || wanted.values().any(|node| node.id == id);
        if_present(self.dispose(spare, spare, is_ours)).map(drop)
    }
}

/// The place beside `path` for what is on its way in or out. It is always the same, so recovery finds it.
fn spare(path: &Path) -> PathBuf {
    let name = Digest::of(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!("{SPARE}{}", name.short()))
}

/// What git would hold for `path`, if that is a plain file within the limit.
fn node_at(path: &Path) -> io::Result<Option<Node>> {
    let stat = fs::symlink_metadata(path)?;
    if !stat.is_file() || stat.len() > limits::BYTES {
        return Ok(None);
    }
    Ok(Some(Node::file(Id::of(ObjectType::Blob, &fs::read(path)?), stat.permissions().mode() & 0o100 != 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(text: &str) -> Node {
        Node::of_file(&skill::File::new("", text))
    }

    /// Takes a folder with these files from "old" to "new", and returns the text that went to the quarantine.
    fn rewrite(found: &[(&Path, &str)], wanted: &[&Path], meanwhile: impl Fn(&Path)) -> Vec<String> {
        let dir = tempfile::tempdir().unwrap();
        let (root, quarantine) = (dir.path().join("skill"), Quarantine(dir.path().join("quarantine")));
        fs::create_dir(&root).unwrap();
        found.iter().for_each(|(path, text)| fs::write(root.join(path), text).unwrap());
        let (work_dir, saved) = (dir.path(), [node("old").id].into());
        let wanted = wanted.iter().map(|path| (path.display().to_string(), node("new"))).collect();
        let bytes = |_: &str, _| {
            meanwhile(&root);
            Ok("new".into())
        };
        Place { root: root.clone(), work_dir, quarantine: &quarantine, saved }
            .rewrite(wanted, bytes)
            .unwrap();

        assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(root.join("a")).unwrap(), "new");
        let batches = fs::read_dir(&quarantine.0).into_iter().flatten();
        let kept = batches.flat_map(|it| fs::read_dir(it.unwrap().path().join("skill")).unwrap());
        kept.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect()
    }

    #[test]
    fn a_save_in_the_middle_of_a_rewrite_is_kept() {
        let file = Path::new("a");
        for found in [&[(file, "old")][..], &[]] {
            let save =
                |root: &Path| fs::create_dir_all(root).and(fs::write(root.join(file), "saved")).unwrap();
            assert_eq!(rewrite(found, &[file], save), ["saved"]);
        }
    }

    #[test]
    fn what_a_crash_left_is_deleted_only_if_it_is_known() {
        let file = Path::new("a");
        for (left, kept) in [("", &[][..]), ("new", &[]), ("old", &[]), ("saved", &["saved"])] {
            assert_eq!(rewrite(&[(file, "old"), (&spare(file), left)], &[file], |_| {}), kept);
        }
        assert_eq!(rewrite(&[], &[file, &spare(file)], |_| {}), ["new"]);
    }
}
