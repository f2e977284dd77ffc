//! `soul propose`, `soul scope` and `soul close`: a proposal from its start to its end.

use serde_json::{Value, json};
use soul::{
    Result,
    registry::{Proposal, Proposed, RequiredTest, Stage},
    search::Search,
    skill::{Name, Provenance},
};

use super::{
    Context,
    input::piped,
    invocation::allowing,
    queue::READING,
    render,
    terminal::{self, Page, STRONG, line, paint},
};

/// Record a missing capability: from flags, from YAML or JSON on stdin, or as a template to fill in
#[derive(clap::Args)]
#[command(after_help = "Examples:
  soul propose shout
  soul propose shout < proposal.yaml
  soul propose shout --scope 'Upper-case one line' --risk low \\
    --behaviour 'Returns its input in capitals' --test hello HELLO")]
pub struct Propose {
    /// The name that the skill would have
    name: Name,
    #[command(flatten)]
    fields: Option<Fields>,
    /// Record it even if a live skill seems to cover it
    #[arg(long)]
    anyway: bool,
}

#[derive(clap::Args)]
#[group(requires_all = ["scope", "risk", "behaviour", "tests"])]
struct Fields {
    /// What it covers, and where it stops
    #[arg(long, value_name = "TEXT")]
    scope: Option<String>,
    /// The harm that a wrong result could do
    #[arg(long, value_parser = ["low", "medium", "high"])]
    risk: Option<String>,
    /// What it must do
    #[arg(long, alias = "behavior", value_name = "TEXT")]
    behaviour: Option<String>,
    /// A case that it must get right; repeat it for more
    #[arg(long = "test", num_args = 2, value_names = ["INPUT", "EXPECTED"], allow_hyphen_values = true)]
    tests: Vec<String>,
    /// What it is known not to handle; repeat it for more
    #[arg(long = "weakness", value_name = "TEXT")]
    weaknesses: Vec<String>,
    /// Ask for a playbook rather than a script
    #[arg(long)]
    playbook: bool,
}

impl Fields {
    fn document(self) -> Value {
        let Self { scope, risk, behaviour, tests, weaknesses, playbook } = self;
        let tests: Vec<_> = tests.chunks(2).map(|it| json!({ "input": it[0], "expected": it[1] })).collect();
        let kind = if playbook { "playbook" } else { "script" };
        json!({ "kind": kind, "scope": scope, "risk": risk, "behaviour": behaviour, "weaknesses": weaknesses, "tests": tests })
    }
}

impl Propose {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let (text, provenance) = match self.fields {
            Some(fields) => {
                (serde_yaml::to_string(&fields.document()).expect("flags are text").into(), Provenance::Owner)
            }
            None => (piped("a proposal", Proposal::MAX_BYTES as u64)?.unwrap_or_default(), Provenance::Agent),
        };
        let proposed = terminal::working("Proposing", || {
            if text.trim_ascii().is_empty() {
                return registry.propose_from_template(&self.name);
            }
            let proposal = Proposal::parse(&self.name, &text)?;
            if !self.anyway {
                Search::new(cx.shelf()?).ensure_gap(&proposal, "add --anyway")?;
            }
            registry.propose(&proposal, provenance)
        })?;
        cx.output(&proposed, |page| draw(cx, page, &proposed))?;
        cx.advise(&proposed.next_step());
        Ok(())
    }
}

/// Sign one revision of a proposal, and open its Beta workspace; this approves no code
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul scope shout\n  soul scope shout@3f2a9c81d0b7 --yes")]
pub struct Scope {
    /// The proposal; with a digest, or its first 8 digits or more, only that revision
    #[arg(value_name = "NAME[@DIGEST]")]
    target: String,
    /// Accept holds with this code; the commit records it
    #[arg(long, value_name = "CODE")]
    allow: Vec<String>,
}

impl Scope {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let seen =
            terminal::working(READING, || registry.plan_scope(&self.target, &self.allow, cx.globals.yes))?;
        let signer = cx.signer()?;
        // A proposal that was written by hand has met no such check yet.
        let covering = || seen.proposal.as_ref().map(|it| Search::new(cx.shelf()?).covering(it)).transpose();
        let covered = terminal::working("Comparing with the live skills", covering)
            .inspect_err(|error| tracing::warn!("not compared with the live skills: {error}"));
        let preview = Page::of(|page| {
            page.say("To sign: the scope of a proposal. This approves no code.");
            for hit in covered.into_iter().flatten().flatten() {
                page.say(line(format_args!("the live skill `{}` may already cover this", hit.name)));
            }
            draw(cx, page, &seen);
        });
        if !cx.globals.yes {
            registry.mark_proposal_shown(&seen)?;
        }
        cx.confirm_or(&preview, "Sign?", || {
            cx.command_with_yes(&format!("scope {}@{}{}", seen.name, seen.digest, allowing(seen.holds())))
        })?;
        render::report(cx, &terminal::working("Opening its workspace", || registry.scope(&seen, &signer))?)?;
        let now = registry.proposal(&seen.name)?;
        if matches!(now.stage, Stage::Scoped | Stage::Awaiting) {
            cx.advise(&now.next_step());
        }
        Ok(())
    }
}

/// Clear away a proposal that is finished, or give one up
#[derive(clap::Args)]
pub struct Close {
    /// The proposal
    name: String,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Close {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let seen = terminal::working(READING, || registry.proposal(&self.name))?;
        let preview = Page::of(|page| {
            page.say(format_args!("To close: {}", seen.summary()));
            page.say(format_args!("  {}", seen.closing_effect()));
        });
        cx.confirm(&preview, "Close?")?;
        let reason = self.reason.unwrap_or_default();
        render::report(cx, &terminal::working("Closing", || registry.close(&seen, &reason))?)
    }
}

/// All that a scope would sign.
pub fn draw(cx: &Context, page: &mut Page, it: &Proposed) {
    page.say(format_args!("{}  {}  proposal", paint(STRONG, &it.name), it.stage));
    if let Some(proposal) = &it.proposal {
        page.field("kind", proposal.kind);
        page.field("scope", &proposal.scope);
        page.field("risk", proposal.risk);
        page.field("behaviour", &proposal.behaviour);
        proposal.weaknesses.iter().for_each(|it| page.field("weakness", it));
        for RequiredTest { input, expected } in &proposal.tests {
            page.field("required", format_args!("{input:?} gives {expected:?}"));
        }
    }
    page.field("provenance", it.provenance);
    page.field("signed by", render::commas(&it.signed_by));
    page.field("waits for", render::commas(&it.may_sign));
    page.field("path", it.path.display());
    page.field("digest", it.digest);
    it.findings.iter().for_each(|it| page.say(render::finding(cx, it)));
}

/// `soul show` of a proposal, with its hand-off.
pub fn show(cx: &Context, proposed: &Proposed) -> Result<()> {
    cx.output_paged(proposed, |page| {
        draw(cx, page, proposed);
        if let Some(handoff) = &proposed.handoff {
            page.quote(&format!("\n{handoff}"));
        }
    })
}
