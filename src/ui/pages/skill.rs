//! One approved skill: its text, its record and its revisions, and pausing it.

use std::{slice, sync::Arc};

use axum::Router;
use jiff::Timestamp;
use maud::{Markup, html};

use super::{record, revert, run, write};
use crate::{
    Error, Result, Shelf,
    capability::Native,
    outcomes::Outcomes,
    registry::{Availability, Entry, Revision, Skill, Tier},
    shelf::standing,
    skill::{Kind, decode},
    ui::{
        Desk,
        changes::Sheet,
        dialog,
        layout::{Page, Section},
        markdown,
        parts::{self, badge, hidden, sentence, text},
        route::{Done, Params, action, href, page},
    },
    upkeep,
};

/// A longer `SKILL.md` is shown only as source, which comes in parts.
const RENDERED_BYTES: usize = 300_000;

pub fn routes() -> Router<Arc<Desk>> {
    Router::new()
        .route("/skill", page(skill))
        .route("/skill/ask-disable", action(ask_to_disable))
        .route("/skill/disable", action(disable))
        .route("/skill/enable", action(enable))
        .route("/skill/restore", action(restore))
}

/// An entry's page. Its tier is named only where the name alone may mean another.
pub fn address(entry: &Entry) -> String {
    match entry.state {
        Availability::Shadowed | Availability::Unverified => {
            href("/skill", &[("name", &entry.name), ("tier", &entry.tier.to_string())])
        }
        _ => address_of(&entry.name),
    }
}

/// The page of the skill that a name stands for.
pub fn address_of(name: &str) -> String {
    href("/skill", &[("name", name)])
}

/// The entries of one name, highest tier first.
pub fn named<'e>(entries: &'e [Entry], name: &str) -> impl Iterator<Item = &'e Entry> {
    let from = entries.partition_point(|it| it.name.as_str() < name);
    entries[from..].iter().take_while(move |it| it.name.as_str() == name)
}

fn skill(desk: &Desk, query: &Params) -> Result<Page> {
    let (entries, shelf, name) = (desk.entries()?, desk.shelf()?, query.get("name"));
    let unknown = || Error::not_found("skill", name, entries.iter().map(|it| it.name.as_str()), "active");
    let foremost = standing(&entries, name).ok_or_else(unknown)?;
    let entry = named(&entries, name).find(|it| it.tier.to_string() == query.get("tier")).unwrap_or(foremost);
    let skill = entry.is_live().then(|| shelf.get(name)).transpose()?;
    // Pausing and running go by name, so they would reach the skill that shadows this one.
    let is_foremost = entry == foremost;
    let entry = skill.as_ref().map_or(entry, Skill::entry);
    let is_own = entry.tier == desk.registry()?.catalog()?.tier();
    let body = html! {
        div.head {
            h1 { (entry.name) } (badge(entry.state)) (badge(entry.kind))
            div.actions {
                @if is_own && entry.state != Availability::Unverified { a.button href=(write::live_address(name)) { "Edit" } }
                @if is_foremost { (pause_button(entry)) }
            }
        }
        @if !entry.is_live() { (why_not(entry, (!is_foremost).then_some(foremost))) }
        p.lead { (text(&entry.description)) }
        div.with-side {
            div.stack {
                @if let Some(skill) = skill.as_ref().filter(|_| entry.kind != Kind::Playbook) { (run::form(skill)) }
                @if is_foremost && entry.state == Availability::Flagged { (run::test_form(entry)) }
                (content(entry, skill.as_ref(), query))
            }
            div.stack {
                section.card { h2 { "Record" } (outcomes(desk, entry).unwrap_or_else(|error| parts::error(&error))) }
                (revisions(&shelf, entry, query)?)
                section.card { h2 { "About" } (facts(entry)) }
            }
        }
    };
    Ok(Page { assets: &["skill.css", "skills.css"], ..Page::new(Section::Skills, name, body) })
}

fn pause_button(entry: &Entry) -> Markup {
    let (action, verb) = match entry.state {
        Availability::Live | Availability::Flagged => ("/skill/ask-disable", "Disable"),
        Availability::Disabled => ("/skill/enable", "Enable"),
        Availability::Retired => ("/skill/restore", "Restore"),
        _ => return html! {},
    };
    html! { form method="post" action=(action) { (hidden("name", &entry.name)) button.primary[!entry.is_live()] { (verb) } } }
}

