//! `soul mcp` on stdio: skills, resources, prompts and notices.

use serde_json::{Value, json};
use soul::skill::Digest;

use crate::{
    mcp_client::{Client, hello},
    world::{World, playbook},
};

impl World {
    /// A session with `soul mcp`, started with these flags.
    pub fn mcp(&self, flags: &[&str]) -> Client {
        Client::start(self.soul_command(&["mcp"]).args(flags))
    }

    fn approve_all(&self) {
        self.soul_as("alice", &["approve", "--all", "--yes"]).ok();
    }
}

/// The names in a listing.
fn names(client: &mut Client, kind: &str) -> Vec<String> {
    let name = |item: &Value| item.get("frontmatter").unwrap_or(item)["name"].as_str().unwrap().to_owned();
    client.list(kind).iter().map(name).collect()
}

fn lists(client: &mut Client, kind: &str, name: &str) -> bool {
    names(client, kind).contains(&name.into())
}

#[test]
fn every_revision_is_spoken_and_a_silent_client_is_no_failure() {
    let world = World::empty();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let info = Client::spawn(&mut world.soul_command(&["mcp"])).ask("initialize", hello(revision));
        assert_eq!(info["protocolVersion"], revision);
        assert_eq!(info["capabilities"]["prompts"]["listChanged"], true);
    }
    assert_eq!(world.soul(&["mcp"]).ok().stdout, "");
}

#[test]
fn a_manifest_describes_the_signed_bytes_that_are_served() {
    let world = World::new();
    world.write("skills-candidates/deploy/notes/50% #1?.md", "one\r\ntwo\r\n");
    world.write("skills-candidates/deploy/logo.png", [0xff, 0, 1]);
    world.publish("deploy", "Run the tests.");
    world.edit("deploy", "Skip the tests.");

    let mut client = world.mcp(&[]);
    let manifest = client.ask("skills/get", json!({ "uri": "skill://deploy/SKILL.md" }))["skill"].take();
    assert!(client.list("skills").contains(&manifest));
    let mut read = |at: usize| {
        client.ask("resources/read", json!({ "uri": manifest["resources"][at]["uri"] }))["contents"][0].take()
    };
    assert_eq!(read(0)["text"], playbook("deploy", "Run the tests."));
    assert_eq!(read(1)["blob"], "/wAB");
    assert_eq!(read(2)["text"], "one\r\ntwo\r\n");
    assert_eq!(manifest["resources"][2]["digest"], format!("sha256:{}", Digest::of("one\r\ntwo\r\n")));

    let folder = client.ask("resources/directory/read", json!({ "uri": "skill://deploy" }));
    assert_eq!(
        folder["resources"][2],
        json!({ "uri": "skill://deploy/notes", "name": "notes", "mimeType": "inode/directory" })
    );
    for uri in
        ["skill://deploy/../deploy/SKILL.md", "skill://deploy/%2e%2e/x", "skill://../skills/deploy", "deploy"]
    {
        assert_eq!(client.request("resources/read", json!({ "uri": uri })).unwrap_err()["code"], -32002);
    }
}

#[test]
fn a_skill_that_a_host_would_refuse_is_served_without_a_manifest() {
    let world = World::new();
    let misfits = [
        ("prose", "---\nname: prose\ndescription: Use when: asked\n---\nGo.\n".into()),
        ("bare", "# Bare\n\nNo frontmatter.\n".into()),
        ("404", playbook("404", "Go.")),
        ("marked", format!("\u{feff}{}", playbook("marked", "Go."))),
        ("octal", "---\nname: octal\ndescription: Counts.\nversion: 010\n---\nGo.\n".into()),
        ("crowded", playbook("crowded", "Go.")),
    ];
    misfits.iter().for_each(|(name, text)| world.write(&format!("skills-candidates/{name}/SKILL.md"), text));
    (0..512).for_each(|number| world.write(&format!("skills-candidates/crowded/{number}.txt"), "x"));
    world.write("skills-candidates/windows/SKILL.md", playbook("windows", "Go.").replace('\n', "\r\n"));
    world.approve_all();

    let mut client = world.mcp(&[]);
    assert!(lists(&mut client, "skills", "windows"));
    for (name, _) in misfits {
        let listed = ["skills", "resources", "prompts"].map(|kind| lists(&mut client, kind, name));
        assert_eq!(listed, [false, false, true], "{name}");
        let error = client.request("skills/get", json!({ "uri": format!("skill://{name}/SKILL.md") }));
        assert!(error.unwrap_err()["message"].as_str().unwrap().contains("does not fit"), "{name}");
        client.call("skill_view", json!({ "name": name }));
    }
}

