//! What the binary prints: JSON shapes, SARIF, diffs, and others' text made harmless.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path, process::Stdio};

use serde_json::{Value, json};

use crate::{
    cli::own_rows,
    run::Run,
    world::{World, playbook},
};

/// Adds every key at any depth.
fn gather_keys(value: &Value, keys: &mut Vec<String>) {
    value.as_array().into_iter().flatten().for_each(|item| gather_keys(item, keys));
    for (key, inner) in value.as_object().into_iter().flatten() {
        keys.push(key.clone());
        gather_keys(inner, keys);
    }
}

#[test]
fn every_json_field_is_documented_and_the_fixed_ones_are_there() {
    let world = World::new();
    world.write("../more/triage/SKILL.md", "Sort the issues.\n");
    let mut keys = BTreeMap::new();
    let commands = "init, key show, config, new deploy, add ../more, add ../more/, list, check, show triage, \
        diff triage, status, sign deploy, approve deploy, reject triage, promote, active, show deploy, \
        view deploy, view deploy --raw, prompt, disable deploy, enable deploy, log, approvers, verify, remove deploy, revert deploy, \
        trust --reset deploy, completions bash, man, man ../pages, service, view nothing";
    for command in commands.split(", ") {
        let args: Vec<_> = command.split(' ').chain(["--json", "--yes"]).collect();
        let run = world.soul_as("alice", &args).exits(i32::from(command == "view nothing"));
        gather_keys(&run.json(), keys.entry(command).or_default());
    }

    let manual = include_str!("../../docs/json.md");
    // These are data that JSON holds as keys: a person, and a state.
    for key in keys.values().flatten().filter(|key| !["alice", "ready"].contains(&key.as_str())) {
        assert!(manual.contains(&format!("`{key}`")), "docs/json.md lacks `{key}`");
    }
    let candidate = "id name kind description provenance refines digest requires_toolsets allowed_tools \
        state findings level code message file line";
    let entry = "name kind tier description when_to_use revision digest state reason";
    for (command, fixed) in
        [("status", "registry"), ("list", candidate), ("check", candidate), ("active", entry)]
    {
        fixed
            .split(' ')
            .for_each(|field| assert!(keys[command].contains(&field.into()), "{command}: {field}"));
    }
}

