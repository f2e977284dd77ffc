//! What happened between trees, told from `.soul` alone. A squash or a shallow clone leaves nothing else.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use rayon::prelude::*;
use serde::Serialize;

use super::{
    Action, govern,
    layout::{self, Pause},
    signed::Signed,
    standing::{read_inactive, unless_oversize},
};
use crate::{
    Result,
    git::{Id, Node, Objects},
    skill::{Digest, Name},
    trust::{Attestation, Block, Chain, Change, Verb},
};

/// One thing that was done to a skill or to the policy.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// What was done.
    pub action: Action,
    /// The skill's name, or the policy's number.
    pub skill: String,
    /// The revision that it made.
    pub revision: Option<usize>,
    /// The content that was signed.
    pub digest: Option<Digest>,
    /// The approvers whose signatures for it are good.
    pub signers: Vec<Name>,
    /// The reason given.
    pub reason: Option<String>,
}

impl Step {
    pub(super) fn new(action: Action, skill: impl ToString) -> Self {
        let (revision, digest, signers, reason) = Default::default();
        Self { action, skill: skill.to_string(), revision, digest, signers, reason }
    }

    fn signed(action: Action, change: &Change, signatures: &[Attestation]) -> Self {
        let skill = if action == Action::Sign { govern::label(change) } else { change.subject.to_string() };
        let signers = Attestation::people(signatures.iter().filter(|it| it.change == *change));
        Self { digest: change.digest, signers, ..Self::new(action, skill) }
    }
}

/// The move from some trees of the registry to another: from a commit's parents, or from a base.
pub(super) struct Move<'a> {
    /// Supplies the signatures. It is at `to`, or later.
    pub signed: &'a Signed<'a>,
    pub chain: &'a Chain,
    pub from: &'a [Option<Id>],
    pub to: Option<Id>,
}

/// The names that a move may have done something to, each with its new signatures.
pub(super) type Touched = BTreeMap<String, Vec<Attestation>>;

