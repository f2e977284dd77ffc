//! The verified catalog: the only way to a skill's content for any front, or any embedding agent.

use std::{
    collections::BTreeMap,
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rayon::prelude::*;

use super::{
    Availability, Entry, Evidence, Registry, Tier,
    layout::Pause,
    signed::Signed,
    standing::{Standing, read_signed},
    trusting::untrusted,
};
use crate::{
    Code, Error, Home, Result,
    git::{Node, Objects},
    skill::{Digest, Files, Meta, Name, WORKFLOW_FILE},
    trust::RegistryId,
};

/// A read-only view of what is signed on a registry's trusted branch.
///
/// Every call answers from the branch as it is at that moment, and none writes to the repository.
///
/// ```no_run
/// # fn main() -> soul::Result<()> {
/// let id = std::env::var("REGISTRY_ID").unwrap_or_default().parse()?;
/// let catalog = soul::Catalog::open("/srv/skills", id, "/var/lib/my-agent/soul")?;
/// for entry in catalog.entries()?.iter().filter(|entry| entry.is_live()) {
///     println!("{}: {}", entry.name, entry.description);
/// }
/// let deploy = catalog.get("deploy")?;
/// println!("{} files", deploy.files().len());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Catalog {
    root: PathBuf,
    home: Home,
    tier: Tier,
    /// Off only for fetching a flagged script in order to test it again.
    heeds_flags: bool,
    opened: Opened,
}

/// A registry that has just been opened, which spares the first call opening it again.
#[derive(Clone, Default)]
struct Opened(Arc<Mutex<Option<Registry>>>);

impl fmt::Debug for Opened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// What keeps skills from agents on this machine alone, with the reasons.
struct Withheld {
    disabled: BTreeMap<Name, String>,
    flagged: BTreeMap<Digest, String>,
}

impl Withheld {
    /// Whether agents get a skill of the trusted branch, and if not, why not.
    fn judge(&self, standing: &Standing) -> (Availability, String) {
        let flag = standing.digest.and_then(|digest| self.flagged.get(&digest));
        match (&standing.trouble, &standing.inactive, self.disabled.get(&standing.name), flag) {
            (Some(trouble), ..) => (Availability::Unverified, trouble.to_string()),
            (_, Some(it), ..) if it.state == Pause::Retired => (Availability::Retired, it.reason.clone()),
            (_, Some(it), ..) => (Availability::Disabled, it.reason.clone()),
            (.., Some(reason), _) if reason.is_empty() => (Availability::Disabled, "on this machine".into()),
            (.., Some(reason), _) => (Availability::Disabled, format!("{reason} (on this machine)")),
            (.., Some(reason)) => (Availability::Flagged, reason.clone()),
            (None, None, None, None) => (Availability::Live, String::new()),
        }
    }
}

/// A live skill. Only the catalog can make one, from bytes that it has just hashed.
#[derive(Clone, Debug)]
pub struct Skill {
    entry: Entry,
    meta: Meta,
    files: Files,
}

/// What a look-up gives: a live skill, or only its entry, which spares reading and hashing its bytes.
pub(crate) trait Found: Sized {
    fn of(entry: Entry, read: impl FnOnce() -> Result<Skill>) -> Result<Self>;
    fn entry(&self) -> &Entry;
}

impl Found for Skill {
    fn of(_: Entry, read: impl FnOnce() -> Result<Skill>) -> Result<Self> {
        read()
    }

    fn entry(&self) -> &Entry {
        &self.entry
    }
}

impl Found for Entry {
    fn of(entry: Entry, _: impl FnOnce() -> Result<Skill>) -> Result<Self> {
        Ok(entry)
    }

    fn entry(&self) -> &Entry {
        self
    }
}

/// A live skill whose bytes are still to be read.
struct Admitted {
    entry: Entry,
    meta: Meta,
    node: Node,
    digest: Digest,
}

