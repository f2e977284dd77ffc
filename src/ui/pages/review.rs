//! One candidate, with all that approving it would sign.

use std::{slice, sync::Arc};

use axum::Router;
use maud::{Markup, html};

use super::{decide, dossier, trial, write};
use crate::{
    Code, Error, Result,
    registry::Candidate,
    skill::{self, File, Files, Kind, State, mask_secrets},
    ui::{
        Desk,
        changes::{Drawn, Sheet},
        layout::{Live, Page, Section},
        markdown,
        parts::{self, badge, count, hidden, text},
        route::{Params, href, page},
    },
};

/// How much of a file that is not text is shown.
const BINARY_BYTES: usize = 32 << 10;

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/review", page(review))
}

pub fn address(id: &str) -> String {
    href("/review", &[("id", id)])
}

/// The address of one file of a candidate.
pub fn file_address(id: &str, path: &str, line: Option<u32>) -> String {
    let at = line.map(|line| format!("&line={line}#source-{line}")).unwrap_or_default();
    href("/review", &[("id", id), ("file", path)]) + at.as_str()
}

/// The addresses of the candidates before and after `id`.
pub fn neighbours(desk: &Desk, id: &str) -> [Option<String>; 2] {
    let Ok(queue) = desk.queue() else { return [None, None] };
    let (before, rest) = queue.candidates.split_at(queue.candidates.partition_point(|it| *it.id < *id));
    [before.last(), rest.iter().find(|it| it.id != id)].map(|it| Some(address(&it?.id)))
}

/// Warns of those `candidates` that copy a live skill. A review must be able to go on without that.
pub fn mark_duplicates(desk: &Desk, candidates: &mut [Candidate]) {
    if let Err(error) = desk.search().near_duplicates(candidates) {
        tracing::warn!("not checked for near-duplicates: {error}");
    }
}

fn review(desk: &Desk, query: &Params) -> Result<Page> {
    let registry = desk.registry()?;
    let mut it = registry.candidate(query.get("id"))?;
    mark_duplicates(desk, slice::from_mut(&mut it));
    let files = it.read()?.files;
    let body = match query.get("file") {
        "" => whole(desk, &it, &registry.replaced_by(&it)?, &files, query),
        path => one_file(&it, &files, path, query)?,
    };
    Ok(Page {
        live: Live::Warn(format!("{} {} {}", it.seal(), it.state, it.signed_by.len())),
        assets: &["skill.css", "review.css"],
        ..Page::new(Section::Queue, &it.id, body)
    })
}

fn whole(desk: &Desk, it: &Candidate, old: &Files, new: &Files, query: &Params) -> Markup {
    let link = |path: &str| file_address(&it.id, path, None);
    let main = new.main().map(|file| side_by_side(it, file, query));
    // A new skill has nothing to be compared with, so each of its files is shown once, as it is.
    let others = || new.iter().filter(|file| Some(*file) != new.main()).cloned();
    let sheet = if old.is_empty() { Sheet::source(others()) } else { Sheet::changes(old, new) };
    let sheet = sheet.with_findings(&it.findings).with_links(&link);
    let files = sheet.paged(query, "files");
    let is_whole = files.is_whole && (!old.is_empty() || main.as_ref().is_none_or(|it| it.is_whole));
    let has_more = old.is_empty() && !sheet.files().is_empty();
    let kept: Vec<_> = new.iter().filter(|file| old.get(&file.path) == Some(*file)).collect();
    html! {
        (bar(desk, it, is_whole))
        div.with-side {
            div.stack {
                @if !it.description.is_empty() { p.lead { (text(&it.description)) } }
                @if !it.findings.is_empty() {
                    section { h2 { "Findings" } (dossier::findings(&it.findings, Some(&it.id))) }
                }
                @if !old.is_empty() { section { h2 { "What changes" } (files.markup) } }
                @if let Some(main) = &main {
                    section {
                        h2 {
                            @if old.is_empty() { "The skill" } @else { "As it would be" }
                            @if has_more { " " a.hint href="#files" { "and " (count(sheet.files().len(), "more file")) " below" } }
                        }
                        (main.markup)
                    }
                }
                @if has_more {
                    section { h2 { (count(sheet.files().len(), if main.is_some() { "more file" } else { "file" })) } (files.markup) }
                }
                @if !kept.is_empty() { (unchanged(it, &kept, query)) }
            }
            div.stack.dossier {
                (dossier::powers(old, new, &it.findings))
                (dossier::evidence(it))
                @if it.kind == Kind::Script || it.beta.is_some() { (trial::card(it)) }
                (dossier::gates(it))
                (dossier::origin(it))
            }
        }
    }
}

