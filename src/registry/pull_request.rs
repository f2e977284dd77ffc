//! Reviewing a pull request: fetching it, reading it from git alone, and pushing signatures on top.

use std::sync::Arc;

use serde::Serialize;

use super::{
    Action, Candidate, Event, Left, PolicyPlan, Registry, Scope,
    approve::{SHORTEST_DIGEST, approver, ensure_signable, sign_block},
    gate::Testing,
    govern, layout,
    promote::Promotion,
    reconcile::read_recorded,
    signed::Signed,
    standing::{read_current, unless_oversize},
    survey::Survey,
    topic::{Difference, Route},
};
use crate::{
    Code, Error, Result, Signer,
    git::{Id, Node, forge, remote::Remote},
    skill::{
        self, Digest, File, Files, Level, Name, Notes,
        diff::{self, FileDiff},
    },
    trust::{Change, Policy},
};

/// How many of a pull request's other files are shown line by line. The rest are only named.
const DIFFS: usize = 200;

/// How a pull request is named.
#[derive(Clone, Debug)]
pub enum Request {
    /// By its number on the forge.
    Number(u64),
    /// By its branch on the remote.
    Branch(String),
}

/// What a branch would change, as judged by the trusted branch.
#[derive(Clone, Debug, Serialize)]
pub struct PullRequest {
    /// Its branch on the remote.
    pub branch: String,
    /// The commit that was read.
    #[serde(rename = "commit")]
    tip: Id,
    /// The skills that it adds or changes. Each id is the skill's name.
    pub candidates: Vec<Candidate>,
    /// The next policy, if it brings one.
    pub policy: Option<PolicyPlan>,
    /// The ids of those that need no more signatures.
    pub complete: Vec<String>,
    /// All else that it changes, short of new signatures.
    pub others: Vec<OtherChange>,
}

