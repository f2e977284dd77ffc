//! Setting a target's entries against the live set and the manifest. Nothing here writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use rayon::prelude::*;

use super::{
    Look, Step, StepKind, Synced, Target, live,
    manifest::{Manifest, Record},
    tracked::Tracked,
};
use crate::{
    Registry, Result, Shelf,
    registry::Entry,
    skill::{self, Digest, Listing, MAIN_FILE, RACY, SCRIPT_FILE, Snapshot},
};

pub struct Plan {
    pub shelf: Shelf,
    pub guarded: bool,
    pub items: Vec<Item>,
}

/// One top-level entry.
pub struct Item {
    pub entry: String,
    pub path: PathBuf,
    pub wanted: Option<Entry>,
    pub record: Record,
    pub seen: Seen,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// It is as it should be.
    Right,
    /// It was there before Soul, and is not in the queue as it is now.
    Queue,
    /// Somebody wrote it.
    Capture,
    /// It makes way for the signed copy, or for nothing.
    Swap(Step),
    /// It stays as it is, and is reported.
    Leave(Step),
}

/// What is at a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Absent,
    /// Something that is no skill, such as an empty folder.
    Clutter,
    /// The stamp is there only if no write could leave it unchanged.
    Skill {
        digest: Digest,
        stamp: Option<Digest>,
    },
    /// Something that cannot enter git, and why.
    Unfit(String),
}

impl Plan {
    pub fn make(
        registry: &Registry,
        target: &Target,
        manifest: &Manifest,
        look: &Look,
        except: &BTreeSet<String>,
    ) -> Result<Self> {
        target.ensure_unlinked()?;
        // Before the catalog is read, or an approval in between would pass for a rejection.
        let mut decided = manifest.waiting()?;
        decided.retain(|_, record| record.candidate.as_ref().is_some_and(|it| registry.has_decided(it)));

        let (names, mut records, listed) = match look {
            Look::All => (None, manifest.all()?, target.list()?),
            Look::Entries(names) => {
                let names: BTreeSet<_> = names.iter().chain(decided.keys()).cloned().collect();
                let record = |name: &String| Ok((name.clone(), manifest.get(name)?.unwrap_or_default()));
                let records = names.iter().map(record).collect::<Result<_>>()?;
                (Some(names), records, BTreeMap::new())
            }
        };
        let (shelf, tracked) = (Shelf::new(Some(registry), registry.home())?, Tracked::of(target)?);
        let mut wanted = live::wanted(&shelf, target, tracked.is_some(), names.as_ref())?;
        let unrecorded = if manifest.is_adopted()? { Record::default() } else { Record::adopted() };
        for entry in listed.keys().chain(wanted.keys().filter(|_| names.is_none())) {
            if !records.contains_key(entry) {
                records.insert(entry.clone(), unrecorded.clone());
            }
        }

        let records = records.into_iter().filter(|(it, _)| target.looks_after(it) && !except.contains(it));
        let item = |(entry, record): (String, Record)| Item {
            path: target.path.join(listed.get(&entry).map_or(entry.as_ref(), OsString::as_os_str)),
            wanted: wanted.remove(&entry),
            entry,
            record,
            seen: Seen::Absent,
            verdict: Verdict::Right,
        };
        let mut items: Vec<_> = records.map(item).collect();
        items.par_iter_mut().for_each(|item| item.seen = Seen::at(&item.source(), &item.record));
        for item in &mut items {
            item.record.spare.extend(tracked.as_ref().and_then(|git| item.committed_edit(git)));
            item.verdict = item.judge(decided.contains_key(&item.entry), tracked.is_none());
        }
        Ok(Self { shelf, guarded: tracked.is_none(), items })
    }

    /// The steps that carrying it out would take.
    pub fn forecast(self, target: &Target) -> Synced {
        let step = |item: Item| match item.verdict {
            Verdict::Right => None,
            Verdict::Queue | Verdict::Capture => Some(Step::new(&item.entry, StepKind::Captured)),
            Verdict::Swap(step) | Verdict::Leave(step) => Some(step),
        };
        let steps = self.items.into_iter().filter_map(step).collect();
        Synced { path: target.path.clone(), guarded: self.guarded, steps, events: Vec::new() }
    }
}

impl Item {
    /// Where its content is. Only a link that was there before Soul is read through, and only to a skill.
    pub fn source(&self) -> PathBuf {
        let is_skill = |path: &PathBuf| {
            [MAIN_FILE, SCRIPT_FILE].iter().any(|file| path.join(file).is_file())
                || path.is_file() && path.file_name().is_some_and(skill::is_loose)
        };
        let followed = self.is_found_link().then(|| fs::canonicalize(&self.path).ok().filter(is_skill));
        followed.flatten().unwrap_or_else(|| self.path.clone())
    }

