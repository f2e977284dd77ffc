//! The rules on paths under granted folders, and the one way to reach such a path.
//!
//! A path is walked from `/` one name at a time, each from the handle of the folder before and never
//! through a link. So what was checked is what gets used, whatever is renamed meanwhile.

use std::{
    env, fs, io,
    path::{Component, Path, PathBuf},
};

use cap_fs_ext::{DirExt, MetadataExt, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, OpenOptions};

use super::{Rule, Stop, grant::Folders, secrets};
use crate::{At, Home, error::if_present, skill};

pub(super) const OUTSIDE: Rule = Rule::new(
    "outside",
    "A path is under a granted folder. It may be relative if only one folder is granted.",
);
pub(super) const TRAVERSAL: Rule = Rule::new("traversal", "A path has no `..` in it.");
pub(super) const HIDDEN: Rule = Rule::new(
    "hidden",
    "No name below the granted folder starts with a dot, or holds an invisible character.",
);
pub(super) const SYMLINK: Rule =
    Rule::new("symlink", "No part of a path is a symbolic link, wherever it leads.");
pub(super) const SPECIAL: Rule =
    Rule::new("special", "A path is a file or a folder, not a pipe, a socket or a device.");
pub(super) const MISSING: Rule =
    Rule::new("missing", "Each folder in a path exists, as does what is inspected.");
pub(super) const OWN: Rule =
    Rule::new("soul-files", "Soul's own settings, state and keys are out of reach, whatever is granted.");

/// The longest path that Linux takes.
const PATH_BYTES: usize = 4096;

/// The rule that this name breaks below a granted folder, if any.
pub(super) fn broken_by(name: &str) -> Option<Rule> {
    if name.starts_with('.') || skill::visible_line(name) != name {
        Some(HIDDEN)
    } else {
        secrets::is_secret_shaped(name).then_some(secrets::NAME)
    }
}

/// A wrong guess at a name is the caller's doing, and must not count against the capability.
pub(super) fn missing(path: &Path) -> Stop {
    MISSING.refuse(format_args!("{} is not there", path.display()))
}

/// What a file is, under any name: through a hard link, a mount, or in other letter case.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Identity(u64, u64);

impl Identity {
    fn of(stat: &impl MetadataExt) -> Self {
        Self(stat.dev(), stat.ino())
    }

    fn at(path: impl AsRef<Path>) -> Option<Self> {
        fs::metadata(path).ok().map(|stat| Self::of(&stat))
    }
}

/// The granted folders, less what is Soul's own.
pub(super) struct Roots<'h> {
    pub folders: Vec<PathBuf>,
    own: Vec<Identity>,
    home: &'h Home,
}

/// A path that the rules allow. It need not exist, but its folder does.
pub(super) struct Place {
    /// Absolute, and with no link in it.
    pub path: PathBuf,
    /// The folder that holds it.
    pub parent: Dir,
    /// Its name there.
    pub name: PathBuf,
    /// What is there now.
    pub stat: Option<Metadata>,
    above: Vec<Identity>,
}

impl<'h> Roots<'h> {
    pub fn new(grant: &Folders, home: &'h Home) -> Result<Self, Stop> {
        let keys =
            [home.settings()?.key.map(|key| home.expand(&key)), env::var_os("SOUL_KEY").map(Into::into)];
        let own = [&home.config, &home.state, &home.cache, &home.data, &home.settings_path()]
            .into_iter()
            .chain(keys.iter().flatten())
            .filter_map(Identity::at)
            .collect();
        Ok(Self { folders: grant.roots(home).iter().map(|root| tidy(root)).collect(), own, home })
    }

    /// Walks to the path that a caller wrote.
    pub fn reach(&self, written: &str) -> Result<Place, Stop> {
        let path = self.allowed(written)?;
        let mut parent = Dir::open_ambient_dir("/", cap_std::ambient_authority()).at("/")?;
        let (mut walked, mut above) = (PathBuf::from("/"), Vec::new());
        for name in path.parent().into_iter().flatten().skip(1) {
            walked.push(name);
            parent = self.enter(&parent, name.as_ref(), &walked)?;
            above.push(Identity::of(&parent.dir_metadata().at(&walked)?));
        }
        let name = PathBuf::from(path.file_name().unwrap_or(".".as_ref()));
        let stat = if_present(parent.symlink_metadata(&name)).at(&path)?;
        stat.iter().try_for_each(|stat| self.check(stat, &path))?;
        Ok(Place { path, parent, name, stat, above })
    }

