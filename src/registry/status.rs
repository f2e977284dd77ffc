//! What needs a person's attention, each thing with the command for it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    Area, Drafts, Proposed, Registry, Scope, Stage, gate::Testing, govern, layout, signed::Signed,
    standing::Trouble, survey::Survey,
};
use crate::{Code, Result, skill::State, trust::RegistryId};

/// A registry at a glance.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// The id, once there is a policy. Unless `trusted`, it is only what the checkout claims.
    pub registry: Option<RegistryId>,
    /// The registry's folder.
    pub path: String,
    /// Whether this machine trusts it.
    pub trusted: bool,
    /// The branch that agents are served from.
    pub trusted_branch: Option<String>,
    /// The branch that is checked out.
    pub branch: Option<String>,
    /// Where drafts are committed now.
    pub drafts: Drafts,
    /// How many skills are in each state.
    pub skills: BTreeMap<String, usize>,
    /// How many candidates are in each state.
    pub candidates: BTreeMap<String, usize>,
    /// How many proposals are at each stage.
    pub proposals: BTreeMap<String, usize>,
    /// What to see to, most pressing first.
    pub attention: Vec<Attention>,
}

/// One thing to see to.
#[derive(Clone, Debug, Serialize)]
pub struct Attention {
    /// Its kind.
    pub code: &'static str,
    /// What is the matter.
    pub message: String,
    /// What to do. Commands are in backticks.
    pub hint: String,
}

impl Attention {
    /// A matter and its remedy.
    pub fn new(code: &'static str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
    }
}

impl Registry {
    /// Looks at everything, and changes nothing.
    pub fn status(&self) -> Result<Status> {
        let (served, signed) = (self.served()?, self.checked_out_with_trailers()?);
        // A topic's signatures count for the queue, as in `list`. Only a merge makes them take effect.
        let is_promotable =
            signed.trusted && (!signed.promotable()?.is_empty() || !signed.arrivals.is_empty());
        let (proposals, signed) = (signed.proposals()?, self.with_topics(signed)?);
        let mut survey = Survey::take(&signed, &Scope::all())?;
        self.gate().apply(survey.found.values_mut(), Testing::IfUntested)?;
        let (trusted_branch, branch) =
            (self.trust_record()?.map(|it| it.branch), self.repo.head()?.branch().map(String::from));

        let mut attention = self.trust_matters(&served)?;
        if let Some(trusted) =
            trusted_branch.as_ref().filter(|it| branch.as_ref() != Some(it) && served.commit.is_some())
        {
            let message = format!("agents are served from `{trusted}`, which is not checked out");
            attention.push(Attention::new(
                "off-branch",
                message,
                "what you commit here counts once it is merged",
            ));
        }
        for error in [self.config().err(), self.repo.ensure_idle().err()].into_iter().flatten() {
            let (code, hint) =
                if error.code == Code::Busy { ("git-busy", error.hint) } else { ("config", None) };
            attention.push(Attention::new(
                code,
                error.message,
                hint.unwrap_or("until it is fixed, drafts go to the journal".into()),
            ));
        }
        if is_promotable {
            let message = "there are signatures that have not taken effect yet";
            attention.push(Attention::new("promotable", message, "`soul promote`"));
        }
        attention.extend(self.queue_matters(&survey)?);
        let is_built = |it: &Proposed| survey.found.values().any(|beta| beta.name == it.name);
        let unattended = proposals.iter().filter(|it| it.stage != Stage::Scoped || !is_built(it));
        attention.extend(unattended.map(|it| Attention::new("proposal", it.summary(), it.next_step())));

        Ok(Status {
            registry: served.id,
            path: self.root.display().to_string(),
            trusted: served.trusted,
            trusted_branch,
            branch,
            drafts: if signed.served { self.drafts() } else { Drafts::Journal },
            skills: tally(self.catalog()?.entries_of(&served)?.iter().map(|entry| entry.state)),
            candidates: tally(survey.found.values().map(|candidate| candidate.state)),
            proposals: tally(proposals.iter().map(|it| it.stage)),
            attention,
        })
    }

