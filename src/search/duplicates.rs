//! Whether a candidate is a live skill under another name.
//!
//! The index proposes the skills that share most of its words. Distinct skills on one subject do that
//! too, so the verdict rests on how much of the wording is the same.

use std::collections::HashSet;

use super::{
    Search, index,
    rank::{self, Query},
    words::Words,
};
use crate::{
    Result,
    registry::Candidate,
    skill::{Finding, Level, Name},
};

/// The code of the finding.
pub const NEAR_DUPLICATE: &str = "near-duplicate";

/// How many of the index's best matches are read and compared.
const SHORTLIST: usize = 5;
/// The least share of their three-word runs that two texts have in common. A copy keeps this much
/// when every tenth word is changed.
const ALIKE: f32 = 0.5;
/// Texts shorter than this can be the same by chance.
const FEWEST_WORDS: u64 = 10;

impl Search {
    /// Adds a warning to each candidate whose instructions are mostly those of another live skill.
    pub fn near_duplicates(&self, candidates: &mut [Candidate]) -> Result<()> {
        for candidate in candidates {
            if let Some((name, share)) = self.original_of(candidate)? {
                let message = format!(
                    "{:.0}% of its wording is shared with the live skill `{name}`: compare it with `soul view {name}`",
                    share * 100.0
                );
                // Warnings come last and leave the state as it is.
                candidate.findings.push(Finding::new(Level::Warning, NEAR_DUPLICATE, message));
            }
        }
        Ok(())
    }

    fn original_of(&self, candidate: &Candidate) -> Result<Option<(Name, f32)>> {
        // One that has changed or cannot be read is refused by whatever would show or sign it.
        let Ok(snapshot) = candidate.read() else { return Ok(None) };
        let words = Words::of(&index::body(&snapshot.files));
        if words.count < FEWEST_WORDS {
            return Ok(None);
        }
        let shortlist = rank::best(&*self.reader()?, &Query::unordered(&words), |_| true, SHORTLIST)?;
        let own = runs(&words);
        // A refinement has the name of the skill that it refines.
        let others = shortlist.into_iter().filter(|hit| hit.name != candidate.name);
        let shares = others.filter_map(|hit| {
            let words = Words::of(&index::body(self.shelf.get(&hit.name).ok()?.files()));
            let theirs = runs(&words);
            let shared = own.intersection(&theirs).count();
            Some((hit.name, shared as f32 / (own.len() + theirs.len() - shared) as f32))
        });
        Ok(shares.filter(|(_, share)| *share >= ALIKE).min_by(|a, b| b.1.total_cmp(&a.1)))
    }
}

fn runs(words: &Words) -> HashSet<[&str; 3]> {
    let words: Vec<_> = words.spaced.split_terminator(' ').collect();
    words.windows(3).map(|run| [run[0], run[1], run[2]]).collect()
}
