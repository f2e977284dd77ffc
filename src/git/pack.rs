//! Keeping a repository small: each commit leaves whole trees behind as loose objects.

use std::fs;

use super::{Repo, run};
use crate::Result;

/// About a hundred drafts.
const LOOSE_LIMIT: usize = 512;

impl Repo {
    /// Packs the loose objects if they have piled up. Nothing is pruned, and large packs are left as they are.
    pub fn pack_if_cluttered(&self) -> Result<()> {
        let folders = (0..=u8::MAX).map(|byte| self.common_dir().join(format!("objects/{byte:02x}")));
        if folders.flat_map(fs::read_dir).flatten().nth(LOOSE_LIMIT).is_none() {
            return Ok(());
        }
        let repack = ["repack", "-d", "-q", "--geometric=2", "--no-write-bitmap-index", "--threads=1"];
        run(self.git().args(repack)).map(drop)
    }
}
