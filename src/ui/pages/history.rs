//! The log: what was done, newest first, who signed it, and the way to undo it.

use std::{collections::HashSet, sync::Arc};

use axum::Router;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::{revert, skill};
use crate::{
    Result,
    registry::{Action, Entry, LogCache, LogEntry, Step},
    ui::{
        Desk,
        layout::{Page, Section},
        parts::{self, text},
        route::{Params, href, page},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/history", page(history))
}

pub fn history(desk: &Desk, query: &Params) -> Result<Page> {
    let (registry, from) = (desk.registry()?, query.get("from"));
    let cache = desk.kept(|_| Ok(LogCache::default()))?;
    let log = match from {
        "" => desk.kept(|_| registry.log_page(None, parts::PAGE, &cache))?,
        from => Arc::new(registry.log_page(Some(&from.parse()?), parts::PAGE, &cache)?),
    };
    let (entries, tier, zone) = (desk.entries()?, registry.catalog()?.tier(), TimeZone::system());
    let day = |it: &LogEntry| zone.to_datetime(it.time).date();
    let mut changed = HashSet::new();
    let body = html! {
        div.head { h1 { "History" } span.faint { "Signers are proven. Authors, times and reasons are what the commits say." } }
        @for same_day in log.entries.chunk_by(|a, b| day(a) == day(b)) {
            h2.day { (day(&same_day[0]).strftime("%A, %B %-d, %Y").to_string()) }
            ul.rows.log { @for it in same_day {
                @let step = &it.step;
                @let now = skill::named(&entries, &step.skill).find(|entry| entry.tier == tier && step.action != Action::Policy);
                @let is_last = is_signed_change(step) && changed.insert(&step.skill) && step.revision == now.map(|it| it.revision);
                (row(it, now, is_last, &zone))
            } }
        }
        @if log.entries.is_empty() { @if log.next.is_some() {
            (parts::empty("These commits did nothing to a skill", html! { "Older ones may have." }))
        } @else {
            (parts::empty("There is nothing further back", html! { "Each draft, approval and pause is a commit, and appears here." }))
        } }
        div.pager {
            @if !from.is_empty() { a href="/history" { "← Newest" } }
            @if let Some(next) = &log.next { a rel="next" href=(href("/history", &[("from", &next.to_string())])) { "Older →" } }
        }
    };
    Ok(Page { assets: &["skill.css", "history.css"], ..Page::new(Section::History, "History", body) })
}

/// Whether it made a revision or removed a skill.
fn is_signed_change(step: &Step) -> bool {
    matches!(step.action, Action::Promote | Action::Refine | Action::Revert | Action::Remove)
        && !step.signers.is_empty()
}

/// `now` is the entry's skill as it stands, if it does.
fn row(entry: &LogEntry, now: Option<&Entry>, can_undo: bool, zone: &TimeZone) -> Markup {
    let step = &entry.step;
    html! { li data-row {
        time.hint datetime=(entry.time) { (zone.to_datetime(entry.time).strftime("%R").to_string()) }
        span { (parts::badge(step.action)) }
        div.what {
            @if let Some(now) = now { a.name href=(skill::address(now)) { (now.name) } }
            @else { span.strong { @if step.action == Action::Policy { "policy " } (text(&step.skill)) } }
            @if let Some(number) = step.revision { " " span.faint { "r" (number) } }
            @if entry.journal { " " span.badge title="Only in this machine's journal" { "journal" } }
            @if let Some(reason) = &step.reason { p.clamp { (text(reason)) } }
        }
        span.who { @if step.signers.is_empty() { span.faint { "by " (text(&entry.author)) } }
                   @else { span.proven { (parts::signed_by(&step.signers)) } } }
        code title=(entry.commit) { (format!("{:.8}", entry.commit)) }
        div.undo { @if can_undo { (revert::undo_button(step)) } }
    } }
}
