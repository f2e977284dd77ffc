//! How the things that several commands show look: candidates, findings, diffs and events.

use std::fmt::Display;

use anstyle::Style;
use serde_json::json;
use soul::{
    Result,
    registry::{Action, Beta, Candidate, Event, Left, Passed, RequiredTest, TestOutcome, Trial},
    skill::{
        Finding, Level, State,
        diff::{Change, FileDiff, Line},
        visible,
    },
};

use super::{
    Context,
    terminal::{BAD, FAINT, GOOD, PLAIN, Page, STRONG, WARN, count, line, paint},
};

/// `a, b, c`.
pub fn commas(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn state_style(state: State) -> Style {
    match state {
        State::Ready => GOOD,
        State::Held | State::Awaiting => WARN,
        State::Blocked => BAD,
    }
}

/// All that a reviewer should know of a candidate, but for its files.
pub fn candidate(cx: &Context, page: &mut Page, it: &Candidate) {
    let state = paint(state_style(it.state), it.state);
    page.say(format_args!("{}  {state}  {}", paint(STRONG, line(&it.id)), line(it.effect())));
    page.field("description", &it.description);
    page.field("kind", it.kind);
    page.field("provenance", it.provenance);
    page.field("origin", it.origin.as_deref().unwrap_or_default());
    page.field("model", it.model.as_deref().unwrap_or_default());
    page.field("needs", commas(&it.requires_toolsets));
    page.field("tools", commas(&it.allowed_tools));
    page.field("signed by", commas(&it.signed_by));
    page.field("waits for", commas(&it.may_sign));
    page.field("path", it.path.display());
    page.field("digest", it.digest);
    page.field("test", it.test.as_ref().map_or("", |test| if test.passed { "passed" } else { "failed" }));
    for Trial { input, ok, result } in &it.trials {
        page.field("trial", format_args!("{input:?} {} {result:?}", if *ok { "gave" } else { "failed:" }));
    }
    it.beta.iter().for_each(|it| beta(page, it));
    it.findings.iter().for_each(|it| page.say(finding(cx, it)));
}

/// A candidate, its findings, and what it changes.
pub fn changes(cx: &Context, page: &mut Page, it: &Candidate, files: &[FileDiff]) {
    candidate(cx, page, it);
    page.say("");
    diff(page, files);
}

/// `: 3 ready, 1 held`, or nothing if there are no skills.
pub fn tally(skills: &[Candidate]) -> String {
    let counts = [State::Ready, State::Awaiting, State::Held, State::Blocked]
        .map(|state| (skills.iter().filter(|it| it.state == state).count(), state));
    let counts =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, state)| format!("{count} {state}"));
    if skills.is_empty() { String::new() } else { format!(": {}", commas(counts)) }
}

/// What an approval passed over, and why.
pub fn left(page: &mut Page, left: &[Left]) {
    page.sample(left, |page, it| {
        page.say(line(format_args!("left {}: {}", it.id, it.reason)));
        page.hint(it.reason.hint.as_deref());
    });
}

/// What a proposal asks of its Beta, and how far that has come.
pub fn beta(page: &mut Page, beta: &Beta) {
    page.field("proposal", format_args!("{}, {}", beta.proposal.short(), beta.stage));
    beta.risk.iter().for_each(|risk| page.field("risk", risk));
    beta.weaknesses.iter().for_each(|it| page.field("weakness", it));
    for TestOutcome { test: RequiredTest { input, expected }, state, failure } in &beta.tests {
        let why = failure.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        page.field("required", format_args!("{state}: {input:?} gives {expected:?}{why}"));
    }
    page.field("remaining", count(beta.remaining(), "required test"));
    page.field(
        "gates",
        match beta.gates.last() {
            None => "none passed",
            Some(Passed::Scope) => "scoped; an approval will not take it live until it is promoted",
            Some(Passed::Approval) => "scoped and approved; it waits to be promoted",
        },
    );
}

/// `level[code] file:line: message`.
pub fn finding(cx: &Context, finding: &Finding) -> String {
    finding_in(cx, finding, finding.file.as_deref())
}

/// [`finding`], with another name for its file.
pub fn finding_in(cx: &Context, finding: &Finding, file: Option<&str>) -> String {
    let style = if finding.level == Level::Error { BAD } else { WARN };
    let place = match (file, finding.line) {
        (Some(file), Some(number)) => format!("{file}:{number}: "),
        (Some(file), None) => format!("{file}: "),
        (None, _) => String::new(),
    };
    let label = paint(style, format_args!("{}[{}]", finding.level, finding.code));
    format!("{label} {}", line(format_args!("{place}{}", cx.runnable(&finding.message))))
}

/// One line on a changed file, with all that its lines cannot show.
fn file_summary(file: &FileDiff) -> String {
    let notes: String = file.notes().iter().map(|note| format!(", {note}")).collect();
    format!("{}{notes}", line(&file.path))
}

/// What happened to a file, and its [`file_summary`].
pub fn file_change(file: &FileDiff) -> String {
    format!("{} {}", file.verb(), file_summary(file))
}

/// Every line of a file stands behind a mark, so that none can pose as Soul's own output.
pub fn diff(page: &mut Page, files: &[FileDiff]) {
    if files.is_empty() {
        page.say("no file differs");
    }
    for file in files {
        page.say(paint(STRONG, file_change(file)));
        for hunk in &file.hunks {
            page.say(paint(FAINT, format_args!("@@ -{} +{} @@", hunk.old_line, hunk.new_line)));
            hunk.lines.iter().for_each(|it| diff_line(page, it));
        }
    }
}

fn diff_line(page: &mut Page, Line { change, text, end }: &Line) {
    let (style, mark) = match change {
        Change::Same => (PLAIN, ' '),
        Change::Removed => (BAD, '-'),
        Change::Added => (GOOD, '+'),
    };
    let carriage = if *end == "\r\n" && *change != Change::Same { paint(FAINT, "^M") } else { String::new() };
    page.say(format_args!("{style}{mark}{}{style:#}{carriage}", visible(text)));
    if end.is_empty() {
        page.say(paint(FAINT, "\\ no line end"));
    }
}

/// Whole files, given as their diff from nothing.
pub fn contents(page: &mut Page, files: &[FileDiff]) {
    for file in files {
        page.say(format_args!("\n{}", paint(STRONG, file_summary(file))));
        for (number, it) in (1..).zip(file.lines()) {
            page.say(format_args!("{FAINT}{number:4} |{FAINT:#} {}", visible(&it.text)));
        }
    }
}

/// What a command did.
pub fn events(cx: &Context, page: &mut Page, events: &[Event]) {
    page.sample(Event::worth_telling(events), |page, it| page.say(line(it)));
    for it in events.iter().filter(|it| it.event == Action::Approve) {
        page.hint(Some(&cx.runnable(&format!("`soul promote {}` takes it live", it.skill))));
    }
    if let Some(branch) = events.iter().find_map(|it| it.branch.as_ref()) {
        page.say(format_args!("committed to {branch}, which counts for the team once it is merged"));
        page.hint(Some(&cx.runnable(&format!("`soul submit {branch}` opens the pull request"))));
    }
}

/// Prints the result of a command that has nothing but events to report.
pub fn report(cx: &Context, done: &[Event]) -> Result<()> {
    if done.is_empty() {
        cx.note(|page| page.say("there was nothing to do"));
    }
    cx.output(&json!({ "events": done }), |page| events(cx, page, done))
}
