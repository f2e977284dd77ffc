//! `soul retire` and `soul restore`, which need no signature.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use soul::{
    Result,
    registry::Entry,
    upkeep::{self, Plan, Retiree},
};

use super::{
    Context,
    invocation::GO_AHEAD,
    render,
    terminal::{self, PLAIN, Page, STRONG, WARN, count},
};

const EXAMPLES: &str = "Examples:
  soul retire         See the plan
  soul retire --yes   Apply it, as one commit";

/// Show which skills their records speak against, and with --yes retire them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Retire {}

impl Retire {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let Plan { mut retire, dormant } =
            terminal::working("Reading the records", || upkeep::plan(&registry, Timestamp::now()))?;
        let preview = Page::of(|page| draw(cx, page, &retire, &dormant));
        if cx.globals.json {
            preview.note();
        } else {
            preview.print()?;
        }
        let mut events = Vec::new();
        if !retire.is_empty() && has_consent(cx, retire.len())? {
            events = terminal::working("Retiring", || upkeep::apply(&registry, &retire))?;
            let done: BTreeSet<_> = events.iter().map(|event| event.skill.as_str()).collect();
            for passed_over in retire.extract_if(.., |it| !done.contains(it.entry.name.as_str())) {
                let name = passed_over.entry.name;
                tracing::warn!("`{name}` stays: the checked-out branch does not have it as it was judged");
            }
        }
        cx.output(&retire.iter().map(as_json).collect::<Vec<_>>(), |page| render::events(cx, page, &events))
    }
}

/// Looking at the plan is a use in its own right, so a no is not an error.
fn has_consent(cx: &Context, skills: usize) -> Result<bool> {
    if cx.globals.yes {
        return Ok(true);
    }
    if terminal::is_interactive() && terminal::prints_to_terminal() && !cx.globals.json {
        return terminal::agrees(&format!("Retire {}?", count(skills, "skill")));
    }
    cx.advise(&format!("nothing was changed; {GO_AHEAD} `soul retire --yes`"));
    Ok(false)
}

fn draw(cx: &Context, page: &mut Page, retire: &[Retiree], dormant: &[Entry]) {
    if retire.is_empty() && !cx.globals.json {
        page.say("There is nothing to retire.");
    }
    page.table(retire.iter().map(|it| {
        [(STRONG, it.entry.name.to_string()), (WARN, it.reason.to_string()), (PLAIN, it.evidence())]
    }));
    if !dormant.is_empty() {
        page.say("\nThese are dormant: unused, with too little of a record to judge.");
        page.sample(dormant, |page, entry| page.say(format_args!("  {}", entry.name)));
        page.hint(Some(&cx.runnable("`soul stats` shows every skill's use; `soul disable NAME` pauses one")));
    }
}

fn as_json(Retiree { entry, reason, record }: &Retiree) -> Value {
    json!({
        "name": entry.name,
        "reason": reason,
        "runs": record.runs,
        "successes": record.successes,
        "uses": record.uses,
        "last_good": record.last_good,
    })
}

/// Serve retired skills again, with a fresh record
#[derive(clap::Args)]
pub struct Restore {
    /// The skills
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

impl Restore {
    pub fn run(self, cx: &Context) -> Result<()> {
        let restore = || upkeep::restore(&cx.shelf()?, &self.names);
        render::report(cx, &terminal::working("Restoring", restore)?)
    }
}
