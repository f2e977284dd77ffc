//! Editing an agent's own settings file, with no loss to what else it holds.

use std::{fs, io::Write, path::Path, sync::LazyLock};

use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::{Map, Value, json, ser::PrettyFormatter};

use crate::{At, Code, Error, Result, error::if_present};

/// Replaces a file's text, whole or not at all, and says whether it changed. A missing file reads as empty.
///
/// The mode, a link to the file, a byte order mark and CRLF line ends all stay. An `Err` from `change` is
/// the reason to leave the file alone, and comes back as `Format`.
pub fn edit_file(path: &Path, change: impl FnOnce(&str) -> Result<String, String>) -> Result<bool> {
    let existing = if_present(fs::canonicalize(path)).at(path)?;
    let bytes = match &existing {
        None if path.is_symlink() => return Err(left_alone(path, "it is a link to nothing")),
        None => Vec::new(),
        Some(real) if !real.is_file() => return Err(left_alone(path, "it is not a file")),
        Some(real) => fs::read(real).at(path)?,
    };
    let before = String::from_utf8(bytes).map_err(|_| left_alone(path, "it is not UTF-8"))?;
    let text = before.trim_start_matches('\u{feff}');
    let mut after = change(text).map_err(|why| left_alone(path, &why))?;
    if text.contains("\r\n") {
        after = after.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    if after == text {
        return Ok(false);
    }
    after.insert_str(0, &before[..before.len() - text.len()]);

    let real = existing.as_deref().unwrap_or(path);
    let folder = real.parent().unwrap_or(real);
    let mut file =
        fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder)).at(folder)?;
    if let Some(real) = &existing {
        let mode = fs::metadata(real).at(path)?.permissions();
        if mode.readonly() {
            return Err(left_alone(path, "it is read-only"));
        }
        file.as_file().set_permissions(mode).at(path)?;
    }
    file.write_all(after.as_bytes()).and_then(|()| file.as_file().sync_all()).at(path)?;
    file.persist(real).at(path).map(|_| true)
}

pub fn left_alone(path: &Path, why: &str) -> Error {
    Error::new(Code::Format, format!("{} was left alone: {why}", path.display()))
}

/// A JSON string, number or colon.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|(?<number>-?[0-9][0-9.eE+-]*)|:"#).expect("it is valid")
});

/// How a string begins that stands in for a number.
const NUMBER: &str = r#""\u0000"#;

/// Changes the text of a JSON object. Its keys keep their order, and its lines their indent.
///
/// Parsing would round long numbers, so they travel as strings, which is how `change` sees them.
pub fn edit_json(
    text: &str,
    change: impl FnOnce(&mut Map<String, Value>) -> Result<(), String>,
) -> Result<String, String> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let parse = |text: &str| {
        serde_json::from_str::<Map<_, _>>(text)
            .map_err(|error| format!("it is not a plain JSON object: {error}"))
    };
    let wrap = |token: &Captures| match token.name("number") {
        Some(number) => format!("{NUMBER}{}\"", number.as_str()),
        None => token[0].into(),
    };
    let before = parse(text).and_then(|_| parse(&TOKEN.replace_all(text, wrap)))?;
    let mut after = before.clone();
    change(&mut after)?;
    if after == before {
        return Ok(text.into());
    }
    let keys = |text: &str| TOKEN.find_iter(text).filter(|token| token.as_str() == ":").count();
    if keys(text) != keys(&Value::Object(before).to_string()) || text.contains(NUMBER) {
        return Err("it repeats a key, or has a NUL in a string".into());
    }

    let mut indents = text.lines().map(|line| &line[..line.len() - line.trim_start().len()]);
    let layout = PrettyFormatter::with_indent(indents.find(|it| !it.is_empty()).unwrap_or("  ").as_bytes());
    let mut writer = serde_json::Serializer::with_formatter(Vec::new(), layout);
    after.serialize(&mut writer).map_err(|error| error.to_string())?;
    let unwrap = |token: &Captures| {
        token[0].strip_prefix(NUMBER).map_or(&token[0], |it| it.trim_end_matches('"')).to_owned()
    };
    Ok(TOKEN.replace_all(&String::from_utf8_lossy(&writer.into_inner()), unwrap).into_owned() + "\n")
}

/// The object under `key`, which is added if it is missing.
pub fn object_at<'m>(
    map: &'m mut Map<String, Value>,
    key: &str,
) -> Result<&'m mut Map<String, Value>, String> {
    map.entry(key).or_insert(json!({})).as_object_mut().ok_or(format!("`{key}` is not an object"))
}

/// A path as a settings file can name it.
pub fn unicode(path: &Path) -> Result<&str> {
    let refuse =
        || Error::new(Code::Usage, format!("settings cannot name {}: it is not UTF-8", path.display()));
    path.to_str().ok_or_else(refuse)
}
