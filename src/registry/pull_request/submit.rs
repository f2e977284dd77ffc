//! Submitting a topic: pushing its branch, and opening the pull request that describes it.

use std::{collections::BTreeSet, slice};

use serde::Serialize;

use super::description::describe;
use crate::{
    Code, Error, Result,
    git::{Edits, Id, Node, forge},
    registry::{
        Action, Candidate, Registry, Scope, approve::ensure_approvable, event, layout, topic::Route,
        transaction::Transaction,
    },
    skill::{self, Name},
};

/// What [`Registry::submit`] did.
#[derive(Clone, Debug, Serialize)]
pub struct Submitted {
    /// The branch that was pushed.
    pub branch: String,
    /// Its commit.
    pub commit: String,
    /// Whether a pull request is now open for it.
    pub opened: bool,
    /// That pull request, or else the page that opens one.
    pub url: Option<String>,
    /// The description, in Markdown.
    pub body: String,
}

impl Registry {
    /// Pushes a candidate, or one of this user's topics by its name or its branch, and opens a pull request.
    pub fn submit(&self, id: &str) -> Result<Submitted> {
        let (trusted, remote) = self.upstream()?;
        if !self.needs_pull_request(&self.checked_out()?) {
            return Err(Error::new(Code::Usage, "commits here do not go by pull request")
                .hint("check out the trusted branch, and set `review: pull-request` in .soul/config.yaml"));
        }
        let (topic, candidate) = self.find_submission(id, trusted)?;
        let branch = self.topic_branch(&topic)?;
        let reference = format!("refs/heads/{branch}");
        let fetched = self.repo.fetch(&remote.address, &[&reference, &remote.reference], &[trusted])?;
        let theirs = fetched.get(&reference).copied();
        let open = self.if_open(theirs, trusted)?;

        let (tip, _) = self.transact_by(&Route::About(topic), |transaction| {
            let survey = match &candidate {
                Some(it) => Some(transaction.reconcile(&Scope::of(it.spots()), &BTreeSet::from([&it.name]))?),
                None => None,
            };
            if let Some((ours, theirs)) = transaction.topic_tip().zip(open) {
                transaction.move_topic(if ours == trusted { theirs } else { self.join(ours, theirs)? })?;
            }
            if let Some((seen, survey)) = candidate.as_ref().zip(survey) {
                transaction.put_on_topic(survey.unchanged(seen)?)?;
            }
            Ok(transaction.topic_tip())
        })?;
        let tip = tip.filter(|&tip| tip != trusted);
        let tip =
            tip.ok_or_else(|| Error::new(Code::Exists, format!("`{id}` is already on the trusted branch")))?;

        let pushed = theirs.filter(|&it| self.repo.reaches(tip, it)).unwrap_or(trusted);
        self.ensure_no_secret(&branch, tip, pushed)?;
        let mut request = self.read_pull_request(branch.clone(), tip)?;
        self.gate().judge(&mut request.candidates)?;
        // A forge may keep a branch that was squashed. Only such a spent one is ever replaced.
        self.push_branch(&remote, &branch, tip, theirs.is_some() && open.is_none())?;

        let (message, body) = (self.repo.commit(tip)?.message, describe(&request));
        let title = match &*request.candidates {
            [one] => format!("{} {}", if one.refines.is_some() { "Refine" } else { "Add" }, one.id),
            [] => message.lines().next().unwrap_or_default().to_owned(),
            several => format!("Change {} skills", several.len()),
        };
        let opened = forge::open(&self.repo, &remote, &branch, &title, &body)?;
        let url = opened.clone().or_else(|| forge::link(&remote, &branch));
        Ok(Submitted { branch, commit: tip.to_string(), opened: opened.is_some(), url, body })
    }

    /// The topic that `id` stands for, and the candidate to put on it.
    fn find_submission(&self, id: &str, trusted: Id) -> Result<(String, Option<Candidate>)> {
        match self.candidate(id) {
            Ok(it) if it.has_finding("secret") => {
                Err(Error::new(Code::Held, format!("`{}` holds a secret, so it is not pushed", it.id))
                    .hint(format!("`soul show {}` says where; take it out", it.word())))
            }
            // Holds are for the reviewer to allow.
            Ok(it) => ensure_approvable(&it, &it.holds()).map(|()| (it.name.to_string(), Some(it))),
            Err(error) if error.code == Code::NotFound => {
                let topic = id.strip_prefix(&self.topic_branch("")?).unwrap_or(id);
                if topic.parse::<Name>().is_ok() && self.topic(topic, trusted)?.tip != trusted {
                    return Ok((topic.into(), None));
                }
                Err(Error { message: format!("there is no candidate or open topic named `{id}`"), ..error })
            }
            Err(error) => Err(error),
        }
    }

    /// A commit with both this clone's work on a topic and what reviewers have pushed. Ours wins a clash.
    fn join(&self, ours: Id, theirs: Id) -> Result<Id> {
        if self.repo.reaches(theirs, ours) {
            return Ok(theirs);
        }
        if self.repo.reaches(ours, theirs) {
            return Ok(ours);
        }
        let edits: Edits = self.proposed(ours, theirs)?.into_iter().map(|it| (it.path, it.new)).collect();
        let tree = self.repo.objects.edit(self.repo.tree_of(Some(theirs))?, &edits)?;
        let joined = self.repo.put_commit(tree, &[theirs, ours], "merge what reviewers pushed\n")?;
        self.repo.store_staged().map(|()| joined)
    }

    /// Looks at every commit, since a push sends also what a later one took out.
    fn ensure_no_secret(&self, branch: &str, tip: Id, since: Id) -> Result<()> {
        for commit in self.repo.walk(&[tip], Some(since))? {
            let commit = commit?;
            for changed in self.differences(commit.parents.first().copied(), commit.id)? {
                let Some((name, node)) = self.below(layout::SKILLS, &changed.path).zip(changed.new) else {
                    continue;
                };
                if self.repo.objects.files(node)?.iter().any(|it| !skill::find_secrets(&it.bytes).is_empty())
                {
                    return Err(Error::new(
                        Code::Held,
                        format!("`{name}` holds a secret on {branch}, so it is not pushed"),
                    )
                    .hint(format!("take it out, and start again after `git branch -D {branch}`")));
                }
            }
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Commits a candidate to the topic, unless that has these very bytes.
    fn put_on_topic(&mut self, candidate: &Candidate) -> Result<()> {
        let root = self.registry.tree_at(self.topic_tip())?;
        let there = self.signed.objects().find(root, &layout::skill(&candidate.name))?;
        if there == Some(Node::of_folder(&candidate.read()?.files)) {
            return Ok(());
        }
        let event = candidate.event(Action::Draft);
        let message = event::message(slice::from_ref(&event), "", "");
        self.include(candidate)?;
        self.report(event);
        self.commit_to_topic(&message)
    }
}
