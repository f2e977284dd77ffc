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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pile_of_loose_objects_is_packed_and_none_is_lost() {
        let dir = tempfile::tempdir().unwrap();
        let repo = Repo::create(dir.path()).unwrap();
        let counts = || String::from_utf8(run(repo.git().args(["count-objects", "-v"])).unwrap()).unwrap();
        for number in 0..LOOSE_LIMIT {
            repo.repository.blob(&number.to_be_bytes()).unwrap();
        }
        repo.pack_if_cluttered().unwrap();
        assert!(counts().starts_with("count: 512\n"));

        repo.repository.blob(b"one more").unwrap();
        repo.pack_if_cluttered().unwrap();
        assert!(counts().starts_with("count: 0\n") && counts().contains("in-pack: 513\n"), "{}", counts());
    }
}
