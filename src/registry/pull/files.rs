//! What a pull does to the working folder: new bytes arrive, and local drafts are kept or tidied away.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use super::{Pull, Pulled, Renamed, admit::Decided};
use crate::{
    At, Result,
    git::{Checkout, Edits, Node, Publication, Rewrite},
    registry::{Candidate, Scope, layout, signed::Signed, survey::Survey},
    skill,
};

/// The folders that Soul rewrites itself, and how far down their entries are.
const OWN: [(&str, usize); 7] = [
    (layout::SKILLS, 1),
    (layout::CANDIDATES, 1),
    (layout::POLICIES, 1),
    (layout::APPROVALS, 2),
    (layout::CURRENT, 2),
    (layout::INACTIVE, 1),
    (layout::REJECTED, 1),
];

/// What is to be done beside the publication.
#[derive(Default)]
pub struct Update {
    /// Where there are edits to commit first, since the pull would overwrite them.
    pub unrecorded: Option<Scope>,
    /// The drafts that leave the journal.
    pub forgotten: Edits,
    /// Drafts that are not on the branch, and lie where one of the remote's goes.
    pub displaced: Vec<Renamed>,
}

impl Pull<'_> {
    /// Adds the index and the files to `plan`.
    pub(super) fn update_files(
        &self,
        before: &Signed,
        after: &Signed,
        decided: &Decided,
        plan: &mut Publication,
        pulled: &mut Pulled,
    ) -> Result<Update> {
        let (repo, mut update) = (&self.registry.repo, Update::default());
        let mut rewrites = self.split(before, after, plan)?;
        let in_skills =
            rewrites.keys().filter_map(|path| path.strip_prefix(layout::SKILLS)?.strip_prefix('/'));
        let scope = Scope::queue_and(in_skills);
        let (survey, journal) = (Survey::take(before, &scope)?, self.registry.journal(&repo.head()?)?);

        for (entry, draft) in &survey.found {
            let (path, node) = (layout::candidate(entry), draft.place.glance.map(|it| it.node));
            let (committed, incoming) = (before.node(&path)?, after.node(&path)?);
            let is_recorded = !draft.place.uncopied
                && [committed, repo.objects.find(journal.drafts, &self.registry.full(&path))?]
                    .contains(&node);
            let saved = node.filter(|_| is_recorded);
            let source = draft.mirrors.as_deref().map(layout::skill);
            let overwritten = source.as_ref().and_then(|source| rewrites.get_mut(source));
            let is_overwritten = overwritten.map(|it| it.saved.extend(saved)).is_some();
            let is_decided = is_among(draft, decided) && (is_overwritten || source.is_none());
            if (is_overwritten || is_decided) && !is_recorded && draft.is_recordable() {
                update.unrecorded = Some(scope);
                return Ok(update);
            }
            let is_arriving = rewrites.contains_key(&path);
            if node == committed || draft.place.uncopied || !is_decided && !is_arriving {
                continue;
            }
            let is_twin = incoming.is_some_and(|it| self.identify(entry, it).1 == draft.digest);
            if is_decided || is_twin && draft.is_whole() {
                let saved = saved.into_iter().chain(committed).collect();
                let rewrite =
                    Rewrite { path: self.registry.full(&path), content: incoming, saved, moved_from: None };
                pulled.tidied.extend(is_decided.then(|| draft.id.clone()));
                rewrites.insert(path.clone(), rewrite);
            } else if incoming.is_some() {
                let to = self.free_entry(entry, [before, after], &update.displaced);
                update.displaced.push(Renamed { from: entry.clone(), to });
            } else {
                // It has been worked on since the revision that the remote took away.
                rewrites.remove(&path);
                continue;
            }
            update.forgotten.insert(self.registry.full(&path), None);
        }
        plan.rewrites = rewrites.into_values().collect();
        repo.ensure_no_links(plan.rewrites.iter().map(|it| it.path.as_str()))?;
        Ok(update)
    }

    /// Shares the changes out: Soul rewrites its own plain files and folders, and git checks out the rest.
    fn split(
        &self,
        before: &Signed,
        after: &Signed,
        plan: &mut Publication,
    ) -> Result<BTreeMap<String, Rewrite>> {
        let (repo, objects, mut rewrites) = (&self.registry.repo, before.objects(), BTreeMap::new());
        let is_plain = |node: Node| objects.files(node).is_ok();
        for (folder, depth) in OWN {
            for (path, old, content) in objects.differences(before.root, after.root, folder, depth)? {
                let name = layout::file_name(&path);
                // A name that is not Unicode, or has a slash in it, does not lead back to its entry.
                let is_own = skill::check_path(&path).is_ok()
                    && path.matches('/').count() == folder.matches('/').count() + depth
                    && (before.node(&path)?, after.node(&path)?) == (old, content)
                    && !name.starts_with('.')
                    && name != "README.md";
                if is_own && content.is_none_or(is_plain) {
                    let saved = old.into_iter().collect();
                    rewrites.insert(
                        path.clone(),
                        Rewrite { path: self.registry.full(&path), content, saved, moved_from: None },
                    );
                }
            }
        }
        plan.index = rewrites.values().map(|it| it.path.clone()).collect::<BTreeSet<_>>();
        let without_own: Edits = plan.index.iter().map(|path| (path.clone(), None)).collect();
        let (old, new) = (repo.tree_of(before.commit)?, repo.tree_of(after.commit)?);
        let (from, to) = (objects.edit(old, &without_own)?, objects.edit(new, &without_own)?);
        (plan.head, plan.checkout) = (after.commit.zip(new), (from != to).then_some(Checkout { from, to }));
        plan.checkout.map(|checkout| repo.ensure_can_check_out(checkout)).transpose()?;
        Ok(rewrites)
    }

    /// Commits the drafts within `scope`, and mirrors the edits there, against the revisions of before the pull.
    pub(super) fn record(&self, scope: &Scope) -> Result<()> {
        let recorded = self.registry.transact(|transaction| {
            transaction.record(Survey::take(transaction.signed, scope)?.found.values())
        });
        recorded.map(drop)
    }

    /// Renames drafts on disk. That is whole at every moment, and suits those that must stay out of git.
    pub(super) fn set_aside(&self, displaced: &[Renamed]) -> Result<()> {
        let folder = self.registry.root.join(layout::CANDIDATES);
        displaced
            .iter()
            .try_for_each(|it| fs::rename(folder.join(&it.from), folder.join(&it.to)).at(&it.from))
    }
}

fn is_among(draft: &Candidate, decided: &Decided) -> bool {
    draft.is_whole() && decided.contains(&(draft.name.clone(), draft.digest))
}
