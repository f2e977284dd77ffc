//! Warnings about `SKILL.md`: departures from the Agent Skills format, dead links, and commands that an
//! agent would run by itself.

use std::{collections::HashSet, sync::LazyLock};

use memchr::memmem::Finder;
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::{
    Document, Files, Finding, Level, MAIN_FILE, Meta, Name, Provenance, finding::Findings,
    meta::DESCRIPTION_CHARS,
};

const COMPATIBILITY_CHARS: usize = 500;

/// Lints the `document` that was read from the main file of `files`, at `path`.
pub(super) fn document(document: &Document, path: &str, meta: &Meta, files: &Files, findings: &mut Findings) {
    let mut warn = |code, key, message: String| {
        findings.push(Finding::new(Level::Warning, code, message).at(path, document.line_of(key)));
    };
    if path != MAIN_FILE {
        warn("spec", MAIN_FILE, format!("most agents only find a file named exactly `{MAIN_FILE}`"));
    }
    // Keys are not missing when they are merely unreadable.
    if document.problem.as_ref().is_none_or(|problem| problem.level == Level::Warning) {
        for (key, message) in deviations(document, meta) {
            warn("spec", key, message);
        }
    }
    if document.get("hooks").is_some() {
        warn("hooks", "hooks", "declares hooks: commands that the agent's host runs by itself".into());
    }

    let text = [&*document.head, &document.body].concat();
    let (file, body) = ((path, text.as_bytes()), document.head.len());
    let message = "the agent's host runs this command whenever the skill is loaded";
    let expansions = shell_expansions(&document.body).map(|at| (body + at, message.into()));
    findings.in_file((Level::Warning, "shell-expansion"), file, expansions);
    if may_have_dead_link(&document.body, files) {
        let mut seen = HashSet::new();
        let dead =
            links(&document.body).filter(|(_, target)| is_dead(target, files) && seen.insert(target.clone()));
        let dead =
            dead.map(|(at, target)| (body + at, format!("links to `{target}`, which is not in the skill")));
        findings.in_file((Level::Warning, "dead-link"), file, dead);
    }
}

/// Each key that departs from the format, and how. Extra keys are too common to be worth a word.
fn deviations(document: &Document, meta: &Meta) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    for key in ["name", "description"] {
        if document.text(key).is_none() || !document.frontmatter.contains_key(key) {
            found.push((key, format!("there is no `{key}` in the frontmatter, and some agents need one")));
        }
    }
    if let Some(Err(error)) = document.text("name").map(str::parse::<Name>) {
        found.push(("name", error.message));
    }
    for (key, most) in [("description", DESCRIPTION_CHARS), ("compatibility", COMPATIBILITY_CHARS)] {
        if document.text(key).is_some_and(|text| text.chars().count() > most) {
            found.push((key, format!("`{key}` is longer than {most} characters")));
        }
    }
    if document.text("provenance").is_some_and(|text| Provenance::named(text).is_none()) {
        found.push(("provenance", "`provenance` is not `owner`, `agent`, `ported` or `unknown`".into()));
    }
    if document.get("input").is_some() && meta.input.is_none() {
        found.push(("input", "`input` is not a JSON Schema object, so it is ignored".into()));
    }
    found
}

/// `` !`command` ``, and a code fence that opens with `!`.
fn shell_expansions(body: &str) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'!', body.as_bytes()).filter(move |&at| {
        let (before, after) = (&body[..at], &body[at + 1..]);
        let starts_word = before.is_empty() || before.ends_with(char::is_whitespace);
        (starts_word && after.starts_with('`')) || before.ends_with("```")
    })
}

/// Whether anything that looks like a link is dead. Mostly none is, and the Markdown need not be parsed.
fn may_have_dead_link(body: &str, files: &Files) -> bool {
    static OPENERS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["](", "]:"].map(Finder::new));
    OPENERS.iter().flat_map(|opener| opener.find_iter(body.as_bytes())).any(|at| {
        let rest = body[at + 2..body.floor_char_boundary(at + 256)].trim_start();
        rest.split([')', ' ', '\n']).next().is_some_and(|target| is_dead(target, files))
    })
}

fn links(body: &str) -> impl Iterator<Item = (usize, String)> {
    Parser::new(body).into_offset_iter().filter_map(|(event, range)| match event {
        Event::Start(Tag::Link { link_type: LinkType::Email, .. }) => None,
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some((range.start, dest_url.into_string()))
        }
        _ => None,
    })
}

/// Whether `target` is a relative path to nothing in the skill. URLs, templates and links to a
/// neighbouring skill cannot be judged.
fn is_dead(target: &str, files: &Files) -> bool {
    let path = target.split(['#', '?']).next().unwrap_or(target);
    let is_neighbour =
        path.strip_prefix("../").is_some_and(|rest| rest.contains('/') && !rest.contains("../"));
    if is_neighbour || path.starts_with(['/', '~']) || path.contains([':', '{', '$']) {
        return false;
    }
    let path = percent_decode_str(path).decode_utf8_lossy();
    let mut components = Vec::new();
    for component in path.split('/') {
        match component {
            "" | "." => {}
            ".." if components.pop().is_none() => return true,
            ".." => {}
            name => components.push(name),
        }
    }
    let path = components.join("/");
    !path.is_empty() && files.get(&path).is_none() && !files.has_folder(&path)
}
