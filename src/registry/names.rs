//! What a registry's skills, candidates and people are called, for a shell to complete.
//!
//! Verifying would move pins and fill caches, so nothing is verified here, and nothing is written.

use std::{collections::BTreeSet, fs, path::Path};

use super::{Registry, layout, pins::Pins, survey};
use crate::{Home, Result, skill, trust::Policy};

/// Words that a command may be given. They are unchecked text, and permit nothing.
#[derive(Debug, Default)]
pub struct Names {
    /// The skills that the trusted branch records an approval of, paused or not.
    pub approved: BTreeSet<String>,
    /// Those that are disabled or retired.
    pub paused: BTreeSet<String>,
    /// The entries of `skills-candidates/` that may be skills.
    pub candidates: BTreeSet<String>,
    /// The proposals there.
    pub proposals: BTreeSet<String>,
    /// The people in the latest policy.
    pub people: BTreeSet<String>,
}

impl Names {
    /// Those of the registry at `root`.
    pub fn of(root: &Path, home: &Home) -> Result<Self> {
        let registry = Registry::open_read_only(root, home)?;
        let folder = registry.root.join(layout::CANDIDATES);
        let files = fs::read_dir(&folder).into_iter().flatten().flatten();
        let proposals = files.filter_map(|it| layout::proposal_name(it.file_name().to_str()?));
        Ok(Self {
            candidates: survey::list(&folder)?.keys().map(|entry| skill::stem(&folder.join(entry))).collect(),
            proposals: proposals.map(|name| name.to_string()).collect(),
            ..Self::on_trusted_branch(&registry)?
        })
    }

    fn on_trusted_branch(registry: &Registry) -> Result<Self> {
        let Some(trust) = registry.trust_record()? else { return Ok(Self::default()) };
        let (objects, root) =
            (&registry.repo.objects, registry.tree_at(registry.repo.tip(&trust.reference())?)?);
        let list = |path: &str| -> Result<BTreeSet<String>> {
            Ok(objects.list(root, path)?.entries().map(|(name, _)| name).collect())
        };

        let (mut names, present) = (Self::default(), list(layout::SKILLS)?);
        for shard in list(layout::CURRENT)? {
            names.approved.extend(&list(&format!("{}/{shard}", layout::CURRENT))? & &present);
        }
        let inactive = list(layout::INACTIVE)?;
        names.paused.extend(inactive.iter().filter_map(|file| file.strip_suffix(".yaml")).map(String::from));
        if let Some(Ok(pins)) = trust.registry.map(|id| Pins::reopen(&registry.pins_path(id))) {
            names.paused.extend(pins.disabled()?.keys().map(ToString::to_string));
        }
        let policy = objects.file(root, &layout::policy(list(layout::POLICIES)?.len()), Policy::MAX_BYTES)?;
        if let Some(Ok(policy)) = policy.as_deref().map(Policy::parse) {
            names.people.extend(policy.people.keys().map(ToString::to_string));
        }
        Ok(names)
    }
}
