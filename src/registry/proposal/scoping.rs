//! Gate 1: signing one revision of a proposal, and opening the workspace of its Beta. Nothing is run.

use std::{fs, slice};

use super::{Proposal, Proposed, Stage};
use crate::{
    At, Code, Error, Result, Signer,
    registry::{
        Action, Event, Founder, Registry,
        approve::{approver, sign_block, split_target},
        layout,
        topic::Route,
    },
    skill::{Digest, Kind, Level, Provenance},
};

impl Registry {
    /// Chooses the proposal to sign, given as `NAME` or `NAME@DIGEST`.
    ///
    /// With `as_shown`, for when nobody will see a preview, one that has changed since it was last
    /// displayed is refused.
    pub fn plan_scope(&self, target: &str, allow: &[String], as_shown: bool) -> Result<Proposed> {
        let (id, digits) = split_target(target);
        let proposed = self.proposal(id)?;
        let is_other = match digits {
            Some(digits) => !proposed.digest.to_string().starts_with(&digits),
            None => {
                as_shown
                    && self.shown()?.digest_of(&shown_as(&proposed))?.is_some_and(|it| it != proposed.digest)
            }
        };
        if is_other {
            return Err(proposed.superseded());
        }
        ensure_signable(&proposed, allow).map(|()| proposed)
    }

    /// Records that a person has been shown this revision.
    pub fn mark_proposal_shown(&self, proposed: &Proposed) -> Result<()> {
        self.shown()?.mark(&shown_as(proposed), proposed.digest)
    }

    /// Signs exactly this revision. With the last signature that it needs, the workspace opens.
    pub fn scope(&self, seen: &Proposed, signer: &Signer) -> Result<Vec<Event>> {
        let (name, allowed) = (&seen.name, Vec::from_iter(seen.holds().into_iter().map(String::from)));
        ensure_signable(seen, &allowed)?;
        self.found_policy_if_none(&Founder { key: signer.key().clone(), name: None })?;
        let signed = self.checked_out_with_trailers()?;
        let person = approver(signed.chain()?.current(), signer)?;
        if seen.signed_by.contains(&person) {
            return Err(Error::new(
                Code::Exists,
                format!("{person} has already signed the scope of `{name}`"),
            )
            .hint(format!("another approver runs `soul scope {name}`")));
        }
        let (ledger, current) = signed.history_to_sign(name)?;
        let change = ledger.next_scope(name, seen.digest, current);
        let block = sign_block(&signed, slice::from_ref(&change), person, signer)?;

        let (is_complete, events) =
            self.transact_by(&Route::About(format!("{name}-scope")), |transaction| {
                let now = transaction.signed.proposed(name)?.filter(|now| now.digest == seen.digest);
                ensure_signable(&now.ok_or_else(|| seen.superseded())?, &allowed)?;
                transaction.stage_proposal(name)?;
                transaction.commit_to(transaction.drafts, "")?;

                let (ledger, _) = transaction.signed.history_to_sign(name)?;
                let mut signers = ledger.signers(ledger.id_of(&change), ledger.policy());
                signers.insert(block.person().clone());
                let is_complete = signers.len() >= ledger.policy().threshold;
                // Co-signers and builders need the text, so it goes on the branch even where drafts do not.
                let (path, node) = (layout::proposal(name), self.repo.objects.put_file(&seen.text, false));
                transaction.vouch(&path, node);
                transaction.write(&path, Some(node));
                transaction.write(&layout::scoped(name, seen.digest), Some(node));
                if let Some(proposal) = seen.proposal.as_ref().filter(|_| is_complete) {
                    transaction.write_file(&layout::handoff(name), handoff(proposal, seen.digest));
                }
                allowed.iter().for_each(|code| transaction.trailer("Soul-Allow", &format!("{name} {code}")));
                transaction.attach_with_context(&block)?;
                transaction.report(seen.event(if is_complete { Action::Scope } else { Action::Sign }));
                transaction.commit("").map(|()| is_complete)
            })?;
        self.unshow(|shown| shown.forget(&shown_as(seen)));
        let workspace = self.root.join(layout::candidate(name));
        if is_complete && workspace.symlink_metadata().is_err() && !workspace.with_extension("md").exists() {
            fs::create_dir_all(&workspace).at(&workspace)?;
        }
        Ok(events)
    }
}

/// No candidate's id has a slash.
pub fn shown_as(proposed: &Proposed) -> String {
    format!("proposal/{}", proposed.name)
}

fn ensure_signable(proposed: &Proposed, allow: &[String]) -> Result<()> {
    let name = &proposed.name;
    if matches!(proposed.stage, Stage::Scoped | Stage::Finished) {
        return Err(Error { code: Code::Exists, ..proposed.refusal() });
    }
    let Some(stop) =
        proposed.findings.iter().find(|it| it.level == Level::Error || !allow.contains(&it.code))
    else {
        return Ok(());
    };
    let (code, state, hint) = match stop.level {
        Level::Error => (Code::Blocked, "blocked", proposed.next_step()),
        _ => (
            Code::Held,
            "held",
            format!("fix it, or accept it with `soul scope {name} --allow {}`", stop.code),
        ),
    };
    Err(Error::new(code, format!("the proposal `{name}` is {state} ({}): {}", stop.code, stop.message))
        .hint(hint))
}

/// All that a person or an agent needs in order to build the Beta.
pub fn handoff(proposal: &Proposal, digest: Digest) -> String {
    let (name, workspace) = (&proposal.name, layout::candidate(&proposal.name));
    let (files, tests) = match proposal.kind {
        Kind::Script => (
            "SKILL.md, with `name` and `description` in its frontmatter; skill.rhai; and test.rhai",
            "Soul runs the script on each required test's input, and it must return what is expected.",
        ),
        Kind::Playbook | Kind::Native => (
            "SKILL.md, with `name` and `description` in its frontmatter, then the instructions",
            "The approver checks by hand that following it gives what each required test expects.",
        ),
    };
    let signed = proposal.to_text(Provenance::Unknown);
    let signed = &signed[signed.find("name:").unwrap_or_default()..];
    format!(
        "Build the {kind} `{name}`, and nothing beyond the scope below.

1. Read how to write a skill: `soul view drafting-skills`.
2. In {workspace}/, and nowhere else, write {files}.
3. Run `soul show {name}` until it lists no error. {tests}
4. Stop there. A person approves it and promotes it.

Do not edit the proposal: that voids its scope. This hand-off is no part of the skill.

The signed proposal ({digest}):

{signed}",
        kind = proposal.kind
    )
}
