//! Where things are in a registry, and the small files under `.soul`.

use std::fs;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Registry, Retirement};
use crate::{
    Result,
    git::Id,
    skill::{Digest, Name, Provenance},
    trust::ChangeId,
    yaml::read_yaml,
};

pub const SKILLS: &str = "skills";
pub const CANDIDATES: &str = "skills-candidates";
pub const SOUL: &str = ".soul";
pub const CONFIG: &str = ".soul/config.yaml";
pub const POLICIES: &str = ".soul/policy";
pub const APPROVALS: &str = ".soul/approvals";
pub const CURRENT: &str = ".soul/current";
pub const INACTIVE: &str = ".soul/inactive";
pub const REJECTED: &str = ".soul/rejected";
const SUBMITTED: &str = ".soul/submitted";
pub const SCOPES: &str = ".soul/scopes";
pub const PROPOSAL_SUFFIX: &str = ".proposal.yaml";
pub const ATTRIBUTES: &str = ".gitattributes";

/// The most that a file under `current` or `inactive` may weigh.
pub const SMALL_FILE: usize = 64 << 10;

pub fn skill(name: &str) -> String {
    format!("{SKILLS}/{name}")
}

pub fn candidate(entry: &str) -> String {
    format!("{CANDIDATES}/{entry}")
}

/// The id that a change to the live skill `name` gets, if that is free.
pub fn refinement(name: &str) -> String {
    format!("{name}-refinement")
}

pub fn proposal(name: &str) -> String {
    candidate(&format!("{name}{PROPOSAL_SUFFIX}"))
}

/// The skill that an entry of `skills-candidates/` is the proposal for.
pub fn proposal_name(entry: &str) -> Option<Name> {
    entry.strip_suffix(PROPOSAL_SUFFIX)?.parse().ok()
}

/// Beside the workspace and not Markdown, so that it is neither part of a skill nor one itself.
pub fn handoff(name: &str) -> String {
    candidate(&format!("{name}.handoff.txt"))
}

/// The bytes that a scope signed.
pub fn scoped(name: &str, digest: Digest) -> String {
    format!("{SCOPES}/{name}/{digest}.yaml")
}

pub fn policy(number: usize) -> String {
    format!("{POLICIES}/{number}.yaml")
}

pub fn approval(block: Digest) -> String {
    format!("{APPROVALS}/{}/{block}", &block.short()[..2])
}

/// Sharded by the name's hash, since names share prefixes and a commit rewrites a whole shard's tree.
pub fn current(name: &str) -> String {
    format!("{CURRENT}/{}/{name}", &Digest::of(name).short()[..2])
}

pub fn inactive(name: &str) -> String {
    format!("{INACTIVE}/{name}.yaml")
}

/// The notes of a candidate that a pull request has put in `skills/`.
pub fn submitted(name: &str) -> String {
    format!("{SUBMITTED}/{name}.yaml")
}

pub fn rejected(change: ChangeId) -> String {
    format!("{REJECTED}/{change}")
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// `.soul/current/<ab>/<name>`. It is unsigned, so it only selects among signed changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Current {
    pub change: ChangeId,
    /// Where to look for the signed bytes once `skills/` holds others. They are hashed before use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Id>,
    #[serde(default)]
    pub provenance: Provenance,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// When this revision went live or was last restored.
    #[serde(default, deserialize_with = "time_if_readable", skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
}

/// The time has no part in trust, so a spoilt one must not cost the skill its approval.
fn time_if_readable<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(serde_yaml::Value::deserialize(value)?.as_str().and_then(|text| text.parse().ok()))
}

/// `.soul/inactive/<name>.yaml`. Its mere presence pauses the skill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inactive {
    pub state: Pause,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pause {
    #[default]
    Disabled,
    Retired,
}

/// `.soul/config.yaml`: preferences that grant nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    /// Where drafts are committed. Unset, it depends on whether the repository holds other work.
    pub drafts: Option<Drafts>,
    /// How decisions reach the trusted branch.
    pub review: Review,
    /// When skills are retired.
    pub retirement: Retirement,
}

/// How decisions reach the trusted branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Review {
    /// Commands commit to it.
    #[default]
    Direct,
    /// Commands commit to a branch for each topic, which a pull request merges.
    PullRequest,
}

/// Where drafts are committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Drafts {
    /// To the trusted branch, while it is checked out.
    Branch,
    /// Only to the local `refs/soul/journal`.
    Journal,
}

impl Registry {
    /// The registry's preferences.
    pub fn config(&self) -> Result<Config> {
        Ok(read_yaml(&self.root.join(CONFIG))?.unwrap_or_default())
    }

    /// Where drafts go while the trusted branch is checked out. A broken config stops no recording.
    pub(super) fn drafts(&self) -> Drafts {
        match self
            .config()
            .map(|it| if it.review == Review::Direct { it.drafts } else { Some(Drafts::Journal) })
        {
            Ok(Some(drafts)) => drafts,
            Ok(None) if !self.holds_other_work() => Drafts::Branch,
            _ => Drafts::Journal,
        }
    }

    pub(super) fn holds_other_work(&self) -> bool {
        let is_ours = |name: &str| {
            [SKILLS, CANDIDATES].contains(&name)
                || [".", "README", "LICENSE"].iter().any(|it| name.starts_with(it))
        };
        let mut entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        !self.prefix.is_empty() || entries.any(|entry| !is_ours(&entry.file_name().to_string_lossy()))
    }
}
