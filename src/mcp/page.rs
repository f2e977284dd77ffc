//! Cutting a sorted list into pages.
//!
//! A cursor names the last item that was sent, so it keeps its place when others come and go.

use crate::{Code, Error, Result};

const PREFIX: &str = "after:";
/// How many items a page of a protocol listing has.
pub const LISTING: usize = 250;

/// Some items, and the cursor of those that follow, if any do.
pub struct Page<'a, T> {
    pub items: &'a [T],
    pub next: Option<String>,
}

impl<'a, T> Page<'a, T> {
    /// At most `size` of `all`, which is sorted by `key`.
    pub fn of(all: &'a [T], key: fn(&T) -> &str, cursor: Option<&str>, size: usize) -> Result<Self> {
        let start = match cursor.map(|cursor| cursor.strip_prefix(PREFIX)) {
            None => 0,
            Some(Some(last)) => all.partition_point(|item| key(item) <= last),
            Some(None) => {
                return Err(Error::new(Code::Usage, "that is not a cursor that this server gave")
                    .hint("leave it out to start from the first page"));
            }
        };
        let (items, rest) = all[start..].split_at(size.min(all.len() - start));
        let next = items.last().filter(|_| !rest.is_empty()).map(|last| format!("{PREFIX}{}", key(last)));
        Ok(Self { items, next })
    }
}
