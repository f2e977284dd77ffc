//! Signing a pull request: choosing its parts, and pushing the signatures on top of it.

use std::collections::BTreeSet;

use super::PullRequest;
use crate::{
    Code, Error, Result, Signer,
    git::Id,
    registry::{
        Action, Candidate, Event, Left, PolicyPlan, Registry, Scope,
        approve::{SHORTEST_DIGEST, approver, changes_to_sign, ensure_signable, sign_block},
        promote::Promotion,
        survey::Survey,
        topic::Route,
    },
    skill::Digest,
};

/// The parts of a pull request that a person means to sign.
#[derive(Debug, Default)]
pub struct Endorsement<'p> {
    /// The skills.
    pub candidates: Vec<&'p Candidate>,
    /// The policy.
    pub policy: Option<&'p PolicyPlan>,
    /// What cannot be signed.
    pub left: Vec<Left>,
}

impl Endorsement<'_> {
    /// Each part as `ID@DIGEST`.
    pub fn targets(&self) -> Vec<String> {
        let skills = self.candidates.iter().map(|it| format!("{}@{}", it.id, it.digest));
        skills.chain(self.policy.map(|it| format!("{}@{}", it.id(), it.digest()))).collect()
    }
}

impl PullRequest {
    fn superseded(&self, id: &str) -> Error {
        Error::new(Code::Superseded, format!("`{id}` changed after you reviewed it"))
            .hint(format!("see the new revision with `{}`", self.command()))
    }

    fn shown_ref(&self) -> String {
        format!("refs/soul/shown/{}", Digest::of(&self.branch))
    }

    /// The id that `ID` or `ID@DIGEST` stands for, and whether it came with a digest.
    fn resolve<'t>(&self, target: &'t str) -> Result<(&'t str, bool)> {
        let (id, digits) = target.split_once('@').map_or((target, None), |(id, digits)| (id, Some(digits)));
        let (_, digest) = self.parts().find(|it| it.0 == id).ok_or_else(|| {
            Error::new(Code::NotFound, format!("{} does not change `{id}`", self.branch))
                .hint(format!("`{}` shows what it changes", self.command()))
        })?;
        match digits.map(str::to_ascii_lowercase) {
            Some(digits) if digits.len() < SHORTEST_DIGEST => {
                Err(Error::new(Code::Usage, format!("a digest needs {SHORTEST_DIGEST} digits or more")))
            }
            Some(digits) if !digest.to_string().starts_with(&digits) => Err(self.superseded(id)),
            digits => Ok((id, digits.is_some())),
        }
    }
}

impl Registry {
    /// Records that a person has been shown this pull request as it is now.
    pub fn mark_pull_request_shown(&self, request: &PullRequest) -> Result<()> {
        self.repo.set_ref(&request.shown_ref(), request.tip)
    }

    /// Chooses `targets`, each an `ID` or `ID@DIGEST`, or with none all that waits and is ready.
    ///
    /// With `as_shown`, what has changed or appeared since the pull request was last displayed is refused.
    pub fn plan_endorsement<'p>(
        &self,
        request: &'p PullRequest,
        targets: &[String],
        allow: &[String],
        as_shown: bool,
    ) -> Result<Endorsement<'p>> {
        let named = targets.iter().map(|it| request.resolve(it)).collect::<Result<Vec<_>>>()?;
        let shown =
            self.if_open(self.repo.tip(&request.shown_ref())?.filter(|_| as_shown), self.upstream()?.0)?;
        let shown = shown.map(|tip| self.read_pull_request(request.branch.clone(), tip)).transpose()?;
        let shown = shown.map(|it| it.parts().collect::<BTreeSet<_>>());

        let mut plan = Endorsement::default();
        for (at, part) in request.parts().enumerate() {
            let (id, candidate) = (&part.0, request.candidates.get(at));
            let pinned = named.iter().find(|it| it.0 == id.as_str()).map(|it| it.1);
            if request.complete.contains(id) || pinned.is_none() && !named.is_empty() {
                continue;
            }
            let verdict = match &shown {
                Some(shown) if pinned != Some(true) && !shown.contains(&part) => Err(request.superseded(id)),
                _ => candidate.map_or(Ok(()), |it| ensure_signable(it, allow)).map_err(|error| {
                    match error.code {
                        Code::Exists => error,
                        Code::Held => {
                            error.hint(format!("accept it with `{} --allow CODE`", request.command()))
                        }
                        _ => error.hint("its author can fix it and submit it again"),
                    }
                }),
            };
            match (verdict, candidate) {
                (Err(reason), _) if pinned.is_some() => return Err(reason),
                (Err(reason), _) => plan.left.push(Left { id: part.0, reason }),
                (Ok(()), Some(candidate)) => plan.candidates.push(candidate),
                (Ok(()), None) => plan.policy = request.policy.as_ref(),
            }
        }
        Ok(plan)
    }

    /// Signs on top of the fetched commit, promotes what then has enough signatures, and pushes without force.
    pub fn endorse(&self, request: &PullRequest, plan: &Endorsement, signer: &Signer) -> Result<Vec<Event>> {
        let (mut tip, mut events) = (request.tip, Vec::new());
        if !plan.candidates.is_empty() {
            (tip, events) = self.sign_proposed(tip, &plan.candidates, signer)?;
        }
        if let Some(policy) = plan.policy {
            let (moved, more) = self.sign_policy(policy, signer, &Route::Onto(tip))?;
            tip = moved.unwrap_or(tip);
            events.extend(more);
        }
        if tip == request.tip {
            return Err(Error::new(Code::Exists, format!("you have already signed {}", request.branch))
                .hint("it waits for another approver"));
        }
        let again = format!("if the branch has moved, run `{}` again", request.command());
        self.push_branch(&self.upstream()?.1, &request.branch, tip, false)
            .map_err(|error| error.hint(again))?;
        Ok(events)
    }

    fn sign_proposed(&self, tip: Id, candidates: &[&Candidate], signer: &Signer) -> Result<(Id, Vec<Event>)> {
        let mut signed = self.served()?;
        signed.count_topic(tip)?;
        let person = approver(signed.chain()?.current(), signer)?;
        let batch = changes_to_sign(&signed, candidates.iter().copied(), &person)?;
        if batch.is_empty() {
            return Ok((tip, Vec::new()));
        }
        let block =
            sign_block(&signed, &Vec::from_iter(batch.iter().map(|it| it.1.clone())), person, signer)?;

        self.transact_by(&Route::Onto(tip), |transaction| {
            let mut promotions = Vec::new();
            for (candidate, change) in &batch {
                transaction.note_allowed(candidate);
                match transaction.add_signature(change, block.person())? {
                    Some(_) if candidate.beta.is_some() => {
                        transaction.report(candidate.event(Action::Approve))
                    }
                    Some(revision) => {
                        let node = self.repo.objects.put_folder(&candidate.read()?.files)?;
                        let promotion = Promotion::of(candidate, change.clone(), revision, node);
                        promotions.push(Promotion { candidate: None, ..promotion });
                    }
                    None => transaction.report(candidate.event(Action::Sign)),
                }
            }
            // The reviewer's own drafts have no part in this, so nothing is surveyed.
            transaction.promote(&Survey::take(transaction.signed, &Scope::default())?, promotions)?;
            transaction.attach(&block);
            transaction.commit("").map(|()| transaction.topic_tip().unwrap_or(tip))
        })
    }
}
