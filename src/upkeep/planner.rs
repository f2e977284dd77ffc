//! Which skills to retire, and why. It has no clock and no disk.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::bound::proves_failing;
use crate::{
    outcomes::Record,
    registry::{Entry, Retirement},
};

/// The most skills that one pass of auto mode retires.
const PER_PASS: usize = 3;
/// A good recent record has a success or a load within so many days, and this share of its latest runs.
const RECENT_DAYS: u64 = 30;
const GOOD_PERCENT: usize = 80;
const DAY_SECONDS: u64 = 24 * 60 * 60;

/// Why a skill is retired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// Under half of its runs succeeded.
    Failing,
    /// It has long had no success and no load.
    Faded,
    /// There are too many skills, and its record is among the weakest.
    Capacity,
}

/// A revision to retire, and the case against it.
#[derive(Clone, Debug)]
pub struct Retiree {
    /// The revision that was judged.
    pub entry: Entry,
    /// The verdict.
    pub reason: Reason,
    /// What it was judged on.
    pub record: Record,
}

/// What the records call for.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The skills to retire: by reason, and then weakest first.
    pub retire: Vec<Retiree>,
    /// Skills that go unused, with too little of a record to judge. A person decides about those.
    pub dormant: Vec<Entry>,
}

/// The rules, at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Planner {
    /// The thresholds.
    pub settings: Retirement,
    /// The time to judge ages from.
    pub now: Timestamp,
}

impl Planner {
    /// The plan for a person to apply, given every live skill of one registry.
    pub fn plan(&self, live: &[(Entry, Record)]) -> Plan {
        let (mut retire, mut spare, mut dormant) = (Vec::new(), Vec::new(), Vec::new());
        for (entry, record) in live.iter().filter(|(entry, record)| self.is_past_grace(entry, record)) {
            let retiree = |reason| Retiree { entry: entry.clone(), reason, record: record.clone() };
            if record.runs + record.uses < self.settings.min_runs {
                if record.last_used.is_none_or(|used| self.is_old(used, self.settings.fade_days)) {
                    dormant.push(entry.clone());
                }
            } else if record.runs >= self.settings.min_runs && record.successes * 2 < record.runs {
                retire.push(retiree(Reason::Failing));
            } else if self.has_faded(entry, record) {
                retire.push(retiree(Reason::Faded));
            } else if live.len() as u64 > self.settings.cap && !self.is_good_lately(record) {
                spare.push(retiree(Reason::Capacity));
            }
        }
        let excess = ((live.len() - retire.len()) as u64).saturating_sub(self.settings.cap);
        let last = retire.len() + excess as usize;
        retire.append(&mut spare);
        retire.sort_by(|a, b| {
            let by_strength = a.reason.cmp(&b.reason).then(a.strength().total_cmp(&b.strength()));
            by_strength.then((a.record.last_good, &a.entry.name).cmp(&(b.record.last_good, &b.entry.name)))
        });
        retire.truncate(last);
        Plan { retire, dormant }
    }

    /// The part of the plan that one pass of auto mode applies.
    pub fn unattended(&self, live: &[(Entry, Record)]) -> Vec<Retiree> {
        if !self.settings.auto {
            return Vec::new();
        }
        let certain = |it: Retiree| {
            let Record { runs, successes, .. } = it.record;
            if it.reason != Reason::Failing || proves_failing(successes, runs - successes) {
                return Some(it);
            }
            self.has_faded(&it.entry, &it.record).then_some(Retiree { reason: Reason::Faded, ..it })
        };
        self.plan(live).retire.into_iter().filter_map(certain).take(PER_PASS).collect()
    }

    /// A revision of unknown age is at least as old as any of its outcomes.
    fn is_past_grace(&self, entry: &Entry, record: &Record) -> bool {
        let known = entry.since.or(record.last_good).or(record.last_used);
        known.is_none_or(|since| self.is_old(since, self.settings.grace_days))
    }

    fn has_faded(&self, entry: &Entry, record: &Record) -> bool {
        record.last_good.or(entry.since).is_some_and(|good| self.is_old(good, self.settings.fade_days))
    }

    fn is_good_lately(&self, record: &Record) -> bool {
        let successes = record.recent.iter().filter(|&&succeeded| succeeded).count();
        record.last_good.is_some_and(|good| !self.is_old(good, RECENT_DAYS))
            && successes * 100 >= record.recent.len() * GOOD_PERCENT
    }

    /// A time from a clock that runs ahead counts as just now.
    fn is_old(&self, time: Timestamp, days: u64) -> bool {
        u64::try_from(self.now.duration_since(time).as_secs()).unwrap_or(0) / DAY_SECONDS >= days
    }
}

impl Retiree {
    /// The record, in words.
    pub fn evidence(&self) -> String {
        let Record { runs, successes, uses, last_good, .. } = &self.record;
        let parts = [
            (*runs > 0).then(|| format!("{successes} of {runs} runs succeeded")),
            (*uses > 0).then(|| crate::words::count(*uses as usize, "load")),
            last_good.map(|time| format!("last success or load {}", time.strftime("%Y-%m-%d"))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// The success rate with one success and one failure added, so that a short record is no extreme.
    fn strength(&self) -> f64 {
        (self.record.successes + 1) as f64 / (self.record.runs + 2) as f64
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
