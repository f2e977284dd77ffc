//! Approving candidates: choosing them, signing them all at once, and committing the result.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::Serialize;

use super::{
    Action, Area, Candidate, Event, Registry, Scope, gate::Testing, promote::Promotion, queue,
    signed::Signed, topic::Route,
};
use crate::{
    Code, Error, Result, Signer,
    skill::{Digest, Kind, Level, Name},
    trust::{Block, Change, Policy},
};

/// The fewest digits of a digest that may stand for it.
pub const SHORTEST_DIGEST: usize = 8;

/// Exact revisions that a person means to sign together.
#[derive(Clone, Debug, Default)]
pub struct Approval {
    candidates: BTreeMap<Name, Candidate>,
    left: Vec<Left>,
    /// The scripts whose tests were run while planning this.
    tested: BTreeSet<Digest>,
}

/// A candidate that `--all` did not take.
#[derive(Clone, Debug, Serialize)]
pub struct Left {
    /// The candidate's id.
    pub id: String,
    /// Why not.
    pub reason: Error,
}

impl Approval {
    /// Adds a candidate, unless it is blocked, has a hold outside `allow`, or shares its name with another.
    pub fn add(&mut self, candidate: Candidate, allow: &[String]) -> Result<()> {
        ensure_signable(&candidate, allow)?;
        if let Some(other) = self.candidates.get(&candidate.name).filter(|other| other.id != candidate.id) {
            return Err(contested(&candidate, other));
        }
        self.candidates.insert(candidate.name.clone(), candidate);
        Ok(())
    }

    /// What would be signed, by name.
    pub fn candidates(&self) -> impl ExactSizeIterator<Item = &Candidate> {
        self.candidates.values()
    }

    /// What was passed over.
    pub fn left(&self) -> &[Left] {
        &self.left
    }
}

impl Registry {
    /// Chooses candidates, each given as `ID` or `ID@DIGEST`.
    ///
    /// With `as_shown`, for when nobody will see a preview, one that has changed since it was last
    /// displayed is refused.
    pub fn plan_approval(&self, targets: &[String], allow: &[String], as_shown: bool) -> Result<Approval> {
        let (ids, digests): (Vec<_>, Vec<_>) = targets.iter().map(|it| split_target(it)).unzip();
        let (shown, mut approval) = (self.shown()?, Approval::default());
        let mut chosen = queue::resolve(&self.checked_out_with_trailers()?, &ids)?;
        approval.tested.extend(self.gate().apply(&mut chosen, Testing::Afresh)?.into_keys());
        for ((candidate, digest), id) in chosen.into_iter().zip(digests).zip(ids) {
            match digest {
                Some(digest) if !candidate.digest.to_string().starts_with(&digest) => {
                    return Err(candidate.superseded());
                }
                Some(_) if as_shown => shown.check_name(&candidate, id)?,
                None if as_shown => shown.check(self, &candidate)?,
                _ => {}
            }
            approval.add(candidate, allow)?;
        }
        Ok(approval)
    }

    /// Chooses every candidate that can be approved, and lists the others. See [`Registry::plan_approval`].
    pub fn plan_approval_of_all(&self, allow: &[String], as_shown: bool) -> Result<Approval> {
        let (shown, mut approval) = (self.shown()?, Approval::default());
        let mut by_name = BTreeMap::<Name, Vec<Candidate>>::new();
        let mut queue = self.untested_candidates()?;
        approval.tested.extend(self.gate().apply(&mut queue, Testing::Afresh)?.into_keys());
        let _reading = shown.reading()?;
        for candidate in queue {
            let unchanged = if as_shown { shown.check(self, &candidate) } else { Ok(()) };
            match unchanged.and_then(|()| ensure_signable(&candidate, allow)) {
                Ok(()) => by_name.entry(candidate.name.clone()).or_default().push(candidate),
                Err(reason) => approval.left.push(Left { id: candidate.id, reason }),
            }
        }
        for (name, mut rivals) in by_name {
            if rivals.len() == 1 {
                approval.candidates.insert(name, rivals.remove(0));
                continue;
            }
            let left = |(at, it): (usize, &Candidate)| Left {
                id: it.id.clone(),
                reason: contested(it, &rivals[usize::from(at == 0)]),
            };
            approval.left.extend(rivals.iter().enumerate().map(left));
        }
        Ok(approval)
    }

