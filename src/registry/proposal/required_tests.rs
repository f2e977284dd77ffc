//! Running a signed proposal's tests against its Beta. A result belongs to both digests, so any edit voids it.

use std::fmt;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::{Proposal, RequiredTest};
use crate::{
    Result,
    registry::{Candidate, Evidence, Gate, TestResult, gate::Testing, signed::Signed, standing::Standing},
    sandbox::{Outcome, Ran},
    skill::{self, Digest, Files, Level},
};

/// How a Beta stands in one required test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestState {
    /// It has not been run: the proposal is not scoped, or the Beta is incomplete.
    Pending,
    /// The script gave what was expected.
    Passed,
    /// It did not.
    Failed,
    /// It is a playbook's, for the approver to check.
    Manual,
    /// It is a playbook's, and the approvers have vouched for it.
    Attested,
}

impl fmt::Display for TestState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One required test and its result. Secrets are masked.
#[derive(Clone, Debug, Serialize)]
pub struct TestOutcome {
    /// The test.
    #[serde(flatten)]
    pub test: RequiredTest,
    /// How it went.
    pub state: TestState,
    /// What happened instead, if it failed.
    pub failure: Option<String>,
}

impl TestOutcome {
    pub(super) fn pending(test: &RequiredTest) -> Self {
        Self { test: test.clone(), state: TestState::Pending, failure: None }
    }
}

impl RequiredTest {
    /// Text must be equal. Anything else is compared as JSON, so that spacing and key order do not count.
    fn verdict(&self, ran: Ran) -> TestResult {
        let Outcome::Returned { text, json } = &ran.outcome else { return TestResult::of(ran) };
        let as_data = |text: &str| serde_json::from_str::<Value>(text).ok().filter(|it| !it.is_string());
        if *text == self.expected || as_data(json).is_some_and(|it| Some(it) == as_data(&self.expected)) {
            return TestResult::of(ran);
        }
        TestResult::failed(&format!("it gave {text:?}"))
    }
}

impl Gate {
    fn run_required(&self, files: &Files, test: &RequiredTest) -> Result<TestResult> {
        Ok(test.verdict(self.sandbox().run(files, skill::describe(files).input.as_deref(), &test.input)?))
    }

    /// Gives a Beta the results of its required tests, and blocks it if any fails.
    pub(in crate::registry) fn apply_required(
        &self,
        candidate: &mut Candidate,
        evidence: &Evidence,
        testing: Testing,
    ) -> Result<()> {
        let Some(beta) = candidate.beta.as_ref().filter(|it| !it.signed_tests.is_empty()) else {
            return Ok(());
        };
        let key = |at: usize| Digest::of(format!("{} {} {at}", candidate.digest, beta.proposal));
        let recall = |at| Ok(evidence.result(key(at))?.filter(|_| testing == Testing::IfUntested));
        let known = (0..beta.signed_tests.len()).map(recall).collect::<Result<Vec<_>>>()?;
        let files =
            if known.iter().all(Option::is_some) { Ok(Files::default()) } else { candidate.whole_files() };
        let run = |(known, test): (&Option<TestResult>, _)| match known {
            Some(result) => Ok(result.clone()),
            None => self.run_required(files.as_ref().map_err(Clone::clone)?, test),
        };
        let results: Vec<_> = known.par_iter().zip(&beta.signed_tests).map(run).collect();
        let is_fresh = |(at, _): &(usize, _)| known[*at].is_none();
        let fresh = results.iter().enumerate().filter(is_fresh);
        let fresh: Vec<_> = fresh.filter_map(|(at, result)| Some((key(at), result.as_ref().ok()?))).collect();
        if !fresh.is_empty() {
            evidence.remember(fresh)?;
        }

        let beta = candidate.beta.as_mut().expect("it was just read");
        for (outcome, result) in beta.tests.iter_mut().zip(results) {
            outcome.failure = match result {
                Ok(result) => result.failure.map(|failure| failure.to_string()),
                Err(error) => Some(format!("it could not be run: {error}")),
            };
            outcome.state = if outcome.failure.is_some() { TestState::Failed } else { TestState::Passed };
        }
        if let (failed @ 1.., all) = (beta.remaining(), beta.tests.len()) {
            let message = format!("it fails {failed} of the {all} tests that its proposal requires");
            candidate.add(Level::Error, "required-test", message);
        }
        Ok(())
    }

    /// The first required test that a live script fails, if it was approved under a scope.
    pub(in crate::registry) fn unmet_requirement(
        &self,
        signed: &Signed,
        script: &Standing,
    ) -> Result<Option<String>> {
        let name = &script.name;
        let (ledger, current) = signed.history_to_sign(name)?;
        let scope =
            current.and_then(|id| ledger.change(id)).and_then(|it| ledger.change(ledger.scope_of(it)?));
        let Some(scope) = scope else { return Ok(None) };
        let Some(text) = signed.kept_proposal(name, scope.digest)? else {
            return Ok(Some("the proposal that was signed for it is missing".into()));
        };
        let files = script.files(signed.objects())?;
        for (number, test) in (1..).zip(Proposal::parse(name, &text)?.tests) {
            if let Some(failure) = self.run_required(&files, &test)?.failure {
                return Ok(Some(format!("required test {number}: {failure}")));
            }
        }
        Ok(None)
    }
}