    fn is_found_link(&self) -> bool {
        self.record.found.is_some() && self.path.is_symlink()
    }

    /// A step that names the candidate which holds it.
    pub fn step(&self, kind: StepKind) -> Step {
        Step { candidate: self.record.candidate.as_deref().map(skill::stem), ..Step::new(&self.entry, kind) }
    }

    /// The step of making way: `kind` if a signed copy comes, else a removal.
    pub fn replaced(&self, kind: StepKind) -> Step {
        Step::new(&self.entry, if self.wanted.is_some() { kind } else { StepKind::Removed })
    }

    /// The digest of an edit of a live skill, if the target's own repository has it safe.
    fn committed_edit(&self, git: &Tracked) -> Option<Digest> {
        let (digest, live) = (self.seen.digest()?, self.wanted.as_ref().and_then(|it| it.digest));
        let is_ours = self.record.found.is_none() && (live.is_some() || self.record.copy.is_some());
        (is_ours && live != Some(digest) && git.committed(&self.entry) == Some(digest)).then_some(digest)
    }

    fn judge(&self, decided: bool, guarded: bool) -> Verdict {
        let Self { entry, record, wanted, .. } = self;
        let (swap, is_waiting) =
            (|kind| Verdict::Swap(self.replaced(kind)), record.found.is_some() && !decided);
        let drifted = || {
            let how = "git tracks this folder, so `soul add` the change to keep it, or undo it with git";
            Verdict::Leave(Step::new(entry, StepKind::Drifted).saying(how))
        };
        match &self.seen {
            Seen::Absent if wanted.is_none() => Verdict::Right,
            Seen::Clutter if wanted.is_none() && record.copy.is_none() => Verdict::Right,
            Seen::Absent | Seen::Clutter if record.copy.is_some() => swap(StepKind::Restored),
            Seen::Absent | Seen::Clutter => swap(StepKind::Installed),

            &Seen::Skill { digest, .. } => {
                let is_live = wanted.as_ref().is_some_and(|it| it.digest == Some(digest));
                let is_queued = record.queued() == Some(digest);
                if is_live && !self.is_found_link() {
                    Verdict::Right
                } else if is_live || record.owns(digest) || is_queued && decided {
                    swap(StepKind::Updated)
                } else if is_queued {
                    Verdict::Leave(self.step(StepKind::Waiting))
                } else if is_waiting {
                    Verdict::Queue
                } else if guarded {
                    Verdict::Capture
                } else {
                    drifted()
                }
            }

            Seen::Unfit(why) if is_waiting => Verdict::Leave(
                Step::new(entry, StepKind::Failed)
                    .saying(&format!("it cannot be queued: {why}"))
                    .saying("mend it, or connect again with `--ignore` and its name"),
            ),
            Seen::Unfit(_) if !guarded && !decided => drifted(),
            Seen::Unfit(why) => Verdict::Swap(self.replaced(StepKind::Restored).saying(why)),
        }
    }
}

impl Seen {
    /// Opens files only if the stamp in `record` no longer fits.
    pub fn at(path: &Path, record: &Record) -> Self {
        let name = path.file_name().unwrap_or_default();
        let is_readme =
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) && !skill::is_loose(name);
        let is_clutter = (is_readme || skill::is_junk(name)) && !path.join(MAIN_FILE).exists();
        let started = SystemTime::now();
        let Some(listing) = Listing::of(path).filter(|_| !is_clutter) else {
            return if path.symlink_metadata().is_ok() { Self::Clutter } else { Self::Absent };
        };
        let stamp = listing.stamp();
        if let Some((_, digest)) = record.memo.filter(|(old, _)| *old == stamp) {
            return Self::Skill { digest, stamp: Some(stamp) };
        }
        let Snapshot { files, problems, .. } = listing.read();
        match problems.first() {
            Some(problem) => {
                let file = problem.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
                Self::Unfit(format!("{file}{}", problem.message))
            }
            None if name.to_str().is_none() => Self::Unfit("its name is not UTF-8".into()),
            None => {
                let stamp = (listing.changed_at() + RACY < started).then_some(stamp);
                Self::Skill { digest: files.digest(), stamp }
            }
        }
    }

    pub fn digest(&self) -> Option<Digest> {
        if let Self::Skill { digest, .. } = self { Some(*digest) } else { None }
    }

    pub fn memo(&self) -> Option<(Digest, Digest)> {
        if let Self::Skill { digest, stamp } = self { Some(((*stamp)?, *digest)) } else { None }
    }
}
