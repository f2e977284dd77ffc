//! The required check: whether `HEAD` may take the place of a base.
//!
//! It does what a machine that follows the base would do, with pins that last for one run. So nothing
//! that a pull request holds has a say in who is trusted.

mod gates;
mod record;
mod skills;

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    Problem, Registry, Verification,
    pins::Pins,
    signed::Signed,
    standing::Standing,
    steps::{Move, Step},
};
use crate::{
    Code, Error, Result,
    git::{Commit, Id},
    trust::{Chain, RegistryId},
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
    fn fail(&mut self, code: &'static str, skill: Option<&str>, message: impl Into<String>, hint: &str) {
        self.problems.push(Problem::new(code, skill, message, hint));
    }
}
