//! The YAML block at the top of `SKILL.md`, read as its author meant it.

use std::ops::Range;

use gray_matter::{Matter, Pod, engine::Engine};
use serde_json::{Map, Value};

use super::{Finding, Level, limits, text, yaml};

const FENCE: &str = "---";
/// Keys whose value is text, whatever YAML would make of it.
const TEXT_KEYS: &[&str] = &["name", "description", "model", "provenance", "refines"];
/// Keys whose value has structure, which must not be guessed at.
const STRUCTURED_KEYS: &[&str] = &["requires_toolsets", "allowed-tools", "input"];

/// Whether two keys differ at most in case, and in `-` for `_`.
pub(super) fn same_key(a: &str, b: &str) -> bool {
    let fold = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    a.len() == b.len() && a.bytes().map(fold).eq(b.bytes().map(fold))
}

fn is_among(keys: &[&str], key: &str) -> bool {
    keys.iter().any(|known| same_key(known, key))
}

fn is_text_key(key: &str) -> bool {
    is_among(TEXT_KEYS, key)
}

fn is_known_key(key: &str) -> bool {
    is_text_key(key) || is_among(STRUCTURED_KEYS, key) || same_key(key, "when_to_use")
}

/// What the top of a document holds.
#[derive(Default)]
pub(super) struct Frontmatter {
    /// Empty if there is no block, or it cannot be read.
    pub fields: Map<String, Value>,
    /// The offset of what follows the block.
    pub end: usize,
    /// What is wrong with the block. It has a line but no file yet.
    pub problem: Option<Finding>,
}

impl Frontmatter {
    /// Reads the top of `text`, whose lines end in LF.
    pub fn of(text: &str) -> Self {
        let start =
            text.len() - text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{FEFF}').len();
        let mut lines = lines_from(text, start);
        let is_fence = |line: &Range<usize>| text[line.clone()].trim_end() == FENCE;
        let Some(open) = lines.next().filter(is_fence) else { return Self::default() };
        let first_line = text::line_at(text.as_bytes(), open.start);
        let problem = |level, code, message: String| {
            // The message may quote the file, and YAML counts more kinds of line end than an editor.
            let is_real = |line: &u32| (1..=text::line_at(text.as_bytes(), text.len())).contains(line);
            let line = line_named_in(&message).filter(is_real).or(Some(first_line));
            Some(Finding { line, ..Finding::new(level, code, message) })
        };
        let failed = |end, problem| Self { fields: Map::new(), end, problem };

        let Some(close) = lines.find(is_fence) else {
            let message = "the frontmatter has no closing `---` line, so it is read as part of the body";
            return failed(0, problem(Level::Hold, "frontmatter", message.into()));
        };
        let (block, end) = (&text[open.end..close.start], close.end);
        if block.len() > limits::FRONTMATTER_BYTES {
            let message = format!("the frontmatter is larger than {} KiB", limits::FRONTMATTER_BYTES >> 10);
            return failed(end, problem(Level::Error, "limit", message));
        }
        let strict = match parse(block, first_line) {
            Ok(fields) => return Self { fields, end, problem: None },
            Err(cause) => cause,
        };
        match parse(&quote_prose(block), first_line) {
            Ok(fields) => {
                let message = format!("a value is read as text, but other loaders need it quoted: {strict}");
                Self { fields, end, problem: problem(Level::Warning, "spec", message) }
            }
            Err(cause) => {
                let message = format!("the frontmatter cannot be read, so it is ignored: {cause}");
                failed(end, problem(Level::Hold, "frontmatter", message))
            }
        }
    }
}

fn lines_from(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    text[start..].split_inclusive('\n').scan(start, |at, line| {
        *at += line.len();
        Some(*at - line.len()..*at)
    })
}

/// An engine's error is only text, which ends in `at line 3 column 7`.
pub(super) fn line_named_in(message: &str) -> Option<u32> {
    message.split_once(" at line ")?.1.split(' ').next()?.parse().ok()
}

/// gray_matter's own engine aborts the process on alias bombs and deep nesting.
struct BoundedYaml;

impl Engine for BoundedYaml {
    fn parse(content: &str) -> gray_matter::Result<Pod> {
        let cause = match yaml::tree(content, is_text_key) {
            Ok(Pod::Null) => return Ok(Pod::Hash(Default::default())),
            Ok(Pod::Hash(fields)) if fields.contains_key("<<") => {
                "`<<` merges keys in some loaders only".into()
            }
            Ok(fields @ Pod::Hash(_)) => return Ok(fields),
            Ok(_) => "it is not a list of `key: value` lines".into(),
            Err(cause) => cause,
        };
        Err(gray_matter::Error::DeserializeError(cause))
    }
}

