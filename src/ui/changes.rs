//! Files line by line: what changed in them down to the word, or their source, with findings at their lines.
//!
//! Files of any size are cut into parts of bounded size, which together hold every line.

use std::{
    iter,
    sync::LazyLock,
    time::{Duration, Instant},
};

use maud::{Markup, html};
use regex::Regex;
use similar::{Algorithm, DiffTag};

use super::{
    parts::{self, revealed},
    route::Params,
};
use crate::skill::{
    File, Files, Finding,
    diff::{self, Change, FileDiff, Hunk},
    visible,
};

/// The weight of one part: the bytes of its text, and the following for each row and each file.
pub const PART: usize = 300_000;
const ROW: usize = 100;
const FILE: usize = 2_000;
/// A longer line goes on in further rows.
const ROW_BYTES: usize = 8_000;
/// After this long on one part, marks stay correct but are no longer the smallest.
const PATIENCE: Duration = Duration::from_millis(300);

/// Every file that differs, as far as one part goes, and a word on what lies beyond. It needs `skill.css`.
pub fn diff(old: &Files, new: &Files) -> Markup {
    Sheet::changes(old, new).draw(1, None).markup
}

/// Files to be drawn.
pub struct Sheet<'a> {
    files: Vec<FileDiff>,
    is_diff: bool,
    findings: &'a [Finding],
    link: Option<&'a dyn Fn(&str) -> String>,
}

/// One part of a [`Sheet`].
pub struct Drawn {
    pub markup: Markup,
    /// Whether there is no other.
    pub is_whole: bool,
}

#[derive(Clone, Copy)]
struct Row<'a> {
    change: Change,
    old: usize,
    new: usize,
    text: &'a str,
    follows_gap: bool,
    starts_line: bool,
    /// How the line ends, on its last row.
    end: Option<&'static str>,
}

/// A file's rows in one part.
struct Portion<'a> {
    file: &'a FileDiff,
    is_continued: bool,
    rows: Vec<Row<'a>>,
}

impl<'a> Sheet<'a> {
    pub fn changes(old: &Files, new: &Files) -> Self {
        Self { files: diff::between(old, new), is_diff: true, findings: &[], link: None }
    }

    pub fn source(files: impl IntoIterator<Item = File>) -> Self {
        Self { is_diff: false, ..Self::changes(&Files::default(), &files.into_iter().collect()) }
    }

    /// Shows each finding under its line.
    pub fn with_findings(self, findings: &'a [Finding]) -> Self {
        Self { findings, ..self }
    }

    /// Links each file to the address that `link` gives for its path.
    pub fn with_links(self, link: &'a dyn Fn(&str) -> String) -> Self {
        Self { link: Some(link), ..self }
    }

    pub fn files(&self) -> &[FileDiff] {
        &self.files
    }

    /// Draws all of it if that fits in `room`, which shrinks by as much. `room` starts as [`PART`].
    pub fn whole(&self, room: &mut usize) -> Option<Markup> {
        *room = room.checked_sub(self.walk().map(|(.., row)| weight(row)).sum())?;
        Some(self.draw(1, None).markup)
    }

    /// The part that the query's field `name` asks for, or else the one with its `line`, with links to the rest.
    pub fn paged(&self, params: &Params, name: &str) -> Drawn {
        let with_line = || {
            let line: usize = params.get("line").parse().ok()?;
            self.walk().find(|(.., row)| row.is_some_and(|row| row.new == line)).map(|(part, ..)| part)
        };
        self.draw(params.get(name).parse().ok().or_else(with_line).unwrap_or(1), Some((params, name)))
    }

    /// Each file, then each of its rows, with the part that it falls in.
    fn walk(&self) -> impl Iterator<Item = (usize, &FileDiff, Option<Row<'_>>)> {
        let all = self.files.iter().flat_map(|file| {
            iter::once(None).chain(file.hunks.iter().flat_map(rows).map(Some)).map(move |row| (file, row))
        });
        all.scan(0, |sum, (file, row)| {
            let part = *sum / PART + 1;
            *sum += weight(row);
            Some((part, file, row))
        })
    }

