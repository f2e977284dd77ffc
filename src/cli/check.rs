//! `soul check`: findings for any folder of skills, or for the queue.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use soul::{
    At, Result,
    registry::{Candidate, Gate},
    skill::{self, Finding, MAIN_FILE, State},
};

use super::{
    Context, render, sarif,
    terminal::{self, count},
    verdict,
};

/// Check skills, with or without a registry; exit 1 if any is blocked or held
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul check ~/.claude/skills\n  soul check . --sarif > soul.sarif")]
pub struct Check {
    /// A skill, or a folder with skills at any depth [default: the queue, or with no registry `.`]
    path: Option<PathBuf>,
    /// Print SARIF 2.1.0, for code scanning
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
}

impl Check {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let (root, skills) = terminal::working("Checking", || self.find(cx))?;
        let here = Path::new(".").canonicalize().at(".")?;
        if self.sarif {
            let folder = root.ancestors().find(|it| it.is_dir()).unwrap_or(&root);
            terminal::print_json(&sarif::log(&skills, if root.starts_with(&here) { &here } else { folder }))?;
        } else {
            cx.output(&skills, |page| {
                for (skill, finding) in findings(&skills) {
                    let file = file_of(skill, finding);
                    let file = file.strip_prefix(&here).unwrap_or(&file).to_string_lossy();
                    page.say(render::finding_in(cx, finding, Some(&file)));
                }
                page.say(format_args!("{} checked{}", count(skills.len(), "skill"), render::tally(&skills)));
            })?;
        }
        Ok(verdict(!skills.iter().any(|it| matches!(it.state, State::Blocked | State::Held))))
    }

    /// The skills to check, and the path that they are all under.
    fn find(&self, cx: &Context) -> Result<(PathBuf, Vec<Candidate>)> {
        let registry = match self.path {
            Some(_) => None,
            None if cx.named_dir()?.is_some() => Some(cx.registry()?),
            None => cx.registry_if_any()?,
        };
        if let Some(registry) = registry {
            return Ok((registry.root().into(), registry.candidates()?));
        }
        let path = self.path.as_deref().unwrap_or(Path::new("."));
        let root = path.canonicalize().at(path)?;
        let candidate = |(path, report): (PathBuf, _)| Candidate::new(skill::stem(&path), path, report);
        let mut skills: Vec<_> = skill::check(&root)?.into_iter().map(candidate).collect();
        Gate::new(&cx.home).judge(&mut skills)?;
        Ok((root, skills))
    }
}

/// Every finding, with its skill.
pub fn findings(skills: &[Candidate]) -> impl Iterator<Item = (&Candidate, &Finding)> {
    skills.iter().flat_map(|skill| skill.findings.iter().map(move |finding| (skill, finding)))
}

/// Where a finding is on disk. One about a whole skill is put on its main file, if it has one.
pub fn file_of(skill: &Candidate, finding: &Finding) -> PathBuf {
    let file = skill.path.join(finding.file.as_deref().unwrap_or(MAIN_FILE));
    if file.symlink_metadata().is_ok() { file } else { skill.path.clone() }
}
