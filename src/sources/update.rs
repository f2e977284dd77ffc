//! Following upstream: what changed there becomes a refinement that keeps the local edits.

use std::collections::{BTreeMap, HashMap, hash_map};

use serde::Serialize;

use super::{
    fetch::Fetcher,
    folder,
    location::{Location, Origin},
};
use crate::{
    Code, Error, Registry, Result,
    registry::{Candidate, Clash, Skill, merge},
    skill::{Files, Name, Notes, Provenance},
};

/// How one live skill stands to its upstream.
#[derive(Debug, Serialize)]
pub struct Upstream {
    /// The skill.
    pub name: Name,
    /// What was found.
    pub state: UpstreamState,
    /// The update in the queue.
    pub candidate: Option<Candidate>,
    /// What stands in the way of an update.
    pub reason: Option<Error>,
}

/// What [`update`] found for a skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum UpstreamState {
    /// Upstream has nothing that the live revision lacks.
    Current,
    /// Upstream has changed, and this was only a check.
    Available,
    /// The change has become a candidate.
    Queued,
    /// An earlier update is still in the queue.
    Waiting,
    /// Upstream has the skill in another folder.
    Moved,
    /// Upstream no longer has the skill.
    Deleted,
    /// Upstream could not be read, or not merged.
    Failed,
}

/// Compares live skills with the repositories that they came from: those `named`, or else all that have one.
///
/// Unless it is `only_a_check`, each change becomes a candidate. One skill's trouble does not stop the rest.
pub fn update(registry: &Registry, named: &[String], only_a_check: bool) -> Result<Vec<Upstream>> {
    let (followed, mut waiting) = (followed(registry, named)?, waiting(registry)?);
    let mut follower = Follower { fetcher: Fetcher::new(registry.home())?, places: HashMap::new() };
    let (mut reports, mut arrivals, catalog) = (BTreeMap::new(), Vec::new(), registry.catalog()?);
    for (name, origin) in followed {
        let mut report =
            Upstream { name: name.clone(), state: UpstreamState::Current, candidate: None, reason: None };
        let earlier = waiting.remove(&name);
        let found = origin.and_then(|origin| follower.compare(&catalog.get(&name)?, &origin, earlier));
        match found.unwrap_or_else(|reason| Found::Trouble(UpstreamState::Failed, reason)) {
            Found::Nothing => {}
            Found::Trouble(state, reason) => (report.state, report.reason) = (state, Some(reason)),
            Found::Waiting(candidate, reason) => {
                (report.state, report.candidate, report.reason) =
                    (UpstreamState::Waiting, Some(*candidate), reason);
            }
            Found::Change(..) if only_a_check => report.state = UpstreamState::Available,
            Found::Change(files, notes) => {
                arrivals.push((name.to_string(), registry.stager()(files, &notes, &name)?));
                // It stays so if the queue turns out to hold these very bytes.
                report.state = UpstreamState::Waiting;
            }
        }
        reports.insert(name, report);
    }
    if !arrivals.is_empty() {
        for candidate in registry.import(&arrivals)?.added {
            if let Some(report) = reports.get_mut(&candidate.name) {
                (report.state, report.candidate) = (UpstreamState::Queued, Some(candidate));
            }
        }
    }
    Ok(reports.into_values().collect())
}

/// The skills to look at, each with its origin.
fn followed(registry: &Registry, named: &[String]) -> Result<BTreeMap<Name, Result<Origin>>> {
    let entries = registry.catalog()?.entries()?;
    if named.is_empty() {
        let live = entries.into_iter().filter(|entry| entry.is_live());
        return Ok(live.filter_map(|entry| Some((entry.name, Origin::parse(&entry.origin?)?))).collect());
    }
    let not_imported = || Err(Error::new(Code::NotFound, "it was not imported from a git repository"));
    let find = |name: &String| {
        let known = || entries.iter().map(|entry| entry.name.as_str());
        let entry = entries.iter().find(|entry| entry.name.as_str() == name);
        let entry = entry.ok_or_else(|| Error::not_found("live skill", name, known(), "active"))?;
        let origin = entry.origin.as_deref().and_then(Origin::parse).unwrap_or_else(not_imported);
        Ok((entry.name.clone(), origin))
    };
    named.iter().map(find).collect()
}

