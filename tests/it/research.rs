//! `web.research` through the binary: its grant and the search services. Every address here is a loopback
//! server of the test's own. Reading pages is tested beside the guard, where the network can be replaced.

use std::{fs, net::TcpListener};

use serde_json::{Value, json};

use crate::{
    model_server::{Answer, ModelServer},
    run::Run,
    world::{World, text_below, token},
};

const ID: &str = "web.research";
const KEY: &str = "throw-away-Search-key";

fn answer(status: u16, body: Value) -> Answer {
    Answer::status(status, "content-type: application/json\r\n", &body.to_string())
}

fn searxng(answers: impl IntoIterator<Item = Answer>) -> (World, ModelServer) {
    let (world, server) = (World::new(), ModelServer::start(answers));
    world.soul(&["grant", ID, "searxng", &server.url]).ok();
    (world, server)
}

fn brave(answers: impl IntoIterator<Item = Answer>) -> (World, ModelServer) {
    let (world, server) = (World::new(), ModelServer::start(answers));
    let grant = json!({ "provider": "brave", "key_env": "SEARCH_KEY", "url": server.url });
    fs::write(world.home.settings_path(), json!({ "grants": { ID: grant } }).to_string()).unwrap();
    (world, server)
}

fn search(world: &World, queries: &[&str]) -> Run {
    let input = json!({ "queries": queries }).to_string();
    let run = Run::of(world.soul_command(&["run", ID, &input, "--json"]).env("SEARCH_KEY", KEY));
    assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY), "{}", run.stdout);
    run
}

/// A listener that nothing may connect to, and its address.
fn trap() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[test]
fn a_grant_names_one_service_and_never_holds_a_key() {
    let world = World::new();
    for words in [&[][..], &["bing"], &["searxng"], &["searxng", "localhost"], &["brave", KEY]] {
        let refused = world.soul(&[&["grant", ID], words].concat()).exits(2);
        assert!(refused.stderr.contains("searxng URL") && !refused.stderr.contains(KEY), "{words:?}");
    }
    for (words, variable) in [(&["brave"][..], "BRAVE_API_KEY"), (&["brave", "MY_KEY"], "MY_KEY")] {
        world.soul(&[&["grant", ID], words].concat()).ok();
        assert!(fs::read_to_string(world.home.settings_path()).unwrap().contains(variable));
    }
}

