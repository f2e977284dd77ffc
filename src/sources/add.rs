//! Importing: from a source to candidates, in one commit.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use rayon::prelude::*;

use super::{
    archive,
    fetch::Fetcher,
    folder::{self, Folder},
    location::{Location, Origin},
    lockfile,
    source::{Source, is_file_of},
};
use crate::{
    Code, Error, Registry, Result,
    registry::{Added, Area, Arrival, Skipped},
    skill::{self, Name, Notes, Provenance},
};

/// What to import.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A folder, a Markdown file, an archive, a lockfile, `owner/repo` or a git URL.
    pub source: PathBuf,
    /// The skills to take, or all if empty.
    pub skills: Vec<String>,
    /// The branch, tag or commit of a repository.
    pub reference: Option<String>,
    /// The only part of the source to look in.
    pub subfolder: Option<String>,
}

/// Copies the requested skills into the queue. `progress` hears how many of how many are read.
pub fn add(
    registry: &Registry,
    request: &Request,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Added> {
    let Request { source, skills, reference, subfolder } = request;
    let mut import = Import { registry, progress, fetcher: None, arrivals: Vec::new(), skipped: Vec::new() };
    if !is_file_of(source, &["json"]) {
        let source = Source::parse(source, reference.as_deref(), subfolder.as_deref())?;
        if let Some(missing) = import.take(&source, skills)?.into_iter().next() {
            return Err(missing.reason);
        }
    } else if reference.is_some() || subfolder.is_some() {
        return Err(Error::new(Code::Usage, "a lockfile gives each skill's ref and path itself")
            .hint("leave out `--ref` and `--path`"));
    } else {
        import.take_locked(source, skills)?;
    }
    let mut added = registry.import(&import.arrivals)?;
    added.skipped.append(&mut import.skipped);
    Ok(added)
}

struct Import<'a> {
    registry: &'a Registry,
    progress: &'a (dyn Fn(usize, usize) + Sync),
    fetcher: Option<Fetcher>,
    /// Each with the place that it came from.
    arrivals: Vec<(String, Arrival)>,
    skipped: Vec<Skipped>,
}

impl Import<'_> {
    /// Reads a lockfile's skills. An entry that fails is skipped.
    fn take_locked(&mut self, path: &Path, wanted: &[String]) -> Result<()> {
        let mut entries = lockfile::read(path)?;
        if let Some(name) = wanted.iter().find(|name| !entries.iter().any(|(known, _)| known == *name)) {
            return Err(no_such_skill(name, &path.display().to_string()));
        }
        entries.retain(|(name, _)| wanted.is_empty() || wanted.contains(name));
        let (mut sources, mut places) = (Vec::<(Source, Vec<String>)>::new(), HashMap::new());
        for (name, source) in entries {
            let next = sources.len();
            match source {
                Err(reason) => self.skipped.push(Skipped { path: name, reason }),
                Ok(source) => match sources.get_mut(*places.entry(source.clone()).or_insert(next)) {
                    Some((_, names)) => names.push(name),
                    None => sources.push((source, vec![name])),
                },
            }
        }
        for (source, names) in sources {
            let failed = self.take(&source, &names).unwrap_or_else(|reason| {
                names.into_iter().map(|path| Skipped { path, reason: reason.clone() }).collect()
            });
            self.skipped.extend(failed);
        }
        Ok(())
    }

    /// Reads the `wanted` skills of a source, or all. Returns those that it does not have.
    fn take(&mut self, source: &Source, wanted: &[String]) -> Result<Vec<Skipped>> {
        let (registry, progress) = (self.registry, self.progress);
        let opened = self.open(source)?;
        let place = opened.place(&opened.folder.join(&opened.subfolder));
        let mut paths = opened.folder.skills(&opened.subfolder)?;
        paths.retain(|path| {
            !Area::ALL.iter().any(|area| path.starts_with(registry.root().join(area.folder())))
        });
        if paths.is_empty() {
            return Err(Error::new(Code::NotFound, format!("there is no skill to add at {place}"))
                .hint("a skill is a folder with a SKILL.md, outside this registry's own two folders"));
        }
        let missing = keep_wanted(&mut paths, wanted);

        let done = AtomicUsize::new(1);
        let stage = registry.stager();
        let read = |path: &PathBuf| {
            let files = opened.folder.read(path);
            progress(done.fetch_add(1, Ordering::Relaxed), paths.len());
            let files = files?;
            let origin = Some(opened.origin(path, &files));
            let notes = Notes { provenance: Some(Provenance::Ported), origin, ..Notes::default() };
            stage(files, &notes, &skill::stem(path))
        };
        for (path, arrival) in paths.iter().zip(paths.par_iter().map(read).collect::<Vec<_>>()) {
            let path = opened.place(path);
            match arrival {
                Ok(arrival) => self.arrivals.push((path, arrival)),
                Err(reason) if reason.code == Code::Blocked => self.skipped.push(Skipped { path, reason }),
                Err(error) => return Err(error),
            }
        }
        Ok(missing
            .iter()
            .map(|name| Skipped { path: name.clone(), reason: no_such_skill(name, &place) })
            .collect())
    }

    fn open(&mut self, source: &Source) -> Result<Opened> {
        let home = self.registry.home();
        let (folder, subfolder, whence) = match source {
            Source::Folder(path, subfolder) => {
                let folder = Folder::local(path)?;
                let whence = Whence::Disk(folder.root.clone());
                (folder, subfolder.clone(), whence)
            }
            Source::Archive(path, subfolder) => (
                archive::unpack(path, &folder::workspace(home)?)?,
                subfolder.clone(),
                Whence::Disk(path.clone()),
            ),
            Source::Git(location) => {
                let fetcher = match &mut self.fetcher {
                    Some(fetcher) => fetcher,
                    none => none.insert(Fetcher::new(home)?),
                };
                let location = fetcher.resolve(location)?;
                let commit = fetcher.commit(&location)?;
                (fetcher.unpack(&location)?, location.subfolder.clone(), Whence::Git(location, commit))
            }
        };
        Ok(Opened { folder, subfolder, whence })
    }
}

