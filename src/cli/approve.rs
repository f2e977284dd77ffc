//! `soul approve`, `soul sign` and `soul promote`: signing candidates, and making signatures count.

use std::{collections::BTreeSet, process::ExitCode};

use serde_json::json;
use soul::{
    Registry, Result,
    registry::{Approval, Candidate, Event, Left},
    skill::Level,
};

use super::{
    Context,
    invocation::allowing,
    queue::{self, READING, pinned},
    render,
    terminal::{self, Page, STRONG, count, line, paint},
    verdict,
};

/// Up to this many candidates, a preview lists their files and `--all` is spelled out as ids.
const FEW: usize = 8;

/// Sign candidates and take them live, with one signature for all
#[derive(clap::Args)]
#[command(after_help = "Examples:
  soul approve deploy
  soul approve deploy@3f2a9c81d0b7 --yes
  soul approve --all --allow hidden-text")]
pub struct Approve {
    /// The candidates; with a digest, or its first 8 digits or more, only that revision
    #[arg(value_name = "ID[@DIGEST]", required_unless_present = "all")]
    ids: Vec<String>,
    /// Take every candidate that is ready, and list those that are left
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Accept holds with this code; the commit records it
    #[arg(long, value_name = "CODE")]
    allow: Vec<String>,
}

impl Approve {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let registry = cx.registry()?;
        let approval = match self.all {
            true => {
                terminal::working(READING, || registry.plan_approval_of_all(&self.allow, cx.globals.yes))?
            }
            false => plan(cx, &registry, &self.ids, &self.allow)?,
        };
        let localise = |it: &Left| Left { id: it.id.clone(), reason: cx.localise(it.reason.clone()) };
        let left: Vec<_> = approval.left().iter().map(localise).collect();
        cx.note(|page| render::left(page, &left));
        let events = match approval.candidates().len() {
            0 => Vec::new(),
            many if self.all && many > FEW => approve(cx, &registry, &approval, "approve --all".into())?,
            _ => approve(cx, &registry, &approval, spelled_out("approve", &approval))?,
        };
        cx.output(&json!({ "events": events, "left": left }), |page| render::events(cx, page, &events))?;
        Ok(verdict(!events.is_empty() || left.is_empty()))
    }
}

/// Print signed trailers to end a commit message with, and commit nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git commit -m 'Add deploy' -m \"$(soul sign deploy)\" && soul promote")]
pub struct Sign {
    /// The candidates; with a digest, only that revision
    #[arg(value_name = "ID[@DIGEST]", required = true)]
    ids: Vec<String>,
    /// Accept holds with this code
    #[arg(long, value_name = "CODE")]
    allow: Vec<String>,
}

impl Sign {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let approval = plan(cx, &registry, &self.ids, &self.allow)?;
        let signer = cx.signer()?;
        confirm(cx, &registry, &approval, spelled_out("sign", &approval))?;
        let trailers = terminal::working("Signing", || registry.sign(&approval, &signer))?.to_string();
        cx.output(&json!({ "trailers": trailers }), |page| page.say(trailers.trim_end()))
    }
}

/// Take an approved Beta live, or with no ID what commits have brought enough signatures for
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul promote\n  soul promote shout")]
pub struct Promote {
    /// The Beta; with a digest, only that revision
    #[arg(value_name = "ID[@DIGEST]")]
    id: Option<String>,
}

impl Promote {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let Some(id) = self.id else {
            return render::report(cx, &terminal::working("Promoting", || registry.promote())?);
        };
        let beta = terminal::working("Testing", || registry.plan_promotion(&id))?;
        let files = queue::changes(&registry, &beta)?;
        let preview = Page::of(|page| {
            page.say(format_args!("To promote, as skills/{}:", beta.name));
            render::changes(cx, page, &beta, &files);
        });
        cx.confirm_or(&preview, "Promote?", || cx.command_with_yes(&format!("promote {}", pinned(&beta))))?;
        render::report(cx, &terminal::working("Promoting", || registry.promote_beta(&beta))?)?;
        cx.advise(&format!("now that it is promoted, `soul close {}` clears away its proposal", beta.name));
        Ok(())
    }
}

/// Chooses candidates by id. Near-duplicates are looked for only if someone will read of them in time.
fn plan(cx: &Context, registry: &Registry, ids: &[String], allow: &[String]) -> Result<Approval> {
    let mut approval = terminal::working(READING, || registry.plan_approval(ids, allow, cx.globals.yes))?;
    if !cx.globals.yes && ids.len() <= FEW {
        let mut few: Vec<_> = approval.candidates().cloned().collect();
        queue::mark_duplicates(cx, &mut few);
        few.into_iter().try_for_each(|candidate| approval.add(candidate, allow))?;
    }
    Ok(approval)
}

/// Previews, asks, signs and commits. `command` is what does the same, short of its flags.
pub fn approve(
    cx: &Context,
    registry: &Registry,
    approval: &Approval,
    command: String,
) -> Result<Vec<Event>> {
    let signer = cx.signer()?;
    confirm(cx, registry, approval, command)?;
    terminal::working("Approving", || registry.approve(approval, &signer))
}

/// The command `verb` for exactly these revisions.
pub fn spelled_out(verb: &str, approval: &Approval) -> String {
    approval.candidates().fold(verb.to_owned(), |command, it| command + " " + pinned(it).as_str())
}

fn confirm(cx: &Context, registry: &Registry, approval: &Approval, command: String) -> Result<()> {
    let preview = preview(cx, registry, approval)?;
    if !cx.globals.yes {
        // Marked before the answer, which may never come. An approval clears the marks.
        terminal::working(READING, || registry.mark_shown(approval.candidates()))?;
    }
    cx.confirm_or(&preview, "Sign?", || {
        cx.command_with_yes(&format!(
            "{command}{}",
            allowing(approval.candidates().flat_map(Candidate::holds))
        ))
    })
}

fn preview(cx: &Context, registry: &Registry, approval: &Approval) -> Result<Page> {
    let mut batch: Vec<_> = approval.candidates().collect();
    // Where the list is cut short, what has findings must be in the part that shows.
    batch.sort_by_key(|it| std::cmp::Reverse(it.findings.first().map(|finding| finding.level)));
    let is_few = batch.len() <= FEW;
    let files = |it: &&Candidate| if is_few { queue::changes(registry, it) } else { Ok(Vec::new()) };
    let changes = batch.iter().map(files).collect::<Result<Vec<_>>>()?;

    let mut page = Page::default();
    page.say(format_args!("To sign: {}", count(batch.len(), "candidate")));
    page.sample(batch.iter().zip(changes), |page, (it, changes)| {
        let (id, effect) = (paint(STRONG, line(&it.id)), line(it.effect()));
        page.say(format_args!("  {id}@{}  {effect}, provenance {}", it.digest.short(), it.provenance));
        page.sample(&changes, |page, file| page.say(format_args!("    {}", render::file_change(file))));
        it.beta.iter().for_each(|beta| render::beta(page, beta));
        let (listed, counted): (Vec<_>, Vec<_>) =
            it.findings.iter().partition(|finding| is_few || finding.level > Level::Warning);
        page.sample(listed, |page, it| page.say(format_args!("    {}", render::finding(cx, it))));
        if !counted.is_empty() {
            let codes: BTreeSet<_> = counted.iter().map(|finding| &finding.code).collect();
            page.say(format_args!("    {}: {}", count(counted.len(), "warning"), render::commas(codes)));
        }
    });
    Ok(page)
}
