//! The last few commits, at a cost that does not grow with the history.

use std::collections::{HashSet, VecDeque};

use git2::Commit;
use jiff::Timestamp;
use serde::Serialize;

use super::{Stop, shown};

const COMMITS: usize = 10;
/// The most characters of a subject or a name.
const LINE: usize = 200;

#[derive(Serialize)]
pub struct Entry {
    commit: String,
    author: String,
    time: Option<Timestamp>,
    subject: String,
}

/// Newest first, as `git log` has them. libgit2's own sorted walk would read every commit before the first.
pub fn recent(head: Option<Commit<'_>>) -> Result<Vec<Entry>, Stop> {
    let (mut next, mut seen, mut entries) = (VecDeque::from_iter(head), HashSet::new(), Vec::new());
    while entries.len() < COMMITS
        && let Some(commit) = next.pop_front()
    {
        for (at, _) in commit.parent_ids().enumerate().filter(|(_, id)| seen.insert(*id)) {
            let parent = commit.parent(at)?;
            next.insert(next.partition_point(|it| it.time().seconds() >= parent.time().seconds()), parent);
        }
        entries.push(Entry {
            commit: commit.id().to_string(),
            author: first_line(commit.author().name_bytes()),
            time: Timestamp::from_second(commit.time().seconds()).ok(),
            subject: without_remote(first_line(commit.message_bytes())),
        });
    }
    Ok(entries)
}

/// Masks before it cuts, since part of a secret is not recognised.
fn first_line(text: &[u8]) -> String {
    shown(text).lines().next().unwrap_or_default().chars().take(LINE).collect()
}

/// `git pull` writes the remote's address into the subject of its merge.
fn without_remote(subject: String) -> String {
    let Some(merged) = subject.strip_prefix("Merge ") else { return subject };
    match merged.split_once("' of ") {
        Some((branch, _)) => format!("Merge {branch}' of [remote]"),
        None if merged.split(' ').next().is_some_and(|it| it.contains(':')) => "Merge [remote]".into(),
        None => subject,
    }
}
