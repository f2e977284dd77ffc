//! Findings as a SARIF 2.1.0 log, which code-scanning services read.

use std::{collections::BTreeSet, path::Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use soul::{
    registry::Candidate,
    skill::{Finding, Level, visible},
};

use super::check::{file_of, findings};

/// All but the unreserved characters of a URI, and the slash.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const BASE: &str = "SRCROOT";

/// The log for `skills`, with locations relative to the folder `base`.
pub fn log(skills: &[Candidate], base: &Path) -> Value {
    let codes: BTreeSet<_> = findings(skills).map(|(_, finding)| &finding.code).collect();
    let rules: Vec<_> = codes.iter().map(|code| json!({ "id": code })).collect();
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "soul", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "originalUriBaseIds": { BASE: { "uri": format!("file://{}/", uri(base).trim_end_matches('/')) } },
        }],
    });
    log["runs"][0]["results"] = findings(skills).map(|(skill, it)| result(skill, it, base)).collect();
    log
}

fn result(skill: &Candidate, finding: &Finding, base: &Path) -> Value {
    let file = file_of(skill, finding);
    let relative = file.strip_prefix(base).unwrap_or(&file);
    let mut place = json!({ "artifactLocation": { "uri": uri(relative), "uriBaseId": BASE } });
    if let Some(line) = finding.line {
        place["region"] = json!({ "startLine": line });
    }
    // In a SARIF message, brackets make a link and braces a placeholder.
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    let text = escapes
        .iter()
        .fold(visible(&finding.message).into_owned(), |text, (from, to)| text.replace(from, to));
    json!({
        "ruleId": finding.code,
        "level": if finding.level == Level::Warning { "warning" } else { "error" },
        "message": { "text": text },
        "locations": [{ "physicalLocation": place }],
        "properties": { "skill": skill.name, "level": finding.level },
    })
}

fn uri(path: &Path) -> String {
    percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED).to_string()
}