impl Admitted {
    fn read(self, objects: &Objects) -> Result<Skill> {
        Ok(Skill { files: read_signed(objects, self.node, self.digest)?, meta: self.meta, entry: self.entry })
    }
}

impl Skill {
    /// A skill that is part of the program.
    pub(crate) fn built_in(name: Name, meta: Meta, files: Files) -> Self {
        let entry = Entry { digest: Some(files.digest()), ..Entry::new(name, Tier::BuiltIn, meta.clone()) };
        Self { entry, meta, files }
    }

    /// Its line in the catalog.
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// The digest that was signed.
    pub fn digest(&self) -> Digest {
        self.entry.digest.expect("a live skill has a digest")
    }

    /// Its frontmatter, as Soul reads it.
    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// The signed bytes.
    pub fn files(&self) -> &Files {
        &self.files
    }
}

impl Registry {
    /// What this registry serves.
    pub fn catalog(&self) -> Result<Catalog> {
        let is_users = self.home.user_registry()?.canonicalize().is_ok_and(|root| root == self.root);
        let tier = match is_users {
            true => Tier::User,
            false if self.is_subscribed() => Tier::Plugin,
            false => Tier::Project,
        };
        Ok(Catalog {
            root: self.root.clone(),
            home: self.home.clone(),
            tier,
            heeds_flags: true,
            opened: Opened::default(),
        })
    }

    /// [`Registry::catalog`], for a caller that is about to read it and has no other use for this.
    pub(crate) fn into_catalog(self) -> Result<Catalog> {
        let catalog = self.catalog()?;
        Ok(Catalog { opened: Opened(Arc::new(Mutex::new(Some(self)))), ..catalog })
    }
}

impl Catalog {
    /// Opens the checkout at `path`, which must be the registry `id`.
    ///
    /// Pins and caches go in the folder `state`: keep it between runs, or rollbacks go unnoticed. The
    /// branch that is checked out the first time is the one followed from then on.
    pub fn open(path: impl AsRef<Path>, id: RegistryId, state: impl AsRef<Path>) -> Result<Self> {
        let registry = Registry::open_read_only(path.as_ref(), &Home::at(state))?;
        if registry.trust_record()?.is_none_or(|trust| trust.registry != Some(id)) {
            registry.trust(id, None)?;
        }
        registry.catalog()
    }

