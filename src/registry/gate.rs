//! The test gate: no script is approved, or run, until its test has passed on this machine.
//!
//! A test may take seconds, so surveys and transactions know nothing of it. Candidates pass through
//! here on their way out of the registry, when no lock is held.

use std::{collections::BTreeMap, slice};

use rayon::prelude::*;

use super::{
    Candidate, Registry, Skill,
    evidence::{Evidence, TestResult, Trial},
    queue,
};
use crate::{
    Code, Error, Home, Result,
    sandbox::{Ran, Sandbox},
    skill::{self, Digest, Files, Finding, Kind, Level},
};

/// Tests scripts in one user's sandbox, and remembers the results.
pub struct Gate {
    home: Home,
    sandbox: Sandbox,
}

/// Whether a remembered result will do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Testing {
    IfUntested,
    Afresh,
}

impl Gate {
    /// Starts and opens nothing until it meets a script.
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), sandbox: Sandbox::new(&home.worker) }
    }

    /// Gives each script its test result and its trials, and blocks those that fail. Only untested ones run.
    pub fn judge(&self, candidates: &mut [Candidate]) -> Result<()> {
        self.apply(candidates, Testing::IfUntested).map(drop)
    }

    /// [`Gate::judge`], returning the results that are new.
    pub(super) fn apply<'c>(
        &self,
        candidates: impl IntoIterator<Item = &'c mut Candidate>,
        testing: Testing,
    ) -> Result<BTreeMap<Digest, TestResult>> {
        let mut scripts: Vec<_> = candidates.into_iter().filter(|it| it.kind == Kind::Script).collect();
        if scripts.is_empty() {
            return Ok(BTreeMap::new());
        }
        let (evidence, mut untested) = (Evidence::open(&self.home)?, Vec::new());
        for script in &mut scripts {
            self.apply_required(script, &evidence, testing)?;
            script.trials = evidence.trials(script.digest)?;
            match evidence.result(script.digest)?.filter(|_| testing == Testing::IfUntested) {
                Some(result) => script.note_test(result),
                None => untested.push(script),
            }
        }
        let test = |script: &mut &mut Candidate| {
            let result = script.whole_files().and_then(|files| self.test(&files));
            // That a test could not be run says nothing of the script, so it is not remembered.
            let not_run = |error| TestResult::failed(&format!("it could not be run: {error}"));
            script.note_test(result.clone().unwrap_or_else(not_run));
            Some((script.digest, result.ok()?))
        };
        let fresh: BTreeMap<_, _> = untested.into_par_iter().filter_map(test).collect();
        if !fresh.is_empty() {
            evidence.remember(fresh.iter().map(|(digest, result)| (*digest, result)))?;
        }
        Ok(fresh)
    }

    pub(super) fn test(&self, files: &Files) -> Result<TestResult> {
        self.sandbox.test(files, skill::describe(files).input.as_deref()).map(TestResult::of)
    }

    /// Runs a script candidate once, whatever its test says, and keeps that as a trial of its digest.
    pub fn trial(&self, candidate: &Candidate, input: &str) -> Result<Ran> {
        let files = candidate.whole_files()?;
        let ran = self.sandbox.run(&files, skill::describe(&files).input.as_deref(), input)?;
        Evidence::open(&self.home)?.add_trial(candidate.digest, &Trial::of(input, &ran.outcome))?;
        Ok(ran)
    }

    pub(crate) fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Whether the last test of a live script passed here.
    pub(crate) fn has_passed(&self, skill: &Skill) -> Result<bool> {
        Ok(Evidence::open(&self.home)?.result(skill.digest())?.is_some_and(|result| result.passed))
    }

    /// Tests a live script. A failure flags it, unless the machine may be to blame, and a pass lifts the flag.
    pub(crate) fn test_live(&self, skill: &Skill) -> Result<TestResult> {
        let (result, evidence) = (self.test(skill.files())?, Evidence::open(&self.home)?);
        evidence.remember([(skill.digest(), &result)])?;
        if let Some(failure) = result.failure.as_ref().filter(|failure| !failure.transient) {
            evidence.flag(skill.digest(), &format!("its test fails on this machine: {failure}"))?;
        }
        Ok(result)
    }
}

impl Registry {
    /// [`Registry::candidate`], with a script's test run afresh.
    pub fn test(&self, id: &str) -> Result<Candidate> {
        let mut found = queue::resolve(&self.checked_out_with_trailers()?, &[id])?;
        self.gate().apply(&mut found, Testing::Afresh)?;
        Ok(found.remove(0))
    }

    pub(super) fn gate(&self) -> Gate {
        Gate::new(&self.home)
    }

    pub(super) fn judged(&self, mut candidate: Candidate) -> Result<Candidate> {
        self.gate().judge(slice::from_mut(&mut candidate)).map(|()| candidate)
    }
}

impl Candidate {
    /// The code of the finding that a failed test gives.
    pub const TEST_FINDING: &str = "test";

    pub(super) fn whole_files(&self) -> Result<Files> {
        let snapshot = self.read()?;
        if snapshot.problems.is_empty() {
            return Ok(snapshot.files);
        }
        Err(Error::new(Code::Blocked, format!("`{}` cannot be read in full", self.id))
            .hint(format!("`soul show {}` lists what to fix", self.word())))
    }

    fn note_test(&mut self, result: TestResult) {
        if let Some(failure) = &result.failure {
            let again = failure.transient.then(|| format!("; `soul test {}` tries again", self.word()));
            let message = format!("its test fails: {}{}", failure.message, again.unwrap_or_default());
            let finding = Finding::new(Level::Error, Self::TEST_FINDING, message);
            self.insert(Finding { file: failure.file.clone(), line: failure.line, ..finding });
        }
        self.test = Some(result);
    }
}
