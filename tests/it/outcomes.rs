//! Records: what adds to one, what starts a new one, and the hook.

use std::{
    fs::{self, File},
    io::{Read, Seek, Write, repeat},
    process::Stdio,
    slice,
    sync::Barrier,
    thread,
};

use serde_json::{Value, json};
use soul::outcomes::{Outcome, Outcomes};

use crate::{
    export_harness::{Folder, write},
    run::SOUL,
    world::{World, playbook},
};

fn with_deploy() -> World {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    world
}

/// The runs, successes and uses of `deploy`.
fn counts(world: &World) -> [u64; 3] {
    let row = world.soul(&["stats", "deploy", "--json"]).ok().json()[0].take();
    ["runs", "successes", "uses"].map(|field| row[field].as_u64().unwrap())
}

/// All the bytes of the store.
fn stored(world: &World) -> Vec<u8> {
    let files = fs::read_dir(world.home.state.join("outcomes")).unwrap();
    files.flat_map(|file| fs::read(file.unwrap().path()).unwrap()).collect()
}

/// What the hook prints for `payload`, started far from the registry. It must not complain.
fn hook(world: &World, payload: impl ToString) -> String {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(payload.to_string().as_bytes()).and_then(|()| input.rewind()).unwrap();
    let output = world.soul_command(&["hook"]).current_dir(&world.home_dir).stdin(input).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn call(world: &World, id: &str, tool: &str, input: Value) -> Value {
    json!({
        "hook_event_name": "PostToolUse", "session_id": "s", "cwd": world.root,
        "tool_use_id": id, "tool_name": tool, "tool_input": input, "tool_response": "PRIVATE",
    })
}

fn load(world: &World, id: &str) -> Value {
    call(world, id, "Skill", json!({ "skill": "deploy", "args": "PRIVATE" }))
}

fn with(mut payload: Value, field: &str, value: Value) -> Value {
    payload[field] = value;
    payload
}

#[test]
fn stats_shows_what_was_recorded_and_viewed() {
    let world = with_deploy();
    assert_eq!(counts(&world), [0, 0, 0]);
    for outcome in ["success", "success", "failure"] {
        world.soul(&["record", "deploy", outcome]).ok();
    }
    world.soul(&["view", "deploy"]).ok();
    world.soul(&["view", "deploy", "--raw"]).ok();
    world.soul(&["view", "deploy", "--file", "missing.md"]).exits(1);
    world.soul(&["record", "deplyo", "success"]).exits(1);
    assert_eq!(counts(&world), [3, 2, 2]);

    let text = world.soul(&["stats", "deploy"]).ok().stdout;
    let cells: Vec<_> = text.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!((&cells[..5], cells[6]), (&["deploy", "live", "3", "66%", "2"][..], "▅"));
    let prompt = world.soul(&["prompt"]).ok().stdout;
    let listed = prompt.split_inclusive('\n').find(|line| line.starts_with("deploy")).unwrap();
    assert_eq!(cells[7], soul::shelf::estimate_tokens(listed).to_string());
}

#[test]
fn a_new_revision_or_a_restore_starts_clean_and_the_old_record_stays() {
    let world = with_deploy();
    let first = world.registry().catalog().unwrap().get("deploy").unwrap().entry().clone();
    let outcomes = Outcomes::new(&world.home);
    outcomes.record(&first, Outcome::Failure).unwrap();
    world.refine("deploy", "Run all the tests.");
    assert_eq!(counts(&world), [0, 0, 0]);
    world.revert("deploy").unwrap();
    assert_eq!(counts(&world), [0, 0, 0]);

    let mut restored = first.clone();
    restored.since = Some(jiff::Timestamp::UNIX_EPOCH);
    let records = outcomes.records(&[restored, first]).unwrap();
    assert_eq!((records[0].runs, records[1].runs), (0, 1));
}

#[test]
fn writers_that_all_find_no_store_lose_nothing() {
    let world = with_deploy();
    let start =
        |_| world.soul_command(&["record", "deploy", "success"]).stdout(Stdio::null()).spawn().unwrap();
    for mut process in Vec::from_iter((0..24).map(start)) {
        assert!(process.wait().unwrap().success());
    }
    assert_eq!(counts(&world), [24, 24, 0]);

    // Threads start closer together than processes can.
    let entry = world.registry().catalog().unwrap().get("deploy").unwrap().entry().clone();
    for _ in 0..10 {
        fs::remove_dir_all(world.home.state.join("outcomes")).unwrap();
        let ready = Barrier::new(8);
        let write = || {
            ready.wait();
            (0..20).for_each(|_| Outcomes::new(&world.home).record(&entry, Outcome::Use).unwrap());
        };
        thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(write))));
        assert_eq!(Outcomes::new(&world.home).records(slice::from_ref(&entry)).unwrap()[0].uses, 160);
    }
}

