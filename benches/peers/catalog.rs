//! Listing 10,000 skills for a prompt.

use std::{path::Path, process::Command};

use crate::{
    bench::{Bench, peer},
    corpus,
    measure::{compare, time},
};

const SKILLS: usize = 10_000;

pub fn run(bench: &Bench) {
    let plain = bench.dir("plain");
    corpus::write(&plain, SKILLS);
    bench.registry("registry", &plain);
    let install = |to: &Path| {
        time(Command::new("python3").args(["-m", "venv"]).arg(to))
            + time(Command::new(to.join("bin/pip")).args(["install", "skills-ref-rs"]))
    };
    let skills_ref = peer("python", "bin/skills-ref", install);
    compare(
        "`prompt --format xml`",
        || time(bench.soul("registry").args(["prompt", "--format", "xml"])),
        "`skills-ref to-prompt`",
        || time(bench.command(&skills_ref, "plain").arg("to-prompt").args((0..SKILLS).map(corpus::name))),
        10.0,
    );
}
