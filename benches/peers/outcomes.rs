//! The hook beside an empty Python program, and reading records as outcomes add up.

use std::fs::{self, File};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use soul::{
    Home, Shelf,
    outcomes::{Outcome, Outcomes},
};

use crate::{
    bench::Bench,
    corpus,
    measure::{Cost, compare_over, time, time_fed, within},
};

const SKILLS: usize = 1_000;

pub fn run(bench: &Bench) {
    corpus::write(&bench.dir("plain"), SKILLS);
    bench.registry("registry", &bench.dir("plain"));
    let home = Home::at(bench.dir("soul-home"));
    let mut entries = Shelf::open(&bench.dir("registry"), &home).unwrap().entries().unwrap();
    entries.retain(|entry| entry.tier.is_editable());
    let total = || {
        let records = Outcomes::new(&home).records(&entries).unwrap();
        records.iter().map(|record| record.runs + record.uses).sum::<u64>()
    };

    let mut random = fastrand::Rng::with_seed(7);
    for count in [100_000, 1_000_000] {
        let outcomes = (total()..count).map(|_| {
            let outcome = random.choice([Outcome::Success, Outcome::Failure, Outcome::Use]).unwrap();
            let age = SignedDuration::from_hours(random.i64(0..365 * 24));
            (&entries[random.usize(..SKILLS)], outcome, Timestamp::now() - age)
        });
        Outcomes::new(&home).record_all(outcomes).unwrap();
        for command in ["stats", "retire"] {
            let took = Cost::median(|| time(bench.soul("registry").args([command, "--json"])));
            within(&format!("`{command}`, {count} outcomes of {SKILLS} skills"), took, 100.0);
        }
    }

    let (before, mut calls, path) = (total(), 0, bench.dir("").join("payload.json"));
    let hook = || {
        calls += 1;
        let payload = json!({
            "hook_event_name": "PostToolUse", "cwd": bench.dir("registry"), "tool_use_id": calls.to_string(),
            "tool_name": "Skill", "tool_input": { "skill": corpus::name(0) },
        });
        fs::write(&path, payload.to_string()).unwrap();
        time_fed(bench.soul("").arg("hook"), File::open(&path).unwrap())
    };
    let python = || time(bench.command("/usr/bin/python3", "").args(["-c", "pass"]));
    compare_over(51, "`hook`, counting a load", hook, "`python3 -c pass`", python, 2.0);
    // The hook is silent when it fails, and failing is quick.
    assert_eq!(total(), before + calls);
}
