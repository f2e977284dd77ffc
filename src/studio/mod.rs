//! Building skills with a model. It answers once, with text, and what it wrote goes to the queue.
//!
//! The result is checked and tested like any candidate, and never sent back for repair. Faults do not
//! make it an `Err`: it is a [`Candidate`] that [`has_failed`].

mod brief;
mod model;
mod progress;
mod reply;
mod settings;
mod written;

use self::written::Written;
pub use self::{model::Model, progress::Progress};
use crate::{
    Code, Error, Registry, Result,
    registry::Candidate,
    skill::{Kind, Level, Name},
};

/// A skill to be written from a sentence.
#[derive(Clone, Debug)]
pub struct Request {
    /// What it should do.
    pub text: String,
    /// Playbook or script.
    pub kind: Kind,
    /// Its name. Without one, the model picks it.
    pub name: Option<Name>,
}

/// Has `model` write a new skill, where the policy asks for no proposal.
pub fn author(
    registry: &Registry,
    model: &Model,
    request: &Request,
    progress: &mut dyn FnMut(Progress),
) -> Result<Candidate> {
    let (kind, name) = (request.kind, request.name.as_ref());
    let task = brief::for_request(request)?;
    registry.ensure_needs_no_proposal(name.map(Name::as_str), kind)?;
    registry.ensure_can_draft(name)?;
    let schema = Written::schema(kind, name.is_none());
    model.ask_then(&brief::guide(kind), &task, &schema, progress, |written: Written| {
        let name = name.cloned().map_or_else(|| written.name(), Ok)?;
        registry.ensure_needs_no_proposal(Some(&name), kind)?;
        registry.ensure_can_draft(Some(&name)).map_err(|error| match error.code {
            Code::Exists => error.hint("the model picked that name; choose another with --name"),
            _ => error,
        })?;
        registry.draft_generated(&written.into_submission(&name)?, Some(model.name()), None)
    })
}

/// Has `model` write the Beta of a scoped proposal. What was in the workspace is committed, then replaced.
pub fn build(
    registry: &Registry,
    model: &Model,
    id: &str,
    progress: &mut dyn FnMut(Progress),
) -> Result<Candidate> {
    let proposal = registry.scoped_proposal(id)?;
    let (task, name, kind) = (brief::for_proposal(&proposal)?, &proposal.name, proposal.kind);
    registry.ensure_can_build(name)?;
    model.ask_then(&brief::guide(kind), &task, &Written::schema(kind, false), progress, |written: Written| {
        if registry.scoped_proposal(id)? != proposal {
            let message = format!("the proposal `{name}` changed during the build");
            return Err(
                Error::new(Code::Superseded, message).hint(format!("`soul build {name}` starts again"))
            );
        }
        registry.build_generated(&written.into_submission(name)?, model.name())
    })
}

/// Whether something must be corrected in what a model wrote. Tests that only a person can run are no fault.
pub fn has_failed(candidate: &Candidate) -> bool {
    candidate.findings.iter().any(|it| it.level >= Level::Hold && it.code != Candidate::MANUAL_TESTS)
}
