//! A skill's content in memory, its digest, and how large it may be.

use std::{collections::BTreeSet, fmt::Write, ops::Deref};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Digest, Finding, Level, NOTES_FILE, Notes, decode};

/// The file that holds a skill's instructions.
pub const MAIN_FILE: &str = "SKILL.md";
/// The file that makes a skill a script.
pub const SCRIPT_FILE: &str = "skill.rhai";

/// How large one skill may be.
pub mod limits {
    /// Files in a skill.
    pub const FILES: usize = 5_000;
    /// Bytes in all its files.
    pub const BYTES: u64 = 64 << 20;
    /// Components in a file's path.
    pub const DEPTH: usize = 16;
    /// Bytes in `SKILL.md`.
    pub const MAIN_BYTES: u64 = 2 << 20;
    /// Bytes between the fences of the frontmatter.
    pub const FRONTMATTER_BYTES: usize = 32 << 10;
    /// Lines of text that a review shows.
    pub const SHOWN_LINES: usize = 1_100_000;
    /// Bytes of text that a review shows.
    pub const SHOWN_BYTES: usize = 16 << 20;
}

/// The finding for a skill of this many files and bytes, if that is too much.
pub(super) fn oversize(files: usize, bytes: u64) -> Option<Finding> {
    let excess = if files > limits::FILES {
        format!("{} files", limits::FILES)
    } else if bytes > limits::BYTES {
        format!("{} MiB", limits::BYTES >> 20)
    } else {
        return None;
    };
    Some(Finding::new(Level::Error, "limit", format!("the skill holds more than {excess}")))
}

/// The finding for a file that is over a limit of its own.
pub(super) fn oversize_file(path: &str, bytes: u64) -> Option<Finding> {
    (is_main(path) && bytes > limits::MAIN_BYTES).then(|| {
        let message = format!("larger than {} MiB; move detail to other files", limits::MAIN_BYTES >> 20);
        Finding::new(Level::Error, "limit", message).at(path, None)
    })
}

/// The paths of the text files that a review has no room for. `SKILL.md` gets its room first, then the smallest.
pub(super) fn too_long_to_show<'a>(files: impl IntoIterator<Item = &'a File>) -> BTreeSet<&'a str> {
    let mut files = Vec::from_iter(files);
    if files.iter().map(|file| file.bytes.len()).sum::<usize>() <= limits::SHOWN_LINES {
        return BTreeSet::new();
    }
    files.sort_by_key(|file| (!is_main(&file.path), file.bytes.len()));
    let mut room = (limits::SHOWN_LINES, limits::SHOWN_BYTES);
    let mut take_room = |text: &str| {
        let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
        room.0.checked_sub(lines).zip(room.1.checked_sub(text.len())).map(|left| room = left)
    };
    files.retain(|file| decode(&file.bytes).is_some_and(|text| take_room(&text).is_none()));
    files.into_iter().map(|file| file.path.as_str()).collect()
}

pub(super) fn is_main(path: &str) -> bool {
    path.eq_ignore_ascii_case(MAIN_FILE)
}

/// One file of a skill.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    /// Its path inside the skill, with `/` between components.
    pub path: String,
    /// Whether its owner may run it.
    pub executable: bool,
    /// Its content, exactly as written.
    pub bytes: Vec<u8>,
}

impl File {
    /// A file that is not executable.
    pub fn new(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), executable: false, bytes: bytes.into() }
    }
}

/// A skill's files, sorted by the bytes of their paths. Of two with one path, the later is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<File>")]
pub struct Files(Vec<File>);

impl Files {
    /// A skill that is compiled into the binary.
    pub(crate) fn embedded(skill: &include_dir::Dir) -> Self {
        let (mut files, mut folders) = (Vec::new(), vec![skill]);
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            let below = |path: &std::path::Path| {
                path.strip_prefix(skill.path()).unwrap_or(path).display().to_string()
            };
            files.extend(folder.files().map(|file| File::new(below(file.path()), file.contents())));
        }
        files.into_iter().collect()
    }

    /// These files as a candidate's folder holds them, with `notes` beside them.
    pub(crate) fn with_notes(self, notes: &Notes) -> Self {
        self.into_iter().chain([File::new(NOTES_FILE, notes.to_bytes())]).collect()
    }

    /// The file at exactly `path`.
    pub fn get(&self, path: &str) -> Option<&File> {
        self.position(path).ok().map(|index| &self.0[index])
    }

    /// `SKILL.md` at the root, in any case.
    pub fn main(&self) -> Option<&File> {
        self.get(MAIN_FILE).or_else(|| self.iter().find(|file| is_main(&file.path)))
    }

    /// What an approval signs: the hash of one `<644|755> <sha256> <path>` line per file.
    pub fn digest(&self) -> Digest {
        let mut lines = String::new();
        for (File { path, executable, .. }, hash) in
            self.iter().zip(per_file(self, |it| Digest::of(&it.bytes)))
        {
            let mode = if *executable { "755" } else { "644" };
            writeln!(lines, "{mode} {hash} {path}").expect("a string takes any text");
        }
        Digest::of(lines)
    }

    /// Whether any file lies under `folder`.
    pub(super) fn has_folder(&self, folder: &str) -> bool {
        let prefix = format!("{folder}/");
        let (Ok(next) | Err(next)) = self.position(&prefix);
        self.0.get(next).is_some_and(|file| file.path.starts_with(&prefix))
    }

    fn position(&self, path: &str) -> Result<usize, usize> {
        self.binary_search_by(|file| file.path.as_str().cmp(path))
    }
}

impl From<Vec<File>> for Files {
    fn from(mut files: Vec<File>) -> Self {
        files.reverse();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        Self(files)
    }
}

impl FromIterator<File> for Files {
    fn from_iter<I: IntoIterator<Item = File>>(files: I) -> Self {
        Vec::from_iter(files).into()
    }
}

impl IntoIterator for Files {
    type Item = File;
    type IntoIter = std::vec::IntoIter<File>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Files {
    type Item = &'a File;
    type IntoIter = std::slice::Iter<'a, File>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl Deref for Files {
    type Target = [File];

    fn deref(&self) -> &[File] {
        &self.0
    }
}

/// A skill's folder as it was read at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Everything but junk and the notes.
    pub files: Files,
    /// The bytes of [`NOTES_FILE`].
    pub notes: Option<Vec<u8>>,
    /// Errors that mean `files` is not the whole folder.
    pub problems: Vec<Finding>,
}

impl From<Files> for Snapshot {
    fn from(mut files: Files) -> Self {
        let notes = files.position(NOTES_FILE).ok().map(|index| files.0.remove(index).bytes);
        Self { files, notes, problems: Vec::new() }
    }
}

/// What `work` gives for each of a skill's files. Only a large skill is worth starting threads for.
pub(crate) fn per_file<F: Sync, T: Send>(files: &[F], work: impl Fn(&F) -> T + Sync + Send) -> Vec<T> {
    if files.len() < 64 { files.iter().map(work).collect() } else { files.par_iter().map(work).collect() }
}
