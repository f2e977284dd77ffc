//! Checking one skill: who it says it is, and everything that needs no registry to find.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::{
    Digest, Document, File, Files, Finding, Kind, Level, MAIN_FILE, Meta, NOTES_FILE, Name, Notes,
    Provenance, SCRIPT_FILE, Snapshot, check_path,
    files::{is_main, oversize, oversize_file, per_file, too_long_to_show},
    finding::Findings,
    lint, mask_secrets, scan, workflow,
};

/// The result of checking a skill. Secrets are masked in its metadata and findings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The name that it would go live under.
    pub name: Name,
    /// The skill that it says it replaces.
    pub refines: Option<Name>,
    /// From the notes, else the frontmatter.
    pub provenance: Provenance,
    /// Empty if there are none, or they cannot be read.
    pub notes: Notes,
    /// The digest of the files that were read.
    pub digest: Digest,
    /// What it says about itself.
    pub meta: Meta,
    /// Worst first.
    pub findings: Vec<Finding>,
}

/// Checks a skill whose folder or loose file is called `stem`.
pub fn inspect(snapshot: &Snapshot, stem: &str) -> Report {
    let Snapshot { files, notes, problems } = snapshot;
    let mut findings = Findings::from(problems.clone());
    if problems.is_empty() && files.main().is_none() && files.get(SCRIPT_FILE).is_none() {
        let message = format!("the folder has neither `{MAIN_FILE}` nor `{SCRIPT_FILE}`");
        findings.push(Finding::new(Level::Error, "no-skill", message));
    }
    match oversize(files.len(), files.iter().map(|file| file.bytes.len() as u64).sum()) {
        Some(finding) => findings.push(finding),
        None => check_files(files, &mut findings),
    }
    let notes = notes.as_deref().map(|bytes| read_notes(bytes, &mut findings)).unwrap_or_default();

    let document = Document::of(files);
    let mut meta = Meta::of(files, document.as_ref());
    meta.mask_secrets();
    let claims =
        Claims { document: document.as_ref(), path: files.main().map_or(MAIN_FILE, |main| &main.path) };
    if let Some(document) = &document {
        document.problem.iter().for_each(|problem| findings.push(problem.clone()));
        if document.head.trim().is_empty() && document.body.trim().is_empty() && meta.kind == Kind::Playbook {
            findings.push(Finding::new(Level::Error, "no-skill", "the file is empty").at(claims.path, None));
        }
        check_escapes(document, claims.path, &mut findings);
        lint::document(document, claims.path, &meta, files, &mut findings);
    }
    let refines = claims.refines(&notes, &mut findings);
    let name = refines.clone().unwrap_or_else(|| claims.own_name(stem, &mut findings));
    let provenance =
        notes.provenance.or_else(|| Provenance::named(claims.text("provenance")?)).unwrap_or_default();

    Report {
        name,
        refines,
        provenance,
        notes,
        digest: files.digest(),
        meta,
        findings: findings.worst_first(),
    }
}

fn check_files(files: &Files, findings: &mut Findings) {
    let check = |file: &File| {
        let mut findings = Findings::default();
        if let Err(fault) = check_path(&file.path) {
            findings.push(Finding::new(Level::Error, "bad-path", fault).at(&file.path, None));
        }
        match oversize_file(&file.path, file.bytes.len() as u64) {
            Some(finding) => findings.push(finding),
            None => scan::file(file, &mut findings),
        }
        findings.worst_first()
    };
    per_file(files, check).into_iter().flatten().for_each(|finding| findings.push(finding));
    for path in too_long_to_show(files) {
        let message = "the skill has too much text for a review to show this file; read it yourself";
        // Padding must not be a way to keep the instructions from the reviewer.
        let level = if is_main(path) { Level::Hold } else { Level::Warning };
        findings.push(Finding::new(level, "long-text", message).at(path, None));
    }
    check_collisions(files, findings);
    workflow::check(files, findings);
}

