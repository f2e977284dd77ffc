//! The files of a working tree, read without following any symlink: one could lead into `.git`.

use std::{
    cell::RefCell,
    ffi::OsStr,
    io::{self, ErrorKind, Read},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Component, Path, PathBuf},
    rc::Rc,
};

use cap_std::fs::{Dir, Metadata};
use git2::{AttrCheckFlags, AttrValue, Repository};
use rustix::fs::{Mode, OFlags};

use super::Stop;
use crate::{At, Result};

/// The largest file that is read.
pub const FILE_BYTES: u64 = 1 << 20;

pub struct WorkTree<'r> {
    repository: &'r Repository,
    root: Rc<Dir>,
    /// The folder last opened. Paths come in order, so the next is most often in it too.
    last: RefCell<(PathBuf, Rc<Dir>)>,
    converts_line_ends: bool,
    /// Whether the executable bit counts.
    pub has_modes: bool,
    /// Whether names that differ only in case are one file.
    pub ignores_case: bool,
}

/// A path as git stores it.
pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl<'r> WorkTree<'r> {
    pub fn open(repository: &'r Repository, root: &Path) -> Result<Self, Stop> {
        let config = repository.config()?;
        let root = Rc::new(Dir::open_ambient_dir(root, cap_std::ambient_authority()).at(root)?);
        Ok(Self {
            repository,
            last: RefCell::new((PathBuf::new(), root.clone())),
            root,
            converts_line_ends: config.get_bool("core.autocrlf").unwrap_or(false)
                || config.get_string("core.autocrlf").is_ok_and(|it| it == "input"),
            has_modes: config.get_bool("core.fileMode").unwrap_or(true),
            ignores_case: config.get_bool("core.ignoreCase").unwrap_or(false),
        })
    }

    pub fn folder(&self, path: &Path) -> io::Result<Rc<Dir>> {
        let mut last = self.last.borrow_mut();
        if last.0.as_os_str() != path {
            let folder = path.components().try_fold(self.root.clone(), |folder, step| match step {
                Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => {
                    open_in(&folder, name, OFlags::DIRECTORY).map(Dir::from_std_file).map(Rc::new)
                }
                _ => Err(ErrorKind::NotFound.into()),
            })?;
            *last = (path.into(), folder);
        }
        Ok(last.1.clone())
    }

    fn place<'p>(&self, path: &'p Path) -> io::Result<(Rc<Dir>, &'p OsStr)> {
        let name = path.file_name().filter(|it| !it.eq_ignore_ascii_case(".git"));
        let (folder, name) = path.parent().zip(name).ok_or(ErrorKind::NotFound)?;
        Ok((self.folder(folder)?, name))
    }

    pub fn stat(&self, path: &Path) -> io::Result<Metadata> {
        self.place(path).and_then(|(folder, name)| folder.symlink_metadata(name))
    }

    /// What git would store for a file or a symlink, unless it is oversize.
    pub fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let ((folder, name), stat) = (self.place(path).at(path)?, self.stat(path).at(path)?);
        if stat.is_symlink() {
            return Ok(Some(folder.read_link_contents(name).at(path)?.into_os_string().into_vec()));
        }
        if stat.len() > FILE_BYTES {
            return Ok(None);
        }
        let (file, mut bytes) = (open_in(&folder, name, OFlags::NONBLOCK).at(path)?, Vec::new());
        file.take(stat.len()).read_to_end(&mut bytes).at(path)?;
        if memchr::memchr(b'\r', &bytes).is_some() && !bytes.contains(&0) && self.is_stored_with_lf(path) {
            let lines = bytes.split_inclusive(|&byte| byte == b'\n');
            let parts =
                lines.flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |it| [it, b"\n"]));
            bytes = parts.collect::<Vec<_>>().concat();
        }
        Ok(Some(bytes))
    }

    /// Whether git would pass it through a program, as it does for LFS and for encrypted files.
    pub fn is_filtered(&self, path: &Path) -> bool {
        matches!(self.attribute(path, "filter"), AttrValue::String(_) | AttrValue::Bytes(_))
    }

    fn is_stored_with_lf(&self, path: &Path) -> bool {
        match self.attribute(path, "text") {
            AttrValue::False => false,
            AttrValue::Unspecified => {
                self.converts_line_ends || self.attribute(path, "eol") != AttrValue::Unspecified
            }
            _ => true,
        }
    }

    fn attribute(&self, path: &Path, name: &str) -> AttrValue<'r> {
        let value = self.repository.get_attr_bytes(path, name, AttrCheckFlags::FILE_THEN_INDEX);
        AttrValue::from_bytes(value.ok().flatten())
    }
}

fn open_in(folder: &Dir, name: &OsStr, flags: OFlags) -> io::Result<std::fs::File> {
    let flags = flags | OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, Mode::empty())?.into())
}
