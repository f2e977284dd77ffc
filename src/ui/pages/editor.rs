//! The editor: a skill's texts, what its checks say, and saving.
//!
//! A save leaves the text boxes alone, with their carets and undo history. Its answer holds the parts of the
//! page that changed, which `write.js` puts in place by their ids.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use super::{dossier, review, trial, write};
use crate::{
    Code, Error, Registry, Result,
    registry::{Candidate, Edit, Opened, Subject},
    skill::{self, Digest, MAIN_FILE},
    ui::{
        Desk,
        parts::{self, badge, block, hidden, sentence, text},
        route::{Done, Params, action},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/write/save", action(save))
}

/// The whole editor. `more` goes at the end of its side column.
pub fn draw(subject: &Subject, opened: &Opened, more: &Markup) -> Markup {
    let texts: Vec<_> = opened.editable().iter().map(|&path| (path, opened.text(path))).collect();
    let is_shown = |path: &str| opened.editable().iter().any(|it| it.eq_ignore_ascii_case(path));
    let others = opened.files.iter().filter(|file| !is_shown(&file.path)).count();
    let is_script = opened.editable().len() > 1;
    let pins = html! { @if *subject != Subject::New {
        (pins(subject, opened.files.digest(), texts.iter().filter_map(|(path, it)| Some((*path, it.as_deref()?)))))
    } };
    html! {
        div.head.bar {
            (heading(subject, opened.candidate.as_ref()))
            div.actions {
                span.badge.warn #unsaved hidden { "Not saved" }
                button.primary form="editor" aria-keyshortcuts="Control+S Meta+S" { "Save and test" kbd aria-hidden="true" { "Ctrl S" } }
            }
        }
        div.with-side {
            form #editor method="post" action="/write/save" {
                div #pins { (pins) }
                div.result {}
                @for (path, content) in &texts { (text_box(path, content.as_deref())) }
                @if others > 0 { p.hint { "Other files, which a save leaves as they are: " (others) } }
            }
            div.stack.side {
                section.card aria-live="polite" { h2 { "Checks" } (checks(subject, opened.candidate.as_ref())) }
                (trial::form(is_script))
                (more)
            }
        }
    }
}

fn text_box(path: &str, content: Option<&str>) -> Markup {
    let Some(content) = content else {
        return html! { p.notice.warn { code { (path) } " is not Unicode text, so it cannot be edited here. Save it as UTF-8 first." } };
    };
    html! { div.file {
        label for=(path) { (path) }
        div.code data-language=(if path == MAIN_FILE { "markdown" } else { "rhai" }) {
            // A browser drops one line end after the tag.
            textarea id=(path) name=(path) spellcheck="false" autocapitalize="off" autocomplete="off" { "\n" (content) }
        }
    } }
}

/// The fields that say what the editor holds: the subject, its revision, and a mark of each text.
fn pins<'t>(subject: &Subject, digest: Digest, texts: impl Iterator<Item = (&'t str, &'t str)>) -> Markup {
    html! {
        (hidden("pin", pin(subject, digest)))
        @for (path, text) in texts { (hidden("held", mark(path, text))) }
    }
}

fn mark(path: &str, text: &str) -> String {
    format!("{path} {}", Digest::of(skill::with_lf(text)))
}

/// A subject and its revision in one field, so that a button can carry them.
pub fn pin(subject: &Subject, digest: Digest) -> String {
    match subject {
        Subject::New => String::new(),
        Subject::Rescued => "rescued".into(),
        Subject::Candidate(id) => format!("candidate {digest} {id}"),
        Subject::Live(name) => format!("live {digest} {name}"),
    }
}

pub fn unpin(pin: &str) -> Result<(Subject, Option<Digest>)> {
    match Vec::from_iter(pin.splitn(3, ' '))[..] {
        [""] => Ok((Subject::New, None)),
        ["rescued"] => Ok((Subject::Rescued, None)),
        ["candidate", digest, id] => Ok((Subject::Candidate(id.into()), Some(digest.parse()?))),
        ["live", digest, name] => Ok((Subject::Live(name.into()), Some(digest.parse()?))),
        _ => Err(Error::new(Code::Usage, "the form does not say what it is for")),
    }
}

fn heading(subject: &Subject, candidate: Option<&Candidate>) -> Markup {
    html! { div #heading { @match (subject, candidate) {
        (_, Some(it)) => {
            h1 { (text(&it.id)) }
            (badge(it.state))
            @if it.beta.is_some() { (badge("beta")) }
            (badge(it.provenance))
            a href=(review::address(&it.id)) { "Review" }
        }
        (Subject::Live(name), _) => { h1 { (text(name)) } (badge("live")) }
        _ => { h1 { "New skill" } }
    } } }
}

