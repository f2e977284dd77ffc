//! Where to look: what is watched, and what a changed path stands for.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use super::{kernel::Kernel, poll::Poller};
use crate::{
    Registry, Shelf,
    registry::{Area, Evidence, Spot},
    skill::is_junk,
};

/// Where one skill may be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// In the registry.
    Spot(Spot),
    /// In this agent folder, under this name.
    Copy(PathBuf, String),
}

/// A reason to look. It never says what happened.
#[derive(Debug, PartialEq, Eq)]
pub enum Signal {
    /// Something changed in a place.
    Changed(Place),
    /// This folder may be new, and so not yet watched.
    Folder(Place, PathBuf),
    /// The index, a ref, the trust, the pins or the settings may have changed.
    Trust,
    /// Events were lost, or an area came or went.
    Lost,
}

/// A signal, and when it was raised.
pub type Timed = (Signal, Instant);

/// Where signals come from.
pub enum Source {
    Kernel(Kernel),
    Poller(Poller),
}

/// The folders that matter.
#[derive(Clone, Debug)]
pub struct Places {
    root: PathBuf,
    /// The agent folders.
    pub targets: Vec<PathBuf>,
    /// The user's settings, the file behind them if they are a link, and the flags of scripts.
    settings: Box<[PathBuf]>,
    /// Of each tier's registry: the git folders, the branches, and the folder of trust and pins.
    git: Vec<PathBuf>,
    pub branches: Vec<PathBuf>,
    state: Vec<PathBuf>,
}

impl Places {
    pub fn of(registry: &Registry, targets: Vec<PathBuf>) -> Self {
        let plain = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let home = registry.home();
        let link = plain(&home.config).join(home.settings_path().file_name().unwrap_or_default());
        let (root, settings) =
            (registry.root().into(), [plain(&link), link, plain(&home.state).join(Evidence::FILE)]);
        // The lower tiers matter only for what they put in agent folders.
        let shelf = (!targets.is_empty()).then(|| Shelf::new(Some(registry), home).ok()).flatten();
        let lower = shelf.iter().flat_map(|shelf| shelf.catalogs().iter().skip(1));
        let lower: Vec<_> = lower.flat_map(|catalog| Registry::open(catalog.root(), home)).collect();

        let (git, branches, state) = Default::default();
        let mut places = Self { root, targets, settings: settings.into(), git, branches, state };
        for tier in lower.iter().chain([registry]) {
            let (git, common) = tier.git_dirs();
            places.git.extend([plain(git), plain(common)]);
            places.branches.push(plain(common).join("refs/heads"));
            places.state.push(plain(&tier.state_dir()));
        }
        places
    }

    /// The folders that are watched without what is below them.
    pub fn fixed(&self) -> Vec<PathBuf> {
        let settings = self.settings.iter().filter_map(|file| file.parent()).map(Path::to_owned);
        [&self.root].into_iter().chain(&self.git).chain(&self.state).cloned().chain(settings).collect()
    }

    /// The folders whose entries are skills.
    pub fn areas(&self) -> Vec<PathBuf> {
        let own = Area::ALL.map(|area| self.root.join(area.folder()));
        own.into_iter().chain(self.targets.clone()).collect()
    }

    pub fn path_of(&self, place: &Place) -> PathBuf {
        match place {
            Place::Spot(spot) => self.root.join(spot.path()),
            Place::Copy(folder, entry) => folder.join(entry),
        }
    }

    /// What a change at `path` calls for.
    pub fn signal(&self, path: &Path) -> Option<Signal> {
        for (index, folder) in self.areas().into_iter().enumerate() {
            let Ok(below) = path.strip_prefix(&folder) else { continue };
            let Some(entry) = below.iter().next().map(|it| it.to_string_lossy()) else {
                return Some(Signal::Lost);
            };
            let counts = !entry.starts_with('.') && !below.iter().any(is_junk);
            return counts.then(|| match Area::ALL.get(index) {
                Some(&area) => Signal::Changed(Place::Spot(Spot::new(area, &entry))),
                None => Signal::Changed(Place::Copy(folder, entry.into())),
            });
        }
        if self.fixed().iter().any(|folder| folder == path) {
            return Some(Signal::Lost);
        }
        let (folder, name) = (path.parent()?, path.file_name()?.to_string_lossy());
        let is_in = |folders: &[PathBuf]| folders.iter().any(|it| it == folder);
        let is_trust = is_in(&self.state) && (name.starts_with("trust") || name.starts_with("pins"));
        let is_git = is_in(&self.git) || self.branches.iter().any(|it| path.starts_with(it));
        (is_trust || is_git || self.settings.iter().any(|it| it == path)).then_some(Signal::Trust)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stands_for_its_spot_unless_it_is_junk() {
        let [targets, git, branches, state] =
            ["/agent", "/r/.git", "/r/.git/refs/heads", "/state"].map(|path| vec![PathBuf::from(path)]);
        let settings =
            ["/dotfiles/soul.yaml", "/config/settings.yaml", "/tests.db"].map(PathBuf::from).into();
        let places = Places { root: "/r".into(), targets, settings, git, branches, state };
        let changed = |area, entry| Some(Signal::Changed(Place::Spot(Spot::new(area, entry))));
        for (path, expected) in [
            ("/r/skills/deploy/docs/notes.md", changed(Area::Skills, "deploy")),
            ("/r/skills-candidates/deploy.md", changed(Area::Candidates, "deploy.md")),
            ("/r/skills/deploy/node_modules/a/b.js", None),
            ("/r/skills/deploy/.SKILL.md.swp", None),
            ("/r/skills/.hidden/SKILL.md", None),
            ("/agent/deploy/SKILL.md", Some(Signal::Changed(Place::Copy("/agent".into(), "deploy".into())))),
            ("/agent/.system/SKILL.md", None),
            ("/agent", Some(Signal::Lost)),
            ("/dotfiles/soul.yaml", Some(Signal::Trust)),
            ("/r/README.md", None),
            ("/r/skills", Some(Signal::Lost)),
            ("/r", Some(Signal::Lost)),
            ("/r/.git/refs/heads/team/main", Some(Signal::Trust)),
            ("/state/trust.yaml", Some(Signal::Trust)),
            ("/state/watch.log", None),
        ] {
            assert_eq!(places.signal(path.as_ref()), expected, "{path}");
        }
    }
}
