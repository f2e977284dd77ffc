//! `workspace.artifact.compose`: which file an agent may offer, and how it is written once confirmed.

use std::{
    io::{self, Write},
    path::Path,
};

use cap_std::fs::OpenOptions;
use rustix::{fs::RenameFlags, io::Errno};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;

use super::{
    Capability, Contract, Moment, Rule, Stop,
    grant::Folders,
    previews,
    root::{self, Place, Roots},
    secrets,
};
use crate::{
    At, Home,
    registry::{Risk, layout, nonce},
};

const CONTENT_BYTES: usize = 256 << 10;
/// The longest name that common file systems take.
const NAME_BYTES: usize = 255;

const TYPE: Rule = Rule::new("type", "The file is text, and its name ends in .md, .markdown, .txt or .json.");
const JSON: Rule = Rule::new("json", "A .json file holds valid JSON.");
const SIZE: Rule = Rule::new("size", "The content is at most 256 KiB.");
pub(super) const NO_OVERWRITE: Rule =
    Rule::new("no-overwrite", "The file is new: nothing is replaced or added to.").asked_by(&[
        "overwrite",
        "force",
        "replace",
        "append",
    ]);
const REVIEW: Rule =
    Rule::new("review", "Nothing is written into a registry's `skills/` or a connected agent folder.");
const PERSON: Rule = Rule::new(
    "person-confirms",
    "Only a person confirms, with a token that works once, for those bytes and that path, for 15 minutes.",
)
.asked_by(&["confirm", "token", "yes", "write"]);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compose {
    /// The new .md, .txt or .json file, in a folder that exists. Absolute, or relative to the granted folder
    /// if there is only one.
    path: String,
    /// Its whole text.
    content: String,
}

impl Capability for Compose {
    const CONTRACT: Contract = Contract {
        id: "workspace.artifact.compose",
        description: "Previews one new Markdown, text or JSON file (256 KiB) under a folder that the user \
            granted. It is written only once a person runs `soul confirm`, within 15 minutes.",
        risk: Risk::Medium,
        writes: true,
        uses_network: false,
        result: "The `preview` id, and the file's `path`, `bytes`, `digest` (SHA-256) and `expires`. Nothing \
            is written yet: `next` says what to ask of the user.",
        rules: &[
            TYPE,
            JSON,
            SIZE,
            NO_OVERWRITE,
            PERSON,
            previews::FULL,
            REVIEW,
            root::OUTSIDE,
            root::TRAVERSAL,
            root::HIDDEN,
            root::SYMLINK,
            secrets::NAME,
            secrets::CONTENT,
            root::SPECIAL,
            root::MISSING,
            root::OWN,
        ],
        example: r##"{"path": "report.md", "content": "# Report"}"##,
    };
    type Grant = Folders;

    fn call(self, grant: Folders, home: &Home) -> Result<impl Serialize, Stop> {
        let place = checked(&self.path, &self.content, &grant, home)?;
        let kept = previews::keep(home, &place.path.to_string_lossy(), &self.content, Moment::now())?;
        Ok(json!({
            "preview": kept.id, "path": kept.path, "bytes": kept.bytes, "digest": kept.digest,
            "expires": kept.expires,
            "next": "Ask the user to run `soul confirm` in their own terminal. Do not run it yourself.",
        }))
    }
}

/// Where the file would go, if every rule allows it. Asked at the preview, and again at the confirmation.
pub(super) fn checked(path: &str, content: &str, grant: &Folders, home: &Home) -> Result<Place, Stop> {
    if content.len() > CONTENT_BYTES {
        return Err(SIZE.refuse(format_args!("it is {} bytes", content.len())));
    }
    if Path::new(path).file_name().is_some_and(|name| name.len() > NAME_BYTES) {
        return Err(Rule::INPUT.refuse(format_args!("the file's name is over {NAME_BYTES} bytes")));
    }
    let place = Roots::new(grant, home)?.reach(path)?;
    match &*place.name.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        _ if content.contains('\0') => return Err(TYPE.refuse("the content holds a NUL character")),
        "md" | "markdown" | "txt" => {}
        "json" => drop(serde_json::from_str::<IgnoredAny>(content).map_err(|cause| JSON.refuse(cause))?),
        _ => return Err(TYPE.refuse(format_args!("`{path}` is of another type"))),
    }
    secrets::check_text(content)?;
    let registries = place.path.ancestors().filter(|folder| folder.join(layout::SOUL).is_dir());
    let targets = home.settings()?.targets.into_iter().map(|target| home.expand(&target.path));
    let mut guarded = registries.map(|registry| registry.join(layout::SKILLS)).chain(targets);
    if let Some(folder) = guarded.find(|folder| place.is_under(folder)) {
        return Err(REVIEW.refuse(format_args!("{} holds approved skills", folder.display())));
    }
    if place.stat.is_some() { Err(taken(&place)) } else { Ok(place) }
}

/// Makes the file appear whole and on disk, unless the name has been taken meanwhile.
pub(super) fn write(place: &Place, content: &str) -> Result<(), Stop> {
    let (Place { parent, name, path, .. }, draft) = (place, format!(".soul-{}.tmp", nonce()?));
    let mut file = parent.open_with(&draft, OpenOptions::new().write(true).create_new(true)).at(path)?;
    let placed = file.write_all(content.as_bytes()).and_then(|()| file.sync_all()).and_then(|()| {
        match rustix::fs::renameat_with(parent, &draft, parent, name, RenameFlags::NOREPLACE) {
            // NFS has no such rename. A link replaces nothing either.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => parent.hard_link(&draft, parent, name),
            renamed => Ok(renamed?),
        }
    });
    parent.remove_file(&draft).ok();
    match placed {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Err(taken(place)),
        _ => Ok(placed.and_then(|()| parent.open(".")?.sync_all()).at(path)?),
    }
}

fn taken(place: &Place) -> Stop {
    NO_OVERWRITE.refuse(format_args!("{} exists", place.path.display()))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{super::Grant, *};

    #[test]
    fn a_file_that_appears_after_the_check_is_kept() {
        let (folder, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let grant = Folders::widened(None, &[folder.path().to_str().unwrap().into()]).unwrap();
        let place = checked("a.md", "ours", &grant, &Home::at(&home)).unwrap();
        fs::write(&place.path, "theirs").unwrap();

        assert_eq!(write(&place, "ours"), Err(taken(&place)));
        assert_eq!(fs::read_to_string(&place.path).unwrap(), "theirs");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
