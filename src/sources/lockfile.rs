//! The lockfiles of the `skills` CLI: a project's `skills-lock.json` and a user's `.skill-lock.json`.

use std::{fs, path::Path};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    location::{Location, checked_subfolder},
    source::Source,
};
use crate::{At, Code, Error, Result, skill};

const MAX_BYTES: u64 = 4 << 20;

#[derive(Deserialize)]
struct Lockfile {
    skills: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    source: String,
    source_type: String,
    source_url: Option<String>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    skill_path: Option<String>,
}

/// Each skill's name, and its source or what is wrong with its entry.
pub fn read(path: &Path) -> Result<Vec<(String, Result<Source>)>> {
    let damaged = |why: &str| {
        Error::new(Code::Format, format!("{} is not a lockfile of the `skills` CLI: {why}", path.display()))
    };
    if fs::metadata(path).at(path)?.len() > MAX_BYTES {
        return Err(damaged(&format!("it is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let bytes = fs::read(path).at(path)?;
    let text = skill::decode(&bytes).ok_or_else(|| damaged("it is not Unicode text"))?;
    let Lockfile { skills } = serde_json::from_str(&text).map_err(|error| damaged(&error.to_string()))?;
    let folder = path.parent().unwrap_or(path);
    Ok(skills.into_iter().map(|(name, entry)| (name, source(entry, folder))).collect())
}

fn source(entry: Value, folder: &Path) -> Result<Source> {
    let unusable = |why: &str| Error::new(Code::Format, format!("its entry cannot be used: {why}"));
    let Entry { source, source_type, source_url, reference, skill_path } =
        serde_json::from_value(entry).map_err(|error| unusable(&error.to_string()))?;
    let address = match (source_type.as_str(), source_url.filter(|url| !url.is_empty())) {
        ("local", _) => return Ok(Source::Folder(folder.join(source), String::new())),
        ("node_modules", _) => {
            return Ok(Source::Folder(folder.join("node_modules").join(source), String::new()));
        }
        ("github" | "gitlab" | "git", Some(url)) => url,
        ("gitlab", None) if !source.contains(':') => format!("https://gitlab.com/{source}.git"),
        ("github", None) => source,
        ("gitlab" | "git", None) if source.contains(':') => source,
        (other, _) => {
            return Err(unusable(&format!("it is of the type `{other}`, and gives no git address"))
                .hint("add the installed copy with `soul add FOLDER`"));
        }
    };
    let location = Location::parse(&address).ok_or_else(|| unusable("its source is not a git address"))??;
    let location = match skill_path {
        Some(path) => location.at(&checked_subfolder(&path)?),
        None => location,
    };
    let reference = reference.filter(|it| !it.is_empty()).or(location.reference);
    Ok(Source::Git(Location { reference, ..location }))
}
