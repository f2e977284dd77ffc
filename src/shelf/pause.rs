//! Disabling and enabling a skill in whichever tier has it.

use std::collections::BTreeMap;

use super::{Shelf, standing};
use crate::{
    Registry, Result, Settings,
    registry::{Action, Availability, Entry, Event, checked_reason},
};

impl Shelf {
    /// Pauses skills. `here` keeps a registry's pause to this machine, where the other tiers' always stays.
    pub fn disable(&self, names: &[String], reason: &str, here: bool) -> Result<Vec<Event>> {
        self.set_pause(names, Some(checked_reason(reason)?), |registry, names| match here {
            true => registry.disable_here(names, reason),
            false => registry.disable(names, reason),
        })
    }

    /// Ends pauses. `here` ends only those on this machine.
    pub fn enable(&self, names: &[String], here: bool) -> Result<Vec<Event>> {
        self.set_pause(names, None, |registry, names| match here {
            true => registry.enable_here(names),
            false => registry.enable(names),
        })
    }

    fn set_pause(
        &self,
        names: &[String],
        reason: Option<&str>,
        in_registry: impl Fn(&Registry, &[String]) -> Result<Vec<Event>>,
    ) -> Result<Vec<Event>> {
        let entries = self.entries()?;
        let mut by_tier = BTreeMap::<_, Vec<_>>::new();
        for name in names {
            // The nearest registry answers for an unknown name: its checked-out branch may have it.
            let nearest = self.catalogs.first().map(|it| it.tier()).filter(|tier| tier.is_editable());
            let tier = standing(&entries, name).map(|entry| entry.tier).or(nearest);
            by_tier
                .entry(tier.ok_or_else(|| super::not_found(name, &entries))?)
                .or_default()
                .push(name.clone());
        }
        let mut events = Vec::new();
        for (tier, names) in by_tier {
            events.extend(match self.catalog(tier).filter(|_| tier.is_editable()) {
                Some(catalog) => in_registry(&Registry::open(catalog.root(), &self.home)?, &names)?,
                None => self.set_in_settings(&names, reason)?,
            });
        }
        Ok(events)
    }

    fn set_in_settings(&self, names: &[String], reason: Option<&str>) -> Result<Vec<Event>> {
        self.home.update_settings(|settings| {
            let mut events = Vec::new();
            for name in names {
                let (action, changed) = match reason {
                    Some(reason) => {
                        let before = settings.disabled.insert(name.clone(), reason.into());
                        (Action::Disable, before.as_deref() != Some(reason))
                    }
                    None => (Action::Enable, settings.disabled.remove(name.as_str()).is_some()),
                };
                events.extend(changed.then(|| Event::new(action, name)));
            }
            Ok(events)
        })
    }
}

/// Applies the pauses and grants in the user's settings to a skill that no registry of theirs holds.
pub(super) fn apply(entry: &mut Entry, settings: &Settings) {
    #[cfg(feature = "capabilities")]
    super::native::apply_grant(entry, settings);
    if !entry.tier.is_editable()
        && entry.is_live()
        && let Some(reason) = settings.disabled.get(entry.name.as_str())
    {
        (entry.state, entry.reason) =
            (Availability::Disabled, Some(reason.clone()).filter(|it| !it.is_empty()));
    }
}
