//! Recording proposals: those that are handed in, and those that people save.

use std::collections::BTreeSet;

use super::{Proposal, Proposed, Stage};
use crate::{
    Code, Error, Result,
    git::Node,
    registry::{
        Action, Area, Drafts, Event, PENDING_DRAFTS, Registry, Scope, Spot, arrival::refuse, layout,
        transaction::Transaction,
    },
    skill::{File, Level, Name, Provenance},
};

impl Registry {
    /// Records a complete proposal. Whatever is refused leaves no trace.
    ///
    /// Fronts first ask `Search::ensure_gap` whether a live skill covers it.
    pub fn propose(&self, proposal: &Proposal, provenance: Provenance) -> Result<Proposed> {
        let proposed = Proposed::new(&self.root, &proposal.name, proposal.to_text(provenance).into());
        refuse(&proposed.findings, |it| it.level == Level::Error || it.code == "secret")?;
        self.start_proposal(proposed)
    }

    /// Starts a proposal from the template, for a person to fill in.
    pub fn propose_from_template(&self, name: &Name) -> Result<Proposed> {
        self.start_proposal(Proposed::new(&self.root, name, Proposal::template(name).into()))
    }

    fn start_proposal(&self, proposed: Proposed) -> Result<Proposed> {
        let (name, path) = (&proposed.name, layout::proposal(&proposed.name));
        self.transact(|transaction| {
            let signed = transaction.signed;
            if signed.is_live(name)? {
                return Err(Error::new(
                    Code::Exists,
                    format!("the live skill `{name}` already has that name"),
                )
                .hint(format!("read it with `soul view {name}`; a change to it is a refinement")));
            }
            let others = signed.proposals()?;
            if others.iter().any(|it| it.name == *name) || proposed.path.symlink_metadata().is_ok() {
                return Err(Error::new(Code::Exists, format!("`{name}` already has a proposal"))
                    .hint(format!("edit {path}, or clear it away with `soul close {name}`")));
            }
            let is_waiting =
                |it: &&Proposed| it.provenance == Provenance::Agent && it.stage == Stage::Proposed;
            if proposed.provenance == Provenance::Agent
                && others.iter().filter(is_waiting).count() >= PENDING_DRAFTS
            {
                let message =
                    format!("{PENDING_DRAFTS} proposals from agents wait for review, which is the most");
                return Err(Error::new(Code::Limit, message)
                    .hint("a person makes room with `soul scope NAME` or `soul close NAME`"));
            }
            transaction.write_file(&path, &proposed.text);
            transaction.report(proposed.event(Action::Draft));
            transaction.commit_to(transaction.drafts, "")
        })?;
        Ok(proposed)
    }
}

impl Proposed {
    pub(super) fn event(&self, action: Action) -> Event {
        let id =
            Some(format!("{}{}", self.name, layout::PROPOSAL_SUFFIX)).filter(|_| action == Action::Draft);
        Event { id, digest: Some(self.digest), ..Event::new(action, &self.name) }
    }
}

impl Transaction<'_> {
    /// Commits the proposals within `scope` that differ from their last draft.
    pub fn record_proposals(&mut self, scope: &Scope) -> Result<()> {
        let mut names: BTreeSet<_> =
            scope.spots.iter().filter_map(|it| layout::proposal_name(&it.entry)).collect();
        if scope.areas.contains(&Area::Candidates) {
            names.extend(self.registry.proposal_files()?);
        }
        for name in names {
            if scope.covers(&Spot::new(Area::Candidates, &format!("{name}{}", layout::PROPOSAL_SUFFIX))) {
                self.stage_proposal(&name)?;
            }
        }
        self.commit_to(self.drafts, "")
    }

    /// Puts a proposal's file in the next commit, unless it is recorded already or must stay out of git.
    pub(super) fn stage_proposal(&mut self, name: &Name) -> Result<()> {
        let Some(text) = self.registry.proposal_file(name)? else { return Ok(()) };
        let (path, node) = (layout::proposal(name), Node::of_file(&File::new("", text.as_slice())));
        let drafted = if self.drafts == Drafts::Journal { self.in_journal(&path)? } else { None };
        if drafted.or(self.on_branch(&path)?) != Some(node) {
            let proposed = Proposed::new(&self.registry.root, name, text);
            if !proposed.is_recordable() {
                tracing::warn!("{path} stays out of git: it holds a secret, or is empty or too large");
                return Ok(());
            }
            self.set(&path, Some(self.signed.objects().put_file(&proposed.text, false)));
            self.report(proposed.event(Action::Draft));
        }
        self.vouch(&path, node);
        Ok(())
    }

    /// The recorded proposals whose files somebody has deleted, as entries of `skills-candidates/`.
    pub fn deleted_proposals(&self) -> Result<Vec<String>> {
        let (objects, mut entries) = (self.signed.objects(), Vec::new());
        for root in [self.journal_root()?, self.signed.root.filter(|_| self.drafts == Drafts::Branch)] {
            let tree = objects.list(root, layout::CANDIDATES)?;
            entries.extend(
                tree.entries().map(|(entry, _)| entry).filter(|it| layout::proposal_name(it).is_some()),
            );
        }
        entries.retain(|entry| self.registry.root.join(layout::candidate(entry)).symlink_metadata().is_err());
        Ok(entries)
    }
}
