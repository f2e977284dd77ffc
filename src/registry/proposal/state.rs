//! Where a proposal stands: its file, joined with the scopes in its skill's ledger.

use std::{
    collections::BTreeSet,
    fmt, fs,
    io::Read,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Proposal, document, scoping::handoff};
use crate::{
    At, Code, Error, Result,
    error::if_present,
    registry::{Registry, candidate::lossy, layout, signed::Signed, standing::unless_oversize},
    skill::{Digest, Finding, Level, Name, Provenance},
    trust::{ChangeId, Ledger},
};

/// How far a proposal has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Nobody has signed it.
    Proposed,
    /// Its scope needs more signatures.
    Awaiting,
    /// Its scope is signed, so a Beta can be built and approved.
    Scoped,
    /// It was edited after its scope was signed.
    Voided,
    /// A skill of its name is live, and it only remains to close it.
    Finished,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One revision of a proposal that is not closed.
#[derive(Clone, Debug, Serialize)]
pub struct Proposed {
    /// The skill that it asks for, and what commands call it.
    pub name: Name,
    /// How far it has come.
    pub stage: Stage,
    /// What a scope would sign: the SHA-256 of its file.
    pub digest: Digest,
    /// Who says that they wrote it.
    pub provenance: Provenance,
    /// What it says, with secrets masked. None if it cannot be read.
    pub proposal: Option<Proposal>,
    /// What stands in the way of a scope, worst first.
    pub findings: Vec<Finding>,
    /// Who has signed exactly this.
    pub signed_by: Vec<Name>,
    /// Who else may, while it is `awaiting`.
    pub may_sign: Vec<Name>,
    /// Its file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// What to build from, while it is `scoped`.
    pub handoff: Option<String>,
    #[serde(skip)]
    pub(super) text: Vec<u8>,
    /// The change that agrees to it, once that has its signatures.
    #[serde(skip)]
    pub(super) scope: Option<ChangeId>,
}

impl Proposed {
    pub(super) fn new(root: &Path, name: &Name, text: Vec<u8>) -> Self {
        let (content, findings) = document::inspect(name, &text);
        let (proposal, provenance) = content.unzip();
        Self {
            name: name.clone(),
            stage: Stage::Proposed,
            digest: Digest::of(&text),
            provenance: provenance.unwrap_or_default(),
            proposal: proposal.map(Proposal::masked),
            findings,
            signed_by: Vec::new(),
            may_sign: Vec::new(),
            path: root.join(layout::proposal(name)),
            handoff: None,
            text,
            scope: None,
        }
    }

    /// The codes of its holds, each of which a scope must allow.
    pub fn holds(&self) -> BTreeSet<&str> {
        self.findings.iter().filter(|it| it.level == Level::Hold).map(|it| it.code.as_str()).collect()
    }

    /// Where it stands, in a sentence.
    pub fn summary(&self) -> String {
        let state = match self.stage {
            Stage::Proposed => "has no signed scope",
            Stage::Awaiting => "waits for another approver to sign its scope",
            Stage::Scoped => "is scoped",
            Stage::Voided => "was edited, which voided its scope",
            Stage::Finished => "is finished: its skill is live",
        };
        format!("the proposal `{}` {state}", self.name)
    }

    /// What to do next. Commands are in backticks.
    pub fn next_step(&self) -> String {
        let name = &self.name;
        match self.stage {
            Stage::Finished => format!("`soul close {name}` clears it away"),
            Stage::Scoped => {
                format!(
                    "build it in {}/; `soul show {name}{}` has the hand-off",
                    layout::candidate(name),
                    layout::PROPOSAL_SUFFIX
                )
            }
            _ if self.findings.iter().any(|it| it.level == Level::Error) => {
                format!("complete {}, then run `soul scope {name}`", layout::proposal(name))
            }
            _ => format!("an approver signs it with `soul scope {name}`"),
        }
    }

    /// Its file as text, with secrets masked.
    pub fn source(&self) -> String {
        crate::skill::mask_secrets(&String::from_utf8_lossy(&self.text)).into()
    }

    /// What closing it would do.
    pub fn closing_effect(&self) -> &'static str {
        match self.stage {
            Stage::Finished => "This removes its file and its hand-off. The skill stays live.",
            _ => "This gives it up, and cancels its scope and any approval of its Beta, whose files stay.",
        }
    }

    /// Whether it may enter git unasked: it was read in full, and holds no secret.
    pub(super) fn is_recordable(&self) -> bool {
        (1..=Proposal::MAX_BYTES).contains(&self.text.len()) && !self.holds().contains("secret")
    }

    pub(crate) fn superseded(&self) -> Error {
        Error::new(Code::Superseded, format!("the proposal `{}` changed after you reviewed it", self.name))
            .hint(format!("see the new revision with `soul scope {}`", self.name))
    }

    pub(super) fn refusal(&self) -> Error {
        Error::new(Code::Blocked, self.summary()).hint(self.next_step())
    }
}

impl Registry {
    /// Every proposal that is not closed, by name.
    pub fn proposals(&self) -> Result<Vec<Proposed>> {
        self.checked_out_with_trailers()?.proposals()
    }

