//! The check's rules for skills: each is signed, follows the base's revision, and leaves only by a signature.

use std::collections::{BTreeMap, BTreeSet};

use super::Check;
use crate::{
    Result,
    registry::{
        Problem, layout,
        reconcile::read_recorded,
        standing::{Standing, Trouble},
    },
    skill::{Digest, Name},
    trust::{Attestation, Chain, Fault, Verb},
};

const REVIEW: &str = "an approver signs it with `soul review --pr N` or `soul review --branch NAME`";
const SIGN_AGAIN: &str = "bring the branch up to date with its base, and approve the skill again from there";

impl Check<'_> {
    /// Restates what plain verification `found` in terms of the base. Returns what the base is to blame for.
    pub(super) fn explain(&mut self, chain: &Chain, found: Vec<Problem>) -> Result<Vec<Problem>> {
        let mut inherited = Vec::new();
        for problem in found {
            let name = problem.skill.as_deref().unwrap_or_default();
            let Some(now) = self.head.standing(name)? else {
                self.problems.push(problem);
                continue;
            };
            let untouched = self.base.standings.get(name).filter(|it| it.folder == now.folder);
            let revoked = Some(Trouble::Approval(Fault::Revoked));
            match (&now.trouble, untouched) {
                (Some(Trouble::Approval(Fault::RolledBack)), _) => {
                    let message = "it does not follow the revision that the base has";
                    self.fail("backwards", Some(name), message, SIGN_AGAIN);
                }
                (Some(Trouble::Ungated), _) => self.problems.push(problem),
                (Some(trouble), Some(before)) if before.stands() => {
                    self.fail("offline", Some(name), format!("it would go offline: {trouble}"), SIGN_AGAIN);
                }
                (_, Some(before))
                    if before.trouble == revoked && now.trouble == revoked && now.folder == now.bytes =>
                {
                    inherited.push(problem);
                }
                (trouble, _) if *trouble == revoked => {
                    self.fail("revoked", Some(name), "it does not follow its removal", SIGN_AGAIN);
                }
                // The commit is sound, and only the disk differs.
                (None, _) if now.folder == now.bytes => self.problems.push(problem),
                _ => self.lacks_signatures(chain, &now)?,
            }
        }
        Ok(inherited)
    }

    fn lacks_signatures(&mut self, chain: &Chain, now: &Standing) -> Result<()> {
        let digest = Some(read_recorded(self.head.objects(), now.folder).files.digest());
        let (ledger, current) = self.head.history_to_sign(&now.name)?;
        let pending = ledger.pending(current).into_iter().find(|(_, change)| change.digest == digest);
        let is_current = now.digest == digest && now.trouble != Some(Trouble::Approval(Fault::Rejected));
        let change = pending.map(|(id, _)| id).or(current.filter(|_| is_current));
        let policy = chain.current();
        let signers = change.map(|id| ledger.signers(id, policy)).unwrap_or_default();
        let list = |people: &[Name]| people.iter().map(Name::as_str).collect::<Vec<_>>().join(", ");
        let signed =
            if signers.is_empty() { "nobody".into() } else { list(&Vec::from_iter(signers.clone())) };
        let others = list(&policy.others(&signers));
        let is_beta = change.and_then(|id| ledger.scope_of(ledger.change(id)?)).is_some();
        let (rest, hint) = match policy.threshold.saturating_sub(signers.len()) {
            0 if is_beta => {
                ("not promoted yet".into(), "its author runs `soul promote NAME`, and submits it again")
            }
            0 => ("not promoted as they are".into(), "run `soul promote` on the branch"),
            more => (format!("need {more} more of {others}"), REVIEW),
        };
        self.fail(
            "unsigned",
            Some(&now.name),
            format!("these bytes are signed by {signed}, and {rest}"),
            hint,
        );
        Ok(())
    }

    /// A skill that stands in the base leaves only by a signed removal.
    pub(super) fn skills_stay(&mut self, chain: &Chain) -> Result<()> {
        for (name, _) in self.base.standings.iter().filter(|(_, it)| it.stands()) {
            if self.head.standing(name)?.is_some() {
                continue;
            }
            if !self.head.ledger(chain, name)?.is_removed(self.head.current_change(name)?) {
                let hint = format!("put the folder back, then sign its removal with `soul remove {name}`");
                self.fail("offline", Some(name), "its folder is gone, with no signed removal", &hint);
            }
        }
        Ok(())
    }

    /// New signatures must not be for something that the base has moved past during the review.
    pub(super) fn signatures_are_current(
        &mut self,
        chain: &Chain,
        copies: &[(String, Vec<Attestation>)],
    ) -> Result<()> {
        let (edited, head) = (self.candidates_edited_in_base()?, self.head);
        let changes = copies.iter().flat_map(|(_, signatures)| signatures).map(|it| &it.change);
        let approvals: BTreeMap<_, _> =
            changes.filter(|it| it.verb == Verb::Approve).map(|it| (it.id(chain.registry()), it)).collect();
        for (id, change) in approvals {
            let name = change.subject.as_str();
            let (ledger, current) = head.history_to_sign(name)?;
            let is_unmoved = head.change_in(self.base.root, name)? == current;
            let is_open = ledger.pending(current).iter().any(|it| it.0 == id);
            let is_revision = ledger.revisions(current.as_slice()).iter().any(|it| it.0 == id);
            if is_unmoved && ledger.validity(id).is_ok() && !is_open && !is_revision {
                let message = "its new approval has no effect, since another landed first";
                self.fail("overtaken", Some(name), message, SIGN_AGAIN);
            } else if change.digest.is_some_and(|it| edited.contains(&it)) && (is_open || current == Some(id))
            {
                let message = "its candidate was edited in the base after this revision was signed";
                self.fail("superseded", Some(name), message, SIGN_AGAIN);
            }
        }
        Ok(())
    }

    /// What the candidates held where the branch left the base, if the base has edited them since.
    fn candidates_edited_in_base(&self) -> Result<BTreeSet<Digest>> {
        let (objects, own) = (self.head.objects(), self.own.iter().map(|it| it.id).collect::<BTreeSet<_>>());
        let parents: BTreeSet<_> = self.own.iter().flat_map(|it| it.parents.iter().copied()).collect();
        let mut edited = BTreeSet::new();
        for &fork in parents.difference(&own) {
            let then = self.head.registry.tree_at(Some(fork))?;
            for (_, old, new) in objects.differences(then, self.base.root, layout::CANDIDATES, 1)? {
                let [before, now] = [old, new].map(|node| read_recorded(objects, node).files.digest());
                edited.extend((old.and(new).is_some() && before != now).then_some(before));
            }
        }
        Ok(edited)
    }
}
