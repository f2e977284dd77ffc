//! Every candidate that history remembers, whatever became of it.

use std::collections::HashSet;

use super::{Action, Registry, event, layout};
use crate::{
    Result,
    skill::{MAIN_FILE, NOTES_FILE, Notes},
};

/// A larger file is passed over.
const FILE_BYTES: usize = 1 << 20;

impl Registry {
    /// Gives `visit` the origin and main file of each revision that was drafted or rejected, on the
    /// checked-out branch or in the journal.
    pub(crate) fn visit_past_candidates(
        &self,
        mut visit: impl FnMut(Option<&str>, Option<&[u8]>),
    ) -> Result<()> {
        let (head, objects, mut seen) = (self.repo.head()?, &self.repo.objects, HashSet::new());
        let tips: Vec<_> = head.commit.into_iter().chain(self.journal(&head)?.tip).collect();
        for commit in self.repo.walk(&tips, None)? {
            let commit = commit?;
            if !event::actions_in(&commit.message).any(|it| matches!(it.0, Action::Draft | Action::Reject)) {
                continue;
            }
            let (before, after) =
                (self.tree_at(commit.parents.first().copied())?, self.tree_at(Some(commit.id))?);
            let changes = objects.differences(before, after, layout::CANDIDATES, 1)?;
            let folders =
                changes.into_iter().flat_map(|(_, old, new)| [old, new]).filter_map(|it| it?.as_folder());
            for folder in folders.filter(|&folder| seen.insert(folder)) {
                let read = |name| objects.file(Some(folder), name, FILE_BYTES).ok().flatten();
                let origin = read(NOTES_FILE).and_then(|bytes| Notes::parse(&bytes).ok()?.origin);
                visit(origin.as_deref(), read(MAIN_FILE).as_deref());
            }
        }
        Ok(())
    }
}
