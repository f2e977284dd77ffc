//! The built-in tier: the playbooks that are compiled in, and the capabilities. Installing the program is their approval.

use std::sync::LazyLock;

use crate::{
    registry::Skill,
    skill::{self, Digest},
};

static SKILLS: LazyLock<Vec<Skill>> = LazyLock::new(|| {
    let skills =
        skill::built_ins().map(|(name, files)| Skill::built_in(name, skill::describe(&files), files));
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
pub fn digests() -> Vec<Option<Digest>> {
    SKILLS.iter().map(|skill| skill.entry().digest).collect()
}
