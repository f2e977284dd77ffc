//! Playbooks from repeated work: what is found, what is kept out, and what is never drafted again.

use std::{fs, io::Write, process::Stdio};

use serde_json::{Value, json};
use soul::{distill, registry::Amendment, trust::Required};

use crate::{
    histories::{Score, Transcript, plant},
    model_server::Answer,
    watcher_harness::Watcher,
    world::{World, text_below, token},
};

const RELEASE: &[&str] = &["cargo test --workspace", "git tag v1.N.0", "git push origin v1.N.0"];
const NAME: &str = "cargo-test-git-tag-push";

/// Writes three conversations from `first` on, each of which runs `commands` with its number for `N`.
fn repeat(world: &World, first: usize, commands: &[&str]) {
    for number in first..first + 3 {
        let mut transcript = Transcript::new(number, number > first);
        for command in commands {
            transcript.run("make broken", false, "");
            transcript.run(&command.replace('N', &number.to_string()), true, "printed-by-the-tool");
            transcript.run("git status && rg x | head", true, "");
        }
        transcript.save(&world.home_dir.join("history/project"));
    }
}

fn distil(world: &World, options: &[&str]) -> Value {
    let folder = world.home_dir.join("history");
    world.soul(&[&["distill", "--json", folder.to_str().unwrap()], options].concat()).ok().json()
}

