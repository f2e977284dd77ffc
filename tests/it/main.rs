//! Soul on real git and real signatures, in sealed homes. One binary, since each links the whole crate.

mod adoption;
mod agents;
mod agents_settings;
mod cli;
mod cli_output;
mod cli_reference;
mod cli_terminal;
mod embedding;
mod export;
mod export_guard;
mod export_harness;
mod laws;
mod lifecycle;
mod never_served;
mod never_stuck;
mod policy;
mod refinements;
mod run;
mod search;
mod signatures;
mod storage;
mod watcher;
mod watcher_harness;
mod watcher_process;
mod world;
