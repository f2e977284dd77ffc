//! What the watcher has to say. In JSON each notice is an object with `event` and `skill`.

use std::path::PathBuf;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    Error,
    export::{Step, Synced},
    registry::{Candidate, Event, Pulled, Update},
    sandbox::Failure,
    skill::{Digest, Finding, Name},
};

/// One thing that happened.
#[derive(Clone, Debug)]
pub enum Notice {
    /// No change can be missed from now on.
    Ready {
        /// The registry's folder.
        path: PathBuf,
        /// The watcher's process.
        pid: u32,
        /// Whether it polls.
        polling: bool,
    },
    /// The watcher made a commit.
    Committed(Event),
    /// What agents get has changed, by whoever's doing.
    Catalog(Update),
    /// Something was done, or found, in an agent folder.
    Folder {
        /// The agent folder.
        path: PathBuf,
        /// What, and to which entry.
        step: Step,
    },
    /// A candidate stays out of git.
    Unrecorded {
        /// The name that it would go live under.
        skill: Name,
        /// What commands call it.
        id: String,
        /// Why: a secret, or what kept it from being read in full.
        finding: Option<Finding>,
    },
    /// A script candidate's test has run.
    Tested {
        /// The name that it would go live under.
        skill: Name,
        /// What commands call it.
        id: String,
        /// The revision that was tested.
        digest: Digest,
        /// Why it is blocked, if it failed.
        failure: Option<Failure>,
    },
    /// A playbook was drafted from the steps that the hook recorded.
    Distilled {
        /// The name that it would go live under.
        skill: Name,
        /// What commands call it.
        id: String,
    },
    /// A pull brought something, or is the first to succeed after a failure.
    Pulled(Pulled),
    /// The remote cannot be reached. The watcher tries less and less often, and says so only once.
    Unreachable(Error),
    /// Git is at work. Changes are kept until it is done.
    Busy(Error),
    /// The kernel's events cannot be had, for this reason, so the watcher polls.
    Polling(Error),
    /// Something failed. The watcher goes on.
    Failed(Error),
}

impl Notice {
    pub(super) fn of_sync(Synced { path, steps, events, .. }: Synced) -> impl Iterator<Item = Self> {
        let steps = steps.into_iter().map(move |step| Self::Folder { path: path.clone(), step });
        events.into_iter().map(Self::Committed).chain(steps)
    }

    pub(super) fn tested(Candidate { name, id, digest, test, .. }: Candidate) -> Self {
        Self::Tested { skill: name, id, digest, failure: test.and_then(|test| test.failure) }
    }

    pub(super) fn unrecorded(candidate: Candidate) -> Self {
        let Candidate { name, id, mut findings, .. } = candidate;
        findings.sort_by_key(|finding| finding.code != "secret");
        Self::Unrecorded { skill: name, id, finding: findings.into_iter().next() }
    }
}

impl Serialize for Notice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let trouble = |event, Error { code, message, hint }: &Error| json!({ "event": event, "skill": null, "code": code, "message": message, "hint": hint });
        match self {
            Self::Ready { path, pid, polling } => {
                let path = path.to_string_lossy();
                json!({ "event": "ready", "skill": null, "path": path, "pid": pid, "polling": polling })
            }
            Self::Committed(event) => json!(event),
            Self::Catalog(Update { name, entry }) => {
                let is_live = entry.as_ref().is_some_and(|entry| entry.is_live());
                json!({ "event": if is_live { "live" } else { "offline" }, "skill": name, "entry": entry })
            }
            Self::Folder { path, step: Step { entry, kind, candidate, message } } => {
                let path = path.to_string_lossy();
                json!({ "event": kind, "skill": entry, "path": path, "id": candidate, "message": message })
            }
            Self::Unrecorded { skill, id, finding } => {
                json!({ "event": "unrecorded", "skill": skill, "id": id, "finding": finding })
            }
            Self::Tested { skill, id, digest, failure } => {
                let passed = failure.is_none();
                json!({ "event": "tested", "skill": skill, "id": id, "digest": digest, "passed": passed, "failure": failure })
            }
            Self::Distilled { skill, id } => json!({ "event": "distilled", "skill": skill, "id": id }),
            Self::Pulled(pulled) => json!({ "event": "pulled", "skill": null, "pull": pulled }),
            Self::Unreachable(error) => trouble("unreachable", error),
            Self::Busy(error) => trouble("busy", error),
            Self::Polling(error) => trouble("polling", error),
            Self::Failed(error) => trouble("error", error),
        }
        .serialize(serializer)
    }
}
