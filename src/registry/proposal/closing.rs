//! Clearing a proposal away, finished or given up. What was signed stays under `.soul`.

use std::fs;

use super::{Proposed, Stage, scoping::shown_as};
use crate::{
    Result,
    registry::{Action, Drafts, Event, Registry, layout},
};

impl Registry {
    /// Removes exactly this revision of a proposal, and its hand-off.
    ///
    /// If it is not finished, its scope and its Beta's approval are cancelled. The Beta's files stay.
    pub fn close(&self, seen: &Proposed, reason: &str) -> Result<Vec<Event>> {
        let name = &seen.name;
        let ((), mut events) = self.transact(|transaction| {
            let signed = transaction.signed;
            let is_seen = |now: &Proposed| {
                now.digest == seen.digest && (now.stage == Stage::Finished) == (seen.stage == Stage::Finished)
            };
            signed.proposed(name)?.filter(is_seen).ok_or_else(|| seen.superseded())?;
            transaction.stage_proposal(name)?;
            transaction.commit_to(transaction.drafts, "")?;

            let mut cancelled = Vec::new();
            if let Some((ledger, current)) = signed.history(name)? {
                let approvals =
                    ledger.pending(current).into_iter().filter(|it| ledger.scope_of(it.1).is_some());
                cancelled.extend(approvals.chain(ledger.open_scopes(current)).map(|(id, _)| id));
            }
            let (mut on_branch, mut local) = (Vec::new(), Vec::new());
            for path in [layout::proposal(name), layout::handoff(name)] {
                if transaction.on_branch(&path)?.is_some() { &mut on_branch } else { &mut local }.push(path);
            }
            let changes_branch = !on_branch.is_empty() || !cancelled.is_empty();
            local.iter().for_each(|path| _ = transaction.write(path, None));
            // What only this machine has must not wait for a pull request.
            if !changes_branch || transaction.drafts == Drafts::Journal && on_branch.is_empty() {
                transaction.report(seen.event(Action::Close));
                transaction.commit_to(transaction.drafts, reason)?;
            }
            if changes_branch {
                on_branch.iter().for_each(|path| _ = transaction.write(path, None));
                cancelled.into_iter().for_each(|id| transaction.cancel(id, name));
                transaction.report(seen.event(Action::Close));
                transaction.commit(reason)?;
            }
            Ok(())
        })?;
        self.unshow(|shown| shown.forget(&shown_as(seen)));
        // This removes only a workspace that is still empty.
        fs::remove_dir(self.root.join(layout::candidate(name))).ok();
        Ok(events.split_off(events.len().saturating_sub(1)))
    }
}