    /// The absolute path, if the rules that need no look at the disk allow it.
    fn allowed(&self, written: &str) -> Result<PathBuf, Stop> {
        if written.len() > PATH_BYTES {
            return Err(Rule::INPUT.refuse(format_args!("the path is over {PATH_BYTES} bytes")));
        }
        let path = Path::new(written);
        if path.components().any(|part| part == Component::ParentDir) {
            return Err(TRAVERSAL.refuse(format_args!("`{written}` goes up")));
        }
        let path = tidy(&match &self.folders[..] {
            _ if path.starts_with("~") => self.home.expand(path),
            [only] => only.join(path),
            _ => path.into(),
        });
        // The innermost folder counts: it may have been granted because it is below a hidden one.
        let below = self.folders.iter().filter_map(|root| path.strip_prefix(root).ok());
        let below = below.min_by_key(|rest| rest.as_os_str().len()).ok_or_else(|| {
            OUTSIDE.refuse(format_args!("`{written}` is not under any of {:?}", self.folders))
        })?;
        if let Some(rule) = below.iter().find_map(|name| broken_by(&name.to_string_lossy())) {
            return Err(rule.refuse(format_args!("`{written}` is off limits")));
        }
        if path.iter().any(|name| name == ".soul") {
            return Err(OWN.refuse("`.soul` holds a registry's records"));
        }
        Ok(path)
    }

    /// Refuses a file for what it is.
    pub fn check(&self, stat: &Metadata, path: &Path) -> Result<(), Stop> {
        let (rule, what) = if stat.is_symlink() {
            (SYMLINK, "a link")
        } else if !stat.is_file() && !stat.is_dir() {
            (SPECIAL, "neither a file nor a folder")
        } else if self.own.contains(&Identity::of(stat)) {
            (OWN, "Soul's own")
        } else {
            return Ok(());
        };
        Err(rule.refuse(format_args!("{} is {what}", path.display())))
    }

    /// Opens the folder `name` in `parent`, which is known as `path`.
    pub fn enter(&self, parent: &Dir, name: &Path, path: &Path) -> Result<Dir, Stop> {
        let folder =
            parent.open_dir_nofollow(name).map_err(|cause| self.explain(cause, parent, name, path))?;
        self.check(&folder.dir_metadata().at(path)?, path).map(|()| folder)
    }

    /// Opens a file to read it. A pipe that has just taken its place cannot make that wait.
    pub fn open(&self, Place { parent, name, path, .. }: &Place) -> Result<File, Stop> {
        let mut options = OpenOptions::new();
        options.read(true).follow(cap_fs_ext::FollowSymlinks::No).nonblock(true);
        let file =
            parent.open_with(name, &options).map_err(|cause| self.explain(cause, parent, name, path))?;
        self.check(&file.metadata().at(path)?, path).map(|()| file)
    }

    /// The rule behind a failure to open, if there is one. Systems differ in the error that a link gives.
    fn explain(&self, cause: io::Error, parent: &Dir, name: &Path, path: &Path) -> Stop {
        let refusal = parent.symlink_metadata(name).ok().and_then(|stat| self.check(&stat, path).err());
        refusal.unwrap_or_else(|| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => missing(path),
            _ => Stop::failed(format_args!("{}: {cause}", path.display())),
        })
    }
}

impl Place {
    /// Whether the walk to it went through `folder`.
    pub fn is_under(&self, folder: &Path) -> bool {
        Identity::at(folder).is_some_and(|folder| self.above.contains(&folder))
    }
}

/// `path` with no `.`, `..` or doubled slash, worked out from its text alone.
fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            _ => tidy.push(part),
        }
        tidy
    })
}
