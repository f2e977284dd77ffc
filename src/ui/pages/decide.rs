//! Decisions on candidates, from any page: a preview, and then the step that it describes.
//!
//! Each candidate travels as a pin, so both steps refuse one that changed after it was shown.

use std::{collections::BTreeSet, sync::Arc};

use axum::Router;
use maud::{Markup, html};

use super::{dossier, proposal, review};
use crate::{
    Code, Error, Registry, Result,
    registry::{Approval, Candidate, Event},
    skill::{Digest, diff::FileDiff},
    ui::{
        Desk,
        changes::{self, Sheet},
        dialog,
        parts::{self, PAGE, count, hidden, sentence, text},
        route::{Done, Params, action},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new()
        .route("/approve", action(ask_to_approve))
        .route("/approve/sign", action(approve))
        .route("/reject", action(ask_to_reject))
        .route("/reject/confirm", action(reject))
        .route("/promote", action(ask_to_promote))
        .route("/promote/confirm", action(promote))
        .route("/rebase", action(rebase))
}

/// The value of the field `pin` that stands for a candidate exactly as it is.
pub fn pin(candidate: &Candidate) -> String {
    format!("{} {}", candidate.seal(), candidate.id)
}

fn unpin(pin: &str) -> Result<(Digest, &str)> {
    let (seal, id) = pin.split_once(' ').unwrap_or_default();
    Ok((seal.parse()?, id))
}

/// The form's candidates, read afresh by `find`.
fn pinned(form: &Params, find: impl Fn(&str) -> Result<Candidate>) -> Result<Vec<Candidate>> {
    let pins = form.all("pin");
    if !(1..=PAGE).contains(&pins.len()) {
        return Err(Error::new(Code::Usage, format!("select from 1 to {PAGE} candidates first")));
    }
    pins.iter().map(|pin| unpin(pin).and_then(|(seal, id)| find(id)?.sealed(seal))).collect()
}

/// What the second step needs from the first.
fn carried<'c>(form: &Params, candidates: impl IntoIterator<Item = &'c Candidate>) -> Markup {
    html! { (hidden("shown", form.get("shown"))) @for it in candidates { (hidden("pin", pin(it))) } }
}

/// `deploy`, or `3 candidates`.
fn subject(candidates: &[Candidate]) -> String {
    match candidates {
        [only] => only.id.clone(),
        _ => count(candidates.len(), "candidate"),
    }
}

/// A review page, which alone says what it has `shown`, gives way to the next. Other pages stay.
fn onward(desk: &Desk, form: &Params, events: &[Event]) -> Result<Done> {
    if !form.has("shown") {
        return Ok(Done::stay(parts::events(events)));
    }
    let [_, next] = review::neighbours(desk, unpin(form.get("pin"))?.1);
    Ok(Done::Go(next.unwrap_or_else(|| "/".into()), parts::events(events)))
}

fn ask_to_approve(desk: &Desk, form: &Params) -> Result<Done> {
    let (registry, mut approval, mut left) = (desk.registry()?, Approval::default(), Vec::new());
    for candidate in pinned(form, |id| registry.candidate(id))? {
        let holds = candidate.holds();
        left.extend(approval.add(candidate, &holds).err());
    }
    let mut batch: Vec<_> = approval.candidates().cloned().collect();
    if batch.is_empty() {
        return Err(left.remove(0));
    }
    review::mark_duplicates(desk, &mut batch);
    let mut preview =
        Preview { registry: &registry, shown: form.get("shown"), room: changes::PART, unshown: Vec::new() };
    let entries = batch.iter().map(|it| preview.entry(it, batch.len() == 1)).collect::<Result<Vec<_>>>()?;
    let holds: BTreeSet<_> = batch.iter().flat_map(Candidate::holds).collect();
    let body = html! {
        (carried(form, &batch))
        div.batch.reading[preview.shown.is_empty()] tabindex="0" {
            @for error in &left { p.notice.warn { "Left out: " (sentence(&error.message)) } }
            @for entry in entries { (entry) }
        }
        (dialog::allowances(holds))
        @if !preview.unshown.is_empty() { label.inline {
            input type="checkbox" name="unshown" required;
            span { "Also sign what was not shown of " (text(preview.unshown.join(", "))) }
        } }
    };
    dialog::ask_to_sign(desk, &format!("Approve {}", subject(&batch)), "/approve/sign", "Sign", body)
}

/// Accounts for every byte that a signature would cover: it was on the page, is drawn here, or is named as unshown.
struct Preview<'a> {
    registry: &'a Registry,
    /// How much of the text the page had: `all`, `part` or nothing.
    shown: &'a str,
    room: usize,
    unshown: Vec<String>,
}

