//! `workspace.artifact.compose` and `soul confirm`. The rules on paths are tested in `files`.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    sync::Barrier,
    thread,
    time::Duration,
};

use jiff::SignedDuration;
use serde_json::{Value, json};
use soul::{
    Code,
    capability::{Moment, Preview, confirm, pending},
    skill::Digest,
};

use crate::{
    files::{COMPOSE, granted, while_swapping},
    world::{World, token},
};

fn file(path: &str, content: &str) -> Value {
    json!({ "path": path, "content": content })
}

fn compose(world: &World, path: &str, content: &str) -> Preview {
    let id = world.call(COMPOSE, file(path, content))["preview"].take();
    pending(&world.home, Moment::now()).unwrap().into_iter().find(|it| it.id == id).unwrap()
}

fn refusal(world: &World, token: &str) -> Value {
    world.soul(&["confirm", token, "--yes", "--json"]).exits(1).json()["error"]["code"].take()
}

#[test]
fn a_person_sees_the_text_and_writes_it_once_with_a_token_that_the_agent_never_gets() {
    let (world, text) = (granted(), "# Hi\r\n\u{1B}[2Ja\u{202E}b");
    let input = file("notes/a.md", text);
    let runs = ["-v", "--json"].map(|flag| world.soul(&["run", COMPOSE, &input.to_string(), flag]).ok());
    let told = format!("{runs:?} {}", world.mcp(&[]).call("workspace_artifact_compose", input));
    let waiting = world.soul(&["confirm", "--json"]).ok().json();
    let tokens: Vec<_> = waiting.as_array().unwrap().iter().map(|it| it["token"].as_str().unwrap()).collect();
    assert!(tokens.len() == 3 && tokens.iter().all(|token| !told.contains(token)), "{told}");
    let result = runs[1].json()["value"].take();
    assert!(result["digest"] == json!(Digest::of(text)) && result["bytes"] == text.len());
    assert_eq!(refusal(&world, result["preview"].as_str().unwrap()), "not-found");
    assert!(world.soul(&["confirm"]).ok().stdout.contains(tokens[0]));

    let shown = world.soul(&["confirm", tokens[0]]).exits(1).stderr;
    assert!(shown.contains("| # Hi\n| <U+001B>[2Ja<U+202E>b\n") && shown.contains("--yes"), "{shown}");
    assert_eq!(world.read("notes/a.md"), None);
    world.soul(&["confirm", tokens[0], "--yes"]).ok();
    assert_eq!(refusal(&world, tokens[1]), "exists");
    assert_eq!(world.read("notes/a.md").unwrap(), text);

    fs::remove_file(world.root.join("notes/a.md")).unwrap();
    world.soul(&["confirm", tokens[1], "--discard"]).ok();
    assert_eq!([refusal(&world, tokens[0]), refusal(&world, tokens[1])], ["not-found"; 2]);
    assert_eq!(fs::read_dir(world.root.join("notes")).unwrap().count(), 1);
}

#[test]
fn it_takes_only_a_new_small_text_file() {
    let world = granted();
    for (rule, input) in [
        ("type", file("a.sh", "")),
        ("type", file("md", "")),
        ("type", file("a.txt", "\0")),
        ("json", file("a.JSON", "{} x")),
        ("secret-content", file("a.md", &token())),
        ("no-overwrite", file("notes/plan.md", "")),
        ("no-overwrite", json!({ "path": "a.md", "content": "", "overwrite": true })),
        ("person-confirms", json!({ "path": "a.md", "content": "", "confirm": true })),
        ("input", file(&format!("{}.md", "a".repeat(253)), "")),
    ] {
        assert_eq!(world.refused_by(COMPOSE, input.clone()), rule, "{input}");
    }
    let (mut client, tool) = (world.mcp(&[]), "workspace_artifact_compose");
    let over = file("a.md", &"a".repeat((256 << 10) + 1));
    let over = client.ask("tools/call", json!({ "name": tool, "arguments": over }));
    assert!(over.to_string().contains("`size`"), "{over}");
    assert_eq!(pending(&world.home, Moment::now()).unwrap(), []);

    client.call(tool, file("a.md", &"\"\n".repeat(128 << 10)));
    (1..32).for_each(|_| drop(client.call(tool, file("a.json", "[1]"))));
    assert_eq!(world.refused_by(COMPOSE, file("a.md", "")), "pending");
    confirm(&world.home, &pending(&world.home, Moment::now()).unwrap()[0].token, Moment::now()).unwrap();
    assert_eq!(world.read("a.md").unwrap().len(), 256 << 10);
    compose(&world, "b.txt", "");
}

