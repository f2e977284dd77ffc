//! Running a small script, sandbox and record included.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    bench::{Bench, compare, run as time},
    corpus,
    mcp_client::Client,
};

/// One round trip is too short to time alone.
const CALLS: u32 = 200;

pub fn run(bench: &Bench) {
    for (count, shown) in [(100, "100"), (10_000, "10,000")] {
        let (source, registry) = (bench.dir(&format!("source-{count}")), format!("registry-{count}"));
        corpus::write(&source, count - 1);
        bench.registry(&registry, &source);
        time(bench.soul(&registry).args(["new", "greet", "--script"]));
        time(bench.soul(&registry).args(["approve", "greet", "--yes"]));
        compare(
            &format!("`run` of a small script, {shown} skills"),
            || time(bench.soul(&registry).args(["run", "greet", "world"])),
            "`python3 -c pass`",
            || time(bench.command("/usr/bin/python3", "").args(["-c", "pass"])),
            1.0,
        );
    }

    // A server trusts stat data only once it is two seconds old.
    thread::sleep(Duration::from_secs(3));
    let [mut running, mut pinging] = [(); 2].map(|()| Client::start(bench.soul("registry-10000").arg("mcp")));
    compare(
        "A warm `skill_run` over MCP, 10,000 skills",
        || mean(|| drop(running.call("skill_run", json!({ "name": "greet", "input": "world" })))),
        "`ping`",
        || mean(|| drop(pinging.ask("ping", json!({})))),
        0.33,
    );
}

fn mean(mut call: impl FnMut()) -> Duration {
    let started = Instant::now();
    (0..CALLS).for_each(|_| call());
    started.elapsed() / CALLS
}
