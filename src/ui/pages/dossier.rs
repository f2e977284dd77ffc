//! What is known of a candidate besides its text: findings, powers, evidence, origin and signatures.

use maud::{Markup, html};

use super::{proposal, review};
use crate::{
    registry::{Beta, Candidate, Trial},
    skill::{self, Document, Files, Finding, Kind, Name, mask_secrets},
    ui::{
        changes,
        parts::{PAGE, badge, block, count, test_result, text},
    },
};

/// Each finding once, with all its places. With a candidate's `id`, those link to their lines.
pub fn findings(findings: &[Finding], id: Option<&str>) -> Markup {
    let kinds = findings.chunk_by(|a, b| (&a.code, &a.message) == (&b.code, &b.message));
    html! { @if !findings.is_empty() { ul.findings { @for same in kinds { li.remark data-word=(same[0].level) {
        (changes::finding(&same[0]))
        @for it in same { @if let Some(file) = &it.file {
            @let place = html! { (text(file)) @if let Some(line) = it.line { ":" (line) } };
            " "
            @if let Some(id) = id { a.where href=(review::file_address(id, file, it.line)) { (place) } }
            @else { span.where { (place) } }
        } }
    } } } } }
}

/// What it may do once it is live, set against the revision that it replaces.
pub fn powers(old: &Files, new: &Files, findings: &[Finding]) -> Markup {
    let [before, after] = [old, new].map(skill::describe);
    let [old_programs, programs] = [old, new].map(|files| -> Vec<String> {
        files.iter().filter(|it| it.executable).map(|it| mask_secrets(&it.path).into()).collect()
    });
    let [old_hooks, hooks] = [old, new].map(|files| {
        let hooks = serde_yaml::to_string(Document::of(files)?.get("hooks")?).ok()?;
        Some(mask_secrets(&hooks).into_owned())
    });
    let commands = findings.iter().filter(|it| it.code == "shell-expansion").count();
    let lists = html! {
        (compared("Tools that it may use unasked", &before.allowed_tools, &after.allowed_tools))
        (compared("Toolsets that it needs", &before.requires_toolsets, &after.requires_toolsets))
        (compared("Executable files", &old_programs, &programs))
        @if let Some(shown) = hooks.as_ref().or(old_hooks.as_ref()) {
            h3 { "Hooks " @match (&old_hooks, &hooks) {
                (None, _) => span.badge.warn { "added" },
                (_, None) => (badge("removed")),
                _ => @if old_hooks == hooks { (badge("unchanged")) } @else { span.badge.warn { "changed" } },
            } }
            (block(shown))
        }
        @if commands > 0 { p.notice.warn { "Loading it runs shell commands. The findings say where." } }
    };
    html! { section.card {
        h2 { "Tools and hooks" }
        @if lists.0.is_empty() { p.faint { "It asks for no tools, and declares no hooks." } } @else { (lists) }
    } }
}

fn compared(title: &str, old: &[String], new: &[String]) -> Markup {
    let added = new.iter().filter(|it| !old.contains(it)).map(|it| ("+ ", it));
    let removed = old.iter().filter(|it| !new.contains(it)).map(|it| ("− ", it));
    let all: Vec<_> =
        added.chain(removed).chain(new.iter().filter(|it| old.contains(it)).map(|it| ("", it))).collect();
    html! { @if !all.is_empty() {
        h3 { (title) }
        ul.chips {
            @for (sign, name) in all.iter().take(PAGE) { li.badge.warn[*sign == "+ "] { (sign) (text(name)) } }
            @if all.len() > PAGE { li.hint { "and " (all.len() - PAGE) " more" } }
        }
    } }
}

/// Nothing for a plain playbook, which cannot be run.
pub fn evidence(it: &Candidate) -> Markup {
    html! { @if it.kind == Kind::Script || it.beta.is_some() { section.card {
        h2 { "Evidence" }
        @if let Some(test) = &it.test { (test_result(test)) }
        @if let Some(beta) = &it.beta { (required_tests(beta)) }
        @if !it.trials.is_empty() {
            h3 { (count(it.trials.len(), "trial")) " of this revision" }
            ul.cases { @for Trial { input, ok, result } in &it.trials {
                li { (badge(if *ok { "returned" } else { "failed" })) " " (case(input, result)) }
            } }
        }
    } } }
}

pub fn required_tests(beta: &Beta) -> Markup {
    html! {
        h3 { "Required by its proposal" }
        ul.cases { @for it in &beta.tests { li {
            (badge(it.state)) " " (case(&it.test.input, &it.test.expected))
            @if let Some(failure) = &it.failure { p.hint { (text(failure)) } }
        } } }
    }
}

pub fn case(input: &str, output: &str) -> Markup {
    html! { code { (text(input)) } " → " code { (text(output)) } }
}

pub fn origin(it: &Candidate) -> Markup {
    html! { section.card {
        h2 { "Provenance" }
        dl.facts {
            dt { "Author" } dd { (badge(it.provenance)) }
            @if let Some(origin) = &it.origin { dt { "Origin" } dd { (text(origin)) } }
            @if let Some(model) = &it.model { dt { "Model" } dd { (text(model)) } }
            @if let Some(source) = &it.mirrors { dt { "An edit of" } dd { code { "skills/" (text(source)) } } }
            dt { "Kind" } dd { (it.kind) }
            dt { "Digest" } dd { code { (it.digest) } }
        }
    } }
}

pub fn gates(it: &Candidate) -> Markup {
    html! { section.card {
        h2 { @if it.beta.is_some() { "Gates and signatures" } @else { "Signatures" } }
        @if let Some(beta) = &it.beta {
            (proposal::gates(beta.stage, Some(it)))
            p {
                a href=(proposal::address(&it.name)) { "Its proposal" }
                @if let Some(risk) = beta.risk { " rates the risk as " strong { (risk) } }
                "."
            }
            @for weakness in &beta.weaknesses { p.hint { "Known weakness: " (text(weakness)) } }
        }
        (signatures(&it.signed_by, &it.may_sign))
    } }
}

pub fn signatures(signed_by: &[Name], may_sign: &[Name]) -> Markup {
    let names = |names: &[Name]| names.iter().map(Name::as_str).collect::<Vec<_>>().join(", ");
    html! {
        @if signed_by.is_empty() { p.faint { "Nobody has signed this revision." } }
        @else { p { "Signed by " strong { (names(signed_by)) } "." } }
        @if !may_sign.is_empty() { p { "It needs more signatures, from among " (names(may_sign)) "." } }
    }
}
