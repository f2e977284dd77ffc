//! Topics: the branches that commits go to when the trusted branch changes only by pull request.
//!
//! A topic proposes one step from the trusted branch. It is therefore judged by that branch's state
//! and policy, to which it adds nothing but its signatures.

use std::collections::BTreeSet;

use super::{
    Drafts, Event, Registry, layout, reconcile::read_recorded, signed::Signed, standing::unless_oversize,
    transaction::Transaction,
};
use crate::{
    Code, Error, Result,
    git::{Id, Node},
    skill::{self, Digest, Name, Notes},
    trust::Block,
};

/// The most paths that one topic may change. Trees can name one subtree many times over.
const MOST_PATHS: usize = 200_000;

/// Where a transaction's decisions go.
#[derive(Clone, Debug)]
pub enum Route {
    /// To the checked-out branch or, under review by pull request, to the topic that they turn out to be about.
    Usual,
    /// The same, for a topic that is known beforehand, so that its signatures count.
    About(String),
    /// On top of a pull request's commit. No branch of this clone moves.
    Onto(Id),
}

impl Route {
    /// The route for a decision on these skills.
    pub fn about<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::About(topic_of(names))
    }
}

/// A topic as a transaction finds it.
pub struct Topic {
    /// Its branch in this clone, and what that points to.
    pub branch: Option<(String, Option<Id>)>,
    /// The commit to build on.
    pub tip: Id,
}

/// A path from the repository's top that differs between two commits: a whole skill, or else one file.
pub struct Difference {
    pub path: String,
    pub old: Option<Node>,
    pub new: Option<Node>,
}

fn topic_of<'a>(subjects: impl IntoIterator<Item = &'a str>) -> String {
    match &*Vec::from_iter(BTreeSet::from_iter(subjects)) {
        [only] => (*only).to_owned(),
        several => format!("batch-{}", &Digest::of(several.join(" ")).short()[..8]),
    }
}

impl Registry {
    /// Whether commits to this state's branch must go by pull request.
    pub(super) fn needs_pull_request(&self, signed: &Signed) -> bool {
        // A slip in editing the file must not send a commit to the trusted branch.
        let committed = || {
            let bytes = signed.objects().file(signed.root, layout::CONFIG, layout::SMALL_FILE).ok()??;
            crate::yaml::parse_yaml::<layout::Config>(&bytes).ok()
        };
        signed.served
            && signed.id.is_some()
            && self
                .config()
                .ok()
                .or_else(committed)
                .is_some_and(|it| it.review == layout::Review::PullRequest)
    }

    /// This user's branch for `topic`.
    pub(super) fn topic_branch(&self, topic: &str) -> Result<String> {
        let author = match self.repo.user_name().and_then(|name| Name::slug(&name)) {
            Some(name) => name.to_string(),
            None => Digest::of(self.trust_record()?.map(|it| it.checkout).unwrap_or_default()).short(),
        };
        Ok(format!("soul/{author}/{topic}"))
    }

    /// Continues this user's `topic` if it is open, and otherwise starts it from `trusted`.
    pub(super) fn topic(&self, topic: &str, trusted: Id) -> Result<Topic> {
        let branch = self.topic_branch(topic)?;
        let from = self.repo.tip(&format!("refs/heads/{branch}"))?;
        Ok(Topic { tip: self.if_open(from, trusted)?.unwrap_or(trusted), branch: Some((branch, from)) })
    }

    /// `tip`, unless it has landed or been overtaken. Content decides, since a squash keeps no commit.
    pub(super) fn if_open(&self, tip: Option<Id>, trusted: Id) -> Result<Option<Id>> {
        let Some(tip) = tip.filter(|&tip| !self.repo.reaches(trusted, tip)) else { return Ok(None) };
        let tree = self.repo.tree_of(Some(trusted))?;
        for Difference { path, old, .. } in self.proposed(tip, trusted)? {
            if self.repo.objects.find(tree, &path)? != old {
                return Ok(None);
            }
        }
        Ok(Some(tip))
    }

    /// What `tip` has changed since it parted from `other`.
    pub(super) fn proposed(&self, tip: Id, other: Id) -> Result<Vec<Difference>> {
        self.differences(self.repo.merge_base(tip, other), tip)
    }

