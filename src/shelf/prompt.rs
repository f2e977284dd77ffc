//! The catalog as text for a system prompt: names and descriptions, never bodies.

use serde::Serialize;

use super::{Shelf, Toolsets};
use crate::{
    Result,
    registry::Entry,
    skill::{Name, visible_line},
};

/// How a prompt lists its skills.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// One `name — description` line each.
    #[default]
    Lines,
    /// The `<available_skills>` block of the Agent Skills format.
    Xml,
}

/// What an agent is told that it can ask for.
#[derive(Clone, Debug, Serialize)]
pub struct Prompt {
    /// The list. It is empty if no skill is in it.
    pub text: String,
    /// Its size, by [`estimate_tokens`].
    pub tokens: usize,
    /// The skills in it, by name.
    pub skills: Vec<Name>,
    /// The skills that the budget had no room for, by name.
    pub left_out: Vec<Name>,
}

/// About how many tokens `text` costs a model: one for four ASCII characters, and one for two bytes of
/// anything else, which is one and a half for a Chinese, Japanese or Korean character.
///
/// The estimates of two texts add up to no less than that of both together.
pub fn estimate_tokens(text: &str) -> usize {
    let wide = if text.is_ascii() { 0 } else { text.bytes().filter(|byte| !byte.is_ascii()).count() };
    (text.len() + wide).div_ceil(4)
}

impl Shelf {
    /// Lists what an agent with `toolsets` gets, in at most `budget` tokens. Higher tiers get room first.
    pub fn prompt(&self, toolsets: &Toolsets, format: Format, budget: Option<usize>) -> Result<Prompt> {
        let entries = self.offered(toolsets)?;
        let fits = budget.map(|budget| format.fit(&entries, budget));
        let (opening, closing) = format.frame();
        let (mut text, mut skills, mut left_out) = (String::from(opening), Vec::new(), Vec::new());
        for (index, entry) in entries.into_iter().enumerate() {
            if fits.as_ref().is_none_or(|fits| fits[index]) {
                format.write(&mut text, &entry);
                skills.push(entry.name);
            } else {
                left_out.push(entry.name);
            }
        }
        let text = if skills.is_empty() { String::new() } else { text + closing };
        Ok(Prompt { tokens: estimate_tokens(&text), text, skills, left_out })
    }
}

impl Format {
    /// The tokens that listing `entry` takes.
    pub fn cost(self, entry: &Entry) -> usize {
        let mut text = String::new();
        self.write(&mut text, entry);
        estimate_tokens(&text)
    }

    fn frame(self) -> (&'static str, &'static str) {
        match self {
            Self::Lines => ("", ""),
            Self::Xml => ("<available_skills>\n", "</available_skills>\n"),
        }
    }

    fn write(self, text: &mut String, Entry { name, description, .. }: &Entry) {
        let description = visible_line(description);
        match self {
            Self::Lines if description.is_empty() => text.extend([name, "\n"]),
            Self::Lines => text.extend([name, " — ", &description, "\n"]),
            Self::Xml => {
                text.extend(["<skill>\n<name>", name, "</name>\n<description>"]);
                write_escaped(text, &description);
                *text += "</description>\n</skill>\n";
            }
        }
    }

    /// Which of `entries` get room. One that is too long for what is left does not keep out the rest.
    fn fit(self, entries: &[Entry], budget: usize) -> Vec<bool> {
        let (opening, closing) = self.frame();
        let mut room = budget.saturating_sub(estimate_tokens(opening) + estimate_tokens(closing));
        let mut by_tier: Vec<_> = entries.iter().enumerate().collect();
        by_tier.sort_by_key(|(_, entry)| entry.tier);
        let mut fits = vec![false; entries.len()];
        for (index, entry) in by_tier {
            if let Some(left) = room.checked_sub(self.cost(entry)) {
                (room, fits[index]) = (left, true);
            }
        }
        fits
    }
}

/// Writes the content of an element.
fn write_escaped(xml: &mut String, text: &str) {
    if text.is_ascii() && memchr::memchr3(b'&', b'<', b'>', text.as_bytes()).is_none() {
        return xml.push_str(text);
    }
    for c in text.chars() {
        match c {
            '&' => *xml += "&amp;",
            '<' => *xml += "&lt;",
            '>' => *xml += "&gt;",
            // XML has no way to write these.
            '\u{FFFE}' | '\u{FFFF}' => xml.push(char::REPLACEMENT_CHARACTER),
            _ => xml.push(c),
        }
    }
}
