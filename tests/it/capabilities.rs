//! What all capabilities share: grants, contracts, records and tools. `network.diagnose` stands for them.

use std::{io::Read, net::TcpListener};

use serde_json::{Value, json};
use soul::capability::ALL;

use crate::world::World;

const NETWORK: &str = "network.diagnose";

impl World {
    /// The result of a call that must give one.
    pub fn call(&self, id: &str, input: Value) -> Value {
        self.soul(&["run", id, &input.to_string(), "--json"]).ok().json()["value"].take()
    }

    /// The name of the rule that refuses a call.
    pub fn refused_by(&self, id: &str, input: Value) -> String {
        let run = self.soul(&["run", id, &input.to_string(), "--json"]).exits(1).json();
        run["rule"].as_str().unwrap_or_else(|| panic!("{input} was not refused: {run}")).into()
    }

    fn state_of(&self, id: &str) -> Value {
        self.soul(&["show", id, "--json"]).ok().json()["state"].take()
    }
}

fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// The probe is a loopback port, so that no test can reach the default one.
fn granted() -> (World, TcpListener) {
    let (world, (probe, port)) = (World::new(), listener());
    world.soul(&["grant", NETWORK, &format!("127.0.0.1:{port}")]).ok();
    (world, probe)
}

#[test]
fn each_is_unavailable_and_says_what_it_needs_until_it_is_granted() {
    let world = World::new();
    let active = world.soul(&["active", "--json"]).ok().json();
    let mut client = world.mcp(&[]);
    for native in ALL {
        let id = native.contract.id;
        let entry = active.as_array().unwrap().iter().find(|entry| entry["name"] == id).unwrap();
        assert_eq!([&entry["state"], &entry["tier"], &entry["kind"]], ["unavailable", "built-in", "native"]);
        assert!(entry["reason"].as_str().unwrap().contains(&format!("soul grant {id}")));
        assert!(world.soul(&["run", id, "{}"]).exits(1).stderr.contains(&format!("grants.{id}")));
        assert!(client.refusal(&native.tool_name(), json!({})).to_string().contains("soul grant"));
        assert!(!world.soul(&["prompt"]).ok().stdout.contains(id));

        let shown = world.soul(&["show", id]).ok().stdout;
        assert!(native.contract.rules.iter().all(|rule| shown.contains(rule.text)), "{shown}");
        let example = serde_json::from_str(native.contract.example).unwrap();
        assert!(jsonschema::is_valid(&native.schema().into(), &example), "{id}");
    }
}

#[test]
fn only_the_users_own_settings_grant() {
    let world = World::new();
    world.write(".soul/config.yaml", "grants:\n  network.diagnose: {probe: '127.0.0.1:1'}\n");
    world.commit("Try to grant");
    assert_eq!(world.state_of(NETWORK), "unavailable");

    for (grant, state) in
        [("", "unavailable"), ("{prob: x}", "unavailable"), ("{probe: '127.0.0.1:1'}", "live")]
    {
        std::fs::write(world.home.settings_path(), format!("grants:\n  {NETWORK}: {grant}\n")).unwrap();
        assert_eq!(world.state_of(NETWORK), state, "{grant}");
    }
    world.soul(&["disable", NETWORK]).ok();
    assert!(world.soul(&["run", NETWORK, "{}"]).exits(1).stderr.contains("is disabled"));
    world.soul(&["enable", NETWORK]).ok();
    world.soul(&["grant", NETWORK, "--revoke"]).ok();
    assert_eq!(world.state_of(NETWORK), "unavailable");
}

