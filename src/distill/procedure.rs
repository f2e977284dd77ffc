//! Making one procedure out of several runs: what they share stays, and what varies becomes a parameter.

use std::io;

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::Serialize;

use super::{
    history::History,
    known::Fingerprint,
    mine::{CONVERSATIONS, Pattern},
    scrub::{is_placeholder, split_value},
    step::Step,
};
use crate::skill::Name;

/// How many words a name has at most.
const NAME_WORDS: usize = 6;

/// Steps that succeeded, in this order, in several conversations.
#[derive(Clone, Debug, Serialize)]
pub struct Procedure {
    /// The name for its playbook.
    pub name: Name,
    /// Each step's program and subcommands.
    pub actions: Vec<String>,
    /// Each step's command, with parameters in angle brackets.
    pub commands: Vec<String>,
    /// The parameters, in the order of their first use.
    pub parameters: Vec<String>,
    /// In how many conversations it succeeded.
    pub conversations: usize,
    /// How often it succeeded.
    pub runs: usize,
    /// The day of the first run, in UTC.
    pub first: Option<Date>,
    /// The day of the last run.
    pub last: Option<Date>,
}

/// A parameter's name, and its value in each run where that is known.
type Parameter<'a> = (String, Vec<Option<&'a str>>);

impl Procedure {
    pub(super) fn of(pattern: &Pattern, history: &History) -> io::Result<Self> {
        let runs_of = |step: usize| pattern.samples.iter().map(|run| history.step(run[step])).collect();
        let steps: Vec<Vec<Step>> = (0..pattern.samples[0].len()).map(runs_of).collect::<io::Result<_>>()?;
        let actions: Vec<_> = steps.iter().map(|runs| runs[0].action.clone()).collect();
        let mut parameters = Vec::new();
        let commands = steps.iter().map(|runs| generalise(runs, &mut parameters)).collect();
        let day =
            |time: u32| Some(TimeZone::UTC.to_datetime(Timestamp::from_second(time.into()).ok()?).date());
        Ok(Self {
            name: name_for(&actions),
            actions,
            commands,
            parameters: parameters.into_iter().map(|(name, _)| name).collect(),
            conversations: pattern.conversations,
            runs: pattern.runs,
            first: pattern.period.and_then(|it| day(it.0)),
            last: pattern.period.and_then(|it| day(it.1)),
        })
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.actions)
    }
}

fn name_for(actions: &[String]) -> Name {
    let mut words = Vec::new();
    for word in actions.iter().flat_map(|it| it.split(' ')).filter_map(|it| it.split('.').next()) {
        if !words.contains(&word) && word != "run" {
            words.push(word);
        }
    }
    words.truncate(NAME_WORDS);
    Name::slug(&words.join(" ")).or(Name::slug("procedure")).expect("a plain word is a name")
}

/// The command in its commonest form, with a parameter for each value that the runs do not agree on.
fn generalise<'a>(runs: &'a [Step], parameters: &mut Vec<Parameter<'a>>) -> String {
    let runs: Vec<Vec<_>> =
        runs.iter().map(|step| step.command.split(' ').map(split_word).collect()).collect();
    let is_alike =
        |a: &[(&str, &str)], b: &[(&str, &str)]| a.iter().map(|it| it.0).eq(b.iter().map(|it| it.0));
    let likes = |run: &&Vec<_>| runs.iter().filter(|other| is_alike(run, other)).count();
    let usual = runs.iter().rev().max_by_key(likes).expect("a pattern has runs");
    let mut words = Vec::new();
    for (at, &(label, value)) in usual.iter().enumerate() {
        let agreeing = runs.iter().filter(|run| run.contains(&(label, value))).count();
        let is_constant = agreeing >= CONVERSATIONS && agreeing * 4 > runs.len() * 3;
        let is_program = label.is_empty() && usual[..at].iter().all(|it| it.0.ends_with('='));
        if value.is_empty() || !is_placeholder(value) && (is_constant || is_program) {
            words.push(format!("{label}{value}"));
            continue;
        }
        let known = |run: &Vec<(&'a str, &'a str)>| {
            is_alike(run, usual).then(|| run[at].1).filter(|it| !is_placeholder(it))
        };
        let flag = if label.is_empty() {
            usual[..at].last().filter(|it| it.1.is_empty()).map_or("", |it| it.0)
        } else {
            label
        };
        let name = parameter(parameters, kind_of(flag, value), runs.iter().map(known).collect());
        words.push(format!("{label}<{name}>"));
    }
    words.join(" ")
}

/// The part of a word that gives the command its form, and the value.
fn split_word(word: &str) -> (&str, &str) {
    match split_value(word) {
        ("", _) if word.starts_with('-') => word.split_at(word.find('<').unwrap_or(word.len())),
        ("", "|" | "<" | ">" | ">>") => (word, ""),
        parts => parts,
    }
}

/// What to call a value that comes after `flag`.
fn kind_of(flag: &str, value: &str) -> String {
    let is_number = |text: &str| text.starts_with(|it: char| it.is_ascii_digit());
    match flag.trim_matches(['-', '=']) {
        long if long.len() > 2 => long.to_lowercase().replace('_', "-"),
        "m" if value == "<text>" => "message".into(),
        _ if is_placeholder(value) => value.trim_matches(['<', '>']).into(),
        _ if value.contains("://") => "url".into(),
        _ if is_number(value.trim_start_matches('v')) && value.contains('.') => "version".into(),
        _ if value.bytes().all(|it| it.is_ascii_digit()) => "number".into(),
        _ if value.contains(['/', '.']) && !value.contains(':') => "path".into(),
        _ => "name".into(),
    }
}

/// The name of the parameter with these values. Two places that always held the same value share one.
fn parameter<'a>(parameters: &mut Vec<Parameter<'a>>, kind: String, values: Vec<Option<&'a str>>) -> String {
    let is_same = |(_, others): &&Parameter| {
        let mut pairs = others.iter().zip(&values).filter_map(|(a, b)| a.zip(*b));
        pairs.clone().count() > 1 && pairs.all(|(a, b)| a == b)
    };
    if let Some((name, _)) = parameters.iter().find(is_same) {
        return name.clone();
    }
    let mut names = std::iter::once(kind.clone()).chain((2..).map(|number| format!("{kind}-{number}")));
    let name = names.find(|name| parameters.iter().all(|it| it.0 != *name)).expect("numbers do not run out");
    parameters.push((name.clone(), values));
    name
}
