//! `soul distill`: drafting playbooks from repeated work.

use std::path::PathBuf;

use serde_json::json;
use soul::{
    Error, Registry, Result,
    distill::{self, Findings, Plan, Procedure, Prose},
    registry::Candidate,
    studio::Model,
};

use super::{
    Context,
    terminal::{self, Page, STRONG, count, line, paint},
};

const EXAMPLES: &str = "Examples:
  soul distill                               From the steps that the hook recorded
  soul distill ~/.claude/projects --dry-run  See what it would draft";

/// Draft playbooks for procedures that agents have repeated
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Distill {
    /// Claude Code or Codex transcripts, or folders of them [default: what the hook recorded]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show the procedures, and draft nothing
    #[arg(long)]
    dry_run: bool,
    /// Use the plain wording even if a model is set
    #[arg(long)]
    no_model: bool,
}

impl Distill {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let Findings { conversations, steps, procedures, mut warnings } =
            terminal::working_through("Reading, in MiB", |progress| {
                distill::find(&cx.home, &self.paths, |done, total| {
                    progress((done >> 20) as usize, (total >> 20) as usize)
                })
            })?;
        let Plan { draft, known, later } =
            terminal::working("Comparing", || distill::plan(&registry, procedures))?;
        let drafted =
            if self.dry_run { Vec::new() } else { self.draft_all(&registry, &draft, &mut warnings)? };
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

        let data = json!({
            "conversations": conversations, "steps": steps, "procedures": draft, "drafted": drafted,
            "known": known, "later": later, "warnings": warnings,
        });
        cx.output(&data, |page| {
            let (steps, conversations) = (count(steps, "step"), count(conversations, "conversation"));
            let found = count(draft.len() + known + later, "repeated procedure");
            page.say(format_args!("Found {found} in {steps} of {conversations}."));
            if known > 0 {
                page.say(format_args!("Already live, pending or once rejected: {known}."));
            }
            if later > 0 {
                page.say(format_args!("Left for the next pass: {later}."));
            }
            draft.iter().for_each(|procedure| self.draw(page, procedure));
        })?;
        match drafted.first() {
            Some(first) => cx.advise(&format!("read a draft with `soul show {}`", first.word())),
            None if steps > 0 => {}
            None if self.paths.is_empty() => {
                cx.advise(
                    "`soul connect AGENT --hooks` starts recording steps; or name a folder of transcripts",
                );
            }
            None => cx.advise("it reads the shell calls in Claude Code's and Codex's .jsonl transcripts"),
        }
        Ok(())
    }

    /// A model that fails costs only its wording, and is not asked again.
    fn draft_all(
        &self,
        registry: &Registry,
        procedures: &[Procedure],
        warnings: &mut Vec<Error>,
    ) -> Result<Vec<Candidate>> {
        let mut fall_back = |error: Error| {
            warnings.push(Error {
                message: format!("the plain wording is used, since the model failed: {error}"),
                ..error
            });
        };
        let wants_model = !self.no_model && !procedures.is_empty();
        let model = if wants_model { Model::from_settings(registry.home()) } else { Ok(None) };
        let mut model = model.map_err(&mut fall_back).ok().flatten();
        let mut drafted = Vec::new();
        for procedure in procedures {
            let worded = model.as_ref().and_then(|model| {
                let prose = terminal::working("Asking the model", || Prose::by(model, procedure));
                let candidate =
                    prose.and_then(|it| distill::draft(registry, procedure, Some((model.name(), it))));
                candidate.map_err(&mut fall_back).ok()
            });
            model = model.filter(|_| worded.is_some());
            drafted.push(worded.map_or_else(
                || terminal::working("Drafting", || distill::draft(registry, procedure, None)),
                Ok,
            )?);
        }
        Ok(drafted)
    }

    fn draw(&self, page: &mut Page, Procedure { name, commands, runs, conversations, .. }: &Procedure) {
        let verb = if self.dry_run { "would draft" } else { "drafted" };
        page.say(format_args!(
            "\n{verb} {}: {runs} runs in {conversations} conversations",
            paint(STRONG, name)
        ));
        commands.iter().for_each(|command| page.say(format_args!("  {}", line(command))));
    }
}