impl Preview<'_> {
    fn entry(&mut self, it: &Candidate, is_alone: bool) -> Result<Markup> {
        let sheet =
            Sheet::changes(&self.registry.replaced_by(it)?, &it.read()?.files).with_findings(&it.findings);
        let drawn = if self.shown.is_empty() { sheet.whole(&mut self.room) } else { None };
        let has_no_lines =
            |file: &&FileDiff| file.new.as_ref().is_some_and(|side| side.encoding.is_none() || side.too_long);
        let (unread, is_cut) =
            (sheet.files().iter().filter(has_no_lines).count(), drawn.is_none() && self.shown != "all");
        if is_cut || unread > 0 {
            self.unshown.push(it.id.clone());
        }
        Ok(html! { section {
            (heading(it))
            @if it.beta.is_some() { p.hint { "A Beta goes live only once it is promoted." } }
            @if is_cut { p.notice.warn {
                @if self.shown.is_empty() { "Its text is too long to show here. " a href=(review::address(&it.id)) { "Read it" } }
                @else { "It is too long for one page, which showed only a part of it." }
            } }
            @if unread > 0 { p.notice.warn { "Not text, or too long, and so not shown: " (count(unread, "file")) "." } }
            (dossier::findings(&it.findings, None))
            @if let Some(beta) = &it.beta { (dossier::required_tests(beta)) }
            @let files = count(sheet.files().len(), "file");
            @if let Some(drawn) = drawn { details open[is_alone] { summary { "Read the changes to " (files) } (drawn) } }
            @else { p.hint { "It changes " (files) "." } }
        } })
    }
}

fn heading(it: &Candidate) -> Markup {
    html! { div.actions {
        h3 { (text(&it.id)) }
        span.hint { (text(it.effect())) ", provenance " (it.provenance) }
        code.effect title=(it.digest) { (it.digest.short()) }
    } }
}

fn approve(desk: &Desk, form: &Params) -> Result<Done> {
    let (registry, mut approval, allow) = (desk.registry()?, Approval::default(), form.all("allow"));
    pinned(form, |id| registry.candidate(id))?.into_iter().try_for_each(|it| approval.add(it, &allow))?;
    let events = registry.approve(&approval, &desk.signer(form)?)?;
    if approval.candidates().any(|it| it.beta.is_some()) {
        // Its next step is on the same page.
        return Ok(Done::stay(parts::events(&events)));
    }
    onward(desk, form, &events)
}

fn ask_to_reject(desk: &Desk, form: &Params) -> Result<Done> {
    let registry = desk.registry()?;
    let batch = pinned(form, |id| registry.candidate(id))?;
    let body = html! {
        (carried(form, &batch))
        div.batch tabindex="0" { @for it in &batch { section {
            (heading(it))
            @for effect in registry.rejection_effects(it)? { p.notice.warn { "Note that " (text(effect)) "." } }
        } } }
        p.hint { "What is rejected stays in history, or in the quarantine if it may not enter git." }
        (dialog::reason_field())
    };
    Ok(dialog::ask(&format!("Reject {}", subject(&batch)), "/reject/confirm", "Reject", body))
}

fn reject(desk: &Desk, form: &Params) -> Result<Done> {
    let registry = desk.registry()?;
    let events = registry.reject(&pinned(form, |id| registry.candidate(id))?, form.get("reason"))?;
    onward(desk, form, &events)
}

fn ask_to_promote(desk: &Desk, form: &Params) -> Result<Done> {
    let registry = desk.registry()?;
    let it = pinned(form, |id| registry.plan_promotion(id))?.remove(0);
    let body = html! {
        (carried(form, [&it]))
        p { "The approved revision goes live as " code { "skills/" (it.name) } ". That needs no further signature." }
        div.batch.reading tabindex="0" { section {
            (heading(&it))
            @if let Some(beta) = &it.beta { (dossier::required_tests(beta)) }
            (changes::diff(&registry.replaced_by(&it)?, &it.read()?.files))
        } }
    };
    Ok(dialog::ask(&format!("Promote {}", it.id), "/promote/confirm", "Promote", body))
}

fn promote(desk: &Desk, form: &Params) -> Result<Done> {
    let registry = desk.registry()?;
    let it = pinned(form, |id| registry.plan_promotion(id))?.remove(0);
    let events = registry.promote_beta(&it)?;
    Ok(Done::Go(proposal::address(&it.name), parts::events(&events)))
}

fn rebase(desk: &Desk, form: &Params) -> Result<Done> {
    let registry = desk.registry()?;
    let merged = registry.rebase(&pinned(form, |id| registry.candidate(id))?[0])?;
    Ok(Done::Go(review::address(&merged.id), html! { p { "Merged with the live revision." } }))
}
