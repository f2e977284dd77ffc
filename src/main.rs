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
    // What is served or trusted is hashed with SHA-256, and zlib finds damage. Git does not rehash what it reads either.
    // SAFETY: there is no other thread yet to read the option.
    #[expect(unsafe_code, reason = "the option is the whole process's")]
    unsafe {
        git2::opts::strict_hash_verification(false)
    };
    cli::main()
}
