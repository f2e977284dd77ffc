//! `soul submit`, and `soul review` of a pull request.

use std::process::ExitCode;

use serde_json::json;
use soul::{
    Registry, Result,
    registry::{PullRequest, Request},
};

use super::{
    Context, approvers,
    invocation::{allowing, quote},
    queue, render,
    terminal::{self, Page, STRONG, WARN, line, paint},
    verdict,
};

/// Push a candidate or a topic's branch, and open its pull request
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul submit deploy\n  soul submit policy-3")]
pub struct Submit {
    /// The candidate, or a topic that a command committed to
    id: String,
}

impl Submit {
    pub fn run(self, cx: &Context) -> Result<()> {
        let done = terminal::working("Submitting", || cx.registry()?.submit(&self.id))?;
        cx.output(&done, |page| {
            page.say(format_args!("pushed {}", done.branch));
            match &done.url {
                Some(url) if done.opened => page.say(format_args!("its pull request is {}", line(url))),
                Some(url) => page.say(format_args!("open its pull request at {}", line(url))),
                None => page.say(format_args!("reviewers run `soul review --branch {}`", done.branch)),
            }
        })
    }
}

/// Shows a pull request, and with consent signs `targets`, or all that is ready.
pub fn review(cx: &Context, request: &Request, targets: &[String], allow: &[String]) -> Result<ExitCode> {
    let registry = cx.registry()?;
    let request = terminal::working("Reading the pull request", || registry.fetch_pull_request(request))?;
    let plan = registry.plan_endorsement(&request, targets, allow, cx.globals.yes)?;
    let mut page = preview(cx, &registry, &request)?;
    render::left(&mut page, &plan.left);
    page.note();
    if !cx.globals.yes {
        registry.mark_pull_request_shown(&request)?;
    }

    let (targets, mut events) = (plan.targets(), Vec::new());
    if !targets.is_empty() {
        let signer = cx.signer()?;
        let summary =
            Page::of(|page| page.sample(&targets, |page, it| page.say(format_args!("To sign: {it}"))));
        cx.confirm_or(&summary, "Sign and push?", || {
            let allow = allowing(plan.candidates.iter().flat_map(|it| it.holds()));
            cx.command_with_yes(&format!(
                "review --branch {} {}{allow}",
                quote(&request.branch),
                targets.join(" ")
            ))
        })?;
        events = terminal::working("Signing and pushing", || registry.endorse(&request, &plan, &signer))?;
    }
    cx.output(&json!({ "events": events, "left": plan.left, "pull_request": request }), |page| {
        render::events(cx, page, &events);
        let branch = line(&request.branch);
        page.say(if events.is_empty() {
            format!("nothing was signed on {branch}")
        } else {
            format!("pushed {branch}")
        });
    })?;
    Ok(verdict(!events.is_empty() || plan.left.is_empty()))
}

fn preview(cx: &Context, registry: &Registry, request: &PullRequest) -> Result<Page> {
    let mut page = Page::saying(paint(STRONG, line(&request.branch)));
    for candidate in &request.candidates {
        page.say("");
        render::changes(cx, &mut page, candidate, &queue::changes(registry, candidate)?);
    }
    if let Some(policy) = &request.policy {
        page.say("");
        page.say(paint(STRONG, policy.id()));
        approvers::draw_plan(&mut page, policy);
    }
    if !request.complete.is_empty() {
        page.say(format_args!("\nSigned in full: {}", render::commas(&request.complete)));
    }
    if !request.others.is_empty() {
        page.say(paint(WARN, "\nIt also changes these, which your signature does not cover:"));
    }
    for other in &request.others {
        match &*other.diff {
            [] => page.say(paint(STRONG, format_args!("{} {}", other.change, line(&other.path)))),
            files => render::diff(&mut page, files),
        }
    }
    Ok(page)
}
