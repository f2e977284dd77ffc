//! What differs between two revisions of a skill's folder, as data for any front to draw.
//!
//! Whatever changes the digest shows here. Secrets are masked after comparing, so a changed secret
//! is still a changed line. Nothing is escaped: that is up to whoever shows it.

use std::{
    collections::BTreeSet,
    ops::Range,
    time::{Duration, Instant},
};

use encoding_rs::{Encoding, UTF_8};
use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

use super::{Digest, File, Files, Secret, decode, files::too_long_to_show, find_secrets, mask_secrets};

/// Unchanged lines on each side of a change.
const CONTEXT: usize = 3;
/// After this long on one folder, hunks stay correct but are no longer the smallest.
const PATIENCE: Duration = Duration::from_secs(1);

/// One file that was added, removed or changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FileDiff {
    /// Its path inside the skill.
    pub path: String,
    /// What it was, unless it is new.
    pub old: Option<Side>,
    /// What it becomes, unless it is removed.
    pub new: Option<Side>,
    /// The changed lines. A side that is not Unicode text, or is too long, has no lines.
    pub hunks: Vec<Hunk>,
}

/// A summary of one revision of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Side {
    /// Whether its owner may run it.
    pub executable: bool,
    /// Its length in bytes.
    pub size: usize,
    /// The hash of its bytes.
    pub sha256: Digest,
    /// `UTF-8`, `UTF-8 with BOM`, `UTF-16LE` or `UTF-16BE`. None if it is not Unicode text.
    pub encoding: Option<&'static str>,
    /// Whether it is text that there is no room to show.
    pub too_long: bool,
}

/// Changes that lie close together, with the lines around them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hunk {
    /// The number of its first line in the old file, from 1.
    pub old_line: usize,
    /// The same in the new file.
    pub new_line: usize,
    /// Its lines, in reading order.
    pub lines: Vec<Line>,
}

/// One line of a hunk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Line {
    /// What happened to it.
    pub change: Change,
    /// Its text without the line end.
    pub text: String,
    /// `\n`, `\r\n`, or nothing for a last line that has no end.
    pub end: &'static str,
}

/// What happened to a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    /// Both sides have it.
    Same,
    /// Only the old side has it.
    Removed,
    /// Only the new side has it.
    Added,
}

/// The files that differ, by path. Against an empty `old`, that is the whole of `new`.
pub fn between(old: &Files, new: &Files) -> Vec<FileDiff> {
    let deadline = Instant::now() + PATIENCE;
    let mut paths: BTreeSet<_> = old.iter().chain(new).map(|file| file.path.as_str()).collect();
    paths.retain(|path| old.get(path) != new.get(path));
    let sides = [old, new].map(|all| (all, too_long_to_show(paths.iter().filter_map(|path| all.get(path)))));
    let compare = |&path: &&str| {
        let [(old, before), (new, after)] = sides.each_ref().map(|(all, long)| {
            let (file, too_long) = (all.get(path), long.contains(path));
            (file.map(|file| Side::of(file, too_long)), file.filter(|_| !too_long))
        });
        FileDiff { path: mask_secrets(path).into(), old, new, hunks: hunks(before, after, deadline) }
    };
    paths.iter().map(compare).collect()
}

impl FileDiff {
    /// `added`, `removed` or `changed`.
    pub fn verb(&self) -> &'static str {
        match (&self.old, &self.new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }

    /// All that its lines cannot show, such as its mode and encoding, in a few words each.
    pub fn notes(&self) -> Vec<String> {
        let mode = |side: &Side| if side.executable { "executable" } else { "not executable" };
        let form = |side: &Side| match side.encoding {
            Some(encoding) if !side.too_long => encoding.to_owned(),
            _ => {
                let what = if side.too_long { "too long to show" } else { "binary" };
                let plural = if side.size == 1 { "" } else { "s" };
                format!("{what} ({} byte{plural}, sha256 {})", side.size, side.sha256.short())
            }
        };
        let mut notes = Vec::new();
        match (&self.old, &self.new) {
            (Some(old), Some(new)) => {
                notes.extend((old.executable != new.executable).then(|| format!("now {}", mode(new))));
                notes.extend((form(old) != form(new)).then(|| format!("{} -> {}", form(old), form(new))));
            }
            (old, new) => {
                for side in old.iter().chain(new) {
                    notes.extend(side.executable.then(|| mode(side).to_owned()));
                    notes.extend(Some(form(side)).filter(|form| form != "UTF-8"));
                    notes.extend((side.size == 0).then(|| "empty".to_owned()));
                }
            }
        }
        notes
    }

    /// Every line of every hunk.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.hunks.iter().flat_map(|hunk| &hunk.lines)
    }
}

impl Side {
    fn of(File { executable, bytes, .. }: &File, too_long: bool) -> Self {
        let encoding = decode(bytes).map(|_| match Encoding::for_bom(bytes) {
            Some((encoding, _)) if encoding == UTF_8 => "UTF-8 with BOM",
            Some((encoding, _)) => encoding.name(),
            None => UTF_8.name(),
        });
        Self { executable: *executable, size: bytes.len(), sha256: Digest::of(bytes), encoding, too_long }
    }
}

fn hunks(old: Option<&File>, new: Option<&File>, deadline: Instant) -> Vec<Hunk> {
    let [old, new] = [old, new].map(|file| file.and_then(|file| decode(&file.bytes)).unwrap_or_default());
    let (old, new) = (Text::of(&old), Text::of(&new));
    let steps =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old.lines, &new.lines, Some(deadline));
    let hunk = |steps: Vec<DiffOp>| {
        let mut lines = Vec::new();
        for (tag, before, after) in steps.iter().map(DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                lines.extend(after.map(|index| new.line(index, Change::Same)));
            } else {
                lines.extend(before.map(|index| old.line(index, Change::Removed)));
                lines.extend(after.map(|index| new.line(index, Change::Added)));
            }
        }
        Hunk { old_line: steps[0].old_range().start + 1, new_line: steps[0].new_range().start + 1, lines }
    };
    similar::group_diff_ops(steps, CONTEXT).into_iter().map(hunk).collect()
}

/// A file's lines. Its secrets are found in the whole, since a private key spans many lines.
struct Text<'a> {
    whole: &'a str,
    lines: Vec<&'a str>,
    starts: Vec<usize>,
    secrets: Vec<Secret>,
}

impl<'a> Text<'a> {
    fn of(whole: &'a str) -> Self {
        let lines: Vec<_> = whole.split_inclusive('\n').collect();
        let starts = lines.iter().scan(0, |at, line| Some(std::mem::replace(at, *at + line.len()))).collect();
        Self { whole, lines, starts, secrets: find_secrets(whole.as_bytes()) }
    }

    fn line(&self, index: usize, change: Change) -> Line {
        let (line, start) = (self.lines[index], self.starts[index]);
        let end = ["\r\n", "\n"].into_iter().find(|end| line.ends_with(end)).unwrap_or_default();
        Line { change, text: self.masked(start..start + line.len() - end.len()), end }
    }

    fn masked(&self, Range { mut start, end }: Range<usize>) -> String {
        let first = self.secrets.partition_point(|secret| secret.range.end <= start);
        let mut text = String::new();
        for Secret { kind, range } in self.secrets[first..].iter().take_while(|it| it.range.start < end) {
            text.extend([&self.whole[start..range.start.max(start)], "[", kind, "]"]);
            start = range.end.min(end);
        }
        text + &self.whole[start..end]
    }
}
