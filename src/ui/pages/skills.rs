//! The skills of every tier, to search and filter.

use std::{collections::HashSet, sync::Arc};

use axum::Router;
use maud::{Markup, html};

use super::{record, skill};
use crate::{
    Result,
    outcomes::{Outcomes, Record},
    registry::{Availability, Entry, Tier},
    shelf::{Toolsets, standing},
    skill::Kind,
    ui::{
        Desk,
        layout::{Page, Section},
        parts::{self, badge, filter, text},
        route::{Params, page},
    },
};

/// How many of the best matches a search lists.
const HITS: usize = 200;

const TIERS: [Tier; 4] = [Tier::Project, Tier::User, Tier::Plugin, Tier::BuiltIn];
const KINDS: [Kind; 3] = [Kind::Playbook, Kind::Script, Kind::Native];
const STATES: [Availability; 7] = {
    use Availability::*;
    [Live, Disabled, Retired, Flagged, Unverified, Shadowed, Unavailable]
};

/// Every toolset that some skill requires, since a person's search leaves none out.
struct EveryToolset(Toolsets);

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/skills", page(skills))
}

pub fn skills(desk: &Desk, query: &Params) -> Result<Page> {
    let (entries, words) = (desk.entries()?, query.get("q").trim());
    let (mut found, is_cut) =
        if words.is_empty() { (entries.iter().collect(), false) } else { search(desk, &entries, words)? };
    let (tier, tiers) = filter(query, "tier", &TIERS);
    let (state, states) = filter(query, "state", &STATES);
    let (kind, kinds) = filter(query, "kind", &KINDS);
    found.retain(|it| {
        tier.is_none_or(|tier| it.tier == tier)
            && state.is_none_or(|state| it.state == state)
            && kind.is_none_or(|kind| it.kind == kind)
    });
    let (shown, pager) = parts::paged(&found, query, "page");
    let shown: Vec<Entry> = shown.iter().copied().cloned().collect();
    // Records that cannot be read must not hide the skills.
    let records = Outcomes::new(desk.home()).records(&shown);
    let body = html! {
        div.head {
            h1 { "Skills" }
            span.faint { @if found.len() < entries.len() { (found.len()) " of " } (entries.len()) }
            div.actions { a.button href="/retirement" { "Retirement plan" } }
        }
        form.filters method="get" role="search" {
            input #search type="search" name="q" value=(words) data-key="/" aria-label="Search the skills"
                placeholder="Keywords, or a whole task";
            (tiers) (states) (kinds)
            button { "Search" }
        }
        @if let Err(error) = &records { (parts::error(error)) }
        @if entries.iter().all(|it| it.tier == Tier::BuiltIn) { p.notice.info {
            "These came with Soul. Yours appear here once they are approved: "
            a href="/write" { "write one" } ", or " a href="/" { "see what waits" } "."
        } }
        @if shown.is_empty() {
            (parts::empty("No skill fits", html! { "Try other words, or " a href="/skills" { "list them all" } "." }))
        } @else {
            ul.rows.skills { @for (index, entry) in shown.iter().enumerate() {
                (row(entry, records.as_ref().ok().and_then(|it| it.get(index))))
            } }
        }
        (pager)
        @if is_cut { p.pager { "Only the " (HITS) " best matches were ranked. More words narrow them down." } }
    };
    Ok(Page { assets: &["skills.css"], ..Page::new(Section::Skills, "Skills", body) })
}

/// The skills that fit `words`, best first, and whether the ranking had more.
fn search<'e>(desk: &Desk, entries: &'e [Entry], words: &str) -> Result<(Vec<&'e Entry>, bool)> {
    let toolsets = desk.kept(|desk| {
        Ok(EveryToolset(desk.entries()?.iter().flat_map(|it| &it.requires_toolsets).collect()))
    })?;
    let (hits, words) = (desk.search().query(words, &toolsets.0, HITS)?, words.to_lowercase());
    let ranked = hits.iter().filter_map(|hit| standing(entries, &hit.name));
    let mut found: Vec<_> =
        standing(entries, &words).into_iter().chain(ranked.filter(|it| *it.name != words)).collect();
    let listed: HashSet<_> = found.iter().map(|it| (&it.name, it.tier)).collect();
    // The index knows only whole words, and only of live skills.
    let is_missed = |it: &&Entry| {
        let has_words = || {
            let text = format!("{} {}", it.name, it.description.to_lowercase());
            words.split_whitespace().all(|word| text.contains(word))
        };
        (it.name.contains(&words) || !it.is_live() && has_words()) && !listed.contains(&(&it.name, it.tier))
    };
    let missed: Vec<_> = entries.iter().filter(is_missed).collect();
    found.extend(missed);
    Ok((found, hits.len() == HITS))
}

fn row(entry: &Entry, record: Option<&Record>) -> Markup {
    html! { li data-row {
        div {
            div.title {
                a.name href=(skill::address(entry)) { (entry.name) }
                (badge(entry.state))
                @if entry.kind != Kind::Playbook { (badge(entry.kind)) }
            }
            @if let Some(reason) = &entry.reason { p.reason { (parts::sentence(reason)) } }
            p.clamp { (text(&entry.description)) }
        }
        span.hint { (entry.tier) @if entry.tier != Tier::BuiltIn { " · r" (entry.revision) } }
        div.hint { @if let Some(record) = record { (record::summary(record)) } }
    } }
}
