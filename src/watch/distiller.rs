//! Distilling the steps that the hook recorded, for a user who has opted in.
//!
//! It asks no model: nobody is there to see what would be sent, and a slow reply would hold the watcher up.

use std::{path::Path, time::Duration};

use tokio::time::{Interval, MissedTickBehavior};

use super::Notice;
use crate::{Home, Registry, Result, distill};

const EVERY: Duration = Duration::from_secs(60 * 60);

/// Ticks at once, and then when each pass is due.
pub fn schedule() -> Interval {
    let mut interval = tokio::time::interval(EVERY);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    interval
}

/// One pass, if the settings ask for it now. Others report settings that cannot be read.
pub fn pass(root: &Path, home: &Home) -> Vec<Notice> {
    let mut notices = Vec::new();
    if home.settings().is_ok_and(|settings| settings.distill) {
        let failure = Registry::open(root, home).and_then(|it| draft_new(&it, &mut notices)).err();
        notices.extend(failure.map(Notice::Failed));
    }
    notices
}

fn draft_new(registry: &Registry, notices: &mut Vec<Notice>) -> Result<()> {
    let found = distill::find(registry.home(), &[], |_, _| {})?;
    for procedure in distill::plan(registry, found.procedures)?.draft {
        let candidate = distill::draft(registry, &procedure, None)?;
        notices.push(Notice::Distilled { skill: candidate.name, id: candidate.id });
    }
    Ok(())
}
