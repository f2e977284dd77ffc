//! Carrying a decision into the agent folders at once, so that a revoke does not wait for a watcher.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::{Look, Synced, Target, sync, target, targets};
use crate::{Code, Home, Registry, Result, Shelf, registry::Bookmark};

/// Where things stood before a decision, in every registry that has a target: a lower tier reaches them all.
pub struct Follower {
    home: Home,
    /// None for a shelf that could not be read.
    before: BTreeMap<PathBuf, Option<Moment>>,
}

/// One moment of a shelf.
struct Moment {
    tiers: Vec<(PathBuf, Bookmark)>,
    /// The skills that the settings disable.
    disabled: BTreeSet<String>,
}

impl Follower {
    /// Notes the moment. With no targets, that costs one read of the settings.
    pub fn start(home: &Home) -> Result<Self> {
        let roots: BTreeSet<_> = target::all(home)?.into_iter().map(|target| target.registry).collect();
        let note =
            |root: PathBuf| (root.clone(), Shelf::open(&root, home).and_then(|it| Moment::of(&it)).ok());
        Ok(Self { home: home.clone(), before: roots.into_iter().map(note).collect() })
    }

    /// Syncs the entries that have been affected since. Each outcome comes with the folder that it is about.
    pub fn catch_up(self) -> Vec<(PathBuf, Result<Synced>)> {
        let follow = |(root, before): (&PathBuf, &Option<Moment>)| match self.follow(root, before.as_ref()) {
            Ok(outcomes) => outcomes,
            Err(error) if error.code == Code::NoRegistry => Vec::new(),
            Err(error) => vec![(root.clone(), Err(error))],
        };
        self.before.iter().flat_map(follow).collect()
    }

    fn follow(&self, root: &Path, before: Option<&Moment>) -> Result<Vec<(PathBuf, Result<Synced>)>> {
        let registry = Registry::open(root, &self.home)?;
        let shelf = Shelf::new(Some(&registry), &self.home)?;
        // Even with no name in it, this looks at the skills that waited for a decision.
        let look = before.and_then(|before| before.changes_in(&shelf)).map_or(Look::All, Look::Entries);
        let follow =
            |target: Target| (target.path.clone(), sync(&registry, &target, &look, &BTreeSet::new()));
        Ok(targets(&registry)?.into_iter().map(follow).collect())
    }
}

impl Moment {
    fn of(shelf: &Shelf) -> Result<Self> {
        let tiers = shelf.catalogs().iter().map(|it| Ok((it.root().into(), it.bookmark(None)?.0)));
        Ok(Self { tiers: tiers.collect::<Result<_>>()?, disabled: disabled(shelf)? })
    }

    /// The names that may have changed since. None if there is no telling.
    fn changes_in(&self, shelf: &Shelf) -> Option<BTreeSet<String>> {
        if !shelf.catalogs().iter().map(|it| it.root()).eq(self.tiers.iter().map(|(root, _)| root)) {
            return None;
        }
        let mut names = &self.disabled ^ &disabled(shelf).ok()?;
        for (catalog, (_, earlier)) in shelf.catalogs().iter().zip(&self.tiers) {
            names.extend(catalog.bookmark(Some(earlier)).ok()?.1?.iter().map(ToString::to_string));
        }
        Some(names)
    }
}

fn disabled(shelf: &Shelf) -> Result<BTreeSet<String>> {
    Ok(shelf.home().settings()?.disabled.into_keys().collect())
}
