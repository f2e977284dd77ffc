//! A proposal on its way through the gates: scope, build, approval, promotion and closing.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use super::{decide, dossier, review, skill, trial, write};
use crate::{
    Code, Registry, Result,
    registry::{Candidate, Proposed, Stage},
    skill::{Level, State},
    studio::Model,
    ui::{
        Desk, dialog,
        layout::{Live, Page, Section},
        parts::{self, badge, hidden, revealed, sentence, text},
        route::{Done, Params, action, href, page},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new()
        .route("/proposal", page(proposal))
        .route("/scope", action(ask_to_scope))
        .route("/scope/sign", action(scope))
        .route("/close", action(ask_to_close))
        .route("/close/confirm", action(close))
}

pub fn address(name: &str) -> String {
    href("/proposal", &[("id", name)])
}

fn proposal(desk: &Desk, query: &Params) -> Result<Page> {
    let (registry, queue) = (desk.registry()?, desk.queue()?);
    let it = registry.proposal(query.get("id"))?;
    let listed = queue.candidates.iter().find(|beta| beta.name == it.name && beta.beta.is_some());
    let beta = match listed.map(|beta| registry.candidate(&beta.id)).transpose() {
        Err(error) if error.code == Code::NotFound => None,
        found => found?,
    };
    let body = html! {
        div.head.bar {
            h1 { (it.name) }
            (badge(it.stage))
            span.faint { "proposal" }
            form.actions method="post" action="/close" {
                (pins(&it))
                button.primary[it.stage == Stage::Finished] data-key="r" { "Close the proposal" }
                (next_step(desk, &it, beta.as_ref()))
            }
        }
        div.with-side {
            div.stack {
                (overlap(desk, &it))
                section.card { h2 { "What is asked for" } (terms(&it)) }
                @if let Some(handoff) = &it.handoff {
                    details.card #handoff { summary { "The hand-off, for whoever builds it" } (parts::block(handoff)) }
                }
            }
            div.stack.dossier {
                section.card {
                    h2 { "Gates" }
                    (gates(it.stage, beta.as_ref()))
                    @if it.stage == Stage::Voided { p.notice.warn { "It was edited, which voided its scope." } }
                    @if it.stage != Stage::Finished { (dossier::signatures(&it.signed_by, &it.may_sign)) }
                }
                @if let Some(beta) = &beta { (dossier::evidence(beta)) (trial::card(beta)) }
            }
        }
    };
    let progress = beta.map(|it| format!("{} {}", it.seal(), it.state)).unwrap_or_default();
    Ok(Page {
        live: Live::Warn(format!("{} {} {progress}", it.digest, it.stage)),
        assets: &["skill.css", "review.css"],
        ..Page::new(Section::Queue, &it.name, body)
    })
}

fn pins(it: &Proposed) -> Markup {
    html! { (hidden("id", &it.name)) (hidden("digest", it.digest)) (hidden("stage", it.stage)) }
}

/// The form's proposal, provided that it is as it was shown.
fn pinned(registry: &Registry, form: &Params) -> Result<Proposed> {
    let it = registry.proposal(form.get("id"))?;
    let was_finished = form.get("stage") == Stage::Finished.to_string();
    let is_same =
        it.digest.to_string() == form.get("digest") && was_finished == (it.stage == Stage::Finished);
    if is_same { Ok(it) } else { Err(it.superseded()) }
}

fn is_blocked(it: &Proposed) -> bool {
    it.findings.iter().any(|finding| finding.level == Level::Error)
}

fn next_step(desk: &Desk, it: &Proposed, beta: Option<&Candidate>) -> Markup {
    html! { @match (it.stage, beta) {
        (Stage::Finished, _) => a.button href=(skill::address_of(&it.name)) { "See the skill" },
        (Stage::Scoped, None) => a.button.primary href=(write::address(&it.name)) {
            @if Model::require(desk.home()).is_ok() { "Build with the model" } @else { "Build by hand" }
        },
        (Stage::Scoped, Some(beta)) => {
            a.button.primary[!beta.awaits_promotion()] href=(review::address(&beta.id)) { "Review the Beta" }
            @if beta.awaits_promotion() {
                button.primary formaction="/promote" name="pin" value=(decide::pin(beta)) { "Promote" }
            }
        }
        _ => button.primary data-key="a" formaction="/scope" disabled[is_blocked(it)] { "Sign the scope" },
    } }
}

/// The steps from a proposal to a live skill, with those that are done ticked.
pub fn gates(stage: Stage, beta: Option<&Candidate>) -> Markup {
    const STEPS: [&str; 4] = ["Sign the scope", "Build a Beta", "Approve it", "Promote it"];
    let done = match (stage, beta) {
        (Stage::Finished, _) => 4,
        (Stage::Scoped, Some(it)) if it.awaits_promotion() => 3,
        (Stage::Scoped, Some(it)) if it.state != State::Blocked => 2,
        (Stage::Scoped, _) => 1,
        _ => 0,
    };
    html! { ol.gates { @for (index, step) in STEPS.iter().enumerate() {
        li.good[index < done].info[index == done] aria-current=[(index == done).then_some("step")] {
            span.badge aria-hidden="true" { @if index < done { "✓" } @else { (index + 1) } }
            (step)
            @if index < done { span.unseen { " (done)" } }
        }
    } } }
}

/// All that a scope would sign.
fn terms(it: &Proposed) -> Markup {
    html! {
        (dossier::findings(&it.findings, None))
        @if is_blocked(it) { p.hint { (sentence(&it.next_step())) } }
        dl.facts.terms {
            @if let Some(proposal) = &it.proposal {
                dt { "Scope" } dd { (revealed(&proposal.scope)) }
                dt { "Behaviour" } dd { (revealed(&proposal.behaviour)) }
                dt { "Kind" } dd { (proposal.kind) }
                dt { "Risk" } dd { (proposal.risk) }
                @for weakness in &proposal.weaknesses { dt { "Weakness" } dd { (revealed(weakness)) } }
                @for test in &proposal.tests { dt { "Must pass" } dd { (dossier::case(&test.input, &test.expected)) } }
            }
            dt { "Author" } dd { (badge(it.provenance)) }
            dt { "Digest" } dd { code title=(it.digest) { (it.digest.short()) } }
        }
        // The signature covers the file, whose comments are in none of the fields.
        details { summary { "The file, as it is signed" } (parts::block(&it.source())) }
    }
}

/// The live skills that may cover it already.
fn overlap(desk: &Desk, it: &Proposed) -> Markup {
    let open = it.proposal.as_ref().filter(|_| it.stage != Stage::Finished);
    html! { @match open.map(|it| desk.search().covering(it)).transpose() {
        Ok(hits) => @for hit in hits.iter().flatten() { p.notice.warn {
            "The live skill " a href=(skill::address_of(&hit.name)) { (hit.name) } " may already cover this."
        } },
        Err(error) => p.notice.warn { "Not compared with the live skills: " (text(error)) },
    } }
}

fn ask_to_scope(desk: &Desk, form: &Params) -> Result<Done> {
    let it = pinned(&desk.registry()?, form)?;
    let body = html! {
        (pins(&it))
        p { "This agrees to what is asked for. It approves no code." }
        div.batch tabindex="0" { (overlap(desk, &it)) (terms(&it)) }
        (dialog::allowances(it.holds()))
    };
    dialog::ask_to_sign(desk, &format!("Sign the scope of {}", it.name), "/scope/sign", "Sign", body)
}

fn scope(desk: &Desk, form: &Params) -> Result<Done> {
    let registry = desk.registry()?;
    let Proposed { name, digest, .. } = pinned(&registry, form)?;
    let seen = registry.plan_scope(&format!("{name}@{digest}"), &form.all("allow"), false)?;
    Ok(Done::stay(parts::events(&registry.scope(&seen, &desk.signer(form)?)?)))
}

fn ask_to_close(desk: &Desk, form: &Params) -> Result<Done> {
    let it = pinned(&desk.registry()?, form)?;
    let body = html! { (pins(&it)) p { (it.closing_effect()) } (dialog::reason_field()) };
    Ok(dialog::ask(&format!("Close the proposal {}", it.name), "/close/confirm", "Close it", body))
}

fn close(desk: &Desk, form: &Params) -> Result<Done> {
    let registry = desk.registry()?;
    Ok(Done::Go("/".into(), parts::events(&registry.close(&pinned(&registry, form)?, form.get("reason"))?)))
}
