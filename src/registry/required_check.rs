//! The required check: whether `HEAD` may take the place of a base.
//!
//! It does what a machine that follows the base would do, with pins that last for one run. So nothing
//! that a pull request holds has a say in who is trusted.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::Serialize;

use super::{
    Problem, Registry, Verification, layout,
    pins::Pins,
    reconcile::read_recorded,
    signed::Signed,
    standing::{Standing, Trouble, read_current, read_signed},
    steps::{Move, Step, read_copy},
};
use crate::{
    Code, Error, Result,
    git::{Commit, Id},
    skill::{Digest, Kind, Name},
    trust::{Attestation, Block, Chain, Fault, RegistryId, Verb},
};

/// What a [`Verification`] against a base adds.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The base's commit.
    pub base: String,
    /// Whether `HEAD` was taken for a squash, so that no trailers were asked for.
    pub squash: bool,
    /// What `HEAD` does to the base's skills and policy.
    pub changes: Vec<Step>,
    /// Problems that the base has too. They do not fail the check.
    pub inherited: Vec<Problem>,
}

/// What the base holds.
struct Base {
    commit: Id,
    root: Option<Id>,
    chain: Option<Chain>,
    standings: BTreeMap<String, Standing>,
}

struct Check<'a> {
    base: &'a Base,
    /// The state of `HEAD`, with the base pinned.
    head: &'a Signed<'a>,
    /// The commits that `HEAD` has and the base has not.
    own: &'a [Commit],
    problems: Vec<Problem>,
}

const KEEP: &str = "bring the branch up to date with its base, and keep the base's file as it is";
const REVIEW: &str = "an approver signs it with `soul review --pr N` or `soul review --branch NAME`";
const SIGN_AGAIN: &str = "bring the branch up to date with its base, and approve the skill again from there";

impl Registry {
    /// Checks `HEAD`, which should be the result of a merge, against the revision `base`.
    ///
    /// The registry must be `id`, or else the one that the base holds.
    pub fn verify_against(&self, base: &str, id: Option<RegistryId>) -> Result<Verification> {
        let commit = self.repo.commit_named(base)?.ok_or_else(|| absent(base))?;
        let id = id.map_or_else(|| self.claimed_id(Some(commit)), |id| Ok(Some(id)))?.ok_or_else(|| {
            Error::new(Code::Untrusted, format!("`{base}` has no policy to take trust from"))
                .hint("get the id from the registry's owner, and add `--trust ID`")
        })?;
        let mut signed = Signed::uncached(self, id, Pins::open(None)?)?;
        signed.refresh(|| Ok(Some(commit)))?;
        let standings = signed.standings()?.into_iter().map(|it| (it.name.to_string(), it)).collect();
        let base = Base { commit, root: signed.root, chain: signed.government()?.chain.clone(), standings };

        let tip = self.repo.head()?.commit;
        signed.refresh(|| Ok(tip))?;
        let own = self.repo.walk(tip.as_slice(), Some(commit))?.collect::<Result<Vec<_>>>()?;
        let squash = matches!(own.as_slice(), [only] if only.parents.len() < 2);
        let mut check = Check { base: &base, head: &signed, own: &own, problems: Vec::new() };
        let mut comparison =
            Comparison { base: commit.to_string(), squash, changes: Vec::new(), inherited: Vec::new() };

        check.record_is_kept()?;
        let (verified, found) = self.problems_in(&signed)?;
        let government = signed.government()?;
        match government.chain.as_ref().filter(|_| government.fault.is_none()) {
            Some(chain) => {
                let moved = Move { signed: &signed, chain, from: &[base.root], to: signed.root };
                let copies = moved.copies()?;
                comparison.changes = moved.steps()?;
                comparison.inherited = check.explain(chain, found)?;
                check.skills_stay(chain)?;
                check.policies_are_adopted(chain)?;
                check.signatures_are_current(chain, &copies)?;
                check.copies_are_sound(&copies, squash)?;
                check.scripts_pass()?;
                check.gates_are_passed()?;
            }
            None => check.problems.extend(found),
        }
        Ok(Verification {
            comparison: Some(comparison),
            ..Verification::of(&signed, id, verified, check.problems)
        })
    }
}

fn absent(base: &str) -> Error {
    let branch = base.trim_start_matches("refs/remotes/").trim_start_matches("origin/");
    let wanted = match base {
        _ if base.contains(['^', '~']) => "--unshallow".into(),
        _ if base.len() == 40 && base.bytes().all(|byte| byte.is_ascii_hexdigit()) => base.into(),
        _ if branch == base => format!("{branch}:{branch}"),
        _ => format!("{branch}:refs/remotes/origin/{branch}"),
    };
    Error::new(Code::Git, format!("the base `{base}` is not in this clone"))
        .hint(format!("fetch it with `git fetch origin {}`", shlex::try_quote(&wanted).unwrap_or_default()))
}

