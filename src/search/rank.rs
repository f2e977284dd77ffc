//! BM25F over the index's postings, for the query's words and for its pairs of adjacent words.
//!
//! Tantivy's own scores will not do: its `k1` is fixed, and its statistics count deleted documents,
//! so that they would depend on the index's past. Here every statistic is a whole number taken over
//! live skills, and terms are added up in one order.

use std::{
    array,
    collections::{BTreeMap, BTreeSet},
};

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
/// What a pair of adjacent words earns, beside a word that is as rare.
const PAIR_WEIGHT: f32 = 0.3;

// Finding a pair means reading positions, which is slow. These two bound that work.
/// Pairs are taken from this many words at the start of a query.
const PAIRED_WORDS: usize = 500;
/// A pair is passed over if each of its words is in more skills than this.
const COMMON: usize = 1000;

/// What to look for. Saying a word twice adds nothing.
pub struct Query {
    terms: BTreeSet<String>,
    pairs: BTreeSet<[String; 2]>,
}

impl Query {
    pub fn of(words: &Words) -> Self {
        let mut terms = Vec::new();
        stemmer().token_stream(&words.spaced).process(&mut |token| terms.push(token.text.clone()));
        let pairs =
            terms.windows(2).take(PAIRED_WORDS - 1).map(|it| [it[0].clone(), it[1].clone()]).collect();
        Self { terms: terms.into_iter().collect(), pairs }
    }

    /// The words alone, which is quicker.
    pub fn unordered(words: &Words) -> Self {
        Self { pairs: BTreeSet::new(), ..Self::of(words) }
    }
}

/// The best `limit` skills for `query`, among those that require only toolsets which the agent `has`.
pub fn best(reader: &Reader, query: &Query, has: impl Fn(&str) -> bool, limit: usize) -> Result<Vec<Hit>> {
    let skills: u32 = reader.segments.iter().map(|segment| segment.reader.num_docs()).sum();
    let usual_lengths = array::from_fn(|part| {
        let total =
            |it: &Segment| it.reader.doc_ids_alive().map(|doc| it.lengths[part][doc as usize]).sum::<u64>();
        reader.segments.iter().map(total).sum::<u64>().max(1) as f32 / skills.max(1) as f32
    });
    let mut tallies: Vec<_> = reader.segments.iter().map(|it| Tally::new(it, usual_lengths)).collect();
    let term = |part: usize, text: &str| Term::from_field_text(reader.fields.parts[part], text);
    let mut holders = BTreeMap::new();
    for word in &query.terms {
        for tally in &mut tallies {
            for part in 0..PARTS {
                tally.segment.occurrences(&term(part, word), tally.counter(part))?;
            }
        }
        holders.insert(word, credit(&mut tallies, skills, 1.0));
    }
    for [first, second] in &query.pairs {
        if (1..=COMMON).contains(&holders[first].min(holders[second])) {
            for tally in &mut tallies {
                for part in 0..PARTS {
                    tally.segment.successions(
                        &term(part, first),
                        &term(part, second),
                        tally.counter(part),
                    )?;
                }
            }
            credit(&mut tallies, skills, PAIR_WEIGHT);
        }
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

/// Moves the counts of one word or pair into the scores, and returns how many of the `skills` have it.
fn credit(tallies: &mut [Tally], skills: u32, weight: f32) -> usize {
    let holders: usize = tallies.iter().map(|tally| tally.holders.len()).sum();
    let rarity = ((skills as f32 - holders as f32 + 0.5) / (holders as f32 + 0.5)).ln_1p();
    for tally in tallies {
        for doc in tally.holders.drain(..) {
            let count = std::mem::take(&mut tally.counts[doc as usize]);
            tally.scores[doc as usize] += weight * rarity * count / (K1 + count);
        }
    }
    holders
}

/// The running scores of one segment's documents.
struct Tally<'r> {
    segment: &'r Segment,
    /// What one occurrence counts for, in each part of each document.
    worth: [Vec<f32>; PARTS],
    /// The weighted count of the word or pair at hand in each document, and the documents that have it.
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

    /// Takes note of how often a document has the word or pair at hand in `part`.
    fn counter(&mut self, part: usize) -> impl FnMut(DocId, u32) {
        move |doc, times| {
            let count = &mut self.counts[doc as usize];
            if *count == 0.0 {
                self.holders.push(doc);
            }
            *count += times as f32 * self.worth[part][doc as usize];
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
