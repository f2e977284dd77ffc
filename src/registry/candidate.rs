//! A skill that waits for review.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Serialize;

use super::{Area, Beta, Spot, TestResult, Trial, probe::Glance};
use crate::{
    Code, Error, Result,
    git::Node,
    skill::{
        Digest, Files, Finding, Kind, Level, Listing, Name, Notes, Provenance, Report, Snapshot, State,
        mask_secrets,
    },
};

/// One revision of a skill that is not live.
#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    /// What commands call it: its folder's name.
    pub id: String,
    /// The name that it would go live under.
    pub name: Name,
    /// Playbook or script.
    pub kind: Kind,
    /// What it says it does.
    pub description: String,
    /// Who wrote it.
    pub provenance: Provenance,
    /// Where it was imported from.
    pub origin: Option<String>,
    /// The model that wrote it.
    pub model: Option<String>,
    /// The skill that it would replace.
    pub refines: Option<Name>,
    /// What an approval would sign.
    pub digest: Digest,
    /// The toolsets without which it would not be offered.
    pub requires_toolsets: Vec<String>,
    /// The tools that it asks to use unprompted.
    pub allowed_tools: Vec<String>,
    /// Whether it can be approved.
    pub state: State,
    /// What a reviewer should know, worst first.
    pub findings: Vec<Finding>,
    /// How a script's test went on this machine.
    pub test: Option<TestResult>,
    /// The runs of exactly this revision that were tried here, oldest first.
    pub trials: Vec<Trial>,
    /// What its proposal asks of it, if its name has one.
    pub beta: Option<Beta>,
    /// Whether the revision that it started from is no longer the live one.
    pub stale: bool,
    /// Who has signed exactly this.
    pub signed_by: Vec<Name>,
    /// Who else may, once somebody has.
    pub may_sign: Vec<Name>,
    /// Where its bytes are on disk.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The path under `skills/` that holds the same bytes, if it stands for an edit there.
    pub mirrors: Option<String>,
    #[serde(skip)]
    pub(super) place: Place,
}

/// How a candidate lies on disk, and what recording it would write.
#[derive(Clone, Debug, Default)]
pub(super) struct Place {
    /// Its entry in `skills-candidates/`. That may not exist yet, or hold an older copy.
    pub entry: String,
    pub notes: Notes,
    /// Whether `notes` differ from the file on disk.
    pub renoted: bool,
    /// Whether its bytes are still to be copied from `skills/` into its entry.
    pub uncopied: bool,
    /// None for a skill that is in no registry.
    pub glance: Option<Glance>,
    /// The notes file in the folder that it mirrors.
    pub source_notes: Option<Node>,
    /// Its files, if it comes from a pull request and so is not on disk.
    pub fetched: Option<Arc<Files>>,
}

pub(super) fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl Candidate {
    /// A checked skill, before any registry has had its say.
    pub fn new(id: String, path: PathBuf, report: Report) -> Self {
        let Report { name, refines, provenance, notes, digest, meta, findings } = report;
        Self {
            id,
            name,
            kind: meta.kind,
            description: meta.description,
            provenance,
            origin: notes.origin.as_deref().map(|origin| mask_secrets(origin).into()),
            model: notes.model.as_deref().map(|model| mask_secrets(model).into()),
            refines,
            digest,
            requires_toolsets: meta.requires_toolsets,
            allowed_tools: meta.allowed_tools,
            state: State::of(&findings),
            findings,
            test: None,
            trials: Vec::new(),
            beta: None,
            stale: false,
            signed_by: Vec::new(),
            may_sign: Vec::new(),
            path,
            mirrors: None,
            place: Place { notes, ..Place::default() },
        }
    }

    /// The codes of its holds, each of which an approval must allow.
    pub fn holds(&self) -> Vec<String> {
        let holds = self.findings.iter().filter(|finding| finding.level == Level::Hold);
        Vec::from_iter(holds.map(|finding| finding.code.clone()).collect::<BTreeSet<_>>())
    }

    /// What approving it would do, in a few words.
    pub fn effect(&self) -> String {
        match &self.refines {
            _ if self.awaits_promotion() => format!("approved Beta of {}", self.name),
            _ if self.beta.is_some() => format!("Beta of {}", self.name),
            Some(name) if self.stale => format!("refines {name} (stale)"),
            Some(name) => format!("refines {name}"),
            None if self.id == *self.name => "new".into(),
            None => format!("new, as {}", self.name),
        }
    }

    /// A hash of what a decision on it is about. Its digest alone leaves out its notes, which say what it replaces.
    pub fn seal(&self) -> Digest {
        let Self { id, name, digest, refines, mirrors, beta, place, .. } = self;
        let proposal = beta.as_ref().map(|it| it.proposal);
        Digest::of(
            serde_json::json!([id, name, digest, refines, mirrors, place.notes.base, proposal]).to_string(),
        )
    }

    /// Itself, provided that it still has the [`seal`](Self::seal) that it was shown with.
    pub fn sealed(self, seal: Digest) -> Result<Self> {
        if self.seal() == seal { Ok(self) } else { Err(self.superseded()) }
    }

    /// Its id as one word of a shell command.
    pub fn word(&self) -> String {
        let id = if self.id.starts_with('-') { &self.name } else { self.id.as_str() };
        shlex::try_quote(id).map_or_else(|_| self.name.to_string(), String::from)
    }

    /// Reads its files, provided that they are still the ones that were checked.
    pub fn read(&self) -> Result<Snapshot> {
        if let Some(files) = &self.place.fetched {
            return Ok(Files::clone(files).into());
        }
        let snapshot = Listing::of(&self.path).map(|listing| listing.read());
        snapshot.filter(|snapshot| snapshot.files.digest() == self.digest).ok_or_else(|| self.superseded())
    }

    pub(super) fn superseded(&self) -> Error {
        Error::new(Code::Superseded, format!("`{}` changed after you reviewed it", self.id))
            .hint(format!("see the new revision with `soul diff {}`", self.word()))
    }

    /// Whether it may enter git unasked: it was read in full, and holds no secret.
    pub fn is_recordable(&self) -> bool {
        self.is_whole() && !self.has_finding("secret")
    }

    pub(super) fn has_finding(&self, code: &str) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    pub(super) fn is_whole(&self) -> bool {
        self.place.glance.is_some_and(|glance| glance.digest.is_some())
    }

    /// The places to look at again in order to find it.
    pub(super) fn spots(&self) -> impl Iterator<Item = Spot> {
        let source =
            self.mirrors.as_deref().or(self.place.notes.mirror.as_ref().map(|mirror| mirror.of.as_str()));
        let in_skills =
            source.and_then(|path| path.split('/').next()).into_iter().chain([self.name.as_str()]);
        in_skills
            .map(|entry| Spot::new(Area::Skills, entry))
            .chain([Spot::new(Area::Candidates, &self.place.entry)])
    }

    pub(super) fn add(&mut self, level: Level, code: &str, message: String) {
        self.insert(Finding::new(level, code, message));
    }

    pub(super) fn insert(&mut self, finding: Finding) {
        let place = self.findings.partition_point(|other| other.level >= finding.level);
        self.findings.insert(place, finding);
        self.state = State::of(&self.findings);
    }
}
