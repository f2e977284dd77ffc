//! Talking to a remote with nobody there to answer a prompt or press Ctrl-C.

use std::{
    cell::OnceCell,
    io::{self, Read, Seek},
    os::unix::process::CommandExt,
    process::{Command, Output},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};

/// The longest that one exchange may take.
const LIMIT: Duration = Duration::from_secs(5 * 60);
const LOOK_EVERY: Duration = Duration::from_millis(10);

thread_local! {
    static STOP: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// From now on, every exchange that this thread starts ends at the limit, or once `stop` is set.
#[cfg(feature = "watch")]
pub fn leave_unattended(stop: Arc<AtomicBool>) {
    STOP.with(|cell| drop(cell.set(stop)));
}

/// [`Command::output`], within the bounds of this thread.
pub(super) fn output(git: &mut Command) -> io::Result<Output> {
    let Some(stop) = STOP.with(|cell| cell.get().cloned()) else {
        return crate::prompts::allowing(Some("Contacting the remote"), || git.output());
    };
    // Files rather than pipes, which a lingering `ssh` could hold open.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    git.env("GIT_TERMINAL_PROMPT", "0").process_group(0);
    let (mut child, started) =
        (git.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?, Instant::now());
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if stop.load(Ordering::Relaxed) || started.elapsed() > LIMIT {
            kill_process_group(Pid::from_child(&child), Signal::KILL)?;
            child.wait()?;
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the remote did not answer in time"));
        }
        thread::sleep(LOOK_EVERY);
    };
    let [stdout, stderr] = [stdout, stderr].map(|mut file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    });
    Ok(Output { status, stdout: stdout?, stderr: stderr? })
}
