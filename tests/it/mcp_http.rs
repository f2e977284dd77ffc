//! `soul mcp --http` on loopback, and who it lets in.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use crate::{
    mcp_client::{Client, PATIENCE, hello},
    world::World,
};

pub struct Http {
    _server: Client,
    address: String,
}

impl Http {
    pub fn start(world: &World, token: &str) -> Self {
        let mut server =
            Client::spawn(world.soul_command(&["mcp", "--json", "--http", "0"]).env("SOUL_MCP_TOKEN", token));
        let url = server.receive()["url"].take();
        let port =
            url.as_str().unwrap().strip_prefix("http://127.0.0.1:").unwrap().strip_suffix("/mcp").unwrap();
        Self { _server: server, address: format!("127.0.0.1:{port}") }
    }

    /// The whole response. HTTP/1.0 spares the test from chunks.
    pub fn post(&self, headers: &[(&str, &str)], message: &Value) -> String {
        let body = message.to_string();
        let length = body.len().to_string();
        let mut all = BTreeMap::from([
            ("Host", &*self.address),
            ("Accept", "application/json, text/event-stream"),
            ("Content-Type", "application/json"),
            ("Content-Length", &length),
        ]);
        all.extend(headers.iter().copied());
        let head: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let (mut stream, mut response) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // A server that refuses a request may hang up before it has all been sent.
        stream.write_all(format!("POST /mcp HTTP/1.0\r\n{head}\r\n{body}").as_bytes()).ok();
        stream.read_to_end(&mut response).ok();
        String::from_utf8(response).unwrap()
    }

    /// Shakes hands, and returns the session's id.
    pub fn open_session(&self) -> String {
        let opening = self.post(&[], &request("initialize", hello("2025-11-25")));
        let id = opening.lines().find_map(|line| line.strip_prefix("mcp-session-id: ")).unwrap();
        self.post(
            &[("Mcp-Session-Id", id)],
            &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        );
        id.into()
    }

    fn status(&self, headers: &[(&str, &str)]) -> String {
        self.post(headers, &request("initialize", hello("2025-11-25")))[9..12].into()
    }
}

pub fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

#[test]
fn a_session_reads_a_skill_and_a_huge_request_is_refused() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    let http = Http::start(&world, "");
    let id = http.open_session();
    let session = [("Mcp-Session-Id", &*id)];

    let view =
        |name: &str| request("tools/call", json!({ "name": "skill_view", "arguments": { "name": name } }));
    assert!(http.post(&session, &view("deploy")).contains("Run the tests."));
    assert_eq!(&http.post(&session, &view(&"x".repeat(4 << 20)))[9..12], "413");
}

#[test]
fn web_pages_are_kept_out() {
    let world = World::new();
    let http = Http::start(&world, "");
    assert_eq!(http.status(&[("Origin", &format!("http://{}", http.address))]), "200");
    assert_eq!(http.status(&[("Host", "localhost:9")]), "200");
    assert_eq!(http.status(&[("Host", "rebound.example")]), "403");
    for origin in ["https://page.example", "http://localhost:9", "null"] {
        assert_eq!(http.status(&[("Origin", origin)]), "403", "{origin}");
    }
}

#[test]
fn a_token_is_checked_when_set_and_required_off_loopback() {
    let world = World::new();
    let http = Http::start(&world, "sesame\n");
    assert_eq!(http.status(&[]), "401");
    for (credentials, status) in [("Bearer sesame", "200"), ("Bearer sesam", "401"), ("Basic sesame", "401")]
    {
        assert_eq!(http.status(&[("Authorization", credentials)]), status, "{credentials}");
    }
    let refused = world.soul(&["mcp", "--http", "0.0.0.0:0"]).exits(2);
    assert!(refused.stderr.contains("SOUL_MCP_TOKEN"), "{refused:?}");
}