/// The updates that are already in the queue, by the skill that they refine.
fn waiting(registry: &Registry) -> Result<HashMap<Name, (Candidate, Origin)>> {
    let updates = registry.candidates()?.into_iter().filter_map(|candidate| {
        let origin = Origin::parse(candidate.origin.as_deref()?)?.ok()?;
        Some((candidate.refines.clone()?, (candidate, origin)))
    });
    Ok(updates.collect())
}

enum Found {
    Nothing,
    Change(Files, Box<Notes>),
    Waiting(Box<Candidate>, Option<Error>),
    Trouble(UpstreamState, Error),
}

struct Follower {
    fetcher: Fetcher,
    /// For each repository that has been searched, where its skills are.
    places: HashMap<String, BTreeMap<Name, Location>>,
}

impl Follower {
    fn compare(
        &mut self,
        live: &Skill,
        imported: &Origin,
        earlier: Option<(Candidate, Origin)>,
    ) -> Result<Found> {
        let (name, location) = (&live.entry().name, &imported.location);
        let commit = self.fetcher.commit(location)?;
        if commit == imported.commit {
            return Ok(Found::Nothing);
        }
        let Some(latest) = self.read(location)? else { return self.search(name, location) };
        let origin = Origin { location: location.clone(), commit, digest: latest.digest() };
        if origin.digest == imported.digest {
            return Ok(Found::Nothing);
        }
        // Somebody may have worked on the candidate, so it is never replaced.
        if let Some((candidate, taken)) = earlier {
            let behind = (taken.digest != origin.digest).then(|| {
                Error::new(Code::Exists, format!("upstream has changed again since `{}`", candidate.id))
                    .hint(format!("approve or reject it, then run `soul update {name}`"))
            });
            return Ok(Found::Waiting(candidate.into(), behind));
        }
        let files = if live.digest() == imported.digest {
            latest
        } else {
            let merged =
                self.base(imported).and_then(|base| merge(&base, &latest, live.files(), Clash::Marked));
            merged.map_err(|error| error.hint(by_hand(name, location)))?
        };
        if files.digest() == live.digest() {
            return Ok(Found::Nothing);
        }
        let notes = Notes {
            provenance: Some(Provenance::Ported),
            origin: Some(origin.to_string()),
            refines: Some(name.clone()),
            base: Some(live.digest()),
            ..Notes::default()
        };
        Ok(Found::Change(files, notes.into()))
    }

    /// The skill at exactly `location`, if there is one.
    fn read(&mut self, location: &Location) -> Result<Option<Files>> {
        let folder = self.fetcher.unpack(location)?;
        let path = folder.join(&location.subfolder);
        folder.skills(&location.subfolder)?.contains(&path).then(|| folder.read(&path)).transpose()
    }

    /// Upstream's files as they were imported.
    fn base(&mut self, Origin { location, commit, digest }: &Origin) -> Result<Files> {
        let gone = |why: &str| {
            let message =
                format!("the imported commit {commit} is needed to tell local edits apart, and {why}");
            Error::new(Code::NotFound, message)
        };
        let files = self.read(&Location { reference: Some(commit.clone()), ..location.clone() });
        let files = files.map_err(|error| gone(&format!("cannot be fetched: {error}")))?;
        files.filter(|files| files.digest() == *digest).ok_or_else(|| gone("does not hold what was imported"))
    }

    /// Looks through the whole repository for a skill that has left `location`.
    fn search(&mut self, name: &Name, location: &Location) -> Result<Found> {
        let top = location.at("");
        let places = match self.places.entry(top.to_string()) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(unknown) => {
                let (folder, mut places) = (self.fetcher.unpack(&top)?, BTreeMap::new());
                for path in folder.skills("")? {
                    places.extend(
                        folder::names(&path).into_iter().map(|it| (it, top.at(&folder.below(&path)))),
                    );
                }
                unknown.insert(places)
            }
        };
        let (state, message, hint) = match places.get(name) {
            Some(place) => {
                (UpstreamState::Moved, format!("upstream moved it to {place}"), by_hand(name, place))
            }
            None => (
                UpstreamState::Deleted,
                format!("upstream deleted {location}"),
                format!("it stays live unless you run `soul remove {name}`"),
            ),
        };
        Ok(Found::Trouble(state, Error::new(Code::NotFound, message).hint(hint)))
    }
}

fn by_hand(name: &Name, location: &Location) -> String {
    let location = location.to_string();
    let word = shlex::try_quote(&location).unwrap_or("SOURCE".into());
    format!("run `soul add {word}`, then put `refines: {name}` and any edits of yours in that candidate")
}