fn hook(world: &World, session: usize, command: &str, response: Value) {
    let payload = json!({
        "hook_event_name": "PostToolUse", "session_id": format!("s{session}"), "cwd": world.root,
        "tool_use_id": format!("{session}{command}"), "tool_name": "Bash", "tool_input": { "command": command },
        "tool_response": response,
    });
    let mut child = world.soul_command(&["hook"]).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_repeated_procedure_becomes_a_candidate_with_its_evidence() {
    let world = World::new();
    repeat(&world, 0, RELEASE);
    let preview = distil(&world, &["--dry-run"]);
    assert_eq!((&preview["procedures"][0]["name"], world.queue().len()), (&json!(NAME), 0));

    let done = distil(&world, &[]);
    assert_eq!(done["procedures"], preview["procedures"]);
    assert_eq!((&done["drafted"][0]["provenance"], world.live(NAME)), (&json!("agent"), None));
    assert_eq!(
        done["procedures"][0]["commands"],
        json!(["cargo test --workspace", "git tag <version>", "git push origin <version>"])
    );
    let text = world.read(&format!("skills-candidates/{NAME}/SKILL.md")).unwrap();
    assert!(text.contains("3 times, in 3 conversations, from 2026-03-01 to 2026-03-03"), "{text}");
    assert_eq!(world.findings(NAME), [""; 0]);
}

#[test]
fn no_secret_home_path_or_output_reaches_a_candidate() {
    let world = World::new();
    let (login, copy) =
        (format!("ship {} --password tulip", token()), format!("cp a {}/b", world.home_dir.display()));
    repeat(&world, 0, &[&login, &copy, "/Users/ann/bin/pack.sh ~/c"]);
    let done = distil(&world, &[]);
    assert_eq!(
        done["procedures"][0]["commands"],
        json!(["ship <secret> --password <password>", "cp a <path>", "pack.sh <path-2>"])
    );
    let kept = world.git(&["log", "--all", "-p", "--", "skills-candidates"]);
    assert!(kept.contains("pack.sh"));
    for private in [&token(), "tulip", "/ann", world.home_dir.to_str().unwrap(), "printed-by"] {
        assert!(!kept.contains(private), "{private}");
    }
}

#[test]
fn resuming_repeating_and_failing_make_no_third_conversation() {
    let (world, mut transcripts) = (World::new(), [0, 1, 2].map(|it| Transcript::new(it, it == 2)));
    transcripts[1].run("make start", true, "");
    transcripts[0].run("make start", true, "");
    let mut resumed = transcripts[0].resumed();
    for command in RELEASE.repeat(3) {
        [&mut resumed].into_iter().chain(&mut transcripts[..2]).for_each(|it| it.run(command, true, ""));
        transcripts[2].run(command, !command.contains("push"), "Process exited with code 0");
    }
    transcripts.iter().chain([&resumed]).for_each(|it| it.save(&world.home_dir.join("history")));
    let done = distil(&world, &[]);
    assert_eq!((&done["conversations"], &done["procedures"]), (&json!(3), &json!([])));
}

#[test]
fn what_was_pending_live_or_rejected_is_not_drafted_again() {
    for (drafts, approves) in [("branch", false), ("journal", false), ("branch", true)] {
        let world = World::new();
        world.write(".soul/config.yaml", format!("drafts: {drafts}\n"));
        repeat(&world, 0, RELEASE);
        distil(&world, &[]);
        assert_eq!(distil(&world, &[])["known"], 1);

        // Nothing of the draft is left: not its name, its text or its notes.
        fs::remove_dir_all(world.root.join("skills-candidates").join(NAME)).unwrap();
        world.draft("release", "Ship it.");
        if approves { world.approve("release") } else { world.reject("release") }.unwrap();
        fs::remove_dir_all(&world.home.cache).unwrap();
        fs::remove_dir_all(world.home_dir.join("history")).unwrap();
        repeat(&world, 3, &["cargo test -p partN", "git tag -a v2.N", "git push", "cargo publish"]);
        let again = distil(&world, &[]);
        assert_eq!((&again["known"], world.queue().len()), (&json!(1), 0), "{drafts}: {again}");
    }
}

#[test]
fn a_skill_that_a_person_wrote_counts_as_known() {
    let world = World::new();
    world.publish("release", "Run `cargo test`, then:\n\n```sh\ngit tag v1\ngit push --tags\n```");
    repeat(&world, 0, RELEASE);
    assert_eq!((&distil(&world, &[])["known"], world.queue().len()), (&json!(1), 0));
}

#[test]
fn nothing_is_drafted_where_every_skill_needs_a_proposal() {
    let world = World::new();
    world.amend("alice", Amendment::Proposals(Some(Required::All))).unwrap();
    repeat(&world, 0, RELEASE);
    let refused = world.soul(&["distill", world.home_dir.join("history").to_str().unwrap()]);
    assert!(refused.code != 0 && refused.stderr.contains("soul propose"), "{refused:?}");
    assert_eq!(world.queue(), [""; 0]);
}

#[test]
fn a_model_writes_only_prose_and_its_failure_costs_only_that() {
    let steps = ["Check it.\n```sh\nmake other\n```", "Mark it.", "Send it."];
    let good = json!({ "description": "Ships a version. Use when releasing.", "steps": steps });
    for (reply, is_used) in [(good, true), (json!({ "description": "Ships a version." }), false)] {
        let world = World::new();
        let server = world.set_model([Answer::json(&reply)], &[]);
        repeat(&world, 0, RELEASE);
        let done = distil(&world, &[]);
        let text = world.read(&format!("skills-candidates/{NAME}/SKILL.md")).unwrap();
        assert_eq!(
            (text.contains("Ships a version"), done["drafted"][0]["model"] == "tiny"),
            (is_used, is_used)
        );
        assert_eq!(done["warnings"].to_string().contains("plain wording"), !is_used);
        assert_eq!((text.matches("```").count(), text.contains("git tag <version>")), (6, true));
        let sent = server.asked()[0].body.to_string();
        assert!(sent.contains("git tag <version>") && !sent.contains("v1.") && !sent.contains("printed-by"));
    }
}

#[test]
fn a_pass_drafts_three_and_only_whole_procedures() {
    let world = World::new();
    for (first, program) in [(0, "make"), (3, "just"), (6, "rake"), (9, "mix")] {
        let commands = ["a", "b", "c", "d"].map(|verb| format!("{program} {verb}"));
        let commands = commands.each_ref().map(String::as_str);
        repeat(&world, first, &commands);
        repeat(&world, first + 20, &commands[1..]);
    }
    assert_eq!((&distil(&world, &[])["later"], world.queue().len()), (&json!(1), 3));
    distil(&world, &[]);
    assert_eq!(world.queue(), ["just-a-b-c-d", "make-a-b-c-d", "mix-a-b-c-d", "rake-a-b-c-d"]);
}

#[test]
fn bad_lines_spoil_no_others_and_a_missing_path_is_an_error() {
    let world = World::new();
    repeat(&world, 0, RELEASE);
    let path = world.home_dir.join("history/project/session-0.jsonl");
    let text = fs::read_to_string(&path).unwrap().replace('\n', "\r\n");
    let junk = [&b"\xff tool_use\n{\"message\": \"tool_use\"}\n"[..], &vec![b'['; 9 << 20], b"\n"].concat();
    fs::write(&path, [&junk, text.as_bytes(), b"{\"tool_use"].concat()).unwrap();
    let done = distil(&world, &[]);
    assert_eq!((&done["warnings"][0]["code"], world.queue()), (&json!("limit"), vec![NAME.to_owned()]));
    assert!(world.soul(&["distill", "nowhere"]).exits(2).stderr.contains("nowhere"));
}

#[test]
fn a_long_codex_command_counts_once_it_has_ended() {
    let (world, mut transcript) = (World::new(), Transcript::new(0, true));
    for (id, name, arguments, output) in [
        ("1", "exec_command", json!({ "cmd": "make a" }), "Process running with session ID 7"),
        ("2", "exec_command", json!({ "cmd": "make b" }), "Process running with session ID 8"),
        ("3", "write_stdin", json!({ "session_id": 7 }), "Process exited with code 0"),
    ] {
        let arguments = arguments.to_string();
        transcript
            .item(json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments }));
        transcript.item(json!({ "type": "function_call_output", "call_id": id, "output": output }));
    }
    transcript.save(&world.home_dir.join("history"));
    assert_eq!(distil(&world, &[])["steps"], 1);
}

