//! A running MCP server, timed from request to answer.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    bench::Bench,
    corpus,
    mcp_client::Client,
    measure::{compare, time, time_server},
};

pub fn run(bench: &Bench) {
    let [mut small, mut large] = [100, 10_000].map(|count| {
        let (source, registry) = (bench.dir(&format!("source-{count}")), format!("registry-{count}"));
        corpus::write(&source, count);
        bench.registry(&registry, &source);
        Client::start(bench.soul(&registry).arg("mcp"))
    });
    let view = json!({ "name": corpus::name(50) });
    let described = large.call("skill_view", view.clone())["structuredContent"]["description"].take();
    let word = described.as_str().unwrap().split(' ').nth(2).unwrap();
    let search = json!({ "query": word });
    assert_ne!(large.call("skill_search", search.clone())["structuredContent"]["skills"], json!([]));

    compare(
        "A warm `skill_search` over MCP, 10,000 skills",
        || timed(&mut large, "skill_search", &search),
        "`grep -rli`",
        || time(bench.command("grep", "registry-10000").args(["-rli", word, "skills"])),
        10.0,
    );
    compare(
        "`skill_view` over MCP, 10,000 skills",
        || timed(&mut large, "skill_view", &view),
        "the same at 100 skills",
        || timed(&mut small, "skill_view", &view),
        0.5,
    );
}

/// How long one call of a tool takes.
pub fn timed(client: &mut Client, tool: &str, arguments: &Value) -> Duration {
    time_server(client.pid(), || drop(client.call(tool, arguments.clone())))
}
