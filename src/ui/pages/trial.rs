//! Trying a candidate as it is saved, from the editor or from a review.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use super::{
    editor::{pin, place, unpin},
    run,
};
use crate::{
    Code, Error, Result,
    registry::{Candidate, Gate, Subject},
    runner::Run,
    sandbox::Failure,
    shelf::View,
    skill::{self, Kind},
    ui::{
        Desk,
        parts::{block, text},
        route::{Done, Params, action},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/write/try", action(try_out))
}

/// The form with its pin, for pages that have no editor.
pub fn card(candidate: &Candidate) -> Markup {
    html! { (pin_field(candidate)) (form(candidate.kind == Kind::Script)) }
}

pub fn form(is_script: bool) -> Markup {
    html! {
        form.card #trial method="post" action="/write/try" {
            h2 { "Try" }
            p.hint { @if is_script { "Runs the saved script once, and keeps the trial for its reviewer." }
                     @else { "Shows what an agent would get from the saved text." } }
            label { @if is_script { "Input" } @else { "Arguments" } textarea #trial-input name="input" rows="2" spellcheck="false" {} }
            button { "Try" }
            div.result #tried aria-live="polite" {}
        }
    }
}

/// Names the revision to try. It stands outside the form, so that a save can replace it alone.
pub fn pin_field(candidate: &Candidate) -> Markup {
    let pin = pin(&Subject::Candidate(candidate.id.clone()), candidate.digest);
    html! { input type="hidden" form="trial" name="pin" value=(pin); }
}

fn try_out(desk: &Desk, form: &Params) -> Result<Done> {
    let (Subject::Candidate(id), Some(digest)) = unpin(form.get("pin"))? else {
        return Err(Error::new(Code::Usage, "there is no candidate to try yet").hint("save it first"));
    };
    let (candidate, input) = (desk.registry()?.candidate(&id)?, skill::with_lf(form.get("input")));
    if candidate.digest != digest {
        let message = format!("`{id}` was changed elsewhere after you opened it");
        return Err(Error::new(Code::Superseded, message).hint("nothing was run"));
    }
    let outcome = if candidate.kind == Kind::Script {
        let ran = Gate::new(desk.home()).trial(&candidate, &input)?;
        desk.catch_up();
        let failure = |it: &Failure| html! { (place(it.file.as_deref(), it.line)) " " (text(&it.message)) };
        run::outcome(&Run::new(candidate.name, digest, ran), failure)
    } else {
        html! { h3 { "An agent would get" } (block(&View::of_candidate(&candidate, &input)?.to_string())) }
    };
    Ok(Done::Show(
        html! { h3 { "Given" } @if input.is_empty() { p.faint { "Nothing" } } @else { (block(&input)) } (outcome) },
    ))
}
