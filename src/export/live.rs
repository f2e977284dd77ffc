//! Which skills a target should hold.

use std::collections::{BTreeMap, BTreeSet};

use super::Target;
use crate::{
    Code, Result, Shelf,
    registry::{Entry, Tier},
    shelf::Toolsets,
    skill::Kind,
};

/// The built-in skill that tells an agent what became of its writes, and so goes out unasked.
const GUIDE: &str = "drafting-skills";
/// Past this many names, one listing of the catalog costs less than a look-up for each.
const FEW: usize = 32;

/// The skills for `target` by name: all of them, or at least those among `names`.
pub fn wanted(
    shelf: &Shelf,
    target: &Target,
    is_tracked: bool,
    names: Option<&BTreeSet<String>>,
) -> Result<BTreeMap<String, Entry>> {
    let entries = match names.filter(|names| names.len() <= FEW) {
        Some(names) => look_up(shelf, names)?,
        None => shelf.entries()?,
    };
    let toolsets = Toolsets::from_iter(&target.toolsets);
    // What git tracks goes to the whole team, who have no business with this user's own skills.
    let is_shared = is_tracked && shelf.catalogs().iter().any(|catalog| catalog.tier() == Tier::Project);
    let is_chosen = |entry: &Entry| match entry.tier {
        _ if entry.kind == Kind::Native => false,
        Tier::User | Tier::Plugin if is_shared => false,
        _ if target.skills.contains(&entry.name) => true,
        Tier::BuiltIn => target.built_ins || entry.name.as_str() == GUIDE,
        _ => target.skills.is_empty(),
    };
    let chosen = entries.into_iter().filter(|entry| toolsets.offer(entry) && is_chosen(entry));
    Ok(chosen.map(|entry| (entry.name.to_string(), entry)).collect())
}

fn look_up(shelf: &Shelf, names: &BTreeSet<String>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for name in names {
        match shelf.find::<Entry>(name) {
            Ok(entry) => entries.extend(entry),
            Err(error) if matches!(error.code, Code::Inactive | Code::Unverified | Code::Untrusted) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(entries)
}
