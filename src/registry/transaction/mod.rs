//! The one way to write: stage commits and file changes, then publish them all or none.

mod review;

use std::{
    collections::{BTreeMap, HashMap},
    mem, thread,
    time::{Duration, Instant},
};

use super::{
    Candidate, Drafts, Event, Registry, event,
    journal::Journal,
    layout,
    signed::Signed,
    topic::{Route, Topic},
};
use crate::{
    Code, Result,
    git::{Edits, Head, Id, Node, Publication, RefMove, Rewrite, unfinished},
    skill::{Files, NOTES_FILE},
    trust::Block,
};

/// How long a command waits for git to finish with the index.
const PATIENCE: Duration = Duration::from_secs(3);

/// Paths given to a transaction are relative to the registry.
pub struct Transaction<'r> {
    pub registry: &'r Registry,
    /// The checked-out branch as it was when the transaction began.
    pub signed: &'r Signed<'r>,
    /// Where drafts go.
    pub drafts: Drafts,
    head: Head,
    /// The branch's newest staged commit, and its tree.
    branch: Option<(Id, Id)>,
    journal: Journal,
    journal_from: Option<Id>,
    plan: Publication,
    rewrites: BTreeMap<String, Rewrite>,
    saved: HashMap<String, Vec<Node>>,
    uncommitted: Vec<(String, Files)>,
    next: NextCommit,
    done: Vec<Event>,
    /// Whether decisions go to a topic rather than the branch.
    by_pull_request: bool,
    topic: Option<Topic>,
    /// The rewrites that belong to drafts, and so outlast a commit to a topic.
    drafted: BTreeMap<String, Rewrite>,
}

/// The commit that is being put together.
#[derive(Default)]
struct NextCommit {
    edits: Edits,
    events: Vec<Event>,
    trailers: String,
    blocks: String,
}

impl Registry {
    /// Runs `work` as one transaction, and again if git got in the way.
    pub(super) fn transact<T>(
        &self,
        work: impl FnMut(&mut Transaction) -> Result<T>,
    ) -> Result<(T, Vec<Event>)> {
        self.transact_by(&Route::Usual, work)
    }