#[test]
fn every_saved_form_of_a_skill_checks_as_expected() {
    let (world, cases) = (World::empty(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases"));
    let expected: BTreeMap<String, BTreeMap<String, Value>> =
        serde_json::from_str(include_str!("../cases/expected.json")).unwrap();
    for (case, fields) in expected {
        let run = world.soul(&["check", "--json", cases.join(&case).to_str().unwrap()]);
        let found = run.exits(i32::from(fields["state"] != "ready")).json();
        let [skill] = found.as_array().unwrap().as_slice() else { panic!("{case}: {found}") };
        let findings = skill["findings"].as_array().unwrap();
        for (field, value) in &fields {
            match field.as_str() {
                "finding" => assert!(findings.iter().any(|it| it["code"] == *value), "{case}"),
                "no_findings" => assert!(findings.is_empty(), "{case}"),
                _ => assert_eq!(skill[field], *value, "{case}: {field}"),
            }
        }
    }
}

#[test]
fn sarif_points_at_files_by_relative_uris() {
    let world = World::empty();
    world.write("my skills/sly/SKILL.md", playbook("sly", "Run\u{202e} it."));
    world.write("my skills/é#.md", playbook("e", "Run\u{202e} it."));
    let places = |run: Run| {
        let log = run.exits(1).json();
        assert_eq!(log["version"], "2.1.0");
        let holds = log["runs"][0]["results"].as_array().unwrap().iter().filter(|it| it["level"] == "error");
        let places = holds.map(|it| &it["locations"][0]["physicalLocation"]);
        places.map(|it| json!([it["artifactLocation"]["uri"], it["region"]["startLine"]])).collect::<Value>()
    };
    assert_eq!(
        places(world.soul(&["check", "my skills", "--sarif"])),
        json!([["my%20skills/sly/SKILL.md", 6], ["my%20skills/%C3%A9%23.md", 6]])
    );
    let outside = world.root.join("my skills/sly");
    let from_elsewhere = world.neighbour("second").soul(&["check", "--sarif", outside.to_str().unwrap()]);
    assert_eq!(places(from_elsewhere), json!([["SKILL.md", 6]]));
}

#[test]
fn a_diff_shows_all_that_changes_the_digest() {
    let world = World::new();
    let write = |area: &str, files: &[(&str, &[u8])]| {
        files.iter().for_each(|(path, bytes)| world.write(&format!("{area}/deploy/{path}"), bytes));
    };
    world.draft("deploy", "Do it.");
    let text = ["bom.txt", "ends.txt", "gone.txt", "last.txt", "run.sh", "wide.txt"];
    write("skills-candidates", &text.map(|path| (path, &b"a\n"[..])));
    write("skills-candidates", &[("logo.png", b"\0old")]);
    world.approve("deploy").unwrap();

    write("skills", &[("bom.txt", b"\xEF\xBB\xBFa\n"), ("ends.txt", b"a\r\n"), ("last.txt", b"a")]);
    write("skills", &[("logo.png", b"\0new"), ("new/empty", b""), ("new/more.md", b"b\n")]);
    write("skills", &[("wide.txt", b"\xFF\xFEa\0\n\0")]);
    fs::remove_file(world.root.join("skills/deploy/gone.txt")).unwrap();
    fs::set_permissions(world.root.join("skills/deploy/run.sh"), fs::Permissions::from_mode(0o755)).unwrap();

    insta::assert_snapshot!(world.soul(&["diff", "deploy"]).ok().stdout.split_once("\n\n").unwrap().1, @r"
    changed bom.txt, UTF-8 -> UTF-8 with BOM
    changed ends.txt
    @@ -1 +1 @@
    -a
    +a^M
    removed gone.txt
    @@ -1 +1 @@
    -a
    changed last.txt
    @@ -1 +1 @@
    -a
    +a
    \ no line end
    changed logo.png, binary (4 bytes, sha256 2a6013f83555) -> binary (4 bytes, sha256 b61041bd83ba)
    added new/empty, empty
    added new/more.md
    @@ -1 +1 @@
    +b
    changed run.sh, now executable
    changed wide.txt, UTF-8 -> UTF-16LE
    ");
}

#[test]
fn secrets_are_masked_and_a_changed_one_still_shows() {
    let world = World::new();
    let tokens = ["R8x2Lq9Zk4", "Tb7Wn3Vc5J"].map(|start| format!("ghp_{start}mP6sD1fH0gYe8uA3iO7wK2zXq5"));
    world.draft("deploy", &format!("Use {}.", tokens[0]));
    world.soul_as("alice", &["approve", "deploy", "--allow", "secret", "-y"]).ok();
    world.edit("deploy", &format!("Use {}.", tokens[1]));
    let private = fs::read_to_string(world.key("bob").path()).unwrap();
    world.write("skills/deploy/key", &private);

    assert!(world.soul(&["diff", "deploy"]).stdout.contains("-Use [GitHub token].\n+Use [GitHub token].\n"));
    for args in [&["diff", "deploy"][..], &["show", "deploy"], &["diff", "deploy", "--json"]] {
        let shown = world.soul(args).ok().stdout;
        let mut secrets = tokens.iter().map(String::as_str).chain(private.lines().nth(3));
        assert!(!secrets.any(|secret| shown.contains(secret)), "{shown}");
    }
}

#[test]
fn nobodys_text_reaches_the_terminal_raw() {
    const SLY: &str = "\u{1b}]0;x\u{7}\u{202e}";
    let world = World::new();
    world.git(&["config", "user.name", &format!("Eve{SLY}e")]);
    let text = format!("---\nname: sly\ndescription: \"one\\ntwo\\e[2J\"\n---\n{SLY}\n");
    world.write("skills-candidates/sly/SKILL.md", &text);
    world.write(&format!("skills-candidates/odd{SLY}/a{SLY}.md"), "a");
    let soul = |args: &[&str]| {
        // With colours on, nothing is stripped on the way out.
        let mut command = world.soul_command(args);
        let run = Run::of(command.env("CLICOLOR_FORCE", "1").env("SOUL_KEY", world.key("alice").path()));
        let said = run.stdout + run.stderr.as_str();
        assert!(
            !["\u{1b}]", "\u{1b}[2J", "\u{202e}"].iter().any(|raw| said.contains(raw)),
            "{args:?}: {said:?}"
        );
        assert!(said.contains("<U+001B>"), "{args:?}: {said}");
        said
    };
    for args in [&["list"][..], &["check"], &["status"], &["show", "sly"], &["diff", "sly"], &["show", SLY]] {
        soul(args);
    }
    soul(&["approve", "--all", "--allow", "hidden-text", "-y"]);
    assert_eq!(world.soul(&["view", "sly", "--raw"]).ok().stdout, text);
    world.soul(&["disable", "sly", "--reason", &format!("a\nb{SLY}")]).ok();
    soul(&["log"]);
    soul(&["active"]);
    assert_eq!(own_rows(&world.soul(&["active"]).stdout).len(), 1);
}

#[test]
fn a_reader_that_leaves_is_no_failure() {
    let world = World::new();
    world.draft("deploy", "Do it.");
    for args in [&["list"][..], &["list", "--json"], &["--help"]] {
        let (_, writer) = std::io::pipe().unwrap();
        assert_eq!(Run::of(world.soul_command(args).stdout(Stdio::from(writer))).ok().stderr, "");
    }
}

#[test]
fn the_command_that_confirms_a_revert_still_answers_in_json() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.refine("deploy", "Two.");

    let error = world.soul_as("alice", &["revert", "deploy", "--json"]).exits(1).json()["error"].take();
    assert!(error["hint"].as_str().unwrap().ends_with("revert deploy --to 1 --json --yes`"), "{error}");
}
