//! Promotion: putting signed bytes in `skills/` and pointing `.soul/current` at their change. It needs no key.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    Action, Area, Candidate, Event, Registry, Scope, govern,
    layout::{self, Current, Pause},
    reconcile::read_recorded,
    survey::Survey,
    transaction::Transaction,
    trusting::untrusted,
};
use crate::{
    Code, Error, Result,
    git::Node,
    skill::{self, Name, Provenance},
    trust::{Attestation, Block, Change, Verb},
    yaml::to_yaml,
};

/// How many commits back to look for signed bytes whose candidate has since been edited.
const SEARCH_DEPTH: usize = 500;

/// A valid change, and all that it takes to make it current.
pub struct Promotion<'c> {
    pub change: Change,
    pub revision: usize,
    /// The signed bytes. A revoke has none.
    pub node: Option<Node>,
    /// None for `promote` or `refine`, whichever fits.
    pub action: Option<Action>,
    pub provenance: Provenance,
    pub origin: Option<String>,
    /// The candidate that this takes out of the queue.
    pub candidate: Option<&'c Candidate>,
}

impl<'c> Promotion<'c> {
    pub fn of(candidate: &'c Candidate, change: Change, revision: usize, node: Node) -> Self {
        let (provenance, origin) = (candidate.provenance, candidate.origin.clone());
        Self {
            change,
            revision,
            node: Some(node),
            action: None,
            provenance,
            origin,
            candidate: Some(candidate),
        }
    }
}

impl Registry {
    /// Copies signatures that arrived only as trailers, and promotes every complete approval but a Beta's.
    pub fn promote(&self) -> Result<Vec<Event>> {
        Ok(self.transact(|transaction| transaction.promote_all())?.1)
    }

    /// [`Registry::promote`] for the watcher: only where it may commit, and failing at once if git is busy.
    pub fn promote_unattended(&self) -> Result<Vec<Event>> {
        self.transact_unattended(|transaction| transaction.promote_all())
    }
}

