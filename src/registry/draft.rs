//! Putting skills in the queue: from a template, or from an import.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Candidate, Registry, Scope, arrival::Arrival, layout, survey::Survey};
use crate::{
    Code, Error, Result,
    sandbox::TEST_FILE,
    skill::{self, File, Files, Kind, MAIN_FILE, Name, Notes, Provenance},
};

/// What an import did.
#[derive(Debug, Default, Serialize)]
pub struct Added {
    /// The new candidates.
    pub added: Vec<Candidate>,
    /// The skills that were found and not copied.
    pub skipped: Vec<Skipped>,
}

/// A skill that an import left where it is.
#[derive(Debug, Serialize)]
pub struct Skipped {
    /// Where it is.
    pub path: String,
    /// Why. The code is `exists` if the registry already has these very bytes.
    pub reason: Error,
}

/// The files that a new skill starts with.
pub(super) fn template(name: &Name, description: Option<&str>, kind: Kind) -> Files {
    let description = description.unwrap_or("Say what this skill does, and when an agent should use it.");
    let frontmatter = serde_yaml::Mapping::from_iter([
        ("name".into(), name.as_str().into()),
        ("description".into(), description.into()),
    ]);
    let frontmatter = serde_yaml::to_string(&frontmatter).expect("text is plain data");
    let main = |body| File::new(MAIN_FILE, format!("---\n{frontmatter}---\n\n# {name}\n\n{body}"));
    if kind != Kind::Script {
        return vec![main(include_str!("templates/playbook.md"))].into();
    }
    Files::from_iter([
        main(include_str!("templates/script.md")),
        File::new(skill::SCRIPT_FILE, include_str!("templates/skill.rhai")),
        File::new(TEST_FILE, include_str!("templates/test.rhai")),
    ])
}

impl Registry {
    /// Starts a playbook from the template.
    pub fn create(&self, name: &str, description: Option<&str>) -> Result<Candidate> {
        self.start_from(name, description, Kind::Playbook)
    }

    /// Starts a script, with a test that passes, from the template.
    pub fn create_script(&self, name: &str, description: Option<&str>) -> Result<Candidate> {
        self.start_from(name, description, Kind::Script)
    }

    fn start_from(&self, name: &str, description: Option<&str>, kind: Kind) -> Result<Candidate> {
        let name = Name::slug(name).ok_or_else(|| {
            Error::new(Code::Usage, format!("`{name}` has no letter or digit to make a name of"))
        })?;
        let notes = Notes { provenance: Some(Provenance::Owner), ..Notes::default() };

        let (mut added, _) = self.transact(|transaction| {
            let survey = Survey::take(transaction.signed, &Scope::queue_and([&name]))?;
            if let Some(other) = survey.found.values().find(|it| it.name == name || it.id == *name) {
                let hint = format!("go on with it in {}", other.path.display());
                return Err(Error::new(Code::Exists, format!("`{name}` is already a candidate")).hint(hint));
            }
            if survey.approved(&name)?.is_some() {
                let hint = format!(
                    "edit {}; the edit becomes a candidate",
                    self.root.join(layout::skill(&name)).display()
                );
                return Err(Error::new(Code::Exists, format!("`{name}` is live")).hint(hint));
            }
            let files = template(&name, description, kind);
            let added =
                transaction.enqueue(&survey, &[Arrival::new(&self.repo.objects, files, &notes, &name)?])?;
            transaction.commit("").map(|()| added)
        })?;
        self.judged(added.remove(0))
    }

    /// [`Arrival::new`] on this registry, for any thread.
    pub(crate) fn stager(&self) -> impl Fn(Files, &Notes, &str) -> Result<Arrival> + Sync {
        let objects = &self.repo.objects;
        move |files, notes, stem| {
            let mut arrival = Arrival::new(objects, files, notes, stem)?;
            if let Some(name) = &notes.refines {
                arrival.candidate.id = layout::refinement(name);
            }
            Ok(arrival)
        }
    }

    /// Queues the arrivals whose bytes are new here, in one commit. Each comes with the place that it is from.
    pub(crate) fn import(&self, arrivals: &[(String, Arrival)]) -> Result<Added> {
        let scope = Scope::queue_and(arrivals.iter().map(|(_, it)| &it.candidate.name));
        let (mut outcome, _) = self.transact(|transaction| {
            let survey = Survey::take(transaction.signed, &scope)?;
            let mut known: BTreeMap<_, _> = survey
                .found
                .values()
                .map(|it| ((&it.name, it.digest), format!("the candidate `{}`", it.id)))
                .collect();
            let (mut fresh, mut skipped) = (Vec::new(), Vec::new());
            for (path, arrival) in arrivals {
                let Candidate { name, digest, .. } = &arrival.candidate;
                let is_live = survey.approved(name)?.is_some_and(|it| it.digest == Some(*digest));
                let twin = known.insert((name, *digest), path.clone());
                match twin.or(is_live.then(|| format!("the live `{name}`"))) {
                    Some(twin) => {
                        let reason = Error::new(Code::Exists, format!("it is the same as {twin}"));
                        skipped.push(Skipped { path: path.clone(), reason });
                    }
                    None => fresh.push(arrival),
                }
            }
            let added = transaction.enqueue(&survey, fresh)?;
            transaction.commit("").map(|()| Added { added, skipped })
        })?;
        self.gate().judge(&mut outcome.added)?;
        Ok(outcome)
    }
}
