//! One watcher a registry: a locked file in the git folder, so that it holds whatever `SOUL_HOME` is.
//!
//! Finding out whether the file is locked means locking it for a moment. That happens behind a gate, a
//! lock on its folder, so a watcher that is starting never mistakes a probe for a rival.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::{
    At, Code, Error, Registry, Result,
    error::if_present,
    skill::Digest,
    yaml::{read_yaml, to_yaml},
};

/// How long a watcher may take to finish the pass in hand.
const PATIENCE: Duration = Duration::from_secs(60);

/// A watcher that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Running {
    /// Its process.
    pub pid: u32,
    /// Whether it polls.
    pub polling: bool,
}

/// The right to watch a registry. It ends with the process.
pub struct Instance {
    file: File,
    path: PathBuf,
}

impl Instance {
    pub fn claim(registry: &Registry) -> Result<Self> {
        let path = lock_path(registry);
        fs::create_dir_all(folder(&path)).at(&path)?;
        let _gate = gate(&path)?;
        let file = File::options().append(true).create(true).open(&path).at(&path)?;
        if let Some(Running { pid, .. }) = holder(&file, &path)? {
            return Err(Error::new(Code::Exists, format!("this registry has a watcher already (pid {pid})"))
                .hint("`soul watch --stop` stops it"));
        }
        let instance = Self { file, path };
        instance.write(false).map(|()| instance)
    }

    /// Claims the registry again if the file has been deleted or replaced, and records how it is watched.
    pub fn renew(&mut self, registry: &Registry, polling: bool) -> Result<()> {
        let identity = |stat: fs::Metadata| (stat.dev(), stat.ino());
        let path = lock_path(registry);
        if fs::metadata(&path).ok().map(identity) != self.file.metadata().ok().map(identity) {
            *self = Self::claim(registry)?;
        }
        self.path = path;
        let _gate = gate(&self.path)?;
        self.write(polling)
    }

    fn write(&self, polling: bool) -> Result<()> {
        fs::write(&self.path, to_yaml(&Running { pid: std::process::id(), polling })?).at(&self.path)
    }
}

/// The registry's watcher, if it has one.
pub fn running(registry: &Registry) -> Result<Option<Running>> {
    let path = lock_path(registry);
    if !path.exists() {
        return Ok(None);
    }
    let _gate = gate(&path)?;
    let Some(file) = if_present(File::open(&path)).at(&path)? else { return Ok(None) };
    holder(&file, &path)
}

/// Sends SIGTERM to the registry's watcher, if it has one, and waits until it has ended.
pub fn stop(registry: &Registry) -> Result<Option<Running>> {
    let Some(watcher) = running(registry)? else { return Ok(None) };
    let failure = |why: &str| {
        Error::new(Code::Io, format!("the watcher (pid {}) cannot be stopped: {why}", watcher.pid))
    };
    let pid = watcher.pid.try_into().ok().and_then(Pid::from_raw).ok_or_else(|| failure("that is no pid"))?;
    let (sent, asked) = (kill_process(pid, Signal::TERM), Instant::now());
    while running(registry)?.is_some_and(|it| it.pid == watcher.pid) {
        sent.map_err(|error| failure(&error.to_string()))?;
        if asked.elapsed() > PATIENCE {
            return Err(failure("it is still at work after a minute"));
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(Some(watcher))
}

/// Who has `file` locked. If nobody has, the caller now does.
fn holder(file: &File, path: &Path) -> Result<Option<Running>> {
    match file.try_lock() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => read_yaml(path),
        Err(TryLockError::Error(error)) => Err(error).at(path),
    }
}

fn gate(path: &Path) -> Result<File> {
    File::open(folder(path)).and_then(|gate| gate.lock().map(|()| gate)).at(path)
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// One repository can hold several registries.
fn lock_path(registry: &Registry) -> PathBuf {
    let place = Digest::of(registry.storage().1).to_string();
    registry.git_dirs().0.join(format!("soul/watcher-{}.lock", &place[..16]))
}
