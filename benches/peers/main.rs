//! Times the release binary beside its peers, in one run, on skills that it generates.
//!
//! `cargo bench` runs every group; `cargo bench -- NAME…` only those named. Peers are installed on
//! first use, into `SOUL_BENCH_PEERS` or else the build folder. That needs `micromamba` and Python.

#![allow(clippy::print_stdout, clippy::print_stderr)]

mod bench;
mod capabilities;
mod catalog;
mod corpus;
mod dashboard;
mod distill;
mod export;
mod growth;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/histories.rs"]
mod histories;
mod limits;
mod mcp;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/mcp_client.rs"]
mod mcp_client;
mod measure;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/model_server.rs"]
mod model_server;
mod outcomes;
mod ranking;
mod registry;
mod scale;
mod scripts;
mod team;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/ui_client.rs"]
mod ui_client;

use std::{env, process::Command};

use bench::Bench;

type Group = fn(&Bench);

const GROUPS: &[(&str, Group)] = &[
    ("registry", registry::run),
    ("catalog", catalog::run),
    ("export", export::run),
    ("mcp", mcp::run),
    ("scripts", scripts::run),
    ("outcomes", outcomes::run),
    ("team", team::run),
    ("distill", distill::run),
    ("capabilities", capabilities::run),
    ("dashboard", dashboard::run),
    ("growth", growth::run),
    ("limits", limits::run),
    ("ranking", ranking::run),
    ("scale", scale::run),
];

/// Set for the process that runs one group. Each has its own, since a child's peak starts from its parent's size.
const GROUP: &str = "SOUL_BENCH_GROUP";

fn main() {
    if let Some((_, group)) = GROUPS.iter().find(|(name, _)| env::var(GROUP).is_ok_and(|it| it == *name)) {
        return group(&Bench::new());
    }
    let wanted: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    println!("{}", measure::HEADER);
    for (name, _) in GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        let status = Command::new(env::current_exe().unwrap()).env(GROUP, name).status().unwrap();
        assert!(status.success(), "the group {name} failed");
    }
}
