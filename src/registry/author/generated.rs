//! What a model or the distiller made. Nobody is there to correct it, so one with faults is kept, blocked.

use super::{Submission, ensure_open, ensure_room, ensure_unused, in_use};
use crate::{
    Code, Error, Result,
    registry::{
        Candidate, Registry, Scope,
        arrival::{Arrival, refuse},
        survey::Survey,
        transaction::Transaction,
    },
    skill::{self, Files, Name, Notes},
};

impl Registry {
    /// Queues a new skill that a model or the distiller made. Its name must be neither live nor a candidate's.
    ///
    /// One with a secret stays out of git.
    pub fn draft_generated(
        &self,
        submission: &Submission,
        model: Option<&str>,
        origin: Option<&str>,
    ) -> Result<Candidate> {
        let (name, files) = (submission.name.parse::<Name>()?, submission.to_files()?);
        self.take_in(&name, |transaction, survey| {
            ensure_unused(survey, &name)?;
            transaction.start(survey, &transaction.generated(files.clone(), &name, model, origin)?)
        })
    }

    /// Refuses now what [`Registry::draft_generated`] would refuse after the work is done.
    pub fn ensure_can_draft(&self, name: Option<&Name>) -> Result<()> {
        let signed = self.checked_out()?;
        let survey = Survey::take(&signed, &Scope::queue_and(name))?;
        name.map_or(Ok(()), |name| ensure_unused(&survey, name))?;
        ensure_room(&survey)
    }

    /// Puts a model's work in the workspace of its name. What was there is committed, then replaced whole.
    pub fn build_generated(&self, submission: &Submission, model: &str) -> Result<Candidate> {
        let (name, files) = (submission.name.parse::<Name>()?, submission.to_files()?);
        self.take_in(&name, |transaction, survey| {
            let earlier = workspace(survey, &name)?;
            transaction.record(earlier.into_iter())?;
            let arrival = transaction.generated(files.clone(), &name, Some(model), None)?;
            transaction.place(survey, &arrival, name.to_string())
        })
    }

    /// Refuses now what [`Registry::build_generated`] would refuse after the work is done.
    pub fn ensure_can_build(&self, name: &Name) -> Result<()> {
        workspace(&Survey::take(&self.checked_out()?, &Scope::queue_and([name]))?, name).map(drop)
    }
}

/// The candidate that a build of `name` would replace, provided that it may.
fn workspace<'s>(survey: &'s Survey, name: &Name) -> Result<Option<&'s Candidate>> {
    let Some(earlier) = survey.found.get(name.as_str()) else {
        return ensure_unused(survey, name).and_then(|()| ensure_room(survey)).map(|()| None);
    };
    if survey.approved(name)?.is_some() {
        return Err(in_use(name, "live"));
    }
    ensure_open(earlier)?;
    if !earlier.is_recordable() {
        return Err(Error::new(Code::Held, format!("`{name}` holds a secret, so no commit can keep it"))
            .hint(format!("`soul show {name}` says where; take it out, and build again")));
    }
    Ok(Some(earlier))
}

impl Transaction<'_> {
    fn generated(
        &self,
        files: Files,
        name: &Name,
        model: Option<&str>,
        origin: Option<&str>,
    ) -> Result<Arrival> {
        let [model, origin] = [model, origin].map(|text| text.map(|it| skill::mask_secrets(it).into()));
        let arrival = self.arrival(files, Notes { model, origin, ..Notes::default() }, name, name)?;
        // What is over a limit was not scanned for secrets.
        refuse(&arrival.candidate.findings, |it| it.code == "limit").map(|()| arrival)
    }
}
