//! Making staged commits real: refs, index and files move together, or are caught up after a crash.
//!
//! The plan is written down first. Moving a ref is the point of no return: before it, recovery drops
//! the plan; after it, recovery finishes it.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Head, Id, Quarantine, Repo, Rewrite, Stamp, index::locked, store};
use crate::{At, Code, Error, Result, error::if_present};

/// One compare-and-swap.
#[derive(Debug, Serialize, Deserialize)]
pub struct RefMove {
    pub name: String,
    pub from: Option<Id>,
    pub to: Id,
}

/// Everything that one transaction changes. Paths are relative to the working folder.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Publication {
    /// The reflog message.
    pub summary: String,
    pub refs: Vec<RefMove>,
    /// The checked-out branch's new commit and its tree, if it moves.
    pub head: Option<(Id, Id)>,
    /// The paths at which the index must match that commit.
    pub index: BTreeSet<String>,
    pub rewrites: Vec<Rewrite>,
    /// The files that git is to update, after those.
    #[serde(default)]
    pub checkout: Option<super::Checkout>,
}

/// The right to write to this working folder, among Soul's processes. It ends with the process.
pub struct Lock(#[expect(dead_code, reason = "closing the file unlocks it")] fs::File);

impl Repo {
    /// Waits for other Soul processes, and finishes what a dead one left.
    pub fn lock(&self, quarantine: &Quarantine) -> Result<Lock> {
        if self.common_dir().join("reftable/tables.list").exists() {
            return Err(Error::new(
                Code::Git,
                "Soul cannot write to a repository whose refs are in a reftable",
            )
            .hint("`git refs migrate --ref-format=files` converts it"));
        }
        let (file, path) = self.lock_file()?;
        file.lock().at(path)?;
        self.recover(quarantine).map(|()| Lock(file))
    }

    /// Finishes what a dead process left, unless a live one is at work.
    pub fn recover_if_abandoned(&self, quarantine: &Quarantine) -> Result<()> {
        if !self.plan_path().exists() {
            return Ok(());
        }
        let (file, _) = self.lock_file()?;
        if file.try_lock().is_ok() { self.recover(quarantine) } else { Ok(()) }
    }

    /// Carries out `plan`, provided that `HEAD` and the index are as they were when it was made.
    pub fn publish(
        &self,
        _: &Lock,
        seen: (&Head, Stamp),
        plan: &Publication,
        quarantine: &Quarantine,
    ) -> Result<()> {
        self.ensure_no_links(plan.rewrites.iter().flat_map(Rewrite::paths))?;
        self.objects.flush()?;
        let path = self.plan_path();
        let bytes = serde_json::to_vec(plan).expect("a plan is plain data");
        fs::File::create(&path)
            .and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_data()))
            .at(&path)?;
        store::sync(&self.git_dir().join("soul"))?;

        let begun = self.lock_index().and_then(|index_lock| {
            self.ensure_no_operation()?;
            // A checkout or fast-forward changes files before it moves a ref. What was read then is not an edit.
            if self.head()? != *seen.0 || self.index_stamp() != seen.1 {
                return Err(overtaken());
            }
            let next_index = self.next_index(&index_lock, plan.head, &plan.index)?;
            self.move_refs(&plan.refs.iter().collect::<Vec<_>>(), &plan.summary)?;
            Ok((index_lock, next_index))
        });
        match begun {
            Ok((index_lock, next_index)) => {
                self.catch_up(plan, next_index, quarantine).map_err(unfinished)?;
                drop(index_lock);
                fs::remove_file(&path).at(&path)
            }
            Err(error) if self.has_begun(plan)? => Err(unfinished(error)),
            Err(error) => fs::remove_file(&path).at(&path).and(Err(error)),
        }
    }

    fn recover(&self, quarantine: &Quarantine) -> Result<()> {
        let path = self.plan_path();
        let Some(bytes) = if_present(fs::read(&path)).at(&path)? else { return Ok(()) };
        // A plan that is cut short was never acted on.
        if let Ok(plan) = serde_json::from_slice::<Publication>(&bytes) {
            let index_lock = self.lock_index()?;
            self.clear_next_index()?;
            self.release_ref_locks(&plan)?;
            if self.has_begun(&plan)? {
                tracing::info!("finishing an interrupted `{}`", plan.summary);
                let behind = |it: &&RefMove| self.tip(&it.name).is_ok_and(|tip| tip == it.from);
                self.move_refs(&plan.refs.iter().filter(behind).collect::<Vec<_>>(), &plan.summary)?;
                // If the user has moved on, the files are theirs now, and the next scan sorts them out.
                if plan
                    .head
                    .is_none_or(|(commit, _)| self.head().is_ok_and(|head| head.commit == Some(commit)))
                {
                    self.ensure_no_links(plan.rewrites.iter().flat_map(Rewrite::paths))?;
                    self.catch_up(&plan, self.next_index(&index_lock, plan.head, &plan.index)?, quarantine)?;
                }
            }
        }
        fs::remove_file(&path).at(&path)
    }

    fn has_begun(&self, plan: &Publication) -> Result<bool> {
        plan.refs.iter().try_fold(false, |begun, it| Ok(begun || self.tip(&it.name)? == Some(it.to)))
    }

    fn move_refs(&self, moves: &[&RefMove], summary: &str) -> Result<()> {
        let (repository, who) = (store::open_durable(self.git_dir())?, self.identity()?);
        let mut transaction = repository.transaction()?;
        for RefMove { name, from, to } in moves {
            let lock = self.ref_lock(name);
            // libgit2 would make these too, and sync none.
            let folders = lock.ancestors().skip(1).take(name.matches('/').count());
            folders.collect::<Vec<&Path>>().into_iter().rev().try_for_each(store::make_folder)?;
            transaction.lock_ref(name).map_err(|error| match error.code() {
                git2::ErrorCode::Locked => locked(&lock),
                _ => error.into(),
            })?;
            if self.tip(name)? != *from {
                return Err(overtaken());
            }
            transaction.set_target(name, to.0, Some(&who), &format!("soul: {summary}"))?;
        }
        Ok(transaction.commit()?)
    }

    /// Deletes the ref locks of a dead process: those that are empty or hold its new value.
    fn release_ref_locks(&self, plan: &Publication) -> Result<()> {
        for RefMove { name, to, .. } in &plan.refs {
            let lock = self.ref_lock(name);
            if fs::read_to_string(&lock).is_ok_and(|held| to.to_string().starts_with(held.trim())) {
                fs::remove_file(&lock).at(&lock)?;
            }
        }
        Ok(())
    }

    fn ref_lock(&self, name: &str) -> PathBuf {
        if name == "HEAD" { self.git_dir() } else { self.common_dir() }.join(format!("{name}.lock"))
    }

    /// Brings the index and the files to where the refs are.
    fn catch_up(
        &self,
        plan: &Publication,
        next_index: Option<PathBuf>,
        quarantine: &Quarantine,
    ) -> Result<()> {
        next_index.iter().try_for_each(|next| self.install_index(next))?;
        self.rewrite_all(&plan.rewrites, quarantine)?;
        plan.checkout.map_or(Ok(()), |it| self.check_out(it, quarantine))
    }

    fn plan_path(&self) -> PathBuf {
        self.git_dir().join("soul/plan-v1.json")
    }

    fn lock_file(&self) -> Result<(fs::File, PathBuf)> {
        let path = self.git_dir().join("soul/write-lock");
        store::make_folder(&self.git_dir().join("soul"))?;
        Ok((fs::File::create(&path).at(&path)?, path))
    }
}

/// Words a failure that came after the point of no return.
pub fn unfinished(error: Error) -> Error {
    Error::new(error.code, format!("the change is committed, but not finished: {error}"))
        .hint("put that right, and the next command finishes it")
}

fn overtaken() -> Error {
    Error::new(Code::Busy, "git changed the repository meanwhile").hint("try again")
}
