//! The capabilities as skills of the built-in tier, each with its contract as its `SKILL.md`.

use crate::{
    Settings,
    capability::{ALL, Native},
    registry::{Availability, Entry, Skill},
    skill::{File, Files, Kind, MAIN_FILE, Meta, Name},
};

pub fn skills() -> impl Iterator<Item = Skill> {
    ALL.iter().map(skill)
}

fn skill(native: &Native) -> Skill {
    let meta = Meta {
        kind: Kind::Native,
        description: native.contract.description.into(),
        input: serde_json::to_string(&native.schema()).ok(),
        ..Meta::default()
    };
    let files = Files::from_iter([File::new(MAIN_FILE, native.document())]);
    Skill::built_in(Name::dotted(native.contract.id), meta, files)
}

/// Takes a capability that `settings` do not grant out of service.
pub fn apply_grant(entry: &mut Entry, settings: &Settings) {
    if entry.kind == Kind::Native
        && let Some(Err(need)) = Native::named(&entry.name).map(|native| native.granted(settings))
    {
        (entry.state, entry.reason) = (Availability::Unavailable, Some(need));
    }
}
