//! All the tiers as one catalog. This is what every front shows an agent.
//!
//! A skill shadows those of its name in lower tiers, even while it is paused: disabling `deploy` must
//! not bring out another `deploy`. An unverified skill shadows nothing, or any cloned repository could
//! take the user's skills away. For the same reason, a registry that cannot be read fails alone.

mod built_in;
mod copy;
mod names;
#[cfg(feature = "capabilities")]
mod native;
mod pause;
mod prompt;
mod view;
mod warm;
mod workflows;

use std::{
    cell::LazyCell,
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

pub(crate) use self::warm::Warm;
pub use self::{
    names::names,
    prompt::{Format, Prompt, estimate_tokens},
    view::View,
};
use crate::{
    Catalog, Code, Error, Home, Registry, Result,
    registry::{Availability, Entry, Found, Revision, Skill, Tier},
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
    /// Why each registry that could not even be opened is missing.
    unopened: Vec<Error>,
    home: Home,
}

impl Shelf {
    /// The tiers of `registry`, if there is one, the user's own registry, their subscriptions and the built-in skills.
    pub fn new(registry: Option<&Registry>, home: &Home) -> Result<Self> {
        Self::under(registry.map(Registry::catalog).transpose()?, home)
    }

    fn under(first: Option<Catalog>, home: &Home) -> Result<Self> {
        let mut catalogs = Vec::from_iter(first);
        let mut unopened = Vec::new();
        if catalogs.iter().all(|catalog| catalog.tier() != Tier::User) {
            let root = home.user_registry()?;
            match Registry::open(&root, home) {
                Ok(own) => catalogs.push(own.into_catalog()?),
                // Having none is fine, unless the settings name one.
                Err(error) if error.code == Code::NoRegistry && home.settings()?.registry.is_none() => {}
                Err(error) => unopened.push(left_out(Tier::User, &root, error)?),
            }
        }
        for subscription in home.settings()?.subscriptions {
            match subscription.open(home).and_then(|it| it.catalog()) {
                Ok(catalog) if catalogs.iter().any(|it| it.root() == catalog.root()) => {}
                Ok(catalog) => catalogs.push(catalog),
                Err(error) => unopened.push(left_out(Tier::Plugin, &subscription.root(home), error)?),
            }
        }
        Ok(Self { catalogs, unopened, home: home.clone() })
    }

    /// [`Shelf::new`] for the project at `root`. If that cannot be opened, the other tiers go on without it.
    pub fn open(root: &Path, home: &Home) -> Result<Self> {
        match Registry::open(root, home) {
            Ok(registry) => Self::under(Some(registry.into_catalog()?), home),
            Err(error) => {
                let mut shelf = Self::new(None, home)?;
                shelf.unopened.insert(0, left_out(Tier::Project, root, error)?);
                Ok(shelf)
            }
        }
    }

    /// The same shelf with flagged scripts counted as live, for testing them again.
    pub(crate) fn ignoring_flags(&self) -> Self {
        let mut shelf = self.clone();
        shelf.catalogs.iter_mut().for_each(Catalog::ignore_flags);
        shelf
    }

    /// The shelf of somebody who works in `folder`, which need not be in a registry.
    pub fn at(folder: &Path, home: &Home) -> Result<Self> {
        match Registry::nearest(folder, home)? {
            Some(root) => Self::open(&root, home),
            None => Self::new(None, home),
        }
    }

    /// The registries behind it, highest tier first.
    pub fn catalogs(&self) -> &[Catalog] {
        &self.catalogs
    }

    /// The registry that `entry` comes from, where it is the one that its name stands for.
    pub fn catalog_of(&self, entry: &Entry) -> Option<&Catalog> {
        self.catalogs.iter().find(|catalog| supplies(catalog)(entry))
    }

    /// The signed revisions of a skill, oldest first. A built-in one has none.
    pub fn revisions(&self, entry: &Entry) -> Result<Vec<Revision>> {
        let Some(catalog) = self.catalog_of(entry) else { return Ok(Vec::new()) };
        Registry::open(catalog.root(), self.home())?.revisions(&entry.name)
    }

    /// The first registry of one tier.
    pub fn catalog(&self, tier: Tier) -> Option<&Catalog> {
        self.catalogs.iter().find(|catalog| catalog.tier() == tier)
    }

    /// Why each registry that cannot be read is missing. Listings also log these as warnings.
    pub fn faults(&self) -> Result<Vec<Error>> {
        Ok(self.read_catalogs(Catalog::version)?.1)
    }

    /// What `read` gives for each registry that it works on, and the faults of the rest.
    fn read_catalogs<T>(&self, read: impl Fn(&Catalog) -> Result<T>) -> Result<(Vec<T>, Vec<Error>)> {
        let (mut outcomes, mut faults) = (Vec::new(), self.unopened.clone());
        for catalog in &self.catalogs {
            match read(catalog) {
                Ok(outcome) => outcomes.push(outcome),
                Err(error) => faults.push(left_out(catalog.tier(), catalog.root(), error)?),
            }
        }
        Ok((outcomes, faults))
    }

    /// The user's folders.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// A number that changes whenever any entry does. Its cost does not grow with the catalog.
    pub fn version(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        let settings = self.home.settings()?;
        (built_in::digests(), settings.disabled, settings.grants).hash(&mut hasher);
        self.read_catalogs(|it| Ok((it.root().to_owned(), it.tier(), it.version()?)))?.0.hash(&mut hasher);
        Ok(hasher.finish())
    }

    /// Every skill of every tier, by name and then tier, live or not.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let (tiers, faults) = self.read_catalogs(Catalog::entries)?;
        warn(&faults);
        let mut tiers = tiers.into_iter();
        let mut entries = tiers.next().unwrap_or_default();
        entries.extend(tiers.flatten().chain(built_in::all().iter().map(|skill| skill.entry().clone())));
        let settings = self.home.settings()?;
        entries.iter_mut().for_each(|entry| pause::apply(entry, &settings));
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        for same_name in entries.chunk_by_mut(|a, b| a.name == b.name) {
            let mut standing = same_name.iter_mut().filter(|entry| entry.state != Availability::Unverified);
            let Some(winner) = standing.next().map(|entry| entry.tier) else { continue };
            for entry in standing {
                let reason = match entry.tier == winner {
                    true => "by an earlier subscription".into(),
                    false => format!("by the {winner} tier"),
                };
                (entry.state, entry.reason) = (Availability::Shadowed, Some(reason));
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

    /// The entry that `name` stands for, live or not.
    pub fn entry(&self, name: &str) -> Result<Entry> {
        let entries = self.entries()?;
        standing(&entries, name).cloned().ok_or_else(|| not_found(name, &entries))
    }

    /// The live skill of this name. For any other, the error says why not and what to do.
    pub fn get(&self, name: &str) -> Result<Skill> {
        self.require(name)
    }

    /// The entry of what [`Shelf::get`] would give, at a cost that does not grow with the skill.
    pub fn get_entry(&self, name: &str) -> Result<Entry> {
        self.require(name)
    }

    fn require<T: Found>(&self, name: &str) -> Result<T> {
        match self.find(name)? {
            Some(skill) => Ok(skill),
            // A registry that cannot be read may well have it.
            None => Err(match self.faults()?.into_iter().next() {
                Some(fault) => fault,
                None => not_found(name, &self.entries()?),
            }),
        }
    }

    /// [`Shelf::get`], with None for a name that no readable tier has.
    pub(crate) fn find<T: Found>(&self, name: &str) -> Result<Option<T>> {
        let (mut found, mut unverified, mut faults) = (None, None, self.unopened.clone());
        // No registry can hold a dotted id, so none need be opened for one.
        for catalog in self.catalogs.iter().filter(|_| !name.contains('.')) {
            match catalog.find(name) {
                Ok(None) => {}
                Ok(skill) => {
                    found = skill;
                    break;
                }
                Err(error) if matches!(error.code, Code::Unverified | Code::Untrusted) => {
                    unverified.get_or_insert(error);
                }
                // The registry is sound, so this is about the skill, and no other may stand in for that.
                Err(error) if catalog.version().is_ok() => return Err(error),
                Err(error) => faults.push(left_out(catalog.tier(), catalog.root(), error)?),
            }
        }
        let built_in = || built_in::get(name).map(|it| T::of(it.entry().clone(), || Ok(it.clone())));
        let Some(skill) = found.map(Ok).or_else(built_in).transpose()? else {
            return unverified.map_or(Ok(None), Err);
        };
        warn(&faults);
        if !skill.entry().tier.is_editable() {
            let mut entry = skill.entry().clone();
            pause::apply(&mut entry, &self.home.settings()?);
            if let Some(hint) = entry.way_back() {
                return Err(Error::new(Code::Inactive, format!("`{name}` is {}", entry.state)).hint(hint));
            }
        }
        Ok(Some(skill))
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
        let mut left = entries.to_vec();
        for catalog in &self.catalogs {
            let own: Vec<_>;
            let supplies = supplies(catalog);
            (own, left) = left.into_iter().partition(|entry| supplies(entry));
            if !own.is_empty() {
                outcomes.extend(catalog.read_each(&own, &visit)?);
            }
        }
        outcomes.extend(left.into_iter().map(|entry| {
            let skill = built_in::get(&entry.name).filter(|_| entry.tier == Tier::BuiltIn);
            visit(entry, skill.cloned().ok_or_else(|| not_found(&entry.name, &[])))
        }));
        Ok(outcomes)
    }
}

/// A test of whether an entry can be from `catalog`. Only subscriptions share a tier, and so must be listed.
fn supplies(catalog: &Catalog) -> impl Fn(&Entry) -> bool {
    let names = LazyCell::new(|| {
        let entries = catalog.entries().into_iter().flatten();
        entries.filter(|it| it.state != Availability::Unverified).map(|it| it.name).collect::<BTreeSet<_>>()
    });
    move |entry| entry.tier == catalog.tier() && (entry.tier != Tier::Plugin || names.contains(&entry.name))
}

/// The entry of this name that shadows the others, or else an unverified one. `entries` are sorted.
pub(crate) fn standing<'e>(entries: &'e [Entry], name: &str) -> Option<&'e Entry> {
    let from = entries.partition_point(|entry| entry.name.as_str() < name);
    let named = entries[from..].iter().take_while(|entry| entry.name.as_str() == name);
    named.min_by_key(|entry| entry.state == Availability::Unverified)
}

fn not_found(name: &str, entries: &[Entry]) -> Error {
    Error::not_found("skill", name, entries.iter().map(|entry| entry.name.as_str()), "active")
}

/// Words the fault of a registry that cannot be read. One that is only busy must not seem empty, so that fails.
fn left_out(tier: Tier, root: &Path, error: Error) -> Result<Error> {
    if error.code == Code::Busy {
        return Err(error);
    }
    Ok(Error { message: format!("the {tier} tier at {} is left out: {error}", root.display()), ..error })
}

fn warn(faults: &[Error]) {
    faults.iter().for_each(|fault| tracing::warn!("{fault}"));
}
