//! Finding the sequences of actions that recur more often than chance explains.
//!
//! Common commands fall into the same order in three conversations all the time, so counting is not enough.
//! Each action in turn, rarest first, seeds a pattern. That grows at either end by the neighbour which is
//! most surprising given how common it is. A round looks a fixed way around each run of the seed, and a seed
//! gets a fixed number of rounds, so the work is in proportion to the history.

use std::{cmp::Reverse, collections::BTreeSet};

use super::history::Mark;

/// In how many conversations a procedure must have succeeded.
pub const CONVERSATIONS: usize = 3;
const FEWEST_ACTIONS: usize = 3;
const MOST_STEPS: usize = 24;
/// How far away the next step may be. Two other steps can come between.
const REACH: u32 = 3;
/// How many procedures one action may seed.
const ROUNDS: usize = 8;
const MOST_PATTERNS: usize = 1_000;
/// How many runs are kept to tell what varies.
const SAMPLES: usize = 16;

/// A step that this share of the runs have belongs to the procedure, given a little surprise.
const MOST_RUNS: f64 = 0.6;
const LITTLE_SURPRISE: f64 = 5.0;
/// What it takes to believe in a third step that only some runs have.
const GREAT_SURPRISE: f64 = 14.0;
/// A step that only some runs have is judged as if it were this much more common. Commands are not spread
/// evenly, and in a long history a slight excess would pass for proof.
const UNEVENNESS: u32 = 3;
/// Other steps that are supposed to exist, lest every action seem common in a short history.
const UNSEEN_STEPS: f64 = 300.0;

/// An action's number, rarest first. Those too rare to be in any procedure share the number `RARE`.
type Action = u32;
const RARE: Action = Action::MAX;

/// A recurring sequence, and the evidence for it.
pub struct Pattern {
    pub runs: usize,
    pub conversations: usize,
    /// The times of its first and last runs, if any is known.
    pub period: Option<(u32, u32)>,
    /// For some runs, each from another conversation, the place of each step.
    pub samples: Vec<Vec<u32>>,
}

/// The places of one run's first and last steps.
type Run = (u32, u32);

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
}

/// How often an action is the neighbour of some runs.
#[derive(Clone, Copy, Default)]
struct Tally {
    adjacent: u32,
    within_reach: u32,
    distances: u32,
    /// The first few conversations, which are numbered from 1.
    conversations: [u32; CONVERSATIONS],
}

#[derive(Clone, Copy)]
struct Neighbour {
    side: Side,
    action: Action,
    share: f64,
    distance: f64,
    surprise: f64,
}

/// A pattern that is growing.
struct Growth {
    actions: Vec<Action>,
    /// The greatest distance from each step to the next.
    gaps: Vec<u32>,
    runs: Vec<Run>,
}

struct Miner<'a> {
    actions: Vec<Action>,
    marks: &'a [Mark],
    counts: Vec<u32>,
    /// Blank between uses.
    tallies: Vec<Tally>,
}

/// The best-founded patterns, best first. One may be part of another.
pub fn patterns(hashes: Vec<u64>, marks: &[Mark]) -> Vec<Pattern> {
    let mut places: Vec<_> = (0..hashes.len() as u32).collect();
    places.sort_unstable_by_key(|&at| (hashes[at as usize], at));
    let groups = places.chunk_by(|&a, &b| hashes[a as usize] == hashes[b as usize]);
    let mut seeds: Vec<_> = groups.filter(|group| group.len() >= CONVERSATIONS).collect();
    drop(hashes);
    seeds.sort_unstable_by_key(|group| (group.len(), group[0]));
    let mut actions = vec![RARE; marks.len()];
    for (action, group) in (0..).zip(&seeds) {
        group.iter().for_each(|&at| actions[at as usize] = action);
    }
    let counts = seeds.iter().map(|group| group.len() as u32).collect();
    let mut miner = Miner { actions, marks, counts, tallies: vec![Tally::default(); seeds.len()] };

    let keep_best = |found: &mut Vec<Pattern>| {
        found.sort_by_key(|it| Reverse(it.conversations * it.samples[0].len()));
        found.truncate(MOST_PATTERNS);
    };
    let (mut found, mut is_explained) = (Vec::new(), vec![false; marks.len()]);
    for (action, group) in (0..).zip(seeds) {
        let mut runs: Vec<_> =
            group.iter().filter(|&&at| !is_explained[at as usize]).map(|&at| (at, at)).collect();
        for _ in 0..ROUNDS {
            let growth = miner.grow(Growth { actions: vec![action], gaps: Vec::new(), runs: runs.clone() });
            if growth.actions.len() == 1 {
                break;
            }
            if miner.is_procedure(&growth) {
                growth.runs.iter().for_each(|run| is_explained[run.0 as usize..=run.1 as usize].fill(true));
                found.push(miner.describe(&growth));
            }
            runs.retain(|&(at, _)| {
                growth.runs.get(growth.runs.partition_point(|run| run.1 < at)).is_none_or(|run| run.0 > at)
            });
        }
        if found.len() > 2 * MOST_PATTERNS {
            keep_best(&mut found);
        }
    }
    keep_best(&mut found);
    found
}

