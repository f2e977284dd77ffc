//! `soul review`, which walks the queue and signs once, and `soul rebase`, which it offers on the way.

use std::process::ExitCode;

use soul::{
    Code, Error, Registry, Result,
    registry::{Approval, Candidate, Event, Request},
    skill::State,
};

use super::{
    Context, approve, pull_request, queue, reject, render,
    terminal::{self, FAINT, Page, paint},
    verdict,
};

/// Walk the queue at a terminal, or read a pull request, and sign once at the end
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  soul review\n  soul review --pr 12\n  soul review --branch soul/ana/deploy --yes"
)]
pub struct Review {
    /// Fetch this pull request, and push your signature to it
    #[arg(long, value_name = "N", group = "request")]
    pr: Option<u64>,
    /// Do the same with this branch of the remote
    #[arg(long, value_name = "NAME", group = "request")]
    branch: Option<String>,
    /// Sign only these parts of it, rather than all that is ready
    #[arg(value_name = "ID[@DIGEST]", requires = "request")]
    ids: Vec<String>,
    /// Accept its holds with this code; the commit records it
    #[arg(long, value_name = "CODE", requires = "request")]
    allow: Vec<String>,
}

impl Review {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        match self.pr.map(Request::Number).or(self.branch.map(Request::Branch)) {
            Some(request) => pull_request::review(cx, &request, &self.ids, &self.allow),
            None => Self::walk(cx).map(|()| ExitCode::SUCCESS),
        }
    }

    fn walk(cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        if !terminal::is_interactive() {
            return Err(Error::new(Code::Unconfirmed, "a review needs a terminal")
                .hint("without one, use `soul list`, `soul diff ID` and `soul approve ID --yes`"));
        }
        let queue = queue::all(&registry)?;
        if !queue.is_empty() {
            // Better to learn that there is no key before reading than after.
            cx.signer()?;
        }
        let mut walk = Walk { cx, registry: &registry, approval: Approval::default(), events: Vec::new() };
        let total = queue.len();
        for (number, candidate) in (1..).zip(queue) {
            match walk.decide(candidate, &format!("[{number}/{total}]")) {
                Ok(Next::Candidate) => {}
                Ok(Next::Finish) => break,
                // One candidate's trouble must not cost the decisions made so far.
                Err(error) => tracing::warn!("skipped: {error}"),
            }
        }
        let Walk { approval, mut events, .. } = walk;
        if approval.candidates().len() > 0 {
            let command = approve::spelled_out("approve", &approval);
            events.extend(approve::approve(cx, &registry, &approval, command)?);
        }
        render::report(cx, &events)
    }
}

struct Walk<'a> {
    cx: &'a Context,
    registry: &'a Registry,
    approval: Approval,
    /// Rejections, which take effect at once.
    events: Vec<Event>,
}

enum Next {
    Candidate,
    Finish,
}

impl Walk<'_> {
    fn decide(&mut self, mut candidate: Candidate, place: &str) -> Result<Next> {
        self.show(&mut candidate, place)?;
        loop {
            let offer = match candidate.state {
                _ if candidate.stale => "[m]erge with the live revision, ",
                State::Blocked => "",
                _ if candidate.awaits_promotion() => "",
                _ => "[a]pprove, ",
            };
            let question = format!("{place} {}: {offer}[r]eject, [s]kip, [q]uit?", candidate.id);
            match terminal::ask(&question)?.as_deref() {
                Some("a" | "approve") if self.approve(&candidate)? => return Ok(Next::Candidate),
                Some("r" | "reject") if self.reject(&candidate)? => return Ok(Next::Candidate),
                Some("m" | "merge") if candidate.stale => {
                    candidate = terminal::working("Merging", || self.registry.rebase(&candidate))?;
                    self.show(&mut candidate, place)?;
                }
                Some("s" | "skip") => return Ok(Next::Candidate),
                Some("q" | "quit") | None => return Ok(Next::Finish),
                Some(_) => {}
            }
        }
    }

    fn show(&self, candidate: &mut Candidate, place: &str) -> Result<()> {
        queue::mark_duplicates(self.cx, std::slice::from_mut(candidate));
        let files = queue::changes(self.registry, candidate)?;
        let page = Page::of(|page| {
            page.say(format_args!("\n{}", paint(FAINT, place)));
            render::changes(self.cx, page, candidate, &files);
        });
        // What is signed must be seen, even if stdout goes elsewhere.
        if self.cx.globals.json || !terminal::prints_to_terminal() {
            page.note()
        } else {
            page.page()?
        }
        self.registry.mark_shown([&*candidate])
    }

    /// Whether the candidate is now in the batch.
    fn approve(&mut self, candidate: &Candidate) -> Result<bool> {
        let holds = candidate.holds();
        for code in holds.iter().filter(|_| candidate.state != State::Blocked) {
            if !terminal::agrees(&format!("It is held for {code}. Allow that?"))? {
                return Ok(false);
            }
        }
        let added = self.approval.add(candidate.clone(), &holds);
        Ok(added.inspect_err(|error| tracing::warn!("{error}")).is_ok())
    }

    /// Whether the candidate is now rejected.
    fn reject(&mut self, candidate: &Candidate) -> Result<bool> {
        let chosen = std::slice::from_ref(candidate);
        if candidate.mirrors.is_some() || !candidate.signed_by.is_empty() {
            reject::preview(self.registry, chosen)?.note();
            if !terminal::agrees("Reject?")? {
                return Ok(false);
            }
        }
        self.events.extend(terminal::working("Rejecting", || self.registry.reject(chosen, ""))?);
        Ok(true)
    }
}

/// Merge a stale refinement with the revision that is live now
#[derive(clap::Args)]
pub struct Rebase {
    /// The candidate
    id: String,
}

impl Rebase {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let registry = cx.registry()?;
        let merged = terminal::working("Merging", || registry.rebase(&registry.candidate(&self.id)?))?;
        cx.output(&merged, |page| render::candidate(cx, page, &merged))?;
        cx.advise(&format!("`soul diff {}` shows the result", merged.word()));
        Ok(verdict(merged.state != State::Blocked))
    }
}
