//! Listing, checking, approving and watching, at 10,000 skills.

use std::{fs, path::Path, thread::sleep, time::Duration};

use crate::{
    bench::Bench,
    corpus,
    mcp_client::Client,
    measure::{at_most, compare, memory, time, time_server},
};

const SKILLS: usize = 10_000;
const GIT: &str = "`git add -A && git commit -S`";

pub fn run(bench: &Bench) {
    let plain = bench.dir("plain/skills");
    corpus::write(&plain, SKILLS);
    corpus::write(&bench.dir("project/.claude/skills"), SKILLS);
    bench.registry("registry", &plain);
    time(bench.git("project").arg("init"));
    time(bench.git("plain").arg("init"));
    let commit = || {
        time(bench.git("plain").args(["add", "-A"]))
            + time(bench.git("plain").args(["commit", "-S", "-m", "edit"]))
    };
    commit();

    let list = ["skill", "list", "--agent", "claude-code", "--scope", "project"];
    compare(
        "`active`",
        || time(bench.soul("registry").arg("active")),
        "`gh skill list`",
        || time(bench.gh("project").args(list)),
        10.0,
    );
    compare(
        "`check`, with no cache",
        || time(bench.soul("plain").args(["check", "skills"])),
        "`gh skill publish --dry-run`",
        || time(bench.gh("plain").args(["skill", "publish", "--dry-run"])),
        3.0,
    );

    let (live, mut ours, mut theirs) = (bench.dir("registry/skills"), 0.., 0..);
    let mut edit_and_commit = || {
        edit(&plain, &mut theirs);
        commit()
    };
    let approve = || {
        let name = edit(&live, &mut ours);
        time(bench.soul("registry").args(["approve", &name, "--yes"]))
    };
    compare("`approve` one edit", approve, GIT, &mut edit_and_commit, 2.0);

    let mut watcher = Client::spawn(bench.soul("registry").args(["watch", "--json"]));
    watcher.receive();
    let save = || {
        time_server(watcher.pid(), || {
            let name = edit(&live, &mut ours);
            while watcher.receive()["skill"] != *name {}
        })
    };
    compare("save to commit, settling included", save, GIT, &mut edit_and_commit, 1.0);
    idle(watcher.pid());
    time(bench.soul("registry").args(["watch", "--stop"]));
}

/// Appends a line to the next skill in `folder`, and returns its name.
fn edit(folder: &Path, numbers: &mut impl Iterator<Item = usize>) -> String {
    let name = corpus::name(numbers.next().unwrap() * 97);
    corpus::append(&folder.join(&name), "One more step.");
    name
}

/// Reads the watcher's cost from `/proc`, over a time that includes one of its slow scans.
fn idle(pid: u32) {
    const WINDOW: Duration = Duration::from_secs(65);
    let Ok(before) = cpu_seconds(pid) else { return };
    sleep(WINDOW);
    at_most(
        "idle watcher, share of a core",
        (cpu_seconds(pid).unwrap() - before) / WINDOW.as_secs_f64() * 100.0,
        1.0,
        "%",
    );
    at_most("idle watcher, resident memory", memory(pid, "VmRSS") as f64 / 1024.0, 64.0, " MiB");
}

fn cpu_seconds(pid: u32) -> std::io::Result<f64> {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    Ok(stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
        / TICKS_A_SECOND)
}
