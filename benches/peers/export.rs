//! Filling an agent's folder with 10,000 skills, and finding that there is nothing to do.

use std::fs;

use crate::{
    bench::Bench,
    corpus,
    measure::{compare, time},
};

const SKILLS: usize = 10_000;
const PEER: &str = "`gh skill install`";

pub fn run(bench: &Bench) {
    corpus::write(&bench.dir("plain/skills"), SKILLS);
    bench.registry("registry", &bench.dir("plain/skills"));
    time(bench.git("project").arg("init"));
    let (ours, theirs) = (bench.dir("agent/skills"), bench.dir("project/.claude/skills"));
    let soul = |command| time(bench.soul("registry").args([command, "--dir"]).arg(&ours));
    let install = || {
        let flags = ["--from-local", "--all", "--force", "--agent", "claude-code"];
        time(bench.gh("project").args(["skill", "install"]).arg(bench.dir("plain")).args(flags))
    };

    // Connecting is the first sync: Soul knows nothing of the folder yet.
    soul("connect");
    let first = || {
        soul("disconnect");
        fs::remove_dir_all(&ours).unwrap();
        soul("connect")
    };
    let first_install = || {
        fs::remove_dir_all(&theirs).unwrap();
        install()
    };
    compare("first `sync`", first, PEER, first_install, 2.0);
    for folder in [&ours, &theirs] {
        assert!(folder.join(corpus::name(SKILLS - 1)).join("SKILL.md").is_file());
    }
    compare("`sync` with nothing to do", || time(bench.soul("registry").arg("sync")), PEER, install, 20.0);
}
