//! One skill's standing in a commit: the verdict of trust, joined with the bytes that it is about.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::layout::{self, Current, Inactive};
use crate::{
    Code, Error, Result,
    git::{Id, Node, Objects},
    skill::{self, Digest, Files, Meta, Name, Provenance, WORKFLOW_FILE},
    trust::Fault,
    yaml::parse_yaml,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub name: Name,
    pub revision: usize,
    /// What the current change approves, whether or not that approval stands.
    pub digest: Option<Digest>,
    /// A tree that Soul has hashed to that digest.
    pub bytes: Option<Node>,
    /// What the commit has at `skills/<name>`.
    pub folder: Option<Node>,
    /// Why the skill cannot be served.
    pub trouble: Option<Trouble>,
    /// Read from `bytes`.
    pub meta: Meta,
    /// Whether `bytes` hold a workflow file, so that the guide need open no other skill.
    pub has_workflows: bool,
    pub provenance: Provenance,
    pub origin: Option<String>,
    pub since: Option<Timestamp>,
    pub inactive: Option<Inactive>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Trouble {
    Policy(String),
    Approval(Fault),
    BytesMissing,
    /// The policy requires a proposal, and it had none.
    Ungated,
}

/// What trust says of a skill, before any of its bytes are read.
pub struct Verdict {
    pub digest: Option<Digest>,
    pub revision: usize,
    pub trouble: Option<Trouble>,
}

impl Verdict {
    pub fn ungoverned(fault: Option<String>) -> Self {
        Self { digest: None, revision: 0, trouble: fault.map(Trouble::Policy) }
    }
}

impl Standing {
    /// None for a skill that is simply not there. `old` spares hashing bytes that were hashed before.
    pub fn settle(
        objects: &Objects,
        root: Option<Id>,
        name: &Name,
        verdict: Verdict,
        current: Option<Current>,
        old: Option<&Self>,
    ) -> Result<Option<Self>> {
        let Verdict { digest, revision, trouble } = verdict;
        let folder = objects.find(root, &layout::skill(name))?;
        if folder.is_none() && trouble != Some(Trouble::Approval(Fault::RolledBack)) {
            return Ok(None);
        }
        let describe_if_signed =
            |node| match old.filter(|old| old.digest == digest && old.bytes == Some(node)) {
                Some(old) => Some((old.meta.clone(), old.has_workflows)),
                None => {
                    let files = read_signed(objects, node, digest?).ok()?;
                    Some((skill::describe(&files), files.get(WORKFLOW_FILE).is_some()))
                }
            };
        let places = [folder, current.as_ref().and_then(|current| current.tree).map(Node::folder)];
        let mut folders = places.into_iter().flatten().filter(|node| node.as_folder().is_some());
        let (bytes, contents) = folders.find_map(|node| Some((node, describe_if_signed(node)?))).unzip();
        let (meta, has_workflows) = contents.unwrap_or_default();
        let trouble = trouble.or(match (digest, bytes) {
            (None, _) => Some(Trouble::Approval(Fault::Unsigned)),
            (Some(_), None) => Some(Trouble::BytesMissing),
            (Some(_), Some(_)) => None,
        });
        let (provenance, origin, since) =
            current.map(|current| (current.provenance, current.origin, current.since)).unwrap_or_default();
        let inactive = read_inactive(objects, root, name)?;
        Ok(Some(Self {
            name: name.clone(),
            revision,
            digest,
            bytes,
            folder,
            trouble,
            meta,
            has_workflows,
            provenance,
            origin,
            since,
            inactive,
        }))
    }

    /// Whether its approval holds and its bytes are at hand. It may still be paused.
    pub fn stands(&self) -> bool {
        self.trouble.is_none()
    }

    /// The signed files of a skill that [stands](Self::stands).
    pub fn files(&self, objects: &Objects) -> Result<Files> {
        let (node, digest) = self.bytes.zip(self.digest).expect("a skill that stands has its bytes");
        read_signed(objects, node, digest)
    }

    /// The digest that `skills/<name>` may hold without being a candidate.
    ///
    /// Bytes that were rolled back or revoked have been decided on, so they do not queue up again.
    pub fn settled_digest(&self) -> Option<Digest> {
        match self.trouble {
            None | Some(Trouble::Policy(_) | Trouble::Approval(Fault::Revoked | Fault::RolledBack)) => {
                self.digest
            }
            Some(_) => None,
        }
    }

    /// The way out of this skill's trouble.
    pub fn remedy(&self) -> String {
        let name = &self.name;
        match self.trouble {
            Some(Trouble::Policy(_)) => "`soul status` says how to mend the policy".into(),
            Some(Trouble::Approval(Fault::RolledBack | Fault::Revoked)) => {
                format!(
                    "sign a revision with `soul approve` or `soul revert {name}`, or accept the branch with `soul trust --reset {name}`"
                )
            }
            Some(Trouble::BytesMissing) => {
                "`git fetch --unshallow` brings the history that a shallow clone lacks".into()
            }
            Some(Trouble::Ungated) => {
                format!("take it through the gates, starting with `soul propose {name}`")
            }
            _ => format!("review it with `soul diff {name}`, then `soul approve {name}`"),
        }
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy(why) => f.write_str(why),
            Self::Approval(fault) => fault.fmt(f),
            Self::Ungated => f.write_str("the policy requires a signed proposal for it, and it has none"),
            Self::BytesMissing => f.write_str("its signed bytes are not in the history at hand"),
        }
    }
}

/// Reads a tree and proves that it has `digest`. Every served byte comes through here.
pub fn read_signed(objects: &Objects, node: Node, digest: Digest) -> Result<Files> {
    let files = objects.files(node)?;
    if files.digest() == digest {
        return Ok(files);
    }
    Err(Error::new(Code::Unverified, format!("tree {} does not hold the signed bytes", node.id)))
}

/// A file that cannot be understood selects no change, which leaves its skill unverified.
pub fn read_current(objects: &Objects, root: Option<Id>, name: &str) -> Result<Option<Current>> {
    let bytes = unless_oversize(objects.file(root, &layout::current(name), layout::SMALL_FILE))?;
    Ok(bytes.and_then(|bytes| parse_yaml(&bytes).ok()))
}

/// A file that cannot be understood still pauses its skill.
pub fn read_inactive(objects: &Objects, root: Option<Id>, name: &str) -> Result<Option<Inactive>> {
    let read = |node: Node| parse_yaml(&objects.blob(node.id, layout::SMALL_FILE).ok()?).ok();
    Ok(objects.find(root, &layout::inactive(name))?.map(|node| read(node).unwrap_or_default()))
}

/// Ignores a file that is too large to be what it claims, so that it fails alone.
pub fn unless_oversize<T>(result: Result<Option<T>>) -> Result<Option<T>> {
    result.or_else(|error| if error.code == Code::Limit { Ok(None) } else { Err(error) })
}
