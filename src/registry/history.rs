//! The audit trail: what `git log` says that Soul did, checked against the signatures.
//!
//! Where messages have been squashed away or not fetched, the changes to `.soul` fill the gaps.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    Action, Registry, event,
    layout::{self, Current},
    signed::Signed,
    standing::{read_current, read_signed},
    steps::{Move, Step},
};
use crate::{
    Code, Error, Result,
    git::{Commit, Node},
    skill::{Digest, Name},
    trust::{Block, Change},
};

/// One action in the history. Anyone can write a commit message, so only the signers are proven.
#[derive(Clone, Debug, Serialize)]
pub struct LogEntry {
    /// The commit.
    pub commit: String,
    /// When the commit says it was made.
    pub time: jiff::Timestamp,
    /// Who the commit says made it.
    pub author: String,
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
    /// Whether it is only in this machine's journal.
    pub journal: bool,
}

/// One approved revision of a skill.
#[derive(Clone, Debug, Serialize)]
pub struct Revision {
    /// Its number, from 1.
    pub number: usize,
    /// What was signed.
    pub digest: Option<Digest>,
    /// Who signed it.
    pub signers: Vec<Name>,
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
    only: Option<&'a str>,
    limit: usize,
    source: Source,
    entries: Vec<LogEntry>,
    /// The blocks in the messages that gave entries.
    blocks: BTreeSet<Digest>,
}

impl LogEntry {
    fn of(commit: &Commit, journal: bool, step: Step) -> Self {
        let Step { action, skill, revision, digest, signers, reason } = step;
        let time = jiff::Timestamp::from_second(commit.seconds).unwrap_or_default();
        let (author, commit) = (commit.author.clone(), commit.id.to_string());
        Self { commit, time, author, action, skill, revision, digest, signers, reason, journal }
    }
}

