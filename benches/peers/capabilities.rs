//! The capabilities, through the CLI and MCP: their bounds must hold the cost down, not only the output.

use std::{
    fmt::Write,
    fs::{self, File},
    path::Path,
    time::Duration,
};

use serde_json::{Value, json};
use soul::{
    Home,
    capability::{Moment, discard, pending},
};

use crate::{
    bench::Bench,
    mcp::timed,
    mcp_client::Client,
    measure::{Cost, compare, time, time_fed, within},
};

const FILES: &str = "files.inspect";
const COMPOSE: &str = "workspace.artifact.compose";
const NETWORK: &str = "network.diagnose";
const REPOSITORY: &str = "repository.inspect";
/// The most that a call may take, in milliseconds.
const CEILING: f64 = 50.0;

/// One user with their own grants, who calls through one front.
struct Caller<'b> {
    bench: &'b Bench,
    home: Home,
    server: Option<Client>,
}

impl<'b> Caller<'b> {
    fn new(bench: &'b Bench, front: &str, id: &str, grant: &str) -> Self {
        let home = Home::at(bench.dir(&format!("homes/{front}/{id}/{grant}")));
        let mut caller = Self { bench, home, server: None };
        time(caller.soul().args(["grant", id, grant]));
        caller.server = (front == "MCP").then(|| Client::start(caller.soul().arg("mcp")));
        caller
    }

    fn soul(&self) -> std::process::Command {
        let mut soul = self.bench.soul("");
        soul.env("SOUL_HOME", &self.home.config);
        soul
    }

    fn call(&mut self, id: &str, input: &Value) -> Duration {
        match &mut self.server {
            Some(server) => timed(server, &id.replace('.', "_"), input),
            None => time(self.soul().args(["run", id, &input.to_string()])),
        }
    }
}

pub fn run(bench: &Bench) {
    for (folder, prefix, count) in [("small", "", 1_000), ("large", "", 100_000), ("hidden", ".", 100_000)] {
        fill(&bench.dir(&format!("files/{folder}")), prefix, count);
    }
    let text = "A line of a report, which holds no secret in all its 64 bytes..\n";
    fs::write(bench.dir("files/large").join("full.md"), text.repeat(512)).unwrap();
    for (folder, commits) in [("short", 50), ("long", 50_000), ("untracked", 50)] {
        repository(bench, folder, commits);
    }
    fill(&bench.dir("untracked"), "", 100_000);

    for front in ["the CLI", "MCP"] {
        let caller = |id, grant| Caller::new(bench, front, id, grant);
        let work = |id, what| format!("`{id}` through {front}: {what}");
        let list = json!({ "action": "list" });
        for (id, input, what, large, base, small) in [
            (FILES, &list, "list 100,000 entries", "files/large", "1,000 entries", "files/small"),
            (FILES, &list, "list 100,000 hidden entries", "files/hidden", "1,000 entries", "files/small"),
            (REPOSITORY, &json!({}), "50,000 commits", "long", "50 commits", "short"),
        ] {
            let (mut large, mut small) = (caller(id, large), caller(id, small));
            let base = format!("the same at {base}");
            compare(&work(id, what), || large.call(id, input), &base, || small.call(id, input), 0.5);
        }
        let (mut untracked, status) = (caller(REPOSITORY, "untracked"), ["status", "--porcelain"]);
        compare(
            &work(REPOSITORY, "100,000 untracked files"),
            || untracked.call(REPOSITORY, &json!({})),
            "`git status`",
            || time(bench.git("untracked").args(status)),
            1.0,
        );
        for (id, grant, what, input) in [
            (FILES, "files/large", "describe", json!({ "action": "describe", "path": "full.md" })),
            (FILES, "files/large", "read 32 KiB", json!({ "action": "read", "path": "full.md" })),
            // Linux takes at most 128 KiB in one argument.
            (COMPOSE, "files/large", "64 KiB", json!({ "path": "new.md", "content": text.repeat(1024) })),
            (NETWORK, "127.0.0.1:1", "`local`", json!({ "action": "local" })),
        ] {
            let mut caller = caller(id, grant);
            let took = Cost::median(|| {
                for preview in pending(&caller.home, Moment::now()).unwrap() {
                    discard(&caller.home, &preview.token, Moment::now()).unwrap();
                }
                caller.call(id, &input)
            });
            within(&work(id, what), took, CEILING);
        }
    }
}

fn fill(folder: &Path, prefix: &str, count: usize) {
    (0..count).for_each(|number| drop(File::create(folder.join(format!("{prefix}{number}.txt"))).unwrap()));
}

/// A repository in which each commit changes its one file, and that file has been edited since.
fn repository(bench: &Bench, folder: &str, commits: usize) {
    let (mut stream, path) = (String::new(), bench.dir("").join("stream"));
    for number in 0..commits {
        writeln!(
            stream,
            "commit refs/heads/main\ncommitter Bench <bench@example.com> {} +0000\ndata <<END\nStep {number}\n\
             END\nM 644 inline log.txt\ndata <<END\n{number}\nEND",
            1_700_000_000 + number
        )
        .unwrap();
    }
    fs::write(&path, stream).unwrap();
    time(bench.git(folder).args(["init", "-b", "main"]));
    time_fed(bench.git(folder).args(["fast-import", "--quiet"]), File::open(path).unwrap());
    time(bench.git(folder).args(["reset", "--hard"]));
    fs::write(bench.dir(folder).join("log.txt"), "edited\n").unwrap();
}
