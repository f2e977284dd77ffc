//! What the fuzz targets share. `.ci/fuzz` runs them.

use serde_json::Value;
use soul::skill::{File, Files, MAIN_FILE};

/// A skill that has only a `SKILL.md`.
pub fn skill(bytes: impl Into<Vec<u8>>) -> Files {
    Files::from_iter([File::new(MAIN_FILE, bytes)])
}

/// `value` as strict YAML, on one line of ASCII.
pub fn quoted(value: &Value) -> String {
    let escape = |c: char| if c < '\x7F' { c.to_string() } else { format!("\\U{:08X}", u32::from(c)) };
    value.to_string().chars().map(escape).collect()
}
