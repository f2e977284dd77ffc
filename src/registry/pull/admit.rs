//! Whether the trusted branch may go from one signed state to another.

use std::collections::{BTreeMap, BTreeSet};

use super::Pull;
use crate::{
    Code, Error, Result,
    registry::{
        layout,
        signed::Signed,
        standing::{self, Standing, Trouble},
    },
    skill::{Digest, Name},
    trust::{Block, Fault, Verb},
};

/// The revisions that the remote has newly taken live or rejected.
pub type Decided = BTreeSet<(Name, Digest)>;

impl Pull<'_> {
    /// Refuses any step back, and returns the skills that change.
    pub(super) fn admit(&self, before: &Signed, after: &Signed) -> Result<Vec<Name>> {
        if let Some(fault) = &after.government()?.fault {
            return Err(Error::new(Code::Policy, format!("`{}` was refused: {fault}", self.remote))
                .hint("have an admin restore `.soul/policy` and `.soul/approvals` there"));
        }
        self.ensure_revokes_stay(before, after)?;
        for name in moved(before, after)? {
            if is_rolled_back(before, after, &name)? {
                self.refuse(&name, "it is behind an approval or a revoke that this machine has seen")?;
            }
        }
        let by_name = |all: Vec<Standing>| all.into_iter().map(|it| (it.name.clone(), it)).collect();
        let (old, new): (BTreeMap<_, _>, BTreeMap<_, _>) =
            (by_name(before.standings()?), by_name(after.standings()?));
        let policies = |signed: &Signed| signed.chain().map_or(0, |chain| chain.texts().len());
        let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let changed: Vec<_> = names.into_iter().filter(|it| old.get(*it) != new.get(*it)).cloned().collect();
        for name in changed.iter().filter(|it| old.get(*it).is_some_and(Standing::stands)) {
            match new.get(name).and_then(|it| it.trouble.as_ref()) {
                None | Some(Trouble::Approval(Fault::Revoked)) => {}
                Some(Trouble::Approval(Fault::NoQuorum { .. })) if policies(after) > policies(before) => {}
                Some(_) if after.history(name)?.is_some_and(|(ledger, id)| ledger.is_revoke(id)) => {}
                Some(trouble) => self.refuse(name, &format!("it would go offline, as {trouble}"))?,
            }
        }
        for name in changed.iter().filter(|it| old.get(*it).is_none_or(|it| it.trouble.is_some())) {
            if after.skips_scope(name, before.current_change(name)?)? {
                self.refuse(name, "it has a signed proposal, and went live without passing its gates")?;
            }
        }
        Ok(changed)
    }

    fn refuse(&self, name: &Name, why: &str) -> Result<()> {
        if self.accept.theirs.contains(name) {
            return Ok(());
        }
        Err(Error::new(Code::Unverified, format!("`{}` was refused for `{name}`: {why}", self.remote))
            .hint(format!("have it mended there, or take it as it is with `soul pull --theirs {name}`")))
    }

    fn ensure_revokes_stay(&self, before: &Signed, after: &Signed) -> Result<()> {
        let (objects, Some(id)) = (before.objects(), before.id) else { return Ok(()) };
        for (path, ..) in objects.differences(before.root, after.root, layout::APPROVALS, 2)? {
            let copy = standing::unless_oversize(objects.file(before.root, &path, Block::MAX_BYTES))?;
            let signatures = copy.and_then(|copy| Block::parse(&copy)).map(|block| block.attestations(id));
            for signed in signatures.into_iter().flatten().filter(|it| it.change.verb == Verb::Revoke) {
                let name = &signed.change.subject;
                if after.chain()?.ever_knew(&signed) && !after.signatures(name)?.contains(&signed) {
                    self.refuse(name, "it has lost a revoke")?;
                }
            }
        }
        Ok(())
    }

    /// What the remote's tip has decided that this branch had not.
    pub(super) fn decided(&self, before: &Signed, theirs: &Signed) -> Result<Decided> {
        let (objects, mut decided) = (before.objects(), Decided::new());
        for name in moved(before, theirs)? {
            let Some((ledger, current)) = theirs.history(&name)? else { continue };
            let ours = before.current_change(&name)?;
            let known: BTreeSet<_> = ledger.revisions(ours.as_slice()).into_iter().map(|it| it.0).collect();
            let standing = current.filter(|_| ledger.judge(current).is_ok());
            let landed =
                ledger.revisions(standing.as_slice()).into_iter().filter(|it| !known.contains(&it.0));
            decided.extend(landed.filter_map(|(_, change)| Some((name.clone(), change.digest?))));
        }
        for (path, ..) in objects.differences(before.root, theirs.root, layout::REJECTED, 1)? {
            let text = standing::unless_oversize(objects.file(theirs.root, &path, layout::SMALL_FILE))?;
            let name = text.and_then(|text| str::from_utf8(&text).ok()?.trim().parse::<Name>().ok());
            let (Some(name), Ok(id)) = (name, layout::file_name(&path).parse()) else { continue };
            let digest = theirs.history(&name)?.and_then(|(ledger, _)| ledger.change(id)?.digest);
            decided.extend(digest.map(|digest| (name, digest)));
        }
        Ok(decided)
    }
}

/// The skills whose current change may differ.
fn moved(before: &Signed, after: &Signed) -> Result<BTreeSet<Name>> {
    let differences = before.objects().differences(before.root, after.root, layout::CURRENT, 2)?;
    Ok(differences.iter().filter_map(|(path, ..)| layout::file_name(path).parse().ok()).collect())
}

fn is_rolled_back(before: &Signed, after: &Signed, name: &Name) -> Result<bool> {
    let (Some(pin), Some((ledger, current))) = (before.pins.pin(name)?, after.history(name)?) else {
        return Ok(false);
    };
    let was_behind = !ledger.descends(before.current_change(name)?, Some(pin));
    // A revoke counts even if its signer had not seen the newest approval.
    let is_new_revoke = ledger.is_revoke(current) && !ledger.descends(Some(pin), current);
    Ok(!was_behind && !is_new_revoke && !ledger.descends(current, Some(pin)))
}
