//! The tools of `soul mcp`.

use serde_json::{Value, json};
use soul::skill::Provenance;

use crate::world::{World, playbook};

fn submission(action: &str, name: &str, body: &str) -> Value {
    json!({ "action": action, "name": name, "content": playbook(name, body) })
}

#[test]
fn a_draft_is_served_only_once_a_person_approves_it() {
    let world = World::new();
    let mut client = world.mcp(&[]);
    let mut draft = submission("draft", "deploy", "Ship $ARGUMENTS by zeppelin.");
    draft["files"] = json!({ "notes/why.md": "It floats." });
    assert_eq!(
        client.call("skill_manager", draft.clone())["structuredContent"]["candidate"]["state"],
        "ready"
    );
    assert_eq!(world.registry().candidate("deploy").unwrap().provenance, Provenance::Agent);
    assert_eq!(client.refusal("skill_manager", draft)["code"], "exists");
    assert_eq!(client.refusal("skill_view", json!({ "name": "deploy" }))["code"], "not-found");
    let search = json!({ "query": "zeppelin" });
    assert_eq!(client.call("skill_search", search.clone())["structuredContent"]["skills"], json!([]));

    world.approve("deploy").unwrap();
    assert_eq!(client.call("skill_search", search)["structuredContent"]["skills"][0]["name"], "deploy");
    let file = client.call("skill_view", json!({ "name": "deploy", "file": "notes/why.md" }));
    assert_eq!(file["content"][0]["text"], "It floats.");

    client.call("skill_manager", submission("refine", "deploy", "Ship by barge."));
    assert_eq!(world.queue(), ["deploy-refinement"]);
    let view = client.call("skill_view", json!({ "name": "deploy", "arguments": "v2" }));
    assert!(view["content"][0]["text"].as_str().unwrap().contains("Ship v2 by zeppelin."));
}

#[test]
fn unsigned_text_is_in_no_answer() {
    let world = World::new();
    world.publish("paused", "Go.");
    world.soul(&["disable", "paused", "--reason", "UNSIGNED"]).ok();
    let text = "---\nname: pending\ndescription: UNSIGNED\n---\nSee [this](UNSIGNED.md).\n";
    world.write("skills-candidates/pending/SKILL.md", text);

    let mut client = world.mcp(&[]);
    let inventory = client.call("skill_inventory", json!({}))["structuredContent"].take();
    assert_eq!(inventory["proposals"], json!([]));
    assert_eq!(inventory["candidates"][0]["id"], "pending");
    assert_eq!(inventory["candidates"][0]["findings"], json!(["dead-link"]));
    assert!(!inventory.to_string().contains("UNSIGNED"), "{inventory}");
    assert_eq!(client.refusal("skill_view", json!({ "name": "paused" }))["message"], "`paused` is disabled");
}

#[test]
fn bad_calls_are_refused_and_write_nothing() {
    let world = World::new();
    world.publish("deploy", "Go.");
    let mut client = world.mcp(&[]);
    for arguments in [
        json!({ "name": "../skills/deploy" }),
        json!({ "name": "deploy", "file": "../deploy/SKILL.md" }),
        json!({ "name": "x".repeat(100_000) }),
    ] {
        assert_eq!(client.refusal("skill_view", arguments)["code"], "not-found");
    }
    let mut escaping = submission("draft", "fresh", "Go.");
    escaping["files"] = json!({ "../other/SKILL.md": "Go." });
    for arguments in
        [submission("approve", "deploy", ""), submission("draft", "../x", "Go."), escaping, json!({})]
    {
        client.refusal("skill_manager", arguments);
    }
    let oversize =
        json!({ "name": "skill_manager", "arguments": submission("draft", "big", &"x".repeat(5 << 20)) });
    assert!(client.request("tools/call", oversize).is_err());
    assert_eq!(client.request("tools/call", json!({ "name": "approve" })).unwrap_err()["code"], -32602);
    assert!(world.queue().is_empty());
    world.assert_tidy();
}

#[test]
fn without_a_registry_a_draft_is_refused_with_the_way_forward() {
    let world = World::empty();
    let error = world.mcp(&[]).refusal("skill_manager", submission("draft", "deploy", "Go."));
    assert_eq!(error["code"], "no-registry");
    assert!(error["hint"].as_str().unwrap().contains("`soul up`"));
}