    fn draw(&self, number: usize, query: Option<(&Params, &str)>) -> Drawn {
        let last = self.walk().last().map_or(1, |(part, ..)| part);
        let number = number.clamp(1, last);
        let (mut portions, mut other_lines) = (Vec::<Portion>::new(), 0);
        for (part, file, row) in self.walk() {
            if part != number {
                other_lines += usize::from(row.is_some_and(|row| row.starts_line));
            } else if let Some((portion, row)) = portions.last_mut().zip(row) {
                portion.rows.push(row);
            } else {
                portions.push(Portion { file, is_continued: row.is_some(), rows: Vec::from_iter(row) });
            }
        }
        let rest = html! { @if last > 1 { p.notice.warn.partial {
            strong { "This is part " (number) " of " (last) ". " }
            "Not shown here: " (parts::count(other_lines, "line"))
            @if let others @ 1.. = self.files.len() - portions.len() { " and " (parts::count(others, "whole file")) }
            ". "
            @if let Some((params, name)) = query {
                @if number > 1 { a href={ (params.with(name, number - 1)) "#" (name) } { "← Previous part" } " " }
                @if number < last { a href={ (params.with(name, number + 1)) "#" (name) } { "Next part →" } }
            } @else { code { "soul diff" } " and " code { "soul show" } " print everything." }
        } } };
        let deadline = Instant::now() + PATIENCE;
        let markup = html! { div.sheet id=[query.map(|(_, name)| name)] {
            (rest)
            @for portion in &portions { (self.portion(portion, query.map_or("", |(_, name)| name), deadline)) }
            @if portions.is_empty() { p.faint { "No file differs." } }
            (rest)
        } };
        Drawn { markup, is_whole: last == 1 }
    }

    fn portion(
        &self,
        Portion { file, is_continued, rows }: &Portion,
        name: &str,
        deadline: Instant,
    ) -> Markup {
        let findings: Vec<_> =
            self.findings.iter().filter(|it| it.file.as_ref() == Some(&file.path)).collect();
        let at = |line: Option<usize>| {
            let here = findings.iter().filter(move |it| it.line.map(|it| it as usize) == line);
            html! { @for it in here { div.remark data-word=(it.level) { (finding(it)) } } }
        };
        let tally = |change| file.lines().filter(|line| line.change == change).count();
        let is_binary = file.new.as_ref().or(file.old.as_ref()).is_some_and(|side| side.encoding.is_none());
        let is_same = |row: &Row| row.change == Change::Same;
        let runs = rows.chunk_by(|a, b| is_same(a) == is_same(b));
        let texts = runs.flat_map(|run| mark_words(run, deadline));
        html! { section.file.compared[self.is_diff] {
            header {
                span.path { (revealed(&file.path)) }
                @if self.is_diff { (parts::badge(file.verb())) }
                @for note in file.notes() { span.badge.warn { (note) } }
                @if *is_continued { span.faint { "continued" } }
                span.tally {
                    @if self.is_diff && !file.hunks.is_empty() {
                        span.plus { "+" (tally(Change::Added)) } span.minus { "−" (tally(Change::Removed)) }
                    }
                    @if let Some(link) = self.link.filter(|_| file.new.is_some()) {
                        a href=(link(&file.path)) { @if is_binary { "See its bytes" } @else { "Whole file" } }
                    }
                }
            }
            (at(None))
            @if is_binary { p.gap { "It is not text, so its content is not shown here." } }
            @for (row, text) in rows.iter().zip(texts) {
                @let has_old = row.starts_line && row.change != Change::Added;
                @let has_new = row.starts_line && row.change != Change::Removed;
                @let is_changed = self.is_diff && !is_same(row);
                @let has_id = has_new && !self.is_diff && self.files.len() == 1;
                @if row.follows_gap { p.gap { "Unchanged up to line " (row.new) } }
                div.line.added[is_changed && row.change == Change::Added].removed[row.change == Change::Removed]
                    id=[has_id.then(|| format!("{name}-{}", row.new))] {
                    @if self.is_diff { span.number { @if has_old { (row.old) } } }
                    span.number { @if has_new { (row.new) } }
                    code {
                        (text)
                        @if is_changed && row.end == Some("\r\n") { span.end { "CRLF" } }
                        @if is_changed && row.end == Some("") { span.end { "no line end" } }
                    }
                }
                @if row.end.is_some() && row.change != Change::Removed { (at(Some(row.new))) }
            }
        } }
    }
}

/// A finding, short of its place.
pub fn finding(it: &Finding) -> Markup {
    html! { (parts::badge(it.level)) " " strong { (parts::text(&it.code)) } " " (parts::sentence(&it.message)) }
}

/// The weight of a row, or with none of a file's heading.
fn weight(row: Option<Row>) -> usize {
    row.map_or(FILE, |row| ROW + row.text.len())
}

