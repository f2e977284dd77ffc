//! `soul verify`: checking a registry from nothing, or a merge result against its base.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use soul::{
    At, Result,
    registry::{Problem, Step, Verification},
    trust::RegistryId,
};

use super::{
    Context,
    render::commas,
    summary,
    terminal::{self, BAD, WARN, count, line, paint},
    verdict,
};

const EXAMPLES: &str = "Examples:
  soul verify --trust \"$REGISTRY_ID\"
  soul verify --base origin/main --summary summary.md";

/// Check that `skills/` holds signed bytes and nothing else; exit 1 if not
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// Check HEAD, the result of a merge, against the commit that it would replace
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Check against this registry id, rather than the base's or the one that this machine trusts
    #[arg(long, value_name = "ID")]
    trust: Option<RegistryId>,
    /// Write a Markdown summary here. One is also appended to $GITHUB_STEP_SUMMARY
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
}

impl Verify {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let registry = cx.registry()?;
        let mut found = terminal::working("Verifying", || match &self.base {
            Some(base) => registry.verify_against(base, self.trust),
            None => registry.verify(self.trust),
        })?;
        if let Some(path) = &self.summary {
            fs::write(path, summary::markdown(&found)).at(path)?;
        }
        if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
            append(path.as_ref(), &summary::markdown(&found))?;
        }
        found.problems.iter_mut().for_each(|problem| problem.hint = cx.runnable(&problem.hint));
        cx.output(&found, |page| {
            if let Some(comparison) = &found.comparison {
                page.sample(&comparison.changes, |page, step| page.say(line(change(step))));
                for problem in &comparison.inherited {
                    page.say(format_args!(
                        "{} {}",
                        paint(WARN, "already in the base:"),
                        line(cause(problem))
                    ));
                }
            }
            for problem in &found.problems {
                let label = paint(BAD, format_args!("error[{}]", problem.code));
                page.say(format_args!("{label} {}", line(cause(problem))));
                page.hint(Some(&problem.hint));
            }
            page.say(tally(&found));
        })?;
        Ok(verdict(found.ok))
    }
}

fn append(path: &Path, text: &str) -> Result<()> {
    let file = fs::OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes())).at(path)
}

pub fn tally(found: &Verification) -> String {
    format!("{} verified, {}", count(found.verified, "skill"), count(found.problems.len(), "problem"))
}

pub fn cause(problem: &Problem) -> String {
    problem.skill.as_ref().map(|name| format!("{name}: ")).unwrap_or_default() + problem.message.as_str()
}

pub fn change(step: &Step) -> String {
    let mut text = format!("{} {}", step.action, step.skill);
    text.extend(step.revision.map(|number| format!(" r{number}")));
    text.extend((!step.signers.is_empty()).then(|| format!(", signed by {}", commas(&step.signers))));
    text.extend(step.reason.as_ref().map(|reason| format!(": {reason}")));
    text
}
