//! The `soul` command.

use std::{env, process::ExitCode};

use soul::{Passphrase, sandbox};

mod cli;

fn main() -> ExitCode {
    // A worker must have opened no file and started no thread when it confines itself.
    if env::args_os().nth(1).is_some_and(|argument| argument == sandbox::WORKER_ARGUMENT) {
        return sandbox::serve();
    }
    if Passphrase::relay_if_asked() {
        return ExitCode::SUCCESS;
    }
    cli::main()
}
