//! The small pieces that pages share. Each has its style in `base.css`.

use std::{fmt::Display, sync::LazyLock};

use jiff::{Timestamp, tz::TimeZone};
use maud::{Markup, html};
use regex::Regex;

use super::route::Params;
pub use crate::words::count;
use crate::{
    Code, Error,
    registry::{Event, TestResult},
    skill::{Name, visible, visible_line},
};

/// How many rows a list shows at once.
pub const PAGE: usize = 50;

/// Anybody's text on one line, with what could hide in it written out.
pub fn text(text: impl Display) -> Markup {
    html! { (visible_line(&text.to_string())) }
}

/// Anybody's text with its lines kept.
pub fn block(text: &str) -> Markup {
    html! { pre.block tabindex="0" { (visible(text)) } }
}

/// A skill's text with its lines kept, and what could hide in it written out and marked. It needs `skill.css`.
pub fn revealed(text: &str) -> Markup {
    static WRITTEN_OUT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(<U\+[0-9A-F]{4,6}>)+").expect("the pattern is valid"));
    let text = visible(text);
    let mut marked = WRITTEN_OUT.find_iter(&text);
    html! { @for plain in WRITTEN_OUT.split(&text) {
        (plain)
        @if let Some(found) = marked.next() { mark.hidden-character { (found.as_str()) } }
    } }
}

/// One of Soul's own sentences, in which backticks mark commands and names.
pub fn sentence(sentence: &str) -> Markup {
    html! { @for (index, part) in visible_line(sentence).split('`').enumerate() {
        @if index % 2 == 1 { code { (part) } } @else { (part) }
    } }
}

/// One of Soul's own words for a state or a level, which also picks its colour.
pub fn badge(word: impl Display) -> Markup {
    html! { span.badge data-word=(word.to_string()) { (word.to_string()) } }
}

/// Whether a script's test passed, and what it printed.
pub fn test_result(result: &TestResult) -> Markup {
    html! {
        p { "Its test " (badge(if result.passed { "passed" } else { "failed" })) }
        @if !result.printed.is_empty() { (block(&result.printed)) }
    }
}

pub fn signed_by(signers: &[Name]) -> Markup {
    html! { @for (index, name) in signers.iter().enumerate() { (if index == 0 { "signed by " } else { ", " }) (name) } }
}

/// A time, in this machine's zone.
pub fn moment(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (TimeZone::system().to_datetime(time).strftime("%b %-d, %Y, %R").to_string()) } }
}

pub fn error(error: &Error) -> Markup {
    html! { div.notice.bad role="alert" {
        p { (sentence(&error.message)) }
        @if let Some(hint) = &error.hint { p.hint { (sentence(hint)) } }
        @if error.code == Code::NoKey { p { a href="/setup" { "Set up your key" } } }
        @if error.code == Code::Untrusted { p { a href="/setup" { "Trust this registry" } } }
    } }
}

/// What an operation did.
pub fn events(events: &[Event]) -> Markup {
    const SHOWN: usize = 3;
    let told = Event::worth_telling(events);
    html! {
        @for event in told.iter().take(SHOWN) { p { (text(event)) } }
        @if told.len() > SHOWN { p { "and " (told.len() - SHOWN) " more" } }
        @if told.is_empty() { p { "There was nothing to do." } }
        @if let Some(branch) = events.iter().find_map(|it| it.branch.as_ref()) {
            p.hint { (sentence(&format!("It counts for the team once it is merged: `soul submit {branch}`"))) }
        }
    }
}

/// What stands in for a list with nothing in it: what that means, and what to do.
pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { div.empty { p.strong { (title) } p { (advice) } } }
}

/// The part of `items` that the query's field `name` asks for, and the links to the rest.
pub fn paged<'i, T>(items: &'i [T], params: &Params, name: &str) -> (&'i [T], Markup) {
    let last = items.len().div_ceil(PAGE).max(1);
    let number = params.get(name).parse().unwrap_or(1).clamp(1, last);
    let (from, to) = ((number - 1) * PAGE, items.len().min(number * PAGE));
    let links = html! { @if last > 1 { div.pager {
        @if number > 1 { a rel="prev" href=(params.with(name, number - 1)) { "← Previous" } }
        span { (from + 1) "–" (to) " of " (items.len()) }
        @if number < last { a rel="next" href=(params.with(name, number + 1)) { "Next →" } }
    } } };
    (&items[from..to], links)
}

/// The one of `choices` that the query's field `name` asks for, and the menu to choose with.
pub fn filter<T: Copy + Display>(query: &Params, name: &str, choices: &[T]) -> (Option<T>, Markup) {
    let is_chosen = |choice: &T| choice.to_string() == query.get(name);
    let menu = html! { select name=(name) aria-label=(name) {
        option value="" { "Any " (name) }
        @for choice in choices { option selected[is_chosen(choice)] { (choice.to_string()) } }
    } };
    (choices.iter().copied().find(is_chosen), menu)
}

pub fn hidden(name: &str, value: impl Display) -> Markup {
    html! { input type="hidden" name=(name) value=(value.to_string()); }
}
