//! All the tiers as one catalog. This is what every front shows an agent.
//!
//! A skill shadows those of its name in lower tiers, even while it is paused: disabling `deploy` must
//! not bring out another `deploy`. An unverified skill shadows nothing, or any cloned repository could
//! take the user's skills away.

mod built_in;
mod copy;
mod view;

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
};

pub use self::view::View;
use crate::{
    Catalog, Code, Error, Home, Registry, Result,
    registry::{Availability, Entry, Skill, Tier},
    skill::Name,
};

/// The toolsets that an agent has. A skill is offered only if it has all that the skill requires.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toolsets(BTreeSet<String>);

impl Toolsets {
    /// Whether this agent has `toolset`, written in any case.
    pub fn has(&self, toolset: &str) -> bool {
        self.0.contains(&toolset.to_lowercase())
    }

    /// The first toolset that `entry` requires and this agent lacks.
    pub fn lacking<'e>(&self, entry: &'e Entry) -> Option<&'e str> {
        entry.requires_toolsets.iter().find(|it| !self.has(it)).map(String::as_str)
    }

    /// Whether an agent with these toolsets gets `entry`.
    pub fn offer(&self, entry: &Entry) -> bool {
        entry.is_live() && self.lacking(entry).is_none()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Toolsets {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        Self(names.into_iter().map(|name| name.as_ref().trim().to_lowercase()).collect())
    }
}

/// One user's skills in one place. Every call answers from the present state.
#[derive(Clone, Debug)]
pub struct Shelf {
    /// Highest tier first.
    catalogs: Vec<Catalog>,
    home: Home,
}

impl Shelf {
    /// The tiers of `registry`, if there is one, the user's own registry, and the built-in skills.
    pub fn new(registry: Option<&Registry>, home: &Home) -> Result<Self> {
        let mut catalogs = Vec::from_iter(registry.map(Registry::catalog).transpose()?);
        if catalogs.iter().all(|catalog| catalog.tier() != Tier::User) {
            match Registry::open(&home.user_registry()?, home) {
                Ok(own) => catalogs.push(own.catalog()?),
                Err(error) if error.code == Code::NoRegistry => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self { catalogs, home: home.clone() })
    }

    /// The registries behind it, highest tier first.
    pub fn catalogs(&self) -> &[Catalog] {
        &self.catalogs
    }

    /// The user's folders.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// A number that changes whenever any entry does. Its cost does not grow with the catalog.
    pub fn version(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        (built_in::digest(), self.home.settings()?.disabled).hash(&mut hasher);
        for catalog in &self.catalogs {
            (catalog.root(), catalog.tier(), catalog.version()?).hash(&mut hasher);
        }
        Ok(hasher.finish())
    }

    /// Every skill of every tier, by name and then tier, live or not.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for catalog in &self.catalogs {
            entries.append(&mut catalog.entries()?);
        }
        let disabled = self.home.settings()?.disabled;
        entries.extend(built_in::all().iter().map(|skill| paused(skill.entry().clone(), &disabled)));
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        for same_name in entries.chunk_by_mut(|a, b| a.name == b.name) {
            let mut standing = same_name.iter_mut().filter(|entry| entry.state != Availability::Unverified);
            let Some(winner) = standing.next().map(|entry| entry.tier) else { continue };
            for entry in standing {
                (entry.state, entry.reason) = (Availability::Shadowed, Some(format!("by the {winner} tier")));
            }
        }
        Ok(entries)
    }

    /// The skills that an agent with `toolsets` gets, by name.
    pub fn offered(&self, toolsets: &Toolsets) -> Result<Vec<Entry>> {
        let mut entries = self.entries()?;
        entries.retain(|entry| toolsets.offer(entry));
        Ok(entries)
    }

    /// The live skill of this name. For any other, the error says why not and what to do.
    pub fn get(&self, name: &str) -> Result<Skill> {
        match self.find(name)? {
            Some(skill) => Ok(skill),
            None => Err(Error::not_found(
                "skill",
                name,
                self.entries()?.iter().map(|it| it.name.as_str()),
                "active",
            )),
        }
    }

    /// [`Shelf::get`], with None for a name that no tier has.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Skill>> {
        let mut unverified = None;
        for catalog in &self.catalogs {
            match catalog.find(name) {
                Ok(Some(skill)) => return Ok(Some(skill)),
                Ok(None) => {}
                Err(error) if matches!(error.code, Code::Unverified | Code::Untrusted) => {
                    unverified.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        match (built_in::get(name), unverified) {
            (Some(_), _) if self.home.settings()?.disabled.contains_key(name) => {
                Err(Error::new(Code::Inactive, format!("`{name}` is disabled"))
                    .hint(format!("`soul enable {name}` brings it back")))
            }
            (Some(skill), _) => Ok(Some(skill.clone())),
            (None, Some(error)) => Err(error),
            (None, None) => Ok(None),
        }
    }

    /// [`Shelf::get`], for an agent that has only `toolsets`.
    pub fn get_offered(&self, name: &str, toolsets: &Toolsets) -> Result<Skill> {
        let skill = self.get(name)?;
        match toolsets.lacking(skill.entry()) {
            None => Ok(skill),
            Some(toolset) => Err(Error::new(
                Code::Inactive,
                format!("`{name}` needs the toolset `{toolset}`, which is not active"),
            )),
        }
    }

    /// Passes the skills of `entries` to `visit`, on all cores. It costs far less than a `get` for each.
    ///
    /// An entry that has stopped being live since it was listed gives an error.
    pub fn read_each<T: Send>(
        &self,
        entries: &[&Entry],
        visit: impl Fn(&Entry, Result<Skill>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut outcomes = Vec::with_capacity(entries.len());
        for catalog in &self.catalogs {
            let own: Vec<_> = entries.iter().copied().filter(|entry| entry.tier == catalog.tier()).collect();
            if !own.is_empty() {
                outcomes.extend(catalog.read_each(&own, &visit)?);
            }
        }
        let built_in = entries.iter().filter(|entry| entry.tier == Tier::BuiltIn);
        outcomes
            .extend(built_in.filter_map(|entry| Some(visit(entry, Ok(built_in::get(&entry.name)?.clone())))));
        Ok(outcomes)
    }
}

/// Applies the user's pause to a skill that no registry of theirs holds.
fn paused(mut entry: Entry, disabled: &BTreeMap<Name, String>) -> Entry {
    if let Some(reason) = disabled.get(&entry.name).filter(|_| entry.is_live()) {
        (entry.state, entry.reason) =
            (Availability::Disabled, Some(reason.clone()).filter(|it| !it.is_empty()));
    }
    entry
}
