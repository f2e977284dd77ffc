//! `repository.inspect`: where one git repository stands.
//!
//! It is read in this process by libgit2, which starts no program, so nothing that it configures can run.

mod diff;
mod history;
mod open;
mod status;
mod work_tree;

use std::path::PathBuf;

use git2::ErrorCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::{diff::Diff, status::Status, work_tree::WorkTree};
use super::{Capability, Contract, Rule, Stop, grant::Folders};
use crate::{Home, registry::Risk, skill};

const GRANTED: Rule = Rule::new("granted", "A call names one granted folder, unless only one is granted.");
const OWN_REPOSITORY: Rule = Rule::new(
    "own-repository",
    "The folder is the top of a working tree, and its git folder leads to no other's files or objects.",
);
const NO_REMOTES: Rule = Rule::new("no-remotes", "It neither contacts a remote nor tells of one.")
    .asked_by(&["remote", "remotes", "url", "fetch", "pull", "push", "clone"]);
const READ_ONLY: Rule = Rule::new("read-only", "It changes nothing, not even git's index.").asked_by(&[
    "add", "commit", "checkout", "switch", "reset", "restore", "stash", "merge", "rebase", "clean", "apply",
    "tag", "write",
]);
const NO_PROGRAMS: Rule =
    Rule::new("no-programs", "It runs no command, hook, filter or diff driver, and shows no configuration.")
        .asked_by(&["command", "args", "options", "config", "hook", "textconv", "ext_diff"]);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inspect {
    /// The absolute path of a granted repository. Not needed when only one is granted.
    repository: Option<PathBuf>,
}

impl Capability for Inspect {
    const CONTRACT: Contract = Contract {
        id: "repository.inspect",
        description: "Tells where one granted git repository stands: its branch, HEAD, up to 100 changed \
            paths, the last 10 commits, and up to 24 KiB of the diff of staged and unstaged changes.",
        risk: Risk::Low,
        writes: false,
        uses_network: false,
        result: "`branch` (null when detached), `head` (null before the first commit), `shallow` and \
            `history`. `status.entries` gives each `path` with its `staged` and `unstaged` change. `diff` \
            gives `staged` and `unstaged` text, and in `withheld` each file that it leaves out, with the \
            `reason`: `secret`, `secret-name`, `remotes`, `filter`, `binary`, `unreadable` or `oversize` (over \
            1 MiB). Both say whether they are `truncated`. With a split or sparse index both are null, and \
            `note` says so.",
        rules: &[GRANTED, OWN_REPOSITORY, NO_REMOTES, READ_ONLY, NO_PROGRAMS],
        example: "{}",
    };
    type Grant = Folders;

    fn call(self, grant: Folders, home: &Home) -> Result<impl Serialize, Stop> {
        let root = open::granted(self.repository.map(|path| home.expand(&path)), grant.roots(home))?;
        let repository = open::confined(&root)?;
        let commit = match repository.head() {
            Err(error) if error.code() == ErrorCode::UnbornBranch => None,
            head => Some(head?.peel_to_commit()?),
        };
        let head = repository.find_reference("HEAD")?;
        let branch = head.symbolic_target_bytes().map(|it| it.strip_prefix(b"refs/heads/").unwrap_or(it));

        let work_tree = WorkTree::open(&repository, &root)?;
        let status = Status::of(&repository, commit.as_ref(), &work_tree)?;
        let diff = status.as_ref().map(|status| Diff::of(status, &repository, &work_tree)).transpose()?;
        let note = status.is_none().then_some(
            "git's index is split, sparse or damaged, so there is no status or diff. `git update-index \
             --no-split-index` or `git sparse-checkout reapply --no-sparse-index` makes it a plain one",
        );
        Ok(json!({
            "repository": root.to_string_lossy(), "branch": branch.map(shown),
            "head": commit.as_ref().map(|it| it.id().to_string()), "shallow": repository.is_shallow(),
            "history": history::recent(commit)?, "status": status, "diff": diff, "note": note,
        }))
    }
}

/// A name or a message from the repository, with no secret in it.
fn shown(bytes: &[u8]) -> String {
    skill::mask_secrets(&String::from_utf8_lossy(bytes)).into_owned()
}

/// libgit2's own message can quote the configuration, so only its kind is told.
impl From<git2::Error> for Stop {
    fn from(error: git2::Error) -> Self {
        let (class, code) = (error.class(), error.code());
        Self::failed(format_args!(
            "the repository cannot be read ({class:?}: {code:?}); try `git status` in it"
        ))
    }
}
