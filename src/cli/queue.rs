//! What several commands do with candidates.

use soul::{
    Registry, Result,
    registry::Candidate,
    search::Search,
    skill::diff::{self, FileDiff},
};

use super::{
    Context,
    terminal::{self, line},
};

/// What a spinner says while candidates are found and tested.
pub const READING: &str = "Reading the queue";

pub fn all(registry: &Registry) -> Result<Vec<Candidate>> {
    terminal::working(READING, || registry.candidates())
}

pub fn one(registry: &Registry, id: &str) -> Result<Candidate> {
    terminal::working(READING, || registry.candidate(id))
}

/// Warns of those `candidates` that copy a live skill. A review must be able to go on without that.
pub fn mark_duplicates(cx: &Context, candidates: &mut [Candidate]) {
    let mark = || Search::new(cx.shelf()?).near_duplicates(candidates);
    if let Err(error) = terminal::working("Comparing with the live skills", mark) {
        tracing::warn!("not checked for near-duplicates: {error}");
    }
}

/// How a candidate differs from the signed files that it would replace.
pub fn changes(registry: &Registry, candidate: &Candidate) -> Result<Vec<FileDiff>> {
    Ok(diff::between(&registry.replaced_by(candidate)?, &candidate.read()?.files))
}

/// `ID@DIGEST` as a shell word. The digest is whole, since an author can make two drafts share a short one.
pub fn pinned(candidate: &Candidate) -> String {
    let word = candidate.word();
    let typeable = if line(&word) == word { word.as_str() } else { &candidate.name };
    format!("{typeable}@{}", candidate.digest)
}
