//! When auto mode judges the records: after each full scan, and soon after they change.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::{Code, Registry, Result, outcomes::Outcomes, registry::Event, upkeep};

/// How often to ask whether the records have changed, while `auto` is set.
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Judging takes at most one part in this many of the time, however large the registry.
const JUDGE_REST: u32 = 100;
/// The pause after skills were retired. An outage fails every skill, and must not empty the shelf at once.
const RETIRE_REST: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct Retirer {
    /// The version of the records that was last judged.
    judged: Option<u64>,
    resting: Option<Instant>,
    due: Option<Instant>,
}

impl Retirer {
    /// None while `auto` is off, which then costs an idle watcher nothing.
    pub fn due(&self) -> Option<Instant> {
        self.due.map(|due| self.resting.map_or(due, |until| until.max(due)))
    }

    /// Asks for a look at the settings, and at whether the records have changed.
    pub fn look(&mut self, now: Instant) {
        self.due.get_or_insert(now);
    }

    /// Asks for a judgement even of the same records, since time alone ends a grace or fades a skill.
    pub fn reconsider(&mut self, now: Instant) {
        self.judged = None;
        self.look(now);
    }

    pub fn pass(&mut self, registry: &Registry) -> Result<Vec<Event>> {
        self.due = None;
        if !registry.config()?.retirement.auto {
            return Ok(Vec::new());
        }
        let started = Instant::now();
        self.due = Some(started + LOOK_EVERY);
        let version = Some(Outcomes::new(registry.home()).version());
        if version == self.judged {
            return Ok(Vec::new());
        }
        let events = match upkeep::apply_unattended(registry, Timestamp::now()) {
            // Git is at work, so the next look tries again.
            Err(error) if error.code == Code::Busy => Vec::new(),
            outcome => {
                self.judged = version;
                outcome?
            }
        };
        let rest = if events.is_empty() { started.elapsed() * JUDGE_REST } else { RETIRE_REST };
        self.resting = Some(Instant::now() + rest.min(RETIRE_REST));
        Ok(events)
    }
}