    fn trust_matters(&self, served: &Signed) -> Result<Vec<Attention>> {
        if let Some(error) = served.chain().err().filter(|error| error.code != Code::Policy) {
            let code = if error.code == Code::NoKey { "no-policy" } else { "untrusted" };
            return Ok(vec![Attention::new(
                code,
                format!("nothing is live: {error}"),
                error.hint.unwrap_or_default(),
            )]);
        }
        if let Some((fault, id)) = served.government()?.fault.as_ref().zip(served.id) {
            let hint = match served.commit {
                None => format!("`soul trust {id}` trusts the branch that is checked out"),
                Some(_) => "your next signature puts the policy back; `soul trust --reset-policy` accepts the branch as it is".into(),
            };
            return Ok(vec![Attention::new("policy", format!("nothing is live: {fault}"), hint)]);
        }
        let mut matters = Vec::new();
        if let Ok(Some(plan)) = govern::pending(served) {
            matters.push(Attention::new(
                "policy-awaiting",
                format!("policy {} waits for more admins", plan.number),
                "`soul policy sign`",
            ));
        }
        for standing in served.standings()? {
            let message = |trouble: &Trouble| format!("`{}` is not served: {trouble}", standing.name);
            matters.extend(
                standing
                    .trouble
                    .as_ref()
                    .map(|it| Attention::new("unverified", message(it), standing.remedy())),
            );
        }
        Ok(matters)
    }

    fn queue_matters(&self, survey: &Survey) -> Result<Vec<Attention>> {
        let mut matters = Vec::new();
        let mut ready = 0;
        for candidate in survey.found.values() {
            let (id, word) = (&candidate.id, candidate.word());
            let cause = candidate.findings.first().map_or("", |finding| &finding.code);
            matters.push(match candidate.state {
                State::Ready => {
                    ready += 1;
                    continue;
                }
                _ if candidate.stale => Attention::new(
                    "stale",
                    format!("`{id}` builds on a revision that is no longer live"),
                    format!("`soul rebase {word}`"),
                ),
                State::Awaiting if candidate.awaits_promotion() => Attention::new(
                    "approved",
                    format!("the Beta `{id}` is approved, and not live yet"),
                    format!("`soul promote {word}`"),
                ),
                State::Awaiting => Attention::new(
                    "awaiting",
                    format!("`{id}` waits for another approver"),
                    format!("`soul approve {word}`"),
                ),
                State::Held => {
                    Attention::new("held", format!("`{id}` is held ({cause})"), format!("`soul show {word}`"))
                }
                State::Blocked => Attention::new(
                    "blocked",
                    format!("`{id}` is blocked ({cause})"),
                    format!("`soul show {word}`"),
                ),
            });
        }
        if ready > 0 {
            let message = if ready == 1 {
                "1 candidate is ready".into()
            } else {
                format!("{ready} candidates are ready")
            };
            matters.insert(0, Attention::new("ready", message, "`soul review`"));
        }

        let mut deleted: Vec<_> = survey.missing.iter().map(|entry| layout::skill(entry)).collect();
        let candidates =
            survey.committed(Area::Candidates)?.into_iter().filter(|entry| !survey.found.contains_key(entry));
        deleted.extend(candidates.map(|entry| layout::candidate(&entry)));
        if let [first, rest @ ..] = self.without_sparse(deleted, Clone::clone)?.as_slice() {
            let more = if rest.is_empty() { String::new() } else { format!(" (and {} more)", rest.len()) };
            let hint =
                "`git restore` brings it back; `soul watch --once` or `git commit` records the deletion";
            matters.push(Attention::new(
                "deleted",
                format!("{first}{more} is on the branch but not on disk"),
                hint,
            ));
        }
        Ok(matters)
    }
}

fn tally(states: impl Iterator<Item = impl ToString>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    states.for_each(|state| *counts.entry(state.to_string()).or_default() += 1);
    counts
}
