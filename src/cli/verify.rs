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
    skill::visible_line,
    trust::RegistryId,
};

use super::{
    Context,
    render::commas,
    terminal::{self, BAD, WARN, count, line, paint},
    verdict,
};

const EXAMPLES: &str = "Examples:
  soul verify --trust \"$REGISTRY_ID\"
  soul verify --base origin/main --summary summary.md";

/// How many items a list in the summary has at most. GitHub drops a summary of over 1 MiB.
const LISTED: usize = 200;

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
            fs::write(path, summary(&found)).at(path)?;
        }
        if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
            append(path.as_ref(), &summary(&found))?;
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

fn tally(found: &Verification) -> String {
    format!("{} verified, {}", count(found.verified, "skill"), count(found.problems.len(), "problem"))
}

fn cause(problem: &Problem) -> String {
    problem.skill.as_ref().map(|name| format!("{name}: ")).unwrap_or_default() + problem.message.as_str()
}

fn change(step: &Step) -> String {
    let mut text = format!("{} {}", step.action, step.skill);
    text.extend(step.revision.map(|number| format!(" r{number}")));
    text.extend((!step.signers.is_empty()).then(|| format!(", signed by {}", commas(&step.signers))));
    text.extend(step.reason.as_ref().map(|reason| format!(": {reason}")));
    text
}

fn summary(found: &Verification) -> String {
    let outcome = if found.ok { "passed" } else { "failed" };
    let mut text = format!("## Soul: {outcome}\n\n{}, in registry `{}`.\n", tally(found), found.registry);
    let problem =
        |it: &Problem| format!("**{}** {}\n  - {}", it.code, literal(&cause(it)), literal(&it.hint));
    text += &*section("Problems", &found.problems, problem);
    if let Some(comparison) = &found.comparison {
        text += &*section("Changes", &comparison.changes, |step| literal(&change(step)));
        text += &*section("Already in the base", &comparison.inherited, problem);
        let squash = if comparison.squash { " as a squash, which needs no trailers" } else { "" };
        text += &*format!("\nChecked against `{}`{squash}.\n", comparison.base);
    }
    text
}

fn section<T>(title: &str, items: &[T], draw: impl Fn(&T) -> String) -> String {
    let mut list: String = items.iter().take(LISTED).map(|item| format!("- {}\n", draw(item))).collect();
    list.extend((items.len() > LISTED).then(|| format!("- and {} more\n", items.len() - LISTED)));
    if items.is_empty() { list } else { format!("\n### {title}\n\n{list}") }
}

/// A code span, in which no forge makes a link, a mention or an image of anything.
fn literal(text: &str) -> String {
    let text: String = visible_line(text).chars().take(500).collect();
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest + 1);
    format!("{fence} {text} {fence}")
}
