//! Verifying 1,000 separately signed approvals, and taking 1,000 skills from a folder to two agents.

use std::{fs, path::Path, process::Command, thread};

use crate::{
    bench::{Bench, peer},
    corpus,
    measure::{compare_over, time},
};

const SKILLS: usize = 1000;
/// Each peer takes about 15 seconds a run.
const RUNS: usize = 3;

pub fn run(bench: &Bench) {
    verify(bench);
    install(bench);
}

fn verify(bench: &Bench) {
    corpus::write(&bench.dir("waiting"), SKILLS);
    time(bench.git("commits").arg("init"));
    time(bench.soul("registry").arg("init"));
    thread::scope(|scope| {
        scope.spawn(|| {
            for name in (0..SKILLS).map(corpus::name) {
                time(bench.git("commits").args(["commit", "-S", "--allow-empty", "-m", &name]));
            }
        });
        // One at a time, so that no approval has a long queue to look through.
        for name in (0..SKILLS).map(corpus::name) {
            let to = bench.dir("registry/skills-candidates").join(&name);
            fs::rename(bench.dir("waiting").join(&name), to).unwrap();
            time(bench.soul("registry").args(["approve", &name, "--yes"]));
        }
    });
    time(bench.git("").args(["clone", "--no-local", "registry", "clone"]));
    let id = soul::skill::Digest::of(fs::read(bench.dir("clone/.soul/policy").join("1.yaml")).unwrap());
    let cold = || {
        fs::remove_dir_all(bench.dir("cold-home")).unwrap();
        let mut soul = bench.soul("clone");
        time(soul.env("SOUL_HOME", bench.dir("cold-home")).args(["verify", "--trust", &id.to_string()]))
    };

    let (key, allowed) = (bench.dir("").join("git-key.pub"), bench.dir("").join("allowed"));
    fs::write(&allowed, format!("bench@example.com {}", fs::read_to_string(key).unwrap())).unwrap();
    time(bench.git("commits").args(["config", "gpg.ssh.allowedSignersFile"]).arg(allowed));
    let commits = bench.git("commits").args(["rev-list", "HEAD"]).output().unwrap().stdout;
    let commits: Vec<_> = str::from_utf8(&commits).unwrap().lines().collect();
    assert_eq!(commits.len(), SKILLS);
    let theirs = || time(bench.git("commits").arg("verify-commit").args(&commits));
    compare_over(RUNS, "cold `verify` of 1,000 approvals", cold, "`git verify-commit`", theirs, 50.0);
}

fn install(bench: &Bench) {
    let (source, last) = (bench.dir("plain"), corpus::name(SKILLS - 1));
    corpus::write(&source.join("skills"), SKILLS);
    let node = peer("node", "bin/node", |to| {
        time(
            Command::new("micromamba").args(["create", "-y", "-c", "conda-forge", "nodejs=22", "-p"]).arg(to),
        )
    });
    let skills = peer("skills", "node_modules/.bin/skills", |to: &Path| {
        let flags = ["install", "--ignore-scripts", "skills@1.7.4", "--prefix"];
        time(Command::new(&node).arg(node.with_file_name("npm")).args(flags).arg(to))
    });

    let mut rounds = 0..;
    let ours = || {
        let round = rounds.next().unwrap();
        let dir = format!("ours-{round}");
        let agents = ["first", "second"].map(|agent| bench.dir(&format!("{agent}-{round}")));
        time(bench.soul(&dir).arg("init"));
        for agent in &agents {
            time(bench.soul(&dir).args(["connect", "--dir"]).arg(agent));
        }
        let took = time(bench.soul(&dir).arg("add").arg(&source))
            + time(bench.soul(&dir).args(["approve", "--all", "--yes"]))
            + time(bench.soul(&dir).arg("sync"));
        assert!(agents.iter().all(|agent| agent.join(&last).join("SKILL.md").is_file()));
        took
    };
    let theirs = || {
        fs::remove_dir_all(bench.dir("theirs")).unwrap();
        let flags = ["-s", "*", "-a", "claude-code", "codex", "-y"];
        let took = time(bench.command(&node, "theirs").arg(&skills).arg("add").arg(&source).args(flags));
        assert!(bench.dir("theirs/.agents/skills").join(&last).join("SKILL.md").is_file());
        took
    };
    compare_over(RUNS, "`add`, `approve --all` and `sync` of 1,000", ours, "`skills add`", theirs, 10.0);
}
