//! What the skills of every tier are called, for a shell to complete.

use std::path::Path;

use super::built_in;
use crate::{Home, registry::Names};

/// The names in the registry at `root`, with the skills of the lower tiers added. Nothing is written, and a
/// registry that cannot be read adds none.
pub fn names(root: &Path, home: &Home) -> Names {
    let (mut names, settings) =
        (Names::of(root, home).unwrap_or_default(), home.settings().unwrap_or_default());
    let own = home.user_registry().ok().filter(|own| own != root);
    let lower = own.into_iter().chain(settings.subscriptions.iter().map(|it| it.root(home)));
    for Names { approved, paused, .. } in lower.flat_map(|root| Names::of(&root, home)) {
        names.approved.extend(approved);
        names.paused.extend(paused);
    }
    names.approved.extend(built_in::all().iter().map(|skill| skill.entry().name.to_string()));
    names.paused.extend(settings.disabled.into_keys());
    names
}
