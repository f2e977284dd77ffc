//! The list of targets in the user's settings, and which folders may be on it.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsString,
    fs,
    path::{Component, Path, PathBuf},
};

use super::{Agent, Look, Synced, Target, manifest::Manifest, pass::Pass};
use crate::{
    At, Code, Error, Home, Registry, Result,
    error::if_present,
    registry::layout::{CANDIDATES, SKILLS, SOUL},
};

/// The targets that `registry` fills.
pub fn targets(registry: &Registry) -> Result<Vec<Target>> {
    let mut targets = all(registry.home())?;
    targets.retain(|target| target.registry == registry.root());
    Ok(targets)
}

pub(crate) fn all(home: &Home) -> Result<Vec<Target>> {
    Ok(home.settings()?.targets.iter().map(|target| expanded(home, target)).collect())
}

impl Target {
    /// The target for the folder `path`, as it is connected or else with the defaults, and with `agent` on it.
    pub fn at(registry: &Registry, path: &Path, agent: Option<Agent>) -> Result<Self> {
        let path = resolve(path)?;
        let known = targets(registry)?.into_iter().find(|target| target.path == path);
        let mut target = known.unwrap_or(Self { path, registry: registry.root().into(), ..Self::default() });
        target.agents.extend(agent.map(|agent| agent.to_string()));
        Ok(target)
    }

    /// Whether an agent working in `folder` may be reading it. One in another project is not.
    pub(crate) fn serves(&self, folder: &Path) -> bool {
        let project = Agent::ALL.into_iter().find_map(|agent| agent.project_of(&self.path));
        let mut places = env::home_dir().into_iter().chain([folder.into()]).flat_map(|it| resolve(&it));
        project.is_none_or(|project| places.any(|place| place.starts_with(project)))
    }

    /// Whether Soul may touch the top-level entry of this name.
    pub(super) fn looks_after(&self, entry: &str) -> bool {
        !(entry.is_empty() || entry.starts_with('.') || entry.contains('/') || self.ignore.contains(entry))
    }

    /// The entries that Soul looks after, by the names that it shows.
    pub(super) fn list(&self) -> Result<BTreeMap<String, OsString>> {
        let mut entries = BTreeMap::new();
        for entry in if_present(fs::read_dir(&self.path)).at(&self.path)?.into_iter().flatten() {
            let name = entry.at(&self.path)?.file_name();
            entries.insert(name.to_string_lossy().into_owned(), name);
        }
        entries.retain(|entry, _| self.looks_after(entry));
        Ok(entries)
    }

    pub(super) fn ensure_unlinked(&self) -> Result<()> {
        if resolve(&self.path)? == self.path {
            return Ok(());
        }
        Err(Error::new(Code::Io, format!("{} now leads through a symlink", self.path.display()))
            .hint("`soul disconnect --dir PATH` releases it; then connect it again"))
    }
}

fn expanded(home: &Home, target: &Target) -> Target {
    Target { path: home.expand(&target.path), registry: home.expand(&target.registry), ..target.clone() }
}

/// What [`connect`] would do, or why it would refuse. It changes nothing.
pub fn plan_connect(registry: &Registry, target: &Target) -> Result<Synced> {
    let mut others = all(registry.home())?;
    others.retain(|it| it.path != target.path || it.registry != registry.root());
    ensure_apart(registry, &target.path, &others)?;
    super::check(registry, target)
}

/// Registers a folder for `registry` to fill, and syncs it. Skills that are already there are queued.
///
/// For a folder that is already connected, the agents add up and the other options are replaced.
pub fn connect(registry: &Registry, target: Target) -> Result<Synced> {
    let home = registry.home();
    let mut target = Target { path: resolve(&target.path)?, registry: registry.root().into(), ..target };
    target.ignore = target.ignore.iter().map(|name| name.trim_end_matches('/').into()).collect();
    let manifest = Manifest::lock(home, &target.path)?;
    home.update_settings(|settings| {
        let mut others: Vec<_> = settings.targets.iter().map(|it| expanded(home, it)).collect();
        let place = others.iter().position(|it| it.path == target.path && it.registry == target.registry);
        let earlier = place.map(|place| others.remove(place));
        ensure_apart(registry, &target.path, &others)?;
        fs::create_dir_all(&target.path).at(&target.path)?;
        match place.zip(earlier) {
            Some((place, earlier)) => {
                manifest.adopt(earlier.ignore.difference(&target.ignore))?;
                target.agents.extend(earlier.agents);
                settings.targets[place] = target.clone();
            }
            None => {
                manifest.reset()?;
                settings.targets.push(target.clone());
            }
        }
        Ok(())
    })?;
    Pass::new(registry, &target, &manifest)?.run(&Look::All, &BTreeSet::new())
}