impl Check<'_> {
    fn fail(&mut self, code: &'static str, skill: Option<&str>, message: String, hint: &str) {
        self.problems.push(Problem { code, skill: skill.map(String::from), message, hint: hint.into() });
    }

    /// Policies, approvals and rejections are only ever added. A file that proved nothing may go.
    fn record_is_kept(&mut self) -> Result<()> {
        let Some(chain) = &self.base.chain else { return Ok(()) };
        let (objects, old, new) = (self.head.objects(), self.base.root, self.head.root);
        let adopted: BTreeSet<_> = (1..=chain.texts().len()).map(layout::policy).collect();
        for (folder, depth, removed, altered) in [
            (layout::POLICIES, 1, "policy-removed", Some("policy-altered")),
            (layout::APPROVALS, 2, "approval-removed", Some("approval-altered")),
            (layout::REJECTED, 1, "rejection-removed", None),
        ] {
            for (path, before, now) in objects.differences(old, new, folder, depth)? {
                let counted = match folder {
                    layout::POLICIES => adopted.contains(&path),
                    layout::APPROVALS => !read_copy(objects, chain, old, &path)?.is_empty(),
                    _ => before.is_some(),
                };
                match (now, altered) {
                    (None, _) if counted => self.fail(removed, None, format!("{path} is gone"), KEEP),
                    (_, Some(code)) if counted => self.fail(code, None, format!("{path} was changed"), KEEP),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Restates what plain verification `found` in terms of the base. Returns what the base is to blame for.
    fn explain(&mut self, chain: &Chain, found: Vec<Problem>) -> Result<Vec<Problem>> {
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
                    let message = "it does not follow the revision that the base has".into();
                    self.fail("backwards", Some(name), message, SIGN_AGAIN);
                }
                (Some(Trouble::Ungated), _) => self.problems.push(problem),
                (Some(trouble), Some(before)) if before.trouble.is_none() => {
                    self.fail("offline", Some(name), format!("it would go offline: {trouble}"), SIGN_AGAIN);
                }
                (_, Some(before))
                    if before.trouble == revoked && now.trouble == revoked && now.folder == now.bytes =>
                {
                    inherited.push(problem);
                }
                (trouble, _) if *trouble == revoked => {
                    self.fail("revoked", Some(name), "it does not follow its removal".into(), SIGN_AGAIN);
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
        let list = |people: Vec<&Name>| people.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(", ");
        let signed = if signers.is_empty() { "nobody".into() } else { list(signers.iter().collect()) };
        let others = list(policy.people.keys().filter(|it| !signers.contains(*it)).collect());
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
    fn skills_stay(&mut self, chain: &Chain) -> Result<()> {
        for (name, _) in self.base.standings.iter().filter(|(_, it)| it.trouble.is_none()) {
            if self.head.standing(name)?.is_some() {
                continue;
            }
            let current = self.head.current(name)?.map(|it| it.change);
            if !self.head.ledger(chain, name)?.judge(current).is_ok_and(|it| it.verb == Verb::Revoke) {
                let hint = format!("put the folder back, then sign its removal with `soul remove {name}`");
                self.fail("offline", Some(name), "its folder is gone, with no signed removal".into(), &hint);
            }
        }
        Ok(())
    }

    /// A policy that lacks signatures has no effect, though the diff would read as if it had.
    fn policies_are_adopted(&mut self, chain: &Chain) -> Result<()> {
        let adopted: BTreeSet<_> = (1..=chain.texts().len()).map(layout::policy).collect();
        for (path, _, now) in
            self.head.objects().differences(self.base.root, self.head.root, layout::POLICIES, 1)?
        {
            if now.is_some() && !adopted.contains(&path) {
                let hint = "`soul policy` shows what waits, and who must sign it";
                self.fail("policy-unsigned", None, format!("{path} lacks its admins' signatures"), hint);
            }
        }
        Ok(())
    }

    /// New signatures must not be for something that the base has moved past during the review.
    fn signatures_are_current(&mut self, chain: &Chain, copies: &[(String, Vec<Attestation>)]) -> Result<()> {
        let (edited, head) = (self.candidates_edited_in_base()?, self.head);
        let changes = copies.iter().flat_map(|(_, signatures)| signatures).map(|it| &it.change);
        let approvals: BTreeMap<_, _> =
            changes.filter(|it| it.verb == Verb::Approve).map(|it| (it.id(chain.registry()), it)).collect();
        for (id, change) in approvals {
            let name = change.subject.as_str();
            let (ledger, current) = head.history_to_sign(name)?;
            let is_unmoved =
                read_current(head.objects(), self.base.root, name)?.map(|it| it.change) == current;
            let is_open = ledger.pending(current).iter().any(|it| it.0 == id);
            let is_revision = ledger.revisions(current.as_slice()).iter().any(|it| it.0 == id);
            if is_unmoved && ledger.validity(id).is_ok() && !is_open && !is_revision {
                let message = "its new approval has no effect, since another landed first".into();
                self.fail("overtaken", Some(name), message, SIGN_AGAIN);
            } else if change.digest.is_some_and(|it| edited.contains(&it)) && (is_open || current == Some(id))
            {
                let message = "its candidate was edited in the base after this revision was signed".into();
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

    /// Each new copy is an approver's block, and stands as trailers too unless `HEAD` is a squash.
    fn copies_are_sound(&mut self, copies: &[(String, Vec<Attestation>)], squash: bool) -> Result<()> {
        let blocks = self.own.iter().flat_map(|commit| Block::find_all(&commit.message));
        let in_messages: BTreeSet<_> = blocks.map(|block| layout::approval(block.hash())).collect();
        let (registry, mut bare) = (self.head.registry, Vec::new());
        for (path, signatures) in copies {
            if signatures.is_empty() {
                let hint = "only approvers sign: delete the file, or undo the change to it";
                self.fail(
                    "approval-invalid",
                    None,
                    format!("{path} is not a block that an approver signed"),
                    hint,
                );
            } else if !squash && !in_messages.contains(path) {
                bare.push(path);
            }
        }
        // A copy that the base once had is being put back, and is not new.
        let mut history = registry.repo.walk(&[self.base.commit], None)?;
        while !bare.is_empty()
            && let Some(commit) = history.next()
        {
            let root = registry.tree_at(Some(commit?.id))?;
            bare.retain(|path| !matches!(self.head.objects().find(root, path), Ok(Some(_))));
        }
        let hint = if self.own.iter().any(|commit| commit.parents.is_empty()) {
            "`git fetch --unshallow` brings the commits that a shallow clone lacks"
        } else {
            "end a commit message on the branch with that file's text"
        };
        for path in bare {
            self.fail("no-trailers", None, format!("no commit of the branch has {path} as trailers"), hint);
        }
        Ok(())
    }

    /// A new skill with a proposal was approved under its scope, and passes the tests that were signed.
    fn gates_are_passed(&mut self) -> Result<()> {
        let (head, objects) = (self.head, self.head.objects());
        let scoped = objects.tree(objects.folder(head.root, layout::SCOPES)?)?;
        for (name, _) in scoped.entries() {
            let was_live = self.base.standings.get(&name).is_some_and(|it| it.trouble.is_none());
            let Some(now) = head.standing(&name)?.filter(|it| it.trouble.is_none() && !was_live) else {
                continue;
            };
            let hint = format!("approve it as a Beta, then run `soul promote {name}`");
            if head.skips_scope(&name, read_current(objects, self.base.root, &name)?.map(|it| it.change))? {
                self.fail(
                    "ungated",
                    Some(&name),
                    "it has a signed proposal, and skips its gates".into(),
                    &hint,
                );
            } else if let (Kind::Script, Some(current), Some((node, digest))) =
                (now.meta.kind, head.current(&name)?, now.bytes.zip(now.digest))
            {
                let files = || read_signed(objects, node, digest);
                if let Some(why) =
                    head.registry.gate().unmet_requirement(head, (&now.name, current.change), files)?
                {
                    self.fail("required-test", Some(&name), why, &hint);
                }
            }
        }
        Ok(())
    }

    /// Tests each script that changed. No result from before is believed.
    fn scripts_pass(&mut self) -> Result<()> {
        let mut scripts = self.head.standings()?;
        scripts.retain(|now| {
            let before = self.base.standings.get(now.name.as_str()).filter(|it| it.trouble.is_none());
            now.trouble.is_none()
                && now.meta.kind == Kind::Script
                && before.is_none_or(|it| it.digest != now.digest)
        });
        let (gate, objects) = (self.head.registry.gate(), self.head.objects());
        let test = |script: &Standing| {
            let Some((node, digest)) = script.bytes.zip(script.digest) else { return Ok(None) };
            Ok(gate.test(&read_signed(objects, node, digest)?)?.failure)
        };
        let failures = scripts.par_iter().map(test).collect::<Result<Vec<_>>>()?;
        for (script, failure) in scripts.iter().zip(failures) {
            if let Some(failure) = failure {
                let hint = format!("mend it until `soul test {}` passes, and approve that", script.name);
                self.fail("test", Some(&script.name), format!("its test fails: {failure}"), &hint);
            }
        }
        Ok(())
    }
}
