//! The signed `workflow.yaml` files of every tier, for the guide.

use std::collections::BTreeMap;

use super::{Shelf, built_in, standing};
use crate::{
    Result,
    registry::Entry,
    skill::{Name, WORKFLOW_FILE},
};

impl Shelf {
    /// The workflow file of each skill in `entries` that has one, paused or not, unless it is shadowed or
    /// unverified. No other skill is read.
    pub(crate) fn workflow_files(&self, entries: &[Entry]) -> Result<BTreeMap<Name, Result<Vec<u8>>>> {
        // The digest also rules out a revision that went live after `entries` were listed.
        let stands = |entry: &Entry| {
            standing(entries, &entry.name)
                .is_some_and(|it| (it.tier, it.digest) == (entry.tier, entry.digest))
        };
        let (tiers, _) = self.read_catalogs(|catalog| catalog.workflow_files(stands))?;
        let built_in = built_in::all().iter().filter(|skill| stands(skill.entry())).filter_map(|skill| {
            Some((skill.entry().name.clone(), Ok(skill.files().get(WORKFLOW_FILE)?.bytes.clone())))
        });
        Ok(tiers.into_iter().flatten().chain(built_in).collect())
    }
}
