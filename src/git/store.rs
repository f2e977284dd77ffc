//! Putting new objects on disk so that they survive a power cut.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use git2::{ConfigLevel, ObjectType, Repository};

use super::{Id, packfile::Pack};
use crate::{At, Result};

pub type Batch = HashMap<Id, (ObjectType, Vec<u8>)>;

/// From this many objects on, one pack beats a file and an fsync for each. Git draws the same line.
const PACK_FROM: usize = 100;

/// Opens the repository with fsync turned on, for this handle only.
pub fn open_durable(git_dir: &Path) -> Result<Repository> {
    const SETTING: &str = "[core]\n\tfsyncObjectFiles = true\n";
    let path = git_dir.join("soul/durable.config");
    // Compared rather than trusted, as nothing else may enter the configuration this way.
    if fs::read(&path).ok().as_deref() != Some(SETTING.as_bytes()) {
        make_folder(&git_dir.join("soul")).and_then(|()| fs::write(&path, SETTING).at(&path))?;
    }
    let repository = Repository::open(git_dir)?;
    repository.config()?.add_file(&path, ConfigLevel::App, true)?;
    Ok(repository)
}

pub fn write(git_dir: &Path, batch: &Batch) -> Result<()> {
    let repository = open_durable(git_dir)?;
    let objects = repository.commondir().join("objects");
    if batch.len() < PACK_FROM {
        let odb = repository.odb()?;
        batch.values().try_for_each(|(kind, bytes)| odb.write(*kind, bytes).map(drop))?;
        // libgit2 syncs each object and its folder, but not the name of a folder that is new.
        return sync(&objects);
    }
    let folder = objects.join("pack");
    let Pack { name, data, index } = Pack::of(batch).at(&folder)?;
    make_folder(&folder)?;
    // A pack counts once it has an index. `git gc` knows the temporary names, should a crash leave one.
    for (extension, bytes) in [("pack", data), ("idx", index)] {
        let mode = fs::Permissions::from_mode(0o444);
        let mut file =
            tempfile::Builder::new().prefix("tmp_").permissions(mode).tempfile_in(&folder).at(&folder)?;
        file.as_file_mut().write_all(&bytes).and_then(|()| file.as_file().sync_all()).at(&folder)?;
        file.persist(folder.join(format!("pack-{name}.{extension}"))).at(&folder)?;
        sync(&folder)?;
    }
    Ok(())
}

/// Runs a `git` that adds to `objects`, and syncs the folders that it changed. It syncs only the files.
pub fn receive<T>(objects: &Path, git: impl FnOnce() -> Result<T>) -> Result<T> {
    let folders = || -> BTreeSet<(PathBuf, Option<SystemTime>)> {
        let below = fs::read_dir(objects).into_iter().flatten().flatten().map(|it| it.path());
        let time = |folder: &Path| folder.metadata().and_then(|it| it.modified()).ok();
        below.chain([objects.into()]).map(|folder| (folder.clone(), time(&folder))).collect()
    };
    let (before, outcome) = (folders(), git()?);
    for (folder, _) in folders().difference(&before) {
        // A repack beside it takes empty folders away.
        sync(folder).or_else(|error| if folder.exists() { Err(error) } else { Ok(()) })?;
    }
    Ok(outcome)
}

/// Makes a file's bytes, or the names in a folder, last.
pub fn sync(path: &Path) -> Result<()> {
    fs::File::open(path).and_then(|file| file.sync_all()).at(path)
}

/// Makes a folder that lasts, if there is none. Its parent must exist: a repository that has been moved
/// away must not begin to grow back.
pub fn make_folder(path: &Path) -> Result<()> {
    match fs::create_dir(path) {
        Ok(()) => sync(path.parent().unwrap_or(path)),
        Err(_) if path.is_dir() => Ok(()),
        Err(error) => Err(error).at(path),
    }
}
