//! Reading approvals out of commit messages: those that have no copy yet, and those whose copy is gone.

use std::collections::BTreeMap;

use super::{
    Registry,
    database::{self, Packed, column, execute},
    layout,
    signed::Signed,
};
use crate::{
    Result,
    git::{Commit, Id},
    skill::Digest,
    trust::Block,
};

const SCHEMA: &str = "CREATE TABLE scans (reference PRIMARY KEY, scan);";

/// The tip that was scanned, and the blocks up to it that never had a copy.
type Scan = (Option<Id>, BTreeMap<Digest, String>);

impl Registry {
    /// The state of the checked-out branch, counting signatures that have arrived only as trailers.
    pub(super) fn checked_out_with_trailers(&self) -> Result<Signed<'_>> {
        let mut signed = self.checked_out()?;
        if let Some(tip) = signed.commit.filter(|_| signed.id.is_some()) {
            let mut blocks = Vec::new();
            for (hash, text) in self.never_copied(tip, if signed.served { "served" } else { "other" })? {
                if signed.node(&layout::approval(hash))?.is_none() {
                    blocks.extend(Block::parse(text.as_bytes()));
                }
            }
            signed.admit(blocks)?;
        }
        Ok(signed)
    }

    /// A block that once had a copy is left out: its loss is a rollback, which only a person may undo.
    fn never_copied(&self, tip: Id, slot: &str) -> Result<BTreeMap<Digest, String>> {
        database::with_cache(&self.cache_dir(), "trailers", SCHEMA, false, |cache| {
            let stored =
                column::<Packed<Scan>>(&cache, "SELECT scan FROM scans WHERE reference = ?", [slot])?.pop();
            let stored = stored
                .map(|Packed(scan)| scan)
                .filter(|(old, _)| old.is_some_and(|old| self.repo.reaches(tip, old)));
            let (since, mut blocks) = stored.unwrap_or_default();
            if since != Some(tip) {
                // The walk starts at the tip, and a block's newest mention decides.
                let mut newest = BTreeMap::new();
                for commit in self.repo.walk(&[tip], since)? {
                    for (block, hash, copied) in self.blocks_in(&commit?)? {
                        newest.entry(hash).or_insert_with(|| (!copied).then(|| block.to_string()));
                    }
                }
                blocks.retain(|hash, _| !newest.contains_key(hash));
                blocks.extend(newest.into_iter().filter_map(|(hash, text)| Some((hash, text?))));
                execute(&cache, "REPLACE INTO scans VALUES (?, ?)", (slot, Packed((Some(tip), &blocks))))?;
            }
            Ok(blocks)
        })
    }

    /// The blocks in a commit's message, their hashes, and whether that commit has their copies.
    fn blocks_in(&self, commit: &Commit) -> Result<Vec<(Block, Digest, bool)>> {
        let with_copy = |block: Block| {
            let hash = block.hash();
            let path = self.full(&layout::approval(hash));
            Ok((block, hash, self.repo.objects.find(Some(commit.tree), &path)?.is_some()))
        };
        Block::find_all(&commit.message).into_iter().map(with_copy).collect()
    }
}

impl Signed<'_> {
    /// Moves to `tip` by way of each commit whose approval was later lost, as a machine that had
    /// followed the branch would have. A fresh clone thus sees any rollback that history still shows.
    pub fn witness_history(&mut self, tip: Id) -> Result<()> {
        let registry = self.registry;
        let (root, mut lost) = (registry.tree_at(Some(tip))?, Vec::new());
        for commit in registry.repo.walk(&[tip], None)? {
            let commit = commit?;
            let is_kept = |block: &Block| {
                self.objects().find(root, &layout::approval(block.hash())).is_ok_and(|it| it.is_some())
            };
            if !Block::find_all(&commit.message).iter().all(is_kept)
                && registry.blocks_in(&commit)?.iter().any(|it| it.2)
            {
                lost.push(commit.id);
            }
        }
        lost.into_iter().rev().chain([tip]).try_for_each(|commit| self.refresh(|| Ok(Some(commit))))
    }
}
