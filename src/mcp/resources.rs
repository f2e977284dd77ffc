//! Skills' files and folders, at `skill://<name>/<path>`.

use std::{collections::BTreeMap, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{DIRECTORY_MIME_TYPE, ListResourcesResult, ReadResourceResult, Resource, ResourceContents};

use super::{
    Offer, Server, manifest,
    page::{LISTING, Page},
};
use crate::{
    Code, Error, Result,
    outcomes::Outcome,
    registry::Skill,
    skill::{File, MAIN_FILE},
};

const SCHEME: &str = "skill://";
const MARKDOWN: &str = "text/markdown";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What a URI points to. The path is only ever a key among a skill's signed files, so `..` finds nothing.
pub struct Address {
    pub name: String,
    path: String,
}

impl Address {
    pub fn uri(name: &str, path: &str) -> String {
        format!("{SCHEME}{name}/{}", utf8_percent_encode(path, ESCAPED))
    }

    pub fn parse(uri: &str) -> Result<Self> {
        let rest = uri.strip_prefix(SCHEME).ok_or_else(|| Self::unknown(uri))?;
        let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
        let path = percent_decode_str(path).decode_utf8().map_err(|_| Self::unknown(uri))?;
        Ok(Self { name: name.into(), path: path.into() })
    }

    pub fn unknown(uri: &str) -> Error {
        Error::new(Code::NotFound, format!("there is no such thing at `{uri}`"))
    }
}

/// Each manifest's `SKILL.md`, since hosts take such a resource for a skill and check it as one.
pub fn list(offer: &Offer, cursor: Option<&str>) -> Result<ListResourcesResult> {
    let page = manifest::list(offer, cursor)?;
    let resources = page.skills.into_iter().map(|skill| {
        Resource::new(skill.uri, skill.frontmatter.name)
            .with_description(skill.frontmatter.description)
            .with_mime_type(MARKDOWN)
    });
    Ok(listing(resources, page.next_cursor))
}

pub fn read(server: &Server, uri: &str) -> Result<ReadResourceResult> {
    let Address { name, path } = Address::parse(uri)?;
    let skill = server.offer.get_again(&name)?;
    Ok(ReadResourceResult::new(vec![contents(file(server, &skill, &path)?, uri)]))
}

/// What lies directly in a skill's folder, or in one below it.
pub fn folder(offer: &Offer, uri: &str, cursor: Option<&str>) -> Result<ListResourcesResult> {
    let Address { name, path } = Address::parse(uri)?;
    let prefix = if path.is_empty() || path.ends_with('/') { path } else { path + "/" };
    let mut children = BTreeMap::new();
    for file in offer.get_again(&name)?.files() {
        let Some(below) = file.path.strip_prefix(&prefix) else { continue };
        let child = |child: &str| Resource::new(Address::uri(&name, &format!("{prefix}{child}")), child);
        let resource = match below.split_once('/') {
            Some((folder, _)) => child(folder).with_mime_type(DIRECTORY_MIME_TYPE),
            None => child(below).with_mime_type(mime_type(file)).with_size(file.bytes.len() as u64),
        };
        children.insert(resource.name.clone(), resource);
    }
    if children.is_empty() {
        return Err(Error::new(Code::NotFound, format!("`{uri}` is not a folder")));
    }
    let children = Vec::from_iter(children.into_values());
    let page = Page::of(&children, |child| &child.name, cursor, LISTING)?;
    Ok(listing(page.items.iter().cloned(), page.next))
}

/// The file at `path`. `SKILL.md` finds the main file in whatever case it was saved, and is a use.
pub fn file<'s>(server: &Server, skill: &'s Skill, path: &str) -> Result<&'s File> {
    let found = if path == MAIN_FILE { skill.files().main() } else { skill.files().get(path) };
    if found.is_some() && found == skill.files().main() {
        server.outcomes.note(skill.entry(), Outcome::Use);
    }
    found.ok_or_else(|| {
        Error::new(Code::NotFound, format!("`{}` has no file `{path}`", skill.entry().name))
            .hint("skill_view with only the name lists its files")
    })
}

/// A file's exact bytes, since a host hashes them.
pub fn contents(file: &File, uri: &str) -> ResourceContents {
    match str::from_utf8(&file.bytes) {
        Ok(text) => ResourceContents::text(text, uri),
        Err(_) => ResourceContents::blob(STANDARD.encode(&file.bytes), uri),
    }
    .with_mime_type(mime_type(file))
}

fn mime_type(file: &File) -> &'static str {
    match str::from_utf8(&file.bytes) {
        Ok(_) if Path::new(&file.path).extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) => {
            MARKDOWN
        }
        Ok(_) => "text/plain",
        Err(_) => "application/octet-stream",
    }
}

fn listing(resources: impl Iterator<Item = Resource>, next: Option<String>) -> ListResourcesResult {
    let mut listing = ListResourcesResult::with_all_items(resources.collect());
    listing.next_cursor = next;
    listing
}
