//! The audit trail: what `git log` says that Soul did, checked against the signatures.
//!
//! Where messages have been squashed away or not fetched, the changes to `.soul` fill the gaps.

mod outline;
mod trail;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::Serialize;

pub use self::{outline::LogCache, trail::LogPlace};
use self::{outline::Outline, trail::Trail};
use super::{
    Action, Registry, event, layout,
    signed::Signed,
    steps::{Move, Step},
};
use crate::{
    Error, Result,
    git::Commit,
    skill::Digest,
    trust::{Attestation, Change},
};

/// A page gives up after this many commits, since most of a project's may have nothing to do with skills.
const COMMITS_PER_PAGE: usize = 500;

/// One action in the history. Anyone can write a commit message, so only the signers are proven.
#[derive(Clone, Debug, Serialize)]
pub struct LogEntry {
    /// The commit.
    pub commit: String,
    /// When the commit says it was made.
    pub time: jiff::Timestamp,
    /// Who the commit says made it.
    pub author: String,
    /// What was done, and who signed it.
    #[serde(flatten)]
    pub step: Step,
    /// Whether it is only in this machine's journal.
    pub journal: bool,
}

/// A stretch of the log.
#[derive(Clone, Debug)]
pub struct LogPage {
    /// Newest first.
    pub entries: Vec<LogEntry>,
    /// Where the log goes on, if it does.
    pub next: Option<LogPlace>,
}

/// Where a log's entries come from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Messages,
    MessagesAndTrees,
}

/// A log that is being put together.
struct Log<'a> {
    signed: &'a Signed<'a>,
    cache: &'a LogCache,
    only: Option<&'a str>,
    limit: usize,
    source: Source,
    entries: Vec<LogEntry>,
    /// The blocks in the messages that gave entries.
    blocks: BTreeSet<Digest>,
}

impl LogEntry {
    fn of(commit: &Commit, journal: bool, step: Step) -> Self {
        let time = jiff::Timestamp::from_second(commit.seconds).unwrap_or_default();
        let (author, commit) = (commit.author.clone(), commit.id.to_string());
        Self { commit, time, author, step, journal }
    }
}

impl<'a> Log<'a> {
    fn new(
        signed: &'a Signed<'a>,
        cache: &'a LogCache,
        only: Option<&'a str>,
        limit: usize,
        source: Source,
    ) -> Self {
        Self { signed, cache, only, limit, source, entries: Vec::new(), blocks: BTreeSet::new() }
    }

    fn wants(&self, action: Action, skill: &str) -> bool {
        self.only.is_none_or(|only| only == skill && action != Action::Policy)
    }

    /// Whether the entries account for every signature, revision, pause and policy that the branch has.
    fn is_complete(&self) -> Result<bool> {
        let signed = self.signed;
        let Some(chain) = &signed.government()?.chain else { return Ok(true) };
        let told: BTreeSet<_> = self
            .entries
            .iter()
            .map(|LogEntry { step: it, .. }| (&*it.skill, kind(it.action), it.revision))
            .collect();
        let (standings, blocks, policies): (_, Vec<_>, _) = match self.only {
            Some(name) => {
                let blocks = signed.signatures(name)?.iter().map(|it| layout::approval(it.block)).collect();
                (Vec::from_iter(signed.standing(name)?), blocks, 0)
            }
            None => {
                let copies = signed.objects().differences(None, signed.root, layout::APPROVALS, 2)?;
                (signed.standings()?, copies.into_iter().map(|it| it.0).collect(), chain.texts().len())
            }
        };
        let seen: BTreeSet<_> = self.blocks.iter().copied().map(layout::approval).collect();
        Ok(blocks.iter().all(|path| seen.contains(path))
            && (1..=policies).all(|number| told.contains(&(&*number.to_string(), Action::Policy, None)))
            && standings.iter().all(|it| {
                (1..=it.revision)
                    .all(|number| told.contains(&(it.name.as_str(), Action::Promote, Some(number))))
                    && (it.inactive.is_none() || told.contains(&(it.name.as_str(), Action::Disable, None)))
            }))
    }

    /// Follows `trail` from the name `first` until the log is full or `commits` are read, and says where it stopped.
    fn read(&mut self, mut trail: Trail, mut first: String, commits: usize) -> Result<Option<LogPlace>> {
        for _ in 0..commits {
            let Some((commit, journal)) = trail.peek().filter(|_| self.entries.len() < self.limit) else {
                break;
            };
            first = self.describe(commit, journal, &first)?.unwrap_or_default();
            if first.is_empty() {
                trail.advance()?;
            }
        }
        Ok(trail.place(first))
    }

