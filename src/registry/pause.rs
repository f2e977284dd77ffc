//! Disabling and enabling. A pause grants nothing, so neither way needs a signature.

use super::{
    Action, Event, Registry,
    layout::{self, Inactive, Pause},
};
use crate::{Code, Error, Result, home::to_yaml};

/// The longest reason, in characters.
const REASON_CHARS: usize = 1000;

impl Registry {
    /// Pauses skills for everyone, in a commit. One that is already disabled is passed over.
    pub fn disable(&self, names: &[String], reason: &str) -> Result<Vec<Event>> {
        let pause = Inactive { state: Pause::Disabled, reason: checked_reason(reason)?.into() };
        let ((), events) = self.transact(|transaction| {
            for name in names {
                let standing = transaction.signed.require(name)?;
                if standing.inactive.is_none_or(|it| it.state != Pause::Disabled) {
                    transaction.write_file(&layout::inactive(name), to_yaml(&pause)?);
                    transaction.report(Event::new(Action::Disable, name));
                }
            }
            transaction.commit(reason)
        })?;
        Ok(events)
    }

    /// Pauses skills on this machine alone: at once, on any branch, and with no commit.
    pub fn disable_here(&self, names: &[String], reason: &str) -> Result<Vec<Event>> {
        self.set_disabled_here(names, Some(checked_reason(reason)?))
    }

    /// Ends the pause of [`Registry::disable_here`] only.
    pub fn enable_here(&self, names: &[String]) -> Result<Vec<Event>> {
        self.set_disabled_here(names, None)
    }

    /// Ends both kinds of pause. One that is not disabled is passed over.
    pub fn enable(&self, names: &[String]) -> Result<Vec<Event>> {
        let ((), mut events) = self.transact(|transaction| {
            for name in names {
                if transaction.signed.require(name)?.inactive.is_some_and(|it| it.state == Pause::Disabled) {
                    transaction.write(&layout::inactive(name), None);
                    transaction.report(Event::new(Action::Enable, name));
                }
            }
            transaction.commit("")
        })?;
        let disabled_here = self.served()?.pins.disabled()?;
        let here: Vec<_> =
            names.iter().filter(|name| disabled_here.contains_key(name.as_str())).cloned().collect();
        events.extend(self.enable_here(&here)?);
        Ok(events)
    }

    fn set_disabled_here(&self, names: &[String], reason: Option<&str>) -> Result<Vec<Event>> {
        let served = self.served()?;
        let (pinning, mut events) = (served.pins.write()?, Vec::new());
        for name in names {
            served.chain()?;
            if served.pins.set_disabled(&served.require(name)?.name, reason)? {
                events
                    .push(Event::new(if reason.is_some() { Action::Disable } else { Action::Enable }, name));
            }
        }
        pinning.commit()?;
        Ok(events)
    }
}

/// The reason for a pause, as it is stored.
pub fn checked_reason(reason: &str) -> Result<&str> {
    if reason.chars().count() > REASON_CHARS {
        return Err(Error::new(Code::Limit, format!("a reason may have {REASON_CHARS} characters")));
    }
    Ok(reason.trim())
}