impl Miner<'_> {
    fn grow(&mut self, mut growth: Growth) -> Growth {
        while growth.actions.len() < MOST_STEPS {
            let Some(Neighbour { side, action, .. }) = self.next_step(&growth) else { break };
            let (runs, gap) = self.extended(&growth.runs, side, action);
            let (step_at, gap_at) =
                if side == Side::After { (growth.actions.len(), growth.gaps.len()) } else { (0, 0) };
            growth.actions.insert(step_at, action);
            growth.gaps.insert(gap_at, gap);
            growth.runs = runs;
        }
        growth
    }

    fn next_step(&mut self, Growth { actions, runs, .. }: &Growth) -> Option<Neighbour> {
        let mut neighbours = self.neighbours(runs, Side::After, None);
        neighbours.extend(self.neighbours(runs, Side::Before, None));
        let best = |share: f64, surprise: f64| {
            let fit = neighbours.iter().filter(|it| it.share >= share && it.surprise >= surprise);
            fit.max_by(|a, b| a.surprise.total_cmp(&b.surprise)).copied()
        };
        let goal = best(MOST_RUNS, LITTLE_SURPRISE).or_else(|| match actions.len() {
            1 => best(0.0, LITTLE_SURPRISE),
            2 => best(0.0, GREAT_SURPRISE),
            _ => None,
        })?;
        // A common step on the way to the goal is no surprise, and still part of the procedure.
        let on_the_way = self.neighbours(runs, goal.side, Some(goal.action)).into_iter();
        let usual = on_the_way.filter(|it| it.share >= MOST_RUNS * goal.share);
        Some(usual.min_by(|a, b| a.distance.total_cmp(&b.distance)).unwrap_or(goal))
    }

    /// The places within reach of one run, nearest first, that are in its conversation and in no other run.
    fn around(&self, runs: &[Run], index: usize, side: Side) -> impl Iterator<Item = (u32, Action)> + Clone {
        let (first, last) = runs[index];
        let room = match side {
            Side::Before => first - index.checked_sub(1).map_or(0, |it| runs[it].1 + 1),
            Side::After => runs.get(index + 1).map_or(self.marks.len() as u32, |it| it.0) - last - 1,
        };
        (1..=room.min(REACH)).map_while(move |distance| {
            let at = if side == Side::After { last + distance } else { first - distance } as usize;
            let is_same = self.marks[at].conversation == self.marks[first as usize].conversation;
            is_same.then(|| (distance, self.actions[at]))
        })
    }

    /// The actions that are beside `runs` in enough conversations. With a `goal`, only those met before it.
    fn neighbours(&mut self, runs: &[Run], side: Side, goal: Option<Action>) -> Vec<Neighbour> {
        let (mut tallies, mut met) = (std::mem::take(&mut self.tallies), Vec::new());
        for (index, run) in runs.iter().enumerate() {
            let around = self.around(runs, index, side);
            let Some(end) =
                goal.map_or(Some(REACH as usize), |goal| around.clone().position(|it| it.1 == goal))
            else {
                continue;
            };
            for (distance, action) in around.clone().take(end).filter(|it| it.1 != RARE) {
                if around.clone().take(distance as usize - 1).any(|nearer| nearer.1 == action) {
                    continue;
                }
                let (tally, conversation) =
                    (&mut tallies[action as usize], self.marks[run.0 as usize].conversation);
                met.extend((tally.within_reach == 0).then_some(action));
                tally.within_reach += 1;
                tally.adjacent += u32::from(distance == 1);
                tally.distances += distance;
                if let Some(slot) = tally.conversations.iter_mut().find(|it| [0, conversation].contains(it)) {
                    *slot = conversation;
                }
            }
        }
        let judge = |action: Action| {
            let tally = std::mem::take(&mut tallies[action as usize]);
            let share = f64::from(tally.within_reach) / runs.len() as f64;
            let count = self.counts[action as usize] * if share < MOST_RUNS { UNEVENNESS } else { 1 };
            let surprise = |hits, reach| self.surprise(hits, runs.len() as u32, count, reach);
            let neighbour = (!tally.conversations.contains(&0)).then(|| Neighbour {
                side,
                action,
                share,
                distance: f64::from(tally.distances) / f64::from(tally.within_reach),
                surprise: surprise(tally.adjacent, 1).max(surprise(tally.within_reach, REACH)),
            });
            neighbour.filter(|it| goal.is_some() || it.surprise >= LITTLE_SURPRISE)
        };
        let neighbours = met.into_iter().filter_map(judge).collect();
        self.tallies = tallies;
        neighbours
    }

    /// The runs that go on with `action`, and its greatest distance from them.
    fn extended(&self, runs: &[Run], side: Side, action: Action) -> (Vec<Run>, u32) {
        let mut gap = 0;
        let extend = |(index, &(first, last)): (usize, &Run)| {
            let (distance, _) = self.around(runs, index, side).find(|it| it.1 == action)?;
            gap = gap.max(distance);
            Some(if side == Side::After { (first, last + distance) } else { (first - distance, last) })
        };
        (runs.iter().enumerate().filter_map(extend).collect(), gap)
    }

    /// The log-likelihood ratio against chance, when `hits` of `tries` find within `reach` an action that
    /// occurs `count` times.
    fn surprise(&self, hits: u32, tries: u32, count: u32, reach: u32) -> f64 {
        let frequency = (f64::from(count) / (self.marks.len() as f64 + UNSEEN_STEPS)).min(1.0);
        let (chance, rate) = (1.0 - (1.0 - frequency).powi(reach as i32), f64::from(hits) / f64::from(tries));
        let term = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
        if rate > chance {
            f64::from(tries) * (term(rate, chance) + term(1.0 - rate, 1.0 - chance))
        } else {
            0.0
        }
    }

    /// Whether, at some cut, the two parts meet too often for luck even among all that was tried.
    ///
    /// A part is taken to be as common as its rarest action. That keeps a rare command which happened to
    /// precede a habit from borrowing the habit's strength.
    fn is_procedure(&self, Growth { actions, gaps, runs }: &Growth) -> bool {
        let rarest = |part: &[Action]| part.iter().map(|&it| self.counts[it as usize]).min().unwrap_or(0);
        let is_firm = |(index, &gap): (usize, &u32)| {
            let (one, other) = (rarest(&actions[..=index]), rarest(&actions[index + 1..]));
            let surprise = self.surprise(runs.len() as u32, one.min(other), one.max(other), gap);
            surprise >= (self.marks.len() as f64).ln() + 4.0
        };
        BTreeSet::from_iter(actions).len() >= FEWEST_ACTIONS && gaps.iter().enumerate().any(is_firm)
    }

    fn describe(&self, Growth { actions, runs, .. }: &Growth) -> Pattern {
        let mark = |run: &Run| self.marks[run.0 as usize];
        let times = runs.iter().map(|run| mark(run).time).filter(|&time| time > 0);
        let mut distinct = runs.clone();
        distinct.sort_unstable_by_key(|run| (mark(run).conversation, Reverse(run.0)));
        distinct.dedup_by_key(|run| mark(run).conversation);
        // How it is done now matters more than how it was done at first.
        distinct.sort_unstable_by_key(|run| Reverse((mark(run).time, run.0)));
        let places = |&(first, last): &Run| {
            let mut places = first..=last;
            actions
                .iter()
                .filter_map(|&action| places.find(|&at| self.actions[at as usize] == action))
                .collect()
        };
        Pattern {
            runs: runs.len(),
            conversations: distinct.len(),
            period: times.clone().min().zip(times.max()),
            samples: distinct.iter().take(SAMPLES).map(places).collect(),
        }
    }
}
