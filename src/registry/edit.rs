//! A person's edit: opening a skill's texts, and saving them as a candidate unless the skill has changed since.

use std::collections::BTreeMap;

use super::{
    Area, Candidate, Registry, Scope, Spot,
    arrival::{Arrival, refuse},
    author::ensure_unused,
    draft::template,
    gate::Testing,
    layout, queue,
    signed::Signed,
    survey::Survey,
    transaction::Transaction,
};
use crate::{
    Code, Error, Result,
    sandbox::TEST_FILE,
    skill::{self, Digest, File, Files, Kind, MAIN_FILE, Name, Notes, Provenance, SCRIPT_FILE},
};

/// What a new skill is called until its frontmatter says otherwise.
const UNNAMED: &str = "my-skill";

/// What an editor works on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A skill that the person starts. Its frontmatter names it.
    New,
    /// The texts of a candidate that left the queue while it was open. Nothing says any more who wrote them.
    Rescued,
    /// The candidate with this id. It keeps its provenance.
    Candidate(String),
    /// A live skill, of which saving makes a refinement.
    Live(String),
}

/// A subject as it is now.
#[derive(Clone, Debug, Default)]
pub struct Opened {
    /// All its files.
    pub files: Files,
    /// The candidate, if it is one.
    pub candidate: Option<Candidate>,
}

/// What an editor hands in.
#[derive(Clone, Debug)]
pub struct Edit {
    /// What it worked on.
    pub subject: Subject,
    /// The digest of the files that it opened. None for a skill that was not there.
    pub opened: Option<Digest>,
    /// The new text, with any line ends, of some of [`Edit::FILES`]. All other files stay as they are.
    pub texts: BTreeMap<&'static str, String>,
}

impl Opened {
    /// What a new skill starts from.
    pub fn template(name: Option<Name>, kind: Kind) -> Result<Self> {
        let name = name.map_or_else(|| UNNAMED.parse(), Ok)?;
        Ok(Self { files: template(&name, None, kind), candidate: None })
    }

    /// Those of [`Edit::FILES`] that a skill of its kind has, or should have.
    pub fn editable(&self) -> &'static [&'static str] {
        if self.files.get(SCRIPT_FILE).is_some() { &Edit::FILES } else { &[MAIN_FILE] }
    }

    /// A file's text with LF line ends, which is empty if there is no such file. None if it is not Unicode.
    pub fn text(&self, path: &str) -> Option<String> {
        let bytes = self.file(path).map_or(&[][..], |file| &file.bytes);
        skill::decode(bytes).map(|text| skill::with_lf(&text))
    }

    fn file(&self, path: &str) -> Option<&File> {
        if path == MAIN_FILE { self.files.main() } else { self.files.get(path) }
    }
}

impl Edit {
    /// The files that an editor is for.
    pub const FILES: [&str; 3] = [SCRIPT_FILE, TEST_FILE, MAIN_FILE];

    /// The files of `now` with this edit made, provided that they are the ones that the editor opened.
    fn apply_to(&self, now: &Opened) -> Result<Files> {
        if self.opened.unwrap_or(Files::default().digest()) != now.files.digest() {
            return Err(Error::new(Code::Superseded, "the skill was changed elsewhere after you opened it")
                .hint("nothing was saved; read what is there now, and make your edit on that"));
        }
        let mut files = now.files.to_vec();
        for (&path, typed) in &self.texts {
            let Some(before) = now.text(path).filter(|_| !typed.contains('\0')) else {
                let message = format!("`{path}` is not Unicode text, or holds a NUL character");
                return Err(Error::new(Code::Usage, message).hint("nothing was saved"));
            };
            if before != skill::with_lf(typed) {
                let old = now.file(path).cloned().unwrap_or(File::new(path, ""));
                files.push(File { bytes: skill::retype(&old.bytes, typed), ..old });
            }
        }
        Ok(files.into())
    }
}

impl Registry {
    /// Reads `subject` for an editor. A candidate comes with its test's result.
    pub fn open_for_edit(&self, subject: &Subject) -> Result<Opened> {
        let Opened { files, candidate } = open(&self.checked_out_with_topics()?, subject)?;
        Ok(Opened { files, candidate: candidate.map(|it| self.judged(it)).transpose()? })
    }