    /// What differs between two commits, by path.
    pub(super) fn differences(&self, old: Option<Id>, new: Id) -> Result<Vec<Difference>> {
        let objects = &self.repo.objects;
        let mut folders = vec![(String::new(), self.repo.tree_of(old)?, self.repo.tree_of(Some(new))?)];
        let (mut found, mut steps) = (Vec::new(), 0);
        while let Some((folder, old, new)) = folders.pop() {
            for (name, old, new) in objects.tree(old)?.changes(&*objects.tree(new)?) {
                steps += 1;
                if steps > MOST_PATHS {
                    return Err(Error::new(
                        Code::Limit,
                        format!("the branch changes over {MOST_PATHS} paths"),
                    ));
                }
                let path = format!("{folder}{name}");
                let is_folder = [old, new].into_iter().flatten().all(|it| it.as_folder().is_some());
                if is_folder && self.below(layout::SKILLS, &path).is_none() {
                    folders.push((path + "/", old.map(|it| it.id), new.map(|it| it.id)));
                } else {
                    found.push(Difference { path, old, new });
                }
            }
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }

    /// The rest of a path from the repository's top, if it leads into this folder of the registry.
    pub(super) fn below<'p>(&self, folder: &str, path: &'p str) -> Option<&'p str> {
        path.strip_prefix(&self.prefix)?.strip_prefix(folder)?.strip_prefix('/')
    }

    /// The block that a difference adds as a copy.
    pub(super) fn added_block(&self, difference: &Difference) -> Result<Option<Block>> {
        let Difference { path, old: None, new: Some(node) } = difference else { return Ok(None) };
        if !node.is_file() || self.below(layout::APPROVALS, path).is_none() {
            return Ok(None);
        }
        let copy = unless_oversize(self.repo.objects.blob(node.id, Block::MAX_BYTES).map(Some))?;
        let is_in_place =
            |copy: &Vec<u8>| *path == self.prefix.clone() + &*layout::approval(Digest::of(copy));
        Ok(copy.filter(is_in_place).and_then(|copy| Block::parse(&copy)))
    }

    /// The checked-out state for showing the queue: it counts the signatures of every open topic in this clone.
    pub(super) fn checked_out_with_topics(&self) -> Result<Signed<'_>> {
        self.with_topics(self.checked_out_with_trailers()?)
    }

    pub(super) fn with_topics<'r>(&self, mut signed: Signed<'r>) -> Result<Signed<'r>> {
        if let Some(trusted) = signed.commit.filter(|_| self.needs_pull_request(&signed)) {
            let tips = self
                .repo
                .tips("refs/heads/soul/")?
                .into_iter()
                .chain(self.repo.tips("refs/remotes/*/soul/")?);
            for tip in BTreeSet::from_iter(tips) {
                let open = self.if_open(Some(tip), trusted);
                // Anybody can push a branch, and a bad one must not cost the whole list.
                if let Err(error) = open.and_then(|it| it.map_or(Ok(()), |tip| signed.count_topic(tip))) {
                    tracing::debug!("the signatures of {tip} are not counted: {error}");
                }
            }
        }
        Ok(signed)
    }
}

impl Signed<'_> {
    /// Counts the signatures that `tip` adds to this state. Nothing is pinned or cached.
    pub fn count_topic(&mut self, tip: Id) -> Result<()> {
        let (Some(trusted), Some(id)) = (self.commit, self.id) else { return Ok(()) };
        for difference in self.registry.proposed(tip, trusted)? {
            self.count(self.registry.added_block(&difference)?.iter().flat_map(|it| it.attestations(id)));
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Stages the next commit under review by pull request: the queue's own affairs stay on this machine.
    pub(super) fn commit_for_review(&mut self, message: &str) -> Result<()> {
        use super::Action::{Draft, Reject};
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
    pub(super) fn commit_to_topic(&mut self, message: &str) -> Result<()> {
        let (registry, objects) = (self.registry, self.signed.objects());
        self.propose_candidates()?;
        self.spare_disk();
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
                .find_map(|entry| *self.next.edits.get(&self.full(&layout::candidate(&entry)))?);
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
}
