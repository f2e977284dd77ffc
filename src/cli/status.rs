//! `soul status`: the registry at a glance.

use std::collections::BTreeMap;

use soul::{Result, export, upkeep};

use super::{
    Context,
    render::commas,
    sync,
    terminal::{self, line},
    watch,
};

/// Say what needs attention, and the command for it
#[derive(clap::Args)]
pub struct Status {}

impl Status {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let mut status = terminal::working("Looking at the registry", || registry.status())?;
        let targets = export::targets(&registry)?;
        let shadows = export::shadows(&registry, &targets)?;
        status.attention.extend(shadows.iter().map(sync::shadowing));
        status.attention.extend(upkeep::attention(&registry));
        status.attention.iter_mut().for_each(|matter| matter.hint = cx.runnable(&matter.hint));
        let watcher = soul::watch::running(&registry)?;
        let mut data = serde_json::json!(status);
        data["watcher"] = serde_json::json!(watcher);
        data["targets"] = serde_json::json!(targets);
        data["shadows"] = serde_json::json!(shadows);
        cx.output(&data, |page| {
            page.field("path", &status.path);
            match status.registry {
                Some(id) if status.trusted => page.field("registry", id),
                Some(id) => page.field("registry", format_args!("{id} (not trusted)")),
                None => page.field("registry", "no id until its first key"),
            }
            page.field("branch", status.branch.as_deref().unwrap_or("none"));
            match watcher {
                Some(watcher) => page.field("watcher", format_args!("running ({})", watch::process(watcher))),
                None => page.field("watcher", "not running"),
            }
            for target in &targets {
                let agents = if target.agents.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", commas(&target.agents))
                };
                page.field("connected", format_args!("{}{agents}", target.path.display()));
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
        })
    }
}

fn tally(counts: &BTreeMap<String, usize>) -> String {
    if counts.is_empty() {
        return "none".into();
    }
    commas(counts.iter().map(|(state, count)| format!("{count} {state}")))
}