/// The heading, with the ways to go on.
fn bar(desk: &Desk, it: &Candidate, is_whole: bool) -> Markup {
    let [previous, next] = neighbours(desk, &it.id);
    let key = |key| html! { kbd aria-hidden="true" { (key) } };
    html! { div.head.bar {
        h1 { (text(&it.id)) }
        (badge(it.state))
        span.faint { (text(it.effect())) }
        form.actions method="post" action="/approve" {
            (hidden("pin", decide::pin(it)))
            (hidden("shown", if is_whole { "all" } else { "part" }))
            @if let Some(to) = previous { a.button href=(to) data-key="k" aria-label="Previous" title="Previous (k)" { "←" } }
            @if let Some(to) = next { a.button href=(to) data-key="j" aria-label="Next" title="Next (j)" { "→" } }
            a.button href=(write::address(&it.id)) { "Edit" }
            button.danger data-key="r" formaction="/reject" { "Reject" (key("r")) }
            @if it.stale { button.primary formaction="/rebase" { "Merge with the live revision" } }
            @else if it.awaits_promotion() { button.primary formaction="/promote" { "Promote" } }
            @else { button.primary data-key="a" disabled[it.state == State::Blocked] { "Approve" (key("a")) } }
        }
    } }
}

/// A file's source, and beside it the rendering if it is Markdown that fits on a page.
fn side_by_side(it: &Candidate, file: &File, query: &Params) -> Drawn {
    let Drawn { markup, is_whole } =
        Sheet::source([file.clone()]).with_findings(&it.findings).paged(query, "source");
    let source = skill::decode(&file.bytes).filter(|_| is_whole && file.path.to_lowercase().ends_with(".md"));
    let markup = html! { div.columns {
        @if let Some(source) = source { article.card aria-label="Rendered" { (markdown::render(&source)) } }
        (markup)
    } };
    Drawn { markup, is_whole }
}

fn unchanged(it: &Candidate, files: &[&File], query: &Params) -> Markup {
    let (shown, pager) = parts::paged(files, query, "unchanged");
    html! { details open[query.has("unchanged")] {
        summary { (count(files.len(), "file")) " left as signed before" }
        ul.rows { @for path in shown.iter().map(|file| mask_secrets(&file.path)) {
            li { a href=(file_address(&it.id, &path, None)) { (text(&path)) } }
        } }
        (pager)
    } }
}

/// This offers no decision, since it shows only a part of what one would cover.
fn one_file(it: &Candidate, files: &Files, path: &str, query: &Params) -> Result<Markup> {
    let file = files.get(path).or_else(|| files.iter().find(|file| mask_secrets(&file.path) == path));
    let file = file.ok_or_else(|| {
        Error::new(Code::NotFound, format!("`{}` has no file `{path}` that can be read", it.id))
    })?;
    Ok(html! {
        div.head.bar {
            h1 { (text(path)) }
            div.actions { a.button href=(address(&it.id)) { "Back to the review" } }
        }
        @if skill::decode(&file.bytes).is_some() { (side_by_side(it, file, query).markup) }
        @else {
            @let start = String::from_utf8_lossy(&file.bytes[..file.bytes.len().min(BINARY_BYTES)]);
            p.notice.warn {
                "It is not Unicode text, and has " (count(file.bytes.len(), "byte")) ". This is what can be read"
                @if file.bytes.len() > BINARY_BYTES { " of the first " (BINARY_BYTES >> 10) " KiB" } "."
            }
            (parts::block(&mask_secrets(&start)))
        }
    })
}
