//! What each rule of retirement costs, on simulated skills that the real planner judges after every run.

use jiff::Timestamp;
use soul::{
    outcomes::{Outcome, Record},
    registry::{Entry, Retirement},
    upkeep::Planner,
};

use crate::world::World;

const LIVES: u64 = 2000;
const RUNS: u64 = 200;

#[derive(Clone, Copy, Debug)]
enum Rule {
    Never,
    Hasty,
    Plain,
    Bound,
}

impl Rule {
    fn retires(self, skill: &[(Entry, Record)], now: Timestamp) -> bool {
        let defaults = Retirement { grace_days: 0, ..Retirement::default() };
        let planner = |settings| Planner { settings, now };
        let retirees = match self {
            Self::Never => planner(defaults).unattended(skill),
            Self::Hasty => planner(Retirement { min_runs: 3, ..defaults }).plan(skill).retire,
            Self::Plain => planner(defaults).plan(skill).retire,
            Self::Bound => planner(Retirement { auto: true, ..defaults }).unattended(skill),
        };
        !retirees.is_empty()
    }
}

/// How the lives of skills with one success rate went.
#[derive(Default)]
struct Fates {
    /// How many runs each retired one had.
    retired_after: Vec<u64>,
    failures: u64,
}

impl Fates {
    fn simulate(entry: &Entry, rule: Rule, percent: u64) -> Self {
        let (mut fates, now) = (Self::default(), entry.since.unwrap());
        for life in 0..LIVES {
            let mut rng = fastrand::Rng::with_seed(percent * LIVES + life);
            let mut skill = [(entry.clone(), Record::default())];
            for run in 1..=RUNS {
                let succeeds = rng.u64(..100) < percent;
                skill[0].1.add(if succeeds { Outcome::Success } else { Outcome::Failure }, now);
                fates.failures += u64::from(!succeeds);
                if rule.retires(&skill, now) {
                    fates.retired_after.push(run);
                    break;
                }
            }
        }
        fates.retired_after.sort_unstable();
        fates
    }

    fn percent_retired(&self) -> f64 {
        100.0 * self.retired_after.len() as f64 / LIVES as f64
    }
}

#[test]
fn auto_mode_spares_good_skills_and_catches_bad_ones_as_the_manual_says() {
    let world = World::new();
    world.publish("deploy", "Ship it.");
    let entry = world.registry().catalog().unwrap().entries().unwrap().remove(0);

    let mut table = String::from(
        "| Rule | 80% skills retired | 60% | 45% | 30% | Median runs to catch a 30% skill | Its mean failures |\n\
         |---|---|---|---|---|---|---|\n",
    );
    for rule in [Rule::Never, Rule::Hasty, Rule::Plain, Rule::Bound] {
        let fates = [80, 60, 45, 30].map(|percent| Fates::simulate(&entry, rule, percent));
        let [_, good, _, bad] = &fates;
        if let Rule::Bound = rule {
            assert!(good.percent_retired() < 1.0, "{}", good.percent_retired());
            assert!(bad.percent_retired() > 99.0, "{}", bad.percent_retired());
        }
        let retired = fates.each_ref().map(|it| format!("{:.2}%", it.percent_retired())).join(" | ");
        let median = bad.retired_after.get(LIVES as usize / 2).map_or("never".into(), u64::to_string);
        table +=
            &format!("| {rule:?} | {retired} | {median} | {:.1} |\n", bad.failures as f64 / LIVES as f64);
    }
    assert!(include_str!("../../docs/retirement.md").contains(&table), "the manual should have:\n{table}");
}
