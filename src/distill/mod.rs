//! Drafting playbooks from work that an agent has done again and again.
//!
//! A `transcript`, or what the hook has `recorded`, gives shell calls. Each is cut into steps (`shell`, `step`)
//! and scrubbed (`scrub`) before anything keeps it. The `history` of steps is mined for patterns (`mine`), and
//! each becomes a `procedure`. Those that are not `known` are written as a `playbook`, and go to the queue.

mod history;
mod known;
mod mine;
mod playbook;
mod procedure;
mod recorded;
mod scrub;
mod shell;
mod step;
mod transcript;

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs::{self, File},
    io::BufReader,
    path::{Path, PathBuf},
};

use serde::Serialize;
use sha2::{Digest, Sha256};

use self::history::History;
pub use self::{history::MOST_STEPS, playbook::Prose, procedure::Procedure, recorded::record};
#[cfg(fuzzing)]
pub use self::{step::Step, transcript::read as read_transcript};
use crate::{
    At, Code, Error, Home, Registry, Result,
    registry::{Candidate, Submission},
    skill::{Kind, Name},
};

/// How many playbooks one pass drafts at most.
pub const DRAFTS_A_PASS: usize = 3;
const SCRATCH: &str = "a temporary file";

/// What a history holds.
#[derive(Debug, Default, Serialize)]
pub struct Findings {
    /// How many conversations had a step.
    pub conversations: usize,
    /// How many steps were searched.
    pub steps: usize,
    /// The procedures, best founded first. None is part of another.
    pub procedures: Vec<Procedure>,
    /// What could not be read.
    pub warnings: Vec<Error>,
}

/// Searches the transcripts at `paths`, or with none the steps that the hook recorded.
///
/// A folder stands for every `.jsonl` file below it. `progress` hears how many bytes of how many are read.
pub fn find(home: &Home, paths: &[PathBuf], progress: impl Fn(u64, u64)) -> Result<Findings> {
    let (mut files, mut warnings) = (BTreeMap::new(), Vec::new());
    for path in paths {
        let stat = fs::metadata(path).at(path)?;
        if stat.is_dir() {
            list_transcripts(&fs::canonicalize(path).at(path)?, &mut files, &mut warnings)?;
        } else {
            // A pipe has no canonical path.
            files.insert(fs::canonicalize(path).unwrap_or(path.clone()), stat.len());
        }
    }
    // The usual temporary folder may be in memory.
    let scratch = fs::create_dir_all(&home.cache).and_then(|()| tempfile::tempfile_in(&home.cache));
    let mut history = History::new(scratch.at(&home.cache)?);
    if paths.is_empty() {
        recorded::calls(home)?.into_iter().try_for_each(|call| history.add(call)).at(SCRATCH)?;
    }
    let (mut done, total) = (0, files.values().sum());
    for path in files.keys() {
        let advance = |bytes| {
            done += bytes as u64;
            progress(done, total);
        };
        let session = id_of(path.as_os_str().as_encoded_bytes());
        let read = |file| transcript::read(BufReader::new(file), session, |call| history.add(call), advance);
        match File::open(path).and_then(read).at(path) {
            Ok(0) => {}
            Ok(lines) => {
                let message = format!("{}: lines over 8 MiB were skipped: {lines}", path.display());
                warnings.push(Error::new(Code::Limit, message));
            }
            Err(error) => warnings.push(error),
        }
    }
    if history.left_out > 0 {
        let message = format!("a pass takes {MOST_STEPS} steps, so {} were left out", history.left_out);
        warnings.push(Error::new(Code::Limit, message).hint("name fewer transcripts at a time"));
    }
    let patterns = mine::patterns(history.finish().at(SCRATCH)?, &history.marks);
    let procedures =
        patterns.iter().map(|it| Procedure::of(it, &history).at(SCRATCH)).collect::<Result<_>>()?;
    let (conversations, steps) = (history.conversations as usize, history.marks.len());
    Ok(Findings { conversations, steps, procedures: maximal(procedures), warnings })
}

/// Adds the transcripts below `folder`, with their sizes. Links to folders are not followed.
fn list_transcripts(
    folder: &Path,
    files: &mut BTreeMap<PathBuf, u64>,
    warnings: &mut Vec<Error>,
) -> Result<()> {
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        let path = entry.path();
        if entry.file_type().is_ok_and(|it| it.is_dir()) {
            let failure = list_transcripts(&path, files, warnings).err();
            warnings.extend(failure);
        } else if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("jsonl")) {
            match fs::metadata(&path).at(&path) {
                Ok(stat) => files.extend(stat.is_file().then_some((path, stat.len()))),
                Err(error) => warnings.push(error),
            }
        }
    }
    Ok(())
}

/// Drops each procedure that a longer or better one covers.
fn maximal(mut procedures: Vec<Procedure>) -> Vec<Procedure> {
    procedures.sort_by_key(|it| Reverse((it.actions.len(), it.conversations)));
    let mut kept = Vec::<known::Fingerprint>::new();
    procedures.retain(|procedure| {
        let fingerprint = procedure.fingerprint();
        let is_new = !kept.iter().any(|longer| longer.covers(&fingerprint));
        kept.extend(is_new.then_some(fingerprint));
        is_new
    });
    procedures.sort_by_key(|it| Reverse(it.actions.len() * it.conversations));
    procedures
}

/// What a pass would do with the procedures that were found.
#[derive(Debug, Default)]
pub struct Plan {
    /// Those to draft, under names that are free.
    pub draft: Vec<Procedure>,
    /// How many are live, pending or once rejected.
    pub known: usize,
    /// How many new ones are left for a later pass.
    pub later: usize,
}

/// Picks the best few procedures that `registry` has never had. It changes nothing.
pub fn plan(registry: &Registry, mut procedures: Vec<Procedure>) -> Result<Plan> {
    let found = procedures.len();
    if found == 0 {
        return Ok(Plan::default());
    }
    let mut names = known::drop_known(registry, &mut procedures)?;
    let (known, later) = (found - procedures.len(), procedures.len().saturating_sub(DRAFTS_A_PASS));
    procedures.truncate(DRAFTS_A_PASS);
    for procedure in &mut procedures {
        let stem = procedure.name.clone();
        let numbered = (2..).filter_map(|number| Name::slug(&format!("{:.56}-{number}", stem.as_str())));
        let mut choices = std::iter::once(stem.clone()).chain(numbered);
        procedure.name = choices.find(|name| names.insert(name.to_string())).expect("numbers do not run out");
        registry.ensure_needs_no_proposal(Some(&procedure.name), Kind::Playbook)?;
    }
    Ok(Plan { draft: procedures, known, later })
}

/// Queues the playbook for `procedure`. `worded` is a model's name and its prose, for in place of the plain.
pub fn draft(registry: &Registry, procedure: &Procedure, worded: Option<(&str, Prose)>) -> Result<Candidate> {
    let (model, prose) = worded.unzip();
    let content = playbook::text(procedure, &prose.unwrap_or_else(|| Prose::plain(procedure)));
    let submission = Submission { name: procedure.name.to_string(), content, ..Submission::default() };
    registry.draft_generated(&submission, model, Some(&procedure.fingerprint().origin()))
}

/// A hash that is the same in every run and release.
fn id_of(text: impl AsRef<[u8]>) -> u64 {
    Sha256::digest(text).iter().take(8).fold(0, |id, &byte| id << 8 | u64::from(byte))
}
