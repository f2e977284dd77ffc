//! `files.inspect`: a look at one folder or one file under a granted folder.

use std::io::Read;

use cap_std::fs::Metadata;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Capability, Contract, Rule, Stop,
    grant::Folders,
    root::{self, Place, Roots},
    secrets,
};
use crate::{At, Home, registry::Risk, skill};

/// The most entries in a listing.
const LISTED: usize = 100;
/// The most entries that a listing looks at, so that a huge folder costs no more than one of this size.
const SCANNED: usize = 1_000;
const FILE_BYTES: u64 = 32 << 10;

const BINARY: Rule = Rule::new("binary", "A file that is read is UTF-8, or UTF-16 with a byte order mark.");
const SIZE: Rule = Rule::new("size", "A file that is read is at most 32 KiB.");
const NO_RECURSION: Rule =
    Rule::new("no-recursion", "A call names one path, and lists one level.").asked_by(&[
        "recursive",
        "recurse",
        "depth",
        "glob",
        "pattern",
        "paths",
        "tree",
        "walk",
        "find",
        "search",
    ]);
const READ_ONLY: Rule = Rule::new("read-only", "It changes nothing.").asked_by(&[
    "write", "content", "append", "create", "edit", "delete", "remove", "move", "rename", "copy", "mkdir",
    "chmod",
]);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inspect {
    /// `list`: what is in a folder. `describe`: a path's kind, size and time. `read`: a file's text.
    action: Action,
    /// Absolute, or relative to the granted folder if there is only one. Without it, `list` starts at the top.
    path: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Describe,
    Read,
}

impl Capability for Inspect {
    const CONTRACT: Contract = Contract {
        id: "files.inspect",
        description: "Lists one level of a folder (100 entries), describes one path, or reads one text file \
            (32 KiB), under a folder that the user granted.",
        risk: Risk::Low,
        writes: false,
        uses_network: false,
        result: "`describe` gives `path`, `kind` (`file` or `folder`), `bytes` and `modified`. `read` adds \
            `text`. `list` gives `entries`, each with a `name` and described likewise, and `truncated` if \
            there may be more. It leaves out the paths that would be refused. With no path and several \
            granted folders, it gives those as `folders`.",
        rules: &[
            root::OUTSIDE,
            root::TRAVERSAL,
            root::HIDDEN,
            root::SYMLINK,
            secrets::NAME,
            secrets::CONTENT,
            root::SPECIAL,
            root::MISSING,
            root::OWN,
            BINARY,
            SIZE,
            NO_RECURSION,
            READ_ONLY,
        ],
        example: r#"{"action": "read", "path": "notes/plan.md"}"#,
    };
    type Grant = Folders;

    fn call(self, grant: Folders, home: &Home) -> Result<impl Serialize, Stop> {
        let (roots, written) = (Roots::new(&grant, home)?, self.path.unwrap_or_default());
        if matches!((self.action, &*written), (Action::List, "" | ".")) && roots.folders.len() > 1 {
            return Ok(json!({ "folders": roots.folders }));
        }
        let place = roots.reach(&written)?;
        let path = place.path.to_string_lossy();
        let stat = place.stat.as_ref().ok_or_else(|| root::missing(&place.path))?;
        match (self.action, stat.is_dir()) {
            (Action::Describe, _) => Ok(describe("path", &path, stat)),
            (Action::List, true) => list(&roots, &place),
            (Action::Read, false) => read(&roots, &place),
            (Action::List, false) => Err(Rule::INPUT.refuse(format_args!("{path} is a file: `read` it"))),
            (Action::Read, true) => Err(NO_RECURSION.refuse(format_args!("{path} is a folder: `list` it"))),
        }
    }
}

fn describe(label: &str, name: &str, stat: &Metadata) -> Value {
    json!({
        label: name,
        "kind": if stat.is_dir() { "folder" } else { "file" },
        "bytes": stat.is_file().then(|| stat.len()),
        "modified": stat.modified().ok().and_then(|time| Timestamp::try_from(time.into_std()).ok()),
    })
}

fn list(roots: &Roots, Place { parent, name, path, .. }: &Place) -> Result<Value, Stop> {
    let folder = roots.enter(parent, name, path)?;
    let mut unseen = folder.entries().at(path)?;
    let seen = unseen.by_ref().take(SCANNED);
    let mut names: Vec<_> = seen.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    names.sort_unstable();
    let mut allowed = names.iter().filter(|name| root::broken_by(name).is_none()).filter_map(|name| {
        let stat = folder.symlink_metadata(name).ok()?;
        roots.check(&stat, name.as_ref()).ok().map(|()| describe("name", name, &stat))
    });
    let entries: Vec<_> = allowed.by_ref().take(LISTED).collect();
    let truncated = unseen.next().is_some() || allowed.next().is_some();
    Ok(json!({ "path": path.to_string_lossy(), "entries": entries, "truncated": truncated }))
}

fn read(roots: &Roots, place: &Place) -> Result<Value, Stop> {
    let (file, path, mut bytes) = (roots.open(place)?, place.path.to_string_lossy(), Vec::new());
    (&file).take(FILE_BYTES + 1).read_to_end(&mut bytes).at(&place.path)?;
    if bytes.len() as u64 > FILE_BYTES {
        return Err(SIZE.refuse(format_args!("{path} is too large")));
    }
    let text = skill::decode(&bytes).ok_or_else(|| BINARY.refuse(format_args!("{path} is not text")))?;
    secrets::check_text(&text)?;
    let mut result = describe("path", &path, &file.metadata().at(&place.path)?);
    result["text"] = text.replace("\r\n", "\n").into();
    Ok(result)
}
