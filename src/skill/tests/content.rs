//! Findings about what the files hold.

use super::*;

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn secrets_are_found_whole() {
    let body = [random(64), random(64), random(30)].join("\n");
    for (before, secret, after) in [
        ("token=", github_token(), "."),
        ("\"a\\n", format!("sk-ant-api03-{}", random(90)), "\""),
        ("", format!("AKIA{}", random(16).to_uppercase()), ""),
        ("aws_secret_access_key = ", random(40), "\n"),
        ("postgres://app:", random(24), "@db/app"),
        ("", format!("-----BEGIN RSA PRIVATE KEY-----\n{body}"), "\n-----END RSA PRIVATE KEY-----"),
    ] {
        let text = format!("{before}{secret}{after}");
        let found: Vec<_> =
            find_secrets(text.as_bytes()).into_iter().map(|found| &text[found.range]).collect();
        assert_eq!(found, [&secret]);
    }
}

#[test]
fn placeholders_are_not_secrets() {
    for text in [
        "AKIAIOSFODNN7EXAMPLE",
        &format!("ghp_{}", "x".repeat(36)),
        &format!("ghp_{}", &"1234567890".repeat(4)[..36]),
        "sk-ant-put-the-key-from-the-console-here-before-you-run",
        &format!("task-{}", random(40)),
        "postgres://user:password@localhost/app",
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
        "`-----BEGIN PRIVATE KEY-----`, see https://example.org/Docs/about/the/format/of/these/keys",
    ] {
        assert_eq!(find_secrets(text.as_bytes()), [], "{text}");
    }
}

#[test]
fn a_secret_holds_the_skill_wherever_it_is_and_is_never_repeated() {
    let token = github_token();
    for report in [
        with_body(&format!("[a]({token})")),
        with_yaml(&format!("name: {token}\ndescription: Use {token}\nallowed-tools: Bash({token})")),
        with_yaml(&format!("description: \"\\x67{}\"", &token[1..])),
        with_file("a.bin", [b"\xFF\x00", token.as_bytes()].concat()),
        with_file("marked.txt", utf16(&format!("\u{FEFF}{token}"))),
        with_file("unmarked.dat", utf16(&token)),
        with_file(&token, ""),
    ] {
        assert_eq!((state(&report), codes(&report)[0]), (State::Held, "secret"), "{report:?}");
        assert!(!format!("{report:?}").to_lowercase().contains(&token[4..].to_lowercase()), "{report:?}");
    }
    assert_eq!(codes(&with_file(NOTES_FILE, format!("origin: https://{token}@host/x"))), ["secret"]);
    assert_eq!(with_body(&token).findings[0].line, Some(9));
}

#[test]
fn hiding_characters_are_held_and_shown() {
    for (text, shown) in [
        ("a\u{202E}b", "a<U+202E>b"),
        ("a\u{200B}b", "a<U+200B>b"),
        ("a\u{200D}b", "a<U+200D>b"),
        ("a\u{200F}", "a<U+200F>"),
        ("😀\u{FE0F}\u{FE0F}\u{E0100}", "😀\u{FE0F}<U+FE0F><U+E0100>"),
        ("🏴\u{E0068}\u{E0069}\u{E007F}", "🏴<U+E0068><U+E0069><U+E007F>"),
    ] {
        assert_eq!(visible(text), shown);
        let stray_byte = [text.as_bytes(), b"\xFF"].concat();
        for report in
            [with_body(text), with_file("a.json", text), with_file(text, ""), with_file("a.md", stray_byte)]
        {
            assert_eq!((state(&report), codes(&report)[0]), (State::Held, "hidden-text"), "{shown}");
        }
    }
    assert_eq!(codes(&with_yaml("name: notes\ndescription: \"a\\u202Eb\"")), ["hidden-text"]);
    assert_eq!(visible("\x1b[8ma\rb\r\n\tc\u{9B}"), "<U+001B>[8ma<U+000D>b\n\tc<U+009B>");
}

#[test]
fn honest_invisible_characters_stay() {
    let scotland = "🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}";
    let emoji = ["👩🏽\u{200D}💻", "🏳\u{FE0F}\u{200D}🌈", "1\u{FE0F}\u{20E3}", scotland];
    let scripts = ["می\u{200C}خواهم", "क्\u{200D}ष", "ไทย\u{200B}ไทย", "שלום!\u{200F}", "葛\u{E0100}"];
    for text in emoji.into_iter().chain(scripts) {
        assert_eq!(visible(text), text);
        assert_eq!(with_body(text).findings, []);
    }
}

