//! Tests of the module through its public names.

mod content;
mod disk;
mod frontmatter;
mod values;

use super::*;

const PLAIN: &str = "---\nname: notes\ndescription: Write notes.\n---\n\n# Notes\n\nBe brief.\n";

/// Inspects a skill called `notes` that holds `files`.
fn report<B: AsRef<[u8]>>(files: &[(&str, B)]) -> Report {
    let files: Files = files.iter().map(|(path, bytes)| File::new(*path, bytes.as_ref())).collect();
    inspect(&files.into(), "notes")
}

/// Inspects a clean skill with one more file.
fn with_file(path: &str, bytes: impl AsRef<[u8]>) -> Report {
    report(&[("SKILL.md", PLAIN.as_bytes()), (path, bytes.as_ref())])
}

/// Inspects a clean skill whose body goes on with `text`, at line 9.
fn with_body(text: &str) -> Report {
    report(&[("SKILL.md", format!("{PLAIN}{text}\n"))])
}

/// Inspects a skill with this frontmatter.
fn with_yaml(yaml: &str) -> Report {
    report(&[("SKILL.md", format!("---\n{yaml}\n---\n# Notes\n\nBe brief.\n"))])
}

fn codes(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.code.as_str()).collect()
}

fn state(report: &Report) -> State {
    State::of(&report.findings)
}

/// Letters and digits, as an issuer would draw them. Made here so that the source holds no secret.
fn random(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(7);
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn github_token() -> String {
    format!("ghp_{}", random(36))
}