/// Parses the `block` that follows a fence on line `first_line`.
fn parse(block: &str, first_line: u32) -> Result<Map<String, Value>, String> {
    // gray_matter trims the block. A comment in front keeps its indentation, and the file's line numbers.
    let fenced = format!("{FENCE}\n#{}{block}{FENCE}", "\n".repeat(first_line as usize));
    let mut fields: Map<String, Value> = match Matter::<BoundedYaml>::new().parse(&fenced) {
        Ok(parsed) => parsed.data.unwrap_or_default(),
        Err(gray_matter::Error::DeserializeError(cause)) => return Err(cause),
        Err(other) => return Err(other.to_string()),
    };
    // They come out of hash maps, in another order each time.
    fields.sort_keys();
    fields.values_mut().for_each(Value::sort_all_objects);
    // Soul takes either spelling, and an agent only one: a reviewer could be shown the other's value.
    let known: Vec<_> = fields.keys().filter(|key| is_known_key(key)).collect();
    let mut pairs = known.iter().enumerate().flat_map(|(i, a)| known[..i].iter().map(move |b| (a, b)));
    match pairs.find(|(a, b)| same_key(a, b)) {
        Some((a, b)) => Err(format!("`{a}` is given twice, once as `{b}`")),
        None => Ok(fields),
    }
}

/// Quotes each value that YAML refuses but that is plain text to a person. Every line keeps its number.
fn quote_prose(block: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let mut quoted = String::new();
    let mut lines = block.lines().peekable();
    while let Some(line) = lines.next() {
        let starts_value =
            |&(key, value): &(&str, &str)| !value.is_empty() || (indent(line) == 0 && is_text_key(key));
        let Some((key, value)) = split_entry(line).filter(starts_value) else {
            quoted.extend([line, "\n"]);
            continue;
        };
        let mut entry = vec![line];
        while let Some(next) = lines.next_if(|next| next.trim().is_empty() || indent(next) > indent(line)) {
            entry.push(next);
        }
        let written = entry.join("\n") + "\n";
        match prose(key, value, &entry[1..]).filter(|_| yaml::tree(&written, is_text_key).is_err()) {
            Some(prose) => {
                let margin = &line[..indent(line)];
                quoted += &format!("{margin}{key}: {}{}", Value::String(prose), "\n".repeat(entry.len()));
            }
            None => quoted += &written,
        }
    }
    quoted
}

/// The key and the value of a `key: value` line.
fn split_entry(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.trim_start().split_once(':')?;
    let is_key = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'));
    (is_key && (value.is_empty() || value.starts_with([' ', '\t']))).then(|| (key, value.trim()))
}

/// The text of a value that begins with `first` and goes on over `more` lines, unless it looks like a
/// mistake in YAML: an unclosed quote or bracket, a misplaced key, an anchor or an alias.
fn prose(key: &str, first: &str, more: &[&str]) -> Option<String> {
    if more.iter().filter_map(|line| split_entry(line)).any(|(key, _)| is_known_key(key)) {
        return None;
    }
    let text = text::one_line(&format!("{first} {}", more.join(" ")));

    let is_alias = |name: &str| !name.is_empty() && name.chars().all(char::is_alphanumeric);
    let is_prose = match text.chars().next()? {
        quote @ ('"' | '\'') => match text[1..].strip_suffix(quote) {
            Some(inner) => return Some(inner.into()),
            None => text[1..].contains(quote),
        },
        '[' | '{' => is_bracketed_prose(&text) && !is_among(STRUCTURED_KEYS, key),
        '|' | '>' => first.contains(char::is_alphabetic),
        '*' => !is_alias(&text[1..]),
        '&' => false,
        _ => true,
    };
    is_prose.then_some(text)
}

/// Tells `[tag] [branch]` from a list or map that was refused for its depth, its aliases or a repeated key.
fn is_bracketed_prose(text: &str) -> bool {
    let opened = text.matches(['[', '{']).count();
    let is_map = text.starts_with('{') && text.contains(": ");
    let has_aliases = text.contains('&') && text.contains('*');
    opened <= 32 && opened == text.matches([']', '}']).count() && !is_map && !has_aliases
}