/// A source that is ready to be read.
struct Opened {
    folder: Folder,
    subfolder: String,
    whence: Whence,
}

enum Whence {
    Disk(PathBuf),
    /// With the commit.
    Git(Location, String),
}

impl Opened {
    /// What a person would call `path`.
    fn place(&self, path: &Path) -> String {
        let below = self.folder.below(path);
        match &self.whence {
            Whence::Disk(source) => joined(source, &below),
            Whence::Git(location, _) => location.at(&below).to_string(),
        }
    }

    fn origin(&self, path: &Path, files: &skill::Files) -> String {
        let below = self.folder.below(path);
        match &self.whence {
            // The origin is committed, so it leaves out where on this machine the source lies.
            Whence::Disk(source) => joined(source.file_name().unwrap_or_default().as_ref(), &below),
            Whence::Git(location, commit) => {
                Origin { location: location.at(&below), commit: commit.clone(), digest: files.digest() }
                    .to_string()
            }
        }
    }
}

fn joined(start: &Path, below: &str) -> String {
    start.join(below).components().as_path().display().to_string()
}

/// Keeps the skills that answer to a `wanted` name, if any is given. Returns the names that none answers to.
fn keep_wanted(paths: &mut Vec<PathBuf>, wanted: &[String]) -> Vec<String> {
    if wanted.is_empty() {
        return Vec::new();
    }
    let slugs: BTreeSet<_> = wanted.iter().filter_map(|name| Name::slug(name)).collect();
    let named = paths.par_drain(..).map(|path| (folder::names(&path), path));
    let (found, kept): (Vec<_>, Vec<_>) =
        named.filter(|(names, _)| names.iter().any(|name| slugs.contains(name))).unzip();
    *paths = kept;
    let found: BTreeSet<_> = found.into_iter().flatten().collect();
    wanted.iter().filter(|name| Name::slug(name).is_none_or(|it| !found.contains(&it))).cloned().collect()
}

fn no_such_skill(name: &str, place: &str) -> Error {
    Error::new(Code::NotFound, format!("{place} has no skill named `{name}`"))
        .hint("without `--skill`, all of its skills are added")
}
