//! Unapproved skills that an agent may load in place of an approved one, from folders that Soul does not keep.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Agent, Scope, Site, Target};
use crate::{
    Registry, Result, Shelf,
    registry::Availability,
    skill::{Listing, Name, check, inspect, stem},
};

/// A skill that has the name of a live one, and other bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Shadow {
    /// The live skill.
    pub skill: Name,
    /// Where the other one is.
    pub path: PathBuf,
    /// The connected agents that look there.
    pub agents: BTreeSet<String>,
}

/// The shadows of the agents that `targets` are kept for. Agents differ on which folder wins, so all count.
pub fn shadows(registry: &Registry, targets: &[Target]) -> Result<Vec<Shadow>> {
    let folders = other_folders(registry, targets)?;
    if folders.is_empty() {
        return Ok(Vec::new());
    }
    let entries = Shelf::new(Some(registry), registry.home())?.entries()?;
    let live: BTreeSet<_> = entries.iter().filter(|it| it.is_live()).map(|it| it.name.as_str()).collect();
    // A lower tier's revision is signed too. An unverified one's digest is only what its registry claims.
    let verified = entries.iter().filter(|it| it.state != Availability::Unverified);
    let signed: BTreeSet<_> = verified.filter_map(|it| Some((it.name.as_str(), it.digest?))).collect();

    let mut found = Vec::new();
    for (folder, agents) in folders {
        for (path, report) in check(&folder).unwrap_or_default() {
            // Agents follow links, so what counts is at the far end.
            let linked = path.is_symlink().then(|| Listing::of(&fs::canonicalize(&path).ok()?)).flatten();
            let report = linked.map_or(report, |listing| inspect(&listing.read(), &stem(&path)));
            // Some agents go by the folder's name, and some by the frontmatter's.
            let names = [Some(report.name), report.meta.title.and_then(|title| title.parse().ok())];
            let taken = names.into_iter().flatten().find(|name| live.contains(name.as_str()));
            let skill = taken.filter(|name| !signed.contains(&(name.as_str(), report.digest)));
            found.extend(skill.map(|skill| Shadow { skill, path, agents: agents.clone() }));
        }
    }
    Ok(found)
}

/// The user's own agent folders that hold something and that no registry keeps, each with an agent of theirs.
pub fn unconnected(registry: &Registry) -> Result<BTreeMap<PathBuf, Agent>> {
    let (site, targets) = (Site::of(registry)?, super::all_targets(registry.home())?);
    let mut folders = BTreeMap::new();
    for agent in Agent::ALL {
        let Ok(folder) = fs::canonicalize(agent.folder(&site, Scope::User)) else { continue };
        let is_used = fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some());
        if is_used && targets.iter().all(|target| target.path != folder) {
            folders.entry(folder).or_insert(agent);
        }
    }
    Ok(folders)
}

/// The folders that exist and are not among `targets`, each with the agents that read it.
fn other_folders(registry: &Registry, targets: &[Target]) -> Result<BTreeMap<PathBuf, BTreeSet<String>>> {
    let mut folders = BTreeMap::<_, BTreeSet<_>>::new();
    let is_kept = |folder: &Path| targets.iter().any(|target| target.path == folder);
    for target in targets {
        for agent in target.agents.iter().filter_map(|name| name.parse::<Agent>().ok()) {
            let mut site = Site::of(registry)?;
            if let Some(project) = agent.project_of(&target.path).filter(|it| *it != site.user) {
                site.project = project.into();
            }
            for folder in agent.folders(&site).iter().flat_map(fs::canonicalize).filter(|it| !is_kept(it)) {
                folders.entry(folder).or_default().insert(agent.to_string());
            }
        }
    }
    Ok(folders)
}