fn why_not(entry: &Entry, instead: Option<&Entry>) -> Markup {
    html! { div.notice.warn data-word=(entry.state) {
        p {
            strong { "Agents do not get this skill. " } "It is " (entry.state)
            @if let Some(reason) = &entry.reason { ": " (sentence(reason)) } @else { "." }
        }
        @if let Some(other) = instead { p { a href=(address(other)) { "See the " (other.tier) " tier's skill of this name" } } }
        @if entry.state == Availability::Retired { p.hint { "Restoring it starts a fresh record." } }
    } }
}

fn content(entry: &Entry, skill: Option<&Skill>, query: &Params) -> Markup {
    if let Some(native) = Native::named(&entry.name) {
        return html! { section.card { h2.unseen { "Contract" } (markdown::render(&native.document())) } };
    }
    let Some(files) = skill.map(Skill::files) else {
        return parts::empty(
            "Its text is not served",
            html! { "Soul gives out the files of live skills only." },
        );
    };
    let main = files.main().filter(|it| it.bytes.len() <= RENDERED_BYTES).and_then(|it| decode(&it.bytes));
    let is_open = main.is_none() || entry.kind == Kind::Script || query.has("files");
    html! {
        @if let Some(main) = &main { section.card { h2.unseen { "Instructions" } (markdown::render(main)) } }
        details #sources open[is_open] {
            summary { "The source: " (parts::count(files.len(), "signed file")) }
            (Sheet::source(files.iter().cloned()).paged(query, "files").markup)
        }
    }
}

fn outcomes(desk: &Desk, entry: &Entry) -> Result<Markup> {
    let record = Outcomes::new(desk.home()).records(slice::from_ref(entry))?.pop().unwrap_or_default();
    Ok(html! { @if let Some(last) = record.last_used {
        (record::summary(&record))
        (record::chart(&record, Timestamp::now()))
        p.hint { "Last used " (parts::moment(last)) }
    } @else {
        p.hint { "This revision has not been used yet. Its runs and loads will be charted here." }
    } })
}

fn revisions(shelf: &Shelf, entry: &Entry, query: &Params) -> Result<Markup> {
    let mut revisions = shelf.revisions(entry)?;
    revisions.reverse();
    let (shown, pager) = parts::paged(&revisions, query, "revisions");
    Ok(html! { @if !shown.is_empty() { section.card {
        h2 { "Revisions" }
        ul.revisions { @for Revision { number, digest, signers } in shown { li {
            div {
                strong { "r" (number) } " " @if let Some(digest) = digest { code { (digest.short()) } }
                div.hint { (parts::signed_by(signers)) }
            }
            @if *number == entry.revision { (badge("current")) }
            @else if entry.tier.is_editable() && *digest != entry.digest { (revert::button(entry, *number)) }
        } } }
        (pager)
    } } })
}

fn facts(entry: &Entry) -> Markup {
    html! { dl.facts {
        dt { "Tier" } dd { (entry.tier) }
        @if entry.tier != Tier::BuiltIn { dt { "Written by" } dd { (entry.provenance) } }
        @if let Some(origin) = &entry.origin { dt { "Origin" } dd { (text(origin)) } }
        @if let Some(since) = entry.since { dt { "Since" } dd { (parts::moment(since)) } }
        @if let Some(when) = &entry.when_to_use { dt { "When" } dd { (text(when)) } }
        @if !entry.requires_toolsets.is_empty() { dt { "Needs" } dd { (text(entry.requires_toolsets.join(", "))) } }
        @if let Some(digest) = entry.digest { dt { "Digest" } dd { code title=(digest) { (digest.short()) } } }
    } }
}

fn ask_to_disable(desk: &Desk, form: &Params) -> Result<Done> {
    let (entries, name) = (desk.entries()?, form.get("name"));
    let fields = html! {
        (hidden("name", name))
        p { "Agents stop getting it until it is enabled. Nothing is deleted." }
        label { "Reason" input name="reason" autocomplete="off" autofocus; }
        @if standing(&entries, name).is_some_and(|it| it.tier.is_editable()) {
            label.inline { input type="checkbox" name="here"; "Only on this machine, with no commit" }
        }
    };
    Ok(dialog::ask(&format!("Disable {name}"), "/skill/disable", "Disable", fields))
}

fn disable(desk: &Desk, form: &Params) -> Result<Done> {
    let events = desk.shelf()?.disable(&form.all("name"), form.get("reason"), form.has("here"))?;
    Ok(Done::stay(parts::events(&events)))
}

fn enable(desk: &Desk, form: &Params) -> Result<Done> {
    Ok(Done::stay(parts::events(&desk.shelf()?.enable(&form.all("name"), false)?)))
}

fn restore(desk: &Desk, form: &Params) -> Result<Done> {
    Ok(Done::stay(parts::events(&upkeep::restore(&desk.shelf()?, &form.all("name"))?)))
}
