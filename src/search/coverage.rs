//! Whether a live skill already covers what a proposal asks for.
//!
//! The index always has a best match, so the verdict rests on how many words two summaries share.

use std::collections::HashSet;

use super::{
    Hit, Search,
    rank::{self, Query},
    words::{Words, stemmer},
};
use crate::{
    Code, Error, Result,
    registry::{Entry, Proposal},
};

/// How many of the index's best matches are compared.
const SHORTLIST: usize = 5;
/// The least share of the shorter summary's words that the other must have.
const ALIKE: f32 = 0.6;
/// Fewer words than this are shared by chance.
const FEWEST_SHARED: usize = 3;
/// Words that any summary may have.
const FILLER: &str = "a an and any are as at be by for from in into is it its of on one or that the this to \
    use user when with";

impl Search {
    /// The live skills that have a proposal's name, or whose description says much the same as its scope.
    pub fn covering(&self, proposal: &Proposal) -> Result<Vec<Hit>> {
        let summary = format!("{} {}", proposal.name, proposal.scope);
        let mut hits = rank::best(&*self.reader()?, &Query::of(&Words::of(&summary)), |_| true, SHORTLIST)?;
        let own = terms(&summary);
        hits.retain(|hit| {
            let theirs = terms(&format!("{} {}", hit.name, hit.description));
            let shared = own.intersection(&theirs).count();
            hit.name != proposal.name
                && shared >= FEWEST_SHARED
                && shared as f32 >= ALIKE * own.len().min(theirs.len()) as f32
        });
        let namesake = self.shelf.find::<Entry>(&proposal.name)?;
        let namesake = namesake.map(|it| Hit { name: it.name, description: it.description, score: f32::MAX });
        Ok(namesake.into_iter().chain(hits).collect())
    }

    /// Refuses a proposal that a live skill seems to cover. `anyway` says how the caller's user overrules that.
    pub fn ensure_gap(&self, proposal: &Proposal, anyway: &str) -> Result<()> {
        let Some(Hit { name, description, .. }) = self.covering(proposal)?.into_iter().next() else {
            return Ok(());
        };
        Err(Error::new(
            Code::Exists,
            format!("the live skill `{name}` may already cover this: {description}"),
        )
        .hint(format!(
            "nothing was recorded; read it with `soul view {name}`, and if the gap is real, {anyway}"
        )))
    }
}

fn terms(text: &str) -> HashSet<String> {
    let words = Words::of(text).spaced;
    let telling: Vec<_> = words.split(' ').filter(|word| !FILLER.split(' ').any(|it| it == *word)).collect();
    let mut terms = HashSet::new();
    stemmer().token_stream(&telling.join(" ")).process(&mut |token| _ = terms.insert(token.text.clone()));
    terms
}
