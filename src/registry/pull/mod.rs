//! Following the remote: fetch, verify, and only then advance the trusted branch.
//!
//! `merge` makes the commit to advance to, `admit` judges it against a copy of the pins, and `files`
//! works out what that means for the working folder. One publication then moves all of it.

mod admit;
mod files;
mod merge;

use std::{collections::BTreeSet, thread, time::Duration};

use serde::Serialize;

use super::{Registry, signed::Signed, trusting::untrusted};
use crate::{
    Code, Error, Result,
    git::{Edits, Head, Id, Publication, RefMove, unfinished},
    skill::Name,
};

/// How often to start again when somebody commits at the same moment.
const ATTEMPTS: u32 = 40;

/// What the user has decided to take from the remote, though Soul would refuse it.
#[derive(Clone, Debug, Default)]
pub struct Accept {
    /// A history that does not descend from the one last pulled.
    pub rewrite: bool,
    /// The remote's state of these skills, even if it is behind this machine's or has forked from it.
    pub theirs: BTreeSet<Name>,
}

/// What a pull did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Pulled {
    /// The remote's name.
    pub remote: String,
    /// The trusted branch.
    pub branch: String,
    /// Its commit before.
    pub from: String,
    /// Its commit now.
    pub to: String,
    /// Whether local commits were merged with the remote's.
    pub merged: bool,
    /// The skills that came, went, or changed in revision or state.
    pub changed: Vec<Name>,
    /// The ids of local drafts that were taken away, having landed or been rejected.
    pub tidied: Vec<String>,
    /// Local drafts that gave their id up to one from the remote.
    pub renamed: Vec<Renamed>,
}

impl Pulled {
    /// Whether the trusted branch moved.
    pub fn advanced(&self) -> bool {
        self.from != self.to
    }
}

/// A draft's move within `skills-candidates/`.
#[derive(Clone, Debug, Serialize)]
pub struct Renamed {
    /// Its old entry.
    pub from: String,
    /// Its new one.
    pub to: String,
}

/// One fetched tip, on its way in.
struct Pull<'r> {
    registry: &'r Registry,
    accept: &'r Accept,
    remote: String,
    branch: String,
    theirs: Id,
}

impl Registry {
    /// Advances the trusted branch to the remote's, if that verifies. A refusal leaves what is served as it is.
    pub fn pull(&self) -> Result<Pulled> {
        self.pull_accepting(&Accept::default())
    }

    /// [`Registry::pull`], with exceptions.
    pub fn pull_accepting(&self, accept: &Accept) -> Result<Pulled> {
        let trust = self.trust_record()?.filter(|trust| trust.registry.is_some());
        let trust = trust.ok_or_else(|| untrusted(None))?;
        let remote = self.repo.remote(&trust.branch)?;
        let have = [trust.reference(), accepted_ref(&trust.branch)].map(|name| self.repo.tip(&name));
        let have: Vec<_> = have.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        let fetched = self.repo.fetch(&remote.address, &[&remote.reference], &have)?;
        let theirs = *fetched.get(&remote.reference).ok_or_else(|| {
            Error::new(Code::Remote, format!("{} has no {}", remote.address, remote.reference))
                .hint("`git push` the trusted branch there first")
        })?;
        if self.claimed_id(Some(theirs))? != trust.registry {
            return Err(Error::new(
                Code::Untrusted,
                format!("{} holds another registry, or none", remote.address),
            )
            .hint("check the address with `git remote -v`"));
        }
        let tracking =
            format!("refs/remotes/{}/{}", remote.name, remote.reference.trim_start_matches("refs/heads/"));
        let pull = Pull { registry: self, accept, remote: remote.name, branch: trust.branch, theirs };
        for _ in 1..ATTEMPTS {
            match pull.attempt(&tracking) {
                Err(error) if error.code == Code::Busy && self.repo.operation().is_none() => {
                    thread::sleep(Duration::from_millis(50));
                }
                outcome => return outcome,
            }
        }
        pull.attempt(&tracking)
    }
}

/// The remote's tip as last accepted. Unlike the remote-tracking ref, `git fetch` leaves it alone.
fn accepted_ref(branch: &str) -> String {
    format!("refs/soul/accepted/{branch}")
}

