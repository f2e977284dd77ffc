//! The audit trail: what `git log` says that Soul did, checked against the signatures.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    Action, Registry, event,
    layout::{self, Current},
    signed::Signed,
    standing::{read_current, read_signed},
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

impl Registry {
    /// The newest `limit` actions on the checked-out branch and in the journal, for one skill or all.
    pub fn log(&self, skill: Option<&str>, limit: usize) -> Result<Vec<LogEntry>> {
        let signed = self.checked_out()?;
        let mut on_branch = self.repo.walk(signed.commit.as_slice(), None)?.peekable();
        let mut drafts = self.journal_commits()?.peekable();
        let mut entries = Vec::new();
        while entries.len() < limit {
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
            self.describe(&signed, &commit?, journal, skill, limit, &mut entries)?;
        }
        if let Some(name) = skill.filter(|_| entries.is_empty() && limit > 0) {
            signed.require(name)?;
        }
        Ok(entries)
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

    fn describe(
        &self,
        signed: &Signed,
        commit: &Commit,
        journal: bool,
        only: Option<&str>,
        limit: usize,
        entries: &mut Vec<LogEntry>,
    ) -> Result<()> {
        let is_wanted = |(action, skill): &(Action, &str)| {
            only.is_none_or(|only| only == *skill && *action != Action::Policy)
        };
        let actions: Vec<_> =
            event::actions_in(&commit.message).filter(is_wanted).take(limit - entries.len()).collect();
        if actions.is_empty() {
            return Ok(());
        }
        let blocks: BTreeSet<_> = Block::find_all(&commit.message).iter().map(Block::hash).collect();
        let reason =
            commit.message.lines().find_map(|line| line.trim().strip_prefix("Reason: ")).map(String::from);
        for (action, skill) in actions {
            let mut entry = LogEntry {
                commit: commit.id.to_string(),
                time: jiff::Timestamp::from_second(commit.seconds).unwrap_or_default(),
                author: commit.author.clone(),
                action,
                skill: skill.into(),
                revision: None,
                digest: None,
                signers: Vec::new(),
                reason: reason.clone(),
                journal,
            };
            self.prove(signed, commit, &blocks, &mut entry)?;
            entries.push(entry);
        }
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
            | Action::Policy => {
                signed.signatures(if is_policy { Change::POLICY_LEDGER } else { &entry.skill })?
            }
            _ => return Ok(()),
        };
        signatures.retain(|it| chain.ever_knew(it));
        match entry.action {
            Action::Sign => signatures.retain(|it| blocks.contains(&it.block)),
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
