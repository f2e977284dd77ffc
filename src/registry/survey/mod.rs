//! Comparing the disk with the signed state. It writes nothing, so reading commands can show exactly
//! what reconciling would find.

mod listed;
mod mirror;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use self::listed::Listed;
pub use self::listed::list;
use super::{Candidate, layout, probe::Request, signed::Signed, standing::Standing};
use crate::{
    Result,
    git::{Id, Node},
    skill::{self, Level},
};

/// One of the two folders that people edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Area {
    /// `skills/`
    Skills,
    /// `skills-candidates/`
    Candidates,
}

impl Area {
    /// Both of them.
    pub const ALL: [Self; 2] = [Self::Skills, Self::Candidates];

    /// Its folder in the registry.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Skills => layout::SKILLS,
            Self::Candidates => layout::CANDIDATES,
        }
    }
}

/// One entry directly inside an area: a skill's folder, or a loose file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    /// The folder that it is in.
    pub area: Area,
    /// Its file name.
    pub entry: String,
}

impl Spot {
    /// The entry `entry` of `area`.
    pub fn new(area: Area, entry: &str) -> Self {
        Self { area, entry: entry.into() }
    }

    /// Its path in the registry.
    pub fn path(&self) -> String {
        format!("{}/{}", self.area.folder(), self.entry)
    }
}

/// Where to look.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Areas to look at in full.
    pub areas: BTreeSet<Area>,
    /// Further places. A candidate brings the skill of its name along.
    pub spots: BTreeSet<Spot>,
    /// Places to leave alone whatever the above say, because they are still being written.
    pub except: BTreeSet<Spot>,
}

impl Scope {
    /// Everywhere.
    pub fn all() -> Self {
        Self { areas: Area::ALL.into(), ..Self::default() }
    }

    /// Just these places.
    pub fn of(spots: impl IntoIterator<Item = Spot>) -> Self {
        Self { spots: spots.into_iter().collect(), ..Self::default() }
    }

    /// The whole queue, and the skills of these names.
    pub(super) fn queue_and(skills: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::skills(skills).with(Area::Candidates)
    }

    /// These entries of `skills/`.
    pub(super) fn skills(entries: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::of(entries.into_iter().map(|entry| Spot::new(Area::Skills, entry.as_ref())))
    }

    pub(super) fn with(mut self, area: Area) -> Self {
        self.areas.insert(area);
        self
    }

    pub(crate) fn covers(&self, spot: &Spot) -> bool {
        (self.areas.contains(&spot.area) || self.spots.contains(spot)) && !self.except.contains(spot)
    }

    fn entries(&self, area: Area) -> impl Iterator<Item = String> {
        self.spots.iter().filter(move |spot| spot.area == area).map(|spot| spot.entry.clone())
    }
}

pub struct Survey<'s> {
    pub signed: &'s Signed<'s>,
    /// This checkout's mark on the mirrors that it makes.
    checkout: String,
    /// What `skills-candidates/` holds, by the names that Soul shows.
    listed: Arc<Listed>,
    /// The entries of `listed` that were looked at, whether or not they hold a skill.
    loaded: BTreeSet<String>,
    /// The candidates, by entry.
    pub found: BTreeMap<String, Candidate>,
    /// Entries of `skills/` that hold exactly their signed bytes.
    intact: BTreeSet<String>,
    /// Entries of `skills/` that the branch has and somebody has deleted from the disk.
    pub missing: BTreeSet<String>,
    /// Mirrors whose edit was undone, and that nobody has touched or signed.
    pub undone: Vec<String>,
}

impl<'s> Survey<'s> {
    pub fn take(signed: &'s Signed<'s>, scope: &Scope) -> Result<Self> {
        let registry = signed.registry;
        Area::ALL.iter().try_for_each(|area| registry.ensure_unlinked(area.folder()))?;
        let checkout = registry.trust_record()?.map(|trust| trust.checkout).unwrap_or_default();
        let listed = list(&registry.root.join(layout::CANDIDATES))?;
        let (loaded, found, intact, missing, undone) = Default::default();
        let mut survey = Self { signed, checkout, listed, loaded, found, intact, missing, undone };

        let everything = scope.areas.contains(&Area::Candidates).then(|| survey.listed.keys().cloned());
        survey.load(everything.into_iter().flatten().chain(scope.entries(Area::Candidates)).collect())?;
        survey.load_mirrors_of(scope.entries(Area::Skills))?;

        let related = Scope::of(survey.found.values().flat_map(Candidate::spots));
        let mut entries: BTreeSet<_> =
            scope.entries(Area::Skills).chain(related.entries(Area::Skills)).collect();
        if scope.areas.contains(&Area::Skills) {
            entries.extend(list(&registry.root.join(layout::SKILLS))?.keys().cloned());
            entries.extend(survey.committed(Area::Skills)?);
        }
        entries.retain(|entry| is_visible(entry) && !scope.except.contains(&Spot::new(Area::Skills, entry)));
        survey.compare_skills(entries.into_iter().collect())?;

        survey.assess()?;
        Ok(survey)
    }

