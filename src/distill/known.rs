//! Telling whether a procedure is one that a registry has, or has had, under any name.
//!
//! A draft's origin holds its fingerprint, and git keeps that whatever becomes of the draft. Skills that
//! people wrote are known by the commands in their text.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::{Procedure, id_of, step::Step};
use crate::{
    Registry, Result, Shelf,
    skill::{Files, decode},
};

/// How an origin starts. The number is the version of the fingerprint.
const ORIGIN: &str = "distilled:1:";

/// The hashes of a procedure's actions. Arguments and order have no part in it.
#[derive(Default)]
pub struct Fingerprint(BTreeSet<u32>);

impl Fingerprint {
    pub fn of(actions: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self(actions.into_iter().map(|action| id_of(action) as u32).collect())
    }

    fn of_origin(origin: &str) -> Option<Self> {
        let hashes = origin.strip_prefix(ORIGIN)?.split('.').map(|hash| u32::from_str_radix(hash, 16).ok());
        hashes.collect::<Option<_>>().map(Self)
    }

    /// That of the commands in the code of a Markdown text.
    fn of_text(text: &str) -> Self {
        let (mut steps, mut is_in_block) = (Vec::new(), false);
        for event in Parser::new(text) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
                Event::End(TagEnd::CodeBlock) => is_in_block = false,
                Event::Text(_) if !is_in_block => {}
                Event::Code(code) | Event::Text(code) => {
                    steps.extend(code.lines().flat_map(|line| Step::all_in(line.trim_start_matches("$ "))));
                }
                _ => {}
            }
        }
        Self::of(steps.into_iter().map(|step| step.action))
    }

    pub fn origin(&self) -> String {
        format!("{ORIGIN}{}", self.0.iter().map(|hash| format!("{hash:08x}")).collect::<Vec<_>>().join("."))
    }

    /// Whether this has at least four in five of the actions of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.intersection(&self.0).count() * 5 >= other.0.len() * 4
    }

    /// Whether `other` is covered, or is all of this with a little more.
    fn anticipates(&self, other: &Self) -> bool {
        self.covers(other)
            || self.0.len() >= 3 && self.0.is_subset(&other.0) && self.0.len() * 3 >= other.0.len() * 2
    }
}

/// Drops the procedures that are on the shelf, in the queue, or ever were in the queue.
///
/// It returns the names that are in use.
pub fn drop_known(registry: &Registry, procedures: &mut Vec<Procedure>) -> Result<BTreeSet<String>> {
    let mut fresh: Vec<_> = procedures.drain(..).map(|it| (it.fingerprint(), it)).collect();
    let mut strike = |origin: Option<&str>, main: Option<&[u8]>| {
        let written = main.and_then(decode).map(|text| Fingerprint::of_text(&text));
        for known in origin.and_then(Fingerprint::of_origin).into_iter().chain(written) {
            fresh.retain(|(fingerprint, _)| !known.anticipates(fingerprint));
        }
    };
    fn main_of(files: &Files) -> Option<&[u8]> {
        files.main().map(|file| &file.bytes[..])
    }
    let mut names = BTreeSet::new();
    registry.visit_past_candidates(&mut strike)?;
    for candidate in registry.candidates()? {
        let snapshot = candidate.read().ok();
        strike(candidate.origin.as_deref(), snapshot.as_ref().and_then(|it| main_of(&it.files)));
        names.extend([candidate.name.to_string(), candidate.id]);
    }
    let shelf = Shelf::new(Some(registry), registry.home())?;
    for entry in shelf.entries()? {
        let skill = shelf.get(&entry.name).ok();
        strike(entry.origin.as_deref(), skill.as_ref().and_then(|it| main_of(it.files())));
        names.insert(entry.name.to_string());
    }
    procedures.extend(fresh.into_iter().map(|(_, procedure)| procedure));
    Ok(names)
}
