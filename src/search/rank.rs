//! BM25F over the index's postings.
//!
//! Tantivy's own scores will not do: its `k1` is fixed, and its statistics count deleted documents,
//! so that they would depend on the index's past. Here every statistic is a whole number taken over
//! live skills, and terms are added up in one order.

use std::{array, collections::BTreeSet};

use tantivy::{DocId, Term};

use super::{
    Hit,
    index::{PARTS, Reader, Segment},
    words::{Words, stemmer},
};
use crate::Result;

/// What a word counts for in the name, the description and the body.
const WEIGHTS: [f32; PARTS] = [10.0, 6.0, 1.0];
/// The weighted count at which a word earns half of what it can.
const K1: f32 = 4.0;
/// How far a long part's counts are scaled down.
const B: f32 = 0.75;

/// The best `limit` skills for `text`, among those that require only toolsets which the agent `has`.
pub fn best(reader: &Reader, text: &str, has: impl Fn(&str) -> bool, limit: usize) -> Result<Vec<Hit>> {
    let skills: u32 = reader.segments.iter().map(|segment| segment.reader.num_docs()).sum();
    let usual_lengths = array::from_fn(|part| {
        let total =
            |it: &Segment| it.reader.doc_ids_alive().map(|doc| it.lengths[part][doc as usize]).sum::<u64>();
        reader.segments.iter().map(total).sum::<u64>().max(1) as f32 / skills.max(1) as f32
    });
    let mut tallies: Vec<_> = reader.segments.iter().map(|it| Tally::new(it, usual_lengths)).collect();
    for term in terms(text) {
        let in_parts = reader.fields.parts.map(|field| Term::from_field_text(field, &term));
        let holders = tallies.iter_mut().map(|tally| tally.count(&in_parts)).sum::<Result<usize>>()? as f32;
        let rarity = ((skills as f32 - holders + 0.5) / (holders + 0.5)).ln_1p();
        tallies.iter_mut().for_each(|tally| tally.credit(rarity));
    }

    let mut hits = Vec::new();
    for mut tally in tallies {
        for doc in reader.withheld(tally.segment, &has)? {
            tally.scores[doc as usize] = 0.0;
        }
        for (doc, score) in tally.leaders(limit) {
            hits.push(reader.hit(tally.segment, doc, score)?);
        }
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.name.cmp(&b.name)));
    hits.truncate(limit);
    Ok(hits)
}

fn terms(text: &str) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    stemmer().token_stream(&Words::of(text).spaced).process(&mut |token| {
        terms.insert(token.text.clone());
    });
    terms
}

/// The running scores of one segment's documents.
struct Tally<'r> {
    segment: &'r Segment,
    /// What one occurrence counts for, in each part of each document.
    worth: [Vec<f32>; PARTS],
    /// The weighted count of the term at hand in each document, and the documents that have it.
    counts: Vec<f32>,
    holders: Vec<DocId>,
    scores: Vec<f32>,
}

impl<'r> Tally<'r> {
    fn new(segment: &'r Segment, usual_lengths: [f32; PARTS]) -> Self {
        let worth = array::from_fn(|part| {
            let worth = |length: &u64| WEIGHTS[part] / (1.0 - B + B * *length as f32 / usual_lengths[part]);
            segment.lengths[part].iter().map(worth).collect()
        });
        let zeros = vec![0.0; segment.reader.max_doc() as usize];
        Self { segment, worth, counts: zeros.clone(), holders: Vec::new(), scores: zeros }
    }

    /// Counts one term in every part, and returns how many skills have it.
    fn count(&mut self, in_parts: &[Term; PARTS]) -> Result<usize> {
        for (term, worth) in in_parts.iter().zip(&self.worth) {
            self.segment.occurrences(term, |doc, times| {
                let count = &mut self.counts[doc as usize];
                if *count == 0.0 {
                    self.holders.push(doc);
                }
                *count += times as f32 * worth[doc as usize];
            })?;
        }
        Ok(self.holders.len())
    }

    /// Adds the term that was counted last to the scores.
    fn credit(&mut self, rarity: f32) {
        for doc in self.holders.drain(..) {
            let count = std::mem::take(&mut self.counts[doc as usize]);
            self.scores[doc as usize] += rarity * count / (K1 + count);
        }
    }

    /// The best `limit` documents that match at all, in no order.
    fn leaders(&self, limit: usize) -> Vec<(DocId, f32)> {
        let mut leaders: Vec<_> = (0..).zip(self.scores.iter().copied()).filter(|it| it.1 > 0.0).collect();
        if leaders.len() > limit {
            let name = |doc| self.segment.name_order(doc);
            leaders.select_nth_unstable_by(limit, |a, b| {
                b.1.total_cmp(&a.1).then_with(|| name(a.0).cmp(&name(b.0)))
            });
            leaders.truncate(limit);
        }
        leaders
    }
}
