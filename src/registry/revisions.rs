//! A skill's approved revisions, and finding the bytes of an earlier one.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    Registry,
    layout::{self, Current},
    signed::Signed,
    standing::{read_current, read_signed},
};
use crate::{
    Code, Error, Result,
    git::Node,
    skill::{Digest, Name},
    trust::{Attestation, Change},
};

/// One approved revision of a skill.
#[derive(Clone, Debug, Serialize)]
pub struct Revision {
    /// Its number, from 1.
    pub number: usize,
    /// What was signed.
    pub digest: Option<Digest>,
    /// Who signed it.
    pub signers: Vec<Name>,
}

impl Registry {
    /// A skill's approved revisions, oldest first. They need no history, so a shallow clone has them all.
    pub fn revisions(&self, name: &str) -> Result<Vec<Revision>> {
        let signed = self.served()?;
        let Some((ledger, current)) = signed.history(name)? else { return Ok(Vec::new()) };
        let revision = |(number, (_, change)): (usize, (_, &Change))| {
            let signers = Attestation::people(ledger.on_branch().filter(|it| it.change == *change));
            Revision { number, digest: change.digest, signers }
        };
        Ok((1..).zip(ledger.revisions(current.as_slice())).map(revision).collect())
    }

    /// Finds the bytes of an earlier revision, by way of the commit in which it was current.
    pub(super) fn find_revision(
        &self,
        signed: &Signed,
        name: &Name,
        digest: Digest,
    ) -> Result<(Current, Node)> {
        let tips: Vec<_> = signed.commit.into_iter().chain(self.journal(&self.repo.head()?)?.tip).collect();
        let (objects, mut tried) = (signed.objects(), BTreeSet::new());
        let (ledger, _) = signed.history_to_sign(name)?;
        for commit in self.repo.walk(&tips, None)? {
            let root = objects.folder(Some(commit?.tree), &self.prefix)?;
            if !objects.find(root, &layout::current(name))?.is_some_and(|node| tried.insert(node.id)) {
                continue;
            }
            let current = read_current(objects, root, name)?;
            let Some(current) =
                current.filter(|it| ledger.change(it.change).is_some_and(|it| it.digest == Some(digest)))
            else {
                continue;
            };
            let places = [current.tree.map(Node::folder), objects.find(root, &layout::skill(name))?];
            if let Some(node) = places
                .into_iter()
                .flatten()
                .find(|&node| node.as_folder().is_some() && read_signed(objects, node, digest).is_ok())
            {
                return Ok((current, node));
            }
        }
        Err(Error::new(
            Code::NotFound,
            format!("revision {} of `{name}` is not in the history at hand", digest.short()),
        )
        .hint("`git fetch --unshallow` brings the history that a shallow clone lacks"))
    }
}
