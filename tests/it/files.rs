//! `files.inspect`, and the rules on paths that it shares with `workspace.artifact.compose`.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink, net::UnixListener},
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::{Value, json};

use crate::world::{World, token};

const FILES: &str = "files.inspect";
pub const COMPOSE: &str = "workspace.artifact.compose";

/// A world whose folder is granted to both.
pub fn granted() -> World {
    let world = World::empty();
    world.write("notes/plan.md", "Plan\n");
    for id in [FILES, COMPOSE] {
        world.soul(&["grant", id, "."]).ok();
    }
    world
}

fn ask(action: &str, path: impl AsRef<Path>) -> Value {
    json!({ "action": action, "path": path.as_ref() })
}

fn names(listing: &Value) -> Vec<&str> {
    listing["entries"].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap()).collect()
}

fn make_pipe(world: &World, name: &str) {
    assert!(world.command("mkfifo").arg(name).status().unwrap().success());
}

#[test]
fn it_lists_describes_and_reads_text_however_it_was_saved() {
    let world = granted();
    assert_eq!(names(&world.call(FILES, json!({ "action": "list" }))), ["notes"]);
    let described = world.call(FILES, ask("describe", world.root.join("notes/plan.md")));
    assert!(described["kind"] == "file" && described["bytes"] == 5 && described["modified"].is_string());
    assert_eq!(world.call(FILES, ask("read", "~/registry/./notes//plan.md"))["text"], "Plan\n");

    let wide = |text: &str| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [Vec::from("é\n"), "\u{FEFF}é\r\n".into(), wide("é\r\n")] {
        world.write("saved.txt", bytes);
        assert_eq!(world.call(FILES, ask("read", "saved.txt"))["text"], "é\n");
    }
    world.write("saved.txt", wide(&token()));
    assert_eq!(world.refused_by(FILES, ask("read", "saved.txt")), "secret-content");
}

#[test]
fn a_path_that_breaks_a_rule_is_refused_by_both_and_never_listed() {
    let world = granted();
    ["../registry-2/a.md", ".git/a.md", "credentials.json", "secrets/a.md", "a\u{202E}.md"]
        .iter()
        .for_each(|path| world.write(path, "x"));
    for (link, to) in
        [("inside.md", "notes/plan.md"), ("folder", "notes"), ("out", "../registry-2"), ("no.md", "x")]
    {
        symlink(to, world.root.join(link)).unwrap();
    }
    make_pipe(&world, "pipe.md");
    let _socket = UnixListener::bind(world.root.join("socket.md")).unwrap();
    // Some file systems take no such name.
    fs::write(world.root.join(OsStr::from_bytes(b"caf\xE9.md")), "x").ok();

    for (rule, paths) in [
        ("outside", &[world.home_dir.join("registry-2/a.md").to_str().unwrap(), "~/a.md"][..]),
        ("traversal", &["../registry-2/a.md", "notes/../notes/plan.md"]),
        ("hidden", &[".git/a.md", "notes/.a.md", "a\u{202E}.md", "a\0.md"]),
        ("symlink", &["inside.md", "folder/plan.md", "out/a.md", "out/", "no.md"]),
        ("secret-name", &["credentials.json", "secrets/a.md"]),
        ("special", &["pipe.md", "socket.md", "pipe.md/a.md"]),
        ("missing", &["nowhere/a.md", "notes/plan.md/a.md"]),
    ] {
        for path in paths {
            for action in ["list", "describe", "read"] {
                assert_eq!(world.refused_by(FILES, ask(action, path)), rule, "{action} {path}");
            }
            assert_eq!(world.refused_by(COMPOSE, json!({ "path": path, "content": "{}" })), rule, "{path}");
        }
    }
    assert_eq!(names(&world.call(FILES, ask("list", "."))), ["notes"]);
}

#[test]
fn it_reads_only_small_plain_text_and_changes_nothing() {
    let world = granted();
    world.write("full.txt", "a".repeat(32 << 10));
    world.write("over.txt", "a".repeat((32 << 10) + 1));
    world.write("logo.png", b"\x89PNG\0");
    world.write("leak.md", format!("Use\n{}", token()));
    assert_eq!(world.call(FILES, ask("read", "full.txt"))["text"].as_str().unwrap().len(), 32 << 10);
    for (rule, input) in [
        ("size", ask("read", "over.txt")),
        ("binary", ask("read", "logo.png")),
        ("secret-content", ask("read", "leak.md")),
        ("missing", ask("describe", "none.md")),
        ("no-recursion", ask("read", "notes")),
        ("no-recursion", json!({ "action": "list", "recursive": true })),
        ("read-only", ask("delete", "full.txt")),
        ("read-only", json!({ "action": "write", "path": "a.md", "content": "x" })),
        ("input", ask("list", "full.txt")),
        ("input", ask("read", "a/".repeat(3000))),
    ] {
        assert_eq!(world.refused_by(FILES, input.clone()), rule, "{input}");
    }
    let call = json!({ "name": "files_inspect", "arguments": ask("read", "leak.md") });
    let told = world.mcp(&[]).ask("tools/call", call).to_string();
    assert!(told.contains("line 2") && !told.contains(&token()), "{told}");
}

