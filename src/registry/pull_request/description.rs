//! What a pull request says of itself on the forge.

use std::fmt::Write;

use super::PullRequest;
use crate::{
    registry::Trial,
    skill::{self, Name},
};

/// How many skills a description has room for.
const SKILLS: usize = 10;
/// How many lines it has on each.
const LINES: usize = 20;

/// The longest line of a description, in characters.
const LINE_CHARS: usize = 250;

/// The description. Whatever an author wrote is in a code block, behind a label that keeps it from closing that.
pub fn describe(request: &PullRequest) -> String {
    let mut body = String::new();
    let mut section = |heading: &str, facts: Vec<(&str, String)>| {
        let _ = writeln!(body, "### {heading}\n\n```text");
        for (label, text) in facts.iter().filter(|it| !it.1.is_empty()).take(LINES) {
            let _ =
                writeln!(body, "{label:12}{:.LINE_CHARS$}", skill::visible_line(&skill::mask_secrets(text)));
        }
        body += "```\n\n";
    };
    let names = |people: &[Name]| people.iter().map(Name::as_str).collect::<Vec<_>>().join(", ");
    for it in request.candidates.iter().take(SKILLS) {
        let test = it.test.as_ref().map_or("", |test| if test.passed { "passed" } else { "failed" });
        let mut facts = vec![
            ("description", it.description.clone()),
            ("provenance", it.provenance.to_string()),
            ("origin", it.origin.clone().unwrap_or_default()),
            ("digest", it.digest.to_string()),
            ("signed by", names(&it.signed_by)),
            ("test", test.into()),
            ("findings", it.findings.len().to_string()),
        ];
        facts.extend(
            it.findings.iter().map(|it| ("finding", format!("{}[{}] {}", it.level, it.code, it.message))),
        );
        facts.extend(it.trials.iter().map(|Trial { input, ok, result }| {
            ("trial", format!("{input:?} {} {result:?}", if *ok { "gave" } else { "failed:" }))
        }));
        section(&it.id, facts);
    }
    if let Some(it) = &request.policy {
        let facts = vec![
            ("approvers", names(&Vec::from_iter(it.after.people.keys().cloned()))),
            ("threshold", it.after.threshold.to_string()),
            ("offline", names(&it.dropped)),
            ("digest", it.digest().to_string()),
            ("signed by", names(&it.signed_by)),
        ];
        section(&format!("Policy {}", it.number), facts);
    }
    if !request.others.is_empty() {
        section("Other changes", request.others.iter().map(|it| (it.change, it.path.clone())).collect());
    }
    let targets: String = match request.candidates.len().saturating_sub(SKILLS) {
        0 => request.parts().map(|(id, digest)| format!(" {id}@{digest}")).collect(),
        more => {
            body += &format!("And {more} more skills.\n\n");
            String::new()
        }
    };
    body + &*format!(
        "To read it and sign, in your own clone:\n\n```sh\n{}{targets}\n```\n",
        request.command()
    )
}
