//! The watcher in the background: starting it, and being it.
//!
//! The child's stdout is a pipe that carries one JSON line, `ready` or its error. Its stderr is the log.

use std::{
    env,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    ops::ControlFlow,
    os::fd::{BorrowedFd, RawFd},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use rustix::io::{FdFlags, fcntl_setfd};
use serde_json::Value;
use soul::{
    At, Code, Error, Registry, Result,
    watch::{self, Mode, Notice, Running},
};

use super::{
    Context,
    terminal::{self, Page, line},
    watch::{Pace, process, sentence},
};

const LOG_BYTES: u64 = 1 << 20;

/// Starts a watcher that outlives this process, and returns once it is ready.
pub fn start(cx: &Context, registry: &Registry, pace: &Pace) -> Result<()> {
    let log = log_path(registry);
    let open = |()| File::options().append(true).create(true).open(&log);
    let stderr = fs::create_dir_all(registry.state_dir()).and_then(open).at(&log)?;
    let program = &cx.home.worker;
    let mut command = Command::new(program);
    command.arg("-C").arg(registry.root()).args(["watch", "--detached", "--json"]).args(pace.options());
    // It keeps no folder in use, so SOUL_HOME must not be relative.
    command
        .envs(env::var_os("SOUL_HOME").filter(|it| !it.is_empty()).map(|_| ("SOUL_HOME", &cx.home.config)));
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr);
    withhold_descriptors();
    let mut child = command.spawn().at(program)?;

    let mut output = BufReader::new(child.stdout.take().expect("it is piped")).lines();
    let first = terminal::working("Starting the watcher", || output.next()).transpose().at(program)?;
    let mut ready: Value = first.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let Ok(watcher) = serde_json::from_value::<Running>(ready.clone()) else {
        let status = child.wait().at(program)?;
        return Err(serde_json::from_value(ready["error"].take()).unwrap_or_else(|_| {
            Error::new(Code::Io, format!("the watcher ended before it was ready ({status})"))
                .hint(format!("see {}", log.display()))
        }));
    };
    ready["log"] = log.to_string_lossy().into();
    cx.output(&ready, |page| {
        page.say(format_args!(
            "watching {} in the background ({})",
            line(registry.root().display()),
            process(watcher)
        ));
        page.say(format_args!("its log is {}", line(log.display())));
    })?;
    cx.advise("`soul watch --stop` stops it");
    Ok(())
}

/// Runs as the child of [`start`].
pub fn serve(cx: &Context, registry: Registry, mode: Mode, pull: Option<Duration>) -> Result<()> {
    rustix::process::setsid().at("a session of its own")?;
    let log = log_path(&registry);
    watch::run(registry, mode, pull, |notice| {
        // With nobody left to tell, a failure to write is no reason to stop recording.
        rotate(&log).ok();
        let time = jiff::Timestamp::now();
        Page::saying(format_args!("{time:.0} {}", sentence(cx, &notice))).note();
        if matches!(notice, Notice::Ready { .. }) {
            terminal::print_json(&notice).ok();
        }
        ControlFlow::Continue(())
    })
}

fn log_path(registry: &Registry) -> PathBuf {
    registry.state_dir().join("watch.log")
}

/// Copies rather than renames, since stderr stays open on the file.
fn rotate(log: &Path) -> io::Result<()> {
    if fs::metadata(log)?.len() > LOG_BYTES {
        fs::copy(log, log.with_added_extension("1"))?;
        File::create(log)?;
    }
    Ok(())
}

/// Keeps what the caller left open, such as `3>&1`, from the child. A reader would wait on it for ever.
fn withhold_descriptors() {
    let open = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for number in open.filter_map(|it| it.file_name().to_str()?.parse::<RawFd>().ok()).filter(|it| *it > 2) {
        // SAFETY: it was just listed as open, and no other thread closes any. Only a flag is set.
        #[expect(unsafe_code, reason = "inherited descriptors have no owner to borrow from")]
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        fcntl_setfd(descriptor, FdFlags::CLOEXEC).ok();
    }
}