#[test]
fn the_search_endpoint_may_be_private_but_no_source_may_even_with_a_proxy() {
    let (trap, at) = trap();
    let port = trap.local_addr().unwrap().port();
    let urls = [format!("https://{at}"), format!("https://localhost:{port}"), format!("http://{at}")];
    let (world, server) = searxng([answer(200, json!({ "results": urls.map(|url| json!({ "url": url })) }))]);
    let input = json!({ "queries": ["c++ & é#x=1\r\nhost: y"] }).to_string();
    let mut command = world.soul_command(&["run", ID, &input, "--json"]);
    command.envs(["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, format!("http://{at}"))));

    let report = Run::of(&mut command).ok().json()["value"].take();
    assert_eq!(
        [0, 1, 2].map(|it| &report["sources"][it]["rule"]),
        ["public-address", "public-address", "https"]
    );
    let request = "GET /v1/search?q=c%2B%2B+%26+%C3%A9%23x%3D1%0D%0Ahost%3A+y&format=json ";
    assert!(server.asked()[0].head.starts_with(request), "{}", server.asked()[0].head);
    let call = json!({ "name": "web_research", "arguments": { "urls": [format!("https://{at}")] } });
    assert_eq!(world.mcp(&[]).ask("tools/call", call)["structuredContent"]["rule"], "public-address");
    assert!(trap.accept().is_err());
}

#[test]
fn a_call_that_breaks_a_rule_sends_nothing() {
    let (world, server) = searxng([]);
    let url = server.url.replace("http:", "https:");
    for (rule, input) in [
        ("input", json!({})),
        ("bounds", json!({ "queries": ["a", "b", "c", "d"] })),
        ("bounds", json!({ "queries": [" "] })),
        ("bounds", json!({ "queries": ["a".repeat(401)] })),
        ("bounds", json!({ "queries": ["a ".repeat(51)] })),
        ("bounds", json!({ "queries": ["a"], "max_sources": 9 })),
        ("bounds", json!({ "urls": vec![&url; 9] })),
        ("no-secret", json!({ "queries": ["a", format!("why is {} refused", token())] })),
        ("no-secret", json!({ "urls": [format!("{url}?t={}", token().replace('_', "%5F"))] })),
        ("no-links", json!({ "queries": ["a"], "follow_links": true })),
    ] {
        assert_eq!(world.refused_by(ID, input.clone()), rule, "{input}");
    }
    assert!(server.asked().is_empty());
}

#[test]
fn searxng_says_what_went_wrong_and_no_results_is_a_result() {
    let (trap, at) = trap();
    let troubles = [
        (Answer::status(403, "", "<h1>Forbidden</h1>"), "search.formats"),
        (Answer::status(429, "", "Too Many Requests"), "rate limit"),
        (Answer::status(200, "", "<html>"), "check the URL"),
        (Answer::status(302, &format!("location: http://{at}\r\n"), ""), "check the URL"),
    ];
    for (trouble, remedy) in troubles {
        let (world, _server) = searxng([trouble]);
        assert!(search(&world, &["a"]).exits(1).json()["failure"].to_string().contains(remedy), "{remedy}");
    }
    assert!(trap.accept().is_err());

    let empty = json!({ "results": [], "unresponsive_engines": [["one", "timeout"]] });
    let (world, _server) = searxng([answer(200, empty)]);
    let report = search(&world, &["a", "b"]).ok().json()["value"].take();
    assert_eq!(report["searches"][0], json!({ "query": "a", "results": 0, "unresponsive_engines": 1 }));
    assert!(report["searches"][1]["error"].to_string().contains("500"));
    assert_eq!(report["sources"], json!([]));

    let (compose, notes) = ("workspace.artifact.compose", world.root.with_file_name("notes"));
    fs::create_dir(&notes).unwrap();
    world.soul(&["grant", compose, notes.to_str().unwrap()]).ok();
    world.call(compose, json!({ "path": notes.join("found.md"), "content": report["markdown"] }));
}

#[test]
fn brave_gets_the_key_and_nothing_else_does() {
    let (_trap, at) = trap();
    let limited = |reset| Answer::status(429, &format!("x-ratelimit-reset: {reset}\r\n"), "{}");
    let (world, server) = brave([
        limited("0, 86400"),
        answer(
            200,
            json!({ "type": "search", "web": { "results": [{ "url": format!("https://{at}/{KEY}") }] } }),
        ),
        answer(200, json!({ "type": "search" })),
        limited("86400"),
        answer(422, json!({ "type": "ErrorResponse", "error": { "code": format!("TOKEN_INVALID {KEY}") } })),
    ]);
    let report = search(&world, &["a", "b", "c"]).ok().json()["value"].take();
    assert_eq!([0, 1].map(|it| &report["searches"][it]["results"]), [1, 0]);
    assert!(report["searches"][2]["error"].to_string().contains("rate limit"));
    assert!(search(&world, &["a"]).exits(1).stdout.contains("422 (TOKEN_INVALID [key]): check the key"));
    let head = &server.asked()[0].head;
    assert!(head.starts_with("GET /v1/res/v1/web/search?q=a&count=10 "), "{head}");
    assert!(head.contains(&format!("x-subscription-token: {KEY}\r\n")), "{head}");

    assert_eq!(search(&world, &[KEY]).exits(1).json()["rule"], "no-secret");
    assert!(world.soul(&["run", ID, r#"{"queries": ["a"]}"#]).exits(1).stderr.contains("SEARCH_KEY"));
    assert_eq!(server.asked().len(), 5);
    assert!(!text_below(&world.home.config).contains(KEY));
}
