//! The check's rules for `.soul`: what it records only grows, and all that is new there is sound.

use std::collections::BTreeSet;

use super::Check;
use crate::{
    Result,
    registry::{layout, steps::read_copy},
    trust::{Attestation, Block, Chain},
};

const KEEP: &str = "bring the branch up to date with its base, and keep the base's file as it is";

impl Check<'_> {
    /// Policies, approvals and rejections are only ever added. A file that proved nothing may go.
    pub(super) fn record_is_kept(&mut self) -> Result<()> {
        let Some(chain) = &self.base.chain else { return Ok(()) };
        let (objects, old, new) = (self.head.objects(), self.base.root, self.head.root);
        let adopted = adopted(chain);
        for (folder, depth, removed, altered) in [
            (layout::POLICIES, 1, "policy-removed", Some("policy-altered")),
            (layout::APPROVALS, 2, "approval-removed", Some("approval-altered")),
            (layout::REJECTED, 1, "rejection-removed", None),
        ] {
            for (path, before, now) in objects.differences(old, new, folder, depth)? {
                let counted = match folder {
                    layout::POLICIES => adopted.contains(&path),
                    layout::APPROVALS => !read_copy(objects, chain, old, &path)?.is_empty(),
                    _ => before.is_some(),
                };
                match (now, altered) {
                    (None, _) if counted => self.fail(removed, None, format!("{path} is gone"), KEEP),
                    (_, Some(code)) if counted => self.fail(code, None, format!("{path} was changed"), KEEP),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// A policy that lacks signatures has no effect, though the diff would read as if it had.
    pub(super) fn policies_are_adopted(&mut self, chain: &Chain) -> Result<()> {
        let adopted = adopted(chain);
        for (path, _, now) in
            self.head.objects().differences(self.base.root, self.head.root, layout::POLICIES, 1)?
        {
            if now.is_some() && !adopted.contains(&path) {
                let hint = "`soul policy` shows what waits, and who must sign it";
                self.fail("policy-unsigned", None, format!("{path} lacks its admins' signatures"), hint);
            }
        }
        Ok(())
    }

    /// Each new copy is an approver's block, and stands as trailers too unless `HEAD` is a squash.
    pub(super) fn copies_are_sound(
        &mut self,
        copies: &[(String, Vec<Attestation>)],
        squash: bool,
    ) -> Result<()> {
        let blocks = self.own.iter().flat_map(|commit| Block::find_all(&commit.message));
        let in_messages: BTreeSet<_> = blocks.map(|block| layout::approval(block.hash())).collect();
        let (registry, mut bare) = (self.head.registry, Vec::new());
        for (path, signatures) in copies {
            if signatures.is_empty() {
                let hint = "only approvers sign: delete the file, or undo the change to it";
                self.fail(
                    "approval-invalid",
                    None,
                    format!("{path} is not a block that an approver signed"),
                    hint,
                );
            } else if !squash && !in_messages.contains(path) {
                bare.push(path);
            }
        }
        // A copy that the base once had is being put back, and is not new.
        let mut history = registry.repo.walk(&[self.base.commit], None)?;
        while !bare.is_empty()
            && let Some(commit) = history.next()
        {
            let root = registry.tree_at(Some(commit?.id))?;
            bare.retain(|path| !matches!(self.head.objects().find(root, path), Ok(Some(_))));
        }
        let hint = if self.own.iter().any(|commit| commit.parents.is_empty()) {
            "`git fetch --unshallow` brings the commits that a shallow clone lacks"
        } else {
            "end a commit message on the branch with that file's text"
        };
        for path in bare {
            self.fail("no-trailers", None, format!("no commit of the branch has {path} as trailers"), hint);
        }
        Ok(())
    }
}

/// The paths of the policies in `chain`.
fn adopted(chain: &Chain) -> BTreeSet<String> {
    (1..=chain.texts().len()).map(layout::policy).collect()
}