    /// The registry's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn registry(&self) -> Result<Registry> {
        let opened = self.opened.0.lock().ok().and_then(|mut it| it.take());
        opened.map_or_else(|| Registry::open_read_only(&self.root, &self.home), Ok)
    }

    /// Every skill by name, live or not.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.entries_of(&self.registry()?.served()?)
    }

    pub(super) fn entries_of(&self, served: &Signed) -> Result<Vec<Entry>> {
        let withheld = self.withheld(served)?;
        Ok(served.standings()?.into_iter().map(|standing| self.entry(served, standing, &withheld)).collect())
    }

    fn withheld(&self, served: &Signed) -> Result<Withheld> {
        let flagged = if self.heeds_flags { Evidence::flags(&self.home) } else { BTreeMap::new() };
        Ok(Withheld { disabled: served.pins.disabled()?, flagged })
    }

    pub(crate) fn ignore_flags(&mut self) {
        self.heeds_flags = false;
    }

    /// The registry's files that any change to an entry must touch. None if there is no telling.
    pub(crate) fn deciding_files(&self) -> Option<Vec<PathBuf>> {
        self.registry().ok()?.deciding_files()
    }

    /// The tier that this registry is to its user.
    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// A number that changes whenever any entry does. Its cost does not grow with the catalog.
    pub fn version(&self) -> Result<u64> {
        self.version_of(&self.registry()?.served()?)
    }

    pub(super) fn version_of(&self, served: &Signed) -> Result<u64> {
        let parts = (served.version()?, Evidence::flags(&self.home));
        Ok(BuildHasherDefault::<DefaultHasher>::new().hash_one(parts))
    }

    /// The signed bytes of a live skill. For any other, the error says why not and what to do.
    pub fn get(&self, name: &str) -> Result<Skill> {
        let registry = self.registry()?;
        let served = registry.served()?;
        self.admit(&served, served.require(name)?, &self.withheld(&served)?)?.read(served.objects())
    }

    /// [`Catalog::get`], with None for a name that this registry does not have.
    pub(crate) fn find<T: Found>(&self, name: &str) -> Result<Option<T>> {
        let registry = self.registry()?;
        let served = registry.served()?;
        let take = |standing| {
            let admitted = self.admit(&served, standing, &self.withheld(&served)?)?;
            T::of(admitted.entry.clone(), || admitted.read(served.objects()))
        };
        served.standing(name)?.map(take).transpose()
    }

    /// Passes each entry's skill to `visit`, on all cores.
    pub(crate) fn read_each<T: Send>(
        &self,
        entries: &[&Entry],
        visit: impl Fn(&Entry, Result<Skill>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let registry = self.registry()?;
        let served = registry.served()?;
        let (withheld, objects) = (self.withheld(&served)?, served.objects());
        let admit = |entry: &&Entry| self.admit(&served, served.require(&entry.name)?, &withheld);
        let admitted: Vec<_> = served.reading().map(|_reading| entries.iter().map(admit).collect())?;
        Ok(entries
            .par_iter()
            .zip(admitted)
            .map(|(entry, it)| visit(entry, it.and_then(|it| it.read(objects))))
            .collect())
    }

    /// The signed workflow file of each verified skill that has one and is `wanted`, even if it is paused.
    pub(crate) fn workflow_files(
        &self,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<(Name, Result<Vec<u8>>)>> {
        let registry = self.registry()?;
        let served = registry.served()?;
        let (withheld, objects) = (self.withheld(&served)?, served.objects());
        let locate = |standing: Standing| {
            let place = standing.bytes.zip(standing.digest).filter(|_| standing.has_workflows)?;
            let entry = self.entry(&served, standing, &withheld);
            (entry.state != Availability::Unverified && wanted(&entry)).then_some((entry.name, place))
        };
        let holders: Vec<_> = served.standings()?.into_iter().filter_map(locate).collect();
        let pick = |files: Files| files.get(WORKFLOW_FILE).map(|file| file.bytes.clone()).unwrap_or_default();
        Ok(holders
            .into_par_iter()
            .map(|(name, (node, digest))| (name, read_signed(objects, node, digest).map(pick)))
            .collect())
    }

    fn admit(&self, served: &Signed, standing: Standing, withheld: &Withheld) -> Result<Admitted> {
        if !served.served {
            return Err(untrusted(served.id));
        }
        let (meta, place) = (standing.meta.clone(), standing.bytes.zip(standing.digest));
        let remedy = (!standing.stands()).then(|| standing.remedy());
        let entry = self.entry(served, standing, withheld);
        if let Some((node, digest)) = place.filter(|_| entry.is_live()) {
            return Ok(Admitted { entry, meta, node, digest });
        }
        let code = if remedy.is_some() { Code::Unverified } else { Code::Inactive };
        let reason = entry.reason.as_deref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let message = format!("`{}` is {}{reason}", entry.name, entry.state);
        Err(Error { code, message, hint: remedy.or_else(|| entry.way_back()) })
    }

    fn entry(&self, served: &Signed, standing: Standing, withheld: &Withheld) -> Entry {
        let (state, reason) = match served.served {
            true => withheld.judge(&standing),
            false => (Availability::Unverified, "this machine does not trust this registry".into()),
        };
        let Standing { name, revision, digest, meta, provenance, origin, since, .. } = standing;
        let meta = if state == Availability::Unverified { Meta::default() } else { meta };
        let reason = Some(reason).filter(|reason| !reason.is_empty());
        Entry {
            revision,
            digest,
            provenance,
            origin,
            since,
            state,
            reason,
            ..Entry::new(name, self.tier, meta)
        }
    }
}