fn rows(hunk: &Hunk) -> impl Iterator<Item = Row<'_>> {
    let mut next = (hunk.old_line, hunk.new_line);
    hunk.lines.iter().enumerate().flat_map(move |(index, line)| {
        let ((old, new), change) = (next, line.change);
        next = (old + usize::from(change != Change::Added), new + usize::from(change != Change::Removed));
        let cut = |from: usize| from..line.text.floor_char_boundary(from + ROW_BYTES);
        iter::successors(Some(cut(0)), move |it| (it.end < line.text.len()).then(|| cut(it.end))).map(
            move |it| Row {
                change,
                old,
                new,
                follows_gap: index == 0 && it.start == 0 && old > 1,
                starts_line: it.start == 0,
                end: (it.end == line.text.len()).then_some(line.end),
                text: &line.text[it],
            },
        )
    })
}

/// The text of each row in a run, with the words marked that only one side has. The run is compared as a
/// whole, so that a paragraph that was wrapped anew shows only what really changed.
fn mark_words(run: &[Row], deadline: Instant) -> Vec<Markup> {
    /// Sides with less than this in common are a rewrite, in which marks would only be noise.
    const ALIKE: f32 = 0.5;
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<U\+[0-9A-F]+>|\w+|\s+|.").expect("the pattern is valid"));

    let plain = || run.iter().map(|row| revealed(row.text)).collect();
    if [Change::Removed, Change::Added].iter().any(|&side| run.iter().all(|row| row.change != side)) {
        return plain();
    }
    let texts: Vec<_> = run.iter().map(|row| visible(row.text)).collect();
    let words: Vec<Vec<_>> =
        texts.iter().map(|it| WORD.find_iter(it).map(|it| it.as_str()).collect()).collect();
    let [old, new] = [Change::Removed, Change::Added].map(|side| {
        let rows = run.iter().zip(&words).filter(|(row, _)| row.change == side);
        rows.flat_map(|(_, words)| words.iter().copied()).collect::<Vec<_>>()
    });
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let shared: usize =
        steps.iter().filter(|it| it.tag() == DiffTag::Equal).map(|it| it.old_range().len()).sum();
    if (shared as f32) < ALIKE * old.len().min(new.len()) as f32 {
        return plain();
    }
    let mut differs = [Change::Removed, Change::Added].map(|side| {
        steps.iter().flat_map(move |step| {
            let range = if side == Change::Removed { step.old_range() } else { step.new_range() };
            iter::repeat_n(step.tag() != DiffTag::Equal, range.len())
        })
    });
    let draw = |(row, words): (&Row, &Vec<&str>)| {
        let is_added = row.change == Change::Added;
        let words: Vec<_> = words.iter().zip(&mut differs[usize::from(is_added)]).collect();
        html! { @for stretch in words.chunk_by(|a, b| a.1 == b.1) {
            @let text = revealed(&stretch.iter().map(|(word, _)| **word).collect::<String>());
            @if !stretch[0].1 { (text) } @else if is_added { ins { (text) } } @else { del { (text) } }
        } }
    };
    run.iter().zip(&words).map(draw).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(text: &str) -> Files {
        vec![File::new("SKILL.md", text)].into()
    }

    #[test]
    fn only_the_words_that_changed_are_marked() {
        let drawn =
            diff(&one("Always run the <tests> first.\n"), &one("Never run the <tests> first.\u{200B}\n")).0;
        assert!(drawn.contains("<del>Always</del> run the &lt;tests&gt; first."), "{drawn}");
        assert!(drawn.contains("<ins>Never</ins> run") && drawn.contains("U+200B"), "{drawn}");
    }

    #[test]
    fn modes_line_ends_and_binaries_show() {
        let new = vec![File { executable: true, ..File::new("SKILL.md", "a\r\n") }, File::new("b", [0, 1])];
        let drawn = diff(&one("a\n"), &new.into()).0;
        assert!(["now executable", "CRLF", "binary (2 bytes"].iter().all(|it| drawn.contains(it)), "{drawn}");
    }

    #[test]
    fn the_parts_are_bounded_and_together_hold_everything() {
        let many = (0..2_000).map(|number| File::new(format!("{number}.md"), "§\n"));
        let sheet = Sheet::source(many.chain([File::new("long", "§".repeat(500_000))]));
        let last = sheet.walk().last().unwrap().0;
        let parts: Vec<_> = (1..=last).map(|number| sheet.draw(number, None).markup.0).collect();
        assert!(parts.iter().all(|part| part.len() < 2 * PART && part.contains("Not shown here")));
        assert_eq!(parts.concat().matches('§').count(), 502_000);
    }
}