/// Stops keeping the folder at `path`. The copies in it stay, and go on working.
pub fn disconnect(home: &Home, path: &Path) -> Result<Target> {
    // As it is written comes first, for a target that has become a link since.
    let (spellings, targets) = ([std::path::absolute(path).at(path)?, resolve(path)?], all(home)?);
    let target = spellings.iter().find_map(|path| targets.iter().find(|it| it.path == *path));
    let target = target.ok_or_else(|| not_connected(path))?;
    let manifest = Manifest::lock(home, &target.path)?;
    home.update_settings(|settings| {
        settings.targets.retain(|it| home.expand(&it.path) != target.path);
        Ok(())
    })?;
    manifest.reset().map(|()| target.clone())
}

/// Takes `agent` off a folder that other agents share, and returns the target. None if no other does.
pub fn leave(home: &Home, path: &Path, agent: Agent) -> Result<Option<Target>> {
    let (path, agent) = (resolve(path)?, agent.to_string());
    home.update_settings(|settings| {
        let target = settings.targets.iter_mut().find(|it| home.expand(&it.path) == path);
        Ok(target.filter(|it| it.agents.iter().any(|other| *other != agent)).map(|target| {
            target.agents.remove(&agent);
            expanded(home, target)
        }))
    })
}

/// Refuses a target that was disconnected while its caller held it, or that was put in the settings by
/// hand where `connect` would not have it.
pub(super) fn ensure_connected(registry: &Registry, target: &Target) -> Result<()> {
    let (own, others): (Vec<_>, Vec<_>) = all(registry.home())?
        .into_iter()
        .partition(|it| it.path == target.path && it.registry == registry.root());
    if own.is_empty() {
        return Err(not_connected(&target.path));
    }
    ensure_apart(registry, &target.path, &others)
}

fn not_connected(path: &Path) -> Error {
    Error::new(Code::NotFound, format!("{} is not connected", path.display()))
        .hint("`soul connect` lists the folders that are; `--dir PATH` names one")
}

/// Refuses a folder that holds, or lies in, one that Soul keeps for another purpose.
fn ensure_apart(registry: &Registry, path: &Path, others: &[Target]) -> Result<()> {
    let overlaps = |other: &Path| other.starts_with(path) || path.starts_with(other);
    if let Some(other) = others.iter().find(|other| overlaps(&other.path)) {
        let (path, folder, owner) = (path.display(), other.path.display(), other.registry.display());
        return Err(Error::new(Code::Exists, format!("{path} overlaps {folder}, which belongs to {owner}"))
            .hint("choose another folder, or first release that one with `soul disconnect --dir PATH`"));
    }
    let home = registry.home();
    let around = path.ancestors().filter(|folder| folder.join(SOUL).is_dir()).map(Path::to_owned);
    let known = [registry.root().into(), home.user_registry()?];
    let registries = known.into_iter().chain(others.iter().map(|it| it.registry.clone())).chain(around);
    let reserved = registries
        .flat_map(|root| [SKILLS, CANDIDATES, SOUL, ".git"].map(|folder| root.join(folder)))
        .chain([home.state.clone(), home.cache.clone(), home.settings_path()]);
    match reserved.filter_map(|folder| resolve(&folder).ok()).find(|folder| overlaps(folder)) {
        Some(folder) => Err(Error::new(
            Code::Exists,
            format!("{} overlaps {}, which is Soul's own", path.display(), folder.display()),
        )
        .hint("choose a folder that only the agent reads, such as .claude/skills")),
        None => Ok(()),
    }
}

/// The canonical form of a path whose end need not exist yet.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path).at(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
            continue;
        }
        resolved.push(component);
        if resolved.is_symlink() {
            resolved = if_present(fs::canonicalize(&resolved)).at(&resolved)?.unwrap_or(resolved);
        }
    }
    Ok(resolved)
}
