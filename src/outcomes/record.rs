//! One revision's record, and how an outcome changes it.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date, tz::Offset};
use serde::{Deserialize, Serialize};

/// What came of one meeting between an agent and a skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It was run or followed, and worked.
    Success,
    /// It was run or followed, and did not work.
    Failure,
    /// It was loaded. How that went is not known.
    Use,
}

/// All that is known of how one revision has fared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Successes and failures.
    pub runs: u64,
    /// The runs that worked.
    pub successes: u64,
    /// Loads, which are not runs.
    pub uses: u64,
    /// The latest outcome of any kind.
    pub last_used: Option<Timestamp>,
    /// The latest success or use.
    pub last_good: Option<Timestamp>,
    /// Whether each of the last [`Record::RECENT`] runs worked, oldest first.
    pub recent: Vec<bool>,
    /// The latest days with any outcome, in UTC. There are enough for the trend.
    pub days: BTreeMap<Date, Counts>,
}

/// The outcomes of one day or week.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Successes and failures.
    pub runs: u64,
    /// The runs that worked.
    pub successes: u64,
    /// Loads.
    pub uses: u64,
}

impl Record {
    /// How many runs `recent` holds.
    pub const RECENT: usize = 20;
    /// How many weeks the trend covers.
    pub const WEEKS: usize = 8;

    /// Folds in an outcome that happened `at`.
    pub fn add(&mut self, outcome: Outcome, at: Timestamp) {
        let one = Counts {
            runs: (outcome != Outcome::Use).into(),
            successes: (outcome == Outcome::Success).into(),
            uses: (outcome == Outcome::Use).into(),
        };
        self.runs += one.runs;
        self.successes += one.successes;
        self.uses += one.uses;
        self.last_used = self.last_used.max(Some(at));
        if outcome != Outcome::Failure {
            self.last_good = self.last_good.max(Some(at));
        }
        if outcome != Outcome::Use {
            self.recent.push(outcome == Outcome::Success);
        }
        self.days.entry(day(at)).or_default().include(one);
        self.trim();
    }

    /// Folds in another machine's record. The runs of whichever was used last count as the most recent.
    pub(super) fn include(&mut self, other: &Self) {
        self.runs += other.runs;
        self.successes += other.successes;
        self.uses += other.uses;
        self.recent = match other.last_used > self.last_used {
            true => [&self.recent[..], &other.recent].concat(),
            false => [&other.recent[..], &self.recent].concat(),
        };
        self.last_used = self.last_used.max(other.last_used);
        self.last_good = self.last_good.max(other.last_good);
        other.days.iter().for_each(|(&date, &counts)| self.days.entry(date).or_default().include(counts));
        self.trim();
    }

    fn trim(&mut self) {
        self.recent.drain(..self.recent.len().saturating_sub(Self::RECENT));
        // Days go by number and not by age, so that one wrong clock cannot wipe them all.
        while self.days.len() > 7 * Self::WEEKS {
            self.days.pop_first();
        }
    }

    /// Whether one machine could have counted this. Sums of such records cannot overflow.
    pub(super) fn is_plausible(&self) -> bool {
        const MOST: u64 = 1_000_000_000;
        let total = Counts { runs: self.runs, successes: self.successes, uses: self.uses };
        self.days.values().chain([&total]).all(|it| it.successes <= it.runs && it.runs.max(it.uses) <= MOST)
    }

    /// The share of runs that worked, if there were any.
    pub fn success_rate(&self) -> Option<f64> {
        (self.runs > 0).then(|| self.successes as f64 / self.runs as f64)
    }

    /// The same in percent. Rounding down keeps a skill that has failed from showing 100%.
    pub fn success_percent(&self) -> Option<u64> {
        (100 * self.successes).checked_div(self.runs)
    }

    /// The outcomes of each week, oldest first. The last week ends with the day of `now`.
    pub fn trend(&self, now: Timestamp) -> [Counts; Self::WEEKS] {
        let (mut weeks, today) = ([Counts::default(); Self::WEEKS], day(now));
        for (&date, &counts) in self.days.range(..=today) {
            let weeks_ago = today.duration_since(date).as_hours() / (7 * 24);
            if let Some(week) = weeks.iter_mut().nth_back(weeks_ago as usize) {
                week.include(counts);
            }
        }
        weeks
    }
}

impl Counts {
    fn include(&mut self, more: Self) {
        self.runs += more.runs;
        self.successes += more.successes;
        self.uses += more.uses;
    }
}

fn day(at: Timestamp) -> Date {
    Offset::UTC.to_datetime(at).date()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noon(day: i64) -> Timestamp {
        Timestamp::from_second(day * 86_400 + 43_200).unwrap()
    }

    #[test]
    fn a_use_is_no_run_and_a_failure_is_nothing_good() {
        let mut record = Record::default();
        record.add(Outcome::Use, noon(2));
        assert_eq!(record.success_rate(), None);
        record.add(Outcome::Failure, noon(3));
        record.add(Outcome::Success, noon(1));
        assert_eq!((record.runs, record.successes, record.uses), (2, 1, 1));
        assert_eq!((record.last_used, record.last_good), (Some(noon(3)), Some(noon(2))));
        assert_eq!((record.success_rate(), record.recent), (Some(0.5), vec![false, true]));
    }

    #[test]
    fn a_record_stays_small_and_its_trend_whole() {
        let mut record = Record::default();
        for day in 0..=999 {
            record.add(if day < 990 { Outcome::Success } else { Outcome::Failure }, noon(day));
        }
        assert_eq!((record.runs, record.days.len()), (1000, 56));
        assert_eq!(record.recent, [[true; 10], [false; 10]].concat());
        assert_eq!(record.trend(noon(999)).map(|week| week.successes), [7, 7, 7, 7, 7, 7, 4, 0]);
        assert_eq!(record.trend(noon(1016)).map(|week| week.runs), [7, 7, 7, 7, 7, 4, 0, 0]);
    }
}
