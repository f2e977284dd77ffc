//! A worker's life: confine itself, then answer jobs for as long as its parent lives.

use std::{
    convert::Infallible,
    io::{self, BufReader, Write},
    os::{fd::AsFd, unix::net::UnixStream},
    panic,
    process::{self, ExitCode},
    thread,
};

use super::{
    confine, limits,
    script::Runner,
    wire::{self, GREETING},
};

/// Makes this process a worker. Call it first thing in `main` if the first argument is
/// [`WORKER_ARGUMENT`](super::WORKER_ARGUMENT), and exit with its result: it closes every file but the standard
/// streams, and confines the process for good.
pub fn serve() -> ExitCode {
    match start() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            complain(&error);
            ExitCode::from(2)
        }
    }
}

fn start() -> io::Result<()> {
    confine::close_inherited_files()?;
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    channel.local_addr().map_err(|_| io::Error::other("a worker is started by Soul, not by hand"))?;
    confine::enter()?;
    // A thread has a stack of a known size, and leaves this one free to notice the parent's death in mid-run.
    thread::Builder::new().stack_size(limits::STACK_BYTES).spawn(move || {
        if let Ok(Err(error)) = panic::catch_unwind(|| answer_jobs(&channel)) {
            complain(&error);
        }
        process::exit(2)
    })?;
    rustix::io::retry_on_intr(|| rustix::io::read(io::stderr(), &mut [0_u8]))?;
    Ok(())
}

fn answer_jobs(mut channel: &UnixStream) -> io::Result<Infallible> {
    wire::send(&mut channel, &GREETING)?;
    let (mut runner, mut jobs, mut buffer) = (Runner::new(), BufReader::new(channel), Vec::new());
    loop {
        confine::renew_cpu_time()?;
        let job = wire::receive(&mut jobs, &mut buffer)?;
        wire::send(&mut channel, &runner.answer(&job))?;
    }
}

/// Standard error leads to the parent, which quotes it.
fn complain(error: &io::Error) {
    writeln!(io::stderr(), "{error}").ok();
}