impl Log<'_> {
    fn wants(&self, action: Action, skill: &str) -> bool {
        self.only.is_none_or(|only| only == skill && action != Action::Policy)
    }

    /// Whether the entries account for every signature, revision, pause and policy that the branch has.
    fn is_complete(&self) -> Result<bool> {
        let signed = self.signed;
        let Some(chain) = &signed.government()?.chain else { return Ok(true) };
        let told: BTreeSet<_> =
            self.entries.iter().map(|it| (&*it.skill, kind(it.action), it.revision)).collect();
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

    /// Adds to what a commit's message `claims` the steps that only its tree shows.
    fn fill_in(&self, commit: &Commit, claims: &mut Vec<LogEntry>) -> Result<()> {
        let (signed, registry) = (self.signed, self.signed.registry);
        let Some(chain) = &signed.government()?.chain else { return Ok(()) };
        let from = commit.parents.iter().map(|&it| registry.tree_at(Some(it))).collect::<Result<Vec<_>>>()?;
        let mut steps =
            Move { signed, chain, from: &from, to: registry.tree_at(Some(commit.id))? }.steps()?;
        steps.retain(|step| self.wants(step.action, &step.skill));
        let mut counts = BTreeMap::<_, usize>::new();
        steps.iter().for_each(|it| *counts.entry((it.skill.clone(), kind(it.action))).or_default() += 1);
        // When one commit holds several steps of a kind, its message cannot say which is which.
        claims.retain(|it| counts.get(&(it.skill.clone(), kind(it.action))).is_none_or(|&count| count == 1));
        let claimed: BTreeSet<_> = event::actions_in(&commit.message)
            .map(|(action, skill)| (skill.to_owned(), kind(action)))
            .collect();
        steps.retain(|it| {
            let key = (it.skill.clone(), kind(it.action));
            counts[&key] > 1 || !claimed.contains(&key)
        });
        claims.splice(..0, steps.into_iter().map(|step| LogEntry::of(commit, false, step)));
        Ok(())
    }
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
        let read = |source| {
            let (entries, blocks) = Default::default();
            self.read_log(Log { signed: &signed, only: skill, limit, source, entries, blocks })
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

    fn read_log<'a>(&self, mut log: Log<'a>) -> Result<Log<'a>> {
        let mut on_branch = self.repo.walk(log.signed.commit.as_slice(), None)?.peekable();
        let mut drafts = self.journal_commits()?.peekable();
        while log.entries.len() < log.limit {
            // The journal is newer than the branch commits that it has merged, and older than the rest.
            let branch_time = on_branch.peek().and_then(|it| it.as_ref().ok()).map(|it| (it.id, it.seconds));
            let is_newer = |draft: &Result<Commit>| match (draft, branch_time) {
                (Ok(draft), Some((id, seconds))) => {
                    draft.seconds > seconds || draft.seconds == seconds && self.repo.reaches(draft.id, id)
                }
                _ => true,
            };
            let Some((commit, journal)) =
                drafts.next_if(is_newer).map(|it| (it, true)).or_else(|| Some((on_branch.next()?, false)))
            else {
                break;
            };
            self.describe(&commit?, journal, &mut log)?;
        }
        Ok(log)
    }

    fn journal_commits(&self) -> Result<impl Iterator<Item = Result<Commit>>> {
        let mut next = self.journal(&self.repo.head()?)?.tip;
        Ok(std::iter::from_fn(move || {
            let commit = self.repo.commit(next.take()?);
            let own = commit
                .and_then(|commit| Ok(self.is_journal_tree(commit.tree)?.then_some(commit)))
                .transpose()?;
            next = own.as_ref().ok().and_then(|commit| commit.parents.first().copied());
            Some(own)
        }))
    }

    fn describe(&self, commit: &Commit, journal: bool, log: &mut Log) -> Result<()> {
        let room = log.limit - log.entries.len();
        let actions = event::actions_in(&commit.message).filter(|(action, skill)| log.wants(*action, skill));
        let actions: Vec<_> = actions.collect();
        let mut entries = Vec::new();
        if !actions.is_empty() {
            let blocks: BTreeSet<_> = Block::find_all(&commit.message).iter().map(Block::hash).collect();
            let reason = commit.message.lines().find_map(|line| line.trim().strip_prefix("Reason: "));
            for (action, skill) in actions.into_iter().take(room) {
                let step = Step { reason: reason.map(String::from), ..Step::new(action, skill) };
                let mut entry = LogEntry::of(commit, journal, step);
                self.prove(log.signed, commit, &blocks, &mut entry)?;
                entries.push(entry);
            }
            log.blocks.extend(blocks);
        }
        if log.source == Source::MessagesAndTrees && !journal {
            log.fill_in(commit, &mut entries)?;
        }
        log.entries.extend(entries.into_iter().take(room));
        Ok(())
    }

    /// Fills in what the signatures say of an entry.
    fn prove(
        &self,
        signed: &Signed,
        commit: &Commit,
        blocks: &BTreeSet<Digest>,
        entry: &mut LogEntry,
    ) -> Result<()> {
        let Some(chain) = &signed.government()?.chain else { return Ok(()) };
        let is_policy = entry.action == Action::Policy || entry.skill.starts_with("policy.");
        let mut signatures = match entry.action {
            Action::Promote
            | Action::Refine
            | Action::Revert
            | Action::Remove
            | Action::Sign
            | Action::Scope
            | Action::Approve
            | Action::Policy => {
                signed.signatures(if is_policy { Change::POLICY_LEDGER } else { &entry.skill })?
            }
            _ => return Ok(()),
        };
        signatures.retain(|it| chain.ever_knew(it));
        match entry.action {
            Action::Sign | Action::Scope | Action::Approve => {
                signatures.retain(|it| blocks.contains(&it.block))
            }
            Action::Policy => {
                let adopted = entry
                    .skill
                    .parse()
                    .ok()
                    .and_then(|number: usize| chain.texts().get(number.checked_sub(1)?));
                signatures.retain(|it| it.change.digest == adopted.map(Digest::of));
            }
            _ => {
                let change_at = |commit| {
                    Ok::<_, Error>(
                        read_current(signed.objects(), self.tree_at(commit)?, &entry.skill)?
                            .map(|it| it.change),
                    )
                };
                let (before, now) =
                    (change_at(commit.parents.first().copied())?, change_at(Some(commit.id))?);
                signatures.retain(|it| now != before && now == Some(it.change.id(chain.registry())));
                if signatures.first().is_some_and(|it| it.change.digest.is_some()) {
                    entry.revision =
                        Some(signed.ledger(chain, &entry.skill)?.revisions(now.as_slice()).len());
                }
            }
        }
        entry.digest = signatures.first().and_then(|it| it.change.digest);
        entry.signers =
            signatures.into_iter().map(|it| it.person).collect::<BTreeSet<_>>().into_iter().collect();
        Ok(())
    }

    /// A skill's approved revisions, oldest first. They need no history, so a shallow clone has them all.
    pub fn revisions(&self, name: &str) -> Result<Vec<Revision>> {
        let signed = self.served()?;
        let Some((ledger, current)) = signed.history(name)? else { return Ok(Vec::new()) };
        let revision = |(number, (_, change)): (usize, (_, &Change))| {
            let signers: BTreeSet<_> =
                ledger.on_branch().filter(|it| it.change == *change).map(|it| it.person.clone()).collect();
            Revision { number, digest: change.digest, signers: signers.into_iter().collect() }
        };
        Ok((1..).zip(ledger.revisions(current.as_slice())).map(revision).collect())
    }

    /// Finds the bytes of an earlier revision, by way of the commit in which it was current.
    pub(super) fn find_revision(
        &self,
        signed: &Signed,
        name: &Name,
        digest: Digest,
    ) -> Result<(Current, Node)> {
        let tips: Vec<_> = signed.commit.into_iter().chain(self.journal(&self.repo.head()?)?.tip).collect();
        let (objects, mut tried) = (signed.objects(), BTreeSet::new());
        let (ledger, _) = signed.history_to_sign(name)?;
        for commit in self.repo.walk(&tips, None)? {
            let root = objects.folder(Some(commit?.tree), &self.prefix)?;
            if !objects.find(root, &layout::current(name))?.is_some_and(|node| tried.insert(node.id)) {
                continue;
            }
            let current = read_current(objects, root, name)?;
            let Some(current) =
                current.filter(|it| ledger.change(it.change).is_some_and(|it| it.digest == Some(digest)))
            else {
                continue;
            };
            let places = [current.tree.map(Node::folder), objects.find(root, &layout::skill(name))?];
            if let Some(node) = places
                .into_iter()
                .flatten()
                .find(|&node| node.as_folder().is_some() && read_signed(objects, node, digest).is_ok())
            {
                return Ok((current, node));
            }
        }
        Err(Error::new(
            Code::NotFound,
            format!("revision {} of `{name}` is not in the history at hand", digest.short()),
        )
        .hint("`git fetch --unshallow` brings the history that a shallow clone lacks"))
    }
}