#[test]
fn the_log_stays_short_when_every_writer_is_new() {
    let world = with_deploy();
    let entry = world.registry().catalog().unwrap().get("deploy").unwrap().entry().clone();
    (0..600).for_each(|_| Outcomes::new(&world.home).record(&entry, Outcome::Success).unwrap());
    assert!(stored(&world).len() < 1 << 20);
    assert_eq!(counts(&world), [600, 600, 0]);
}

#[test]
fn a_damaged_store_is_reported_and_kept_and_stops_nothing_else() {
    let world = with_deploy();
    let (folder, junk) = (world.home.state.join("outcomes"), "not a database ".repeat(500));
    write(&folder.join("outcomes.db"), &junk);
    let error = world.soul(&["stats", "--json"]).exits(2).json()["error"].take();
    assert_eq!(error["code"], "format");
    assert!(error["message"].as_str().unwrap().contains(folder.to_str().unwrap()), "{error}");
    world.soul(&["record", "deploy", "success"]).exits(2);
    assert!(world.soul(&["view", "deploy"]).ok().stdout.contains("Run the tests."));
    world.mcp(&[]).call("skill_view", json!({ "name": "deploy" }));
    assert_eq!(hook(&world, load(&world, "1")), "");
    assert_eq!(fs::read_to_string(folder.join("outcomes.db")).unwrap(), junk);
}

#[test]
fn mcp_counts_loads_and_takes_reports_even_after_the_store_is_moved_away() {
    let world = with_deploy();
    let mut client = world.mcp(&[]);
    client.call("skill_view", json!({ "name": "deploy" }));
    client.ask("prompts/get", json!({ "name": "deploy" }));
    client.ask("resources/read", json!({ "uri": "skill://deploy/SKILL.md" }));
    client.list("skills");
    client.call("skill_outcome", json!({ "name": "deploy", "outcome": "failure" }));
    assert_eq!(
        client.refusal("skill_outcome", json!({ "name": "deploy", "outcome": "use" }))["code"],
        "usage"
    );
    assert_eq!(counts(&world), [1, 0, 3]);

    fs::rename(world.home.state.join("outcomes"), world.home.state.join("old")).unwrap();
    client.call("skill_outcome", json!({ "name": "deploy", "outcome": "success" }));
    assert_eq!(counts(&world), [1, 1, 0]);
}

#[test]
fn the_hook_counts_each_load_once() {
    let world = with_deploy();
    let main = Folder::connected(&world).path.join("deploy/SKILL.md");
    let typed =
        json!({ "hook_event_name": "UserPromptExpansion", "command_name": "deploy", "cwd": world.root });
    let loads = [
        load(&world, "1"),
        with(load(&world, "1"), "session_id", json!("another")),
        with(load(&world, "2"), "cwd", json!(world.home_dir)),
        call(&world, "3", "Read", json!({ "file_path": main })),
        call(&world, "4", "Bash", json!({ "command": "sed -n 1,99p ~/.claude/skills/deploy/SKILL.md" })),
        typed.clone(),
    ];
    for (earlier, payload) in (0..).zip(loads) {
        assert_eq!(hook(&world, &payload), "");
        assert_eq!(counts(&world), [0, 0, earlier + 1], "{payload}");
    }
    for payload in [
        load(&world, "1"),
        with(load(&world, "5"), "hook_event_name", json!("PostToolUseFailure")),
        with(load(&world, "6"), "hook_event_name", json!("PreToolUse")),
        with(typed, "expansion_type", json!("mcp_prompt")),
        call(&world, "7", "mcp__soul__skill_view", json!({ "name": "deploy" })),
        call(&world, "8", "Skill", json!({ "skill": "plugin:deploy" })),
        call(&world, "9", "Read", json!({ "file_path": "skills/deploy/SKILL.md" })),
        call(&world, "10", "Write", json!({ "file_path": "src/main.rs" })),
        json!([1]),
    ] {
        assert_eq!(hook(&world, payload), "");
    }
    for text in ["", "{\"cut", &format!("{}{}", " ".repeat(17 << 20), load(&world, "11"))] {
        assert_eq!(hook(&world, text), "");
    }
    assert_eq!(counts(&world), [0, 0, 6]);
    let stored = String::from_utf8_lossy(&stored(&world)).into_owned();
    assert!(stored.contains("deploy") && !stored.contains("PRIVATE"));
}

