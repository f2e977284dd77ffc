//! Checking a whole registry from nothing but its id: no cache is believed.

use std::{collections::BTreeSet, fs, path::Path};

use rayon::prelude::*;
use serde::Serialize;

use super::{
    Comparison, Registry, layout, pins::Pins, signed::Signed, standing::Standing, trusting::untrusted,
};
use crate::{
    At, Result,
    error::if_present,
    skill::{self, Listing},
    trust::RegistryId,
};

/// The outcome of [`Registry::verify`].
#[derive(Clone, Debug, Serialize)]
pub struct Verification {
    /// Whether there is no problem.
    pub ok: bool,
    /// The id that it was checked against.
    pub registry: RegistryId,
    /// The commit that was checked.
    pub commit: Option<String>,
    /// How many skills are exactly as signed.
    pub verified: usize,
    /// What is wrong.
    pub problems: Vec<Problem>,
    /// How it compares with the base, if there was one.
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
}

impl Verification {
    pub(super) fn of(signed: &Signed, registry: RegistryId, verified: usize, problems: Vec<Problem>) -> Self {
        let commit = signed.commit.map(|it| it.to_string());
        Self { ok: problems.is_empty(), registry, commit, verified, problems, comparison: None }
    }
}

/// One reason why verification fails.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// Its kind: `policy`, `unverified` or `unsigned`. A check against a base has more.
    pub code: &'static str,
    /// The skill, or the entry of `skills/`.
    pub skill: Option<String>,
    /// What is wrong.
    pub message: String,
    /// What to do.
    pub hint: String,
}

impl Problem {
    pub(super) fn new(
        code: &'static str,
        skill: Option<&str>,
        message: impl Into<String>,
        hint: &str,
    ) -> Self {
        Self { code, skill: skill.map(String::from), message: message.into(), hint: hint.into() }
    }
}

impl Registry {
    /// Checks that `skills/`, in `HEAD` and on disk, holds signed bytes and nothing else.
    ///
    /// The registry must be `id`, or else the one that this machine trusts.
    pub fn verify(&self, id: Option<RegistryId>) -> Result<Verification> {
        let (trust, head) = (self.trust_record()?, self.repo.head()?);
        let Some(id) = id.or(trust.as_ref().and_then(|trust| trust.registry)) else {
            let claimed = self.claimed_id(head.commit)?;
            return Err(match claimed {
                Some(_) => untrusted(claimed)
                    .hint("get the id from the registry's owner, then run `soul verify --trust ID`"),
                None => self.checked_out()?.chain().err().unwrap_or_else(|| untrusted(None)),
            });
        };
        // This machine's pins are about the trusted branch. Elsewhere, history is the only witness.
        let is_pinned =
            trust.is_some_and(|trust| trust.registry == Some(id) && trust.reference() == head.reference);
        let mut signed =
            Signed::uncached(self, id, if is_pinned { self.pins(id) } else { Pins::open(None) }?)?;
        match head.commit {
            Some(tip) if !is_pinned => signed.witness_history(tip)?,
            _ => signed.refresh(|| self.repo.tip(&head.reference))?,
        }
        let (verified, problems) = self.problems_in(&signed)?;
        Ok(Verification::of(&signed, id, verified, problems))
    }

    /// How many skills are as signed, both in the commit and on disk, and what is wrong with the rest.
    pub(super) fn problems_in(&self, signed: &Signed) -> Result<(usize, Vec<Problem>)> {
        if let Some(fault) = &signed.government()?.fault {
            return Ok((0, vec![Problem::new("policy", None, fault, "check the id, and `soul status`")]));
        }
        let (folder, standings) = (self.root.join(layout::SKILLS), signed.standings()?);
        let mut problems: Vec<_> = standings.par_iter().filter_map(|it| problem_of(it, &folder)).collect();
        let verified = standings.len() - problems.len();
        for entry in entries(signed, &folder)? {
            if standings.binary_search_by(|it| it.name.as_str().cmp(&entry)).is_err() {
                let hint = "approve it (see `soul list`), or move it out of `skills/`";
                problems.push(Problem::new(
                    "unsigned",
                    Some(&entry),
                    "it is in `skills/` with no approval",
                    hint,
                ));
            }
        }
        Ok((verified, problems))
    }
}

/// What is wrong with one skill, in the commit or in `folder`, which is `skills/`.
fn problem_of(standing: &Standing, folder: &Path) -> Option<Problem> {
    let name = standing.name.as_str();
    if let Some(trouble) = &standing.trouble {
        return Some(Problem::new("unverified", Some(name), trouble.to_string(), &standing.remedy()));
    }
    let on_disk = Listing::of(&folder.join(name)).map(|listing| listing.read());
    if on_disk.is_some_and(|it| !it.problems.is_empty() || Some(it.files.digest()) != standing.digest) {
        let hint = format!("`soul diff {name}` shows the change; approve or reject it");
        return Some(Problem::new(
            "unsigned",
            Some(name),
            "its folder holds bytes other than the signed ones",
            &hint,
        ));
    }
    let hint = "commit the folder as it is on disk, without junk such as `.gitignore`";
    (standing.folder != standing.bytes).then(|| {
        Problem::new("unsigned", Some(name), "the commit holds bytes other than the signed ones", hint)
    })
}

/// The entries of `skills/`, in the commit or in `folder`, that an agent might read.
fn entries(signed: &Signed, folder: &Path) -> Result<BTreeSet<String>> {
    let committed = signed.objects().list(signed.root, layout::SKILLS)?;
    let mut entries: Vec<_> = committed.entries().map(|(entry, node)| (entry, node.is_file())).collect();
    for entry in if_present(fs::read_dir(folder)).at(folder)?.into_iter().flatten() {
        let (name, path) = entry.map(|entry| (entry.file_name(), entry.path())).at(folder)?;
        let is_known = name.to_str().is_some_and(|name| committed.get(name).is_some());
        if !is_known && !skill::is_junk(&name) && (!path.is_dir() || Listing::of(&path).is_some()) {
            entries.push((name.to_string_lossy().into_owned(), path.is_file()));
        }
    }
    let is_furniture =
        |name: &str| skill::is_junk(name.as_ref()) || ["README.md", ".gitkeep"].contains(&name);
    entries.retain(|(entry, is_file)| !(*is_file && is_furniture(entry)));
    Ok(entries.into_iter().map(|(entry, _)| entry).collect())
}
