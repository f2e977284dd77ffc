//! `soul show` and `soul diff`: all that an approval would sign, whole or as a change.

use std::slice;

use serde::Serialize;
use serde_json::json;
use soul::{
    Code, Error, Result,
    capability::Native,
    registry::{Candidate, Entry, Revision, Stage},
    skill::{
        Files,
        diff::{self, FileDiff},
    },
};

use super::{
    Context, proposal,
    queue::{self, mark_duplicates},
    render::{self, commas},
    terminal::{self, STRONG, paint},
};

/// Show a candidate with its findings and files, or else a proposal or an approved skill
#[derive(clap::Args)]
pub struct Show {
    /// A candidate's id, or a skill's name
    id: String,
}

/// Show what a candidate would change, across its whole folder
#[derive(clap::Args)]
pub struct Diff {
    /// A candidate's id, or the name of a skill that has one candidate
    id: String,
}

#[derive(Serialize)]
struct Pending<'a> {
    #[serde(flatten)]
    candidate: &'a Candidate,
    files: &'a [FileDiff],
}

#[derive(Serialize)]
struct Approved {
    #[serde(flatten)]
    entry: Entry,
    revisions: Vec<Revision>,
    files: Vec<FileDiff>,
}

impl Show {
    pub fn run(self, cx: &Context) -> Result<()> {
        if let Some(native) = Native::named(&self.id) {
            return contract(cx, native);
        }
        let found = cx.registry().and_then(|registry| Ok((queue::one(&registry, &self.id)?, registry)));
        let (mut candidate, registry) = match found {
            Err(error) if matches!(error.code, Code::NotFound | Code::NoRegistry) => {
                return self.proposal(cx).unwrap_or_else(|| self.approved(cx, error));
            }
            found => found?,
        };
        mark_duplicates(cx, slice::from_mut(&mut candidate));
        let files = diff::between(&Files::default(), &candidate.read()?.files);
        cx.output_paged(&Pending { candidate: &candidate, files: &files }, |page| {
            render::candidate(cx, page, &candidate);
            render::contents(page, &files);
        })?;
        registry.mark_shown([&candidate])
    }

    /// None unless the id is a proposal's. Once that is finished, its plain name means the live skill.
    fn proposal(&self, cx: &Context) -> Option<Result<()>> {
        let registry = cx.registry().ok()?;
        let proposed = registry.proposal(&self.id).ok();
        let proposed = proposed.filter(|it| it.stage != Stage::Finished || *it.name != self.id)?;
        Some(proposal::show(cx, &proposed).and_then(|()| registry.mark_proposal_shown(&proposed)))
    }

    fn approved(&self, cx: &Context, no_candidate: Error) -> Result<()> {
        let shelf = cx.shelf()?;
        let (entry, files) = match terminal::working("Verifying", || shelf.get(&self.id)) {
            Ok(skill) => (skill.entry().clone(), diff::between(&Files::default(), skill.files())),
            Err(error) if error.code == Code::NotFound => return Err(neither(&self.id, no_candidate, error)),
            // The catalog gives out no bytes of a skill that is not live.
            Err(error) => (shelf.entry(&self.id).map_err(|_| error)?, Vec::new()),
        };
        let revisions = terminal::working("Reading the history", || shelf.revisions(&entry))?;
        let skill = Approved { revisions, entry, files };
        cx.output_paged(&skill, |page| {
            let entry = &skill.entry;
            page.say(format_args!("{}  {}", paint(STRONG, &entry.name), entry.state));
            page.field("reason", entry.reason.as_deref().unwrap_or_default());
            page.field("description", &entry.description);
            page.field("tier", entry.tier);
            page.field("needs", commas(&entry.requires_toolsets));
            page.field("provenance", entry.provenance);
            page.field("origin", entry.origin.as_deref().unwrap_or_default());
            for Revision { number, digest, signers } in &skill.revisions {
                let digest = digest.map(|it| it.short()).unwrap_or_default();
                page.field(
                    &format!("revision {number}"),
                    format_args!("{digest}, signed by {}", commas(signers)),
                );
            }
            render::contents(page, &skill.files);
        })
    }
}

/// A capability's contract, which can be read before it is granted.
fn contract(cx: &Context, native: &Native) -> Result<()> {
    let entry = cx.shelf()?.entry(native.contract.id)?;
    let mut data = json!(entry);
    (data["contract"], data["input"]) = (json!(native.contract), native.schema().into());
    cx.output_paged(&data, |page| {
        page.say(format_args!("{}  {}", paint(STRONG, &entry.name), entry.state));
        page.field("reason", entry.reason.as_deref().unwrap_or_default());
        page.field("tier", entry.tier);
        native.document().lines().skip(1).for_each(|line| page.say(line));
    })
}

/// One error for two failed look-ups. A hint that is a question suggests a near name, and wins.
fn neither(id: &str, no_candidate: Error, no_skill: Error) -> Error {
    let suggestion = no_skill.hint.filter(|hint| hint.ends_with('?'));
    let message = format!("there is no candidate or skill named `{id}`");
    Error { message, hint: suggestion.or(no_candidate.hint), code: Code::NotFound }
}

impl Diff {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let mut candidate = queue::one(&registry, &self.id)?;
        mark_duplicates(cx, slice::from_mut(&mut candidate));
        let files = queue::changes(&registry, &candidate)?;
        cx.output_paged(&Pending { candidate: &candidate, files: &files }, |page| {
            render::changes(cx, page, &candidate, &files);
        })?;
        registry.mark_shown([&candidate])
    }
}