    /// [`Registry::transact`], with a say in where its decisions go.
    pub(super) fn transact_by<T>(
        &self,
        route: &Route,
        mut work: impl FnMut(&mut Transaction) -> Result<T>,
    ) -> Result<(T, Vec<Event>)> {
        let mut first_failure = None;
        loop {
            match self.attempt(route, &mut work) {
                Err(error) if error.code == Code::Busy && self.repo.operation().is_none() => {
                    if first_failure.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                        return Err(error);
                    }
                    thread::sleep(Duration::from_millis(25));
                }
                outcome => return outcome,
            }
        }
    }

    /// Runs `work` as one transaction, and fails at once if git is in the way.
    pub(super) fn transact_once<T>(
        &self,
        work: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<(T, Vec<Event>)> {
        self.attempt(&Route::Usual, work)
    }

    /// [`Registry::transact_once`] for the watcher, which commits to the branch only where drafts go there.
    pub(super) fn transact_unattended(
        &self,
        work: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<Vec<Event>> {
        Ok(self.transact_once(|it| if it.drafts == Drafts::Branch { work(it) } else { Ok(()) })?.1)
    }

    fn attempt<T>(
        &self,
        route: &Route,
        work: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<(T, Vec<Event>)> {
        let lock = self.repo.lock(&self.quarantine())?;
        let stamp = self.repo.index_stamp();
        self.repo.ensure_idle()?;
        let head = self.repo.head()?;
        let is_onto = matches!(route, Route::Onto(_));
        let mut signed = if is_onto { self.served()? } else { self.checked_out_with_trailers()? };
        let by_pull_request = is_onto || self.needs_pull_request(&signed);
        let topic = match (route, signed.commit) {
            (Route::Onto(tip), _) => Some(Topic { branch: None, tip: *tip }),
            (Route::About(topic), Some(trusted)) if by_pull_request => Some(self.topic(topic, trusted)?),
            _ => None,
        };
        topic.iter().try_for_each(|topic| signed.count_topic(topic.tip))?;
        let (from, journal) = (signed.commit, self.journal(&head)?);
        let (plan, rewrites, saved, next, done) = Default::default();
        let mut transaction = Transaction {
            registry: self,
            drafts: if signed.served { self.drafts() } else { Drafts::Journal },
            branch: from.zip(self.repo.tree_of(from)?),
            head: Head { commit: if is_onto { head.commit } else { from }, ..head },
            by_pull_request,
            topic,
            drafted: BTreeMap::new(),
            signed: &signed,
            uncommitted: Vec::new(),
            journal_from: journal.tip,
            journal,
            plan,
            rewrites,
            saved,
            next,
            done,
        };
        let outcome = work(&mut transaction)?;
        if let Some(plan) = transaction.finish()? {
            self.repo.publish(&lock, (&transaction.head, stamp), &plan, &self.quarantine())?;
            // Pin what was just committed, before anything can roll it back.
            if plan.head.is_some() && transaction.signed.served {
                self.served().map_err(unfinished)?;
            }
        }
        for (path, files) in &transaction.uncommitted {
            self.repo.write_uncommitted(path, files, &self.quarantine())?;
        }
        Ok((outcome, transaction.done))
    }
}

impl Transaction<'_> {
    /// What the branch has at `path`, counting the commits staged so far.
    pub fn on_branch(&self, path: &str) -> Result<Option<Node>> {
        self.signed.objects().find(self.branch.map(|(_, tree)| tree), &self.registry.full(path))
    }

    /// What the journal has as a draft at `path`.
    pub fn in_journal(&self, path: &str) -> Result<Option<Node>> {
        self.signed.objects().find(self.journal.drafts, &self.registry.full(path))
    }

    /// The registry's tree among the journal's drafts.
    pub fn journal_root(&self) -> Result<Option<Id>> {
        self.signed.objects().folder(self.journal.drafts, &self.registry.prefix)
    }

    /// The branch and the journal as they were when the transaction began.
    pub fn tips(&self) -> Vec<Id> {
        self.head.commit.into_iter().chain(self.journal_from).collect()
    }

    /// Whether the next commit changes exactly this path.
    pub fn is_edited(&self, path: &str) -> bool {
        self.next.edits.contains_key(&self.registry.full(path))
    }

    /// Writes a folder that must stay out of git.
    pub fn write_uncommitted(&mut self, path: &str, files: Files) {
        self.uncommitted.push((self.registry.full(path), files));
    }

    /// Changes a path in the next commit, leaving the disk as it is.
    pub fn set(&mut self, path: &str, node: Option<Node>) {
        let path = self.registry.full(path);
        // Earlier edits inside it were meant for what it replaces.
        self.next.edits.extract_if(format!("{path}/")..format!("{path}0"), |_, _| true).for_each(drop);
        self.next.edits.insert(path, node);
    }

    /// Changes a path on disk, leaving the next commit as it is.
    pub fn rewrite(&mut self, path: &str, content: Option<Node>) -> &mut Rewrite {
        self.rewrites.remove(&format!("{path}/{NOTES_FILE}"));
        let rewrite = self.rewrites.entry(path.into()).or_default();
        *rewrite = Rewrite { path: path.into(), content, ..Rewrite::default() };
        rewrite
    }

    /// Changes a path both in the next commit and on disk.
    pub fn write(&mut self, path: &str, node: Option<Node>) -> &mut Rewrite {
        self.set(path, node);
        self.rewrite(path, node)
    }

    pub fn write_file(&mut self, path: &str, bytes: impl AsRef<[u8]>) {
        self.write(path, Some(self.signed.objects().put_file(bytes.as_ref(), false)));
    }

    /// Declares that the bytes in `node` are committed, so that `path` may lose them.
    pub fn vouch(&mut self, path: &str, node: Node) {
        self.saved.entry(path.into()).or_default().push(node);
    }

    pub fn report(&mut self, event: Event) {
        self.next.events.push(event);
    }

    /// Adds a trailer of Soul's own making to the next commit.
    pub fn trailer(&mut self, key: &str, value: &str) {
        self.next.trailers += &format!("{key}: {value}\n");
    }

    /// Records in the next commit that a candidate's holds were allowed.
    pub fn note_allowed(&mut self, candidate: &Candidate) {
        for code in candidate.holds() {
            self.trailer("Soul-Allow", &format!("{} {code}", candidate.name));
        }
    }

    /// Puts a block in the next commit, as trailers and as a copy.
    pub fn attach(&mut self, block: &Block) {
        let text = block.to_string();
        self.write_file(&layout::approval(block.hash()), &text);
        self.next.blocks += &text;
    }

    /// Stages the next commit on the checked-out branch, if anything was reported for it.
    pub fn commit(&mut self, note: &str) -> Result<()> {
        self.commit_to(Drafts::Branch, note)
    }

    pub fn commit_to(&mut self, place: Drafts, note: &str) -> Result<()> {
        if self.next.events.is_empty() {
            return Ok(());
        }
        let message =
            event::message(&self.next.events, note, &[&*self.next.trailers, &self.next.blocks].concat());
        self.commit_as(place, &message)
    }

    pub fn commit_as(&mut self, place: Drafts, message: &str) -> Result<()> {
        if self.by_pull_request {
            if place == Drafts::Branch {
                return self.commit_for_review(message);
            }
            self.drafted = self.rewrites.clone();
        }
        let NextCommit { edits, events, .. } = mem::take(&mut self.next);
        let commit = match place {
            Drafts::Branch => self.add_to_branch(&edits, message)?,
            Drafts::Journal => self.journal.add(&self.registry.repo, &self.head, edits, None, message)?,
        };
        self.plan.summary = message.lines().next().unwrap_or_default().into();
        self.done.extend(events.into_iter().map(|event| Event { commit: commit.to_string(), ..event }));
        Ok(())
    }

    /// Stages a commit on the branch, and has the journal reach it.
    fn add_to_branch(&mut self, edits: &Edits, message: &str) -> Result<Id> {
        let (repo, (parent, tree)) = (&self.registry.repo, self.branch.unzip());
        let tree = repo.objects.edit(tree, edits)?;
        let commit = repo.put_commit(tree, parent.as_slice(), message)?;
        self.branch = Some((commit, tree));
        self.plan.index.extend(edits.keys().cloned());
        let is_behind = |tip| parent.is_some_and(|parent| tip == parent || repo.reaches(parent, tip));
        if self.journal.tip.is_none_or(is_behind) {
            self.journal.tip = Some(commit);
        } else {
            // The branch now has the last word on these paths.
            let is_drafted =
                |path: &&String| matches!(repo.objects.find(self.journal.drafts, path), Ok(Some(_)));
            let dropped = edits.keys().filter(is_drafted).map(|path| (path.clone(), None)).collect();
            let message = "keep the branch's commit in the journal\n";
            self.journal.add(repo, &self.head, dropped, Some(commit), message)?;
        }
        Ok(commit)
    }

    /// The plan to publish, or None if no commit was staged.
    fn finish(&mut self) -> Result<Option<Publication>> {
        let Some(to) = self.journal.tip.filter(|&tip| Some(tip) != self.journal_from) else {
            return Ok(None);
        };
        let mut plan = mem::take(&mut self.plan);
        plan.refs.push(RefMove { name: self.journal.name.clone(), from: self.journal_from, to });
        if let Some(Topic { branch: Some((branch, from)), tip }) = &self.topic
            && ![*from, self.signed.commit].contains(&Some(*tip))
        {
            plan.refs.push(RefMove { name: format!("refs/heads/{branch}"), from: *from, to: *tip });
        }
        plan.head = self.branch.filter(|(commit, _)| Some(*commit) != self.signed.commit);
        plan.refs.extend(plan.head.map(|(to, _)| RefMove {
            name: self.head.reference.clone(),
            from: self.head.commit,
            to,
        }));
        for Rewrite { path, content, moved_from, .. } in mem::take(&mut self.rewrites).into_values() {
            let mut saved = Vec::new();
            for place in [&path].into_iter().chain(&moved_from) {
                saved.extend(
                    self.saved.get(place).into_iter().flatten().copied().chain(self.signed.node(place)?),
                );
            }
            saved.dedup();
            plan.rewrites.push(Rewrite {
                path: self.registry.full(&path),
                content,
                saved,
                moved_from: moved_from.map(|it| self.registry.full(&it)),
            });
        }
        Ok(Some(plan))
    }
}