    /// Adds what `commit` did to the names from `first` on, and returns the name at which there was no more room.
    fn describe(&mut self, commit: &Arc<Commit>, journal: bool, first: &str) -> Result<Option<String>> {
        let (signed, only) = (self.signed, self.only);
        let chain = signed
            .government()?
            .chain
            .as_ref()
            .filter(|_| self.source == Source::MessagesAndTrees && !journal);
        if chain.is_none()
            && !event::actions_in(&commit.message).any(|(action, skill)| self.wants(action, skill))
        {
            return Ok(None);
        }
        let outline =
            self.cache.get(commit.id).map_or_else(|| Outline::of(commit, signed, chain).map(Arc::new), Ok)?;
        let is_asked = |name: &str| name >= first && only.is_none_or(|only| only == name);
        let beyond = outline.names.iter().filter(|name| is_asked(name)).nth(self.limit - self.entries.len());
        if beyond.is_some() {
            self.cache.keep(&outline);
        }
        let fits = |name: &str| is_asked(name) && beyond.is_none_or(|beyond| name < beyond.as_str());

        let claims = outline.claims.iter().map(|(action, skill)| (*action, skill.as_str()));
        let mut claims = claims.filter(|&(action, skill)| fits(skill) && self.wants(action, skill)).collect();
        let moved = chain.map(|chain| Move { signed, chain, from: &outline.from, to: outline.to });
        let mut steps =
            moved.map(|it| it.steps_among(&outline.touched, &fits)).transpose()?.unwrap_or_default();
        steps.retain(|step| self.wants(step.action, &step.skill));
        tell_once(&mut claims, &mut steps);
        for (action, skill) in claims {
            let mut step = Step { reason: outline.reason.clone(), ..Step::new(action, skill) };
            prove(signed, &outline, &mut step)?;
            steps.push(step);
        }
        if self.source == Source::Messages {
            self.blocks.extend(outline.blocks());
        }
        self.entries.extend(steps.into_iter().map(|step| LogEntry::of(commit, journal, step)));
        Ok(beyond.cloned())
    }
}

/// Leaves each thing that a commit did once: among its message's `claims`, or else among its tree's `steps`.
fn tell_once(claims: &mut Vec<(Action, &str)>, steps: &mut Vec<Step>) {
    let mut counts = BTreeMap::<_, usize>::new();
    steps.iter().for_each(|it| *counts.entry((it.skill.clone(), kind(it.action))).or_default() += 1);
    // When one commit holds several steps of a kind, its message cannot say which is which.
    claims
        .retain(|&(action, skill)| counts.get(&(skill.into(), kind(action))).is_none_or(|&count| count == 1));
    let claimed: BTreeSet<_> = claims.iter().map(|&(action, skill)| (skill, kind(action))).collect();
    steps.retain(|it| !claimed.contains(&(&*it.skill, kind(it.action))));
}

/// Fills in what the signatures say of a step that a commit claims.
fn prove(signed: &Signed, outline: &Outline, step: &mut Step) -> Result<()> {
    let Some(chain) = &signed.government()?.chain else { return Ok(()) };
    let is_policy = step.action == Action::Policy || step.skill.starts_with("policy.");
    let mut signatures = match step.action {
        Action::Promote
        | Action::Refine
        | Action::Revert
        | Action::Remove
        | Action::Sign
        | Action::Scope
        | Action::Approve
        | Action::Policy => signed.signatures(if is_policy { Change::POLICY_LEDGER } else { &step.skill })?,
        _ => return Ok(()),
    };
    signatures.retain(|it| chain.ever_knew(it));
    match step.action {
        Action::Sign | Action::Scope | Action::Approve => {
            signatures.retain(|it| outline.blocks().contains(&it.block))
        }
        Action::Policy => {
            let adopted =
                step.skill.parse().ok().and_then(|number: usize| chain.texts().get(number.checked_sub(1)?));
            signatures.retain(|it| it.change.digest == adopted.map(Digest::of));
        }
        _ => {
            let change_at = |root| signed.change_in(root, &step.skill);
            let (before, now) = (change_at(outline.from.first().copied().flatten())?, change_at(outline.to)?);
            signatures.retain(|it| now != before && now == Some(it.change.id(chain.registry())));
            if signatures.first().is_some_and(|it| it.change.digest.is_some()) {
                step.revision = Some(signed.ledger(chain, &step.skill)?.revisions(now.as_slice()).len());
            }
        }
    }
    step.digest = signatures.first().and_then(|it| it.change.digest);
    step.signers = Attestation::people(&signatures);
    Ok(())
}

/// One action for all those that leave the same kind of mark in `.soul`.
fn kind(action: Action) -> Action {
    match action {
        Action::Refine | Action::Revert => Action::Promote,
        Action::Retire => Action::Disable,
        Action::Restore => Action::Enable,
        other => other,
    }
}

impl Registry {
    /// The newest `limit` actions on the checked-out branch and in the journal, for one skill or all.
    pub fn log(&self, skill: Option<&str>, limit: usize) -> Result<Vec<LogEntry>> {
        let signed = self.checked_out()?;
        // An outline of messages alone must not stand in for one with the trees.
        let caches: [LogCache; 2] = Default::default();
        let read = |source| {
            let mut log = Log::new(&signed, &caches[source as usize], skill, limit, source);
            log.read(Trail::new(self, log.cache, signed.commit)?, String::new(), usize::MAX)?;
            log.entries.truncate(limit);
            Ok::<_, Error>(log)
        };
        let mut log = read(Source::Messages)?;
        // A log that was cut short cannot be told complete, but is also quick to read again.
        if log.entries.len() == limit || !log.is_complete()? {
            log = read(Source::MessagesAndTrees)?;
        }
        if let Some(name) = skill.filter(|_| log.entries.is_empty() && limit > 0) {
            signed.require(name)?;
        }
        Ok(log.entries)
    }

    /// About `rows` actions, from `place` or else the newest. How far back that is makes no difference to the cost.
    pub fn log_page(&self, place: Option<&LogPlace>, rows: usize, cache: &LogCache) -> Result<LogPage> {
        let signed = self.checked_out()?;
        let mut log = Log::new(&signed, cache, None, rows, Source::MessagesAndTrees);
        let trail = place
            .map_or_else(|| Trail::new(self, cache, signed.commit), |it| Trail::resume(self, cache, it))?;
        let next = log.read(trail, place.map(|it| it.name.clone()).unwrap_or_default(), COMMITS_PER_PAGE)?;
        Ok(LogPage { entries: log.entries, next })
    }
}
