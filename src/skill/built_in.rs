//! This repository's `skills/`, compiled in.

use include_dir::{Dir, include_dir};

use super::{Files, Name, stem};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills");

/// The name and files of each built-in playbook.
pub fn built_ins() -> impl Iterator<Item = (Name, Files)> {
    let name = |folder: &Dir| stem(folder.path()).parse().expect("a built-in skill's folder is its name");
    FOLDER.dirs().map(move |folder| (name(folder), Files::embedded(folder)))
}

/// Whether a built-in playbook has this name.
pub fn is_built_in(name: &str) -> bool {
    FOLDER.dirs().any(|folder| folder.path().as_os_str() == name)
}
