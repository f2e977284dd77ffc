//! Keeps a few workers warm, and lends one to each job.

use std::{
    path::{Path, PathBuf},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use super::{
    Outcome, Ran,
    limits::{self, Limit},
    process::Process,
    wire::Job,
};
use crate::Result;

#[derive(Debug)]
pub struct Pool {
    program: PathBuf,
    workers: Mutex<Workers>,
    freed: Condvar,
}

#[derive(Debug, Default)]
struct Workers {
    idle: Vec<Process>,
    /// Started ahead of its first job.
    early: Option<Process>,
    busy: usize,
}

/// The right to use one worker.
struct Turn<'a>(&'a Pool);

impl Pool {
    pub fn new(program: &Path) -> Self {
        Self { program: program.into(), workers: Mutex::default(), freed: Condvar::new() }
    }

    pub fn work(&self, job: &Job) -> Result<Ran> {
        let _turn = self.wait_for_turn();
        let warm = self.workers().idle.pop();
        if let Some(ran) = warm.and_then(Process::if_alive).map(|worker| self.work_on(worker, job)) {
            // Earlier scripts may have leaked memory, in closures that hold each other. Only a new worker can
            // say that this one needs too much, and running a script twice has no effect.
            if limit_hit(&ran) != Some(Limit::Memory.name()) {
                return Ok(ran);
            }
        }
        let early = self.workers().early.take();
        let worker = early.map_or_else(|| Process::start(&self.program), Ok)?;
        Ok(self.work_on(worker.confined(&self.program)?, job))
    }

    /// A failure is left for the first job to meet.
    pub fn start_early(&self) {
        self.workers().early = Process::start(&self.program).ok();
    }

    fn work_on(&self, mut worker: Process, job: &Job) -> Ran {
        match worker.ask(job) {
            Ok(ran) => {
                if limit_hit(&ran).is_none() {
                    self.workers().idle.push(worker);
                }
                ran
            }
            Err(silence) => worker.explain(&silence).into(),
        }
    }

    fn wait_for_turn(&self) -> Turn<'_> {
        let free = self.freed.wait_while(self.workers(), |workers| workers.busy == limits::WORKERS);
        free.unwrap_or_else(PoisonError::into_inner).busy += 1;
        Turn(self)
    }

    fn workers(&self) -> MutexGuard<'_, Workers> {
        self.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.workers().busy -= 1;
        self.0.freed.notify_one();
    }
}

fn limit_hit(ran: &Ran) -> Option<&str> {
    match &ran.outcome {
        Outcome::Failed(failure) => failure.limit.as_deref(),
        _ => None,
    }
}
