//! One round with the remotes, for `soul pull` and the watcher alike. Each part of it fails alone.

use crate::{
    Error, Home, Registry, Result,
    outcomes::{Outcomes, Shared},
    registry::{Accept, Pulled},
};

/// What one round did.
#[derive(Debug)]
pub struct Exchanged {
    /// The pull of the user's own registry. None where there are only subscriptions to pull.
    pub pulled: Result<Option<Pulled>>,
    /// The pull of each subscription, in order.
    pub subscriptions: Vec<Result<Pulled>>,
    /// The exchange of outcomes, if the user shares them and it took place.
    pub outcomes: Option<Shared>,
    /// What went wrong with that. The pulls stand all the same.
    pub warnings: Vec<Error>,
}

/// Pulls `registry` and every subscription, then shares outcomes. `accept` is for `registry` alone.
pub fn run(registry: Option<&Registry>, home: &Home, accept: &Accept) -> Result<Exchanged> {
    let subscriptions = home.settings()?.subscriptions;
    // With nothing else to pull, the lack of a remote is an error to report.
    let registry = registry.filter(|it| subscriptions.is_empty() || it.storage().0.has_remotes());
    let pulled = registry.map(|registry| registry.pull_accepting(accept)).transpose();
    let subscriptions = subscriptions.iter().map(|subscription| subscription.pull(home)).collect();
    let shared = registry.filter(|_| pulled.is_ok()).map_or(Ok(None), |it| Outcomes::new(home).share(it));
    let warnings = match &shared {
        Ok(shared) => shared.iter().flat_map(|it| it.faults.clone()).collect(),
        Err(error) => vec![Error { message: format!("outcomes were not shared: {error}"), ..error.clone() }],
    };
    Ok(Exchanged { pulled, subscriptions, outcomes: shared.ok().flatten(), warnings })
}
