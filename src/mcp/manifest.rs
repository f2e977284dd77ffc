//! The skills extension: each skill's frontmatter, with the hash and size of every file.
//!
//! A host checks a manifest against the bytes, with a strict YAML parser, and Soul never edits bytes. So a
//! skill that only Soul's lenient reading accepts has no manifest. Tools and prompts still serve it.

use std::sync::LazyLock;

use regex::Regex;
use rmcp::model::{
    GetSkillResult, ListSkillsResult, Skill as Manifest, SkillFrontmatter, SkillResource, SkillResources,
};

use super::{
    Offer,
    page::{LISTING, Page},
    resources::Address,
};
use crate::{
    Code, Error, Result,
    registry::Skill,
    skill::{Digest, File, MAIN_FILE, from_yaml, limits},
};

/// The extension's limits for one skill.
const FILES: usize = 512;
const BYTES: usize = 16 << 20;
const DESCRIPTION_CHARS: usize = 1024;

static FENCED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?msR)\A---[ \t]*\r?\n(.*?)^---[ \t]*$").expect("a fixed pattern"));
/// A bare value that YAML parsers read differently, or that JSON cannot hold: `007`, `0b1`, `.inf`.
static DISPUTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?miR)(: |- |\[|, ?) *([-+]?(0[0-9]+|0b[01]+|\.inf|\.nan)|[-+]0[xo][0-9a-f]+) *($|[,\]}#])")
        .expect("a fixed pattern")
});

pub fn list(offer: &Offer, cursor: Option<&str>) -> Result<ListSkillsResult> {
    let entries = offer.entries()?;
    let page = Page::of(&entries, |entry| &entry.name, cursor, LISTING)?;
    let manifests = offer.shelf().read_each(&Vec::from_iter(page.items), |_, skill| {
        skill.and_then(|skill| manifest(&skill)).inspect_err(|error| tracing::debug!("{error}")).ok()
    })?;
    let mut manifests: Vec<_> = manifests.into_iter().flatten().collect();
    manifests.sort_by(|a, b| a.name().cmp(b.name()));
    let mut listing = ListSkillsResult::with_all_items(manifests);
    listing.next_cursor = page.next;
    Ok(listing)
}

pub fn get(offer: &Offer, uri: &str) -> Result<GetSkillResult> {
    let manifest = manifest(&*offer.get_again(&Address::parse(uri)?.name)?)?;
    if manifest.uri != uri {
        return Err(Address::unknown(uri));
    }
    Ok(GetSkillResult::new(manifest))
}

fn manifest(skill: &Skill) -> Result<Manifest> {
    let name = &skill.entry().name;
    let describe = |file: &File| {
        let digest = format!("sha256:{}", Digest::of(&file.bytes));
        SkillResource::new(Address::uri(name, &file.path), digest, file.bytes.len() as u64)
    };
    let checked = frontmatter(skill).and_then(|frontmatter| {
        let files = SkillResources::Files(skill.files().iter().map(describe).collect());
        let manifest = Manifest::new(Address::uri(name, MAIN_FILE), frontmatter, files);
        manifest.validate().map(|()| manifest).map_err(|fault| fault.to_string())
    });
    checked.map_err(|cause| {
        Error::new(Code::NotFound, format!("`{name}` does not fit the skills extension: {cause}"))
            .hint("the tool skill_view serves it")
    })
}

/// The frontmatter as a host will read it, or why a host would refuse the skill.
fn frontmatter(skill: &Skill) -> Result<SkillFrontmatter, String> {
    let files = skill.files();
    if files.len() > FILES || files.iter().map(|file| file.bytes.len()).sum::<usize>() > BYTES {
        return Err(format!("it has more than {FILES} files or {} MiB", BYTES >> 20));
    }
    let main = files.get(MAIN_FILE).ok_or("it has no file named exactly SKILL.md")?;
    let text = str::from_utf8(&main.bytes).map_err(|_| "SKILL.md is not UTF-8")?;
    let block = &FENCED.captures(text).ok_or("SKILL.md does not open with frontmatter")?[1];
    if DISPUTED.is_match(block) {
        return Err("its frontmatter has a number that needs quotes".into());
    }
    // By way of JSON, so that `name: 404` is the number that it is to a host.
    let fields = from_yaml(block.as_bytes(), limits::FRONTMATTER_BYTES)
        .and_then(|json| serde_json::from_value::<SkillFrontmatter>(json).map_err(|error| error.to_string()))
        .map_err(|cause| format!("in its frontmatter, {cause}"))?;
    if fields.name != skill.entry().name.as_str() {
        return Err("its frontmatter gives another name".into());
    }
    if fields.description.trim().is_empty() || fields.description.chars().count() > DESCRIPTION_CHARS {
        return Err(format!("its description is not 1 to {DESCRIPTION_CHARS} characters"));
    }
    Ok(fields)
}