    /// The proposal for the skill `id`.
    pub fn proposal(&self, id: &str) -> Result<Proposed> {
        self.checked_out_with_trailers()?.require_proposal(id)
    }

    /// The text that was signed as the scope of `id`, provided that it still stands.
    pub fn scoped_proposal(&self, id: &str) -> Result<Proposal> {
        let proposed = self.proposal(id)?;
        if proposed.stage != Stage::Scoped {
            return Err(proposed.refusal());
        }
        Proposal::parse(&proposed.name, &proposed.text)
    }

    /// The names that have a proposal's file.
    pub(super) fn proposal_files(&self) -> Result<BTreeSet<Name>> {
        let (folder, mut names) = (self.root.join(layout::CANDIDATES), BTreeSet::new());
        for entry in if_present(fs::read_dir(&folder)).at(&folder)?.into_iter().flatten() {
            names.extend(entry.at(&folder)?.file_name().to_str().and_then(layout::proposal_name));
        }
        Ok(names)
    }

    /// A proposal's file, up to one byte past the limit. A link is no proposal.
    pub(super) fn proposal_file(&self, name: &Name) -> Result<Option<Vec<u8>>> {
        let path = self.root.join(layout::proposal(name));
        if !if_present(path.symlink_metadata()).at(&path)?.is_some_and(|it| it.is_file()) {
            return Ok(None);
        }
        self.ensure_unlinked(layout::CANDIDATES)?;
        let mut text = Vec::new();
        let read = |file: fs::File| file.take(Proposal::MAX_BYTES as u64 + 1).read_to_end(&mut text);
        match if_present(fs::File::open(&path).and_then(read)).at(&path) {
            Ok(size) => Ok(size.map(|_| text)),
            // As an empty proposal it blocks its own Beta, and nothing else.
            Err(error) => {
                tracing::warn!("{error}");
                Ok(Some(Vec::new()))
            }
        }
    }
}

impl Signed<'_> {
    pub fn proposals(&self) -> Result<Vec<Proposed>> {
        let mut names = self.registry.proposal_files()?;
        let scoped = self.objects().list(self.root, layout::SCOPES)?;
        names.extend(scoped.entries().filter_map(|(name, _)| name.parse().ok()));
        names.iter().filter_map(|name| self.proposed(name).transpose()).collect()
    }

    pub(super) fn require_proposal(&self, id: &str) -> Result<Proposed> {
        let name = layout::proposal_name(id).or_else(|| id.parse().ok());
        match name.map(|name| self.proposed(&name)).transpose()?.flatten() {
            Some(proposed) => Ok(proposed),
            None => {
                let known = self.proposals()?;
                Err(Error::not_found("proposal", id, known.iter().map(|it| it.name.as_str()), "inventory"))
            }
        }
    }

    pub(super) fn proposed(&self, name: &Name) -> Result<Option<Proposed>> {
        self.proposed_in(name, self.history(name)?.as_ref())
    }

    /// The proposal for `name`. Without its file, the signed text of an open scope stands in, so that
    /// deleting the file is no way round the gates.
    pub(super) fn proposed_in(
        &self,
        name: &Name,
        history: Option<&(Ledger, Option<ChangeId>)>,
    ) -> Result<Option<Proposed>> {
        let mut open = Vec::new();
        for (id, scope) in history.iter().flat_map(|(ledger, current)| ledger.open_scopes(*current)) {
            open.extend(self.kept_proposal(name, scope.digest)?.map(|text| (id, text)));
        }
        let Some(text) = self.registry.proposal_file(name)?.or_else(|| Some(open.first()?.1.clone())) else {
            return Ok(None);
        };
        let own = open.iter().find(|(_, signed)| *signed == text).map(|(id, _)| *id);
        let mut it = Proposed::new(&self.registry.root, name, text);
        if self.is_live(name)? {
            it.stage = Stage::Finished;
        } else if let Some((id, (ledger, _))) = own.zip(history) {
            let policy = ledger.policy();
            let signers = ledger.signers(id, policy);
            if signers.len() >= policy.threshold {
                it.handoff = it.proposal.as_ref().map(|proposal| handoff(proposal, it.digest));
                (it.stage, it.scope) = (Stage::Scoped, Some(id));
            } else if !signers.is_empty() {
                it.may_sign = policy.others(&signers);
                it.stage = Stage::Awaiting;
            }
            it.signed_by = signers.into_iter().collect();
        } else if !open.is_empty() {
            it.stage = Stage::Voided;
        }
        Ok(Some(it))
    }

    /// The bytes that a scope signed, if the commit has them.
    pub fn kept_proposal(&self, name: &str, digest: Option<Digest>) -> Result<Option<Vec<u8>>> {
        let Some(digest) = digest else { return Ok(None) };
        let file = self.objects().file(self.root, &layout::scoped(name, digest), Proposal::MAX_BYTES);
        Ok(unless_oversize(file)?.filter(|text| Digest::of(text) == digest))
    }
}
