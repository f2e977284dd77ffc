//! Moving whole entries into and out of a target, each in one rename.
//!
//! The staging folder lies beside the target, where no agent looks for skills, and only during a pass.
//! Whatever is in its `scratch/` may be deleted. Whatever is in its `out/` is whole, and may have come
//! out of the target, so it is looked at first. That holds at every step, and so after a crash.

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::{
    At, Code, Error, Result,
    error::if_present,
    skill::{self, Digest, Files, Listing, RACY, limits},
};

pub struct Staging {
    root: PathBuf,
    scratch: PathBuf,
    out: PathBuf,
}

impl Staging {
    pub fn beside(target: &Path, nonce: &str) -> Self {
        let root = target.with_file_name(format!(".soul-tmp-{nonce}"));
        Self { scratch: root.join("scratch"), out: root.join("out"), root }
    }

    pub fn open(&self) -> Result<()> {
        if_present(fs::remove_dir_all(&self.scratch)).at(&self.scratch)?;
        [&self.scratch, &self.out].iter().try_for_each(|folder| fs::create_dir_all(folder).at(folder))
    }

    /// Removes the staging folder, unless something in it still has to be looked at.
    pub fn close(&self) {
        let _ = fs::remove_dir_all(&self.scratch);
        let _ = fs::remove_dir(&self.out);
        let _ = fs::remove_dir(&self.root);
    }

    /// What has been taken out of the target, and not yet been discarded.
    pub fn outgoing(&self) -> Result<Vec<PathBuf>> {
        let entries = if_present(fs::read_dir(&self.out)).at(&self.out)?.into_iter().flatten();
        entries.map(|entry| Ok(entry.at(&self.out)?.path())).collect()
    }

    /// Puts `files` at `place`, and returns their stamp. Anything that was there becomes outgoing.
    pub fn put(&self, place: &Path, files: &Files) -> Result<Option<Digest>> {
        let (copy, out) = (self.scratch.join(name(place)), self.out.join(name(place)));
        write(&copy, files)?;
        let stamp = Listing::of(&copy).map(|listing| listing.stamp());
        match rename(&copy, place, RenameFlags::NOREPLACE) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                rename(&copy, &out, RenameFlags::NOREPLACE)
                    .and_then(|()| rename(&out, place, RenameFlags::EXCHANGE))
            }
            done => done,
        }
        .at(place)?;
        Ok(stamp)
    }

    /// Makes whatever is at `place` outgoing.
    pub fn take(&self, place: &Path) -> Result<()> {
        if_present(rename(place, &self.out.join(name(place)), RenameFlags::NOREPLACE)).map(drop).at(place)
    }

    /// Deletes something outgoing. It moves first, since half of it would look like an edit.
    pub fn discard(&self, outgoing: &Path) -> Result<()> {
        if !is_folder(outgoing) {
            return fs::remove_file(outgoing).at(outgoing);
        }
        let doomed = tempfile::Builder::new().prefix(".").tempdir_in(&self.scratch).at(&self.scratch)?;
        fs::rename(outgoing, doomed.path()).at(outgoing)
    }
}

/// Moves installed packages and other junk from the folder `old` to the same places in `new`.
///
/// Returns the junk that has no place there.
pub fn carry_junk(old: &Path, new: &Path) -> Result<Vec<PathBuf>> {
    let (mut folders, mut left) = (Vec::from_iter(is_folder(old).then(PathBuf::new)), Vec::new());
    while let Some(below) = folders.pop() {
        // A folder that cannot be read makes the whole entry unfit, which keeps it from being deleted.
        for child in fs::read_dir(old.join(&below)).into_iter().flatten() {
            let child = child.at(old)?;
            let path = below.join(child.file_name());
            if skill::is_junk(&child.file_name()) {
                let moved = make_way(new, &below)
                    && rename(&child.path(), &new.join(path), RenameFlags::NOREPLACE).is_ok();
                left.extend((!moved).then(|| child.path()));
            } else if is_folder(&child.path()) && path.components().count() <= limits::DEPTH {
                folders.push(path);
            }
        }
    }
    Ok(left)
}

/// Makes the folders down to `below` in `root`, unless a file or a link is in the way.
fn make_way(root: &Path, below: &Path) -> bool {
    let mut folder = root.to_owned();
    is_folder(root)
        && below.components().all(|component| {
            folder.push(component);
            is_folder(&folder) || fs::create_dir(&folder).is_ok()
        })
}

/// Writes a new folder. Its files are dated back, so that even a write in this instant changes its stamp.
fn write(folder: &Path, files: &Files) -> Result<()> {
    let earlier = SystemTime::now() - 2 * RACY;
    fs::create_dir(folder).at(folder)?;
    for file in files {
        skill::check_path(&file.path)
            .map_err(|why| Error::new(Code::Blocked, format!("{}: {why}", file.path)))?;
        if let Some((parent, _)) = file.path.rsplit_once('/') {
            fs::create_dir_all(folder.join(parent)).at(parent)?;
        }
        let mut written = fs::File::create_new(folder.join(&file.path)).at(&file.path)?;
        let mode = Permissions::from_mode(if file.executable { 0o755 } else { 0o644 });
        written.write_all(&file.bytes).at(&file.path)?;
        written.set_permissions(mode).and_then(|()| written.set_modified(earlier)).at(&file.path)?;
    }
    Ok(())
}

fn rename(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
    Ok(renameat_with(CWD, from, CWD, to, flags)?)
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|stat| stat.is_dir())
}

fn name(place: &Path) -> &OsStr {
    place.file_name().unwrap_or_default()
}
