//! Topics: the branches that commits go to when the trusted branch changes only by pull request.
//!
//! A topic proposes one step from the trusted branch. It is therefore judged by that branch's state
//! and policy, to which it adds nothing but its signatures.

use std::collections::BTreeSet;

use super::{Registry, layout, signed::Signed, standing::unless_oversize};
use crate::{
    Code, Error, Result,
    git::{Id, Node},
    skill::{Digest, Name},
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
pub struct ChangedPath {
    pub path: String,
    pub old: Option<Node>,
    pub new: Option<Node>,
}

/// What the topic for a decision on these skills is called.
pub fn topic_of<'a>(subjects: impl IntoIterator<Item = &'a str>) -> String {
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
        for ChangedPath { path, old, .. } in self.proposed(tip, trusted)? {
            if self.repo.objects.find(tree, &path)? != old {
                return Ok(None);
            }
        }
        Ok(Some(tip))
    }

    /// What `tip` has changed since it parted from `other`.
    pub(super) fn proposed(&self, tip: Id, other: Id) -> Result<Vec<ChangedPath>> {
        self.differences(self.repo.merge_base(tip, other), tip)
    }

    /// What differs between two commits, by path.
    pub(super) fn differences(&self, old: Option<Id>, new: Id) -> Result<Vec<ChangedPath>> {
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
                    found.push(ChangedPath { path, old, new });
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
    pub(super) fn added_block(&self, difference: &ChangedPath) -> Result<Option<Block>> {
        let ChangedPath { path, old: None, new: Some(node) } = difference else { return Ok(None) };
        if !node.is_file() || self.below(layout::APPROVALS, path).is_none() {
            return Ok(None);
        }
        let copy = unless_oversize(self.repo.objects.blob(node.id, Block::MAX_BYTES).map(Some))?;
        let is_in_place = |copy: &Vec<u8>| *path == self.full(&layout::approval(Digest::of(copy)));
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