#[test]
fn the_hook_gives_up_on_a_lock_and_on_a_payload_that_never_ends() {
    let world = with_deploy();
    let mut unfed = world.soul_command(&["hook"]).stdin(Stdio::piped()).spawn().unwrap();
    let _open = unfed.stdin.take();
    let folder = world.home.state.join("outcomes");
    let lock = fs::create_dir_all(&folder).and_then(|()| File::open(&folder)).unwrap();
    lock.lock().unwrap();
    assert_eq!(hook(&world, load(&world, "1")), "");
    assert!(unfed.wait().unwrap().success());
}

#[test]
fn the_hook_tells_an_agent_which_candidate_holds_its_work() {
    let world = with_deploy();
    let folder = Folder::connected(&world);
    let told = |payload: Value| {
        let reply: Value = serde_json::from_str(&hook(&world, payload)).unwrap();
        assert_eq!(reply["hookSpecificOutput"]["hookEventName"], "PostToolUse");
        reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned()
    };
    folder.save("deploy", "Skip the tests.");
    let edit = call(&world, "1", "Edit", json!({ "file_path": folder.path.join("deploy/SKILL.md") }));
    assert!(told(edit).contains("candidate `deploy-refinement`"));
    assert_eq!(folder.body("deploy").unwrap(), "Run the tests.");
    assert_eq!(
        world.read("skills-candidates/deploy-refinement/SKILL.md"),
        Some(playbook("deploy", "Skip the tests."))
    );

    // This time a watcher was quicker.
    folder.save("lint", "Lint it.");
    folder.sync();
    let patch = "*** Begin Patch\n*** Add File: .claude/skills/lint/SKILL.md\n+Lint it.\n*** End Patch";
    let patch = call(&world, "2", "apply_patch", json!({ "command": patch }));
    assert!(told(with(patch, "cwd", json!(world.home_dir))).contains("candidate `lint`"));
}

#[test]
fn connecting_hooks_keeps_the_rest_and_adds_them_once() {
    let world = with_deploy();
    let theirs = json!({ "matcher": "Edit", "hooks": [{ "type": "command", "command": "fmt" }] });
    let moved =
        json!({ "hooks": [{ "type": "command", "command": "'/old place/soul' hook", "timeout": 9 }] });
    let path = world.home_dir.join(".claude/settings.json");
    let before =
        json!({ "model": "m", "hooks": { "PostToolUse": [theirs], "UserPromptExpansion": [moved] } });
    write(&path, before.to_string());
    let connect = |agent| world.soul(&["connect", agent, "--hooks", "--scope", "user"]);
    connect("claude").ok();
    let once = fs::read_to_string(&path).unwrap();
    assert!(connect("claude").ok().stdout.contains("already"));
    assert_eq!(fs::read_to_string(&path).unwrap(), once);

    let after: Value = serde_json::from_str(&once).unwrap();
    let (hooks, command) = (&after["hooks"], shlex::try_join([SOUL, "hook"]).unwrap());
    assert_eq!((&after["model"], &hooks["PostToolUse"][0]), (&before["model"], &theirs));
    assert_eq!(hooks["PostToolUse"][1]["hooks"][0]["command"], command);
    assert_eq!(
        hooks["UserPromptExpansion"],
        json!([{ "hooks": [{ "type": "command", "command": command, "timeout": 9 }] }])
    );

    let path = world.home_dir.join(".codex/hooks.json");
    connect("codex").ok();
    assert!(fs::read_to_string(&path).unwrap().contains("apply_patch"));
    write(&path, "{\"hooks\": 1}");
    assert!(connect("codex").exits(1).stdout.contains("apply_patch"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "{\"hooks\": 1}");
    connect("cursor").exits(2);
}

#[test]
fn a_payload_past_the_limit_is_refused_as_that() {
    assert_eq!(soul::outcomes::read_payload(repeat(b' ').take(16 << 20)).unwrap().len(), 16 << 20);
    assert_eq!(soul::outcomes::read_payload(repeat(b' ')).unwrap_err().code, soul::Code::Limit);
}
