//! What a skill says about itself, for listings and for agents choosing one.

use std::fmt;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Document, Files, SCRIPT_FILE, decode, mask_secrets, text};

/// The longest description that the Agent Skills format allows.
pub(super) const DESCRIPTION_CHARS: usize = 1024;
/// How far into a body its title and first paragraph are looked for.
const OPENING_CHARS: usize = 16 << 10;

/// How a skill is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// An agent reads it.
    #[default]
    Playbook,
    /// It has a `skill.rhai` to run.
    Script,
    /// It is one of the program's own capabilities.
    #[serde(skip_deserializing)]
    Native,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A skill's metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Meta {
    /// How it is used.
    pub kind: Kind,
    /// Its first heading.
    pub title: Option<String>,
    /// From the frontmatter, else the first paragraph, else a script's first comment. May be empty.
    pub description: String,
    /// When an agent should reach for it.
    pub when_to_use: Option<String>,
    /// What an agent must have to use it.
    pub requires_toolsets: Vec<String>,
    /// The tools that it asks to use without a prompt.
    pub allowed_tools: Vec<String>,
    /// The model that it asks for.
    pub model: Option<String>,
    /// The JSON Schema of a script's input, as JSON text.
    pub input: Option<String>,
}

/// Reads a skill's metadata without checking the skill.
pub fn describe(files: &Files) -> Meta {
    Meta::of(files, Document::of(files).as_ref())
}

impl Meta {
    pub(super) fn of(files: &Files, document: Option<&Document>) -> Self {
        let mut meta = document.map(Self::written_in).unwrap_or_default();
        if let Some(script) = files.get(SCRIPT_FILE) {
            meta.kind = Kind::Script;
            if meta.description.is_empty() {
                meta.description = summary(&first_comment(&decode(&script.bytes).unwrap_or_default()));
            }
        }
        meta
    }

    fn written_in(document: &Document) -> Self {
        let text = |key| document.text(key).map(String::from);
        let list = |key| document.get(key).map(list).unwrap_or_default();
        Self {
            kind: Kind::Playbook,
            title: title(&document.body),
            description: text("description")
                .or_else(|| first_block(&document.body, |tag| matches!(tag, Tag::Paragraph)))
                .unwrap_or_default(),
            when_to_use: text("when_to_use").or_else(|| occasions(document.get("when_to_use")?)),
            requires_toolsets: list("requires_toolsets"),
            allowed_tools: list("allowed-tools"),
            model: text("model"),
            input: document.get("input").and_then(schema),
        }
    }

    pub(super) fn mask_secrets(&mut self) {
        let Self { kind: _, title, description, when_to_use, requires_toolsets, allowed_tools, model, input } =
            self;
        let optional = [title, when_to_use, model, input].into_iter().flatten();
        for text in optional.chain([description]).chain(requires_toolsets).chain(allowed_tools) {
            *text = mask_secrets(text).into();
        }
    }
}

/// A list of occasions, as one line.
fn occasions(value: &Value) -> Option<String> {
    Some(list(value).join("; ")).filter(|line| !line.is_empty())
}

/// The JSON text of a schema that is written as YAML, or as JSON in a string.
fn schema(value: &Value) -> Option<String> {
    match value {
        Value::Object(_) => Some(value.to_string()),
        Value::String(json) => {
            serde_json::from_str(json).ok().filter(Value::is_object).as_ref().and_then(schema)
        }
        _ => None,
    }
}

/// The items of a YAML list, or of text with commas or spaces between them.
fn list(value: &Value) -> Vec<String> {
    let item = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().into(),
        other => other.to_string(),
    };
    let items: Vec<String> = match value {
        Value::Array(values) => values.iter().map(item).collect(),
        Value::String(text) => {
            // `Bash(git log:*)` is one item.
            let mut depth = 0_usize;
            let is_separator = |c: char| {
                depth = depth.saturating_add_signed(isize::from(c == '(') - isize::from(c == ')'));
                depth == 0 && (c == ',' || c.is_whitespace())
            };
            text.split(is_separator).map(|item| item.trim().into()).collect()
        }
        other => vec![item(other)],
    };
    items.into_iter().filter(|item| !item.is_empty()).collect()
}

fn title(body: &str) -> Option<String> {
    // Nearly every body opens with its heading, and then the rest need not be parsed.
    let opening = body.lines().next().filter(|line| line.starts_with("# "));
    first_block(opening.unwrap_or(body), |tag| matches!(tag, Tag::Heading { .. }))
}

/// The plain text of the first wanted block that has any. A row of badges has none.
fn first_block(markdown: &str, is_wanted: fn(&Tag) -> bool) -> Option<String> {
    let opening = text::shorten(markdown, OPENING_CHARS);
    let mut events = Parser::new(&opening);
    loop {
        let end = events.find_map(|event| match event {
            Event::Start(tag) if is_wanted(&tag) => Some(Event::End(tag.to_end())),
            _ => None,
        })?;
        let (mut words, mut in_image) = (String::new(), false);
        for event in events.by_ref().take_while(|event| *event != end) {
            match event {
                Event::Start(Tag::Image { .. }) => in_image = true,
                Event::End(TagEnd::Image) => in_image = false,
                Event::Text(text) | Event::Code(text) if !in_image => words += &text,
                Event::SoftBreak | Event::HardBreak => words.push(' '),
                _ => {}
            }
        }
        if !words.trim().is_empty() {
            return Some(summary(&words));
        }
    }
}

/// The first paragraph of the comment that opens a script.
fn first_comment(script: &str) -> String {
    let script = script.strip_prefix("#!").map_or(script, |rest| rest.trim_start_matches(|c| c != '\n'));
    let script = script.trim_start();
    let lines: Vec<&str> = match script.strip_prefix("/*") {
        Some(rest) => rest.split("*/").take(1).flat_map(str::lines).collect(),
        None => script.lines().map_while(|line| line.trim_start().strip_prefix("//")).collect(),
    };
    let lines = lines.into_iter().map(|line| line.trim().trim_start_matches(['/', '!', '*']));
    lines.skip_while(|line| line.is_empty()).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

fn summary(words: &str) -> String {
    text::shorten(&text::one_line(words), DESCRIPTION_CHARS).into()
}