#[test]
fn a_grant_reaches_a_running_server_as_a_typed_tool_and_a_revoke_takes_it_away() {
    let world = World::new();
    let mut client = world.mcp(&[]);
    let tool = |tools: Vec<Value>| tools.into_iter().find(|tool| tool["name"] == "network_diagnose");
    assert_eq!(tool(client.list("tools")), None);

    world.soul(&["grant", NETWORK, "127.0.0.1:1"]).ok();
    client.notice("tools/list_changed");
    let listed = tool(client.list("tools")).unwrap();
    assert_eq!(listed["inputSchema"]["required"], json!(["action"]));
    assert_eq!(listed["annotations"]["openWorldHint"], true);
    assert!(client.call("network_diagnose", json!({ "action": "local" })).to_string().contains("127.0.0.1"));
    // That tool is marked as pure, so a host may never ask about it.
    let by_script = client.refusal("skill_run", json!({ "name": NETWORK, "input": { "action": "local" } }));
    assert!(by_script.to_string().contains("network_diagnose"));

    world.soul(&["grant", NETWORK, "--revoke"]).ok();
    assert!(
        client.refusal("network_diagnose", json!({ "action": "local" })).to_string().contains("unavailable")
    );
}

#[test]
fn a_granted_one_is_found_and_keeps_a_record_but_is_no_folder() {
    let (world, _probe) = granted();
    world.call(NETWORK, json!({ "action": "local" }));
    world.refused_by(NETWORK, json!({ "action": "reboot" }));
    let stats = world.soul(&["stats", NETWORK, "--json"]).ok().json();
    assert_eq!([&stats[0]["runs"], &stats[0]["successes"]], [1, 1]);

    assert_eq!(world.soul(&["search", "TCP port routes", "--json"]).ok().json()[0]["name"], NETWORK);
    let folder = world.root.with_file_name("agent");
    world.soul(&["connect", "--dir", folder.to_str().unwrap(), "--built-ins", "--yes"]).ok();
    assert!(folder.join("drafting-skills").exists() && !folder.join(NETWORK).exists());
}

#[test]
fn a_connection_carries_nothing_and_a_closed_port_is_an_answer() {
    let ((world, probe), (server, port)) = (granted(), listener());
    let connect = json!({ "action": "connect", "host": "127.0.0.1", "port": port });
    for (input, listener) in [(connect.clone(), server), (json!({ "action": "probe" }), probe)] {
        assert_eq!(world.call(NETWORK, input)["reachable"], true);
        assert_eq!(listener.accept().unwrap().0.read(&mut [0]).unwrap(), 0);
    }
    let closed = world.call(NETWORK, connect);
    assert!(closed["reachable"] == false && closed["error"].is_string(), "{closed}");
    let resolved = world.call(NETWORK, json!({ "action": "resolve", "host": "localhost" }));
    assert!(resolved["addresses"].as_array().unwrap().contains(&json!("127.0.0.1")));
}

#[test]
fn the_network_refuses_all_but_one_plain_question() {
    let (world, probe) = granted();
    let port = probe.local_addr().unwrap().port();
    for (rule, input) in [
        ("one-target", json!({ "action": "connect", "host": "127.0.0.0/30", "port": port })),
        ("one-target", json!({ "action": "connect", "host": "127.0.0.1", "port": [port, port] })),
        ("one-target", json!({ "action": "resolve", "hosts": ["localhost"] })),
        ("host", json!({ "action": "resolve", "host": "http://localhost" })),
        ("option", json!({ "action": "resolve", "host": "-localhost" })),
        ("no-monitoring", json!({ "action": "probe", "count": 5 })),
        ("read-only", json!({ "action": "probe", "payload": "x" })),
        ("read-only", json!({ "action": "flush" })),
        ("input", json!({ "action": "probe", "host": "localhost" })),
        ("input", json!(["probe"])),
    ] {
        assert_eq!(world.refused_by(NETWORK, input.clone()), rule, "{input}");
    }
    probe.set_nonblocking(true).unwrap();
    assert!(probe.accept().is_err());

    (0..10).for_each(|_| drop(world.call(NETWORK, json!({ "action": "probe" }))));
    assert_eq!(world.refused_by(NETWORK, json!({ "action": "probe" })), "no-monitoring");
}
