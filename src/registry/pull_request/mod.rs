//! Pull requests: fetching one, and reading it from git alone. `submit` opens one, and `endorse` signs one.

mod description;
mod endorse;
mod submit;

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;

pub use self::{endorse::Endorsement, submit::Submitted};
use super::{
    Candidate, PolicyPlan, Registry,
    gate::Testing,
    govern, layout,
    reconcile::read_recorded,
    signed::Signed,
    standing::{read_current, unless_oversize},
    topic::ChangedPath,
};
use crate::{
    Code, Error, Result,
    git::{
        Id, Node, forge,
        remote::{Remote, is_ref_name},
    },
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

impl PullRequest {
    /// The id and digest of all that could be signed in it.
    fn parts(&self) -> impl Iterator<Item = (String, Digest)> {
        let skills = self.candidates.iter().map(|it| (it.id.clone(), it.digest));
        skills.chain(self.policy.iter().map(|it| (it.id(), it.digest())))
    }

    /// The command that reviews it.
    pub fn command(&self) -> String {
        format!("soul review --branch {}", shlex::try_quote(&self.branch).unwrap_or_default())
    }
}

impl Registry {
    /// The trusted branch's commit, and the remote that it follows.
    fn upstream(&self) -> Result<(Id, Remote)> {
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
        if reference == remote.reference || !is_ref_name(&reference) {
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

    fn read_pull_request(&self, branch: String, tip: Id) -> Result<PullRequest> {
        let mut signed = self.served()?;
        signed.count_topic(tip)?;
        let (chain, objects, root) = (signed.chain()?, signed.objects(), self.tree_at(Some(tip))?);
        let base = signed.commit.and_then(|trusted| self.repo.merge_base(tip, trusted));
        let (mut candidates, mut policy, mut complete) = (Vec::new(), None, Vec::new());
        let (mut differences, mut covered) = (self.differences(base, tip)?, BTreeSet::new());

        for ChangedPath { path, new, .. } in &differences {
            let name = self.below(layout::SKILLS, path).and_then(|name| name.parse::<Name>().ok());
            let Some((name, node)) = name.zip(new.filter(|it| it.as_folder().is_some())) else { continue };
            let candidate = proposed_skill(&signed, (self.tree_at(base)?, root), &name, node)?;
            let (ledger, current) = signed.history_to_sign(&name)?;
            let next = candidate.approval(&ledger, current).id(chain.registry());
            if signed.change_in(root, &name)? == Some(next) && ledger.validity(next).is_ok() {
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

    fn other_change(
        &self,
        ChangedPath { path, old, new }: ChangedPath,
        in_full: bool,
    ) -> Result<OtherChange> {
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

    /// Pushes, and notes where the remote's branch now is, as git would.
    fn push_branch(&self, remote: &Remote, branch: &str, tip: Id, force: bool) -> Result<()> {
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
