//! Frontmatter and metadata as people write them.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::*;

#[test]
fn every_case_gives_its_expected_result() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let expected: Map<String, Value> =
        serde_json::from_slice(&std::fs::read(cases.join("expected.json")).unwrap()).unwrap();
    assert_eq!(
        expected.len(),
        cases.read_dir().unwrap().flatten().filter(|case| case.path().is_dir()).count()
    );
    for (case, fields) in expected {
        let [(_, report)] = &check(&cases.join(&case)).unwrap()[..] else {
            panic!("{case} is not one skill")
        };
        let mut actual = json!(report.meta);
        actual["name"] = json!(report.name);
        actual["state"] = json!(state(report));
        actual["no_findings"] = json!(report.findings.is_empty());
        actual["finding"] = json!(codes(report).first());
        for (field, value) in fields.as_object().unwrap() {
            assert_eq!(&actual[field], value, "{case}: {field} in {report:?}");
        }
    }
}

#[test]
fn what_is_text_to_a_person_is_read_as_that_text() {
    for text in [
        "1.10",
        "true",
        "0x1F",
        "[WIP] Notes",
        "[a, b]",
        "*Bold* notes",
        "`x` does: y",
        "@me",
        "\"A\" b",
        "Use when:",
    ] {
        let report = with_yaml(&format!("name: notes\ndescription: {text}\nrequires_toolsets: [a]"));
        assert_eq!((&*report.meta.description, state(&report)), (text, State::Ready));
        assert_eq!(report.meta.requires_toolsets, ["a"]);
    }
    for (yaml, text) in [
        ("description: 'It's fine'", "It's fine"),
        ("description: Notes.\n  Use when: due.", "Notes. Use when: due."),
        ("description:\n  Use when: due.", "Use when: due."),
        ("description: |\n  a: b: c\n  d\nmetadata:\n  hint: a: b", "a: b: c\nd"),
        ("  name: notes\n  Description: Indented.", "Indented."),
    ] {
        let report = with_yaml(yaml);
        assert_eq!((&*report.meta.description, state(&report)), (text, State::Ready));
    }
}

#[test]
fn a_mistake_is_held_rather_than_guessed_at() {
    let bomb: String =
        (0..9).map(|i| format!("k{}: &k{0} [{}]\n", i + 1, format!("*k{i},").repeat(9))).collect();
    for yaml in [
        "requires_toolsets: [browser",
        "description: \"unclosed",
        "description: a\n  allowed-tools: Bash",
        "allowed-tools: Read\nallowed_tools: Bash",
        "hooks: {a: 1, a: 2}",
        "<<: {allowed-tools: Bash}",
        "just words",
        &format!("k0: &k0 lol\n{bomb}"),
        &format!("x: {}{}", "[".repeat(500), "]".repeat(500)),
    ] {
        let report = with_yaml(yaml);
        assert_eq!((state(&report), codes(&report)), (State::Held, vec!["frontmatter"]), "{yaml}");
        assert_eq!((&*report.name, &*report.meta.description), ("notes", "Be brief."));
    }
}

#[test]
fn a_frontmatter_finding_has_the_line_of_the_file() {
    let report = report(&[("SKILL.md", "\r\n\r\n---\r\n\r\nname: a: b\r\nmodel: m\r\nmodel: n\r\n---\r\n")]);
    assert_eq!((report.findings[0].file.as_deref(), report.findings[0].line), (Some("SKILL.md"), Some(7)));
    assert_eq!(with_yaml("a at line 99 b: 1\na at line 99 b: 2").findings[0].line, Some(1));
}

#[test]
fn a_document_keeps_unknown_keys_and_rules_in_its_body() {
    let files = Files::from_iter([File::new("Skill.MD", "---\nteam: {size: 3}\n---\n\nOne\n\n---\n\nTwo\n")]);
    let document = Document::of(&files).unwrap();
    assert_eq!(json!(document.frontmatter), json!({"team": {"size": 3}}));
    assert_eq!(document.body, "One\n\n---\n\nTwo\n");
}

#[test]
fn every_known_key_reaches_the_metadata() {
    let yaml =
        "description: d\nwhen-to-use: [a b, c]\nallowed_tools: [Read]\nmodel: 4.0\ninput: {type: object}";
    let expected = Meta {
        title: Some("Notes".into()),
        description: "d".into(),
        when_to_use: Some("a b; c".into()),
        allowed_tools: vec!["Read".into()],
        model: Some("4.0".into()),
        input: Some(r#"{"type":"object"}"#.into()),
        ..Meta::default()
    };
    assert_eq!(with_yaml(yaml).meta, expected);
}

#[test]
fn without_frontmatter_the_opening_describes_the_skill() {
    let playbook =
        report(&[("SKILL.md", "![badge](https://x)\n\nThe *Title*\n===\n\nRun `it`\ndaily.\n\nMore.")]).meta;
    assert_eq!((playbook.title.as_deref(), &*playbook.description), (Some("The Title"), "Run it daily."));
    for script in
        ["//! Adds two\n//! numbers.\n//!\n//! More.\nfn run(i) {}", "/**\n * Adds two numbers.\n */"]
    {
        let report = report(&[("skill.rhai", script)]);
        assert_eq!((report.meta.kind, &*report.meta.description), (Kind::Script, "Adds two numbers."));
        assert_eq!(report.findings, []);
    }
}

#[test]
fn the_name_is_what_it_refines_then_its_own_then_its_folder() {
    assert_eq!(&*with_yaml("refines: Deploy").name, "deploy");
    assert_eq!(&*with_yaml("name: other").name, "other");
    assert_eq!(&*with_yaml("name: '?'").name, "notes");
    assert_eq!(state(&with_yaml("name: other\nrefines: deploy")), State::Held);
    let nameless = inspect(&Files::from_iter([File::new("SKILL.md", "Hi.")]).into(), "_");
    assert_eq!((&*nameless.name, codes(&nameless)[0]), ("unnamed", "no-name"));
}

#[test]
fn no_mangling_of_a_skill_makes_inspection_panic_or_leak() {
    let token = github_token();
    let pieces = [
        "---\n",
        "\n",
        "\r",
        " ",
        "\t",
        ": ",
        "name",
        "description: ",
        "\"",
        "'",
        "[",
        "](",
        ")",
        "|",
        " sh",
        "&a ",
        "*a",
        "é",
        "\u{200D}",
        "\u{E0067}",
        "🏴",
        "# ",
        "!`",
        "://",
        "\\",
        "-----BEGIN ",
        "PRIVATE KEY-----",
        "(curl ",
        &format!(" {token} "),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3_000 {
        let mut noise =
            || (0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
        let text = format!("---\ndescription: {}\n---\n{}", noise(), noise());
        let report = report(&[("SKILL.md", &text)]);
        assert!(!format!("{report:?}").contains(&token), "{text:?}");
        assert_eq!(codes(&report).contains(&"secret"), text.contains(&token), "{text:?}");
    }
}

#[test]
fn keys_come_in_one_order() {
    let meta = with_yaml("input: {h: 0, g: 0, f: 0, e: {d: 0, c: 0, b: 0, a: 0}}").meta;
    assert_eq!(meta.input.unwrap(), r#"{"e":{"a":0,"b":0,"c":0,"d":0},"f":0,"g":0,"h":0}"#);
}

#[test]
fn a_tool_that_is_left_open_keeps_no_line_end() {
    assert_eq!(
        with_yaml("allowed-tools: |\n  Read, Bash(a, b\nx: y").meta.allowed_tools,
        ["Read", "Bash(a, b"]
    );
}
