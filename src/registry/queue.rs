//! Looking at the candidates, and remembering which revision of each a person was last shown.

use rusqlite::Connection;

use super::{
    Area, Candidate, Registry, Scope, Spot,
    database::{self, execute, rows},
    signed::Signed,
    standing::read_signed,
    survey::{self, Survey},
};
use crate::{
    Code, Error, Result,
    skill::{Digest, Files, Name},
};

const SCHEMA: &str = "CREATE TABLE shown (id PRIMARY KEY, name NOT NULL, digest NOT NULL) WITHOUT ROWID;
                      CREATE INDEX shown_by_name ON shown (name);";

impl Registry {
    /// Every candidate by id, including edits under `skills/` that no watcher has recorded yet.
    pub fn candidates(&self) -> Result<Vec<Candidate>> {
        let mut candidates = self.untested_candidates()?;
        self.gate().judge(&mut candidates).map(|()| candidates)
    }

    pub(super) fn untested_candidates(&self) -> Result<Vec<Candidate>> {
        Ok(Survey::take(&self.checked_out_with_topics()?, &Scope::all())?.found.into_values().collect())
    }

    /// The candidate with this id, or else the only one with this name.
    pub fn candidate(&self, id: &str) -> Result<Candidate> {
        self.judged(resolve(&self.checked_out_with_topics()?, &[id])?.remove(0))
    }

    /// The signed files that a candidate would replace. There are none for a new skill.
    pub fn replaced_by(&self, candidate: &Candidate) -> Result<Files> {
        let signed = if candidate.place.fetched.is_some() { self.served()? } else { self.checked_out()? };
        let standing =
            signed.standing(&candidate.name)?.filter(|standing| standing.settled_digest().is_some());
        match standing.and_then(|standing| standing.bytes.zip(standing.digest)) {
            Some((node, digest)) => read_signed(signed.objects(), node, digest),
            None => Ok(Files::default()),
        }
    }

    /// Records that a person has been shown these revisions.
    pub fn mark_shown<'a>(&self, candidates: impl IntoIterator<Item = &'a Candidate>) -> Result<()> {
        let shown = self.shown()?;
        let writing = database::write(&shown.0)?;
        for Candidate { id, name, digest, .. } in candidates {
            execute(&shown.0, "REPLACE INTO shown VALUES (?, ?, ?)", (id, name, digest))?;
        }
        Ok(writing.commit()?)
    }

    /// Tidies the record after a decision, which stands even if this fails.
    pub(super) fn unshow(&self, forget: impl FnOnce(Shown) -> Result<()>) {
        if let Err(error) = self.shown().and_then(forget) {
            tracing::warn!("what was displayed is still on record: {error}");
        }
    }

    pub(super) fn shown(&self) -> Result<Shown> {
        let hint = "delete that file, then look at the candidates again";
        database::open(Some(&self.state_dir().join("shown.db")), SCHEMA)
            .map(Shown)
            .map_err(|error| error.hint(hint))
    }
}

/// What `show`, `diff` and previews last displayed on this machine.
pub struct Shown(Connection);

impl Shown {
    /// Until what it returns is dropped, look-ups share one lock.
    pub fn reading(&self) -> Result<impl Sized> {
        database::read(&self.0)
    }

    /// Refuses a candidate that differs from what was displayed. One never displayed passes.
    pub fn check(&self, registry: &Registry, candidate: &Candidate) -> Result<()> {
        let sql = "SELECT id, name, digest FROM shown WHERE id = ?1 UNION SELECT id, name, digest FROM shown WHERE name = ?2";
        let mut seen: Vec<(String, Name, Digest)> = rows(&self.0, sql, (&candidate.id, &candidate.name))?;
        if seen.iter().any(|(id, ..)| *id == candidate.id) {
            seen.retain(|(id, ..)| *id == candidate.id);
        } else {
            // A new folder must not slip in under the name of one that was displayed and then deleted.
            let folder = registry.root.join(Area::Candidates.folder());
            seen.retain(|(id, ..)| !folder.join(id).exists() && !folder.join(format!("{id}.md")).exists());
        }
        let is_same =
            |(_, name, digest): &(_, Name, Digest)| *name == candidate.name && *digest == candidate.digest;
        if seen.is_empty() || seen.iter().any(is_same) { Ok(()) } else { Err(candidate.superseded()) }
    }

