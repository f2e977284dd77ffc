//! Carrying a decision into the agent folders at once, so that a revoke does not wait for a watcher.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::{Look, Synced, Target, sync, target, targets};
use crate::{Code, Home, Registry, Result, Shelf, skill::Digest};

/// What was live before a decision, in every registry that has a target: a lower tier reaches them all.
pub struct Follower {
    home: Home,
    /// None for a catalog that could not be read.
    before: BTreeMap<PathBuf, Option<Live>>,
}

type Live = BTreeSet<(String, Option<Digest>)>;

impl Follower {
    /// Notes what is live now. With no targets, that costs one read of the settings.
    pub fn start(home: &Home) -> Result<Self> {
        let roots: BTreeSet<_> = target::all(home)?.into_iter().map(|target| target.registry).collect();
        let note = |root: PathBuf| (root.clone(), Registry::open(&root, home).and_then(|it| live(&it)).ok());
        Ok(Self { home: home.clone(), before: roots.into_iter().map(note).collect() })
    }

    /// Syncs the entries that have been affected since. Each outcome comes with the folder that it is about.
    pub fn catch_up(self) -> Vec<(PathBuf, Result<Synced>)> {
        let follow = |(root, before): (&PathBuf, &Option<Live>)| match self.follow(root, before.as_ref()) {
            Ok(outcomes) => outcomes,
            Err(error) if error.code == Code::NoRegistry => Vec::new(),
            Err(error) => vec![(root.clone(), Err(error))],
        };
        self.before.iter().flat_map(follow).collect()
    }

    fn follow(&self, root: &Path, before: Option<&Live>) -> Result<Vec<(PathBuf, Result<Synced>)>> {
        let registry = Registry::open(root, &self.home)?;
        let now = live(&registry)?;
        // Even with no name in it, this looks at the skills that waited for a decision.
        let look = before.map_or(Look::All, |before| {
            Look::Entries(before.symmetric_difference(&now).map(|(name, _)| name.clone()).collect())
        });
        let follow =
            |target: Target| (target.path.clone(), sync(&registry, &target, &look, &BTreeSet::new()));
        Ok(targets(&registry)?.into_iter().map(follow).collect())
    }
}

fn live(registry: &Registry) -> Result<Live> {
    let entries = Shelf::new(Some(registry), registry.home())?.entries()?;
    Ok(entries.into_iter().filter(|it| it.is_live()).map(|it| (it.name.to_string(), it.digest)).collect())
}
