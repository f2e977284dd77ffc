//! Finding the skills under a folder, and checking them all.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{
    Listing, MAIN_FILE, Report, SCRIPT_FILE, files::is_main, inspect, is_junk, is_loose, path::markdown_stem,
    stem,
};
use crate::{At, Code, Error, Result};

/// Folders in which a loose Markdown file is a skill.
const SKILL_FOLDERS: &[&str] = &["skills", "skills-candidates"];

/// The skills at any depth under `root`, sorted. `root` may itself be a skill, its `SKILL.md`, or a loose file.
///
/// A skill inside another is part of that one. A folder that cannot be read and a symlink to a skill are
/// returned too, so that they are reported.
pub fn discover(root: &Path) -> Result<Vec<PathBuf>> {
    if !fs::metadata(root).at(root)?.is_dir() {
        return skill_of_file(root).map(|skill| vec![skill]);
    }
    let top = Folder { path: root.into(), takes_loose: true };
    let Found { mut skills, mut folders } = top.search().at(root)?;
    // Level by level, so that no depth of folders can exhaust the stack.
    while !folders.is_empty() {
        let level: Vec<Found> = folders.par_iter().map(Folder::search_or_report).collect();
        folders.clear();
        for found in level {
            skills.extend(found.skills);
            folders.extend(found.folders);
        }
    }
    skills.par_sort_unstable();
    Ok(skills)
}

/// Finds and inspects every skill under `root`.
pub fn check(root: &Path) -> Result<Vec<(PathBuf, Report)>> {
    let checked = discover(root)?.into_par_iter().filter_map(|path| {
        let report = inspect(&Listing::of(&path)?.read(), &stem(&path));
        Some((path, report))
    });
    Ok(checked.collect())
}

fn skill_of_file(file: &Path) -> Result<PathBuf> {
    let name = file.file_name().unwrap_or_default();
    if marks_skill(name) {
        Ok(file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")).into())
    } else if is_loose(name) {
        Ok(file.into())
    } else {
        Err(Error::new(Code::Usage, format!("{} is not a skill", file.display()))
            .hint("give a folder, or a Markdown file other than a README"))
    }
}

fn marks_skill(file_name: &OsStr) -> bool {
    file_name.to_str().is_some_and(|name| is_main(name) || name == SCRIPT_FILE)
}

/// Whether this is one of the documents that repositories keep about themselves.
fn is_repository_document(file_name: &OsStr) -> bool {
    const STEMS: &str = "AGENT AGENTS ARCHITECTURE AUTHORS CHANGELOG CHANGES CITATION CLAUDE CODE_OF_CONDUCT \
        CODE-OF-CONDUCT CONTRIBUTING CONTRIBUTORS COPYING GEMINI GOVERNANCE HISTORY INSTALL LICENCE LICENSE \
        MAINTAINERS NEWS NOTICE RELEASE-NOTES RELEASE_NOTES RELEASING ROADMAP SECURITY SUPPORT TODO";
    // In lower case most of these are fair names for a skill: `changelog.md` may say how to write one.
    const IN_ANY_CASE: &[&str] =
        &["agents", "claude", "code_of_conduct", "contributing", "licence", "license"];

    let name = file_name.to_string_lossy();
    let stem = markdown_stem(&name).and_then(|stem| stem.split('.').next()).unwrap_or_default();
    let is_variant =
        |known| stem.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '_']));
    STEMS.split(' ').any(is_variant) || IN_ANY_CASE.iter().any(|known| known.eq_ignore_ascii_case(stem))
}

struct Folder {
    path: PathBuf,
    takes_loose: bool,
}

#[derive(Default)]
struct Found {
    skills: Vec<PathBuf>,
    folders: Vec<Folder>,
}

impl Folder {
    fn search(&self) -> io::Result<Found> {
        let mut children = Vec::new();
        for child in fs::read_dir(&self.path)? {
            let child = child?;
            children.push((child.file_name(), child.file_type()?));
        }
        if children.iter().any(|(name, kind)| !kind.is_dir() && marks_skill(name)) {
            return Ok(Found { skills: vec![self.path.clone()], folders: Vec::new() });
        }

        let mut found = Found::default();
        for (name, kind) in children.iter().filter(|(name, _)| !is_junk(name)) {
            let path = || self.path.join(name);
            if kind.is_dir() {
                let takes_loose = SKILL_FOLDERS.iter().any(|folder| name == folder);
                found.folders.push(Self { path: path(), takes_loose });
            } else if (self.takes_loose && is_loose(name) && !is_repository_document(name))
                || (kind.is_symlink() && leads_to_skill(&path()))
            {
                found.skills.push(path());
            }
        }
        Ok(found)
    }

    /// A folder that cannot be searched may be a skill.
    fn search_or_report(&self) -> Found {
        self.search().unwrap_or_else(|_| Found { skills: vec![self.path.clone()], folders: Vec::new() })
    }
}

fn leads_to_skill(link: &Path) -> bool {
    [MAIN_FILE, "skill.md", "Skill.md", SCRIPT_FILE].iter().any(|name| link.join(name).exists())
}
