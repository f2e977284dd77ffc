//! What a commit is about, short of any skill's ledger: all of the log's work that grows with a batch's size.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use crate::{
    Result,
    git::{Commit, Id},
    registry::{
        Action, event,
        signed::Signed,
        steps::{Move, Touched},
    },
    skill::Digest,
    trust::{Block, Chain},
};

pub struct Outline {
    pub commit: Arc<Commit>,
    /// What its message says was done.
    pub claims: Vec<(Action, String)>,
    pub reason: Option<String>,
    /// The registry's tree in each parent, and in the commit.
    pub from: Vec<Option<Id>>,
    pub to: Option<Id>,
    pub touched: Touched,
    /// Every name that is claimed or touched.
    pub names: BTreeSet<String>,
    blocks: OnceLock<BTreeSet<Digest>>,
}

/// The commit in which a page of the log ended, so that a large batch is read once and not for each of its pages.
///
/// It is good for one registry, until that changes.
#[derive(Default)]
pub struct LogCache(Mutex<Option<Arc<Outline>>>);

impl Outline {
    /// With a `chain` to judge by, it reads the trees as well as the message.
    pub fn of(commit: &Arc<Commit>, signed: &Signed, chain: Option<&Chain>) -> Result<Self> {
        let (registry, message) = (signed.registry, &commit.message);
        let claims: Vec<_> =
            event::actions_in(message).map(|(action, skill)| (action, skill.to_owned())).collect();
        let reason = message.lines().find_map(|line| line.trim().strip_prefix("Reason: ")).map(String::from);
        let from = commit.parents.iter().map(|&it| registry.tree_at(Some(it))).collect::<Result<Vec<_>>>()?;
        let to = signed.objects().folder(Some(commit.tree), &registry.prefix)?;
        let touched = chain.map(|chain| Move { signed, chain, from: &from, to }.touched());
        let touched = touched.transpose()?.unwrap_or_default();
        let names = claims.iter().map(|it| &it.1).chain(touched.keys()).cloned().collect();
        Ok(Self { commit: commit.clone(), claims, reason, from, to, touched, names, blocks: OnceLock::new() })
    }

    /// The hashes of the blocks in its message.
    pub fn blocks(&self) -> &BTreeSet<Digest> {
        self.blocks.get_or_init(|| Block::find_all(&self.commit.message).iter().map(Block::hash).collect())
    }
}

impl LogCache {
    pub(super) fn get(&self, id: Id) -> Option<Arc<Outline>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone().filter(|it| it.commit.id == id)
    }

    pub(super) fn keep(&self, outline: &Arc<Outline>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(outline.clone());
    }
}
