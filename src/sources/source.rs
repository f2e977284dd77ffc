//! Telling from what was typed which kind of source is meant.

use std::path::{Path, PathBuf};

use super::location::{Location, checked_subfolder};
use crate::{Code, Error, Result};

/// Somewhere that skills can be read from. The text beside a path is the subfolder to keep to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Folder(PathBuf, String),
    Archive(PathBuf, String),
    Git(Location),
}

impl Source {
    /// A path that exists wins over every other reading. `reference` and `subfolder` replace the text's own.
    pub fn parse(text: &Path, reference: Option<&str>, subfolder: Option<&str>) -> Result<Self> {
        let subfolder = subfolder.map(checked_subfolder).transpose()?;
        if let Some(location) = repository(text, reference.is_some()).transpose()? {
            return Ok(Self::Git(Location {
                is_link: location.is_link && reference.is_none() && subfolder.is_none(),
                reference: reference.map(String::from).or(location.reference),
                subfolder: subfolder.unwrap_or(location.subfolder),
                address: location.address,
            }));
        }
        if reference.is_some() && text.exists() {
            return Err(Error::new(Code::Usage, format!("{} is a file, so it has no refs", text.display()))
                .hint("leave out `--ref`"));
        }
        let kind = if is_file_of(text, &["zip", "skill"]) { Self::Archive } else { Self::Folder };
        Ok(kind(text.into(), subfolder.unwrap_or_default()))
    }
}

/// Whether `path` is a file with one of these extensions.
pub fn is_file_of(path: &Path, extensions: &[&str]) -> bool {
    path.is_file()
        && path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

fn repository(path: &Path, has_reference: bool) -> Option<Result<Location>> {
    if path.exists() {
        let is_bare = path.join("HEAD").is_file() && path.join("objects").is_dir();
        return (is_bare || has_reference && path.is_dir()).then(|| Location::of_path(path, ""));
    }
    let text = path.to_str()?;
    match text.split_once('#').filter(|(folder, _)| Path::new(folder).is_dir()) {
        Some((folder, fragment)) => Some(Location::of_path(folder.as_ref(), fragment)),
        None => Location::parse(text),
    }
}
