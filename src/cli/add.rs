//! `soul add`: importing skills as candidates.

use std::{path::PathBuf, process::ExitCode};

use soul::{Code, Result};

use super::{
    Context, check,
    terminal::{self, Page, count, line},
    verdict,
};

/// Copy the skills in a folder, at any depth, into the queue
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul add ~/.claude/skills")]
pub struct Add {
    /// A folder, or one Markdown file
    source: PathBuf,
}

impl Add {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let registry = cx.registry()?;
        let done = terminal::working_through("Adding", |progress| registry.add(&self.source, progress))?;
        cx.output(&done, |page| {
            page.sample(&done.added, |page, it| {
                page.say(format_args!("added {} ({})", line(&it.id), it.state))
            });
            page.say(format_args!(
                "{} added{}",
                count(done.added.len(), "candidate"),
                check::tally(&done.added)
            ));
        })?;
        let (twins, unread): (Vec<_>, Vec<_>) =
            done.skipped.iter().partition(|it| it.reason.code == Code::Exists);
        if !cx.globals.json {
            let mut page = Page::default();
            page.sample(unread.iter().chain(&twins), |page, it| {
                page.say(line(format_args!("skipped {}: {}", it.path, it.reason)));
            });
            page.note();
        }
        if !done.added.is_empty() {
            cx.advise("`soul review` walks the queue, and `soul approve --all` takes all that is ready");
        }
        Ok(verdict(unread.is_empty()))
    }
}
