//! A Beta: the candidate for a name that has a proposal, and what that proposal asks of it.

use serde::Serialize;

use super::{Proposal, Proposed, RequiredTest, Risk, Stage, TestOutcome, TestState};
use crate::{
    Code, Error, Result,
    registry::{Candidate, signed::Signed},
    skill::{Digest, Kind, Level},
    trust::{Change, ChangeId, Ledger},
};

/// What a reviewer should know of a Beta, beyond what any candidate has.
#[derive(Clone, Debug, Serialize)]
pub struct Beta {
    /// The digest of its proposal.
    pub proposal: Digest,
    /// How far that has come. The texts below are signed only if it is `scoped`.
    pub stage: Stage,
    /// The proposal's risk class, if it can be read.
    pub risk: Option<Risk>,
    /// What it is known not to handle.
    pub weaknesses: Vec<String>,
    /// Each required test, and how exactly this revision did in it.
    pub tests: Vec<TestOutcome>,
    /// The gates that exactly this revision has passed.
    pub gates: Vec<Passed>,
    #[serde(skip)]
    pub(super) scope: Option<ChangeId>,
    /// The tests to run, as they were signed.
    #[serde(skip)]
    pub(super) signed_tests: Vec<RequiredTest>,
}

/// A gate that a Beta has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Passed {
    /// Gate 1: its proposal is signed as it is.
    Scope,
    /// Gate 2: it is approved, and waits to be promoted.
    Approval,
}

impl Beta {
    /// Whether only its promotion remains.
    pub fn is_approved(&self) -> bool {
        self.gates.contains(&Passed::Approval)
    }

    /// How many required tests it has yet to pass.
    pub fn remaining(&self) -> usize {
        self.tests.iter().filter(|it| !matches!(it.state, TestState::Passed | TestState::Attested)).count()
    }
}

impl Candidate {
    /// The code of the hold by which an approver vouches for a playbook's required tests.
    pub const MANUAL_TESTS: &str = "manual-tests";

    /// Whether it is a Beta that only waits for `promote`.
    pub fn awaits_promotion(&self) -> bool {
        self.beta.as_ref().is_some_and(Beta::is_approved)
    }

    pub(in crate::registry) fn scope(&self) -> Option<ChangeId> {
        self.beta.as_ref()?.scope
    }

    /// The change that approves it.
    pub(in crate::registry) fn approval(&self, ledger: &Ledger, current: Option<ChangeId>) -> Change {
        ledger.next_under(self.scope(), &self.name, Some(self.digest), current)
    }

    pub(in crate::registry) fn ensure_unapproved(&self) -> Result<()> {
        if !self.awaits_promotion() {
            return Ok(());
        }
        Err(Error::new(Code::Exists, format!("`{}` is already approved", self.id))
            .hint(format!("`soul promote {}` takes it live", self.word())))
    }

    /// Makes it a Beta if its name has a proposal, and blocks it if it should have one.
    pub(in crate::registry) fn assess_gates(
        &mut self,
        signed: &Signed,
        history: Option<&(Ledger, Option<ChangeId>)>,
    ) -> Result<()> {
        self.beta = None;
        if let Some(proposed) =
            signed.proposed_in(&self.name, history)?.filter(|it| it.stage != Stage::Finished)
        {
            return self.become_beta(proposed, history);
        }
        if let Some((ledger, current)) = history.filter(|(it, _)| it.policy().gate_for(self.kind).is_some()) {
            match signed.ensure_passes_gate(ledger, &self.approval(ledger, *current), self.kind) {
                Err(error) if error.code == Code::Policy => self.block("needs-proposal", error),
                verdict => verdict?,
            }
        }
        Ok(())
    }

    fn become_beta(
        &mut self,
        proposed: Proposed,
        history: Option<&(Ledger, Option<ChangeId>)>,
    ) -> Result<()> {
        let (Proposed { digest, stage, scope, .. }, shown) = (&proposed, proposed.proposal.as_ref());
        let mut beta = Beta {
            proposal: *digest,
            stage: *stage,
            risk: shown.map(|it| it.risk),
            weaknesses: shown.map(|it| it.weaknesses.clone()).unwrap_or_default(),
            tests: shown.iter().flat_map(|it| &it.tests).map(TestOutcome::pending).collect(),
            gates: scope.iter().map(|_| Passed::Scope).collect(),
            scope: *scope,
            signed_tests: Vec::new(),
        };
        if let Some((ledger, current)) = history.filter(|_| scope.is_some()) {
            let approval = ledger.next_under(*scope, &self.name, Some(self.digest), *current);
            beta.gates.extend(ledger.validity(ledger.id_of(&approval)).ok().map(|_| Passed::Approval));
        }
        match shown.filter(|_| scope.is_some()) {
            None => self.block("unscoped", proposed.refusal()),
            Some(Proposal { kind, .. }) if *kind != self.kind => {
                let message = format!("its proposal is for a {kind}, and this is a {}", self.kind);
                self.add(Level::Error, "incomplete", message);
            }
            Some(_) if self.description.trim().is_empty() => {
                self.add(Level::Error, "incomplete", "its SKILL.md needs a `description`".into());
            }
            Some(_) if self.kind == Kind::Script => {
                beta.signed_tests = Proposal::parse(&self.name, &proposed.text)?.tests;
            }
            Some(_) if beta.is_approved() => {
                beta.tests.iter_mut().for_each(|it| it.state = TestState::Attested)
            }
            Some(_) => {
                beta.tests.iter_mut().for_each(|it| it.state = TestState::Manual);
                let message =
                    "Soul cannot run a playbook: check its required tests yourself, then allow this";
                self.add(Level::Hold, Self::MANUAL_TESTS, message.into());
            }
        }
        self.beta = Some(beta);
        Ok(())
    }

    fn block(&mut self, code: &str, why: Error) {
        self.add(Level::Error, code, format!("{}; {}", why.message, why.hint.unwrap_or_default()));
    }
}