#[test]
fn the_watcher_distils_recorded_steps_only_once_asked_to() {
    let world = World::new();
    // Three agents at work at once.
    for command in ["make a --token tulip", "make b", "make c"] {
        for session in 0..3 {
            hook(&world, session, command, json!({ "stdout": "printed-by-the-tool" }));
            hook(&world, session, &format!("{command}-failed"), json!("Exit code: 1\nOutput:\n"));
        }
    }
    let kept = text_below(&world.home.state.join("steps"));
    assert_eq!(kept.matches("make a --token <secret>").count(), 3);
    assert!(
        ["tulip", "printed-by", "failed", world.root.to_str().unwrap()].iter().all(|it| !kept.contains(it))
    );
    world.soul(&["watch", "--once"]).ok();
    assert_eq!(world.queue(), [""; 0]);

    world.soul(&["config", "distill", "true"]).ok();
    Watcher::start(&world, &[]).expect("distilled", "make-a-b-c");
    assert_eq!(world.soul(&["distill", "--json"]).ok().json()["known"], 1);
}

#[test]
fn the_recorded_steps_are_bounded_and_versioned() {
    let world = World::new();
    let folder = world.home.state.join("steps");
    fs::create_dir_all(&folder).unwrap();
    for _ in 0..3 {
        fs::write(folder.join("steps.jsonl"), vec![b' '; 4 << 20]).unwrap();
        hook(&world, 0, "make a", json!({}));
    }
    assert!(text_below(&folder).len() < 5 << 20);
    assert_eq!(world.soul(&["distill", "--json"]).ok().json()["steps"], 1);
    fs::write(folder.join("steps.jsonl"), "{\"version\": 2}").unwrap();
    assert_eq!(world.soul(&["distill", "--json"]).exits(2).json()["error"]["code"], "format");
}

#[test]
fn connecting_again_adds_the_shell_to_an_earlier_hook() {
    let world = World::new();
    let earlier = json!({ "matcher": "Skill|Read|Write|Edit|MultiEdit|NotebookEdit", "hooks": [{ "command": "soul hook" }] });
    world.write(".claude/settings.local.json", json!({ "hooks": { "PostToolUse": [earlier] } }).to_string());
    world.soul(&["connect", "claude", "--hooks", "--scope", "project"]).ok();
    let settings = world.read(".claude/settings.local.json").unwrap();
    assert_eq!((settings.matches("matcher").count(), settings.matches("|Bash").count()), (1, 1));
}

#[test]
fn nine_in_ten_planted_procedures_are_found_and_nine_in_ten_found_were_planted() {
    let mut score = Score::default();
    for seed in 1..=6 {
        let world = World::empty();
        let folder = [world.home_dir.join("history")];
        let planted = plant(&folder[0], seed, 100, 8);
        let found = distill::find(&world.home, &folder, |_, _| {}).unwrap();
        score.add(&planted, &found.procedures);
    }
    assert!(score.recall() >= 0.9 && score.precision() >= 0.9, "{score:?}");
}
