//! Disabling and enabling, retiring and restoring. A pause grants nothing, so none needs a signature.

use jiff::Timestamp;

use super::{
    Action, Entry, Event, Registry,
    layout::{self, Current, Inactive, Pause},
    standing::Standing,
    transaction::Transaction,
};
use crate::{Code, Error, Result, yaml::to_yaml};

/// The longest reason, in characters.
const REASON_CHARS: usize = 1000;

impl Registry {
    /// Pauses skills for everyone, in a commit. One that is already disabled is passed over.
    pub fn disable(&self, names: &[String], reason: &str) -> Result<Vec<Event>> {
        let pause = Inactive { state: Pause::Disabled, reason: checked_reason(reason)?.into() };
        let ((), events) = self.transact(|transaction| {
            for name in names {
                let before = transaction.pause_of(name)?;
                // `enable` ends the pause that replaces the retirement, and the old record must not return.
                if before == Some(Pause::Retired) {
                    transaction.restart_record(name)?;
                }
                if before != Some(Pause::Disabled) {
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

    /// Ends both kinds of disabling. A retired skill is refused, and a live one passed over.
    pub fn enable(&self, names: &[String]) -> Result<Vec<Event>> {
        let ((), mut events) = self.transact(|transaction| transaction.resume(names, Pause::Disabled))?;
        let disabled_here = self.served()?.pins.disabled()?;
        let here: Vec<_> =
            names.iter().filter(|name| disabled_here.contains_key(name.as_str())).cloned().collect();
        events.extend(self.enable_here(&here)?);
        Ok(events)
    }

    /// Retires each entry's exact revision for its reason, in one commit. Any other is passed over.
    pub fn retire(&self, verdicts: &[(&Entry, String)]) -> Result<Vec<Event>> {
        Ok(self.transact(|transaction| transaction.retire(verdicts))?.1)
    }

    /// [`Registry::retire`] for the watcher: only where it may commit, and failing at once if git is busy.
    pub fn retire_unattended(&self, verdicts: &[(&Entry, String)]) -> Result<Vec<Event>> {
        self.transact_unattended(|transaction| transaction.retire(verdicts))
    }

    /// Brings retired skills back with a fresh record. A disabled skill is refused, and a live one passed over.
    pub fn restore(&self, names: &[String]) -> Result<Vec<Event>> {
        Ok(self.transact(|transaction| transaction.resume(names, Pause::Retired))?.1)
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

impl Transaction<'_> {
    fn pause_of(&self, name: &str) -> Result<Option<Pause>> {
        Ok(self.signed.require(name)?.inactive.map(|it| it.state))
    }

    fn retire(&mut self, verdicts: &[(&Entry, String)]) -> Result<()> {
        let mut reasons = Vec::new();
        for (entry, reason) in verdicts {
            let is_as_judged = |it: Standing| {
                (it.digest, it.revision, it.since) == (entry.digest, entry.revision, entry.since)
                    && it.inactive.is_none()
            };
            if self.signed.standing(&entry.name)?.is_some_and(is_as_judged) {
                let pause = Inactive { state: Pause::Retired, reason: checked_reason(reason)?.into() };
                self.write_file(&layout::inactive(&entry.name), to_yaml(&pause)?);
                let (digest, revision) = (entry.digest, Some(entry.revision));
                self.report(Event { digest, revision, ..Event::new(Action::Retire, &entry.name) });
                reasons.push(pause.reason);
            }
        }
        // A commit has one reason, which the log shows for each of its skills.
        self.commit(if let [only] = &*reasons { only } else { "" })
    }

    /// Ends pauses of one kind, and refuses those of the other.
    fn resume(&mut self, names: &[String], kind: Pause) -> Result<()> {
        for name in names {
            let path = layout::inactive(name);
            let Some(pause) = self.pause_of(name)?.filter(|_| !self.is_edited(&path)) else { continue };
            let (state, action) = match pause {
                Pause::Disabled => ("disabled", Action::Enable),
                Pause::Retired => ("retired", Action::Restore),
            };
            if pause != kind {
                return Err(Error::new(Code::Inactive, format!("`{name}` is {state}"))
                    .hint(format!("`soul {action} {name}` brings it back")));
            }
            if pause == Pause::Retired {
                self.restart_record(name)?;
            }
            self.write(&path, None);
            self.report(Event::new(action, name));
        }
        self.commit("")
    }

    /// Outcomes are kept by `since`, so a new one starts a fresh record on every machine that pulls it.
    fn restart_record(&mut self, name: &str) -> Result<()> {
        if let Some(current) = self.signed.current(name)? {
            let current = Current { since: Some(Timestamp::now()), ..current };
            self.write_file(&layout::current(name), to_yaml(&current)?);
        }
        Ok(())
    }
}

/// The reason for a pause, as it is stored.
pub fn checked_reason(reason: &str) -> Result<&str> {
    if reason.chars().count() > REASON_CHARS {
        return Err(Error::new(Code::Limit, format!("a reason may have {REASON_CHARS} characters")));
    }
    Ok(reason.trim())
}
