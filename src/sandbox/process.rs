//! A worker as its parent sees it: started, asked under a deadline, and examined if it gives no answer.

use std::{
    env,
    io::{self, BufReader, ErrorKind, Read, Write},
    os::{
        fd::OwnedFd,
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use super::{
    Failure, Ran, WORKER_ARGUMENT,
    limits::{self, Limit},
    wire::{self, Answer, Fault, GREETING, Job},
};
use crate::{Code, Error, Result};

/// How much of a dead worker's standard error is read.
const LAST_WORDS_BYTES: u64 = 1024;

#[derive(Debug)]
pub struct Process {
    child: Child,
    /// Its standard input, which carries messages both ways.
    channel: UnixStream,
    /// Its standard error. The worker exits when this end closes, as it does however the parent dies. The
    /// kernel's parent-death signal would not do: it follows the thread that started the child.
    lifeline: UnixStream,
}

impl Process {
    /// Starts a worker, which is of no use until it is [`Process::confined`].
    pub fn start(program: &Path) -> Result<Self> {
        Self::spawn(program).map_err(|error| unusable(program, &error.to_string()))
    }

    /// Waits for a new worker to say that it is confined.
    pub fn confined(mut self, program: &Path) -> Result<Self> {
        if wire::receive::<&str>(&mut self.until_deadline(), &mut Vec::new())
            .is_ok_and(|said| said == GREETING)
        {
            return Ok(self);
        }
        let (_, words) = self.end();
        Err(unusable(program, if words.is_empty() { "it does not answer as a worker" } else { &words }))
    }

    fn spawn(program: &Path) -> io::Result<Self> {
        let (channel, input) = UnixStream::pair()?;
        let (lifeline, errors) = UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        let child = Command::new(locate(program)?)
            .arg(WORKER_ARGUMENT)
            .env_clear()
            // Ctrl-C is for the parent to act on.
            .process_group(0)
            .stdin(OwnedFd::from(input))
            .stdout(Stdio::null())
            .stderr(OwnedFd::from(errors))
            .spawn()?;
        Ok(Self { child, channel, lifeline })
    }

    pub fn if_alive(mut self) -> Option<Self> {
        matches!(self.child.try_wait(), Ok(None)).then_some(self)
    }

    pub fn ask(&mut self, job: &Job) -> io::Result<Ran> {
        let mut channel = self.until_deadline();
        wire::send(&mut channel, job)?;
        let answer: Answer = wire::receive(&mut BufReader::new(channel), &mut Vec::new())?;
        answer.check().ok_or_else(|| ErrorKind::InvalidData.into())
    }

    /// Ends a worker that failed to answer with `silence`, and says why it did.
    pub fn explain(mut self, silence: &io::Error) -> Failure {
        let (status, words) = self.end();
        let signal = status.and_then(|status| status.signal());
        let over = |limit: Limit| Failure::from(Fault::from(limit));
        let other = |message: String| Failure::from(Fault { message, source: None, line: None, limit: None });
        match (silence.kind(), signal) {
            (ErrorKind::TimedOut | ErrorKind::WouldBlock, _) => {
                Failure { transient: true, ..over(Limit::Wall) }
            }
            (ErrorKind::InvalidData, _) => other("the worker's answer was malformed".into()),
            (_, Some(libc::SIGXCPU)) => over(Limit::Cpu),
            // Rust's runtime aborts in the same way for both, and only its words tell them apart.
            _ if words.contains("overflowed its stack") => over(Limit::Stack),
            _ if words.contains("memory allocation of") || words.contains("capacity overflow") => {
                over(Limit::Memory)
            }
            (_, Some(signal)) if words.is_empty() && signal != libc::SIGSEGV => {
                Failure { transient: true, ..other(format!("the worker was killed by signal {signal}")) }
            }
            _ if words.is_empty() => other("the worker crashed".into()),
            _ => other(format!("the worker crashed: {words}")),
        }
    }

    /// Kills the worker, and gives its status and last words. One that is already dying keeps its own status.
    fn end(&mut self) -> (Option<ExitStatus>, String) {
        self.child.kill().ok();
        let status = self.child.wait().ok();
        let mut words = Vec::new();
        (&self.lifeline).take(LAST_WORDS_BYTES).read_to_end(&mut words).ok();
        (status, String::from_utf8_lossy(&words).trim().into())
    }

    fn until_deadline(&self) -> Timed<'_> {
        Timed { stream: &self.channel, deadline: Instant::now() + limits::WALL_TIME }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

fn unusable(program: &Path, cause: &str) -> Error {
    Error::new(Code::Io, format!("cannot start {} to run scripts: {cause}", program.display()))
        .hint("the worker must be this release of `soul`, or a program that calls soul::sandbox::serve")
}

/// Finds a bare name in our `PATH`. `Command` would look in the child's, and it has none.
fn locate(program: &Path) -> io::Result<PathBuf> {
    if program.parent() != Some(Path::new("")) {
        return Ok(program.into());
    }
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(program))
        .find(|path| path.is_absolute() && path.is_file())
        .ok_or_else(|| io::Error::new(ErrorKind::NotFound, "it is not in PATH"))
}

/// A socket with one deadline for everything, which a trickle of bytes cannot extend.
struct Timed<'a> {
    stream: &'a UnixStream,
    deadline: Instant,
}

impl Timed<'_> {
    fn left(&self) -> io::Result<Duration> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(left) }
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(self.left()?))?;
        self.stream.read(buffer)
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(self.left()?))?;
        // The timeout starts again whenever the kernel waits for room, so hand it little at a time.
        self.stream.write(&bytes[..bytes.len().min(32 << 10)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
