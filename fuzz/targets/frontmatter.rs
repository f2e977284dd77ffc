//! Any bytes as a `SKILL.md`, through the whole of `inspect`.

#![no_main]

use serde_json::Value;
use soul::skill::{Document, Level, Report, decode, find_secrets, inspect, mask_secrets, with_lf};
use soul_fuzz::{quoted, skill};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let report = inspect(&skill(bytes).into(), "sample");
    is_fit_to_show(&report, bytes);
    let Some(text) = decode(bytes).map(|text| with_lf(&text)) else {
        return assert!(
            report.findings.iter().any(|it| it.level == Level::Error),
            "what is not text is blocked"
        );
    };
    let is_held = report.findings.iter().any(|it| it.code == "secret");
    assert!(is_held || find_secrets(text.as_bytes()).is_empty(), "a secret holds its skill");

    let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let other =
        inspect(&skill(Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes))).into(), "sample");
    assert_eq!((&other.name, &other.meta), (&report.name, &report.meta), "the encoding changes nothing");
    assert_eq!(verdict(&other), verdict(&report), "one text has one verdict");

    let Document { frontmatter, body, .. } = Document::of(&skill(bytes)).unwrap();
    assert!(text.ends_with(&body), "the body is untouched");
    if let Some(Value::String(description)) = frontmatter.get("description").filter(|_| !text.contains('\\'))
    {
        let mut written = text.chars();
        let mut letters = description.chars().filter(|c| c.is_alphanumeric());
        assert!(letters.all(|c| written.any(|it| it == c)), "repair invents nothing");
    }
    // YAML bounds the length of a key, and Soul the number of brackets.
    let strict = quoted(&frontmatter.clone().into());
    if strict.len() < 1024 {
        let again = Document::of(&skill(format!("---\n{strict}\n---\n"))).unwrap();
        assert_eq!(again.frontmatter, frontmatter, "what was read can be written and read again");
    }
});

fn verdict(report: &Report) -> Vec<&str> {
    report.findings.iter().filter(|it| it.code == "frontmatter").map(|it| &*it.message).collect()
}

fn is_fit_to_show(Report { name, meta, findings, .. }: &Report, bytes: &[u8]) {
    assert!(name.parse::<soul::skill::Name>().is_ok());
    let optional = [&meta.title, &meta.when_to_use, &meta.model, &meta.input].into_iter().flatten();
    let lists = meta.allowed_tools.iter().chain(&meta.requires_toolsets);
    for text in optional.chain(lists).chain([&meta.description]).chain(findings.iter().map(|it| &it.message))
    {
        assert_eq!(mask_secrets(text), *text, "no secret is shown");
    }
    let lines = 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
    for finding in findings {
        assert!(finding.message.chars().count() <= 400, "{finding:?} is short");
        assert!(
            finding.line.is_none_or(|line| (1..=lines).contains(&(line as usize))),
            "{finding:?} has a real line"
        );
        let alike = findings.iter().filter(|it| (it.level, &it.code) == (finding.level, &finding.code));
        assert!(alike.count() <= 21, "findings are few");
    }
}