#[test]
fn it_is_no_way_round_review() {
    let world = World::new();
    world.publish("deploy", "Run the tests.");
    let agent = world.home_dir.join("agent");
    fs::create_dir(&agent).unwrap();
    world.soul(&["grant", COMPOSE, ".."]).ok();
    let earlier = compose(&world, "agent/a.md", "");
    world.soul(&["connect", "--dir", agent.to_str().unwrap(), "--yes"]).ok();
    for path in ["registry/skills/a.md", "registry/skills/deploy/a.md", "agent/a.md", "agent/deploy/a.md"] {
        assert_eq!(world.refused_by(COMPOSE, file(path, "")), "review", "{path}");
    }
    assert_eq!(refusal(&world, &earlier.token), "blocked");
    compose(&world, "registry/report.md", "");
}

#[test]
fn a_token_fits_only_its_own_bytes_and_path_which_are_kept_private() {
    let world = granted();
    let preview = compose(&world, "first.md", "Honest");
    let stored = world.home.state.join("previews-v1").join(&preview.id);
    for path in [&*stored, stored.parent().unwrap()] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
    let original = fs::read_to_string(&stored).unwrap();
    let forged = original.replace("Honest", "Forged");
    let with_digest = forged.replace(&preview.digest.to_string(), &Digest::of("Forged").to_string());
    for changed in [forged, with_digest, original.replace("first.md", "other.md")] {
        fs::write(&stored, changed).unwrap();
        assert_eq!(refusal(&world, &preview.token), "superseded");
    }
    fs::write(&stored, original).unwrap();
    world.soul(&["confirm", &preview.token, "--yes"]).ok();
}

#[test]
fn a_token_lasts_fifteen_minutes_by_either_clock_and_does_not_come_back() {
    let world = granted();
    for (wall, uptime, works) in [(14, 14, true), (15, 0, false), (5, 15, false), (-60, 0, false)] {
        let (token, now) = (compose(&world, &format!("{wall}.md"), "").token, Moment::now());
        let (wall, uptime) = (SignedDuration::from_mins(wall), Duration::from_secs(uptime * 60));
        let later = Moment { wall: now.wall + wall, uptime: now.uptime + uptime };
        assert_eq!(confirm(&world.home, &token, later).is_ok(), works, "{wall} {uptime:?}");
        assert_eq!(refusal(&world, &token), "not-found");
    }
}

#[test]
fn confirming_checks_the_grant_again() {
    let world = granted();
    let token = compose(&world, "a.md", "A").token;
    world.soul(&["disable", COMPOSE]).ok();
    assert_eq!(refusal(&world, &token), "inactive");
    world.soul(&["enable", COMPOSE]).ok();
    world.soul(&["grant", COMPOSE, "--revoke"]).ok();
    assert_eq!(refusal(&world, &token), "inactive");
    world.soul(&["grant", COMPOSE, "notes"]).ok();
    assert_eq!(confirm(&world.home, &token, Moment::now()).unwrap_err().code, Code::Blocked);
    world.soul(&["grant", COMPOSE, "."]).ok();
    world.soul(&["confirm", &token, "--yes"]).ok();
}

#[test]
fn of_racing_confirms_only_one_finds_the_token() {
    let (world, start) = (granted(), Barrier::new(8));
    let token = compose(&world, "a.md", "A").token;
    let race = || {
        start.wait();
        confirm(&world.home, &token, Moment::now()).err().map(|error| error.code)
    };
    let ends = thread::scope(|scope| [(); 8].map(|()| scope.spawn(race)).map(|it| it.join().unwrap()));
    assert_eq!(ends.into_iter().flatten().collect::<Vec<_>>(), [Code::NotFound; 7]);
    assert_eq!(world.read("a.md").unwrap(), "A");
}

#[test]
fn a_link_swapped_in_during_a_confirm_is_never_written_through() {
    let world = granted();
    let tokens: Vec<_> = (0..20).map(|it| compose(&world, &format!("notes/{it}.md"), "").token).collect();
    fs::create_dir(world.root.join(".private")).unwrap();
    symlink(".private", world.root.join("link")).unwrap();
    while_swapping(&world, &[["notes", "link"]], || {
        for token in &tokens {
            assert!((0..100_000).any(|_| confirm(&world.home, token, Moment::now()).is_ok()));
        }
    });
    assert_eq!(fs::read_dir(world.root.join(".private")).unwrap().count(), 0);
}
