//! `soul status`: the registry at a glance.

use std::collections::BTreeMap;

use serde::Serialize;
use soul::{
    Result,
    export::{self, Shadow, Target},
    registry, upkeep,
    watch::Running,
};

use super::{
    Context,
    render::commas,
    sync,
    terminal::{self, Page, line},
    watch,
};

/// Say what needs attention, and the command for it
#[derive(clap::Args)]
pub struct Status {}

/// The registry's own status, with what this machine adds to it.
#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    status: registry::Status,
    watcher: Option<Running>,
    targets: Vec<Target>,
    shadows: Vec<Shadow>,
}

impl Status {
    pub fn run(self, cx: &Context) -> Result<()> {
        let report = terminal::working("Looking at the registry", || Report::gather(cx))?;
        cx.output(&report, |page| report.draw(page))
    }
}

impl Report {
    fn gather(cx: &Context) -> Result<Self> {
        let registry = cx.registry()?;
        let (mut status, targets) = (registry.status()?, export::targets(&registry)?);
        let shadows = export::shadows(&registry, &targets)?;
        status.attention.extend(shadows.iter().map(sync::shadowing));
        status.attention.extend(upkeep::attention(&registry));
        status.attention.iter_mut().for_each(|matter| matter.hint = cx.runnable(&matter.hint));
        Ok(Self { status, watcher: soul::watch::running(&registry)?, targets, shadows })
    }

    fn draw(&self, page: &mut Page) {
        let status = &self.status;
        page.field("path", &status.path);
        match status.registry {
            Some(id) if status.trusted => page.field("registry", id),
            Some(id) => page.field("registry", format_args!("{id} (not trusted)")),
            None => page.field("registry", "no id until its first key"),
        }
        page.field("branch", status.branch.as_deref().unwrap_or("none"));
        match self.watcher {
            Some(watcher) => page.field("watcher", format_args!("running ({})", watch::process(watcher))),
            None => page.field("watcher", "not running"),
        }
        for Target { path, agents, .. } in &self.targets {
            let agents = if agents.is_empty() { String::new() } else { format!(" ({})", commas(agents)) };
            page.field("connected", format_args!("{}{agents}", path.display()));
        }
        page.field("skills", tally(&status.skills));
        page.field("candidates", tally(&status.candidates));
        if !status.proposals.is_empty() {
            page.field("proposals", tally(&status.proposals));
        }
        page.say(if status.attention.is_empty() { "\nNothing needs attention." } else { "" });
        page.sample(&status.attention, |page, matter| {
            page.say(line(&matter.message));
            page.hint(Some(&matter.hint));
        });
    }
}

fn tally(counts: &BTreeMap<String, usize>) -> String {
    if counts.is_empty() {
        return "none".into();
    }
    commas(counts.iter().map(|(state, count)| format!("{count} {state}")))
}
