//! The retirement plan. The page is the preview: its form names each verdict that it shows, and no other is applied.

use std::{collections::BTreeSet, sync::Arc};

use axum::Router;
use jiff::Timestamp;
use maud::{Markup, html};

use super::skill;
use crate::{
    Code, Error, Result,
    registry::{Entry, Retirement},
    skill::Digest,
    ui::{
        Desk,
        layout::{Live, Page, Section},
        parts::{self, count, text},
        route::{Done, Params, action, page},
    },
    upkeep::{self, Retiree},
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/retirement", page(retirement)).route("/retirement/apply", action(apply))
}

pub fn retirement(desk: &Desk, query: &Params) -> Result<Page> {
    let plan = desk.kept(|desk| upkeep::plan(&desk.registry()?, Timestamp::now()))?;
    let (retirees, more_retirees) = parts::paged(&plan.retire, query, "page");
    let (dormant, more_dormant) = parts::paged(&plan.dormant, query, "dormant");
    let body = html! {
        div.head {
            h1 { "Retirement plan" }
            span.faint { "A retired skill leaves agents' lists. Nothing is deleted, and it can be restored." }
        }
        div.with-side {
            div.stack {
                @if retirees.is_empty() {
                    (parts::empty("There is nothing to retire", html! { "No live skill's record speaks against it." }))
                } @else { form.plan method="post" action="/retirement/apply" {
                    ul.rows { @for it in retirees { (row(it)) } }
                    (more_retirees)
                    div.actions { button.primary { "Retire the ticked skills" } span.hint { "It is one commit, and needs no signature." } }
                    div.result {}
                } }
                @if !dormant.is_empty() { section {
                    h2 { "Dormant" }
                    p.hint { "These go unused, with too little of a record to judge. You can disable any that you do not need." }
                    ul.rows { @for it in dormant { li data-row { (link(it)) p.clamp { (text(&it.description)) } } } }
                    (more_dormant)
                } }
            }
            section.card { h2 { "The rules" } (rules(desk.registry()?.config()?.retirement)) }
        }
    };
    let mark = Digest::of(retirees.iter().map(verdict).collect::<String>()).to_string();
    Ok(Page {
        live: Live::Warn(mark),
        assets: &["skills.css"],
        ..Page::new(Section::Skills, "Retirement plan", body)
    })
}

fn link(entry: &Entry) -> Markup {
    html! { a.name href=(skill::address(entry)) { (entry.name) } }
}

fn row(it: &Retiree) -> Markup {
    html! { li data-row {
        div.title {
            input type="checkbox" name="verdict" value=(verdict(it)) checked data-key="x" aria-label={ "Retire " (it.entry.name) };
            (link(&it.entry))
            span.badge.warn { (it.reason) }
        }
        p.clamp { (it.evidence()) }
    } }
}

fn rules(Retirement { min_runs, grace_days, fade_days, cap, auto }: Retirement) -> Markup {
    html! {
        dl.facts {
            dt { "Failing" } dd { "Under half of its runs worked, in " (min_runs) " or more." }
            dt { "Faded" } dd { "No success and no load for " (count(fade_days as usize, "day")) "." }
            dt { "Capacity" } dd { "Among the weakest, with over " (count(cap as usize, "live skill")) "." }
            dt { "Grace" } dd { "A revision is left alone for " (count(grace_days as usize, "day")) "." }
            dt { "Automatic" } dd { @if auto { "The watcher retires the clearest cases." } @else { "Off." } }
        }
        p.hint.source { (parts::sentence("These are under `retirement` in `.soul/config.yaml`.")) }
    }
}

/// One revision's record, and the reason against it. Further outcomes that bear the reason out do not change it.
fn verdict(Retiree { entry, reason, .. }: &Retiree) -> String {
    Digest::of(format!("{:?}", (&entry.name, entry.digest, entry.revision, entry.since, reason))).to_string()
}

fn apply(desk: &Desk, form: &Params) -> Result<Done> {
    let (registry, ticked) = (desk.registry()?, BTreeSet::from_iter(form.all("verdict")));
    if ticked.is_empty() {
        return Err(Error::new(Code::Usage, "no skill is ticked"));
    }
    let mut retirees = upkeep::plan(&registry, Timestamp::now())?.retire;
    retirees.retain(|it| ticked.contains(&verdict(it)));
    if retirees.len() < ticked.len() {
        desk.catch_up();
        return Err(Error::new(Code::Superseded, "the plan has changed since it was shown")
            .hint("nothing was retired; load the page again to see the new plan"));
    }
    let events = upkeep::apply(&registry, &retirees)?;
    Ok(Done::stay(html! {
        (parts::events(&events))
        @if events.len() < retirees.len() { p.hint { "The rest stay: the checked-out branch does not have them as they were judged." } }
    }))
}