impl Pull<'_> {
    fn attempt(&self, tracking: &str) -> Result<Pulled> {
        let (registry, repo, theirs) = (self.registry, &self.registry.repo, self.theirs);
        let lock = repo.lock(&registry.quarantine())?;
        let (stamp, head, before) = (repo.index_stamp(), repo.head()?, registry.served()?);
        let ours = before.commit.ok_or_else(|| Error::new(Code::Git, "the trusted branch does not exist"))?;
        let (reference, accepted) = (format!("refs/heads/{}", self.branch), accepted_ref(&self.branch));
        let rewritten = self.rewritten(repo.tip(&accepted)?.or(repo.tip(tracking)?))?;

        let (remote, branch, from) = (self.remote.clone(), self.branch.clone(), ours.to_string());
        let mut pulled = Pulled { remote, branch, to: from.clone(), from, ..Pulled::default() };
        let mut plan = Publication { summary: "pull".into(), ..Publication::default() };
        let mut targets = vec![(accepted, theirs), (tracking.to_owned(), theirs)];
        let mut displaced = Vec::new();
        if rewritten.is_some() || !repo.reaches(ours, theirs) {
            self.ensure_can_move(&reference)?;
            let mut after = self.rehearse(&before, theirs)?;
            let decided = self.decided(&before, &after)?;
            let joined = self.join(&before, &after, rewritten, &decided, &mut pulled)?;
            if joined != theirs {
                // The remote's tip alone may have pinned what the merge does not keep.
                after = self.rehearse(&before, joined)?;
            }
            pulled.changed = self.admit(&before, &after)?;

            let mut forgotten = Edits::new();
            if head.reference == reference {
                let update = self.update_files(&before, &after, &decided, &mut plan, &mut pulled)?;
                if let Some(scope) = update.unrecorded {
                    drop(lock);
                    self.record(&scope)?;
                    return Err(Error::new(Code::Busy, "drafts keep changing").hint("try again"));
                }
                (forgotten, displaced) = (update.forgotten, update.displaced);
            }
            (pulled.to, pulled.merged) = (joined.to_string(), joined != theirs);
            targets.extend(self.journal_after(&head, pulled.merged.then_some(joined), &forgotten)?);
            targets.extend(rewritten.map(|_| (format!("refs/soul/replaced/{ours}"), ours)));
            plan.refs.extend((joined != ours).then_some(RefMove {
                name: reference,
                from: Some(ours),
                to: joined,
            }));
        }
        for (name, to) in targets {
            let from = repo.tip(&name)?;
            plan.refs.extend((from != Some(to)).then_some(RefMove { name, from, to }));
        }
        if !plan.refs.is_empty() {
            self.set_aside(&displaced)?;
            repo.publish(&lock, (&head, stamp), &plan, &registry.quarantine())?;
            pulled.renamed.extend(displaced);
            self.pin(&before, pulled.advanced()).map_err(unfinished)?;
        }
        Ok(pulled)
    }

    fn ensure_can_move(&self, reference: &str) -> Result<()> {
        self.registry.repo.ensure_idle()?;
        if self.registry.repo.is_checked_out_elsewhere(reference) {
            return Err(Error::new(Code::Conflict, format!("`{}` is checked out elsewhere", self.branch))
                .hint("pull in that working folder, which `git worktree list` shows"));
        }
        Ok(())
    }

    /// The state that `before` would be in at `commit`. No pin moves.
    fn rehearse<'r>(&self, before: &Signed<'r>, commit: Id) -> Result<Signed<'r>> {
        let mut after = before.rehearsal(&self.accept.theirs)?;
        after.refresh(|| Ok(Some(commit))).map(|()| after)
    }

    /// The tip last accepted, if the remote has left it behind and the user agrees to that.
    fn rewritten(&self, accepted: Option<Id>) -> Result<Option<Id>> {
        match accepted.filter(|&accepted| !self.registry.repo.reaches(self.theirs, accepted)) {
            Some(accepted) if !self.accept.rewrite => Err(Error::new(
                Code::Unverified,
                format!("`{}` was rewritten or rolled back: it no longer has commit {accepted}", self.remote),
            )
            .hint("ask who did it; if it was meant, run `soul pull --accept-rewrite`")),
            rewritten => Ok(rewritten),
        }
    }

    /// Pins what was just pulled, before anything can roll it back.
    fn pin(&self, before: &Signed, advanced: bool) -> Result<()> {
        for name in self.accept.theirs.iter().filter(|_| advanced) {
            before.pins.forget(name)?;
        }
        self.registry.served().map(drop)
    }

    /// Where the journal goes, so that it reaches the merge and has lost the `forgotten` drafts.
    fn journal_after(
        &self,
        head: &Head,
        merge: Option<Id>,
        forgotten: &Edits,
    ) -> Result<Option<(String, Id)>> {
        let (repo, journal) = (&self.registry.repo, self.registry.journal(head)?);
        let kept = journal.tip.filter(|&tip| merge.is_none_or(|merge| !repo.reaches(merge, tip)));
        let Some(tip) = kept else { return Ok(merge.map(|merge| (journal.name, merge))) };
        let old = repo.commit(tip)?.tree;
        let tree = journal.drafts.map_or(Ok(old), |drafts| repo.objects.edit(Some(drafts), forgotten))?;
        if tree == old && merge.is_none() {
            return Ok(None);
        }
        let parents: Vec<_> = [tip].into_iter().chain(merge).collect();
        Ok(Some((journal.name, repo.put_commit(tree, &parents, "follow a pull\n")?)))
    }
}
