//! The YAML files that Soul stores, each with the version of its format.

use std::{fs, io::Write, path::Path};

use serde::{Serialize, de::DeserializeOwned};
use serde_yaml::Mapping;

use crate::{At, Code, Error, Result, error::if_present, skill};

/// The version of every YAML file that Soul stores, other than policies and notes.
const VERSION: u64 = 1;
const MAX_BYTES: usize = 1 << 20;

/// Reads a versioned YAML mapping. A file with no `version`, as people write them, is version 1.
pub fn parse_yaml<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let written = skill::from_yaml::<Option<Mapping>>(bytes, MAX_BYTES)?.unwrap_or_default();
    let mut mapping = Mapping::new();
    // A key with nothing after it is one that has not been set.
    for (key, value) in written.into_iter().filter(|(_, value)| !value.is_null()) {
        // Unknown keys are let through, so `Review` or `share-outcomes` would be silently ignored.
        let key = key.as_str().map_or(key.clone(), |key| key.to_lowercase().replace('-', "_").into());
        if mapping.insert(key.clone(), value).is_some() {
            return Err(format!("`{}` is given twice", key.as_str().unwrap_or_default()));
        }
    }
    match mapping.shift_remove("version") {
        Some(version)
            if version != VERSION && version.as_str().and_then(|it| it.parse().ok()) != Some(VERSION) =>
        {
            Err("its format needs another release of Soul".into())
        }
        _ => serde_yaml::from_value(mapping.clone().into())
            .map_err(|error| with_key::<T>(mapping, error.to_string())),
    }
}

/// Adds the key that is at fault, which the error does not name: the one that gives it even alone.
fn with_key<T: DeserializeOwned>(mapping: Mapping, cause: String) -> String {
    let gives_it =
        |part: Mapping| serde_yaml::from_value::<T>(part.into()).is_err_and(|it| it.to_string() == cause);
    let entry = mapping.into_iter().find(|entry| gives_it(Mapping::from_iter([entry.clone()])));
    match entry.as_ref().and_then(|(key, _)| key.as_str()) {
        Some(key) if !gives_it(Mapping::new()) && !cause.contains(&format!("`{key}")) => {
            format!("`{key}`: {cause}")
        }
        _ => cause,
    }
}

pub fn to_yaml(value: &impl Serialize) -> Result<String> {
    let body = serde_yaml::to_string(value).map_err(|error| Error::new(Code::Usage, error.to_string()))?;
    Ok(format!("version: {VERSION}\n{}", body.trim_start_matches("{}\n")))
}

pub fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let damaged = |why: &str| Error::new(Code::Format, format!("{}: {why}", path.display()));
    let Some(stat) = if_present(fs::metadata(path)).at(path)? else { return Ok(None) };
    if !stat.is_file() || stat.len() > MAX_BYTES as u64 {
        return Err(damaged("it must be a file of at most 1 MiB"));
    }
    parse_yaml(&fs::read(path).at(path)?).map(Some).map_err(|why| damaged(&why))
}

/// Replaces a file durably, whole or not at all.
pub fn write_yaml(path: &Path, value: &impl Serialize) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file =
        fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder)).at(folder)?;
    file.write_all(to_yaml(value)?.as_bytes()).and_then(|()| file.as_file().sync_all()).at(path)?;
    file.persist(path).at(path)?;
    fs::File::open(folder).and_then(|it| it.sync_all()).at(folder)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Settings;

    #[test]
    fn a_setting_is_read_however_its_key_is_typed_and_a_bad_one_is_named() {
        let read = |text: &str| parse_yaml::<Settings>(text.as_bytes());
        let settings = read("Share-Outcomes: true\nDISABLED: {research: Unused}").unwrap();
        assert_eq!((settings.share_outcomes, &*settings.disabled["research"]), (true, "Unused"));
        assert_eq!(read("distill: true\nDistill: false").unwrap_err(), "`distill` is given twice");
        assert_eq!(read("distill: true\nmodel: {url: u}").unwrap_err(), "`model`: missing field `name`");
    }
}