#[test]
fn a_cursor_keeps_its_place_when_skills_come_and_go() {
    let world = World::new();
    (0..260).for_each(|number| world.draft(&format!("a{number:03}"), "Go."));
    world.approve_all();
    let mut client = world.mcp(&[]);
    for kind in ["skills", "resources", "prompts"] {
        let names = names(&mut client, kind);
        assert!(names[..260].iter().enumerate().all(|(at, name)| *name == format!("a{at:03}")), "{kind}");
    }

    let cursor = client.ask("prompts/list", json!({}))["nextCursor"].take();
    world.remove_as("alice", "a249").unwrap();
    assert_eq!(client.ask("prompts/list", json!({ "cursor": cursor }))["prompts"][0]["name"], "a250");
    assert_eq!(client.request("skills/list", json!({ "cursor": "7" })).unwrap_err()["code"], -32602);

    let first = client.call("skill_inventory", json!({}))["structuredContent"].take();
    let second =
        client.call("skill_inventory", json!({ "lane": "live", "cursor": first["next_cursor"]["live"] }));
    assert_eq!(second["structuredContent"]["live"][0]["name"], "a050");
}

#[test]
fn toolsets_decide_what_every_method_offers() {
    let world = World::new();
    let text =
        "---\nname: surf\ndescription: Rides waves.\nrequires_toolsets: [board]\n---\nSurf $ARGUMENTS.\n";
    world.write("skills-candidates/surf/SKILL.md", text);
    world.approve_all();
    for (flags, offered) in [(&[][..], false), (&["--toolset", "board"], true)] {
        let mut client = world.mcp(flags);
        for kind in ["skills", "resources", "prompts"] {
            assert_eq!(lists(&mut client, kind, "surf"), offered, "{kind}");
        }
        for (method, params) in [
            ("skills/get", json!({ "uri": "skill://surf/SKILL.md" })),
            ("resources/read", json!({ "uri": "skill://surf/SKILL.md" })),
            ("resources/directory/read", json!({ "uri": "skill://surf" })),
        ] {
            assert_eq!(client.request(method, params).is_ok(), offered, "{method}");
        }
        let prompt =
            client.request("prompts/get", json!({ "name": "surf", "arguments": { "arguments": "home" } }));
        assert_eq!(prompt.is_ok_and(|it| it.to_string().contains("Surf home.")), offered);
        for (tool, arguments) in [
            ("skill_search", json!({ "query": "waves" })),
            ("skill_view", json!({ "name": "surf" })),
            ("skill_inventory", json!({})),
        ] {
            let result = client.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
            assert_eq!(result.to_string().contains("Rides waves."), offered, "{tool}");
        }
    }
}

#[test]
fn an_approval_and_a_revoke_reach_a_running_server() {
    let world = World::new();
    let (mut client, main) = (world.mcp(&[]), json!({ "uri": "skill://deploy/SKILL.md" }));
    assert!(!lists(&mut client, "skills", "deploy"));

    world.publish("deploy", "Run the tests.");
    client.notice("resources/list_changed");
    client.notice("prompts/list_changed");
    assert!(lists(&mut client, "skills", "deploy"));
    client.ask("resources/read", main.clone());

    world.remove_as("alice", "deploy").unwrap();
    client.notice("resources/list_changed");
    assert!(!lists(&mut client, "skills", "deploy"));
    assert!(client.request("resources/read", main).is_err());
}

#[test]
fn a_client_with_no_session_gets_notices_by_listening() {
    let world = World::new();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let mut client = Client::spawn(&mut world.soul_command(&["mcp"]));
    client.ask("prompts/list", json!({ "_meta": meta }));
    let params = json!({ "_meta": meta, "notifications": { "promptsListChanged": true } });
    client
        .send(&json!({ "jsonrpc": "2.0", "id": "ear", "method": "subscriptions/listen", "params": params }));
    client.notice("subscriptions/acknowledged");

    world.publish("deploy", "Run the tests.");
    client.notice("prompts/list_changed");
    assert!(client.ask("prompts/list", json!({ "_meta": meta })).to_string().contains("Looks after deploy."));
}
