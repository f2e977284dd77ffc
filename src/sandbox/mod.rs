//! Runs scripts where they can do no harm. Knows nothing of git, trust or records.
//!
//! Rhai's own limits do not stop a script from exhausting the memory or the stack, which aborts a process. So
//! whatever reads a script or a schema happens in a *worker*: a confined child process, whose death is one more
//! way for a run to fail.
//!
//! A program that embeds Soul names an installed `soul` as the worker, or is its own:
//!
//! ```no_run
//! use soul::sandbox;
//!
//! fn main() -> std::process::ExitCode {
//!     if std::env::args_os().nth(1).is_some_and(|argument| argument == sandbox::WORKER_ARGUMENT) {
//!         return sandbox::serve();
//!     }
//!     let sandbox = sandbox::Sandbox::new(&std::env::current_exe().unwrap());
//!     // …
//!     # std::process::ExitCode::SUCCESS
//! }
//! ```

mod confine;
mod engine;
pub mod limits;
mod outcome;
mod pool;
mod process;
mod script;
mod wire;
mod worker;

use std::{borrow::Cow, path::Path};

pub use outcome::{Failure, Outcome, Ran};
pub use worker::serve;

use self::{
    limits::Limit,
    pool::Pool,
    wire::{Fault, Job, Source, Task},
};
use crate::{
    Code, Error, Result,
    skill::{Files, decode},
};

/// The first argument of a process that is to call [`serve`].
pub const WORKER_ARGUMENT: &str = "--sandbox-worker";
/// The file that holds a script's `fn test()`.
pub const TEST_FILE: &str = "test.rhai";

/// Runs and tests scripts, from any number of threads. Dropping it ends its workers.
#[derive(Debug)]
pub struct Sandbox {
    pool: Pool,
}

impl Sandbox {
    /// A sandbox whose workers are the program `worker`, which is looked for in `PATH` if it is a bare name.
    /// None is started before the first run.
    pub fn new(worker: &Path) -> Self {
        Self { pool: Pool::new(worker) }
    }

    /// Starts a worker without waiting for it, for a caller that has other things to do before its first run.
    pub fn start_early(&self) {
        self.pool.start_early();
    }

    /// Calls the script's `run` with `input`: as a string, or if there is a `schema`, as the JSON value that it spells.
    ///
    /// # Errors
    ///
    /// Only if `input` is over [`limits::INPUT_BYTES`], or no worker can be started.
    pub fn run(&self, files: &Files, schema: Option<&str>, input: &str) -> Result<Ran> {
        if input.len() > limits::INPUT_BYTES {
            let message = format!("the input is larger than {} MiB", limits::INPUT_BYTES >> 20);
            return Err(Error::new(Code::Limit, message).hint("run the script on one part at a time"));
        }
        match text_of(files, Source::Script) {
            Ok(script) => self.pool.work(&Job { script: &script, schema, task: Task::Run { input } }),
            Err(fault) => Ok(Failure::from(fault).into()),
        }
    }

    /// Calls the script's `test`. The outcome is [`Outcome::Returned`] if that called `run` and returned `true`, and
    /// otherwise [`Outcome::Failed`].
    ///
    /// # Errors
    ///
    /// Only if no worker can be started.
    pub fn test(&self, files: &Files, schema: Option<&str>) -> Result<Ran> {
        match (text_of(files, Source::Script), text_of(files, Source::Test)) {
            (Ok(script), Ok(test)) => {
                self.pool.work(&Job { script: &script, schema, task: Task::Test { test: &test } })
            }
            (Err(fault), _) | (_, Err(fault)) => Ok(Failure::from(fault).into()),
        }
    }
}

fn text_of(files: &Files, source: Source) -> Result<Cow<'_, str>, Fault> {
    let file = files.get(source.file()).ok_or_else(|| source.fault("the file is missing"))?;
    if file.bytes.len() > limits::SCRIPT_BYTES {
        return Err(Fault { source: Some(source), ..Limit::Script.into() });
    }
    let text =
        decode(&file.bytes).ok_or_else(|| source.fault("this is not Unicode text; save it as UTF-8"))?;
    // A string that spans lines must not depend on the editor that saved it.
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text })
}