impl Transaction<'_> {
    /// Takes `person`'s new signature of `change` into account, and restores what a rollback took from
    /// its history. Returns the revision that it makes, if it now has all the signatures it needs.
    pub fn add_signature(&mut self, change: &Change, person: &Name) -> Result<Option<usize>> {
        let (name, chain) = (&change.subject, self.signed.chain()?);
        let (ledger, current) = self.signed.history_to_sign(name)?;
        if ledger.next_under(ledger.scope_of(change), name, change.digest, current) != *change
            || !chain.current().people.contains_key(person)
        {
            return Err(Error::new(Code::Superseded, format!("`{name}` changed while you were signing"))
                .hint("try again"));
        }
        for hash in ledger.lost_blocks(&change.after) {
            self.restore_block(hash)?;
        }
        let mut signers = ledger.signers(change.id(chain.registry()), chain.current());
        signers.insert(person.clone());
        let is_complete = change.verb == Verb::Revoke || signers.len() >= chain.current().threshold;
        Ok(is_complete.then(|| ledger.revision_of(change)))
    }

    fn restore_block(&mut self, hash: skill::Digest) -> Result<()> {
        let path = layout::approval(hash);
        if self.is_edited(&path) || self.on_branch(&path)?.is_some() {
            return Ok(());
        }
        let (signed, text) = (self.signed, self.signed.pins.block(hash)?);
        self.write_file(&path, &text);
        // The block may also approve a skill whose rollback was accepted, which must not come back with it.
        let registry = signed.chain()?.registry();
        for change in Block::parse(&text).iter().flat_map(|it| it.attestations(registry)).map(|it| it.change)
        {
            let (id, name) = (change.id(registry), &change.subject);
            if change.verb == Verb::Approve && signed.history_to_sign(name)?.0.change(id).is_none() {
                self.cancel(id, name);
            }
        }
        Ok(())
    }

    /// Attaches a new block, with what it relies on: others' uncopied blocks, and policies that were rolled back.
    pub fn attach_with_context(&mut self, block: &Block) -> Result<()> {
        if self.signed.government()?.fault.is_some() {
            for (number, text) in (1..).zip(self.signed.chain()?.texts()) {
                self.write_file(&layout::policy(number), text);
            }
            for signed in self.signed.pins.signatures(Change::POLICY_LEDGER)? {
                self.restore_block(signed.block)?;
            }
        }
        for block in self.signed.arrivals.iter().filter(|it| *it != block).chain([block]) {
            self.attach(block);
        }
        Ok(())
    }

    pub fn promote(&mut self, survey: &Survey, promotions: Vec<Promotion>) -> Result<()> {
        self.promote_as_of(Timestamp::now(), survey, promotions)
    }

    fn promote_as_of(&mut self, time: Timestamp, survey: &Survey, promotions: Vec<Promotion>) -> Result<()> {
        let registry = self.signed.chain()?.registry();
        let mut rivals = BTreeMap::<&Name, Vec<&Candidate>>::new();
        for candidate in survey.found.values() {
            rivals.entry(&candidate.name).or_default().push(candidate);
        }

        // Every old place is vacated first, since one skill may go where another of the batch has been.
        let sources: Vec<_> = promotions.iter().map(|promotion| self.vacate(promotion)).collect();
        for (promotion, moved_from) in promotions.into_iter().zip(sources) {
            let Promotion { change, revision, node, action, provenance, origin, candidate } = promotion;
            let (name, path) = (&change.subject, layout::skill(&change.subject));
            let before = survey.standing(name)?;
            if let Some(bytes) = before.as_ref().and_then(|before| before.bytes) {
                self.vouch(&path, bytes);
            }
            self.write(&path, node).moved_from = moved_from;

            // An agent's edit does not change where the skill came from, which `update` follows.
            let earlier = before.as_ref().and_then(|before| before.origin.clone());
            let origin =
                if provenance == Provenance::Agent { earlier.or(origin) } else { origin.or(earlier) };
            let origin = origin.filter(|_| node.is_some());
            let current = Current {
                change: change.id(registry),
                tree: node.and_then(Node::as_folder),
                provenance,
                origin,
                since: node.map(|_| time),
            };
            self.write_file(&layout::current(name), to_yaml(&current)?);
            let notes = layout::submitted(name);
            if self.topic_tip().is_some() || self.on_branch(&notes)?.is_some() {
                self.write(&notes, None);
            }
            // A new revision starts a clean record, but only a person ends a person's pause.
            let pause = self.signed.standing(name)?.and_then(|it| it.inactive);
            if pause.is_some_and(|pause| node.is_none() || pause.state == Pause::Retired) {
                self.write(&layout::inactive(name), None);
            }

            let replaced = before.and_then(|before| before.digest);
            let is_promoted =
                |other: &Candidate| candidate.is_some_and(|it| it.place.entry == other.place.entry);
            for rival in rivals.get(name).into_iter().flatten().filter(|it| !is_promoted(it)) {
                self.leave_behind(rival, replaced)?;
            }
            let action = action.unwrap_or(if replaced.is_some() { Action::Refine } else { Action::Promote });
            let (id, revision) = (candidate.map(|it| it.id.clone()), node.map(|_| revision));
            self.report(Event { id, digest: change.digest, revision, ..Event::new(action, name) });
        }
        Ok(())
    }

    /// Takes a promoted candidate from where it lies, and returns the folder that can be moved into place.
    fn vacate(&mut self, promotion: &Promotion) -> Option<String> {
        let (candidate, node) = promotion.candidate.zip(promotion.node)?;
        self.vouch_for(candidate, node);
        let own = layout::candidate(&candidate.place.entry);
        let source = candidate.mirrors.as_deref().filter(|it| *it != &*candidate.name).map(layout::skill);
        for old in [&own].into_iter().chain(&source) {
            self.write(old, None);
        }
        source.or((!candidate.place.uncopied).then_some(own))
    }

    /// Notes in another refinement of a promoted skill what it built on, and that its edit is overwritten.
    fn leave_behind(&mut self, rival: &Candidate, replaced: Option<skill::Digest>) -> Result<()> {
        let (mut rival, is_sound) = (rival.clone(), !rival.has_finding("notes"));
        let notes = &mut rival.place.notes;
        let needs_base = rival.refines.is_some() && notes.base.is_none() && replaced.is_some();
        if (needs_base || notes.mirror.is_some() || rival.place.renoted) && is_sound {
            (notes.base, notes.mirror, rival.place.renoted) = (notes.base.or(replaced), None, true);
            if rival.is_recordable() { self.include(&rival)? } else { self.renote_uncommitted(&rival)? }
        }
        Ok(())
    }

    fn promote_all(&mut self) -> Result<()> {
        let signed = self.signed;
        if !signed.trusted {
            return Err(untrusted(signed.id));
        }
        let names = signed.promotable()?;
        if names.is_empty() && signed.arrivals.is_empty() || signed.government()?.fault.is_some() {
            return Ok(());
        }
        let survey = self.reconcile(&Scope::queue_and(&names), &names.iter().collect())?;
        let promotions = self.complete_approvals(&survey, &names)?;
        let promoted: BTreeSet<_> = promotions.iter().map(|it| it.change.subject.clone()).collect();
        // Every clone's watcher may promote the same approval. Dated by the branch, they write the same files.
        let tip = signed.commit.map(|tip| self.registry.repo.commit(tip)).transpose()?;
        let time =
            tip.and_then(|tip| Timestamp::from_second(tip.seconds).ok()).unwrap_or_else(Timestamp::now);
        self.promote_as_of(time, &survey, promotions)?;
        for block in &signed.arrivals {
            self.attach(block);
            for Attestation { change, .. } in block.attestations(signed.chain()?.registry()) {
                if change.verb == Verb::Policy || !promoted.contains(&change.subject) {
                    self.report(Event {
                        digest: change.digest,
                        ..Event::new(Action::Sign, govern::label(&change))
                    });
                }
            }
        }
        self.commit("")
    }

    /// The approvals of `names` that need nothing more, and whose bytes can be found.
    fn complete_approvals<'s>(
        &self,
        survey: &'s Survey,
        names: &BTreeSet<Name>,
    ) -> Result<Vec<Promotion<'s>>> {
        let (signed, objects) = (self.signed, self.signed.objects());
        let whole = survey.found.values().filter(|it| it.is_whole());
        let by_content: BTreeMap<_, _> = whole.map(|it| ((&it.name, Some(it.digest)), it)).collect();
        let (mut promotions, mut wanted) = (Vec::new(), Vec::new());
        for name in names {
            let (ledger, current) = signed.history_to_sign(name)?;
            let approvals =
                || ledger.promotable(current).map(|change| (change.clone(), ledger.revision_of(change)));
            match approvals().find_map(|it| Some((*by_content.get(&(name, it.0.digest))?, it))) {
                Some((candidate, (change, revision))) => {
                    let node = objects.put_folder(&candidate.read()?.files)?;
                    promotions.push(Promotion::of(candidate, change, revision, node));
                }
                None => wanted.extend(approvals()),
            }
        }
        promotions.extend(self.find_in_history(wanted)?);
        promotions.retain(|Promotion { change, node, .. }| {
            let kind = || Ok(skill::describe(&read_recorded(objects, *node).files).kind);
            let warn =
                |why: &Error| tracing::warn!("`{}` is signed, but not promoted: {why}", change.subject);
            signed.ensure_ungated(change, kind).inspect_err(warn).is_ok()
        });
        Ok(promotions)
    }

    /// Looks for signed bytes among recent drafts, for candidates that were edited after they were signed.
    fn find_in_history(&self, mut wanted: Vec<(Change, usize)>) -> Result<Vec<Promotion<'static>>> {
        let (registry, objects, mut found) = (self.registry, self.signed.objects(), Vec::new());
        let mut history = registry.repo.walk(&self.tips(), None)?.take(SEARCH_DEPTH);
        while !wanted.is_empty()
            && let Some(commit) = history.next().transpose()?
        {
            let (old, new) =
                (registry.tree_at(commit.parents.first().copied())?, registry.tree_at(Some(commit.id))?);
            let [skills, drafts] = Area::ALL.map(|area| objects.differences(old, new, area.folder(), 1));
            for (path, _, node) in skills?.into_iter().chain(drafts?) {
                let snapshot = read_recorded(objects, node);
                let digest = Some(snapshot.files.digest());
                let Some(at) = wanted.iter().position(|(change, _)| change.digest == digest) else {
                    continue;
                };
                let (change, revision) = wanted.swap_remove(at);
                wanted.retain(|(other, _)| other.subject != change.subject);
                let report = skill::inspect(&snapshot, layout::file_name(&path));
                let (node, provenance, origin) =
                    (Some(objects.put_folder(&snapshot.files)?), report.provenance, report.notes.origin);
                found.push(Promotion {
                    change,
                    revision,
                    node,
                    action: None,
                    provenance,
                    origin,
                    candidate: None,
                });
            }
        }
        Ok(found)
    }
}
