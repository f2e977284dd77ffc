//! `soul log`: the audit trail.

use jiff::tz::TimeZone;
use soul::{Result, registry::LogEntry};

use super::{
    Context,
    render::commas,
    terminal::{self, FAINT, PLAIN, STRONG, WARN},
};

/// Show what happened, newest first, and who signed it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul log deploy -n 5")]
pub struct Log {
    /// Only this skill
    name: Option<String>,
    /// Show at most this many actions
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

impl Log {
    pub fn run(self, cx: &Context) -> Result<()> {
        let (registry, limit) = (cx.registry()?, self.limit.unwrap_or(usize::MAX));
        let entries = terminal::working("Reading the history", || registry.log(self.name.as_deref(), limit))?;
        cx.output_paged(&entries, |page| {
            let zone = TimeZone::system();
            page.table(entries.iter().map(|it| {
                [
                    (WARN, format!("{:.8}", it.commit)),
                    (FAINT, it.time.to_zoned_datetime(zone.clone()).strftime("%F %R").to_string()),
                    (PLAIN, it.step.action.to_string()),
                    (STRONG, it.step.skill.clone()),
                    (PLAIN, it.step.revision.map(|number| format!("r{number}")).unwrap_or_default()),
                    (PLAIN, details(it)),
                ]
            }));
        })
    }
}

/// Proven signers come first, so that no author or reason, which anyone can write, can pose as one.
fn details(entry: &LogEntry) -> String {
    let who = match entry.step.signers.as_slice() {
        [] => format!("by {}", entry.author),
        signers => format!("signed by {}", commas(signers)),
    };
    let journal = if entry.journal { " (journal)" } else { "" };
    let reason = entry.step.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{who}{journal}{reason}")
}
