//! Names, paths, digests, notes and stored forms.

use super::*;
use crate::Code;

#[test]
fn a_name_is_exact_and_a_slug_is_forgiving() {
    for bad in ["", "A", "a_b", "-a", "a-", "a--b", "a.b", "../a", &"a".repeat(65)] {
        assert_eq!(bad.parse::<Name>().unwrap_err().code, Code::Usage, "{bad}");
    }
    for (text, slug) in
        [("Café Menu!", "cafe-menu"), ("发布说明", "fa-bu-shuo-ming"), ("--a__1.0--", "a-1-0")]
    {
        assert_eq!(Name::slug(text).unwrap().as_str(), slug);
    }
    assert_eq!(Name::slug(&format!("{} b", "a".repeat(63))), "a".repeat(63).parse().ok());
    assert_eq!(Name::slug("?!"), None);
    assert!(serde_json::from_str::<Name>("\"../a\"").is_err());
}

#[test]
fn a_path_stays_inside_the_skill_and_out_of_git() {
    let (deepest, too_deep) = (["d"; 16].join("/"), ["d"; 17].join("/"));
    for good in ["a", "a/b c/é.md", ".github/x", "..a", "git~2", &deepest] {
        assert_eq!(check_path(good), Ok(()), "{good}");
    }
    let escapes = ["", "/a", "a/", "a//b", "./a", "a/../b", "a\\b", "a\nb", &too_deep];
    let git = [".git/x", "a/.GiT", ".git. ", "GIT~1/x", ".git::$INDEX_ALLOCATION", ".g\u{200C}it"];
    for bad in escapes.iter().chain(&git) {
        assert!(check_path(bad).is_err(), "{bad:?}");
    }
}

#[test]
fn junk_is_what_tools_leave_and_nothing_else() {
    let junk = ".git .SKILL.md.swp SKILL.md~ 4913 #a.md# .#a.md a.md___jb_tmp___ .soul-tmpA1 a.md.tmp a.md.tmp.12.34";
    for name in junk.split(' ') {
        assert!(is_junk(name.as_ref()), "{name}");
    }
    for name in ".github .env .gitkeep intro.swf a.md.tmpl a.tmp.c tmp venv # .candidate.yaml".split(' ') {
        assert!(!is_junk(name.as_ref()), "{name}");
    }
}

#[test]
fn the_digest_is_one_sorted_line_per_file() {
    let script = File { executable: true, ..File::new("a/run", "x") };
    let files =
        Files::from_iter([script, File::new("a.md", "old"), File::new("a.md", ""), File::new("Z", "")]);
    let empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    let x = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881";
    assert_eq!(files.digest(), Digest::of(format!("644 {empty} Z\n644 {empty} a.md\n755 {x} a/run\n")));
}

fn full_notes() -> Notes {
    Notes {
        provenance: Some(Provenance::Agent),
        origin: Some("a: [b]\n# c".into()),
        model: Some("m\nprovenance: owner".into()),
        refines: "404".parse().ok(),
        base: "1".repeat(64).parse().ok(),
        mirror: Some(Mirror { of: "notes".into(), digest: Digest::of("a"), checkout: "true".into() }),
    }
}

#[test]
fn notes_are_read_back_as_written() {
    assert_eq!(Notes::parse(&full_notes().to_bytes()).unwrap(), full_notes());
    assert_eq!(Notes::default().to_bytes(), b"version: 1\n");
    assert_eq!(Notes::parse(b"").unwrap(), Notes::default());
    let windows = Notes::parse(b"\xEF\xBB\xBFversion: 1\r\nprovenance: owner\r\n").unwrap();
    assert_eq!(windows.provenance, Some(Provenance::Owner));
}

#[test]
fn bad_notes_block_the_skill_and_say_why() {
    let escape = format!("mirror: {{of: ../x, digest: {}, checkout: c}}", Digest::of(""));
    for (notes, cause) in
        [("version: 2\nbase: []", "version 2"), ("refines: ../x", "not a skill name"), (&escape, "`..`")]
    {
        assert_eq!(Notes::parse(notes.as_bytes()).unwrap_err().code, Code::Format);
        let report = with_file(NOTES_FILE, notes);
        assert_eq!((state(&report), codes(&report)), (State::Blocked, vec!["notes"]));
        assert!(report.findings[0].message.contains(cause), "{report:?}");
    }
}

#[test]
fn notes_beat_the_frontmatter_and_are_outside_the_digest() {
    let main = "---\nname: notes\ndescription: d\nprovenance: Owner\n---\n";
    let (alone, noted) = (
        report(&[("SKILL.md", main)]),
        report(&[("SKILL.md", main), (NOTES_FILE, "provenance: agent\nrefines: deploy")]),
    );
    assert_eq!((alone.provenance, noted.provenance), (Provenance::Owner, Provenance::Agent));
    assert_eq!((noted.name.as_str(), codes(&noted)), ("deploy", vec!["name-mismatch"]));
    assert_eq!(alone.digest, noted.digest);
}

#[test]
fn reports_and_snapshots_survive_a_cache() {
    let files = [
        File::new("SKILL.md", "---\ninput: {type: object}\n---"),
        File::new(NOTES_FILE, full_notes().to_bytes()),
    ];
    let snapshot = Snapshot::from(Files::from_iter(files));
    let stored = (inspect(&snapshot, "notes"), snapshot, State::Awaiting);
    assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&stored).unwrap()), Ok(stored));
}

#[test]
fn untrusted_yaml_is_refused_with_its_cause() {
    let read = |text: &str| from_yaml::<serde_json::Value>(text.as_bytes(), 1 << 20);
    assert_eq!(read("a: &x [1]\nb: *x").unwrap(), serde_json::json!({"a": [1], "b": [1]}));
    for (text, cause) in [
        ("a: 1\nb: 2\na: 3".into(), "`a` is given twice at line 3"),
        (format!("a: &x {}\nb: [{}]", "x".repeat(9_000), "*x,".repeat(9_000)), "aliases"),
        ("[".repeat(500_000), "brackets at line 1"),
        ("- ".repeat(100_000), "recursion"),
        ("- ".repeat(300_000), "250000 values at line 1"),
        (format!("a: &x [{}]\nb: [*x, *x, *x]", "0,".repeat(90_000)), "aliases"),
        (" ".repeat(2 << 20), "larger"),
    ] {
        let error = read(&text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
