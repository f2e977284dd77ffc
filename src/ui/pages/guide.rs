//! The guide: whole workflows, to read and to filter. Nothing here runs one.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use super::skill;
use crate::{
    Result,
    guide::{Article, Guide, Reader},
    skill::WORKFLOW_FILE,
    ui::{
        Desk,
        layout::{Page, Section},
        parts::{self, badge, filter, sentence, text},
        route::{Params, page},
    },
};

const STATES: [&str; 2] = ["unavailable", "available"];

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/guide", page(guide))
}

pub fn guide(desk: &Desk, query: &Params) -> Result<Page> {
    let whole = desk.kept(|desk| Guide::open(&desk.shelf()?, Reader::Person))?;
    let words = query.get("q").trim();
    let guide = if words.is_empty() { whole } else { Arc::new(Guide::clone(&whole).matching(words)) };
    let (wanted, states) = filter(query, "state", &STATES);
    let found: Vec<_> =
        guide.workflows.iter().filter(|it| wanted.is_none_or(|wanted| wanted == state(it))).collect();
    let (shown, pager) = parts::paged(&found, query, "page");
    let (broken, more_broken) = parts::paged(&guide.broken, query, "broken");
    let body = html! { div.guide {
        div.head { h1 { "Guide" } span.faint { "Whole jobs: what each needs, asks of you and leaves behind." } }
        form.filters method="get" role="search" {
            input #search type="search" name="q" value=(words) data-key="/" aria-label="Filter the workflows"
                placeholder="Words that a workflow must have";
            (states)
            button { "Filter" }
        }
        @for it in broken { p.notice.warn { code { (it.skill) "/" (WORKFLOW_FILE) } " cannot be read: " (text(&it.reason)) } }
        (more_broken)
        @if shown.is_empty() {
            (parts::empty("No workflow fits", html! { "Try fewer words, or " a href="/guide" { "list them all" } "." }))
        } @else {
            ul.rows { @for it in shown { li { (article(it, shown.len() == 1)) } } }
        }
        (pager)
    } };
    Ok(Page { assets: &["guide.css"], ..Page::new(Section::Guide, "Guide", body) })
}

fn state(article: &Article) -> &'static str {
    STATES[usize::from(article.available)]
}

fn article(article: &Article, is_open: bool) -> Markup {
    let workflow = &article.workflow;
    let items = |items: &[String]| html! { @for item in items { li { (prose(item)) } } };
    let skills: Vec<_> = article.needed_skills().collect();
    html! { details id={ "workflow-" (article.id) } open[is_open] {
        summary {
            span.strong { (text(&workflow.title)) } " " (badge(state(article)))
            @if let Some(skill) = &article.skill { " " span.hint { "from " (skill) } }
            span.about { (prose(&workflow.summary)) }
        }
        @for it in &article.obstacles { div.notice.warn {
            p { (sentence(&it.reason)) }
            @if let Some(hint) = &it.hint { p.hint { (sentence(hint)) } }
        } }
        dl.facts {
            @if !workflow.required_inputs.is_empty() { dt { "You give" } dd { ul { (items(&workflow.required_inputs)) } } }
            @if !workflow.optional_inputs.is_empty() { dt { "Optional" } dd { ul { (items(&workflow.optional_inputs)) } } }
            @if !workflow.steps.is_empty() { dt { "Steps" } dd { ol { (items(&workflow.steps)) } } }
            dt { "Approval" } dd { (prose(&workflow.approval)) }
            dt { "Result" } dd { (prose(&workflow.result)) }
            dt { "Boundary" } dd { (prose(&workflow.boundary)) }
            @if !skills.is_empty() { dt { "Skills" } dd.actions {
                @for name in skills { a href=(skill::address_of(name)) { (text(name)) } }
            } }
            @if !article.toolsets.is_empty() { dt { "Toolsets" } dd { (text(article.toolsets.join(", "))) } }
            @if workflow.needs_model { dt { "Model" } dd { "It uses the model in your settings." } }
            @if !workflow.examples.is_empty() { dt { "Examples" } dd { @for it in &workflow.examples { (parts::block(it)) } } }
            dt { "Id" } dd { code { (article.id) } " " span.hint { (article.tier) } }
        }
    } }
}

/// A workflow's text, which may have several lines.
fn prose(text: &str) -> Markup {
    html! { @for (index, line) in text.lines().enumerate() { @if index > 0 { br; } (sentence(line)) } }
}
