//! Putting new objects on disk so that they survive a power cut.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    thread,
    time::SystemTime,
};

use flate2::{Compression, write::ZlibEncoder};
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

/// Adds `batch` to the folder `objects`.
pub fn write(objects: &Path, batch: &Batch) -> Result<()> {
    if batch.len() >= PACK_FROM {
        let folder = objects.join("pack");
        let Pack { name, data, index } = Pack::of(batch).at(&folder)?;
        // A pack counts once it has an index.
        place(&folder, &format!("pack-{name}.pack"), &data)?;
        return place(&folder, &format!("pack-{name}.idx"), &index);
    }
    let loosen = |(id, (kind, bytes)): (&Id, &(ObjectType, Vec<u8>))| {
        let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
        let written = write!(zlib, "{kind} {}\0", bytes.len()).and_then(|()| zlib.write_all(bytes));
        let (file, id) = (written.and_then(|()| zlib.finish()).at(objects)?, id.to_string());
        place(&objects.join(&id[..2]), &id[2..], &file)
    };
    // The time goes in waiting for the disk, which takes syncs that wait together in one go.
    thread::scope(|scope| {
        let start = |object| thread::Builder::new().spawn_scoped(scope, move || loosen(object)).at(objects);
        let writers = batch.iter().map(start).collect::<Result<Vec<_>>>()?;
        writers.into_iter().try_for_each(|writer| writer.join().expect("writing does not panic"))
    })?;
    // A folder that another thread or process has just made may not be synced yet.
    sync(objects)
}

/// Gives a file its name once its bytes last. `git gc` knows the temporary names, should a crash leave one.
fn place(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("tmp_obj_").permissions(fs::Permissions::from_mode(0o444));
    let create = || make_folder(folder).and_then(|()| builder.tempfile_in(folder).at(folder));
    // A repack beside it takes empty folders away.
    let mut file = create().or_else(|_| create())?;
    file.as_file_mut().write_all(bytes).and_then(|()| file.as_file().sync_all()).at(folder)?;
    file.persist(folder.join(name)).at(folder)?;
    sync_unless_gone(folder)
}

/// A repack beside Soul takes the objects into a pack, and their folders away.
fn sync_unless_gone(folder: &Path) -> Result<()> {
    sync(folder).or_else(|error| if folder.exists() { Err(error) } else { Ok(()) })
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
        sync_unless_gone(folder)?;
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
