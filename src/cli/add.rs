//! `soul add`: importing skills as candidates.

use std::{path::PathBuf, process::ExitCode};

use soul::{
    Code, Result,
    sources::{self, Request},
};

use super::{
    Context, render,
    terminal::{self, count, line},
    verdict,
};

const EXAMPLES: &str = "Examples:
  soul add ~/.claude/skills
  soul add anthropics/skills --skill pdf
  soul add https://example.com/team/skills.git#v2:deploy
  soul add skills-lock.json";

/// Copy skills from a folder, a git repository, an archive or a lockfile into the queue
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Add {
    /// A folder, a .md, .zip or .skill file, a `skills` lockfile, OWNER/REPO or a git URL
    source: PathBuf,
    /// Take only this skill; may be repeated
    #[arg(long = "skill", value_name = "NAME")]
    skills: Vec<String>,
    /// The branch, tag or full commit id [default: the default branch]
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Look only in this part of the source
    #[arg(long = "path", value_name = "SUBFOLDER")]
    subfolder: Option<String>,
}

impl Add {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let registry = cx.registry()?;
        let Self { source, skills, reference, subfolder } = self;
        let request = Request { source, skills, reference, subfolder };
        let done =
            terminal::working_through("Adding", |progress| sources::add(&registry, &request, progress))?;
        cx.output(&done, |page| {
            page.sample(&done.added, |page, it| {
                page.say(format_args!("added {} ({})", line(&it.id), it.state))
            });
            page.say(format_args!(
                "{} added{}",
                count(done.added.len(), "candidate"),
                render::tally(&done.added)
            ));
        })?;
        let (twins, unread): (Vec<_>, Vec<_>) =
            done.skipped.iter().partition(|it| it.reason.code == Code::Exists);
        cx.note(|page| {
            page.sample(unread.iter().chain(&twins), |page, it| {
                page.say(line(format_args!("skipped {}: {}", it.path, it.reason)));
            });
        });
        if !done.added.is_empty() {
            cx.advise("`soul review` walks the queue, and `soul approve --all` takes all that is ready");
        }
        Ok(verdict(unread.is_empty()))
    }
}
