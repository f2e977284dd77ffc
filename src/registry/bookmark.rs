//! Telling which skills may have changed between two moments, at the cost of those alone.

use std::collections::{BTreeMap, BTreeSet};

use super::{Catalog, Evidence};
use crate::{
    Result,
    skill::{Digest, Name},
};

/// One moment of a catalog.
pub(crate) struct Bookmark {
    /// What can change any entry: which cache this is, whether its branch is served, and the flags.
    ground: (i64, bool, BTreeMap<Digest, String>),
    tick: i64,
    disabled: BTreeSet<Name>,
}

impl Catalog {
    /// The present moment, and the names that may have changed since an `earlier` one, if that can be told.
    pub(crate) fn bookmark(&self, earlier: Option<&Bookmark>) -> Result<(Bookmark, Option<Vec<Name>>)> {
        let registry = self.registry()?;
        let served = registry.served()?;
        let (epoch, tick) = served.clock()?;
        let ground = (epoch, served.served, Evidence::flags(registry.home()));
        let now = Bookmark { ground, tick, disabled: served.pins.disabled()?.into_keys().collect() };
        let Some(earlier) = earlier.filter(|it| it.ground == now.ground) else { return Ok((now, None)) };
        let mut names = served.touched_since(earlier.tick)?;
        names.extend(now.disabled.symmetric_difference(&earlier.disabled).cloned());
        Ok((now, Some(names)))
    }
}
