//! Going back: `revert` and `remove`. Each is a new signed change, so history only grows.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    Action, Event, Registry, Scope,
    approve::{approver, sign_block},
    layout::{self, Current},
    promote::Promotion,
    signed::Signed,
    survey::Survey,
    topic::Route,
    transaction::Transaction,
};
use crate::{
    Code, Error, Result, Signer,
    git::Node,
    skill::{self, Digest, Files, Name, Notes},
    trust::{Block, Change, Verb},
};

/// One skill's way back, ready to be previewed and signed.
#[derive(Clone, Debug, Serialize)]
pub struct Reversal {
    /// The skill.
    pub name: Name,
    /// Its newest revision.
    pub from: usize,
    /// The revision whose content comes back. With none, the skill is removed.
    pub to: Option<usize>,
    /// The digest of that content.
    pub digest: Option<Digest>,
    #[serde(skip)]
    action: Action,
    #[serde(skip)]
    change: Change,
    #[serde(skip)]
    target: Option<(Current, Node)>,
}

impl Registry {
    /// Plans to bring back revision `to`, or else to undo the last change, be that a first approval or a removal.
    pub fn plan_revert(&self, name: &str, to: Option<usize>) -> Result<Reversal> {
        let signed = self.checked_out_with_trailers()?;
        let name = approved_name(&signed, name)?;
        let (ledger, current) = signed.history_to_sign(&name)?;
        let heads = ledger.heads(current);
        let revisions = ledger.revisions(&heads);
        let is_revoke = |id: &Digest| ledger.is_revoke(Some(*id));
        let to = match (to, revisions.last()) {
            (Some(to), _) if (1..=revisions.len()).contains(&to) => Some(to),
            (Some(to), _) => {
                let message = format!("`{name}` has no revision {to}; its newest is {}", revisions.len());
                return Err(Error::new(Code::NotFound, message).hint(format!("`soul log {name}` lists them")));
            }
            (None, _) if heads.iter().any(is_revoke) => Some(revisions.len()),
            (None, Some((_, last))) if last.after.iter().any(is_revoke) => None,
            (None, _) => Some(revisions.len().saturating_sub(1)),
        }
        .filter(|&to| to > 0);

        let digest = to.and_then(|to| revisions[to - 1].1.digest);
        let target = digest.map(|digest| self.find_revision(&signed, &name, digest)).transpose()?;
        let change = ledger.next(&name, digest, current);
        if let Some((_, node)) = &target {
            signed.ensure_ungated(&change, || Ok(skill::describe(&self.repo.objects.files(*node)?).kind))?;
        }
        Ok(Reversal { name, from: revisions.len(), to, digest, action: Action::Revert, change, target })
    }

    /// Plans to take a skill out for good.
    pub fn plan_removal(&self, name: &str) -> Result<Reversal> {
        let signed = self.checked_out_with_trailers()?;
        let name = approved_name(&signed, name)?;
        let (ledger, current) = signed.history_to_sign(&name)?;
        if ledger.is_removed(current) {
            return Err(Error::new(Code::NotFound, format!("`{name}` has already been removed")));
        }
        let (from, change) =
            (ledger.revisions(&ledger.heads(current)).len(), ledger.next(&name, None, current));
        Ok(Reversal { name, from, to: None, digest: None, action: Action::Remove, change, target: None })
    }

    /// The files that a reversal would bring back.
    pub fn restored_by(&self, reversal: &Reversal) -> Result<Files> {
        reversal
            .target
            .as_ref()
            .map_or_else(|| Ok(Files::default()), |(_, node)| self.repo.objects.files(*node))
    }

    /// The served files that a reversal would replace. There are none for a skill that is not live.
    pub fn undone_by(&self, reversal: &Reversal) -> Result<Files> {
        Ok(self.catalog()?.get(&reversal.name).map_or_else(|_| Files::default(), |it| it.files().clone()))
    }

    /// Signs and commits reversals. A revert that needs more signatures waits as a candidate.
    pub fn reverse(&self, reversals: &[Reversal], signer: &Signer) -> Result<Vec<Event>> {
        let mut names = BTreeSet::new();
        let reversals: Vec<_> = reversals.iter().filter(|reversal| names.insert(&reversal.name)).collect();
        let signed = self.checked_out()?;
        let changes: Vec<_> = reversals.iter().map(|reversal| reversal.change.clone()).collect();
        let block = sign_block(&signed, &changes, approver(signed.chain()?.current(), signer)?, signer)?;

        let route = Route::about(names.iter().map(|name| name.as_str()));
        let ((), events) = self.transact_by(&route, |transaction| {
            let survey = transaction.reconcile(&Scope::queue_and(&names), &names)?;
            let mut promotions = Vec::new();
            for reversal in &reversals {
                promotions.extend(transaction.reverse(&survey, reversal, block.person())?);
            }
            transaction.promote(&survey, promotions)?;
            transaction.attach_with_context(&block)?;
            transaction.commit("")
        })?;
        self.heed_revokes(&block)?;
        Ok(events)
    }

    /// Makes a block's revokes count on this machine now, whichever branch they were committed to.
    fn heed_revokes(&self, block: &Block) -> Result<()> {
        let served = self.served()?;
        let pinning = served.pins.write()?;
        for signed in
            block.attestations(served.chain()?.registry()).iter().filter(|it| it.change.verb == Verb::Revoke)
        {
            served.pins.remember(signed, || Ok(block.to_string().into_bytes()))?;
        }
        Ok(pinning.commit()?)
    }
}

impl Transaction<'_> {
    /// Counts `person`'s signature of a reversal. Unless that completes it, its bytes wait as a candidate.
    fn reverse<'s>(
        &mut self,
        survey: &'s Survey,
        reversal: &Reversal,
        person: &Name,
    ) -> Result<Option<Promotion<'s>>> {
        let Reversal { ref name, digest, action, ref change, ref target, .. } = *reversal;
        let candidate =
            survey.found.values().find(|it| it.name == *name && it.is_whole() && Some(it.digest) == digest);
        let (current, node) = target.clone().unzip();
        let (provenance, origin) = current.map(|it| (it.provenance, it.origin)).unwrap_or_default();
        if let Some(revision) = self.add_signature(change, person)? {
            let (change, action) = (change.clone(), Some(action));
            return Ok(Some(Promotion { change, revision, node, action, provenance, origin, candidate }));
        }
        let id = match candidate {
            Some(candidate) => self.include(candidate).map(|()| candidate.id.clone())?,
            None => {
                let (objects, id) =
                    (self.signed.objects(), survey.free_id(&layout::refinement(name), |_| false));
                let (refines, base) = (Some(name.clone()), survey.standing(name)?.and_then(|it| it.digest));
                let notes = Notes { provenance: Some(provenance), origin, refines, base, ..Notes::default() };
                let files = self.registry.restored_by(reversal)?.with_notes(&notes);
                self.write(&layout::candidate(&id), Some(objects.put_folder(&files)?));
                id
            }
        };
        self.report(Event { id: Some(id), digest, ..Event::new(Action::Sign, name) });
        Ok(None)
    }
}

/// `name`, if a skill of that name has ever been approved.
fn approved_name(signed: &Signed, name: &str) -> Result<Name> {
    if let Ok(name) = name.parse::<Name>() {
        let (ledger, current) = signed.history_to_sign(&name)?;
        if !ledger.heads(current).is_empty() {
            return Ok(name);
        }
    }
    signed.require(name)?;
    Err(Error::new(Code::NotFound, format!("`{name}` has never been approved"))
        .hint(format!("`soul reject {name}` takes it out")))
}