    /// Refuses bytes that were displayed as another skill, or never displayed as the one that their notes
    /// turn them on. A digest does not cover the notes. `typed` is what the person called the candidate.
    pub fn check_name(&self, candidate: &Candidate, typed: &str) -> Result<()> {
        let Candidate { id, digest, name, .. } = candidate;
        let sql = "SELECT name FROM shown WHERE id = ? AND digest = ?";
        let is_named = typed == name.as_str()
            || typed.rsplit_once("-refinement").is_some_and(|(stem, _)| stem == name.as_str());
        match database::column::<Name>(&self.0, sql, (id, digest))?.pop() {
            Some(shown) if shown != *name => Err(candidate.superseded()),
            None if candidate.place.notes.refines.is_some() && !is_named => Err(Error::new(
                Code::Superseded,
                format!("`{id}` would replace `{name}`, which its id does not say"),
            )
            .hint(format!("see it with `soul diff {}` first", candidate.word()))),
            _ => Ok(()),
        }
    }

    /// What was last displayed of something that is not a candidate.
    pub fn digest_of(&self, id: &str) -> Result<Option<Digest>> {
        Ok(database::column(&self.0, "SELECT digest FROM shown WHERE id = ?", [id])?.pop())
    }

    pub fn mark(&self, id: &str, digest: Digest) -> Result<()> {
        execute(&self.0, "REPLACE INTO shown VALUES (?1, ?1, ?2)", (id, digest)).map(drop)
    }

    pub fn forget(&self, id: &str) -> Result<()> {
        execute(&self.0, "DELETE FROM shown WHERE id = ?", [id]).map(drop)
    }

    /// Forgets candidates that a person has decided on.
    pub fn clear<'a>(&self, candidates: impl IntoIterator<Item = &'a Candidate>) -> Result<()> {
        let writing = database::write(&self.0)?;
        for Candidate { id, name, digest, .. } in candidates {
            execute(
                &self.0,
                "DELETE FROM shown WHERE id = ? OR name = ? AND digest = ?",
                (id, name, digest),
            )?;
        }
        Ok(writing.commit()?)
    }
}

/// Finds each of `ids`, looking no further than it must.
pub fn resolve(signed: &Signed, ids: &[&str]) -> Result<Vec<Candidate>> {
    let likely = Scope::of(ids.iter().flat_map(|id| {
        let skill = id.rsplit_once("-refinement").map_or(*id, |(name, _)| name);
        let entries = [id.to_string(), format!("{id}.md"), skill.to_owned()];
        entries.into_iter().flat_map(|entry| Area::ALL.map(|area| Spot::new(area, &entry)))
    }));
    let nearby = Survey::take(signed, &likely)?;
    if let Some(found) = ids.iter().map(|id| nearby.by_id(id).cloned()).collect() {
        return Ok(found);
    }
    let find_all = |scope| {
        let survey = Survey::take(signed, &scope)?;
        ids.iter().map(|id| survey.find(id).cloned()).collect::<Result<Vec<_>>>()
    };
    let mut scope = likely.with(Area::Candidates);
    match find_all(scope.clone()) {
        Err(error) if error.code == Code::NotFound => {}
        found => return found,
    }
    if !ids.iter().all(|id| signed.is_live(id).unwrap_or(false)) {
        return find_all(Scope::all());
    }
    // An edit of a live skill keeps its name, so only a stray folder can still hold one of these.
    let (entries, names) =
        (survey::list(&signed.registry.root.join(Area::Skills.folder()))?, signed.names()?);
    scope
        .spots
        .extend(entries.keys().filter(|it| !names.contains(*it)).map(|it| Spot::new(Area::Skills, it)));
    find_all(scope)
}

impl Survey<'_> {
    fn by_id(&self, id: &str) -> Option<&Candidate> {
        self.found.get(id).or_else(|| self.found.get(&format!("{id}.md")))
    }

    /// The candidate with this id, or else the only one with this name.
    pub fn find(&self, id: &str) -> Result<&Candidate> {
        let named: Vec<_> = self.found.values().filter(|it| it.name.as_str() == id).collect();
        match (self.by_id(id), named.as_slice()) {
            (Some(candidate), _) | (None, &[candidate]) => Ok(candidate),
            (None, []) => {
                Err(Error::not_found("candidate", id, self.found.values().map(|it| it.id.as_str()), "list"))
            }
            (None, several) => {
                let ids: Vec<_> = several.iter().map(|it| it.word()).collect();
                Err(Error::new(Code::Ambiguous, format!("`{id}` has {} candidates", ids.len()))
                    .hint(format!("name one of: {}", ids.join(", "))))
            }
        }
    }
}