    /// Signs, and returns the trailers to end a commit message with. Nothing is committed.
    pub fn sign(&self, approval: &Approval, signer: &Signer) -> Result<Block> {
        Ok(self.sign_candidates(approval, signer)?.0)
    }

    /// Signs once for the whole batch, and in the same commit promotes what then has enough signatures.
    ///
    /// A Beta is only approved: [`Registry::promote_beta`] takes it live.
    pub fn approve(&self, approval: &Approval, signer: &Signer) -> Result<Vec<Event>> {
        self.found_policy_if_none(&super::Founder { key: signer.key().clone(), name: None })?;
        // Signing may wait for a passphrase or a touch, so it comes before any lock, and all is checked again after.
        let (block, batch) = self.sign_candidates(approval, signer)?;
        let mut scope = Scope::of(batch.iter().flat_map(|(candidate, _)| candidate.spots()));
        if batch.iter().any(|(candidate, _)| candidate.refines.is_some()) {
            // Other refinements of the same skill, under whatever id, are about to go stale.
            scope = scope.with(Area::Candidates);
        }
        let names: BTreeSet<_> = batch.iter().map(|(candidate, _)| &candidate.name).collect();

        let route = Route::about(names.iter().map(|name| name.as_str()));
        let ((), events) = self.transact_by(&route, |transaction| {
            let survey = transaction.reconcile(&scope, &names)?;
            let objects = transaction.signed.objects();
            let mut candidates = Vec::new();
            for (seen, _) in &batch {
                let now = survey.unchanged(seen)?;
                candidates.push(now);
                ensure_approvable(now, &seen.holds())?;
                if now.scope() != seen.scope() {
                    return Err(seen.superseded());
                }
            }
            let nodes = candidates
                .par_iter()
                .map(|it| objects.put_folder(&it.read()?.files))
                .collect::<Result<Vec<_>>>()?;

            let (mut promotions, _reading) = (Vec::new(), transaction.signed.reading()?);
            for ((candidate, node), (_, change)) in candidates.into_iter().zip(nodes).zip(&batch) {
                transaction.note_allowed(candidate);
                match transaction.add_signature(change, block.person()).map_err(|error| match error.code {
                    Code::Superseded => candidate.superseded(),
                    _ => error,
                })? {
                    Some(revision) if candidate.beta.is_none() => {
                        promotions.push(Promotion::of(candidate, change.clone(), revision, node))
                    }
                    revision => {
                        // Co-signers need the bytes, so they go on the branch even where drafts do not.
                        transaction.include(candidate)?;
                        transaction
                            .report(candidate.event(revision.map_or(Action::Sign, |_| Action::Approve)));
                    }
                }
            }
            transaction.promote(&survey, promotions)?;
            transaction.attach_with_context(&block)?;
            transaction.commit("")
        })?;
        self.unshow(|shown| shown.clear(batch.iter().map(|(candidate, _)| *candidate)));
        Ok(events)
    }

    fn sign_candidates<'a>(
        &self,
        approval: &'a Approval,
        signer: &Signer,
    ) -> Result<(Block, Vec<(&'a Candidate, Change)>)> {
        // A candidate that was added by hand, as in a review, may have only a remembered result.
        let is_due = |it: &&Candidate| it.kind == Kind::Script && !approval.tested.contains(&it.digest);
        let mut due: Vec<_> = approval.candidates().filter(is_due).cloned().collect();
        self.gate().apply(&mut due, Testing::Afresh)?;
        due.iter().try_for_each(|script| ensure_approvable(script, &script.holds()))?;

        let signed = self.checked_out_with_trailers()?;
        let person = approver(signed.chain()?.current(), signer)?;
        let batch = changes_to_sign(&signed, approval.candidates(), &person)?;
        if batch.is_empty() {
            return Err(match approval.candidates().next() {
                Some(it) => Error::new(Code::Exists, format!("{person} has already signed `{}`", it.id))
                    .hint(format!(
                        "it waits for: {}",
                        it.may_sign.iter().map(Name::as_str).collect::<Vec<_>>().join(", ")
                    )),
                None => Error::new(Code::NotFound, "there is nothing to approve")
                    .hint("`soul list` shows the queue"),
            });
        }
        let changes: Vec<_> = batch.iter().map(|(_, change)| change.clone()).collect();
        Ok((sign_block(&signed, &changes, person, signer)?, batch))
    }
}

