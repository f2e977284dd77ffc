//! Agents' skill folders: keeping each one equal to the live set, and turning writes there into candidates.
//!
//! A pass reads the `manifest` and the disk, and `plan` gives each entry a verdict without changing
//! anything. [`check`] stops there. [`sync`] has `pass` carry the verdicts out, through `staging`.

mod agents;
mod follow;
mod hook_entry;
mod live;
mod manifest;
mod pass;
mod plan;
mod report;
mod server_entry;
mod settings_file;
mod shadows;
mod staging;
mod target;
mod tracked;
mod writers;

use std::{collections::BTreeSet, path::Path};

pub(crate) use self::target::all as all_targets;
pub use self::{
    agents::{Agent, Scope, Site, home_caveat},
    follow::Follower,
    hook_entry::HookEntry,
    report::{Step, StepKind, Synced},
    server_entry::ServerEntry,
    shadows::{Shadow, shadows, unconnected},
    target::{connect, disconnect, leave, plan_connect, resolve, targets},
};
use self::{manifest::Manifest, pass::Pass, plan::Plan};
pub use crate::home::Target;
use crate::{Home, Registry, Result, skill};

/// Which entries of a target to look at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Look {
    /// Everything that is there, or should be.
    All,
    /// These top-level names, and any skill that waited for a decision and now has one.
    Entries(BTreeSet<String>),
}

/// Makes a connected target equal to the live set, leaving alone the entries in `except`.
///
/// An entry that cannot be put right is a [`StepKind::Failed`] step, and stays as it is for the next pass.
pub fn sync(registry: &Registry, target: &Target, look: &Look, except: &BTreeSet<String>) -> Result<Synced> {
    let manifest = Manifest::lock(registry.home(), &target.path)?;
    target::ensure_connected(registry, target)?;
    Pass::new(registry, target, &manifest)?.run(look, except)
}

/// What [`sync`] would do. It changes nothing, and the target need not be connected.
pub fn check(registry: &Registry, target: &Target) -> Result<Synced> {
    let manifest = Manifest::read(registry.home(), &target.path)?;
    Ok(Plan::make(registry, target, &manifest, &Look::All, &BTreeSet::new())?.forecast(target))
}

/// The id of the pending candidate that collects writes to `written`, if that is a path in a target.
pub fn captured_as(home: &Home, written: &Path) -> Result<Option<String>> {
    let Some((target, entry)) = place_of(home, written)? else { return Ok(None) };
    let record = Manifest::read(home, &target.path)?.get(&entry)?;
    Ok(record.and_then(|it| it.candidate).filter(|it| it.exists()).map(|it| skill::stem(&it)))
}

/// The target that `path` lies in, and the top-level entry that it belongs to there.
pub(crate) fn place_of(home: &Home, path: &Path) -> Result<Option<(Target, String)>> {
    let targets = target::all(home)?;
    // The entry itself may be a link, so the path is resolved only as far as the target.
    Ok(path.ancestors().find_map(|path| {
        let (entry, folder) = (path.file_name()?, target::resolve(path.parent()?).ok()?);
        let target = targets.iter().find(|target| target.path == folder)?;
        Some((target.clone(), entry.to_string_lossy().into()))
    }))
}