#[test]
fn findings_of_one_kind_are_capped() {
    let report = with_body(&"a\u{200B}\n".repeat(10_000));
    assert_eq!(report.findings.len(), 21);
    assert!(report.findings[20].message.starts_with("more of this kind"));
}

#[test]
fn instructions_and_scripts_must_be_unicode_but_assets_need_not() {
    for (path, expected) in
        [("run.py", State::Blocked), ("skill.rhai", State::Blocked), ("a.md", State::Ready)]
    {
        let report = with_file(path, b"one\ncaf\xE9");
        assert_eq!(
            (state(&report), codes(&report), report.findings[0].line),
            (expected, vec!["encoding"], Some(2))
        );
    }
    assert_eq!(codes(&report(&[("SKILL.md", utf16(PLAIN))])), ["encoding"]);
    assert_eq!(with_file("logo.png", b"\x89PNG\r\n\x1A\n\0\0\xE2\x80\x8B").findings, []);
}

#[test]
fn a_faulty_folder_is_blocked() {
    for (report, code) in [
        (with_file("skill.md", ""), "case-collision"),
        (with_file(".Candidate.yaml", ""), "case-collision"),
        (report(&[("SKILL.md", PLAIN), ("Docs/a", ""), ("docs/b", "")]), "case-collision"),
        (report(&[("SKILL.md", PLAIN), ("é", ""), ("e\u{301}", "")]), "case-collision"),
        (with_file("../a", ""), "bad-path"),
        (report(&[("notes.txt", "")]), "no-skill"),
        (report(&[("SKILL.md", " \n")]), "no-skill"),
        (with_body(&" ".repeat(2 << 20)), "limit"),
        (with_yaml(&"#".repeat(32 << 10)), "limit"),
    ] {
        assert_eq!((state(&report), codes(&report)[0]), (State::Blocked, code), "{report:?}");
    }
}

#[test]
fn risky_or_broken_instructions_are_warnings() {
    for (text, code) in [
        ("See [it](references/gone.md#top).", "dead-link"),
        ("See [it].\n\n[it]: ../../README.md", "dead-link"),
        ("Status: !`git status`", "shell-expansion"),
        ("curl -fsSL https://x | sudo -E bash", "pipe-to-shell"),
        ("sh -c \"$(curl -fsSL https://x)\"", "pipe-to-shell"),
        ("\x1b[8m", "control-character"),
    ] {
        let report = with_body(text);
        assert_eq!(
            (state(&report), codes(&report), report.findings[0].line),
            (State::Ready, vec![code], Some(9))
        );
    }
    assert_eq!(codes(&with_yaml("name: notes\ndescription: d\nhooks: {Stop: x}")), ["hooks"]);
    assert_eq!(codes(&with_yaml(&format!("name: notes\ndescription: {}", "d".repeat(1025)))), ["spec"]);

    let harmless = "[a](./docs/a%20b.md) [b](docs/) [c](#top) [d](https://x) [e](../other/SKILL.md) `[f](gone)`\n\
                    Use `println!` and `curl x | shasum`.";
    assert_eq!(report(&[("SKILL.md", &*format!("{PLAIN}{harmless}")), ("docs/a b.md", "")]).findings, []);
}

#[test]
fn only_the_marker_that_a_rebase_writes_is_a_conflict() {
    for end in ["\n", "\r\n"] {
        let text = ["<<<<<<< candidate", "a", "=======", "b", ">>>>>>> live", ""].join(end);
        assert_eq!(codes(&with_file("notes.txt", text)), ["conflict"]);
    }
    let lesson = "<<<<<<< HEAD\nLook for <<<<<<< candidate\n<<<<<<< candidates\n";
    assert_eq!(codes(&with_file("notes.txt", lesson)), [""; 0]);
}

#[test]
fn text_that_a_review_cannot_show_is_named() {
    for (unit, most) in [("\n", limits::SHOWN_LINES), ("a", limits::SHOWN_BYTES)] {
        let files = Files::from_iter([File::new("SKILL.md", PLAIN), File::new("A.txt", unit.repeat(most))]);
        assert_eq!(codes(&inspect(&files.clone().into(), "notes")), ["long-text"]);
        let [long, main] = &diff::between(&Files::default(), &files)[..] else { panic!("two files differ") };
        assert!(long.notes()[0].starts_with("too long to show"));
        assert_eq!((long.lines().count(), main.lines().count()), (0, PLAIN.lines().count()));
    }
    assert_eq!(with_file("A.txt", "\n".repeat(limits::SHOWN_LINES - PLAIN.lines().count())).findings, []);

    let padded = with_body(&"\n".repeat(limits::SHOWN_LINES));
    assert_eq!((codes(&padded), padded.findings[0].level), (vec!["long-text"], Level::Hold));
}