    /// Saves an edit as a candidate, and tests it. One with faults is kept, and one with a secret stays out of git.
    ///
    /// It fails as `Superseded`, or as `NotFound`, if the subject is no longer what the editor opened.
    pub fn save(&self, edit: &Edit) -> Result<Candidate> {
        let (mut candidate, _) = self.transact(|transaction| {
            let now = open(transaction.signed, &edit.subject)?;
            let files = edit.apply_to(&now)?;
            let candidate = match (&edit.subject, &now.candidate) {
                (_, Some(earlier)) => transaction.save_over(earlier, files),
                (Subject::Live(name), _) => transaction.save_refinement(name.parse()?, &now.files, files),
                (Subject::New, _) => transaction.save_new(files, Provenance::Owner),
                _ => transaction.save_new(files, Provenance::Unknown),
            }?;
            transaction.commit_to(transaction.drafts, "").map(|()| candidate)
        })?;
        self.gate().apply([&mut candidate], Testing::Afresh)?;
        Ok(candidate)
    }
}

fn open(signed: &Signed, subject: &Subject) -> Result<Opened> {
    match subject {
        Subject::New | Subject::Rescued => Ok(Opened::default()),
        Subject::Candidate(id) => {
            let candidate = queue::resolve(signed, &[id])?.remove(0);
            Ok(Opened { files: candidate.whole_files()?, candidate: Some(candidate) })
        }
        Subject::Live(name) => {
            let live = Survey::take(signed, &Scope::skills([name.parse::<Name>()?]))?
                .approved(name)?
                .ok_or_else(|| {
                    Error::new(Code::NotFound, format!("this registry has no live skill named `{name}`"))
                        .hint("a skill of another tier is edited in its own registry")
                })?;
            Ok(Opened { files: live.files(signed.objects())?, candidate: None })
        }
    }
}

impl Transaction<'_> {
    fn edited(&self, files: Files, notes: &Notes, id: &str) -> Result<Arrival> {
        let mut arrival = Arrival::new(self.signed.objects(), files, notes, id)?;
        arrival.candidate.id = id.into();
        // What is over a limit was not scanned for secrets.
        refuse(&arrival.candidate.findings, |it| it.code == "limit").map(|()| arrival)
    }

    fn save_new(&mut self, files: Files, provenance: Provenance) -> Result<Candidate> {
        let name = skill::inspect(&files.clone().into(), UNNAMED).name;
        let survey = Survey::take(self.signed, &Scope::queue_and([&name]))?;
        ensure_unused(&survey, &name).map_err(|error| {
            error.hint(format!("nothing was saved; give it another `name` in {MAIN_FILE}"))
        })?;
        let arrival =
            self.edited(files, &Notes { provenance: Some(provenance), ..Notes::default() }, &name)?;
        Ok(self.enqueue(&survey, [&arrival])?.remove(0))
    }

    fn save_refinement(&mut self, name: Name, live: &Files, files: Files) -> Result<Candidate> {
        if files == *live {
            return Err(Error::new(Code::Exists, format!("that is the same as the live `{name}`")));
        }
        let (survey, id) = (Survey::take(self.signed, &Scope::skills([&name]))?, layout::refinement(&name));
        let (provenance, base) = (Some(Provenance::Owner), Some(live.digest()));
        let notes = Notes { provenance, refines: Some(name), base, ..Notes::default() };
        Ok(self.enqueue(&survey, [&self.edited(files, &notes, &id)?])?.remove(0))
    }

    fn save_over(&mut self, earlier: &Candidate, files: Files) -> Result<Candidate> {
        // In the notes, it outweighs whatever the frontmatter now claims.
        let notes = Notes { provenance: Some(earlier.provenance), ..earlier.place.notes.clone() };
        let arrival = self.edited(files, &notes, &earlier.id)?;
        let scope = Scope::of(earlier.spots().chain([Spot::new(Area::Skills, &arrival.candidate.name)]));
        self.replace(&Survey::take(self.signed, &scope)?, earlier, &arrival)
    }
}