/// Those of `candidates` that `person` has yet to sign, each with its change.
pub fn changes_to_sign<'c>(
    signed: &Signed,
    candidates: impl Iterator<Item = &'c Candidate>,
    person: &Name,
) -> Result<Vec<(&'c Candidate, Change)>> {
    let _reading = signed.reading()?;
    let with_change = |candidate: &'c Candidate| {
        let (ledger, current) = signed.history_to_sign(&candidate.name)?;
        Ok((candidate, candidate.approval(&ledger, current)))
    };
    candidates
        .filter(|it| it.may_sign.is_empty() || !it.signed_by.contains(person))
        .map(with_change)
        .collect()
}

/// The id in `ID` or `ID@DIGEST`, and the digits that the digest must start with.
pub fn split_target(target: &str) -> (&str, Option<String>) {
    let is_digest =
        |text: &str| text.len() >= SHORTEST_DIGEST && text.bytes().all(|it| it.is_ascii_hexdigit());
    match target.rsplit_once('@').filter(|(_, digest)| is_digest(digest)) {
        Some((id, digest)) => (id, Some(digest.to_ascii_lowercase())),
        None => (target, None),
    }
}

/// Who `signer` is under `policy`.
pub fn approver(policy: &Policy, signer: &Signer) -> Result<Name> {
    policy.owner_of(signer.key()).cloned().ok_or_else(|| {
        Error::new(Code::NotApprover, format!("the key {} belongs to no approver", signer.path().display()))
            .hint("an admin can add it with `soul approvers add NAME PUBKEY_FILE`")
    })
}

/// Signs `changes`, and checks the signature as every reader will.
pub fn sign_block(signed: &Signed, changes: &[Change], person: Name, signer: &Signer) -> Result<Block> {
    let registry = signed.chain()?.registry();
    let block = Block::sign(registry, changes, person, |text| signer.sign(text))?;
    if block.attestations(registry).first().is_some_and(|it| it.key == *signer.key()) {
        return Ok(block);
    }
    Err(Error::new(Code::Signing, "ssh-keygen made a signature that Soul cannot accept")
        .hint("a hardware key must require a touch, and an RSA key needs 2048 bits or more"))
}

/// [`ensure_approvable`], and that it still needs a signature.
pub fn ensure_signable(candidate: &Candidate, allow: &[String]) -> Result<()> {
    candidate.ensure_unapproved().and_then(|()| ensure_approvable(candidate, allow))
}

pub fn ensure_approvable(candidate: &Candidate, allow: &[String]) -> Result<()> {
    let (id, word) = (&candidate.id, candidate.word());
    let stops = |level| {
        candidate
            .findings
            .iter()
            .find(move |it| it.level == level && (level == Level::Error || !allow.contains(&it.code)))
    };
    if let Some(finding) = stops(Level::Error) {
        return Err(Error::new(
            Code::Blocked,
            format!("`{id}` is blocked ({}): {}", finding.code, finding.message),
        )
        .hint(format!("`soul show {word}` lists what to fix")));
    }
    if let Some(finding) = stops(Level::Hold) {
        let flags: String = candidate.holds().iter().map(|code| format!(" --allow {code}")).collect();
        return Err(Error::new(
            Code::Held,
            format!("`{id}` is held ({}): {}", finding.code, finding.message),
        )
        .hint(format!("fix it, or accept it with `soul approve {word}{flags}`")));
    }
    Ok(())
}

fn contested(candidate: &Candidate, other: &Candidate) -> Error {
    Error::new(
        Code::Ambiguous,
        format!("`{}` and `{}` would both be `{}`", candidate.id, other.id, candidate.name),
    )
    .hint(format!("choose one, as in `soul approve {}`", candidate.word()))
}
