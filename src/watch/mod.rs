//! The watcher: a scheduler around promoting, reconciling and verifying. It decides when and where to
//! look, and the [`Registry`] decides what that means.
//!
//! A `source` turns file events, or polling, into signals. The `schedule` turns signals into passes, and
//! has no clock or disk of its own. The `session` runs them, and tells its caller in [`Notice`]s. The `guard`
//! is the schedule of the agent folders, and the `retirer` that of auto mode.

mod checkout;
mod distiller;
mod guard;
mod housekeeping;
mod instance;
mod kernel;
#[cfg(feature = "ui")]
mod lookout;
mod notice;
mod poll;
mod puller;
mod retirer;
mod schedule;
mod service;
mod session;
mod source;

use std::{ops::ControlFlow, time::Duration};

use tokio::signal::unix::{SignalKind, signal};

#[cfg(feature = "ui")]
pub(crate) use self::lookout::Lookout;
pub use self::{
    instance::{Running, running, stop},
    kernel::watches_needed,
    notice::Notice,
    service::{Manager, Service},
};
use crate::{
    At, Registry, Result,
    export::{self, Look},
    registry::{Overdue, Scope},
    upkeep,
};

/// How the watcher learns of changes.
#[derive(Clone, Copy, Debug, Default)]
pub enum Mode {
    /// From the kernel, or by polling if that has too few watches.
    #[default]
    Events,
    /// By polling: this often, or with `None` as often as the registry's size makes cheap.
    Poll(Option<Duration>),
}

/// Watches until the process gets SIGINT or SIGTERM, or `report` breaks. The first notice is `Ready`.
///
/// With `pull`, it also follows the remote that often.
///
/// It blocks, on a runtime of its own. If the registry has a watcher already, it fails as `Exists`.
pub fn run(
    registry: Registry,
    mode: Mode,
    pull: Option<Duration>,
    mut report: impl FnMut(Notice) -> ControlFlow<()>,
) -> Result<()> {
    let root = registry.root().to_owned();
    tokio::runtime::Builder::new_current_thread().enable_all().build().at(&root)?.block_on(async {
        // From here on a signal waits for the pass in hand, so no write is cut short.
        let mut interrupt = signal(SignalKind::interrupt()).at(&root)?;
        let mut terminate = signal(SignalKind::terminate()).at(&root)?;
        let home = registry.home().clone();
        let mut session = session::Session::start(registry, mode)?;
        let (sender, mut pulls) = tokio::sync::mpsc::unbounded_channel();
        let follow = |interval| puller::Puller::start(root.clone(), home.clone(), interval, sender);
        let _puller = pull.map(follow).transpose()?;
        let mut distilling = distiller::schedule();
        while session.take_notices().into_iter().try_for_each(&mut report).is_continue() {
            tokio::select! {
                biased;
                _ = interrupt.recv() => break,
                _ = terminate.recv() => break,
                Some(notice) = pulls.recv() => if report(notice).is_break() { break },
                _ = distilling.tick() => {
                    if distiller::pass(&root, &home).into_iter().try_for_each(&mut report).is_break() { break }
                }
                () = session.wait() => session.step()?,
            }
        }
        Ok(())
    })
}

/// Does at once all that a watcher would have done by now. It can run beside one.
pub fn once(registry: &Registry) -> Result<Vec<Notice>> {
    let promoted = registry.promote_unattended()?;
    let reconciled = registry.reconcile(&Scope::all(), &Overdue::All)?;
    let commits = promoted.into_iter().chain(reconciled.events).map(Notice::Committed);
    let mut notices: Vec<_> =
        commits.chain(reconciled.unrecorded.into_iter().map(Notice::unrecorded)).collect();
    notices.extend(reconciled.tested.into_iter().map(Notice::tested));
    match upkeep::apply_unattended(registry, jiff::Timestamp::now()) {
        Ok(events) => notices.extend(events.into_iter().map(Notice::Committed)),
        Err(error) => notices.push(Notice::Failed(error)),
    }
    notices.extend(distiller::pass(registry.root(), registry.home()));
    for target in export::targets(registry)? {
        match export::sync(registry, &target, &Look::All, &[].into()) {
            Ok(synced) => notices.extend(Notice::of_sync(synced)),
            Err(error) => notices.push(Notice::Failed(error)),
        }
    }
    Ok(notices)
}
