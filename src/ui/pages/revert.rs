//! Going back, from a skill's page or the history: a preview of the new revision, and then its signature.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use crate::{
    Code, Error, Registry, Result,
    registry::{Entry, Reversal, Step, Tier},
    skill::Digest,
    ui::{
        Desk, changes, dialog,
        parts::{self, hidden},
        route::{Done, Params, action},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/revert", action(ask)).route("/revert/sign", action(sign))
}

/// Brings back the content of revision `to`.
pub fn button(entry: &Entry, to: usize) -> Markup {
    html! { form method="post" action="/revert" {
        (hidden("name", &entry.name)) (hidden("tier", entry.tier)) (hidden("to", to))
        button.small aria-label={ "Revert to revision " (to) } { "Revert to this" }
    } }
}

/// Undoes `step`, as long as that is its skill's last change.
pub fn undo_button(step: &Step) -> Markup {
    html! { form method="post" action="/revert" {
        (hidden("name", &step.skill)) (hidden("undoes", last_change(step.revision)))
        button.small aria-label={ "Undo the last change to " (step.skill) } { "Undo" }
    } }
}

fn last_change(revision: Option<usize>) -> String {
    revision.map_or("removal".into(), |number| number.to_string())
}

/// The reversal that the form asks for, in the registry that has its skill, and a digest of all that it would sign.
fn plan(desk: &Desk, form: &Params) -> Result<(Registry, Reversal, Digest)> {
    let registry = match desk.shelf()?.catalog(Tier::User).filter(|_| form.get("tier") == "user") {
        Some(catalog) => Registry::open(catalog.root(), desk.home())?,
        None => desk.registry()?,
    };
    let to = form.optional("to").map_err(|_| Error::new(Code::Usage, "a revision is a number"))?;
    let reversal = registry.plan_revert(form.get("name"), to)?;
    // Only a removal is undone by bringing back the newest revision.
    let newest = Some(reversal.from).filter(|&from| reversal.to != Some(from));
    if to.is_none() && last_change(newest) != form.get("undoes") {
        return Err(superseded(&reversal));
    }
    let digest = Digest::of(format!("{reversal:?}"));
    Ok((registry, reversal, digest))
}

fn superseded(Reversal { name, .. }: &Reversal) -> Error {
    Error::new(Code::Superseded, format!("`{name}` has changed since this was shown"))
        .hint("nothing was signed; look at its newest revision first")
}

fn ask(desk: &Desk, form: &Params) -> Result<Done> {
    let (registry, reversal, seen) = plan(desk, form)?;
    let name = &reversal.name;
    let preview = html! {
        @if let Some(to) = reversal.to {
            p { "The content of revision " (to) " becomes revision " (reversal.from + 1) ". Every earlier one stays in the history." }
            (changes::diff(&registry.undone_by(&reversal)?, &registry.restored_by(&reversal)?))
        } @else {
            p { "It was not live before, so it is removed. Its files stay in git, and the History page can undo this too." }
        }
        (hidden("seen", seen))
        @for field in ["name", "tier", "to", "undoes"] { (hidden(field, form.get(field))) }
    };
    let verb = if reversal.to.is_some() { "Revert" } else { "Remove" };
    let sign = format!("Sign and {}", verb.to_lowercase());
    dialog::ask_to_sign(desk, &format!("{verb} {name}"), "/revert/sign", &sign, preview)
}

fn sign(desk: &Desk, form: &Params) -> Result<Done> {
    let (registry, reversal, digest) = plan(desk, form)?;
    if digest.to_string() != form.get("seen") {
        return Err(superseded(&reversal));
    }
    Ok(Done::stay(parts::events(&registry.reverse(&[reversal], &desk.signer(form)?)?)))
}
