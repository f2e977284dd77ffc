//! Where to look: what is watched, and what a changed path stands for.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use super::{kernel::Kernel, poll::Poller};
use crate::{
    Registry,
    registry::{Area, Spot},
    skill::is_junk,
};

/// A reason to look. It never says what happened.
#[derive(Debug, PartialEq, Eq)]
pub enum Signal {
    /// Something changed in a spot.
    Changed(Spot),
    /// This folder may be new, and so not yet watched.
    Folder(Spot, PathBuf),
    /// The index, a ref, the trust or the pins may have changed.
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

/// The folders that matter. A further one needs a line in `fixed`, and one in `signal`.
#[derive(Clone, Debug)]
pub struct Places {
    pub root: PathBuf,
    git: PathBuf,
    common: PathBuf,
    state: PathBuf,
}

impl Places {
    pub fn of(registry: &Registry) -> Self {
        let (git, common) = registry.git_dirs();
        let plain = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let state = plain(&registry.state_dir());
        Self { root: registry.root().into(), git: plain(git), common: plain(common), state }
    }

    /// The folders that are watched without what is below them.
    pub fn fixed(&self) -> Vec<PathBuf> {
        vec![self.root.clone(), self.git.clone(), self.common.clone(), self.state.clone()]
    }

    pub fn branches(&self) -> PathBuf {
        self.common.join("refs/heads")
    }

    pub fn areas(&self) -> [PathBuf; 2] {
        Area::ALL.map(|area| self.root.join(area.folder()))
    }

    /// What a change at `path` calls for.
    pub fn signal(&self, path: &Path) -> Option<Signal> {
        for (area, folder) in Area::ALL.into_iter().zip(self.areas()) {
            let Ok(below) = path.strip_prefix(folder) else { continue };
            let Some(entry) = below.iter().next().map(|it| it.to_string_lossy()) else {
                return Some(Signal::Lost);
            };
            let counts = !entry.starts_with('.') && !below.iter().any(is_junk);
            return counts.then(|| Signal::Changed(Spot::new(area, &entry)));
        }
        if self.fixed().iter().any(|folder| folder == path) {
            return Some(Signal::Lost);
        }
        let (folder, name) = (path.parent()?, path.file_name()?.to_string_lossy());
        let is_trust = folder == self.state && (name.starts_with("trust") || name.starts_with("pins"));
        let is_git = folder == self.git || folder == self.common || path.starts_with(self.branches());
        (is_trust || is_git).then_some(Signal::Trust)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stands_for_its_spot_unless_it_is_junk() {
        let [root, git, common, state] = ["/r", "/r/.git", "/r/.git", "/state"].map(PathBuf::from);
        let places = Places { root, git, common, state };
        let changed = |area, entry| Some(Signal::Changed(Spot::new(area, entry)));
        for (path, expected) in [
            ("/r/skills/deploy/docs/notes.md", changed(Area::Skills, "deploy")),
            ("/r/skills-candidates/deploy.md", changed(Area::Candidates, "deploy.md")),
            ("/r/skills/deploy/node_modules/a/b.js", None),
            ("/r/skills/deploy/.SKILL.md.swp", None),
            ("/r/skills/.hidden/SKILL.md", None),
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
