//! Answering an agent's hook: counting the skills that it loads, and telling it where its writes went.

use std::{
    collections::BTreeSet,
    io::Read,
    path::{Path, PathBuf},
    thread,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    HASTE, Outcome, Outcomes,
    payload::{Deed, Payload},
};
use crate::{
    At, Code, Error, Home, Registry, Result, Shelf,
    export::{self, Look, StepKind, Target},
    registry::Entry,
    skill::visible_line,
};

/// The longest payload. One for a write holds the file several times over.
const PAYLOAD_BYTES: u64 = 16 << 20;

/// All of `input`, unless that is more than a payload may have.
pub fn read_payload(input: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(PAYLOAD_BYTES + 1).read_to_end(&mut bytes).at("the payload")? as u64 > PAYLOAD_BYTES {
        return Err(Error::new(Code::Limit, format!("the payload is over {} MiB", PAYLOAD_BYTES >> 20)));
    }
    Ok(bytes)
}

/// Acts on the payload in `input`, and returns the JSON for the agent if there is something to tell it.
///
/// A skill's name is looked up from the folder `start`, or else from the one that the agent works in.
pub fn hook(home: &Home, start: Option<&Path>, input: impl Read) -> Result<Option<Value>> {
    let payload: Payload = serde_json::from_slice(&read_payload(input)?)
        .map_err(|error| Error::new(Code::Usage, format!("the payload is not understood: {error}")))?;

    let (mut used, mut written, outcomes) = (Vec::new(), Vec::new(), Outcomes::new(home));
    thread::scope(|scope| {
        for deed in payload.deeds() {
            match deed {
                Deed::Loaded(name) => {
                    // Opening the store takes as long as finding the skill.
                    scope.spawn(|| outcomes.with_store(HASTE, |_| Ok(())));
                    used.extend(loaded(home, start.unwrap_or(payload.cwd()), &name)?);
                }
                Deed::Read(path) => used.extend(exported_at(home, &path)?),
                Deed::Wrote(path) => written.push(path),
            }
        }
        Result::<()>::Ok(())
    })?;
    used.dedup();
    if !used.is_empty() {
        let uses = used.iter().map(|entry| (entry, Outcome::Use, Timestamp::now()));
        outcomes.with_store(HASTE, |store| store.add(payload.call().as_deref(), uses))?;
    }
    let news = capture(home, &written)?.join("\n");
    Ok((!news.is_empty()).then(
        || json!({ "hookSpecificOutput": { "hookEventName": "PostToolUse", "additionalContext": news } }),
    ))
}

/// The live skill that an agent working in `folder` gets by `name`.
fn loaded(home: &Home, folder: &Path, name: &str) -> Result<Option<Entry>> {
    if let Some(entry) = live(home, folder, name)? {
        return Ok(Some(entry));
    }
    // An agent's own folder may be filled by a registry that is nowhere near its work.
    let mut targets = export::all_targets(home)?.into_iter();
    let holder = targets.find(|it| it.serves(folder) && it.path.join(name).is_dir());
    holder.map_or(Ok(None), |target| copied(home, &target, name))
}

/// The live skill whose copy has `path` as its main file.
fn exported_at(home: &Home, path: &Path) -> Result<Option<Entry>> {
    let is_main = |entry: &str| path.is_file() && path.parent().is_some_and(|folder| folder.ends_with(entry));
    match export::place_of(home, path)? {
        Some((target, entry)) if is_main(&entry) => copied(home, &target, &entry),
        _ => Ok(None),
    }
}

fn copied(home: &Home, target: &Target, entry: &str) -> Result<Option<Entry>> {
    if target.ignore.contains(entry) { Ok(None) } else { live(home, &target.registry, entry) }
}

fn live(home: &Home, folder: &Path, name: &str) -> Result<Option<Entry>> {
    match Shelf::at(folder, home)?.find(name) {
        Err(error) if error.code.is_refusal() => Ok(None),
        found => found,
    }
}

/// Captures what was written into guarded folders, and says what became of each skill.
///
/// The hook fires before a watcher would have looked, and there may be no watcher.
fn capture(home: &Home, written: &[PathBuf]) -> Result<Vec<String>> {
    let (mut seen, mut news) = (BTreeSet::new(), Vec::new());
    for path in written {
        let Some((target, entry)) = export::place_of(home, path)? else { continue };
        if target.ignore.contains(&entry) || !seen.insert(target.path.join(&entry)) {
            continue;
        }
        let (registry, look) =
            (Registry::open(&target.registry, home)?, Look::Entries([entry.clone()].into()));
        let synced = export::sync(&registry, &target, &look, &BTreeSet::new())?;
        let failure = synced.steps.into_iter().find(|it| it.entry == entry && it.kind == StepKind::Failed);
        let fate = match (failure, export::captured_as(home, path)?) {
            (Some(step), _) => {
                format!("could not be queued for review: {}", step.message.unwrap_or_default())
            }
            (None, Some(id)) if synced.guarded => format!(
                "is saved as the candidate `{id}`, and goes live once a person approves it. \
                 Do not write it again; further writes there are added to that candidate"
            ),
            _ => continue,
        };
        let folder = target.path.display();
        let text = format!("Soul keeps only approved skills in {folder}. Your work on `{entry}` {fate}.");
        news.push(visible_line(&text).into());
    }
    Ok(news)
}
