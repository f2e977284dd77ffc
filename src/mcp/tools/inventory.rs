//! `skill_inventory`: what is proposed, what waits for review, and what is live.

use std::collections::BTreeSet;

use rmcp::{model::CallToolResult, schemars};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Server, Tool};
use crate::{
    Code, Error, Result,
    mcp::page::Page,
    registry::{Candidate, Entry, Proposed},
    skill::Finding,
};

/// A page of each lane must fit a model's context.
const PAGE: usize = 50;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillInventory {
    /// Show only this lane.
    lane: Option<Lane>,
    /// The `next_cursor` of that lane, for its next page.
    cursor: Option<String>,
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Lane {
    Proposals,
    Betas,
    Candidates,
    Live,
}

impl Tool for SkillInventory {
    const NAME: &str = "skill_inventory";
    const DESCRIPTION: &str = "List proposals, the Betas built for them, all candidates that wait for a \
        person's review, and live skills, 50 of each at a time. Look here before drafting, so as not to \
        repeat what exists. The lane `proposals` alone also gives each signed one's hand-off to build from.";
    const READ_ONLY: bool = true;

    fn call(self, server: &Server) -> Result<CallToolResult> {
        let lanes = match (self.lane, &self.cursor) {
            (Some(lane), _) => vec![lane],
            (None, None) => vec![Lane::Proposals, Lane::Betas, Lane::Candidates, Lane::Live],
            (None, Some(_)) => {
                return Err(Error::new(Code::Usage, "a cursor belongs to one lane").hint("give `lane` too"));
            }
        };
        let (cursor, mut inventory) = (self.cursor.as_deref(), json!({}));
        let is_queued = |lane: &Lane| matches!(lane, Lane::Betas | Lane::Candidates);
        let queue = if lanes.iter().any(is_queued) { candidates(server)? } else { Vec::new() };
        for lane in lanes {
            let (key, (items, total, next)) = match lane {
                Lane::Proposals => {
                    let all = server.registry()?.map(|it| it.proposals()).transpose()?.unwrap_or_default();
                    let row = if self.lane.is_some() { with_handoff } else { proposed };
                    ("proposals", rows(&all, |it| &it.name, cursor, row)?)
                }
                Lane::Betas => {
                    let betas: Vec<_> = queue.iter().filter(|it| it.beta.is_some()).cloned().collect();
                    ("betas", rows(&betas, |it| &it.id, cursor, pending)?)
                }
                Lane::Candidates => ("candidates", rows(&queue, |it| &it.id, cursor, pending)?),
                Lane::Live => ("live", rows(&server.offer.entries()?, |it| &it.name, cursor, live)?),
            };
            inventory[key] = items.into();
            inventory["total"][key] = total.into();
            if let Some(next) = next {
                inventory["next_cursor"][key] = next.into();
            }
        }
        Ok(CallToolResult::structured(inventory))
    }
}

/// One page of a lane, the lane's size, and the next cursor.
fn rows<T>(
    all: &[T],
    key: fn(&T) -> &str,
    cursor: Option<&str>,
    row: fn(&T) -> Value,
) -> Result<(Vec<Value>, usize, Option<String>)> {
    let page = Page::of(all, key, cursor, PAGE)?;
    Ok((page.items.iter().map(row).collect(), all.len(), page.next))
}

fn candidates(server: &Server) -> Result<Vec<Candidate>> {
    let Some(registry) = server.registry()? else { return Ok(Vec::new()) };
    let mut candidates = registry.candidates()?;
    candidates.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(candidates)
}

/// A candidate without its description or its findings' messages, which are unsigned text.
pub(super) fn pending(candidate: &Candidate) -> Value {
    let Candidate { id, name, refines, state, findings, .. } = candidate;

    let beta = candidate.beta.as_ref().map(|beta| {
        let tests: Vec<_> = beta.tests.iter().map(|it| it.state).collect();
        json!({ "risk": beta.risk, "gates": beta.gates, "tests": tests })
    });
    json!({ "id": id, "name": name, "refines": refines, "state": state, "findings": codes(findings), "beta": beta })
}

/// A proposal without its text, which may be unsigned.
pub(super) fn proposed(Proposed { name, stage, proposal, findings, .. }: &Proposed) -> Value {
    let (kind, risk) = proposal.as_ref().map(|it| (it.kind, it.risk)).unzip();

    json!({ "name": name, "stage": stage, "kind": kind, "risk": risk, "findings": codes(findings) })
}

fn codes(findings: &[Finding]) -> BTreeSet<&str> {
    findings.iter().map(|finding| finding.code.as_str()).collect()
}

/// There is a hand-off only while the text is signed.
fn with_handoff(it: &Proposed) -> Value {
    let mut row = proposed(it);
    row["handoff"] = json!(it.handoff);
    row
}

fn live(entry: &Entry) -> Value {
    let Entry { name, kind, tier, revision, description, .. } = entry;
    json!({ "name": name, "kind": kind, "tier": tier, "revision": revision, "description": description })
}
