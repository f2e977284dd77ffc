//! Where a transaction's commits go under review by pull request.

use super::Transaction;
use crate::{
    Code, Error, Result,
    git::{Edits, Id},
    registry::{
        Action::{Draft, Reject},
        Drafts, Event, layout,
        reconcile::read_recorded,
        topic::topic_of,
    },
    skill::{self, Notes},
};

impl Transaction<'_> {
    /// Stages the next commit under review by pull request: the queue's own affairs stay on this machine.
    pub(super) fn commit_for_review(&mut self, message: &str) -> Result<()> {
        let (objects, tree) = (self.signed.objects(), self.registry.repo.tree_of(self.signed.commit)?);
        let all = |action| self.next.events.iter().all(|it| it.event == action);
        if all(Draft) || all(Reject) && Some(objects.edit(tree, &self.next.edits)?) == tree {
            let registry = self.registry;
            self.next.edits.retain(|path, _| registry.below(layout::CANDIDATES, path).is_some());
            return self.commit_as(Drafts::Journal, message);
        }
        self.commit_to_topic(message)
    }

    /// Stages the next commit on the topic, unless it changes nothing there. The disk and the index stay.
    pub fn commit_to_topic(&mut self, message: &str) -> Result<()> {
        let (registry, objects) = (self.registry, self.signed.objects());
        self.propose_candidates()?;
        self.rewrites = self.drafted.clone();
        self.uncommitted.clear();
        let next = std::mem::take(&mut self.next);
        let mut topic = match (self.topic.take(), self.signed.commit) {
            (Some(topic), _) => topic,
            (None, Some(trusted)) => {
                registry.topic(&topic_of(next.events.iter().map(|it| it.skill.as_str())), trusted)?
            }
            (None, None) => return Err(Error::new(Code::Git, "the trusted branch has no commit")),
        };
        let (branch, before) = (topic.branch.clone().map(|it| it.0), registry.repo.tree_of(Some(topic.tip))?);
        for (path, node) in next.edits.iter().filter(|it| registry.below(layout::POLICIES, it.0).is_some()) {
            let waiting = objects.find(before, path)?;
            if let Some(branch) = branch.as_ref().filter(|_| waiting.is_some() && waiting != *node) {
                return Err(Error::new(Code::Exists, format!("another policy change waits on {branch}"))
                    .hint(format!(
                        "land it first with `soul submit {branch}`, or drop it with `git branch -D {branch}`"
                    )));
            }
        }
        let tree = objects.edit(before, &next.edits)?;
        if Some(tree) != before {
            topic.tip = registry.repo.put_commit(tree, &[topic.tip], message)?;
            self.keep_in_journal(topic.tip, message)?;
        }
        let commit = topic.tip.to_string();
        let placed = |event| Event { commit: commit.clone(), branch: branch.clone(), ..event };
        self.done.extend(next.events.into_iter().map(placed));
        self.topic = Some(topic);
        Ok(())
    }

    /// Moves the commit's own candidates to `skills/`, where a forge shows them as changes, and leaves out others.
    fn propose_candidates(&mut self) -> Result<()> {
        let (registry, objects) = (self.registry, self.signed.objects());
        for event in self.next.events.clone() {
            let Some(id) = &event.id else { continue };
            let staged = [id.clone(), format!("{id}.md")]
                .into_iter()
                .find_map(|entry| *self.next.edits.get(&self.registry.full(&layout::candidate(&entry)))?);
            if staged.is_some() {
                let snapshot = read_recorded(objects, staged);
                let report = skill::inspect(&snapshot, id);
                let origin = report.notes.origin.map(|it| skill::mask_secrets(&it).into());
                let notes = Notes { provenance: Some(report.provenance), origin, ..Notes::default() };
                let name = &event.skill;
                self.set(&layout::skill(name), Some(objects.put_folder(&snapshot.files)?));
                self.set(&layout::submitted(name), Some(objects.put_file(&notes.to_bytes(), false)));
                // The topic may have promoted earlier bytes, which these replace.
                self.set(&layout::current(name), self.signed.node(&layout::current(name))?);
            }
        }
        self.next
            .edits
            .retain(|path, node| node.is_none() || registry.below(layout::CANDIDATES, path).is_none());
        Ok(())
    }

    /// The newest commit of the topic that this transaction commits to.
    pub fn topic_tip(&self) -> Option<Id> {
        self.topic.as_ref().map(|topic| topic.tip)
    }

    /// Continues the topic from `tip`.
    pub fn move_topic(&mut self, tip: Id) -> Result<()> {
        match &mut self.topic {
            Some(topic) if topic.tip != tip => topic.tip = tip,
            _ => return Ok(()),
        }
        self.keep_in_journal(tip, "follow the remote")
    }

    /// Has the journal reach a topic's commit, so that deleting the branch loses nothing.
    fn keep_in_journal(&mut self, commit: Id, message: &str) -> Result<()> {
        self.plan.summary = message.lines().next().unwrap_or_default().into();
        let message = "keep the topic's commit in the journal\n";
        self.journal.add(&self.registry.repo, &self.head, Edits::new(), Some(commit), message).map(drop)
    }
}
