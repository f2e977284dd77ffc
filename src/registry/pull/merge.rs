//! Joining local commits with the remote's. Soul's own paths resolve by rule, and git merges the rest.

use std::collections::BTreeSet;

use super::{Pull, Pulled, Renamed, admit::Decided};
use crate::{
    Code, Error, Result,
    git::{Edits, Id, Node},
    registry::{layout, reconcile::read_recorded, signed::Signed},
    skill::{self, Digest, Name},
};

/// The registry's tree where the two histories part, and in each of them.
struct Sides<'s> {
    base: Option<Id>,
    ours: &'s Signed<'s>,
    theirs: &'s Signed<'s>,
}

impl Sides<'_> {
    /// The names `depth` levels below `folder` that we have changed, and those that they have.
    fn changed(&self, folder: &str, depth: usize) -> Result<[BTreeSet<String>; 2]> {
        let by = |side: &Signed| -> Result<_> {
            let differences = side.objects().differences(self.base, side.root, folder, depth)?;
            Ok(differences.iter().map(|(path, ..)| layout::file_name(path).to_owned()).collect())
        };
        Ok([by(self.ours)?, by(self.theirs)?])
    }
}

impl Pull<'_> {
    /// The commit for the trusted branch: the remote's own, unless there are local ones to keep.
    pub(super) fn join(
        &self,
        ours: &Signed,
        theirs: &Signed,
        rewritten: Option<Id>,
        decided: &Decided,
        pulled: &mut Pulled,
    ) -> Result<Id> {
        let (repo, Some(local)) = (&self.registry.repo, ours.commit) else { return Ok(self.theirs) };
        if repo.reaches(self.theirs, local) {
            return Ok(self.theirs);
        }
        let base = repo.merge_base(local, rewritten.unwrap_or(self.theirs)).ok_or_else(|| {
            Error::new(
                Code::Unverified,
                format!("`{}` shares no history with `{}`", self.remote, self.branch),
            )
            .hint("in a shallow clone, `git fetch --unshallow`; otherwise clone it anew")
        })?;
        if base == local {
            return Ok(self.theirs);
        }
        let (sides, mut ruled) =
            (Sides { base: self.registry.tree_at(Some(base))?, ours, theirs }, Edits::new());
        self.rule_on_skills(&sides, &mut ruled)?;
        self.rule_on_drafts(&sides, decided, &mut ruled, pulled)?;

        // With the same answer on all three sides, git has nothing to decide at those paths.
        let ruled: Edits = ruled.into_iter().map(|(path, node)| (self.registry.full(&path), node)).collect();
        let tree = |commit| repo.objects.edit(repo.tree_of(Some(commit))?, &ruled);
        let tree = repo.merge_trees([tree(base)?, tree(local)?, tree(self.theirs)?])?.map_err(|paths| {
            let message = format!("local commits conflict with `{}` in {}", self.remote, paths.join(", "));
            Error::new(Code::Conflict, message).hint("merge by hand with `git pull --no-rebase`")
        })?;
        // History that the remote has dropped must not return with the next push.
        let parents = if rewritten.is_some() { vec![self.theirs] } else { vec![local, self.theirs] };
        repo.store_merge(tree, &parents)
    }

    /// A skill's folder and its current change always come from one side.
    fn rule_on_skills(&self, sides: &Sides, ruled: &mut Edits) -> Result<()> {
        let [our_folders, their_folders] = sides.changed(layout::SKILLS, 1)?;
        let [our_changes, their_changes] = sides.changed(layout::CURRENT, 2)?;
        let contested = &(&our_folders | &our_changes) & &(&their_folders | &their_changes);
        let contested = contested.iter().filter_map(|name| name.parse().ok());
        for name in contested.chain(self.accept.theirs.iter().cloned()) {
            let winner = self.winner(sides, &name)?;
            for path in [layout::skill(&name), layout::current(&name)] {
                ruled.insert(path.clone(), winner.node(&path)?);
            }
        }
        // Where the two disagree on a pause, it stays.
        let [ours, theirs] = sides.changed(layout::INACTIVE, 1)?;
        for path in ours.intersection(&theirs).map(|file| format!("{}/{file}", layout::INACTIVE)) {
            ruled.insert(path.clone(), sides.theirs.node(&path)?.or(sides.ours.node(&path)?));
        }
        Ok(())
    }

    fn winner<'s>(&self, sides: &Sides<'s>, name: &Name) -> Result<&'s Signed<'s>> {
        // This ledger has our changes too, from the pins.
        let history = sides.theirs.history(name)?.filter(|_| !self.accept.theirs.contains(name));
        let Some((ledger, theirs)) = history else { return Ok(sides.theirs) };
        let ours = sides.ours.current_change(name)?;
        match (ledger.descends(theirs, ours), ledger.descends(ours, theirs)) {
            (true, _) => Ok(sides.theirs),
            (_, true) => Ok(sides.ours),
            _ if ledger.is_revoke(theirs) => Ok(sides.theirs),
            _ if ledger.is_revoke(ours) => Ok(sides.ours),
            _ => Err(Error::new(
                Code::Conflict,
                format!("`{name}` has forked: it was approved both here and on `{}`", self.remote),
            )
            .hint(format!(
                "`soul pull --theirs {name}` takes the remote's revision; yours stays in history"
            ))),
        }
    }

    /// The remote's draft keeps a contested id, and ours takes the next free one.
    fn rule_on_drafts(
        &self,
        sides: &Sides,
        decided: &Decided,
        ruled: &mut Edits,
        pulled: &mut Pulled,
    ) -> Result<()> {
        let [ours, theirs] = sides.changed(layout::CANDIDATES, 1)?;
        for entry in ours.iter().filter(|entry| !entry.starts_with('.')) {
            let path = layout::candidate(entry);
            let (our_node, their_node) = (sides.ours.node(&path)?, sides.theirs.node(&path)?);
            let is_contested = theirs.contains(entry);
            let our_draft = our_node.map(|node| self.identify(entry, node));
            if our_draft.as_ref().is_some_and(|draft| decided.contains(draft)) && our_node != their_node {
                pulled.tidied.push(skill::stem(entry.as_ref()));
                ruled.insert(path, their_node.filter(|_| is_contested));
            } else if is_contested {
                ruled.insert(path, their_node.or(our_node));
                let their_draft = their_node.map(|node| self.identify(entry, node));
                if our_draft.zip(their_draft).is_some_and(|(ours, theirs)| ours != theirs) {
                    let to = self.free_entry(entry, [sides.ours, sides.theirs], &pulled.renamed);
                    ruled.insert(layout::candidate(&to), our_node);
                    pulled.renamed.push(Renamed { from: entry.clone(), to });
                }
            }
        }
        Ok(())
    }

    /// The name and digest of a committed candidate.
    pub(super) fn identify(&self, entry: &str, node: Node) -> (Name, Digest) {
        let snapshot = read_recorded(&self.registry.repo.objects, Some(node));
        let report = skill::inspect(&snapshot, &skill::stem(entry.as_ref()));
        (report.name, report.digest)
    }

    /// The first of `entry-2`, `entry-3`… that is not on disk, in either state, or given out.
    pub(super) fn free_entry(&self, entry: &str, states: [&Signed; 2], given: &[Renamed]) -> String {
        let (stem, suffix) = entry.strip_suffix(".md").map_or((entry, ""), |stem| (stem, ".md"));
        let is_free = |entry: &String| {
            let path = layout::candidate(entry);
            self.registry.root.join(&path).symlink_metadata().is_err()
                && states.iter().all(|state| !matches!(state.node(&path), Ok(Some(_))))
                && given.iter().all(|it| it.to != *entry)
        };
        (2..).map(|number| format!("{stem}-{number}{suffix}")).find(is_free).expect("numbers do not run out")
    }
}
