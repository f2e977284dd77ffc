//! Any text as `allowed-tools`.

#![no_main]

use soul::skill::describe;
use soul_fuzz::{quoted, skill};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let tools = read(&quoted(&text.clone().into()));
    let squeezed = |text: &str| text.replace(|c: char| c == ',' || c.is_whitespace(), "");
    assert_eq!(squeezed(&tools.concat()), squeezed(&text), "no tool is lost or invented");
    assert!(tools.iter().all(|tool| !tool.is_empty() && tool.trim() == tool), "{tools:?} are trimmed");
    assert_eq!(read(&quoted(&tools.join(", ").into())), tools, "the list that is shown reads back");
    assert_eq!(read(&quoted(&tools.clone().into())), tools, "a YAML list means the same");

    // People write `Bash(git commit: *), Read` without the quotes that YAML wants.
    let is_plain =
        text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'#') && !text.contains("  ");
    if is_plain && text.starts_with(char::is_alphabetic) && text.contains('(') {
        assert_eq!(read(&text), tools, "quotes change nothing");
    }
});

fn read(yaml: &str) -> Vec<String> {
    describe(&skill(format!("---\nallowed-tools: {yaml}\n---\n"))).allowed_tools
}