/// A change that no signature in a review covers.
#[derive(Clone, Debug, Serialize)]
pub struct OtherChange {
    /// Its path in the repository.
    pub path: String,
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
    /// Its lines, if it is a small regular file.
    pub diff: Vec<FileDiff>,
}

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
    /// The id and digest of all that could be signed in it.
    pub(super) fn parts(&self) -> impl Iterator<Item = (String, Digest)> {
        let skills = self.candidates.iter().map(|it| (it.id.clone(), it.digest));
        skills.chain(self.policy.iter().map(|it| (it.id(), it.digest())))
    }

    fn superseded(&self, id: &str) -> Error {
        Error::new(Code::Superseded, format!("`{id}` changed after you reviewed it"))
            .hint(format!("see the new revision with `{}`", self.command()))
    }

    /// The command that reviews it.
    pub fn command(&self) -> String {
        format!("soul review --branch {}", shlex::try_quote(&self.branch).unwrap_or_default())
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
    /// The trusted branch's commit, and the remote that it follows.
    pub(super) fn upstream(&self) -> Result<(Id, Remote)> {
        let served = self.served()?;
        served.chain()?;
        let missing = || Error::new(Code::Git, "the trusted branch does not exist");
        let (trust, commit) = self.trust_record()?.zip(served.commit).ok_or_else(missing)?;
        Ok((commit, self.repo.remote(&trust.branch)?))
    }

    /// Fetches a pull request, and tests its scripts. No branch, file or pin moves.
    pub fn fetch_pull_request(&self, request: &Request) -> Result<PullRequest> {
        let (trusted, remote) = self.upstream()?;
        let branch = match request {
            Request::Branch(branch) => branch.clone(),
            Request::Number(number) => forge::branch_of(&self.repo, &remote, *number)?,
        };
        let reference = format!("refs/heads/{branch}");
        if reference == remote.reference || !crate::git::remote::is_ref_name(&reference) {
            return Err(Error::new(Code::Usage, format!("`{branch}` cannot be a pull request's branch")));
        }
        let fetched = self.repo.fetch(&remote.address, &[&reference, &remote.reference], &[trusted])?;
        let missing = || Error::new(Code::NotFound, format!("{} has no branch `{branch}`", remote.address));
        let tip = *fetched.get(&reference).ok_or_else(missing)?;
        let base = fetched.get(&remote.reference).and_then(|&theirs| self.repo.merge_base(tip, theirs));
        if base.is_some_and(|base| !self.repo.reaches(trusted, base)) {
            return Err(Error::new(
                Code::Superseded,
                format!("{branch} builds on commits that this clone lacks"),
            )
            .hint("run `soul pull` first"));
        }
        let mut request = self.read_pull_request(branch, tip)?;
        self.gate().apply(&mut request.candidates, Testing::Afresh)?;
        Ok(request)
    }

    pub(super) fn read_pull_request(&self, branch: String, tip: Id) -> Result<PullRequest> {
        let mut signed = self.served()?;
        signed.count_topic(tip)?;
        let (chain, objects, root) = (signed.chain()?, signed.objects(), self.tree_at(Some(tip))?);
        let base = signed.commit.and_then(|trusted| self.repo.merge_base(tip, trusted));
        let (mut candidates, mut policy, mut complete) = (Vec::new(), None, Vec::new());
        let (mut differences, mut covered) =
            (self.differences(base, tip)?, std::collections::BTreeSet::new());

        for Difference { path, new, .. } in &differences {
            let name = self.below(layout::SKILLS, path).and_then(|name| name.parse::<Name>().ok());
            let Some((name, node)) = name.zip(new.filter(|it| it.as_folder().is_some())) else { continue };
            let candidate = proposed_skill(&signed, (self.tree_at(base)?, root), &name, node)?;
            let (ledger, current) = signed.history_to_sign(&name)?;
            let next = candidate.approval(&ledger, current).id(chain.registry());
            if read_current(objects, root, &name)?.is_some_and(|it| it.change == next)
                && ledger.validity(next).is_ok()
            {
                complete.push(candidate.id.clone());
                covered.insert(layout::current(&name));
            }
            covered.extend([layout::skill(&name), layout::submitted(&name)]);
            candidates.push(candidate);
        }
        let path = layout::policy(chain.texts().len() + 1);
        if let Some(text) = objects.file(root, &path, Policy::MAX_BYTES)? {
            let plan = govern::plan(&signed, text.clone())?;
            if chain.clone().extend(text, &signed.signatures(Change::POLICY_LEDGER)?)? {
                complete.push(plan.id());
            }
            covered.insert(path);
            policy = Some(plan);
        }

        differences.retain(|it| !it.path.strip_prefix(&self.prefix).is_some_and(|it| covered.contains(it)));
        let mut others = Vec::new();
        for difference in differences {
            if self.added_block(&difference)?.is_none() {
                others.push(self.other_change(difference, others.len() < DIFFS)?);
            }
        }
        Ok(PullRequest { branch, tip, candidates, policy, complete, others })
    }

    fn other_change(&self, Difference { path, old, new }: Difference, in_full: bool) -> Result<OtherChange> {
        let read = |node: Option<Node>| match node {
            None => Ok(Some(Files::default())),
            Some(node) if !in_full || !node.is_file() => Ok(None),
            Some(node) => unless_oversize(self.repo.objects.blob(node.id, layout::SMALL_FILE).map(|bytes| {
                Some(Files::from_iter([File { path: path.clone(), executable: node.is_executable(), bytes }]))
            })),
        };
        let diff = read(old)?.zip(read(new)?).map(|(old, new)| diff::between(&old, &new)).unwrap_or_default();
        let change = match (old, new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        Ok(OtherChange { path, change, diff })
    }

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
        let shown = shown.map(|it| it.parts().collect::<std::collections::BTreeSet<_>>());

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
        let (person, mut batch) = (approver(signed.chain()?.current(), signer)?, Vec::new());
        for &candidate in
            candidates.iter().filter(|it| it.may_sign.is_empty() || !it.signed_by.contains(&person))
        {
            let (ledger, current) = signed.history_to_sign(&candidate.name)?;
            batch.push((candidate, candidate.approval(&ledger, current)));
        }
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

    /// Pushes, and notes where the remote's branch now is, as git would.
    pub(super) fn push_branch(&self, remote: &Remote, branch: &str, tip: Id, force: bool) -> Result<()> {
        self.repo.push(&remote.address, tip, &format!("refs/heads/{branch}"), force)?;
        self.repo.set_ref(&format!("refs/remotes/{}/{branch}", remote.name), tip)
    }
}

/// The folder `node` as a candidate for `name`. The roots are the registry's, at the branch's start and tip.
fn proposed_skill(
    signed: &Signed,
    (base, root): (Option<Id>, Option<Id>),
    name: &Name,
    node: Node,
) -> Result<Candidate> {
    let (objects, standing) = (signed.objects(), signed.standing(name)?);
    let claimed = unless_oversize(objects.file(root, &layout::submitted(name), layout::SMALL_FILE))?;
    let (provenance, origin) = match claimed.and_then(|bytes| Notes::parse(&bytes).ok()) {
        Some(notes) => (notes.provenance, notes.origin),
        None if objects.find(root, &layout::current(name))?
            == objects.find(base, &layout::current(name))? =>
        {
            (None, None)
        }
        None => {
            read_current(objects, root, name)?.map(|it| (Some(it.provenance), it.origin)).unwrap_or_default()
        }
    };
    // What it builds on is a fact of history, so the pull request is not asked.
    let replaced = objects.find(base, &layout::skill(name))?;
    let built_on = match objects.find(base, &layout::current(name))? == signed.node(&layout::current(name))? {
        true => standing.as_ref().and_then(|it| it.digest),
        false => Some(read_recorded(objects, replaced).files.digest()),
    };
    let refines = replaced.map(|_| name.clone());
    let notes = Notes { provenance, origin, refines, base: built_on, ..Notes::default() };

    let is_kept = |file: &File| !file.path.split('/').any(|it| skill::is_junk(it.as_ref()));
    let files: Files = read_recorded(objects, Some(node)).files.into_iter().filter(is_kept).collect();
    let snapshot = skill::Snapshot { notes: Some(notes.to_bytes()), ..files.into() };
    let mut candidate =
        Candidate::new(name.to_string(), layout::skill(name).into(), skill::inspect(&snapshot, name));
    if candidate.name != *name {
        candidate.add(
            Level::Error,
            "bad-path",
            format!("the skill `{}` is in the folder `{name}`", candidate.name),
        );
    }
    if Node::of_folder(&snapshot.files) != node {
        let message = "its folder holds what cannot be signed: a link, a tool's leftover, or too much";
        candidate.add(Level::Error, "bad-path", message.into());
    }
    candidate.place.fetched = Some(Arc::new(snapshot.files));
    candidate.assess(signed, standing.as_ref()).map(|()| candidate)
}