#[test]
fn a_listing_stops_at_its_bounds_and_says_so() {
    let world = granted();
    for (prefix, count, listed, truncated) in
        [("a", 100, 100, false), ("b", 101, 100, true), (".", 1001, 0, true)]
    {
        (0..count).for_each(|number| world.write(&format!("{count}/{prefix}{number}"), ""));
        let listing = world.call(FILES, ask("list", count.to_string()));
        assert_eq!((names(&listing).len(), &listing["truncated"]), (listed, &json!(truncated)));
        assert!(names(&listing).is_sorted());
    }
}

#[test]
fn several_folders_take_absolute_paths_and_one_may_be_below_a_hidden_one() {
    let world = granted();
    world.write(".work/docs/a.md", "A");
    world.soul(&["grant", FILES, ".work/docs"]).ok();
    let docs = world.root.join(".work/docs");
    assert_eq!(world.call(FILES, json!({ "action": "list" }))["folders"], json!([world.root, docs]));
    assert_eq!(world.call(FILES, ask("read", docs.join("a.md")))["text"], "A");
    assert_eq!(world.refused_by(FILES, ask("read", "notes/plan.md")), "outside");

    fs::remove_dir_all(&docs).unwrap();
    symlink(world.root.join("notes"), &docs).unwrap();
    assert_eq!(world.refused_by(FILES, ask("read", docs.join("plan.md"))), "symlink");
}

#[test]
fn souls_own_files_are_out_of_reach_under_any_grant() {
    let world = granted();
    world.soul(&["key", "new", "--no-passphrase", "mine"]).ok();
    world.call(COMPOSE, json!({ "path": "a.md", "content": "x" }));
    world.write(".soul/config.yaml", "");
    for id in [FILES, COMPOSE] {
        world.soul(&["grant", id, "..", ".soul", world.home.state.to_str().unwrap()]).ok();
    }
    let key = world.home.expand(&world.home.settings().unwrap().key.unwrap());
    fs::hard_link(key, world.root.join("copy.txt")).unwrap();
    let (settings, previews) = (world.home.settings_path(), world.home.state.join("previews-v1"));
    for path in [settings, previews.join("a.md"), world.root.join("copy.txt"), world.root.join(".soul/a.md")]
    {
        assert_eq!(world.refused_by(FILES, ask("read", &path)), "soul-files");
        assert_eq!(world.refused_by(COMPOSE, json!({ "path": path, "content": "" })), "soul-files");
    }
    assert!(!names(&world.call(FILES, ask("list", "~"))).contains(&"soul-home"));
}

/// Runs `work` while a thread keeps exchanging each pair of names.
pub fn while_swapping(world: &World, pairs: &[[&str; 2]], work: impl FnOnce() + Send) {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            for pair in pairs.iter().cycle().take_while(|_| !done.load(Ordering::Relaxed)) {
                let [one, other] = pair.map(|name| world.root.join(name));
                renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).unwrap();
            }
        });
        let outcome = scope.spawn(work).join();
        done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn a_link_or_a_pipe_swapped_in_during_a_call_is_never_followed() {
    let world = granted();
    world.write(".private/plan.md", "Private");
    world.write("one.md", "Plan\n");
    world.write("two.md", "Plan\n");
    symlink(".private", world.root.join("folder")).unwrap();
    symlink(".private/plan.md", world.root.join("link")).unwrap();
    make_pipe(&world, "pipe");
    let mut client = world.mcp(&[]);
    while_swapping(&world, &[["notes", "folder"], ["one.md", "link"], ["two.md", "pipe"]], move || {
        for path in ["notes/plan.md", "one.md", "two.md"] {
            let (mut read, mut refused) = (0, 0);
            while read < 40 || refused < 40 {
                let call = json!({ "name": "files_inspect", "arguments": ask("read", path) });
                let result = client.ask("tools/call", call);
                assert!(result["isError"] == true || result.to_string().contains("Plan"), "{result}");
                *if result["isError"] == true { &mut refused } else { &mut read } += 1;
            }
        }
    });
}
