//! The frame around every page: navigation, notices, the dialog and the list of keys.

use std::{env, path::Path};

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::{Desk, parts};
use crate::{Error, skill::visible_line};

/// An entry of the navigation.
#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Queue,
    Skills,
    Write,
    History,
    Guide,
}

const SECTIONS: [(Section, &str, &str); 5] = [
    (Section::Queue, "Queue", "/"),
    (Section::Skills, "Skills", "/skills"),
    (Section::Write, "Write", "/write"),
    (Section::History, "History", "/history"),
    (Section::Guide, "Guide", "/guide"),
];

const KEYS: [(&str, &str); 9] = [
    ("j", "Next"),
    ("k", "Previous"),
    ("Enter", "Open"),
    ("x", "Select"),
    ("a", "Approve"),
    ("r", "Reject"),
    ("Ctrl Enter", "Go ahead with a preview"),
    ("/", "Search"),
    ("?", "This list"),
];

/// What an open page does when something changes.
pub enum Live {
    /// It is drawn again.
    Redraw,
    /// It stays as it is under the reader's eyes, and says so once this mark of its content differs.
    Warn(String),
    /// Nothing.
    Still,
}

pub struct Page {
    pub section: Option<Section>,
    pub title: String,
    pub body: Markup,
    pub live: Live,
    /// The files in `assets/` that it needs besides the shared ones.
    pub assets: &'static [&'static str],
}

impl Page {
    pub fn new(section: Section, title: &str, body: Markup) -> Self {
        Self { section: Some(section), title: title.into(), body, live: Live::Redraw, assets: &[] }
    }

    pub fn failed(error: &Error) -> Self {
        let title = "This cannot be shown";
        let body = html! { h1 { (title) } (parts::error(error)) p { a href="/" { "Back to the queue" } } };
        Self { section: None, ..Self::new(Section::Queue, title, body) }
    }
}

pub fn frame(desk: &Desk, version: u64, Page { section, title, body, live, assets }: Page) -> Html<String> {
    let (live, mark) = match live {
        Live::Redraw => ("redraw", None),
        Live::Warn(mark) => ("warn", Some(mark)),
        Live::Still => ("still", None),
    };
    let below_home = env::home_dir().and_then(|home| desk.root().strip_prefix(home).ok());
    let place = below_home.map_or(desk.root().into(), |below| Path::new("~").join(below));
    // Scripts hold the first paint back, so that nobody types or presses before they are ready.
    let head = html! {
        link rel="icon" href="/assets/icon.svg";
        @for name in ["base.css", "app.js"].iter().chain(assets) {
            @if name.ends_with(".css") { link rel="stylesheet" href={ "/assets/" (name) }; }
            @else { script type="module" blocking="render" src={ "/assets/" (name) } {} }
        }
    };
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.top {
            a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "Soul" }
            nav aria-label="Sections" {
                @for (it, label, path) in SECTIONS {
                    a href=(path) aria-current=[(section == Some(it)).then_some("page")] {
                        (label)
                        @if it == Section::Queue { " " span #waiting .count { @if let n @ 1.. = desk.waiting() { (n) } } }
                    }
                }
            }
            a.place href="/setup" title="Key and agents" { (visible_line(&place.to_string_lossy())) }
            button.quiet #theme type="button" aria-label="Switch between light and dark" { "◐" }
            button.quiet type="button" data-key="?" data-opens="keys" aria-label="Keyboard shortcuts" { "?" }
        }
        div #notices role="status" {
            p.notice.warn #outdated hidden { "This changed after you opened it. " a href="" { "Show what is there now" } }
            p.notice.bad #offline hidden { "Soul has stopped. " code { "soul ui" } " starts it again." }
        }
        main #main data-live=(live) data-mark=[mark] data-version=(version) { (body) }
        dialog #dialog aria-labelledby="dialog-title" {}
        dialog #keys aria-label="Keyboard shortcuts" {
            h2 { "Keys" }
            dl.facts { @for (key, meaning) in KEYS { dt { kbd { (key) } } dd { (meaning) } } }
            div.actions { button type="button" data-closes { "Close" } }
        }
    };
    document(&visible_line(&title), &head, &body)
}

/// What a browser sees for a moment, as it gets its cookie.
pub fn entrance() -> Html<String> {
    document("Opening", &html! {}, &html! { main { a href="/" { "Open the dashboard" } } })
}

/// What a browser without the cookie gets. It loads nothing, since that needs the cookie too.
pub fn locked() -> Html<String> {
    let body = html! { main {
        h1 { "Open the link that Soul printed" }
        p { "Each link works once. For another, press Enter where Soul is running, or run " code { "soul ui" } "." }
    } };
    document("Locked", &html! {}, &body)
}

fn document(title: &str, head: &Markup, body: &Markup) -> Html<String> {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · Soul" }
                (head)
            }
            body { (body) }
        }
    };
    Html(markup.0)
}
