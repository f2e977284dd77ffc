//! A skill on its way into the queue, whoever it comes from: checking it, and giving it its place.

use std::{collections::BTreeSet, path::PathBuf};

use super::{Action, Candidate, layout, probe::Glance, survey::Survey, transaction::Transaction};
use crate::{
    Code, Error, Result,
    git::{Node, Objects},
    skill::{self, File, Files, Finding, Level, NOTES_FILE, Notes, Snapshot},
};

/// A skill on its way in: checked, and staged unless it must stay out of git.
pub struct Arrival {
    pub(super) candidate: Candidate,
    content: Content,
}

enum Content {
    Staged(Node),
    Withheld(Files),
}

impl Arrival {
    /// `stem` is the name to fall back on.
    pub fn new(objects: &Objects, files: Files, notes: &Notes, stem: &str) -> Result<Self> {
        let snapshot = Snapshot { notes: Some(notes.to_bytes()), ..files.into() };
        let report = skill::inspect(&snapshot, stem);
        let mut candidate = Candidate::new(report.name.to_string(), PathBuf::new(), report);
        let files: Files =
            snapshot.files.into_iter().chain(snapshot.notes.map(|it| File::new(NOTES_FILE, it))).collect();
        let holds_secret = candidate.has_finding("secret");
        let node = if holds_secret { Node::of_folder(&files) } else { objects.put_folder(&files)? };
        candidate.place.glance = Some(Glance { digest: Some(candidate.digest), node, notes: None });
        Ok(Self {
            candidate,
            content: if holds_secret { Content::Withheld(files) } else { Content::Staged(node) },
        })
    }
}

/// The error for the first finding that `bars` a submission.
pub fn refuse(findings: &[Finding], bars: impl Fn(&Finding) -> bool) -> Result<()> {
    let Some(Finding { level, code, message, file, line }) = findings.iter().find(|it| bars(it)) else {
        return Ok(());
    };
    let kind = match (code.as_str(), level) {
        ("limit", _) => Code::Limit,
        (_, Level::Error) => Code::Blocked,
        _ => Code::Held,
    };
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = file.as_ref().map(|file| format!("{file}{line}: ")).unwrap_or_default();
    Err(Error::new(kind, format!("{place}{message} ({code})"))
        .hint("nothing was written; correct that and hand it in again"))
}

impl Transaction<'_> {
    /// Gives each arrival a free id, and puts it in the next commit or, if it holds a secret, only on disk.
    pub fn enqueue<'a>(
        &mut self,
        survey: &Survey,
        arrivals: impl IntoIterator<Item = &'a Arrival>,
    ) -> Result<Vec<Candidate>> {
        let (mut added, mut taken) = (Vec::new(), BTreeSet::new());
        for arrival in arrivals {
            let id = survey.free_id(&arrival.candidate.id, |id| taken.contains(id));
            taken.insert(id.clone());
            added.push(self.place(survey, arrival, id)?);
        }
        Ok(added)
    }

    /// Makes an arrival the candidate `id`, in place of any that has that id.
    pub fn place(&mut self, survey: &Survey, arrival: &Arrival, id: String) -> Result<Candidate> {
        let path = layout::candidate(&id);
        let mut candidate =
            Candidate { id: id.clone(), path: self.registry.root.join(&path), ..arrival.candidate.clone() };
        match &arrival.content {
            Content::Staged(node) => {
                self.write(&path, Some(*node));
                self.report(candidate.event(Action::Draft));
            }
            Content::Withheld(files) => self.write_uncommitted(&path, files.clone()),
        }
        candidate.assess(self.signed, survey.standing(&candidate.name)?.as_ref())?;
        candidate.place.entry = id;
        Ok(candidate)
    }

    /// Puts `arrival` in the place of `earlier`, unless they are the same.
    pub fn replace(&mut self, survey: &Survey, earlier: &Candidate, arrival: &Arrival) -> Result<Candidate> {
        // What is about to be replaced may be in no commit yet.
        self.record([earlier].into_iter())?;
        if arrival.candidate.digest == earlier.digest {
            return Ok(earlier.clone());
        }
        if earlier.place.entry != earlier.id {
            // A loose file has nowhere to keep notes, so it becomes a folder.
            self.write(&layout::candidate(&earlier.place.entry), None);
            if !arrival.candidate.is_recordable() {
                self.commit_as(self.drafts, "make a folder of a loose candidate\n")?;
            }
        }
        self.place(survey, arrival, earlier.id.clone())
    }
}
