//! The queue: all that waits for a person, in three lanes.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use super::{artifacts, decide, proposal, review, setup};
use crate::{
    Result,
    registry::{Attention, Availability, Candidate, Proposed},
    skill::{Kind, Level, Provenance},
    ui::{
        Desk,
        layout::{Page, Section},
        parts::{self, badge, count, sentence, text},
        route::{Params, href, page},
    },
    upkeep,
};

/// The matters that a row of its own already tells of.
const IN_ROWS: [&str; 8] =
    ["ready", "held", "blocked", "stale", "awaiting", "approved", "proposal", "unverified"];

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/", page(queue))
}

pub fn queue(desk: &Desk, query: &Params) -> Result<Page> {
    let (queue, matters) = (desk.queue()?, desk.kept(matters)?);
    let body = html! {
        h1.unseen { "Queue" }
        (setup::invitation(desk)?)
        (artifacts::waiting(desk))
        div.lanes {
            (candidates(&queue.candidates, query))
            div.stack.aside { (proposals(&queue.proposals, query)) (live(&matters, query)) }
        }
    };
    Ok(Page { assets: &["skill.css", "review.css", "queue.js"], ..Page::new(Section::Queue, "Queue", body) })
}

fn title(title: &str, number: usize) -> Markup {
    html! { h2 { (title) " " span.count { @if number > 0 { (number) } } } }
}

fn candidates(all: &[Candidate], query: &Params) -> Markup {
    let (shown, pager) = parts::paged(all, query, "candidates");
    html! { form #picks method="post" action="/approve" aria-label="Candidates and Betas" {
        div.head.bar {
            (title("Candidates and Betas", all.len()))
            @if !all.is_empty() { div.actions {
                button.quiet #pick-ready type="button" { "Select all ready" }
                button.primary data-key="a" { "Approve" kbd aria-hidden="true" { "a" } }
                button.danger data-key="r" formaction="/reject" { "Reject" kbd aria-hidden="true" { "r" } }
            } }
        }
        @if all.is_empty() {
            (parts::empty("Nothing waits for review", html! {
                "What an agent drafts, or you save in " code { "skills-candidates/" } ", appears here. "
                a href="/write" { "Write a skill" }
            }))
        } @else { ul.rows { @for it in shown { (candidate(it)) } } }
        (pager)
    } }
}

fn candidate(it: &Candidate) -> Markup {
    let stop = it.findings.first().filter(|finding| finding.level > Level::Warning);
    let warnings = it.findings.iter().filter(|finding| finding.level == Level::Warning).count();
    html! { li.pick data-row data-state=(it.state) {
        // A selection outlives a redraw by its id, so it does not pass to another revision.
        input id={ "pick-" (it.seal()) } type="checkbox" name="pin" value=(decide::pin(it)) data-key="x"
            aria-label={ "Select " (text(&it.id)) };
        div {
            div.actions {
                a.name href=(review::address(&it.id)) { (text(&it.id)) }
                (badge(it.state))
                @if it.kind == Kind::Script { (badge(it.kind)) }
                @if it.provenance != Provenance::Unknown { (badge(it.provenance)) }
                @if warnings > 0 { span.badge.warn { (count(warnings, "warning")) } }
                span.hint.effect { (text(it.effect())) }
            }
            p.clamp { (text(&it.description)) }
            @if let Some(stop) = stop { p.clamp.stop data-word=(stop.level) { (text(&stop.code)) ": " (sentence(&stop.message)) } }
        }
    } }
}

fn proposals(all: &[Proposed], query: &Params) -> Markup {
    let (shown, pager) = parts::paged(all, query, "proposals");
    html! { section aria-label="Proposals" {
        div.head { (title("Proposals", all.len())) }
        @if all.is_empty() {
            (parts::empty("No proposals", sentence("One agrees on a skill's scope before it is built: `soul propose NAME`")))
        } @else { ul.rows { @for it in shown { li data-row {
            div.actions { a.name href=(proposal::address(&it.name)) { (it.name) } (badge(it.stage)) }
            @if let Some(proposal) = &it.proposal { p.clamp { (text(&proposal.scope)) } }
        } } } }
        (pager)
    } }
}

/// Something that is wrong with a live skill, or with the registry.
struct Matter {
    /// The page that can mend it: its name and address.
    page: Option<(String, String)>,
    body: Markup,
}

fn matters(desk: &Desk) -> Result<Vec<Matter>> {
    let (queue, entries, retirement) = (desk.queue()?, desk.entries()?, upkeep::attention(&desk.registry()?));
    let general = queue.attention.iter().filter(|it| !IN_ROWS.contains(&it.code)).chain(&retirement);
    let general = general.map(|Attention { code, message, hint }| {
        let page = match *code {
            "no-policy" | "untrusted" => Some(("Setup".into(), "/setup".into())),
            "retirement" => Some(("Retirement".into(), "/retirement".into())),
            _ => None,
        };
        let hint = html! { @if page.is_none() { p.hint { (sentence(hint)) } } };
        Matter { page, body: html! { p { (sentence(message)) } (hint) } }
    });
    let unserved =
        entries.iter().filter(|it| matches!(it.state, Availability::Flagged | Availability::Unverified));
    let unserved = unserved.map(|it| Matter {
        page: Some((it.name.to_string(), href("/skill", &[("name", &it.name)]))),
        body: html! { " " (badge(it.state)) p.clamp { (sentence(it.reason.as_deref().unwrap_or_default())) } },
    });
    Ok(general.chain(unserved).collect())
}

fn live(all: &[Matter], query: &Params) -> Markup {
    let (shown, pager) = parts::paged(all, query, "live");
    html! { section aria-label="Live" {
        div.head { (title("Live", all.len())) }
        @if all.is_empty() {
            (parts::empty("Nothing needs attention", html! {
                "One of " a href="/skills" { "your skills" } " appears here if it fails, or its approval stops holding."
            }))
        } @else { ul.rows { @for Matter { page, body } in shown { li.matter data-row[page.is_some()] {
            @if let Some((name, address)) = page { a.name href=(address) { (name) } }
            (body)
        } } } }
        (pager)
    } }
}
