//! A three-way merge of a skill's files.

use std::collections::BTreeSet;

use crate::{
    Code, Error, Result,
    git::merge_text,
    skill::{File, Files},
};

/// What becomes of a place that both sides changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Clash {
    /// Both stay, between conflict markers.
    Marked,
    /// The last side is taken.
    LaterWins,
}

/// Merges folders file by file. A deletion counts as emptying the file, so a clash with an edit shows as one.
pub fn merge(base: &Files, ours: &Files, live: &Files, clash: Clash) -> Result<Files> {
    fn bytes(file: Option<&File>) -> &[u8] {
        file.map_or(&[], |file| &file.bytes)
    }
    fn pick<T: PartialEq>(base: T, ours: T, live: T) -> Option<T> {
        if ours == base { Some(live) } else { (live == base || live == ours).then_some(ours) }
    }
    let paths: BTreeSet<_> = ours.iter().chain(live.iter()).map(|file| file.path.as_str()).collect();
    let mut merged = Vec::new();
    for &path in &paths {
        let sides @ [base, ours, live] = [base, ours, live].map(|files| files.get(path));
        if let Some(file) = pick(base, ours, live) {
            merged.extend(file.cloned());
            continue;
        }
        let (is_binary, later_wins) =
            (sides.iter().any(|&side| bytes(side).contains(&0)), clash == Clash::LaterWins);
        if later_wins && (is_binary || sides.contains(&None)) {
            merged.extend(live.cloned());
            continue;
        }
        let bytes = match pick(bytes(base), bytes(ours), bytes(live)) {
            Some(bytes) => bytes.to_vec(),
            None if is_binary => {
                return Err(unmergeable(path, "is binary, and both changed it"));
            }
            None => merge_text(bytes(base), ("candidate", bytes(ours)), ("live", bytes(live)), later_wins)?,
        };
        let [base, ours, live] = sides.map(|side| side.is_some_and(|file| file.executable));
        merged.push(File { path: path.into(), executable: pick(base, ours, live).unwrap_or(ours), bytes });
    }
    let merged: Files = merged.into_iter().collect();
    let is_both =
        |file: &&File| file.path.match_indices('/').any(|(at, _)| merged.get(&file.path[..at]).is_some());
    match merged.iter().find(is_both) {
        Some(file) => Err(unmergeable(&file.path, "is in a folder on one side where the other has a file")),
        None => Ok(merged),
    }
}

fn unmergeable(path: &str, why: &str) -> Error {
    Error::new(Code::Blocked, format!("{path} {why}"))
        .hint("make it the same as the live one, rebase, then change it again")
}
