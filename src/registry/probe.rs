//! Reading skills from disk on all cores, and not again while their files' stat data stays the same.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use rayon::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Registry,
    database::{self, Packed, execute, rows},
};
use crate::{
    Result,
    git::Node,
    skill::{self, Digest, File, Files, Listing, NOTES_FILE, RACY, Report, Snapshot},
};

const SCHEMA: &str = "CREATE TABLE probes (key PRIMARY KEY, stamp, value);";
/// How many skills are read at once, which bounds memory.
const CHUNK: usize = 1024;

/// What identifies the content at a path.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Glance {
    /// None if the folder could not be read in full.
    pub digest: Option<Digest>,
    /// What git would hold for it, notes included.
    pub node: Node,
    /// The notes file alone.
    pub notes: Option<Node>,
}

impl Glance {
    pub fn of(snapshot: Snapshot, loose: bool) -> Self {
        let digest = snapshot.problems.is_empty().then(|| snapshot.files.digest());
        let notes = snapshot.notes.map(|bytes| File::new(NOTES_FILE, bytes));
        let notes_node = notes.as_ref().map(Node::of_file);
        let node = match &*snapshot.files {
            [file] if loose => Node::of_file(file),
            _ => Node::of_folder(&snapshot.files.into_iter().chain(notes).collect::<Files>()),
        };
        Self { digest, node, notes: notes_node }
    }
}

/// A skill to check as a candidate.
pub struct Request {
    pub path: PathBuf,
    /// The name to fall back on.
    pub stem: String,
    /// Notes to judge it by in place of its own. It then counts as a folder.
    pub notes: Option<Vec<u8>>,
}

impl Registry {
    /// Identifies each path. None where there is no skill.
    pub(super) fn glance(&self, paths: &[PathBuf]) -> Result<Vec<Option<Glance>>> {
        self.memoised(
            paths,
            |path| (path, format!("glance {path:?}")),
            |path, snapshot| Glance::of(snapshot, is_loose(path)),
        )
    }

    /// Checks each skill. None where there is none.
    pub(super) fn probe(&self, requests: &[Request]) -> Result<Vec<Option<(Report, Glance)>>> {
        fn locate(Request { path, stem, notes }: &Request) -> (&PathBuf, String) {
            (
                path,
                format!("probe {path:?} {stem:?} {:?}", notes.as_ref().map(|it| Digest::of(it).to_string())),
            )
        }
        self.memoised(requests, locate, |request, mut snapshot| {
            let on_disk = snapshot.notes.clone().map(|bytes| Node::of_file(&File::new(NOTES_FILE, bytes)));
            snapshot.notes = request.notes.clone().or(snapshot.notes);
            let report = skill::inspect(&snapshot, &request.stem);
            (
                report,
                Glance {
                    notes: on_disk,
                    ..Glance::of(snapshot, request.notes.is_none() && is_loose(&request.path))
                },
            )
        })
    }

    fn memoised<I: Sync, T: Serialize + DeserializeOwned + Send>(
        &self,
        items: &[I],
        locate: impl Fn(&I) -> (&PathBuf, String) + Sync,
        compute: impl Fn(&I, Snapshot) -> T + Sync,
    ) -> Result<Vec<Option<T>>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        database::with_cache(&self.cache_dir(), "probes", SCHEMA, false, |cache| {
            let mut answers = Vec::with_capacity(items.len());
            for chunk in items.chunks(CHUNK) {
                let reading = cache.unchecked_transaction()?;
                let recall =
                    |item| rows(&cache, "SELECT stamp, value FROM probes WHERE key = ?", [locate(item).1]);
                let known = chunk.iter().map(|item| Ok((item, recall(item)?))).collect::<Result<Vec<_>>>()?;
                reading.commit()?;

                let answer = |(item, mut known): (&I, Vec<(Digest, Packed<T>)>)| {
                    let (path, key) = locate(item);
                    let (started, listing) = (SystemTime::now(), Listing::of(path)?);
                    let stamp = listing.stamp();
                    if let Some((_, Packed(value))) = known.pop().filter(|(old, _)| *old == stamp) {
                        return Some((value, None));
                    }
                    let snapshot = listing.read();
                    let lasting = snapshot.problems.is_empty() && listing.changed_at() + RACY < started;
                    Some((compute(item, snapshot), lasting.then_some((key, stamp))))
                };
                let found: Vec<_> = known.into_par_iter().map(answer).collect();

                let mut writing = None;
                for (value, fresh) in found.iter().flatten() {
                    let Some((key, stamp)) = fresh else { continue };
                    if writing.is_none() {
                        writing = Some(database::write(&cache)?);
                    }
                    execute(&cache, "REPLACE INTO probes VALUES (?, ?, ?)", (key, stamp, Packed(value)))?;
                }
                writing.map(|it| it.commit()).transpose()?;
                answers.extend(found.into_iter().map(|found| found.map(|(value, _)| value)));
            }
            Ok(answers)
        })
    }
}

fn is_loose(path: &Path) -> bool {
    path.file_name().is_some_and(skill::is_loose) && !path.is_dir()
}
