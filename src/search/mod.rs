//! Ranked search over the live skills, and the warning that a candidate copies one of them.
//!
//! The index is a cache. Every call first brings it up to date with the [`Shelf`], and no result
//! depends on how it came to be.

mod cache;
mod coverage;
mod duplicates;
mod index;
mod rank;
mod words;

use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;

pub use self::duplicates::NEAR_DUPLICATE;
use self::{cache::Cache, index::Reader, rank::Query, words::Words};
use crate::{Result, Shelf, shelf::Toolsets, skill::Name};

/// Searches one shelf. Making it costs nothing; keeping it saves opening the index for each query.
pub struct Search {
    shelf: Shelf,
    cache: Mutex<Cache>,
}

/// A skill that matches a query.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hit {
    /// The name to ask for it by.
    pub name: Name,
    /// What it does.
    pub description: String,
    /// How well it matches. Only the scores of one query can be compared.
    pub score: f32,
}

impl Search {
    /// A search over what is live on `shelf` at the time of each call.
    pub fn new(shelf: Shelf) -> Self {
        Self { cache: Mutex::new(Cache::of(&shelf)), shelf }
    }

    /// The best `limit` skills for `text` that an agent with `toolsets` gets. Ties go by name.
    ///
    /// Any text will do: there is no query syntax.
    pub fn query(&self, text: &str, toolsets: &Toolsets, limit: usize) -> Result<Vec<Hit>> {
        rank::best(&*self.reader()?, &Query::of(&Words::of(text)), |toolset| toolsets.has(toolset), limit)
    }

    fn reader(&self) -> Result<Arc<Reader>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner).current(&self.shelf)
    }
}
