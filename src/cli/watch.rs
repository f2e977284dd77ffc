//! `soul watch`: running the watcher, and wording what it says.

use std::{ops::ControlFlow, time::Duration};

use serde_json::json;
use soul::{
    Error, Registry, Result,
    registry::Update,
    watch::{self, Mode, Notice, Running},
};

use super::{
    Context, detach, sync,
    terminal::{self, BAD, Page, WARN, line, paint},
};

/// Record each save as a draft, and promote what gets signed
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul watch --detach\n  soul watch --poll 5\n  soul watch --stop")]
pub struct Watch {
    #[command(flatten)]
    manner: Manner,
    /// Catch up once and exit, even beside a running watcher
    #[arg(long, conflicts_with_all = ["detach", "poll", "pull", "stop"])]
    once: bool,
    /// Stop the watcher, and wait for it to end
    #[arg(long, conflicts_with_all = ["detach", "poll", "pull"])]
    stop: bool,
    /// Be the process that --detach starts
    #[arg(long, hide = true)]
    detached: bool,
}

/// How to run the watcher.
#[derive(clap::Args)]
pub struct Manner {
    /// Go on in the background, and return once ready
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pace: Pace,
}

/// How often the watcher looks at the disk and the remote.
#[derive(clap::Args)]
pub struct Pace {
    /// Compare file times instead of using the kernel's events [default: as often as is cheap]
    #[arg(long, value_name = "SECONDS", value_parser = interval)]
    poll: Option<Option<Duration>>,
    /// Follow the remote this often: seconds, or a time such as 5m
    #[arg(long, value_name = "INTERVAL", value_parser = interval)]
    pull: Option<Duration>,
}

impl Pace {
    fn mode(&self) -> Mode {
        self.poll.map_or(Mode::Events, Mode::Poll)
    }

    /// The options that give another `soul watch` this pace.
    pub fn options(&self) -> Vec<String> {
        let option = |name: &str, interval: Option<Duration>| {
            interval.map_or(name.into(), |it| format!("{name}={}", it.as_secs_f64()))
        };
        let (poll, pull) =
            (self.poll.map(|it| option("--poll", it)), self.pull.map(|it| option("--pull", Some(it))));
        poll.into_iter().chain(pull).collect()
    }
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || text.parse::<jiff::SignedDuration>().ok().map(|it| it.as_secs_f64());
    let seconds = text.parse().ok().or_else(with_unit).filter(|seconds| (0.1..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be from 0.1 to 86400 seconds")
}

impl Watch {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        if self.once {
            let notices = terminal::working("Catching up", || watch::once(&registry))?;
            notices.iter().try_for_each(|notice| tell(cx, notice))
        } else if self.stop {
            let pid = watch::stop(&registry)?.map(|watcher| watcher.pid);
            cx.output(&json!({ "event": "stopped", "skill": null, "pid": pid }), |page| match pid {
                Some(pid) => page.say(format_args!("stopped the watcher (pid {pid})")),
                None => page.say("no watcher was running"),
            })
        } else if self.detached {
            detach::serve(cx, registry, self.manner.pace.mode(), self.manner.pace.pull)
        } else {
            self.manner.start(cx, registry, || Ok(()))
        }
    }
}

impl Manner {
    /// `on_ready` is for a watcher in the foreground.
    pub fn start(&self, cx: &Context, registry: Registry, on_ready: impl Fn() -> Result<()>) -> Result<()> {
        if self.detach {
            return detach::start(cx, &registry, &self.pace);
        }
        let mut told = Ok(());
        watch::run(registry, self.pace.mode(), self.pace.pull, |notice| {
            told = tell(cx, &notice);
            if told.is_ok() && matches!(notice, Notice::Ready { .. }) {
                told = on_ready();
            }
            if told.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        told
    }
}

fn tell(cx: &Context, notice: &Notice) -> Result<()> {
    cx.output(notice, |page: &mut Page| page.say(sentence(cx, notice)))
}

/// A notice on one line.
pub fn sentence(cx: &Context, notice: &Notice) -> String {
    let trouble = |label, error: &Error| {
        let Error { message, hint, .. } = cx.localise(error.clone());
        format!("{label} {}{}", line(message), hint.map(|it| format!("; {}", line(it))).unwrap_or_default())
    };
    match notice {
        Notice::Ready { path, pid, polling } => {
            format!(
                "ready: watching {} ({})",
                line(path.display()),
                process(Running { pid: *pid, polling: *polling })
            )
        }
        Notice::Committed(event) => line(event),
        Notice::Catalog(Update { name, entry }) => match entry {
            Some(entry) if entry.is_live() => format!("{name} is live, as revision {}", entry.revision),
            Some(entry) => {
                format!("{name} is offline: {}", line(entry.reason.as_deref().unwrap_or("paused")))
            }
            None => format!("{name} is offline: it is no longer in the registry"),
        },
        Notice::Folder { path, step } => {
            line(format_args!("in {}: {}", path.display(), sync::step(cx, step)))
        }
        Notice::Unrecorded { id, finding, .. } => {
            let why = finding.as_ref().map(|it| format!(": {}", line(&it.message))).unwrap_or_default();
            format!("{} {} stays out of git{why}", paint(WARN, "unrecorded:"), line(id))
        }
        Notice::Tested { id, failure, .. } => match failure {
            None => format!("{} passes its test", line(id)),
            Some(failure) => {
                format!("{} {} fails its test: {}", paint(BAD, "blocked:"), line(id), line(failure))
            }
        },
        Notice::Distilled { id, .. } => format!("distilled {} from repeated work", line(id)),
        Notice::Pulled(pulled) => super::pull::summary(pulled),
        Notice::Unreachable(error) => trouble(paint(WARN, "unreachable:"), error),
        Notice::Busy(error) => trouble(paint(WARN, "busy:"), error),
        Notice::Polling(error) => trouble(paint(WARN, "polling:"), error),
        Notice::Failed(error) => trouble(paint(BAD, "error:"), error),
    }
}

/// `pid 12`, or `pid 12, polling`.
pub fn process(watcher: Running) -> String {
    format!("pid {}{}", watcher.pid, if watcher.polling { ", polling" } else { "" })
}