    /// The entries of an area on the branch that could be skills.
    pub fn committed(&self, area: Area) -> Result<Vec<String>> {
        skill_entries(self.signed, self.signed.root, area)
    }

    /// Whether a name in `skills-candidates/` is unused, as a folder and as a loose file.
    pub fn is_free(&self, id: &str) -> bool {
        let is_free = |entry: &str| {
            !self.found.contains_key(entry)
                && (self.loaded.contains(entry) || !self.listed.contains_key(entry))
        };
        is_free(id) && is_free(&format!("{id}.md"))
    }

    /// `id` if it is free, else the first of `id-2`, `id-3`… that is.
    pub fn free_id(&self, id: &str, taken: impl Fn(&str) -> bool) -> String {
        let mut ids = [id.to_owned()].into_iter().chain((2..).map(|number| format!("{id}-{number}")));
        ids.find(|id| self.is_free(id) && !taken(id)).expect("the numbers do not run out")
    }

    /// The skill of this name, unless its folder has been deleted.
    pub fn standing(&self, name: &str) -> Result<Option<Standing>> {
        Ok(self.signed.standing(name)?.filter(|_| !self.missing.contains(name)))
    }

    /// [`Survey::standing`], if its approval holds.
    pub fn approved(&self, name: &str) -> Result<Option<Standing>> {
        Ok(self.standing(name)?.filter(Standing::stands))
    }

    /// The candidate that was `seen`, provided that it has not changed since.
    pub fn unchanged(&self, seen: &Candidate) -> Result<&Candidate> {
        let now = self.found.get(&seen.place.entry);
        now.filter(|now| (now.digest, &now.name) == (seen.digest, &seen.name))
            .ok_or_else(|| seen.superseded())
    }

    fn load(&mut self, mut entries: Vec<String>) -> Result<()> {
        entries.retain(|entry| self.listed.contains_key(entry) && self.loaded.insert(entry.clone()));
        let folder = self.signed.registry.root.join(layout::CANDIDATES);
        let request = |entry: &String| {
            let path = folder.join(&self.listed[entry]);
            Request { stem: skill::stem(&path), path, notes: None }
        };
        let requests: Vec<_> = entries.iter().map(request).collect();
        let probes = self.signed.registry.probe(&requests)?;
        for ((entry, Request { path, stem, .. }), probe) in entries.into_iter().zip(requests).zip(probes) {
            let Some((report, mut glance)) = probe else { continue };
            let id = if stem != entry && self.listed.contains_key(&stem) { entry.clone() } else { stem };
            let mut candidate = Candidate::new(id, path, report);
            let is_unicode = self.listed[&entry].to_str().is_some();
            if let Some(why) =
                skill::check_path(&entry).err().or((!is_unicode).then(|| "it is not Unicode".into()))
            {
                candidate.add(Level::Error, "bad-path", format!("rename its folder: {why}"));
                glance.digest = None;
            }
            (candidate.place.entry, candidate.place.glance) = (entry.clone(), Some(glance));
            self.found.insert(entry, candidate);
        }
        Ok(())
    }

    fn assess(&mut self) -> Result<()> {
        let _reading = self.signed.reading()?;
        for (entry, mut candidate) in std::mem::take(&mut self.found) {
            let standing = self.standing(&candidate.name)?;
            self.update_notes(&mut candidate, standing.as_ref());
            candidate.assess(self.signed, standing.as_ref())?;
            if self.is_undone(&candidate, standing.as_ref()) {
                self.undone.push(entry.clone());
            }
            self.found.insert(entry, candidate);
        }
        Ok(())
    }

    /// Notes what a hand-written refinement builds on, and unties a mirror whose edit has been overwritten.
    fn update_notes(&self, candidate: &mut Candidate, standing: Option<&Standing>) {
        let is_folder = candidate.place.glance.is_some_and(|glance| glance.node.as_folder().is_some());
        let notes_are_sound = !candidate.has_finding("notes");
        let (live, place) = (standing.and_then(|standing| standing.digest), &mut candidate.place);
        if candidate.refines.is_some()
            && place.notes.base.is_none()
            && live.is_some()
            && is_folder
            && notes_are_sound
        {
            (place.notes.base, place.renoted) = (live, true);
        }
        if self.has_intact_source(&place.notes) && place.notes.base != live {
            (place.notes.mirror, place.renoted) = (None, true);
        }
    }

    fn skills_dir(&self) -> PathBuf {
        self.signed.registry.root.join(layout::SKILLS)
    }
}

/// The entries of an area in the tree `root` that could be skills.
pub fn skill_entries(signed: &Signed, root: Option<Id>, area: Area) -> Result<Vec<String>> {
    let tree = signed.objects().list(root, area.folder())?;
    Ok(tree.entries().filter(|(name, node)| could_be_skill(name, *node)).map(|(name, _)| name).collect())
}

fn could_be_skill(entry: &str, node: Node) -> bool {
    is_visible(entry) && (node.as_folder().is_some() || node.is_file() && skill::is_loose(entry.as_ref()))
}

fn is_visible(entry: &str) -> bool {
    !entry.starts_with('.') && !entry.contains('/') && !skill::is_junk(entry.as_ref())
}