fn checks(subject: &Subject, candidate: Option<&Candidate>) -> Markup {
    html! { div #checks { @match (subject, candidate) {
        (_, Some(it)) => {
            (trial::pin_field(it))
            @if !it.signed_by.is_empty() { p.notice.warn { "This revision is signed. A changed one must be signed again." } }
            @if !it.is_recordable() { p.notice.warn { "It holds a secret, so it is on disk but not in git." } }
            @if let Some(test) = &it.test { (parts::test_result(test)) }
            @if it.findings.is_empty() { p.faint { "There are no findings." } }
            ul.checks { @for finding in it.findings.iter().take(parts::PAGE) { li {
                (badge(finding.level)) " " (place(finding.file.as_deref(), finding.line))
                p { (sentence(&finding.message)) }
            } } }
            @if it.findings.len() > parts::PAGE { p.hint { "The review page has the rest." } }
            @if let Some(beta) = &it.beta { (dossier::required_tests(beta)) }
        }
        (Subject::Live(_), _) => p.hint { "Saving makes a refinement. Agents keep the live revision until that is approved." },
        _ => p.hint { (sentence("Saving checks it and puts it in the queue, under the `name` in its frontmatter.")) },
    } } }
}

/// A file and line, as a link if there is a text box to go to.
pub fn place(file: Option<&str>, line: Option<u32>) -> Markup {
    let Some(file) = file else { return html! {} };
    let label = html! { (text(file)) @if let Some(line) = line { ":" (line) } };
    match Edit::FILES.iter().find(|it| it.eq_ignore_ascii_case(file)) {
        Some(path) => html! { a.line href={ "#" (path) } data-line=(line.unwrap_or(1)) { (label) } },
        None => html! { span.line { (label) } },
    }
}

fn save(desk: &Desk, form: &Params) -> Result<Done> {
    let (onto, held, registry) = (form.get("onto"), form.all("held"), desk.registry()?);
    let (subject, opened) = unpin(if onto.is_empty() { form.get("pin") } else { onto })?;
    let typed: Vec<_> = Edit::FILES.into_iter().filter_map(|it| Some((it, form.all(it).pop()?))).collect();
    // Only what was typed in is handed in, so that going on after a conflict undoes no other file's change.
    let is_ours = |(path, text): &&(&str, String)| opened.is_none() || !held.contains(&mark(path, text));
    let edit = Edit { texts: typed.iter().filter(is_ours).cloned().collect(), subject, opened };
    let candidate = match registry.save(&edit) {
        Err(error) if matches!(error.code, Code::Superseded | Code::NotFound) => {
            return conflict(&registry, &edit, &held).map(Done::Show);
        }
        saved => saved?,
    };
    let address = write::address(&candidate.id);
    if !onto.is_empty() {
        // The text boxes may lack the other side's changes.
        return Ok(Done::Go(address, html! { p { "Saved " code { (text(&candidate.id)) } "." } }));
    }
    desk.catch_up();
    let subject = Subject::Candidate(candidate.id.clone());
    Ok(Done::Show(html! { div data-saved=(address) {
        div #pins { (pins(&subject, candidate.digest, typed.iter().map(|(path, text)| (*path, &**text)))) }
        (heading(&subject, Some(&candidate)))
        (checks(&subject, Some(&candidate)))
    } }))
}

/// What stands where the editor's subject was. A candidate that left the queue may have gone live.
fn successor(registry: &Registry, edit: &Edit) -> Result<Option<(Subject, Opened)>> {
    let live = match &edit.subject {
        Subject::Candidate(id) => Some(id.rsplit_once("-refinement").map_or(&**id, |(name, _)| name)),
        _ => None,
    };
    let live = live.filter(|name| name.parse::<skill::Name>().is_ok()).map(|name| Subject::Live(name.into()));
    for subject in [edit.subject.clone()].into_iter().chain(live) {
        match registry.open_for_edit(&subject) {
            Err(error) if error.code == Code::NotFound => {}
            opened => return Ok(Some((subject, opened?))),
        }
    }
    Ok(None)
}

/// The other side's texts, and the ways to go on.
fn conflict(registry: &Registry, edit: &Edit, held: &[String]) -> Result<Markup> {
    let Some((subject, now)) = successor(registry, edit)? else {
        return Ok(html! { div.conflict role="alert" {
            h2 { "This was rejected or removed after you opened it" }
            p { "Nothing was saved. Your text is still below, and can become a new candidate." }
            button name="onto" value="rescued" { "Save as a new candidate" }
        } });
    };
    let texts = Edit::FILES.into_iter().filter_map(|path| Some((path, now.text(path)?)));
    let theirs: Vec<_> = texts
        .filter(|(path, text)| now.editable().contains(path) && !held.contains(&mark(path, text)))
        .collect();
    let (address, verb) = match &subject {
        Subject::Live(name) => (write::live_address(name), "Save mine as a refinement"),
        _ => (write::address(now.candidate.as_ref().map_or("", |it| &it.id)), "Save mine over it"),
    };
    Ok(html! { div.conflict {
        h2 role="alert" {
            @if subject == edit.subject { "This was changed elsewhere after you opened it" }
            @else { "This left the queue after you opened it, and a skill of its name is live" }
        }
        p { "Nothing was saved, and your text is still below. Copy what you want from the other text, then go on." }
        @for (path, text) in &theirs {
            h3 { (path) ", as it is now" @if !edit.texts.contains_key(path) { " (you did not change it, so this stays)" } }
            (block(text))
        }
        @if theirs.is_empty() { p.hint { "No text that you have open differs. Other files stay as they are now." } }
        div.actions {
            button name="onto" value=(pin(&subject, now.files.digest())) { (verb) }
            a.button href=(address) { "Drop mine, and open that" }
            span.hint { "What a save replaces stays in git, or in the quarantine if it holds a secret." }
        }
    } })
}