impl Move<'_> {
    /// The steps, each skill's newest first, and then the policies.
    pub fn steps(&self) -> Result<Vec<Step>> {
        self.steps_among(&self.touched()?, &|_| true)
    }

    /// This opens no skill's ledger, so it is quick even for a large batch.
    pub fn touched(&self) -> Result<Touched> {
        let mut touched = Touched::new();
        for signed in self.copies()?.into_iter().flat_map(|(_, signatures)| signatures) {
            touched.entry(signed.change.ledger().into()).or_default().push(signed);
        }
        for (path, _) in
            self.changed(layout::CURRENT, 2)?.into_iter().chain(self.changed(layout::INACTIVE, 1)?)
        {
            touched.entry(layout::file_name(&path).trim_end_matches(".yaml").into()).or_default();
        }
        Ok(touched)
    }

    /// [`Move::steps`], at the cost of only the names that are `wanted`.
    pub fn steps_among(&self, touched: &Touched, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Step>> {
        let mut steps = self.pauses(wanted)?;
        let is_skill = |name: &str| name != Change::POLICY_LEDGER && name.parse::<Name>().is_ok();
        for (name, signatures) in touched.iter().filter(|(name, _)| wanted(name) && is_skill(name)) {
            steps.extend(self.of_skill(name, signatures)?);
        }
        let for_policies = touched.get(Change::POLICY_LEDGER).map_or(&[][..], Vec::as_slice);
        steps.extend(self.of_policies(for_policies)?.into_iter().filter(|step| wanted(&step.skill)));
        Ok(steps)
    }

    /// The new files among the approvals, each with what approvers have signed in it.
    pub fn copies(&self) -> Result<Vec<(String, Vec<Attestation>)>> {
        let (objects, chain) = (self.signed.objects(), self.chain);
        let added = self.changed(layout::APPROVALS, 2)?.into_par_iter().filter(|(_, node)| node.is_some());
        let to = self.to;
        added.map(|(path, _)| Ok((path.clone(), read_copy(objects, chain, to, &path)?))).collect()
    }

    /// The entries below `folder` that are as in none of the earlier trees.
    fn changed(&self, folder: &str, depth: usize) -> Result<Vec<(String, Option<Node>)>> {
        let (objects, mut changed) = (self.signed.objects(), Vec::new());
        for (path, _, new) in
            objects.differences(self.from.first().copied().flatten(), self.to, folder, depth)?
        {
            let others = self.from.iter().skip(1).map(|&root| objects.find(root, &path));
            if !others.collect::<Result<Vec<_>>>()?.contains(&new) {
                changed.push((path, new));
            }
        }
        Ok(changed)
    }

    fn of_skill(&self, name: &str, fresh: &[Attestation]) -> Result<Vec<Step>> {
        let ledger = self.signed.ledger(self.chain, name)?;
        let all: Vec<_> = ledger.on_branch().cloned().collect();
        let revisions_at = |root| -> Result<_> {
            let current = self.signed.change_in(root, name)?;
            Ok(ledger.revisions(current.as_slice()))
        };
        let mut known = BTreeSet::new();
        for &root in self.from {
            known.extend(revisions_at(root)?.into_iter().map(|(id, _)| id));
        }
        // Each step is ranked by how many revisions there were once it had been taken.
        let (revisions, mut steps) = (revisions_at(self.to)?, Vec::new());
        for (number, (_, change)) in (1..).zip(&revisions).filter(|(_, (id, _))| !known.contains(id)) {
            let replaces = |&id| ledger.change(id).is_some_and(|it| it.verb == Verb::Approve);
            let action = if change.after.iter().any(replaces) { Action::Refine } else { Action::Promote };
            steps.push((number, Step { revision: Some(number), ..Step::signed(action, change, &all) }));
        }
        let mut told: BTreeSet<_> = revisions.iter().map(|(id, _)| *id).collect();
        for change in fresh.iter().map(|it| &it.change).filter(|it| told.insert(it.id(self.chain.registry())))
        {
            let action = if change.verb == Verb::Revoke { Action::Remove } else { Action::Sign };
            steps.push((ledger.revisions(&change.after).len(), Step::signed(action, change, fresh)));
        }
        steps.sort_by_key(|(rank, step)| Reverse((*rank, step.revision.is_none())));
        Ok(steps.into_iter().map(|(_, step)| step).collect())
    }

    fn of_policies(&self, fresh: &[Attestation]) -> Result<Vec<Step>> {
        let changed: BTreeSet<_> = self.changed(layout::POLICIES, 1)?.into_iter().map(|it| it.0).collect();
        let mut all = self.signed.signatures(Change::POLICY_LEDGER)?;
        all.retain(|it| self.chain.ever_knew(it));
        let (mut steps, mut told) = (Vec::new(), BTreeSet::new());
        for (number, text) in
            (1..).zip(self.chain.texts()).filter(|it| changed.contains(&layout::policy(it.0)))
        {
            let digest = Some(Digest::of(text));
            let adoption = all.iter().find(|it| it.change.digest == digest);
            told.insert(digest);
            steps.push(adoption.map_or_else(
                || Step::new(Action::Policy, number),
                |it| Step::signed(Action::Policy, &it.change, &all),
            ));
        }
        let others = fresh.iter().filter(|it| told.insert(it.change.digest));
        steps.extend(others.map(|it| Step::signed(Action::Sign, &it.change, fresh)));
        steps.reverse();
        Ok(steps)
    }

    fn pauses(&self, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Step>> {
        let (objects, mut steps) = (self.signed.objects(), Vec::new());
        for (path, _) in self.changed(layout::INACTIVE, 1)? {
            let stem = layout::file_name(&path).strip_suffix(".yaml");
            let Some(name) = stem.filter(|stem| wanted(stem)).and_then(|stem| stem.parse::<Name>().ok())
            else {
                continue;
            };
            let before = read_inactive(objects, self.from.first().copied().flatten(), &name)?;
            let now = read_inactive(objects, self.to, &name)?;
            let action = match (before.map(|it| it.state), now.as_ref().map(|it| it.state)) {
                (_, Some(Pause::Disabled)) => Action::Disable,
                (_, Some(Pause::Retired)) => Action::Retire,
                // A removal ends a pause too, and a new revision ends a retirement.
                _ if objects.find(self.to, &layout::skill(&name))?.is_none() => continue,
                (Some(Pause::Retired), None) if self.is_revised(&name)? => continue,
                (Some(Pause::Retired), None) => Action::Restore,
                _ => Action::Enable,
            };
            let reason = now.map(|it| it.reason).filter(|reason| !reason.is_empty());
            steps.push(Step { reason, ..Step::new(action, name) });
        }
        Ok(steps)
    }

    fn is_revised(&self, name: &str) -> Result<bool> {
        Ok(self.of_skill(name, &[])?.iter().any(|step| step.revision.is_some()))
    }
}

/// What approvers have signed in the file at `path`: nothing, unless it is a true copy under its own hash.
pub(super) fn read_copy(
    objects: &Objects,
    chain: &Chain,
    root: Option<Id>,
    path: &str,
) -> Result<Vec<Attestation>> {
    let copy = unless_oversize(objects.file(root, path, Block::MAX_BYTES))?;
    let block = copy.and_then(|copy| Block::parse(&copy)).filter(|it| layout::approval(it.hash()) == path);
    let signatures = block.into_iter().flat_map(|block| block.attestations(chain.registry()));
    Ok(signatures.filter(|it| chain.ever_knew(it)).collect())
}