/// Finds files and folders that would be one on macOS or Windows, where a copy would lose one of them.
fn check_collisions(files: &Files, findings: &mut Findings) {
    let fold = |path: &str| match path.is_ascii() {
        true => path.to_ascii_lowercase(),
        false => path.to_uppercase().to_lowercase().nfd().collect(),
    };
    let mut seen = HashMap::from([(NOTES_FILE.to_owned(), (NOTES_FILE, true))]);
    for file in files.iter().filter(|file| check_path(&file.path).is_ok()) {
        let folders = file.path.match_indices('/').map(|(end, _)| (&file.path[..end], false));
        let clash = folders.chain([(&*file.path, true)]).find_map(|entry| {
            let first = *seen.entry(fold(entry.0)).or_insert(entry);
            (first != entry).then(|| format!("`{}` and `{}` are one name on some systems", first.0, entry.0))
        });
        if let Some(message) = clash {
            findings.push(Finding::new(Level::Error, "case-collision", message).at(&file.path, None));
        }
    }
}

fn read_notes(bytes: &[u8], findings: &mut Findings) -> Notes {
    // The notes are committed with the draft, and an origin can be a URL with a token in it.
    scan::secrets(NOTES_FILE, bytes, findings);
    Notes::parse(bytes).unwrap_or_else(|error| {
        let message = format!("{error}; {}", error.hint.as_deref().unwrap_or_default());
        findings.push(Finding::new(Level::Error, "notes", message).at(NOTES_FILE, None));
        Notes::default()
    })
}

/// A YAML escape such as `"\u202E"` puts a character in a value that the file's bytes do not have.
fn check_escapes(document: &Document, path: &str, findings: &mut Findings) {
    if !document.head.contains('\\') {
        return;
    }
    let mut unescaped = Findings::default();
    for (key, value) in &document.frontmatter {
        scan::value(&value.to_string(), &format!("`{key}`"), (path, None), &mut unescaped);
    }
    let mut unescaped = unescaped.worst_first();
    unescaped.retain(|finding| !findings.has(finding.level, &finding.code));
    unescaped.into_iter().for_each(|finding| findings.push(finding));
}

/// What the frontmatter says about the skill's identity.
struct Claims<'a> {
    document: Option<&'a Document>,
    path: &'a str,
}

impl Claims<'_> {
    fn text(&self, key: &str) -> Option<&str> {
        self.document?.text(key)
    }

    fn name(&self, key: &str) -> Option<Name> {
        Name::slug(&mask_secrets(self.text(key)?))
    }

    fn finding(&self, level: Level, code: &str, key: &str, message: String) -> Finding {
        Finding::new(level, code, message)
            .at(self.path, self.document.and_then(|document| document.line_of(key)))
    }

    fn refines(&self, notes: &Notes, findings: &mut Findings) -> Option<Name> {
        if self.text("refines").is_some() && self.name("refines").is_none() {
            findings.push(self.finding(
                Level::Hold,
                "frontmatter",
                "refines",
                "`refines` names no skill".into(),
            ));
        }
        let refines = notes.refines.clone().or_else(|| self.name("refines"))?;
        for key in ["name", "refines"] {
            if let Some(other) = self.name(key).filter(|other| *other != refines) {
                let message = format!("it would replace `{refines}`, but says `{key}: {other}`");
                findings.push(self.finding(Level::Hold, "name-mismatch", key, message));
            }
        }
        Some(refines)
    }

    fn own_name(&self, stem: &str, findings: &mut Findings) -> Name {
        let (written, on_disk) = (self.name("name"), Name::slug(&mask_secrets(stem)));
        if let Some(name) = written.as_ref().filter(|_| written != on_disk) {
            let message = format!("the skill is named `{name}`, but kept as `{stem}`");
            findings.push(self.finding(Level::Warning, "spec", "name", message));
        }
        written.or(on_disk).unwrap_or_else(|| {
            let message = format!("no name can be made of `{stem}`; set `name` in the frontmatter");
            findings.push(Finding::new(Level::Error, "no-name", message));
            Name::unnamed()
        })
    }
}
