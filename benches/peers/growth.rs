//! What 10,000 commits by one watcher do to its repository and to its memory.

use std::{fs, path::Path};

use crate::{
    bench::Bench,
    corpus,
    mcp_client::Client,
    measure::{at_most, memory, time},
};

const COMMITS: usize = 10_000;
/// Enough that no skill is saved twice within the watcher's two seconds.
const SKILLS: usize = 100;

pub fn run(bench: &Bench) {
    corpus::write(&bench.dir("plain"), SKILLS);
    bench.registry("registry", &bench.dir("plain"));
    let mut watcher = Client::spawn(bench.soul("registry").args(["watch", "--json"]));
    watcher.receive();
    let mut resident = Vec::new();
    for number in 0..COMMITS {
        let name = corpus::name(number % SKILLS);
        corpus::append(&bench.dir("registry/skills").join(&name), &format!("Step {number}."));
        while watcher.receive()["event"] != "draft" {}
        resident.push(memory(watcher.pid(), "VmRSS") as f64);
    }
    let left = size(&bench.dir("registry/.git"));
    time(bench.soul("registry").args(["watch", "--stop"]));
    time(bench.git("registry").args(["gc", "--prune=now"]));
    let ratio = left as f64 / size(&bench.dir("registry/.git")) as f64;
    at_most("repository after 10,000 commits by the watcher, over its size after `git gc`", ratio, 3.0, "×");
    let [early, late] = [1_000, 9_000].map(|from| resident[from..from + 1_000].iter().sum::<f64>());
    at_most("its memory in the last 1,000 commits, over that in the second 1,000", late / early, 1.2, "×");
}

/// Disk blocks, since each loose object takes a whole one.
fn size(path: &Path) -> u64 {
    let own = fs::metadata(path).map_or(0, |it| std::os::unix::fs::MetadataExt::blocks(&it));
    own + fs::read_dir(path).into_iter().flatten().flatten().map(|it| size(&it.path())).sum::<u64>()
}
