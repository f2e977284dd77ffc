//! Running a small script, sandbox and record included.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    bench::Bench,
    corpus,
    mcp_client::Client,
    measure::{compare, compare_over, time, time_server},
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
        compare_over(
            51,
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
        || mean(&mut running, |it| it.call("skill_run", json!({ "name": "greet", "input": "world" }))),
        "`ping`",
        || mean(&mut pinging, |it| it.ask("ping", json!({}))),
        0.33,
    );
}

fn mean(server: &mut Client, call: impl Fn(&mut Client) -> Value) -> Duration {
    time_server(server.pid(), || (0..CALLS).for_each(|_| drop(call(server)))) / CALLS
}
