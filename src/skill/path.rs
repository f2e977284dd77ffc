//! What a path says by itself: whether it is safe, junk, or the name of a one-file skill.

use std::{ffi::OsStr, path::Path};

use super::limits;

/// The longest file name that common file systems take.
const COMPONENT_BYTES: usize = 255;

/// Checks that `path` stays inside a skill, and means the same to git and to every file system.
pub fn check_path(path: &str) -> Result<(), String> {
    // A line break would also let one file's name forge another's line in the digest.
    if path.contains(char::is_control) {
        return Err("the path has a control character".into());
    }
    if path.contains('\\') {
        return Err("the path has a backslash".into());
    }
    for (depth, component) in path.split('/').enumerate() {
        let fault = match component {
            _ if depth == limits::DEPTH => format!("is more than {} levels deep", limits::DEPTH),
            "" => "is empty or absolute, or has a stray `/`".into(),
            "." | ".." => format!("has a `{component}` component"),
            _ if component.len() > COMPONENT_BYTES => format!("has a name over {COMPONENT_BYTES} bytes"),
            _ if is_dot_git(component) => format!("has `{component}`, which git takes for its own folder"),
            _ => continue,
        };
        return Err(format!("the path {fault}"));
    }
    Ok(())
}

/// HFS+ ignores some invisible characters. NTFS ignores trailing dots, spaces and a stream name, and knows
/// `.git` by a short name too.
fn is_dot_git(component: &str) -> bool {
    let hfs_ignores = |c| matches!(c, '\u{200C}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{206A}'..='\u{206F}' | '\u{FEFF}');
    let name: String = component.chars().take_while(|&c| c != ':').filter(|&c| !hfs_ignores(c)).collect();
    let name = name.trim_end_matches(['.', ' ']);
    name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("git~1")
}

/// Whether a file or folder of this name is left by a tool, and so is no part of a skill.
pub fn is_junk(file_name: &OsStr) -> bool {
    const NAMES: &[&str] = &[
        ".git",
        ".gitignore",
        ".gitattributes",
        ".DS_Store",
        "__MACOSX",
        "Thumbs.db",
        "desktop.ini",
        "__pycache__",
        ".mypy_cache",
        ".pytest_cache",
        ".ruff_cache",
        ".venv",
        "node_modules",
        "4913", // Vim makes this to see whether it may write in a folder.
    ];
    const PREFIXES: &[&str] = &[".soul-tmp", "._", ".#", ".~lock.", "~$", ".goutputstream-"];
    const SUFFIXES: &[&str] =
        &["~", "___jb_tmp___", "___jb_old___", ".kate-swp", ".crswap", ".vsctmp", ":Zone.Identifier"];

    let name = file_name.to_string_lossy();
    NAMES.contains(&&*name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (name.len() > 2 && name.starts_with('#') && name.ends_with('#'))
        || is_swap(&name)
        || is_half_saved(&name)
}

/// Vim's `.NAME.swp`, `.swo` and so on. The leading dot sets them apart from content such as `intro.swf`.
fn is_swap(name: &str) -> bool {
    matches!(name.as_bytes(), [b'.', .., b'.', b's', b'w', b'a'..=b'p' | b'x'])
}

/// `NAME.EXT.tmp` or `NAME.EXT.tmp.1234`, which is about to be renamed over `NAME.EXT`.
fn is_half_saved(name: &str) -> bool {
    name.rsplit_once(".tmp").is_some_and(|(target, tail)| {
        let is_counter = tail.starts_with('.')
            && tail.contains(|c: char| c.is_ascii_digit())
            && tail.chars().all(|c| c == '.' || c.is_ascii_hexdigit());
        target.contains('.') && (tail.is_empty() || is_counter)
    })
}

/// Whether a file of this name, lying among skills, is a one-file skill.
pub fn is_loose(file_name: &OsStr) -> bool {
    let name = file_name.to_string_lossy();
    let is_readme = |stem: &str| stem.split('.').next().is_some_and(|s| s.eq_ignore_ascii_case("readme"));
    let is_translated_readme = |stem: &str| stem.starts_with("README_") || stem.starts_with("README-");
    markdown_stem(&name).is_some_and(|stem| !is_readme(stem) && !is_translated_readme(stem))
        && !name.starts_with('.')
        && !is_junk(file_name)
}

/// `name` without `.md`, if it has that.
pub(super) fn markdown_stem(name: &str) -> Option<&str> {
    name.rsplit_once('.').filter(|(_, extension)| extension.eq_ignore_ascii_case("md")).map(|(stem, _)| stem)
}

/// What the skill at `path` is called on disk: its folder's name, or a loose file's without `.md`.
pub fn stem(path: &Path) -> String {
    // `.` and `..` have no name until they are resolved.
    let name = path.file_name().map(OsStr::to_owned);
    let name = name.or_else(|| Some(path.canonicalize().ok()?.file_name()?.to_owned())).unwrap_or_default();
    let name = name.to_string_lossy();
    markdown_stem(&name).filter(|_| !path.is_dir()).unwrap_or(&name).into()
}
