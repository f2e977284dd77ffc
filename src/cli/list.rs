//! `soul list` and `soul active`: one line for each candidate, or for each approved skill.

use std::borrow::Cow;

use soul::{
    Result,
    registry::{Availability, Candidate, Entry, Tier},
    search::NEAR_DUPLICATE,
};

use super::{
    Context, queue, render,
    terminal::{self, BAD, FAINT, GOOD, PLAIN, STRONG, WARN},
};

/// The longest queue that is checked for near-duplicates, which takes a search for each candidate.
const COMPARED: usize = 100;

/// List the candidates that wait for review
#[derive(clap::Args)]
pub struct List {}

impl List {
    pub fn run(self, cx: &Context) -> Result<()> {
        let mut queue = queue::all(&cx.registry()?)?;
        if queue.len() <= COMPARED {
            queue::mark_duplicates(cx, &mut queue);
        }
        if queue.is_empty() {
            cx.advise("the queue is empty; `soul new NAME` or `soul add SOURCE` fills it");
        }
        cx.output(&queue, |page| page.table(queue.iter().map(candidate_row)))
    }
}

pub fn candidate_row(it: &Candidate) -> [(anstyle::Style, String); 5] {
    [
        (STRONG, it.id.clone()),
        (render::state_style(it.state), it.state.to_string()),
        (PLAIN, effect(it)),
        (FAINT, it.provenance.to_string()),
        (PLAIN, it.description.clone()),
    ]
}

fn effect(candidate: &Candidate) -> String {
    let mut effect = candidate.effect();
    if let Some(beta) = &candidate.beta {
        effect += &beta.risk.map(|risk| format!(", {risk} risk")).unwrap_or_default();
        effect += &format!(", {} of {} tests remain", beta.remaining(), beta.tests.len());
    }
    for (label, people) in [("signed by", &candidate.signed_by), ("waits for", &candidate.may_sign)] {
        if !people.is_empty() {
            effect += &format!("; {label} {}", render::commas(people));
        }
    }
    match candidate.findings.iter().any(|finding| finding.code == NEAR_DUPLICATE) {
        true => format!("{effect}, {NEAR_DUPLICATE}"),
        false => effect,
    }
}

/// List the skills of every tier, one a line, and whether agents get them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul active | grep -w disabled")]
pub struct Active {}

impl Active {
    pub fn run(self, cx: &Context) -> Result<()> {
        let shelf = cx.shelf()?;
        let entries = terminal::working("Verifying", || shelf.entries())?;
        if entries.iter().all(|entry| entry.tier == Tier::BuiltIn) {
            cx.advise("there are only the built-in skills; `soul status` says what to do next");
        }
        cx.output(&entries, |page| page.table(entries.iter().map(row)))
    }
}

pub fn row(entry: &Entry) -> [(anstyle::Style, Cow<'_, str>); 5] {
    let style = match entry.state {
        Availability::Live => GOOD,
        Availability::Unverified | Availability::Flagged => BAD,
        _ => WARN,
    };
    let about = match &entry.reason {
        Some(reason) => format!("({reason}) {}", entry.description).into(),
        None => Cow::from(&entry.description),
    };
    [
        (STRONG, entry.name.as_str().into()),
        (style, entry.state.to_string().into()),
        (PLAIN, format!("r{}", entry.revision).into()),
        (FAINT, entry.tier.to_string().into()),
        (PLAIN, about),
    ]
}
