//! The built-in tier: this repository's `skills/`, compiled in. Installing the program is their approval.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::{
    registry::Skill,
    skill::{self, Digest, Files},
};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills");

static SKILLS: LazyLock<Vec<Skill>> = LazyLock::new(|| {
    let read = |folder: &Dir| {
        let name = skill::stem(folder.path()).parse().expect("a built-in skill's folder is its name");
        let files = Files::embedded(folder);
        Skill::built_in(name, skill::describe(&files), files)
    };
    let skills = FOLDER.dirs().map(read);
    #[cfg(feature = "capabilities")]
    let skills = skills.chain(super::native::skills());
    skills.collect()
});

pub fn all() -> &'static [Skill] {
    &SKILLS
}

pub fn get(name: &str) -> Option<&'static Skill> {
    SKILLS.iter().find(|skill| skill.entry().name.as_str() == name)
}

/// Tells one release's built-in skills from another's.
pub fn digest() -> Vec<Option<Digest>> {
    SKILLS.iter().map(|skill| skill.entry().digest).collect()
}
