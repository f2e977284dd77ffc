//! `skill_inventory`: what is proposed, what waits for review, and what is live.

use std::collections::BTreeSet;

use rmcp::{model::CallToolResult, schemars};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Server, Tool};
use crate::{
    Code, Error, Result,
    mcp::page::Page,
    registry::{Candidate, Entry},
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
    Candidates,
    Live,
}

impl Tool for SkillInventory {
    const NAME: &str = "skill_inventory";
    const DESCRIPTION: &str = "List proposals, candidates that wait for a person's review, and live skills, \
        50 of each at a time. Look here before drafting, so as not to repeat what exists.";
    const READ_ONLY: bool = true;

    fn call(self, server: &Server) -> Result<CallToolResult> {
        let lanes = match (self.lane, &self.cursor) {
            (Some(lane), _) => vec![lane],
            (None, None) => vec![Lane::Proposals, Lane::Candidates, Lane::Live],
            (None, Some(_)) => {
                return Err(Error::new(Code::Usage, "a cursor belongs to one lane").hint("give `lane` too"));
            }
        };
        let (cursor, mut inventory) = (self.cursor.as_deref(), json!({}));
        for lane in lanes {
            let (key, (items, total, next)) = match lane {
                Lane::Proposals => ("proposals", (Vec::new(), 0, None)),
                Lane::Candidates => ("candidates", rows(&candidates(server)?, |it| &it.id, cursor, pending)?),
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
    let codes: BTreeSet<_> = findings.iter().map(|finding| &finding.code).collect();
    json!({ "id": id, "name": name, "refines": refines, "state": state, "findings": codes })
}

fn live(entry: &Entry) -> Value {
    let Entry { name, kind, tier, revision, description, .. } = entry;
    json!({ "name": name, "kind": kind, "tier": tier, "revision": revision, "description": description })
}
