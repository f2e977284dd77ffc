//! One round with the remote, for `soul pull` and the watcher alike: the pull, then all that rides on it.

use crate::{
    Error, Registry, Result,
    registry::{Accept, Pulled},
};

/// What one round did.
#[derive(Debug)]
pub struct Exchanged {
    /// The pull itself.
    pub pulled: Pulled,
    /// What failed after it. The pull stands all the same.
    pub failures: Vec<Error>,
}

/// What follows each successful pull, even one that brought nothing. Each fails alone.
const AFTER_PULL: &[fn(&Registry) -> Result<()>] = &[];

/// Pulls, and then does whatever else keeps this machine in step with others.
pub fn run(registry: &Registry, accept: &Accept) -> Result<Exchanged> {
    let pulled = registry.pull_accepting(accept)?;
    Ok(Exchanged { pulled, failures: AFTER_PULL.iter().filter_map(|step| step(registry).err()).collect() })
}
