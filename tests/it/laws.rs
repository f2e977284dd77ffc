//! What holds after any run of operations. Set `SOUL_SEEDS` to try more runs.

use std::{collections::BTreeSet, fs};

use fastrand::Rng;
use soul::{
    Result,
    registry::{Amendment, Event},
    skill::{Digest, Name},
};

use crate::world::{World, text_below, token};

const STEPS: usize = 40;

#[test]
fn only_signed_bytes_are_served_none_are_lost_and_caches_change_nothing() {
    let seeds = std::env::var("SOUL_SEEDS").map_or(3, |count| count.parse().unwrap());
    let mut served = 0;
    for seed in 0..seeds {
        let (signed, written, story) = Default::default();
        let mut run = Run { world: World::team(1), rng: Rng::with_seed(seed), signed, written, story };
        if seed % 3 == 2 {
            run.world.write(".soul/config.yaml", "drafts: journal");
            run.world.commit("keep drafts off the branch");
        }
        run.story.push(format!("seed {seed}"));
        let start = run.world.git(&["rev-parse", "HEAD"]);
        for step in 0..STEPS {
            run.step(step, &start);
            served += run.check_served();
            if step % 5 == 4 {
                run.check_caches();
            }
        }
        run.check_kept();
        run.world.git(&["fsck", "--strict"]);
    }
    assert!(served > STEPS, "the runs took too little live to prove anything");
}

struct Run {
    world: World,
    rng: Rng,
    signed: BTreeSet<(Name, Digest)>,
    /// The marks in texts that were saved, and that the user has not destroyed.
    written: Vec<String>,
    story: Vec<String>,
}

impl Run {
    fn step(&mut self, step: usize, start: &str) {
        let name = self.rng.choice(["a", "b"]).unwrap();
        let person = self.rng.choice(["alice", "bob"]).unwrap();
        let candidate = self.rng.choice(self.world.registry().candidates().unwrap());
        let secret = if self.rng.u8(..10) == 0 { token() } else { String::new() };
        let (mark, roll) = (format!("mark-{step}."), self.rng.u8(..22));
        self.story.push(format!("{step}: {roll} {name} {person} {:?}", candidate.as_ref().map(|it| &it.id)));

        match (roll, candidate) {
            (0..6, Some(candidate)) => {
                self.signed.insert((candidate.name, candidate.digest));
                self.attempt(self.world.approve_as(person, &[&candidate.id]));
            }
            (6, Some(candidate)) => self.attempt(self.world.reject(&candidate.id)),
            (7, Some(candidate)) => {
                self.attempt(self.world.registry().rebase(&candidate).map(|_| Vec::new()))
            }
            (0..9, _) => self.as_user(|world| world.draft(name, &format!("{mark} {secret}"))),
            (9..12, _) => self.as_user(|world| world.edit(name, &format!("{mark} {secret}"))),
            (12, _) => self.attempt(self.world.revert(name)),
            (13, _) => self.attempt(self.world.remove_as(person, name)),
            (14, _) if person == "bob" => self.attempt(self.world.registry().disable(&[name.into()], "")),
            (14, _) => self.attempt(self.world.registry().enable(&[name.into()])),
            (15, candidate) => {
                let path = candidate.map_or(self.world.root.join("skills").join(name), |it| it.path);
                self.as_user(|_| drop(fs::remove_dir_all(path)));
            }
            (16, _) => self.world.commit("everything"),
            (17, _) if self.world.git(&["rev-parse", "HEAD"]) != start => self.as_user(|world| {
                if person == "bob" {
                    world.git(&["reset", "-q", "--hard", "HEAD~"]);
                } else {
                    world.git(&["reset", "-q", "--hard"]);
                    world.git(&["clean", "-qfd"]);
                    world.git(&["revert", "--no-commit", "HEAD"]);
                    world.commit("undo");
                }
            }),
            (18, _) => {
                let threshold = Amendment::Threshold(self.rng.usize(1..=2));
                self.attempt(self.world.amend("alice", threshold));
            }
            _ => {
                self.world.settle();
                self.world.settle();
                assert_eq!(self.world.settle(), [], "the watcher never rests: {:#?}", self.story);
            }
        }
        if self.on_disk().contains(&mark) {
            self.written.push(mark);
        }
    }

    /// A random operation may be refused, but may not break.
    fn attempt(&mut self, outcome: Result<Vec<Event>>) {
        let outcome = outcome.map(|events| Vec::from_iter(events.iter().map(|it| it.event)));
        self.story.push(format!("  {:?}", outcome.as_ref().map_err(|error| &error.message)));
        assert!(outcome.err().is_none_or(|error| error.code.is_refusal()), "{:#?}", self.story);
    }

    /// The user may destroy their own unrecorded work, so Soul answers for all only up to that moment.
    fn as_user(&mut self, act: impl FnOnce(&World)) {
        self.check_kept();
        act(&self.world);
        let kept = self.kept();
        self.written.retain(|mark| kept.contains(mark));
    }

    fn on_disk(&self) -> String {
        ["skills", "skills-candidates"].map(|folder| text_below(&self.world.root.join(folder))).concat()
    }

    fn kept(&self) -> String {
        [self.on_disk(), self.world.quarantined(), self.world.git(&["log", "--all", "-p", "--format="])]
            .concat()
    }

    fn check_kept(&self) {
        let kept = self.kept();
        let lost: Vec<_> = self.written.iter().filter(|mark| !kept.contains(*mark)).collect();
        assert!(lost.is_empty(), "lost {lost:?}: {:#?}", self.story);
    }

    fn check_served(&self) -> usize {
        let catalog = self.world.registry().catalog().unwrap();
        let live: Vec<_> = catalog.entries().unwrap().into_iter().filter(|entry| entry.is_live()).collect();
        for entry in &live {
            let served = (entry.name.clone(), catalog.get(&entry.name).unwrap().files().digest());
            assert!(self.signed.contains(&served), "{served:?} is unsigned: {:#?}", self.story);
        }
        live.len()
    }

    fn check_caches(&self) {
        let registry = self.world.registry();
        let results = || {
            let entries = registry.catalog().unwrap().entries().unwrap();
            serde_json::json!([entries, registry.candidates().unwrap(), registry.status().unwrap()])
        };
        let (cached, aside) = (results(), self.world.home_dir.join("cache-aside"));
        fs::rename(registry.cache_dir(), &aside).unwrap();
        assert_eq!(results(), cached, "{:#?}", self.story);
        // The old caches come back, so that they go on ageing.
        fs::remove_dir_all(registry.cache_dir())
            .and_then(|()| fs::rename(aside, registry.cache_dir()))
            .unwrap();
    }
}
