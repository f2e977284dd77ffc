//! Retirement: pausing the skills whose record says that they do no good, and bringing them back.
//!
//! The planner is pure: it is told the settings, the time and the records. This file fetches those,
//! and hands the verdicts to the registry.

mod bound;
mod planner;

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    Code, Error, Registry, Result, Shelf,
    outcomes::{Outcomes, Record},
    registry::{Attention, Availability, Entry, Event},
};

pub use self::planner::{Plan, Planner, Reason, Retiree};

/// What to do about the registry's own live skills, on this machine's records. It changes nothing.
pub fn plan(registry: &Registry, now: Timestamp) -> Result<Plan> {
    let planner = Planner { settings: registry.config()?.retirement, now };
    Ok(planner.plan(&live_records(registry)?))
}

/// Retires skills in one commit. One that has changed since it was judged is passed over.
pub fn apply(registry: &Registry, retirees: &[Retiree]) -> Result<Vec<Event>> {
    registry.retire(&verdicts(retirees))
}

/// One pass of auto mode. It does nothing unless `auto` is set and the watcher may commit.
pub fn apply_unattended(registry: &Registry, now: Timestamp) -> Result<Vec<Event>> {
    let settings = registry.config()?.retirement;
    if !settings.auto {
        return Ok(Vec::new());
    }
    match &*(Planner { settings, now }).unattended(&live_records(registry)?) {
        [] => Ok(Vec::new()),
        retirees => registry.retire_unattended(&verdicts(retirees)),
    }
}

/// Restores skills, each in the tier that retired it.
pub fn restore(shelf: &Shelf, names: &[String]) -> Result<Vec<Event>> {
    let entries = shelf.entries()?;
    let mut by_registry = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        let named = || entries.iter().filter(|entry| entry.name.as_str() == name);
        let entry = named().find(|entry| entry.state == Availability::Retired).or(named().next());
        // The nearest registry answers for an unknown name: its checked-out branch may have it.
        let catalog = shelf.catalogs().iter().find(|it| entry.is_none_or(|entry| entry.tier == it.tier()));
        let catalog = catalog.filter(|it| it.tier().is_editable()).ok_or_else(|| {
            Error::new(Code::NotFound, format!("no registry of yours has a skill `{name}` to restore"))
                .hint("`soul active` shows each skill's tier")
        })?;
        by_registry.entry(catalog.root()).or_default().push(name.clone());
    }
    let mut events = Vec::new();
    for (root, names) in by_registry {
        events.extend(Registry::open(root, shelf.home())?.restore(&names)?);
    }
    Ok(events)
}

fn live_records(registry: &Registry) -> Result<Vec<(Entry, Record)>> {
    let mut entries = registry.catalog()?.entries()?;
    entries.retain(Entry::is_live);
    let records = Outcomes::new(registry.home()).records(&entries)?;
    Ok(entries.into_iter().zip(records).collect())
}

fn verdicts(retirees: &[Retiree]) -> Vec<(&Entry, String)> {
    retirees.iter().map(|it| (&it.entry, format!("{}: {}", it.reason, it.evidence()))).collect()
}

/// The line in `soul status`, if there is a plan or the records cannot be read.
pub fn attention(registry: &Registry) -> Option<Attention> {
    // A broken config has a line of its own.
    registry.config().ok()?;
    let message = match plan(registry, Timestamp::now()) {
        Ok(plan) if plan.retire.is_empty() => return None,
        Ok(plan) if plan.retire.len() == 1 => "1 skill could be retired".into(),
        Ok(plan) => format!("{} skills could be retired", plan.retire.len()),
        Err(error) => format!("retirement cannot be planned: {error}"),
    };
    Some(Attention::new("retirement", message, "`soul retire` says why"))
}
