//! Taking an agent's or a model's work into the queue. Whatever is refused leaves no trace.

mod generated;
mod submission;

pub use self::submission::Submission;
use super::{
    Candidate, Registry, Scope,
    arrival::{Arrival, refuse},
    layout,
    standing::Standing,
    survey::Survey,
    transaction::Transaction,
};
use crate::{
    Code, Error, Result,
    skill::{File, Files, Level, Name, Notes, Provenance},
};

/// How many candidates from agents may wait for review before a new one is refused.
pub const PENDING_DRAFTS: usize = 50;

impl Registry {
    /// Queues a new skill from an agent. Its name must be neither live nor a candidate's.
    pub fn draft(&self, submission: &Submission) -> Result<Candidate> {
        let (name, files) = (submission.name.parse::<Name>()?, submission.checked()?);
        self.take_in(&name, |transaction, survey| {
            ensure_unused(survey, &name)?;
            let arrival = transaction.authored(files.clone(), Notes::default(), &name, &name)?;
            transaction.start(survey, &arrival)
        })
    }

    /// Queues an agent's change to a live skill, or makes it in a candidate. Files that it does not name stay.
    pub fn refine(&self, submission: &Submission) -> Result<Candidate> {
        let (name, changes) = (submission.name.as_str(), submission.checked()?);
        self.take_in(name, |transaction, survey| {
            let Some(live) = survey.approved(name)? else {
                return transaction.update(survey, pending(survey, name)?, &changes);
            };
            let can_go_on = |it: &&Candidate| {
                it.refines.as_ref() == Some(&live.name)
                    && it.place.notes.provenance == Some(Provenance::Agent)
                    && !it.stale
                    && ensure_open(it).is_ok()
            };
            match survey.found.values().find(can_go_on) {
                Some(earlier) => transaction.update(survey, earlier, &changes),
                None => transaction.start_refinement(survey, &live, &changes),
            }
        })
    }

    /// Runs `work` on the whole queue and the skill `name`, and commits its outcome as a draft.
    fn take_in(
        &self,
        name: &str,
        work: impl Fn(&mut Transaction, &Survey) -> Result<Candidate>,
    ) -> Result<Candidate> {
        let scope = Scope::queue_and([name]);
        let (candidate, _) = self.transact(|transaction| {
            let survey = Survey::take(transaction.signed, &scope)?;
            let candidate = work(transaction, &survey)?;
            transaction.commit_to(transaction.drafts, "").map(|()| candidate)
        })?;
        self.judged(candidate)
    }
}

pub(super) fn ensure_unused(survey: &Survey, name: &Name) -> Result<()> {
    if survey.approved(name)?.is_some() {
        Err(in_use(name, "live"))
    } else if survey.found.values().any(|it| it.name == *name || it.id == **name) {
        Err(in_use(name, "already a candidate"))
    } else {
        Ok(())
    }
}

fn in_use(name: &Name, how: &str) -> Error {
    Error::new(Code::Exists, format!("`{name}` is {how}"))
        .hint(format!("pick another name, or change it with `soul refine {name}`"))
}

fn ensure_room(survey: &Survey) -> Result<()> {
    let waiting = survey.found.values().filter(|it| it.provenance == Provenance::Agent).count();
    if waiting < PENDING_DRAFTS {
        return Ok(());
    }
    let message =
        format!("{waiting} candidates from agents wait for review, and {PENDING_DRAFTS} is the most");
    Err(Error::new(Code::Limit, message)
        .hint("a person makes room with `soul review`; those that wait can still be refined"))
}

/// The candidate with this id, or else the only one with this name.
fn pending<'s>(survey: &'s Survey, id: &str) -> Result<&'s Candidate> {
    survey.find(id).map_err(|error| match error.code {
        Code::NotFound => {
            Error::new(Code::NotFound, format!("this registry has no candidate or live skill named `{id}`"))
                .hint("`soul list` and `soul active` show what there is, and `soul draft` starts a new skill")
        }
        _ => error,
    })
}

/// Refuses a candidate that an agent may not change.
fn ensure_open(candidate: &Candidate) -> Result<()> {
    let why = if candidate.mirrors.is_some() || candidate.place.notes.mirror.is_some() {
        "stands for somebody's edit under skills/"
    } else if !candidate.signed_by.is_empty() {
        "is already signed, and a change would void that"
    } else if !candidate.is_whole() {
        "cannot be read in full"
    } else {
        return Ok(());
    };
    Err(Error::new(Code::Blocked, format!("`{}` {why}", candidate.id)).hint(match &candidate.refines {
        Some(name) => format!("`soul refine {name}` queues your change beside it"),
        None => "a person has to approve or reject it first".into(),
    }))
}

/// `changes` laid over `base`. A replaced file keeps its mode.
fn overlay(base: &Files, changes: &Files) -> Files {
    let main = base.main().map(|main| &main.path);
    let changed = changes.iter().map(|file| File {
        executable: base.get(&file.path).is_some_and(|old| old.executable),
        ..file.clone()
    });
    base.iter().filter(|file| Some(&file.path) != main).cloned().chain(changed).collect()
}

impl Transaction<'_> {
    /// Checks `files` as the skill `name`, to be kept as `id`. Only a claim to be another skill is refused.
    fn arrival(&self, files: Files, notes: Notes, name: &Name, id: &str) -> Result<Arrival> {
        let notes = Notes { provenance: Some(Provenance::Agent), ..notes };
        let mut arrival = Arrival::new(self.signed.objects(), files, &notes, id)?;
        let candidate = &mut arrival.candidate;
        if candidate.name != *name {
            let message = format!("the text is for the skill `{}`, not `{name}`", candidate.name);
            return Err(Error::new(Code::Held, format!("{message} (name-mismatch)")).hint(format!(
                "write `name: {name}` in its frontmatter, and no other name under `refines`"
            )));
        }
        candidate.id = id.into();
        Ok(arrival)
    }

    fn authored(&self, files: Files, notes: Notes, name: &Name, id: &str) -> Result<Arrival> {
        let arrival = self.arrival(files, notes, name, id)?;
        refuse(&arrival.candidate.findings, |it| it.level == Level::Error || it.code == "name-mismatch")?;
        Ok(arrival)
    }

    fn start(&mut self, survey: &Survey, arrival: &Arrival) -> Result<Candidate> {
        ensure_room(survey)?;
        Ok(self.enqueue(survey, [arrival])?.remove(0))
    }

    fn start_refinement(&mut self, survey: &Survey, live: &Standing, changes: &Files) -> Result<Candidate> {
        let name = &live.name;
        let files = overlay(&live.files(self.signed.objects())?, changes);
        if Some(files.digest()) == live.digest {
            return Err(Error::new(Code::Exists, format!("that is the same as the live `{name}`")));
        }
        let notes = Notes { refines: Some(name.clone()), base: live.digest, ..Notes::default() };
        self.start(survey, &self.authored(files, notes, name, &layout::refinement(name))?)
    }

    fn update(&mut self, survey: &Survey, earlier: &Candidate, changes: &Files) -> Result<Candidate> {
        ensure_open(earlier)?;
        let files = overlay(&earlier.read()?.files, changes);
        let notes = Notes { refines: earlier.refines.clone(), ..earlier.place.notes.clone() };
        let arrival = self.authored(files, notes, &earlier.name, &earlier.id)?;
        self.replace(survey, earlier, &arrival)
    }
}
