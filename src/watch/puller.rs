//! Following the remote on a thread of its own, so that no network delays a draft or the guard.
//!
//! The session learns of a pull as it would of one by `soul pull`: it sees the trusted branch move.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use tokio::sync::mpsc::UnboundedSender;

use super::Notice;
use crate::{
    At, Code, Error, Home, Registry, Result,
    exchange::{self, Exchanged},
    git::unattended::leave_unattended,
    registry::{Accept, Pulled},
};

/// Backing off stops here, unless the interval itself is longer.
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);

/// Dropping it cuts a fetch short, and waits for a write.
pub struct Puller {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Puller {
    pub fn start(
        root: PathBuf,
        home: Home,
        interval: Duration,
        notices: UnboundedSender<Notice>,
    ) -> Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let follow = move || {
            leave_unattended(stopped.clone());
            let mut story = Story::default();
            while !stopped.load(Ordering::Relaxed) {
                let round = Registry::open(&root, &home)
                    .and_then(|it| exchange::run(Some(&it), &home, &Accept::default()));
                story.tell(round).into_iter().for_each(|notice| drop(notices.send(notice)));
                let chance = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
                let due = Instant::now() + wait(interval, story.unreachable, chance);
                while !stopped.load(Ordering::Relaxed) && Instant::now() < due {
                    thread::park_timeout(due.saturating_duration_since(Instant::now()));
                }
            }
        };
        let thread = thread::Builder::new().name("soul-pull".into()).spawn(follow).at("a thread")?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Puller {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            thread.join().ok();
        }
    }
}

/// What has been said already, so that a trouble that lasts gets one line.
#[derive(Default)]
struct Story {
    /// How many rounds in a row have not reached the remote.
    unreachable: u32,
    failures: BTreeSet<String>,
    is_stuck: bool,
}

impl Story {
    fn tell(&mut self, round: Result<Exchanged>) -> Vec<Notice> {
        let (own, subscriptions, mut failures) = match round {
            Ok(Exchanged { pulled, subscriptions, warnings, .. }) => (pulled, subscriptions, warnings),
            Err(error) => (Err(error), Vec::new(), Vec::new()),
        };
        let was_stuck = std::mem::replace(&mut self.is_stuck, own.is_err());
        let is_away = own.as_ref().is_err_and(|error| error.code == Code::Remote);
        self.unreachable = if is_away { self.unreachable.saturating_add(1) } else { 0 };
        let mut notices = Vec::new();
        match own {
            Ok(pulled) => notices.extend(pulled.filter(|it| it.advanced() || was_stuck).map(Notice::Pulled)),
            Err(error) if is_away => {
                notices.extend((self.unreachable == 1).then_some(Notice::Unreachable(error)))
            }
            Err(error) => failures.push(error),
        }
        for pulled in subscriptions {
            match pulled {
                Ok(pulled) => notices.extend(Some(pulled).filter(Pulled::advanced).map(Notice::Pulled)),
                Err(error) => failures.push(error),
            }
        }
        let told = std::mem::replace(&mut self.failures, failures.iter().map(|it| gist(it).into()).collect());
        notices.extend(failures.into_iter().filter(|it| !told.contains(gist(it))).map(Notice::Failed));
        notices
    }
}

/// What makes a trouble the same one. Git words an outage differently from try to try.
fn gist(error: &Error) -> &str {
    error
        .message
        .split_once(": ")
        .filter(|_| error.code == Code::Remote)
        .map_or(&error.message, |(what, _)| what)
}

/// Doubles with each failure. `chance`, from 0 to 1, takes up to a quarter off, so that machines drift apart.
fn wait(interval: Duration, failures: u32, chance: f64) -> Duration {
    let full = interval.saturating_mul(2u32.saturating_pow(failures)).min(LONGEST_WAIT.max(interval));
    full.mul_f64(1.0 - chance / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_a_limit() {
        let seconds =
            |interval, failures, chance| wait(Duration::from_secs(interval), failures, chance).as_secs();
        assert_eq!(
            [0, 1, 2, 3, u32::MAX].map(|failures| seconds(40, failures, 0.0)),
            [40, 80, 160, 300, 300]
        );
        assert_eq!((seconds(40, 1, 1.0), seconds(3600, 5, 0.0)), (60, 3600));
    }
}
